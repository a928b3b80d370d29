"""Does each GPU have as many working NVLinks as its model should?"""

from collections.abc import Iterator

from nodetriage.base.language import tr
from nodetriage.base.text import count, series
from nodetriage.diagnose.finding import Code, Finding
from nodetriage.diagnose.probe import Probe, Result, Skipped, Unreadable
from nodetriage.facts.document import Quote
from nodetriage.facts.gpu import Gpu, LinkReport
from nodetriage.facts.node import Node
from nodetriage.knowledge.gpu_models import at_least
from nodetriage.probes.absence import lost_gpus, without_gpu_data

# Drivers print the same link as 25 or 26.562 GB/s, and a link that trained down runs at about half.
_SLOW_SHARE = 0.75

DOWN = Code(
    name="nvlink-down",
    summary="NVLinks of a board-mounted GPU are down",
    explanation="Collectives run at the pace of the slowest GPU, or fail to start. On an NVSwitch board, links "
    "stay down when fabric manager has not set them up; otherwise a link has failed to train.",
    advice="On an NVSwitch board, check that fabric manager runs and restart it with the guided fix. Otherwise, "
    "or if links stay down, reset the GPUs; after that, have the GPU or its board replaced.",
    source="Fabric Manager user guide; public nvidia-smi output for each model's link count",
    severity="critical",
    owner="node-hardware",
    drain=True,
    fix="fabricmanager-restart",
)
BRIDGE_PARTIAL = Code(
    name="nvlink-bridge-partial",
    summary="Only some links of an NVLink bridge work",
    explanation="A bridge that is not fully seated, or a missing bridge in a set of several, trains only some links. "
    "Peer traffic is slower, and NCCL can stall.",
    advice="Power the node off and reseat every bridge until it sits flat on both cards.",
    source="NVIDIA/nccl issue 340",
    severity="warning",
    owner="node-hardware",
    drain=True,
    fix="reseat",
)
SLOW = Code(
    name="nvlink-slow",
    summary="An NVLink runs below its speed",
    explanation="The link trained at a lower rate, which slows every collective that crosses it.",
    advice="Drain the node and reset the GPU. If the link stays slow, report it to the hardware vendor.",
    source="public nvidia-smi output for each model's link speed",
    severity="warning",
    owner="node-hardware",
    drain=True,
    fix="gpu-reset",
)
NO_TRAFFIC = Code(
    name="nvlink-traffic-disabled",
    summary="NVLinks have trained, but their traffic is disabled",
    explanation="The driver reports them as active but not usable, so the GPU has less NVLink bandwidth. It does not "
    "say whether that is intended or the result of a fault.",
    advice="Ask whoever runs the NVLink fabric whether these links are meant to be off. If not, read the log of fabric "
    "manager, or of the switch trays in a rack.",
    source="nvml.h, NVML_NVLINK_STATE_ACTIVE_TRAFFIC_DISABLED",
    severity="warning",
    owner="node-software",
)
UNUSED = Code(
    name="nvlink-unused",
    summary="Inactive NVLinks that are normal for this hardware",
    explanation="These links are unconnected by design, so this is not a fault.",
    advice="No action is needed.",
    needs_no_action=True,
    source="public nvidia-smi output; Fabric Manager user guide; NVIDIA/NVSentinel pull 1481",
    severity="info",
    owner="node-hardware",
)


