"""Does NCCL_IB_HCA select this node's rails, all of them and nothing else?"""

from collections.abc import Iterator

from nodetriage.base.language import tr
from nodetriage.base.text import series
from nodetriage.diagnose.finding import Code, Finding, Severity
from nodetriage.diagnose.probe import Result, Skipped, Unreadable
from nodetriage.facts.efa import is_on_efa
from nodetriage.facts.job import Job, Variable
from nodetriage.facts.nccl_choice import NameList, chosen_ports, is_usable
from nodetriage.facts.network import RdmaPort
from nodetriage.facts.node import Node
from nodetriage.facts.rails import rails
from nodetriage.probes.absence import gaps
from nodetriage.probes.job.scope import (
    job_probe,
    leaves_unset,
    needs_shell,
    node_count,
    node_gpu_count,
    rdma_is_off,
    visible_gpu_count,
)

NONE = Code(
    name="nccl-hca-selects-none",
    summary="NCCL_IB_HCA selects no active RDMA port",
    explanation="NCCL falls back to TCP without a warning, or fails if other nodes use RDMA.",
    advice="List this node's RDMA devices, as `ibstat -l` names them.",
    source="NCCL, transport/net_ib/init.cc",
    severity="warning",
    owner="job-config",
)
TOO_FEW = Code(
    name="nccl-hca-misses-rails",
    summary="NCCL_IB_HCA leaves rails out, or names devices that the node lacks",
    explanation="NCCL silently skips names that match nothing. GPUs then share the remaining rails, and the job runs "
    "slower.",
    advice="List this node's rails.",
    source="NCCL, transport/net_ib/init.cc",
    severity="warning",
    owner="job-config",
)
TOO_MANY = Code(
    name="nccl-hca-selects-too-much",
    summary="NCCL would use RDMA ports that are not meant for it",
    explanation="Names are prefixes unless the list starts with =. A management or storage port slows the whole job "
    "down, or cannot reach the other nodes' rails.",
    advice="List exactly this node's rails.",
    source="NCCL's manual; NCCL, misc/utils.cc",
    severity="warning",
    owner="job-config",
)
CHOICE = Code(
    name="nccl-hca-choice",
    summary="The RDMA ports that the job's settings select",
    explanation="These are the node's rails.",
    advice="No action is needed.",
    needs_no_action=True,
    source="NCCL, transport/net_ib/init.cc",
    severity="info",
    owner="job-config",
)


def exact_list(ports: list[RdmaPort]) -> str:
    return "=" + ",".join(port.label for port in ports)


def _labels(ports: list[RdmaPort]) -> str:
    return series(port.label for port in ports)


def check(job: Job, node: Node) -> Iterator[Result]:
    listed = job.get("NCCL_IB_HCA")
    if rdma_is_off(job, node) or node_count(job) == 1:
        yield Skipped(tr("the job uses no RDMA"))
    elif is_on_efa(job, node):
        yield Skipped(tr("NCCL_IB_HCA does not apply to EFA"))
    elif not (listed or leaves_unset(job, "NCCL_IB_HCA", node)):
        yield Skipped(tr("NCCL_IB_HCA is not set"))
    elif unread := list(gaps(node, "rdma")):
        yield from unread
    elif not (node.rdma_ports or (listed and node.whole)):
        yield Skipped(tr("no RDMA device was found") if node.whole else tr("no list of RDMA devices was given"))
    elif (chosen := chosen_ports(job, node)) is None:
        yield needs_shell(job.variables["NCCL_IB_HCA"])
    else:
        found = list(_judge(listed, chosen, job, node) if listed else _unrestricted(chosen, node))
        yield from found
        if listed and not found:
            yield CHOICE.finding(
                listed.name, tr("NCCL_IB_HCA selects {labels}", labels=_labels(chosen)), [listed.quote]
            )


def _advice(node: Node) -> str | None:
    wanted = rails(node)
    return (
        tr("Set NCCL_IB_HCA={ports}; the second = makes the names exact.", ports=exact_list(wanted)) if wanted else None
    )


