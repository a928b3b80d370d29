"""RDMA ports outside bonds: which of those that are down are rails, and which are just unused?"""

from collections.abc import Iterator

from nodetriage.base.language import tr
from nodetriage.base.text import series
from nodetriage.diagnose.finding import Code, Finding
from nodetriage.diagnose.probe import Probe, Result, Unreadable
from nodetriage.facts.network import RdmaPort
from nodetriage.facts.node import Node
from nodetriage.facts.rails import SMALLEST_FABRIC, is_bonded, is_up, rails, sibling_sets
from nodetriage.probes.absence import not_here
from nodetriage.probes.rdma.compare import aliases

DOWN = Code(
    name="rdma-port-down",
    summary="An RDMA port that should be up is down",
    explanation="NCCL silently skips a port that is not active, so jobs run slower or, where other nodes still use "
    "that rail, hang.",
    advice="Check the port's cable, optic and switch port. `ibstat` shows whether the link has trained.",
    source="NVIDIA/NVSentinel pull 1462: a card with fewer active ports than similar cards",
    severity="warning",
    owner="network",
    drain=True,
    fix="reseat",
)
NO_MANAGER = Code(
    name="rdma-no-subnet-manager",
    summary="An InfiniBand port waits for a subnet manager",
    explanation="A port in INIT has a trained link but no address, and carries no traffic. NCCL skips it.",
    advice="Run `sminfo`. If no subnet manager answers, start opensm, or the one in the switch.",
    source="ibstat(8); InfiniBand port states",
    severity="warning",
    owner="network",
    drain=True,
)
UNUSED = Code(
    name="rdma-port-unused",
    summary="Ports that read Down but look unused",
    explanation="Spare ports and virtual functions are normally down. For InfiniBand, ibdev2netdev shows the IPoIB "
    "interface, which RDMA does not need, and not the port.",
    advice="No action is needed, unless a job should use one of them: `ibstat` shows the real port state.",
    needs_no_action=True,
    source="imbue-ai/cluster-health issue 4; NVIDIA/NVSentinel issue 1361",
    severity="info",
    owner="network",
)


def check(node: Node) -> Iterator[Result]:
    ports = [port for port in node.rdma_ports if not any(bond.rdma_device == port.device for bond in node.bonds)]
    if not ports:
        yield not_here(
            node,
            tr("RDMA port outside a bond"),
            tr("`ibstat`, `rdma link` or similar output with a port outside a bond"),
        )
    if cut := [port.label for port in ports if port.state_expected and port.state is None]:
        yield Unreadable(tr("the state of {ports} is not shown", ports=series(cut, 4)))
    found = rails(node)
    # A port in INIT has a cable and a trained link, so it is not a spare.
    waiting = [p for p in ports if p.state in ("INIT", "ARMED") and (p in found or not p.virtual_function)]
    down = [port for port in ports if is_up(port, node) is False and port not in waiting]
    in_use = {port for similar in sibling_sets(node) for port in similar}
    faults = list(_all_down(down, node)) or [fault for port in down for fault in _one_down(port, found, in_use, node)]
    faults = faults or list(_only_port(node)) or list(_given_ports(down, node))
    yield from faults
    if waiting:
        yield _waiting(waiting, found)
    failed = {device for fault in faults for device in fault.devices}
    ipoib = [port for port in ports if is_up(port, node) is not False and _interface_is_down(port, node)]
    if unused := [port for port in ports if port in (*ipoib, *down) and port.label not in failed]:
        title = tr(
            "It is probably harmless that these ports are down: {ports}",
            ports=series((port.label for port in unused), 5),
        )
        yield UNUSED.finding("RDMA ports", title, [port.quote for port in unused])


def _was_unreached(port: RdmaPort, node: Node) -> bool:
    is_named = any(error.peer and error.peer == node.kubernetes.host for error in node.runs.ranks.unreached)
    return is_named and any(port.device in log.devices for log in node.runs.nccl_logs)


def _interface_is_down(port: RdmaPort, node: Node) -> bool:
    interface = node.interfaces.get(port.netdev or "")
    return interface is not None and interface.up is False and (port.state is None or not node.whole)


def _waiting(ports: list[RdmaPort], found: list[RdmaPort]) -> Finding:
    labels = [port.label for port in ports]
    title = tr("{ports}: the link is up, but no subnet manager has activated it", ports=series(labels, 5))
    quotes = [quote for port in ports for quote in (port.quote, port.state_quote)]
    return NO_MANAGER.finding("RDMA ports", title, quotes, devices=labels, drain=any(port in found for port in ports))


