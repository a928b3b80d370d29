"""Is one GPU set up, or running, unlike the others of its model?"""

from collections import Counter
from collections.abc import Callable, Iterator

from nodetriage.base.language import tr, translatable
from nodetriage.base.text import series
from nodetriage.diagnose.finding import Code, Finding
from nodetriage.diagnose.probe import Probe, Result, Skipped
from nodetriage.facts.gpu import Gpu
from nodetriage.facts.node import Node


def _on_or_off(flag: bool | None) -> str | None:
    return None if flag is None else tr("on") if flag else tr("off")


UNLIKE = Code(
    name="gpu-unlike-siblings",
    summary="A GPU is set up unlike the others of its model",
    explanation="A lower power limit or another ECC mode makes it behave unlike the rest of a job. Another VBIOS is "
    "common after a replacement, and MIG on some GPUs is often intended, so those two are only noted.",
    advice="If it is not intended, set it as on the others: `nvidia-smi -pl` for the power limit, `-e` for ECC, "
    "`-mig` for MIG.",
    source="the node's other GPUs",
    severity="warning",
    owner="node-software",
)
STRAGGLER = Code(
    name="gpu-straggler",
    summary="A GPU under load runs at a much lower clock than its siblings",
    explanation="A job that spans them runs at its pace.",
    advice="Look for locked clocks, which `nvidia-smi -rgc` releases, and compare `nvidia-smi -q -d PERFORMANCE` "
    "with a sibling's.",
    source="gpumedic, rules.py",
    severity="warning",
    owner="node-hardware",
)

# Each setting: how to read it, and whether a difference is a fault.
_SETTINGS: dict[str, tuple[Callable[[Gpu], str | None], str, bool]] = {
    translatable("power limit"): (
        lambda gpu: f"{watts:g} W" if (watts := gpu.readings.number("power_limit")) else None,
        "power_limit",
        True,
    ),
    "ECC": (lambda gpu: _on_or_off(gpu.readings.flag("ecc_mode")), "ecc_mode", True),
    "VBIOS": (lambda gpu: gpu.readings.word("vbios"), "vbios", False),
    "MIG": (lambda gpu: _on_or_off(gpu.mig), "", False),
}


def check(node: Node) -> Iterator[Result]:
    models: dict[str, list[Gpu]] = {}
    for gpu in node.gpus:
        # The table cuts long names short, and then two models can look alike.
        if gpu.name and gpu.readings.values and not gpu.unreachable and not gpu.name.endswith("..."):
            models.setdefault(gpu.name, []).append(gpu)
    groups = [gpus for gpus in models.values() if len(gpus) > 1]
    if not groups:
        yield Skipped(tr("needs the readings of two GPUs of one model"))
    for gpus in groups:
        yield from _settings(gpus)
        yield from _stragglers(gpus, node)


def _settings(gpus: list[Gpu]) -> Iterator[Finding]:
    # Consumer cards of one name come from several makers, each with its own limits.
    consumer = bool(gpus[0].model and gpus[0].model.consumer)
    for name, (read, metric, is_fault) in _SETTINGS.items():
        values = {gpu: value for gpu in gpus if (value := read(gpu))}
        if len(tally := Counter(values.values())) < 2 or (consumer and name == "VBIOS"):
            continue
        usual, like_that = tally.most_common(1)[0]
        odd = [gpu for gpu, value in values.items() if value != usual]
        labels, others = [gpu.label for gpu in odd], series(dict.fromkeys(values[gpu] for gpu in odd))
        yield UNLIKE.finding(
            ",".join(labels),
            tr(
                "{setting} is {value} on {gpus}, but {usual} on the others",
                setting=tr(name),
                gpus=series(labels),
                value=others,
                usual=usual,
            ),
            [
                gpu.readings.quotes.get(metric, gpu.quote)
                for gpu in (*odd, next(gpu for gpu in values if gpu not in odd))
            ],
            devices=labels,
            severity=None if is_fault and not consumer and like_that > len(values) / 2 else "info",
            variant=metric or "mig",
        )


def _stragglers(gpus: list[Gpu], node: Node) -> Iterator[Finding]:
    clocks = {gpu: clock for gpu in gpus if node.is_busy(gpu) and (clock := gpu.readings.number("sm_clock"))}
    if len(clocks) < 3:
        return
    from statistics import median

    usual = median(clocks.values())
    for gpu, clock in clocks.items():
        # At its power cap, a GPU's clock follows its work, which may simply be heavier.
        if clock < usual * node.profile.threshold("straggler_percent") / 100 and not gpu.readings.flag("sw_power_cap"):
            title = tr(
                "{gpu} runs at {clock:g} MHz under load, and its siblings at {usual:g}",
                gpu=gpu.label,
                clock=clock,
                usual=usual,
            )
            yield STRAGGLER.finding(gpu.label, title, gpu.readings.evidence("sm_clock", "utilization"))


PROBE = Probe("gpu.siblings", "GPUs alike", check, (UNLIKE, STRAGGLER))