def _judge(listed: Variable, chosen: list[RdmaPort], job: Job, node: Node) -> Iterator[Result]:
    names, wanted = NameList.of(listed.value or ""), rails(node)
    absent = [
        entry.name
        for entry in names.entries
        if not (names.exclude or any(entry.matches(port.device, port.port) for port in node.rdma_ports))
    ]
    interfaces = [name for name in absent if name in node.interfaces]
    detail = (
        tr("{interfaces}: NCCL wants the RDMA device's name, not the interface's.", interfaces=series(interfaces))
        if interfaces
        else ""
    )
    # One device's output says nothing about the others.
    if absent and not (node.whole or interfaces or len(node.rdma_ports) > 1):
        if not chosen:
            yield Unreadable(
                tr(
                    "NCCL_IB_HCA names {absent}; add the whole `ibstat` to tell whether they exist",
                    absent=series(absent),
                )
            )
        return
    left_out = [port for port in wanted if port not in chosen and is_usable(port, node)]
    evidence = [listed.quote, *(port.quote for port in left_out)]
    if not chosen:
        title = tr("{listed} selects no active RDMA port", listed=listed)
        yield NONE.finding(listed.name, title, evidence, detail=detail, advice=_advice(node))
    elif absent or left_out:
        parts = [tr("names {absent}, which the node lacks", absent=series(absent))] * bool(absent)
        parts += [tr("leaves {labels} unused", labels=_labels(left_out))] * bool(left_out)
        used, total = visible_gpu_count(job, node), node_gpu_count(node) or len(wanted)
        # A job on some of the GPUs needs only their rails, and one rail for each GPU is enough.
        enough = len(chosen) >= (used or total) or (used is not None and used < total and not absent)
        is_fault = (left_out and not enough) or (absent and (node.whole or left_out or interfaces))
        title = "NCCL_IB_HCA " + (
            tr("{first}, and {second}", first=parts[0], second=parts[1]) if parts[1:] else parts[0]
        )
        severity: Severity | None = None if is_fault else "info"
        yield TOO_FEW.finding(listed.name, title, evidence, detail=detail, advice=_advice(node), severity=severity)
    yield from _too_much(listed, names, chosen, node)


def _too_much(listed: Variable, names: NameList, chosen: list[RdmaPort], node: Node) -> Iterator[Finding]:
    if not (others := [port for port in chosen if port not in rails(node)]):
        return
    spelt_out = {entry.name for entry in names.entries if not names.exclude}
    rates = {(port.link_layer, port.rate) for port in rails(node)}
    # A port that was named in full and is like the rails may be a rail after all.
    unlike = [port for port in others if (port.link_layer, port.rate) not in rates or port.device not in spelt_out]
    by_prefix = [port for port in others if port.device not in spelt_out and not names.exclude]
    if by_prefix:
        title = tr("NCCL_IB_HCA by prefix also selects {labels}, outside the node's rails", labels=_labels(others))
    else:
        title = tr("NCCL_IB_HCA also selects {labels}, outside the node's rails", labels=_labels(others))
    evidence = [listed.quote, *(port.quote for port in others)]
    yield TOO_MANY.finding(listed.name, title, evidence, advice=_advice(node), severity=None if unlike else "info")


def _unrestricted(chosen: list[RdmaPort], node: Node) -> Iterator[Finding]:
    """Note an unset NCCL_IB_HCA. This is often harmless, since NCCL prefers the nearest and fastest ports."""
    if others := [port for port in chosen if port not in rails(node)]:
        title = tr(
            "NCCL_IB_HCA is not set, so NCCL may also use {labels}, outside the node's rails", labels=_labels(others)
        )
        yield TOO_MANY.finding(
            "NCCL_IB_HCA", title, [port.quote for port in others], advice=_advice(node), severity="info"
        )


PROBE = job_probe("devices", "NCCL's RDMA devices", check, (NONE, TOO_FEW, TOO_MANY, CHOICE))
