"""Distinguishes the rails, which carry training traffic, from management, storage, unused and idle virtual ports."""

import re
from collections import Counter
from collections.abc import Iterator

from nodetriage.facts.document import Quote
from nodetriage.facts.network import Interface, Qos, RdmaPort
from nodetriage.facts.node import Node

# With fewer similar cards, a spare cannot be distinguished from a failed rail.
SMALLEST_FABRIC = 4
_USUAL_FABRIC = 8
_ROCE_HEADERS = 96  # bytes, at most

Card = list[RdmaPort]


def rails(node: Node) -> list[RdmaPort]:
    """Return the set of similar ports with the most bandwidth, including its ports that are down or slow."""
    # The ConnectX ports of an EC2 instance only manage its NVSwitches.
    if efa := [port for port in node.rdma_ports if port.is_efa]:
        return efa
    sets = sibling_sets(node)
    if dark := _dark_fabric(node):
        return dark
    if not sets:
        return _candidates(node)
    best = max(sets, key=lambda ports: (_bandwidth(ports, node), ports[0].link_layer == "InfiniBand"))

    def kind(ports: list[RdmaPort]) -> tuple[str | None, bool, float | None]:
        return ports[0].link_layer, is_bonded(ports[0], node), usual_rate(ports)

    # A replacement card may be of another model.
    short = len(best) < _USUAL_FABRIC and usual_rate(best) is not None
    alike = [port for ports in sets if kind(ports) == kind(best) for port in ports]
    chosen = alike if short and _is_power_of_two(len(alike)) else best
    return [port for port in node.rdma_ports if port in chosen]


def sibling_sets(node: Node) -> list[list[RdmaPort]]:
    """Ports of similar cards that are in use, or should be."""
    return [used for cards in _similar_cards(node) if (used := _in_use(cards, node))]


def is_bonded(port: RdmaPort, node: Node) -> bool:
    return "_bond_" in port.device or any(bond.rdma_device == port.device for bond in node.bonds)


def is_up(port: RdmaPort, node: Node) -> bool | None:
    if port.state:
        return port.active
    interface = node.interfaces.get(port.netdev or "")
    carrier = interface.up if interface else None
    # An IPoIB interface that is up proves that the port is up; one that is down proves nothing.
    return carrier or (None if port.link_layer == "InfiniBand" else carrier)


def interfaces_of(port: RdmaPort, node: Node) -> list[Interface]:
    """Return the port's interface, the VLANs that give it GIDs, and the members of its bond."""
    members = [member.name for bond in node.bonds if bond.rdma_device == port.device for member in bond.members]
    names = dict.fromkeys([port.netdev, *(gid.netdev for gid in port.gids.values()), *members])
    return [node.interfaces[name] for name in names if name in node.interfaces]


def names_of(ports: list[RdmaPort], node: Node) -> set[str]:
    """Return every name that a tool or a log may use for these ports."""
    names = [name for port in ports for name in (port.label, port.device, port.netdev, port.bus_id)]
    names += [name for port in ports for each in interfaces_of(port, node) for name in (each.name, each.bus_id)]
    devices = {port.device for port in ports}
    names += [member.name for bond in node.bonds if bond.rdma_device in devices for member in bond.members]
    return set(filter(None, names))


def rail_qos(node: Node) -> list[Qos]:
    """Return the QoS settings, except for ports that are known not to be rails."""
    if not node.qos:
        return []
    own = names_of(rails(node), node)
    others = names_of(node.rdma_ports, node) - own
    return [qos for qos in node.qos if qos.interface not in others]


def roce_mtu(interface_mtu: int) -> int:
    """Return the largest RDMA MTU that fits into the interface's packets."""
    return max((size for size in (512, 1024, 2048, 4096) if size + _ROCE_HEADERS <= interface_mtu), default=256)


def mtus_of(port: RdmaPort, node: Node) -> dict[int, Quote]:
    """Return the port's active MTUs. sysfs shows none, but on Ethernet it follows from the interface's MTU."""
    interface = node.interfaces.get(port.netdev or "")
    if port.mtus or port.link_layer == "InfiniBand" or interface is None or not interface.mtu:
        return port.mtus
    return {roce_mtu(interface.mtu): interface.mtu_quote or interface.quote}


def usual_rate(ports: list[RdmaPort]) -> float | None:
    """Return the rate that carries the most total bandwidth.

    Ports that are down print a placeholder and are ignored.
    """
    rates = Counter(port.rate for port in ports if port.rate and port.active)
    return max(rates, key=lambda rate: (rate * rates[rate], rates[rate]), default=None)


def card_of(port: RdmaPort) -> str | None:
    """Identify a port's card. Its ports differ only in PCI function, which predictable interface names also show."""
    if port.bus_id:
        return port.bus_id.rpartition(".")[0]
    if port.system_guid:
        return port.system_guid
    for name in (port.netdev or "", port.device):
        if named := re.fullmatch(r"(?:en|ib|roce)([Ppso]\d[\dPps]*)(?:f\d+)?(?:np\d+|d\d+)?", name):
            return named[1]
    return None


def _candidates(node: Node) -> list[RdmaPort]:
    """Return possible rails. Virtual functions count if their parents are hidden or have no address, as in a pod."""
    physical = [port for port in node.rdma_ports if not port.virtual_function]
    virtual = [port for port in node.rdma_ports if port.virtual_function]

    def could_be_parent(port: RdmaPort, child: RdmaPort) -> bool:
        return port.link_layer == child.link_layer and (not port.active or (port.rate or 0) >= (child.rate or 0))

    addressed = [port for port in virtual if port.addresses]
    idle = [port for port in physical if port.gids_listed and not port.addresses]
    physical = [port for port in physical if not (port in idle and any(could_be_parent(port, v) for v in addressed))]
    orphans = [port for port in addressed or virtual if not any(could_be_parent(each, port) for each in physical)]
    return physical + orphans


