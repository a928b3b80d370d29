"""Does NCCL's bootstrap interface exist, and does it reach the other nodes?"""

from collections.abc import Iterator

from nodetriage.base.language import tr
from nodetriage.base.patterns import lazy
from nodetriage.base.text import series
from nodetriage.diagnose.finding import Code, Finding
from nodetriage.diagnose.probe import Result, Skipped
from nodetriage.facts.job import Job, JobInterface
from nodetriage.facts.nccl_choice import NameList, chosen_interfaces, visible_interfaces
from nodetriage.facts.node import Node
from nodetriage.probes.job.scope import job_probe, leaves_unset, needs_shell, spans_nodes

IFNAME = "NCCL_SOCKET_IFNAME"
# Interfaces that end on this host, by the names that Docker, libvirt and the common CNI plugins give them.
# endvnic leads to the node's own Ascend chips. Source: hicann/driver, pcivnic_host.c
_LOCAL = lazy(r"lo$|endvnic|docker|virbr|br-[0-9a-f]{12}|veth|cali|cni\d|lxc|kube-ipvs|nodelocaldns")

NO_MATCH = Code(
    name="nccl-interface-missing",
    summary="The job names no interface that is running and has an address",
    explanation="NCCL then fails at start-up with `no socket interface found`, even on one node.",
    advice="Name the interface over which the nodes reach each other.",
    source="NCCL, misc/socket.cc, and its 2.32.7 library run in a network namespace",
    severity="critical",
    owner="job-config",
)
WRONG = Code(
    name="nccl-interface-unintended",
    summary="NCCL would start up over an interface that is probably not intended",
    explanation="It takes the first interface that matches, and names are prefixes unless the list starts with =. "
    "If other nodes cannot reach that address, start-up hangs.",
    advice="Name the interface over which the nodes reach each other.",
    source="NCCL, misc/socket.cc, and its 2.32.7 library run in a network namespace",
    severity="warning",
    owner="job-config",
)


def is_local(interface: JobInterface) -> bool:
    link_local = interface.addresses is not None and all(
        address.startswith(("fe80", "169.254.", "127.", "::1")) for address in interface.addresses
    )
    return bool(_LOCAL.match(interface.name)) or link_local


def best_interface(interfaces: list[JobInterface], node: Node) -> JobInterface | None:
    """Return the interface with the default route, or else the first that leaves the host and is not a rail."""
    rdma = {port.netdev for port in node.rdma_ports}

    def rank(interface: JobInterface) -> tuple[bool, bool]:
        known = node.interfaces.get(interface.name)
        return not (known and "0.0.0.0/0" in known.routed), interface.name in rdma

    return min(
        (each for each in interfaces if each.running is not False and not is_local(each)), key=rank, default=None
    )


def check(job: Job, node: Node) -> Iterator[Result]:
    variable, interfaces = job.get(IFNAME), visible_interfaces(job, node)
    if variable and spans_nodes(job) and (variable.value or "").removeprefix("=") == "lo":
        yield WRONG.finding(
            IFNAME,
            tr("{variable} cannot reach the job's other nodes", variable=variable),
            [variable.quote],
            severity="critical",
        )
    elif not (variable or job.get("GLOO_SOCKET_IFNAME") or leaves_unset(job, IFNAME, node)):
        yield Skipped(tr("{ifname} is not set", ifname=IFNAME))
    elif interfaces is None:
        yield Skipped(
            tr("the job's interfaces are not known; the whole `ip addr`, from inside its container, shows them")
        )
    elif variable and variable.value is None:
        yield needs_shell(variable)
    else:
        best = best_interface(interfaces, node)
        advice = (
            tr("Set {ifname}=={best}, if the nodes reach each other there.", ifname=IFNAME, best=best.name)
            if best
            else None
        )
        yield from _nccl(job, interfaces, advice, node) if variable or leaves_unset(job, IFNAME, node) else ()
        yield from _gloo(job, interfaces)


def _nccl(job: Job, interfaces: list[JobInterface], advice: str | None, node: Node) -> Iterator[Finding]:
    variable, chosen = job.get(IFNAME), chosen_interfaces(job, interfaces)
    names = NameList.of(job.value(IFNAME) or "")
    if variable and not chosen:
        named = [each for each in interfaces if names.selects(each.name)]
        what = (
            tr("matches only {name}: down, or without an address", name=series(each.name for each in named))
            if named
            else tr("matches no interface")
        )
        evidence = [variable.quote, *(each.quote for each in named or interfaces[:6])]
        detail = tr("That is an RDMA device's name.") * any(names.selects(port.device) for port in node.rdma_ports)
        yield NO_MATCH.finding(IFNAME, f"{variable} {what}", evidence, detail=detail, advice=advice)
        return
    if not chosen:
        return
    first, subject = chosen[0], str(variable or tr("By default, NCCL"))
    spelt_out = [each.name for each in chosen if any(entry.name == each.name for entry in names.entries)]
    evidence = [*job.quotes(IFNAME), first.quote]
    if spelt_out and first.name not in spelt_out:
        title = tr(
            "{subject} picks {first} before {spelt_out}, by prefix",
            subject=subject,
            first=first.name,
            spelt_out=spelt_out[0],
        )
        yield WRONG.finding(
            IFNAME,
            title,
            evidence,
            advice=tr("Set {ifname}=={spelt_out}; the second = makes it exact.", ifname=IFNAME, spelt_out=spelt_out[0]),
        )
    elif is_local(first) and (spans_nodes(job) or (advice and first.name != "lo")):
        title = tr("{subject} picks {first}, which other nodes cannot reach", subject=subject, first=first.name)
        yield WRONG.finding(
            IFNAME, title, evidence, advice=advice, severity=None if variable or spans_nodes(job) else "info"
        )


def _gloo(job: Job, interfaces: list[JobInterface]) -> Iterator[Finding]:
    if variable := job.known("GLOO_SOCKET_IFNAME"):
        usable = {each.name for each in interfaces if each.addresses != ()}
        if absent := [name for name in (variable.value or "").split(",") if name not in usable]:
            title = tr(
                "{variable}: no interface with an address is called {absent}", variable=variable, absent=series(absent)
            )
            detail = tr("Gloo takes whole names, and no prefixes.")
            yield NO_MATCH.finding(variable.name, title, [variable.quote], detail=detail)


PROBE = job_probe("interface", "NCCL's start-up interface", check, (NO_MATCH, WRONG))