def check(node: Node) -> Iterator[Result]:
    yield from lost_gpus(node)
    reports = {gpu: gpu.nvlink for gpu in node.gpus if gpu.nvlink and not gpu.unreachable and not gpu.needs_reset}
    if not reports:
        if (
            node.whole
            and node.driver.answered
            and all(g.model and not g.model.links and not g.is_sxm for g in node.gpus)
        ):
            yield Skipped(tr("these GPUs have no NVLink"))
        else:
            yield from without_gpu_data(node, "nvidia-smi nvlink -s")
        return
    harmless: dict[str, list[Gpu]] = {}
    lacking: dict[Gpu, LinkReport] = {}
    for gpu, report in reports.items():
        expected = _expected(gpu, reports, node)
        seen_down = bool(report.inactive or report.all_inactive)
        if report.error:
            yield Unreadable(f"{gpu.label}: {report.error}")
        elif len(report.active) >= max(expected, 1) or node.profile.expect.nvlinks == 0:
            if report.inactive:
                harmless.setdefault(
                    tr(
                        "This model uses {expected} of its {number} links.", expected=expected, number=len(report.links)
                    ),
                    [],
                ).append(gpu)
        elif reason := _why_harmless(gpu, report, reports, node):
            if seen_down:
                harmless.setdefault(reason, []).append(gpu)
        elif report.complete or _too_many_inactive(gpu, report, expected):
            lacking[gpu] = report
        else:
            yield Unreadable(
                tr(
                    "the links of {gpu} are cut short: {number} of {expected} are shown",
                    gpu=gpu.label,
                    number=len(report.links),
                    expected=expected,
                )
            )
        yield from _slow(gpu, report, reports)
        if closed := [link for link in report.active if link.traffic_disabled]:
            title = tr(
                "Traffic is disabled on NVLink {links} of {gpu}",
                links=series(link.number for link in closed),
                gpu=gpu.label,
            )
            yield NO_TRAFFIC.finding(gpu.label, title, [link.traffic_disabled for link in closed])
    yield from _down(lacking, reports, node)
    for reason, gpus in harmless.items():
        title = tr("Inactive NVLinks on {gpus} are normal", gpus=series(gpu.label for gpu in gpus))
        evidence = [quote for gpu in gpus for quote in _evidence(reports[gpu])[:2]]
        yield UNUSED.finding(",".join(gpu.label for gpu in gpus), title, evidence[:4], detail=reason)
    if not lacking and all(report.unsupported for report in reports.values()):
        yield Skipped(tr("these GPUs offer no NVLink"))


def _expected(gpu: Gpu, reports: dict[Gpu, LinkReport], node: Node) -> int:
    """Return the expected link count: from the profile or baseline, else from the model, else from sibling GPUs."""
    if node.profile.expect.nvlinks is not None:
        return node.profile.expect.nvlinks
    if gpu.model and gpu.model.links:
        return gpu.model.links
    return max(len(report.active) for other, report in reports.items() if other.name == gpu.name)


def _too_many_inactive(gpu: Gpu, report: LinkReport, expected: int) -> bool:
    """Whether the lines that are there prove a fault, even if others were cut."""
    # Hopper has 18 links whatever the model uses, and some drivers list them all.
    spare = 18 - expected if gpu.generation == "Hopper" else 0
    listed_to_the_end = len(report.links) >= expected and (not spare or len(report.links) in (expected, 18))
    within_used_range = gpu.is_sxm and any(link.number < expected for link in report.inactive)
    return len(report.inactive) > spare or (bool(report.inactive) and (listed_to_the_end or within_used_range))


