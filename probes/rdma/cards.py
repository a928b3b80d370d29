"""Does every RDMA card have its RDMA device? A missing device has no port that could show as down."""

from collections.abc import Iterator

from nodetriage.base.language import tr, translatable
from nodetriage.base.text import series
from nodetriage.diagnose.finding import Code, Finding
from nodetriage.diagnose.probe import Probe, Result, Skipped
from nodetriage.facts.node import Node
from nodetriage.facts.pci import PciDevice
from nodetriage.facts.rails import SMALLEST_FABRIC, card_of, names_of, rails
from nodetriage.facts.vendors import accelerators
from nodetriage.probes.rdma.compare import aliases, lost_ports

_FULL_BOARD = 8  # GPUs; smaller servers are built with any number of cards

DEAD = Code(
    name="rdma-card-dead",
    summary="An RDMA card is on the PCI bus, but has no working RDMA device",
    explanation="The driver gives up on a card whose firmware does not start. NCCL then silently uses the remaining "
    "rails, so jobs run slower or hang.",
    advice="Read `dmesg | grep ADDRESS`. Unless the card was unbound on purpose, power-cycle the node, since a reboot "
    "does not reset the card. If it fails again, update its firmware or replace it.",
    source="Linux, mlx5/core/main.c; the node's other cards of that model",
    severity="warning",
    owner="node-hardware",
    drain=True,
    breaks=("rdma.card",),
)
NO_DRIVER = Code(
    name="rdma-driver-not-loaded",
    summary="The node has RDMA cards, but their RDMA driver is not loaded",
    explanation="Without it there is no RDMA device, and jobs across nodes fall back to TCP. After a kernel update, "
    "the vendor's modules often have not been built for the new kernel.",
    advice="Run `sudo modprobe mlx5_ib` and read its error. With MLNX_OFED or DOCA, see `systemctl status openibd`.",
    source="Linux, drivers/infiniband/hw/mlx5/main.c",
    severity="warning",
    owner="node-software",
    breaks=("rdma.card",),
)
GONE = Code(
    name="rdma-card-missing",
    summary="An RDMA card seems to have left the PCI bus",
    explanation="NCCL silently uses the remaining rails, so jobs run slower or hang.",
    advice="Compare `lspci -d 15b3:` with a good node, and read the BMC's event log. Then power-cycle the node, and "
    "have the card reseated if it is still missing. If the node was built that way, set `rails` in a profile.",
    source="the node's other rails, and its earlier checks",
    severity="warning",
    owner="node-hardware",
    breaks=("rdma.card",),
)


def _card(device: PciDevice) -> str:
    return device.address.rpartition(".")[0]


def check(node: Node) -> Iterator[Result]:
    functions = [device for device in node.pci.values() if device.is_rdma_card and not device.passed_through]
    if not node.whole:
        yield Skipped(tr("only a live node or a recording shows both its PCI bus and its RDMA devices"))
    elif not functions:
        yield Skipped(tr("no ConnectX or BlueField card was found"))
    elif not (node.has_read("rdma") and node.has_read("pci") and node.has_read("network")):
        yield Skipped(tr("the cards, their RDMA devices and their interfaces were not all read"))
    elif not node.rdma_ports:
        yield from _without_driver(functions, node)
    else:
        yield from list(_dead(functions, node)) or _gone(functions, node)


def _without_driver(functions: list[PciDevice], node: Node) -> Iterator[Result]:
    """Report that mlx5_ib is not loaded.

    One or two cards may serve as plain Ethernet. If the driver is loaded, the devices have been moved into pods.
    """
    cards, modules = {_card(device): device for device in functions}, node.host.modules
    is_mlx5 = all(device.driver in (None, "mlx5_core") for device in functions)
    unloaded = modules and modules.loaded and not modules.find("mlx5_ib") and not node.host.in_container
    if unloaded and is_mlx5 and len(cards) >= SMALLEST_FABRIC and len(accelerators(node, "GPU")) > 1:
        title = tr("None of the {number} RDMA cards has an RDMA device: mlx5_ib is not loaded", number=len(cards))
        yield NO_DRIVER.finding("mlx5_ib", title, [device.quote for device in cards.values()])
    else:
        yield Skipped(tr("no RDMA device was found"))