def _similar_cards(node: Node) -> list[list[Card]]:
    """Group the cards by similarity. A port whose card is unknown counts as its own card."""
    cards: dict[tuple[str, str | None], Card] = {}
    for port in _candidates(node):
        shared = None if port.virtual_function or is_bonded(port, node) else card_of(port)
        cards.setdefault((shared or port.device, port.link_layer), []).append(port)
    # Sites give their rails' interfaces distinct names, such as rdma0 to rdma7 beside eth0.
    stems = {port: re.sub(r"\d+", "", port.netdev or "") for port, *_ in cards.values() if not card_of(port)}
    by_name = "" not in stems.values() and any(
        times >= SMALLEST_FABRIC and _is_power_of_two(times) for times in Counter(stems.values()).values()
    )
    alike: dict[tuple[object, ...], list[Card]] = {}
    for card in cards.values():
        first = card[0]
        key = (first.link_layer, first.hca_type, is_bonded(first, node), len(card), by_name and stems.get(first))
        alike.setdefault(key, []).append(card)
    return list(alike.values())


def _is_power_of_two(number: int) -> bool:
    return number.bit_count() == 1


def _in_use(cards: list[Card], node: Node) -> list[RdmaPort]:
    ports = [port for card in cards for port in card]
    # A port in INIT has a cable and a trained link, so it is not a spare.
    up = [port for port in ports if is_up(port, node) is not False or port.state in ("INIT", "ARMED")]
    rate = usual_rate(up) or 0
    good = [port for port in up if not port.rate or port.rate >= rate]
    bonded, known = is_bonded(ports[0], node), all(card_of(card[0]) for card in cards)
    # Rails come in powers of two and storage cards in pairs, so any extra ports are not rails.
    whole_set = _is_power_of_two(len(good)) and len(good) >= SMALLEST_FABRIC
    if not _is_power_of_two(len(ports)) and (
        whole_set or (not known and len(good) > _USUAL_FABRIC and len(good) % 2 == 0 and len(ports) < 2 * _USUAL_FABRIC)
    ):
        return good
    failed = [port for port in (ports if bonded else _failed(cards, known, node)) if port not in up]
    slower = [port for port in up if port not in good]
    if not known and len(slower) % 2 and not len(failed) % 2 and not any(port.lid for port in failed):
        failed = []  # the pairs are storage cards, and the odd one is the rail
    if not known and failed:
        # The ports that are down include unused second ports, so prefer those that have been up before.
        wanted = max(SMALLEST_FABRIC, 1 << (len(good) - 1).bit_length()) - len(good)
        failed = sorted(failed, key=lambda port: port.lid is None)[: wanted or None]
    # Where the model is not known, a far slower port is another kind of card.
    slow = [port for port in slower if port.hca_type or 4 * (port.rate or 0) >= rate]
    if len(cards) < min(SMALLEST_FABRIC, len(ports)):
        slow = []  # a card's second port often serves another network
    missing = (1 << max(len(good) + len(failed) - 1, 0).bit_length()) - len(good) - len(failed)
    if known and not missing and len(ports) == len(cards):
        missing = len(slow)
    slow = sorted(slow, key=lambda port: -(port.rate or 0))[:missing]
    chosen = {*good, *failed, *slow}
    return [port for port in ports if port in chosen]


def _failed(cards: list[Card], known: bool, node: Node) -> Iterator[RdmaPort]:
    """Yield the down ports of cards with fewer active ports than similar cards. Source: NVIDIA/NVSentinel pull 1462."""
    cards = [card for card in cards if any(is_up(port, node) is not None for port in card)]
    if len(cards) < SMALLEST_FABRIC:
        return
    active = [sum(bool(is_up(port, node)) for port in card) for card in cards]
    # If the cards are only guessed, half of them may really be unused second ports.
    share = 0.5 if known else 0.75
    usual = max(number for number in (0, *active) if sum(each >= number for each in active) >= share * len(cards))
    used = {position for card in cards for position, port in enumerate(card) if is_up(port, node)}
    if known and not usual and len(cards[0]) == 1 and len(cards) == _USUAL_FABRIC and sum(active) % 2:
        usual = 1
    for card, number in zip(cards, active, strict=True):
        # Storage cards that use one port can sit beside cards that use two.
        if number < usual and (number == 0 or active.count(usual) > len(cards) / 2):
            yield from (port for at, port in enumerate(card) if at in used and is_up(port, node) is False)


def _bandwidth(ports: list[RdmaPort], node: Node) -> float:
    rate = usual_rate(ports) or usual_rate(node.rdma_ports) or 1
    return len(ports) * rate * (2 if is_bonded(ports[0], node) else 1)


def _dark_fabric(node: Node) -> list[RdmaPort]:
    """Return the ports of the largest set of cards if they are all down."""
    sets = sorted(_similar_cards(node), key=len)
    if not sets or len(sets[-1]) < SMALLEST_FABRIC or (len(sets) > 1 and len(sets[-2]) == len(sets[-1])):
        return []
    ports = [port for card in sets[-1] for port in card]
    # Nameless Ethernet ports may be idle virtual functions.
    real = all(card_of(port) or port.link_layer == "InfiniBand" for port in ports)
    bonds_serve = sum(bool(bond.rdma_device and bond.up) for bond in node.bonds) > 1
    return ports if real and not bonds_serve and all(port.state == "DOWN" for port in ports) else []
