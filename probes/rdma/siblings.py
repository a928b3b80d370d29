"""Does each rail have the rate, the MTU and the firmware of the others?"""

import re
from collections.abc import Iterator

from nodetriage.base.language import tr
from nodetriage.base.text import series
from nodetriage.diagnose.finding import Code, Finding
from nodetriage.diagnose.probe import Probe, Result
from nodetriage.facts.document import Quote
from nodetriage.facts.network import RdmaPort
from nodetriage.facts.node import Node
from nodetriage.facts.rails import SMALLEST_FABRIC, card_of, interfaces_of, mtus_of, rails, roce_mtu, usual_rate
from nodetriage.probes.absence import not_here
from nodetriage.probes.rdma.compare import aliases, odd_ones

_SDR = 10  # Gb/s on four lanes, the rate at which every InfiniBand link starts to train

SLOW = Code(
    name="rdma-port-slow",
    summary="A rail has trained to a lower rate than it should",
    explanation="A collective runs at the pace of its slowest rail. A link falls back to fewer or slower lanes when "
    "its cable or optic is poor.",
    advice="Read `mlxlink -d DEVICE -m -c`, then reseat or replace the cable and check the switch port's speed.",
    source="the node's other rails",
    severity="warning",
    owner="network",
    drain=True,
    fix="reseat",
)
MTU = Code(
    name="rdma-mtu-mismatch",
    summary="RDMA ports that talk to each other have different MTUs",
    explanation="A port drops RDMA packets larger than its own MTU, so a connection between the two fails with retry "
    "or access errors, or runs at the smaller size.",
    advice="Set the same MTU on every rail of all nodes, with `ip link set dev INTERFACE mtu N` and in the network "
    "configuration. The switches must allow it too.",
    source="NVIDIA/nccl issue 1524; the node's other rails",
    severity="warning",
    owner="node-software",
)
FIRMWARE = Code(
    name="rdma-firmware-mixed",
    summary="RDMA cards of one model run different firmware",
    explanation="That usually works, and is common after a card was replaced. It matters if the odd card also "
    "behaves differently.",
    advice="Bring them to one version at the next maintenance. `rdma_firmware` in a profile makes this a fault.",
    source="the node's other rails",
    severity="info",
    owner="node-software",
)
KERNEL_NAMES = Code(
    name="rdma-interface-ethn",
    summary="RDMA interfaces have names of the form ethN",
    explanation="The kernel hands out those names in the order in which it finds cards. Attaching another network "
    "card can shift them, and the bonds and addresses with them. This is harmless while the cards stay as they are.",
    advice="Give the RDMA interfaces names of their own, with a udev rule or a systemd .link file.",
    source="Tencent Cloud's H800 test guide",
    severity="info",
    owner="node-software",
)


def check(node: Node) -> Iterator[Result]:
    if not (node.rdma_ports or node.bonds):
        yield not_here(node, tr("RDMA port"), tr("`ibstat`, `ibv_devinfo` or similar output"))
    ports = [port for port in rails(node) if port.active or port.state is None]
    yield from _rates(ports, node)
    yield from _mtus(ports, node)
    yield from _member_mtus(node)
    yield from _firmware(ports)
    yield from _names(ports, node)


def _rates(ports: list[RdmaPort], node: Node) -> Iterator[Finding]:
    usual = usual_rate(ports) or 0
    have_members = {bond.rdma_device for bond in node.bonds if bond.members_known}
    comparable = len(rails(node)) >= SMALLEST_FABRIC and 2 * sum(each.rate == usual for each in ports) > len(ports)
    for port in node.rdma_ports:
        if not (port.active and port.rate) or port.device in have_members:
            continue
        title = None
        if comparable and port in ports and port.rate < usual:
            title = tr(
                "{port} runs at {rate:g} Gb/s, and the other rails at {usual:g}",
                port=port.label,
                rate=port.rate,
                usual=usual,
            )
        elif port.link_layer == "InfiniBand" and port.rate <= _SDR and port.device.startswith("mlx5"):
            title = tr("{port} runs at {rate:g} Gb/s, the lowest rate of InfiniBand", port=port.label, rate=port.rate)
        if title:
            yield SLOW.finding(
                port.label,
                title,
                [port.quote, port.rate_quote],
                advice=tr(SLOW.advice).replace("DEVICE", port.device),
                devices=aliases(port.label, node),
                drain=port in ports,
            )