def _is_whole_set(number: int) -> bool:
    return number >= SMALLEST_FABRIC and number.bit_count() == 1


def _dead(functions: list[PciDevice], node: Node) -> Iterator[Finding]:
    served = names_of(node.rdma_ports, node)  # the second member of a bond has no RDMA device of its own
    on_rails = names_of(rails(node), node)
    working = [device for device in functions if device.address in served]
    rail_cards = {_card(device) for device in working if device.address in on_rails}
    rail_models = {device.device for device in working if device.address in on_rails}
    with_interface = {interface.bus_id for interface in node.interfaces.values()}
    cards: dict[str, list[PciDevice]] = {}
    for device in functions:
        cards.setdefault(_card(device), []).append(device)
    for card, own in cards.items():
        address, model = own[0].address, own[0].device
        lacks_a_rail = model in rail_models and not _is_whole_set(len(rail_cards))
        if any(device.gone for device in own):
            title = translatable("The RDMA card at {address} no longer answers on the PCI bus")
            drain = card in rail_cards or lacks_a_rail
        elif any(device in working for device in own):
            # Its twins are the same function of the other cards.
            twins = [device.address[-1] for device in working if device.address in on_rails and device.device == model]
            own = [each for each in own if not each.driver and twins.count(each.address[-1]) >= SMALLEST_FABRIC - 1]
            if not own:
                continue
            title = translatable("The RDMA card at {address} has a port without a driver, unlike the other cards")
            address, drain = own[0].address, False
        elif model not in {device.device for device in working}:
            continue
        elif all(device.driver is None for device in own):
            title = translatable("The RDMA card at {address} has no driver, unlike the other cards of its model")
            drain = lacks_a_rail
        # A card that was moved into a pod takes its interface along.
        elif lacks_a_rail and _is_whole_set(len(rail_cards) + 1) and address in with_interface:
            title = translatable(
                "The RDMA card at {address} has a network interface but no RDMA device, unlike the other rails"
            )
            drain = False
        else:
            continue
        yield DEAD.finding(
            address,
            tr(title, address=address),
            [quote for device in own for quote in (device.quote, device.gone)],
            advice=tr(DEAD.advice).replace("ADDRESS", card),
            devices=[name for device in own for name in aliases(device.address, node)],
            drain=drain and len(rail_cards) >= SMALLEST_FABRIC - 1,
        )


def _gone(functions: list[PciDevice], node: Node) -> Iterator[Finding]:
    """Report a missing card, but only if every card on the bus is accounted for: a guest or a pod may have one."""
    found, served = rails(node), names_of(node.rdma_ports, node)
    models = {node.pci[port.bus_id].device for port in found if port.bus_id in node.pci}
    alike = [device for device in node.pci.values() if device.is_rdma_card and device.device in models]
    elsewhere = {_card(each) for each in alike} - {_card(each) for each in functions if each.address in served}
    if elsewhere or not alike or node.profile.expect.rails or any(port.virtual_function for port in found):
        return
    lost = lost_ports(node)
    cards, gpus = {card_of(port) for port in found}, len(accelerators(node, "GPU"))
    if lost and _is_whole_set(len(found) + len(lost)) and not _is_whole_set(len(found)):
        title = tr("The node has lost {ports}, which an earlier check found active", ports=series(lost, 4))
        yield GONE.finding("rails", title, [port.quote for port in found], devices=lost, drain=True)
    elif gpus >= _FULL_BOARD and len(cards) == gpus - 1 and _is_whole_set(gpus):
        title = tr("The node has {gpus} GPUs, but only {cards} cards for their rails", gpus=gpus, cards=len(cards))
        yield GONE.finding("rails", title, [port.quote for port in found])


PROBE = Probe("rdma.cards", "RDMA cards on the bus", check, (DEAD, NO_DRIVER, GONE), ("rdma",))