def _why_harmless(gpu: Gpu, report: LinkReport, reports: dict[Gpu, LinkReport], node: Node) -> str | None:
    model, active = gpu.model, len(report.active)
    if gpu.mig and (report.unsupported or not at_least(gpu.generation, "Hopper")):
        return tr("MIG mode turns the links off.")
    if model is None and node.nvswitches and (report.inactive or report.all_inactive):
        return None  # a GPU with links beside NVSwitches is on their board, whatever its name
    if not gpu.is_sxm and not (model and model.form == "superchip" and model.links):
        if active:
            return None
        if model is None and any(other.active for sibling, other in reports.items() if sibling.name == gpu.name):
            return None
        return tr("A card without an NVLink bridge has no peer to link to.")
    if report.unsupported and not node.whole:
        return tr("The driver offers no NVLink here.")
    on_bus = sum(device.is_gpu for device in node.pci.values()) or len(node.gpus)
    if node.whole and on_bus == 1 and not node.nvswitches:
        return tr("A machine that was given a single GPU of a board has no peer to link to.")
    # A guest given part of a board without switches keeps only the links among its own GPUs.
    if model and model.links and 1 < on_bus <= 4 and not node.nvswitches and len(reports) == on_bus:
        counts = {len(other.active) for other in reports.values()}
        share_of_four = on_bus < 4 and counts == {model.links // 3 * (on_bus - 1)}
        part_of_cube = not at_least(gpu.generation, "Ampere") and min(counts) > 0 and max(counts) < model.links
        if (share_of_four or part_of_cube) and all(other.inactive for other in reports.values()):
            return tr("The inactive links lead to GPUs that this machine was not given.")
    return None


def _evidence(report: LinkReport) -> list[Quote]:
    return [report.all_inactive] if report.all_inactive else [link.quote for link in report.inactive]


def _why_expected(gpu: Gpu, expected: int, node: Node) -> str:
    if origin := node.profile.origins.get("nvlinks"):
        return tr("Expected {expected} active links, as {origin} says.", expected=expected, origin=origin)
    if gpu.model and gpu.model.links:
        return tr("Expected {expected} active links, as this model ({model}) has.", expected=expected, model=gpu.name)
    return tr("Expected {expected} active links, as its siblings have.", expected=expected)


def _down(lacking: dict[Gpu, LinkReport], reports: dict[Gpu, LinkReport], node: Node) -> Iterator[Finding]:
    if len(lacking) == len(reports) > 1 and not any(report.active for report in lacking.values()):
        quotes = [quote for report in lacking.values() for quote in _evidence(report)[:1] or [report.quote]]
        yield DOWN.finding("GPUs", tr("No NVLink is active on any GPU"), quotes, devices=[gpu.label for gpu in lacking])
        return
    for gpu, report in lacking.items():
        expected, evidence = _expected(gpu, reports, node), [report.quote, *_evidence(report)]
        detail = _why_expected(gpu, expected, node) if expected else ""
        if not report.active and (report.all_inactive or len(report.inactive) >= expected):
            title = tr("All NVLinks of {gpu} are inactive", gpu=gpu.label)
        elif report.inactive:
            numbers = series(link.number for link in report.inactive)
            title = tr(
                "{gpu} has {links} ({numbers})",
                gpu=gpu.label,
                links=count(len(report.inactive), "inactive NVLink"),
                numbers=numbers,
            )
        else:
            title = tr(
                "{gpu} shows only {number} of its {expected} NVLinks",
                gpu=gpu.label,
                number=len(report.active),
                expected=expected,
            )
        if gpu.model and gpu.model.form == "pcie":
            yield BRIDGE_PARTIAL.finding(gpu.label, title, evidence, detail=detail)
        elif len(node.gpus) == 1 and gpu.index == 0 and not report.active and not node.whole:
            detail += " " + tr("In a virtual machine with this one GPU it would be normal.")
            yield DOWN.finding(gpu.label, title, evidence, detail=detail, severity="warning", drain=False)
        else:
            direct = not node.nvswitches and (node.whole or not at_least(gpu.generation, "Ampere"))
            unmanaged = direct and not (gpu.model and gpu.model.hidden_switches)
            yield DOWN.finding(gpu.label, title, evidence, detail=detail, fix="gpu-reset" if unmanaged else None)


def _slow(gpu: Gpu, report: LinkReport, reports: dict[Gpu, LinkReport]) -> Iterator[Finding]:
    known = gpu.model.link_speed if gpu.model else None
    alike = [link.speed or 0 for other, own in reports.items() if other.name == gpu.name for link in own.active]
    normal = known or max(alike, default=0)
    if slow := [link for link in report.active if link.speed and link.speed < _SLOW_SHARE * normal]:
        title = tr(
            "NVLink {links} of {gpu} runs at {speed:g} GB/s",
            links=series(link.number for link in slow),
            gpu=gpu.label,
            speed=slow[0].speed,
        )
        if known:
            detail = tr("Expected {normal:g} GB/s, as this model has.", normal=normal)
        else:
            detail = tr("Expected {normal:g} GB/s, as the other links have.", normal=normal)
        yield SLOW.finding(gpu.label, title, [link.speed_quote or link.quote for link in slow], detail=detail)


PROBE = Probe("nvlink.links", "NVLink links", check, (DOWN, BRIDGE_PARTIAL, SLOW, NO_TRAFFIC, UNUSED), ("gpu",))