def _all_down(down: list[RdmaPort], node: Node) -> Iterator[Finding]:
    found = rails(node)
    # A workstation's card is often not cabled. But a user who pastes a port's output is asking about that port.
    if not found or not all(port in down and port.state for port in found) or (node.whole and len(node.gpus) < 2):
        return
    if node.whole and len(found) < SMALLEST_FABRIC and not any(is_bonded(port, node) for port in found):
        return
    labels = [port.label for port in found]
    yield DOWN.finding(
        labels[0] if len(labels) == 1 else "RDMA ports",
        tr("{port} is down", port=labels[0])
        if len(labels) == 1
        else tr("All {number} rails are down: {ports}", number=len(labels), ports=series(labels, 4)),
        [quote for port in found for quote in (port.quote, port.state_quote, port.active_elsewhere)],
        detail=tr(
            "{state} That is harmless only if this node was never cabled for jobs across nodes.",
            state=_physical(found[0]),
        ),
        devices=[name for label in labels for name in aliases(label, node)],
        drain=False,
    )


def _only_port(node: Node) -> Iterator[Finding]:
    """Report the only port if it is down, as in a pod, which has no spare. A down IPoIB interface proves nothing."""
    port = node.rdma_ports[0] if len(node.rdma_ports) == 1 and not (node.whole or node.bonds) else None
    if port and not port.state and _interface_is_down(port, node) and not (port.netdev or "").startswith("ib"):
        yield DOWN.finding(
            port.label,
            tr(
                "The interface of the only RDMA port, {port} ({interface}), is down",
                port=port.label,
                interface=port.netdev,
            ),
            [port.quote],
            advice=tr(
                "Run `ibstat` for the state of the port itself. If it is a virtual function, enable its link state on "
                "the host (`ip link set PF vf N state enable`, or linkState in the SR-IOV network)."
            ),
            devices=aliases(port.label, node),
            severity="warning",
            drain=False,
        )


def _given_ports(down: list[RdmaPort], node: Node) -> Iterator[Finding]:
    """Report a container whose RDMA ports are all down. They are not spares unless it also has a working port."""
    given = [port for port in node.rdma_ports if port.device_file]
    if len(node.rdma_ports) == 1 and node.rdma_ports[0].virtual_function:
        given = node.rdma_ports
    if node.whole and node.host.in_container and given and all(port in down for port in given):
        labels = [port.label for port in given]
        yield DOWN.finding(
            labels[0] if len(labels) == 1 else "RDMA ports",
            tr(
                "This container has no working RDMA port: it was given only {port}, which is down",
                port=series(labels, 4),
            )
            if len(labels) == 1
            else tr("This container has no working RDMA port: {ports} are all down", ports=series(labels, 4)),
            [port.quote for port in given],
            detail=_physical(given[0]),
            advice=tr(
                "Check the port on the host. If it is a virtual function, enable its link state there (`ip link set "
                "PF vf N state enable`, or linkState in the SR-IOV network). If it is a spare, take it out of the "
                "device plugin's list."
            ),
            devices=[name for label in labels for name in aliases(label, node)],
            drain=False,
        )


def _one_down(port: RdmaPort, found: list[RdmaPort], in_use: set[RdmaPort], node: Node) -> Iterator[Finding]:
    interface = node.interfaces.get(port.netdev or "")
    addressed = (
        interface and interface.enabled and [a for a in interface.addresses or [] if not a.startswith("169.254.")]
    )
    name = f"{port.label} ({port.netdev})" if port.netdev else port.label
    if port in in_use:
        title = tr("{port} is down, unlike the same port of similar cards", port=name)
    elif port.active_elsewhere:
        title = tr("{port} is down, though another reading shows it active", port=name)
    elif is_bonded(port, node):
        title = tr("{port} is down, so all members of its bond are down", port=name)
    elif port.physical_state == "LINKERRORRECOVERY":
        title = tr("{port} is down, and tries to recover from link errors", port=name)
    elif port.virtual_function:
        return  # it goes up and down with the pods that use it
    elif _was_unreached(port, node):
        title = tr("{port} is down, though the job used it, and its peers could not reach this host", port=name)
    elif port.lid:
        title = tr("{port} is down, though it has been in the fabric, with LID {lid}", port=name, lid=port.lid)
    elif any(f"{port.label}/drops" in sample.devices for sample in node.earlier_samples):
        title = tr("{port} is down, though an earlier check found it active", port=name)
    elif addressed:
        title = tr("{port} is down, though its interface has an address", port=name)
    else:
        return
    yield DOWN.finding(
        port.label,
        title,
        [port.quote, port.state_quote, port.active_elsewhere],
        detail=_physical(port),
        devices=aliases(port.label, node),
        drain=port in in_use and port in found,
    )


def _physical(port: RdmaPort) -> str:
    return {
        "POLLING": tr("Polling means that it hears nothing from the other end."),
        "DISABLED": tr("Disabled means that it is switched off or, on Ethernet, has no link."),
    }.get(port.physical_state or "", "")


PROBE = Probe("rdma.ports", "RDMA ports", check, (DOWN, NO_MANAGER, UNUSED), ("rdma",))