def _mtus(ports: list[RdmaPort], node: Node) -> Iterator[Finding]:
    for port in (port for port in node.rdma_ports if len(port.mtus) > 1):
        title = tr(
            "The MTU of {port} differs between the inputs: {sizes}", port=port.label, sizes=series(sorted(port.mtus))
        )
        yield MTU.finding(port.label, title, port.mtus.values(), variant="inputs")
    sizes: dict[str, tuple[int, Quote]] = {}
    subnets: dict[str, set[str]] = {}
    for port in ports:
        if found := mtus_of(port, node):
            sizes[port.label] = min(found), found[min(found)]
            subnets[port.label] = {subnet for each in interfaces_of(port, node) for subnet in each.subnets}
    for bond in () if node.rdma_ports or node.whole else node.bonds:
        if (own := node.interfaces.get(bond.label)) and own.mtu and own.up:
            sizes[bond.label], subnets[bond.label] = (roce_mtu(own.mtu), own.quote), set(own.subnets)
    cards = {card_of(port) or port.label for port in ports}
    # A card's second port often serves another network.
    _, odd = odd_ones({name: size for name, (size, _) in sizes.items() if not 0 < len(cards) < SMALLEST_FABRIC})
    # Without a majority, only a shared subnet shows that two ports are meant to be alike.
    odd = odd or [
        name
        for name in sizes
        if any(sizes[other][0] > sizes[name][0] and subnets[other] & subnets[name] for other in sizes)
    ]
    if odd:
        others = [name for name in sizes if name not in odd]
        title = tr(
            "The RDMA MTU differs: {sizes} on {ports}, and {usual} on {others}",
            sizes=series(sorted({sizes[name][0] for name in odd})),
            ports=series(odd, 4),
            usual=sizes[others[0]][0],
            others=series(others, 3),
        )
        yield MTU.finding(",".join(odd), title, [sizes[name][1] for name in (*odd, others[0])], devices=odd)


def _member_mtus(node: Node) -> Iterator[Finding]:
    for bond in node.bonds:
        own = node.interfaces.get(bond.label)
        members = [node.interfaces[member.name] for member in bond.members if member.name in node.interfaces]
        if own and own.mtu and (small := [each for each in members if each.mtu and each.mtu < own.mtu]):
            title = tr(
                "{member} has MTU {own}, which differs from the {usual} of {bond}",
                member=small[0].name,
                own=small[0].mtu,
                usual=own.mtu,
                bond=bond.full_label,
            )
            quotes = [each.mtu_quote or each.quote for each in (*small, own)]
            yield MTU.finding(bond.label, title, quotes, variant="members")


def _firmware(ports: list[RdmaPort]) -> Iterator[Finding]:
    models: dict[tuple[str | None, str], list[RdmaPort]] = {}
    for port in ports:
        if port.firmware:
            # The first number is the chip's generation.
            models.setdefault((port.hca_type, port.firmware.partition(".")[0]), []).append(port)
    for alike in models.values():
        versions = {port.firmware: port for port in alike}
        if len(versions) > 1:
            parts = (
                tr(
                    "{value} on {places}",
                    value=version,
                    places=series((p.label for p in alike if p.firmware == version), 3),
                )
                for version in versions
            )
            quotes = [quote for port in versions.values() for quote in (port.quote, port.firmware_quote)]
            title = tr("The rails' firmware differs: {versions}", versions=tr("; ").join(parts))
            yield FIRMWARE.finding("rails", title, quotes)


def _names(ports: list[RdmaPort], node: Node) -> Iterator[Finding]:
    # In a container or on a software device, ethN is not the kernel's choice.
    names = {
        each.name: each.quote for port in ports for each in interfaces_of(port, node) if each.bus_id or not node.whole
    }
    names |= {port.netdev: port.quote for port in ports if port.netdev and not node.whole}
    named = {name: quote for name, quote in names.items() if re.fullmatch(r"eth\d+", name)}
    if len(ports) > 1 and len(named) > 1 and not node.host.in_container:
        title = tr("The names of {interfaces} depend on the order of the cards", interfaces=series(named, 4))
        yield KERNEL_NAMES.finding("rails", title, named.values())


PROBE = Probe("rdma.siblings", "Rates, MTUs and firmware", check, (SLOW, MTU, FIRMWARE, KERNEL_NAMES), ("rdma",))
