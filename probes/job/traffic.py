"""Does NCCL's traffic land on a lossless priority, and on every member of a bond?"""

from collections.abc import Iterator

from nodetriage.base.language import tr
from nodetriage.base.text import series
from nodetriage.diagnose.finding import Code, Finding
from nodetriage.diagnose.probe import Result, Skipped
from nodetriage.facts.job import Job
from nodetriage.facts.nccl_choice import chosen_ports
from nodetriage.facts.network import Qos, RdmaPort
from nodetriage.facts.node import Node
from nodetriage.facts.rails import interfaces_of, is_bonded, rails
from nodetriage.probes.job.scope import job_probe, leaves_unset, node_count, rdma_is_off

CLASS, LEVEL, QUEUE_PAIRS = "NCCL_IB_TC", "NCCL_IB_SL", "NCCL_IB_QPS_PER_CONNECTION"
_USUAL_DSCP = 26  # NVIDIA's recipes for lossless RoCE put it on priority 3
_USUAL_MEMBERS = 2

LOSSY = Code(
    name="nccl-traffic-not-lossless",
    summary="NCCL's traffic goes to a priority without PFC",
    explanation="Switches drop such packets under load instead of pausing them. Jobs slow down, and in the end fail "
    "with error 12.",
    advice="Choose the traffic class whose priority has PFC.",
    source="NCCL's manual; mlnx_qos(8); RFC 3168",
    severity="warning",
    owner="job-config",
)
ONE_QUEUE_PAIR = Code(
    name="nccl-one-queue-pair-on-bond",
    summary="NCCL opens fewer queue pairs than a bond has members",
    explanation="A queue pair uses only one member of a bond, so a connection gets only half the bandwidth of a bond "
    "with two members.",
    advice=f"Set {QUEUE_PAIRS}=4.",
    source="NVIDIA/nccl issue 1015; Tencent Cloud's H800 test guide",
    severity="warning",
    owner="job-config",
)


def qos_of(ports: list[RdmaPort], node: Node) -> list[Qos]:
    """Return the ports' QoS settings that have PFC. Saved output that names no interface is assumed to be a rail's."""
    names = {interface.name for port in ports for interface in interfaces_of(port, node)}
    known = {*node.interfaces, *(member.name for bond in node.bonds for member in bond.members)}
    return [qos for qos in node.qos if qos.pfc and (not ports or qos.interface in names or qos.interface not in known)]


def lossless_setting(qos: Qos) -> tuple[str, int] | None:
    """Return the variable and value that select a priority with PFC."""
    if qos.trust == "pcp":
        return LEVEL, min(qos.pfc)
    dscp = next((each for each in (_USUAL_DSCP, *range(64)) if qos.priority_of(each) in qos.pfc), None)
    return None if dscp is None else (CLASS, dscp << 2)


def spreading_members(port: RdmaPort, node: Node) -> int | None:
    """Count the members that share a port's traffic. None for a bond whose members are unknown."""
    if not is_bonded(port, node):
        return 1
    nameless = [bond for bond in node.bonds if bond.rdma_device is None and not node.whole]
    bond = next((bond for bond in node.bonds if bond.rdma_device == port.device), next(iter(nameless), None))
    if bond is None or not bond.members_known:
        return None
    return 1 if "backup" in (bond.mode or "") else len(bond.members)


def check(job: Job, node: Node) -> Iterator[Result]:
    ports = [port for port in chosen_ports(job, node) or [] if job.get("NCCL_IB_HCA") or port in rails(node)]
    logged = [RdmaPort(name, 1, quote) for log in node.runs.nccl_logs for name, quote in log.devices.items()]
    ethernet = [port for port in ports if port.link_layer != "InfiniBand"]
    qos = qos_of(ethernet, node) if ethernet or not ports else []
    bonded = [port for port in ports or logged if is_bonded(port, node)]
    if rdma_is_off(job, node) or node_count(job) == 1 or not (qos or bonded):
        yield Skipped(tr("the job uses no port that is known to have PFC or to be a bond"))
        return
    if not any(port.forced_traffic_class is not None for port in ports):
        yield from _priority(job, qos, node)
    yield from _queue_pairs(job, bonded, bool(ports), node)


def _priority(job: Job, settings: list[Qos], node: Node) -> Iterator[Finding]:
    for qos in (qos for qos in settings if qos.trust):
        name = LEVEL if qos.trust == "pcp" else CLASS
        if not (job.known(name) or leaves_unset(job, name, node)):
            continue
        number = max(job.number(name) or 0, 0)
        priority = number & 7 if name == LEVEL else qos.priority_of(number >> 2 & 63)
        if priority in qos.pfc:
            continue
        subject = str(job.get(name) or tr("With {name} unset, traffic", name=name))
        path = (
            tr("is DSCP {number} and priority {priority}", number=number >> 2, priority=priority)
            if name == CLASS
            else tr("has priority {priority}", priority=priority)
        )
        detail = tr("The port sorts by VLAN priority, not by DSCP.") if name == LEVEL else ""
        if name == CLASS and number < 64 and qos.priority_of(number) in qos.pfc:
            detail = tr("{number} would fit as a DSCP, but this variable takes four times that.", number=number)
        better = lossless_setting(qos)
        yield LOSSY.finding(
            name,
            tr(
                "{subject} {path}, but PFC is on priority {pfc}",
                subject=subject,
                path=path,
                pfc=series(sorted(qos.pfc)),
            ),
            [*job.quotes(name), qos.quote, qos.trust_quote],
            detail=detail,
            advice=tr(
                "Set {name}={value}, if the switches agree with the port.",
                name=better[0],
                value=better[1],
            )
            if better
            else None,
            # rdma_cm's or the vendor plugin's default may apply where the job sets none.
            severity=None if job.get(name) or job.kind != "log" else "info",
        )
        return


def _queue_pairs(job: Job, bonded: list[RdmaPort], on_the_node: bool, node: Node) -> Iterator[Finding]:
    if not (job.known(QUEUE_PAIRS) or leaves_unset(job, QUEUE_PAIRS, node)):
        return
    number = job.number(QUEUE_PAIRS) or 1
    members = {port: spreading_members(port, node) for port in bonded}
    if short := [port for port, each in members.items() if number < (each or _USUAL_MEMBERS)]:
        # A name in a log does not tell whether the bond spreads its traffic at all.
        is_sure = on_the_node or any(members[port] for port in short)
        subject = str(job.get(QUEUE_PAIRS) or tr("{queue_pairs} is not set", queue_pairs=QUEUE_PAIRS))
        title = tr(
            "{subject}: each connection uses only one member of {port}",
            subject=subject,
            port=series((port.label for port in short), 3),
        )
        evidence = [*job.quotes(QUEUE_PAIRS), *(port.quote for port in short[:2])]
        yield ONE_QUEUE_PAIR.finding(QUEUE_PAIRS, title, evidence, severity=None if is_sure else "info")


PROBE = job_probe("traffic", "NCCL's traffic class and queue pairs", check, (LOSSY, ONE_QUEUE_PAIR))
