"""Merges what separate sources say about the same chip."""

from nodetriage.facts.counters import Counter
from nodetriage.facts.node import Node, fill
from nodetriage.facts.npu import chip_of
from nodetriage.facts.readings import Number
from nodetriage.parse.values import routable_address

PORT_ERRORS = (
    "mac_rx_bad_pkt_num",
    "mac_tx_bad_pkt_num",
    "mac_rx_fcs_err_pkt_num",
    "roce_rx_err_pkt_num",
    "roce_tx_err_pkt_num",
)
_ECC_READINGS: dict[str, Number] = {
    "hbm single bit error count": "ecc_correctable",
    "hbm double bit error count": "ecc_uncorrectable",
    "hbm double bit aggregate total err cnt": "ecc_uncorrectable_lifetime",
    "hbm single bit isolated pages count": "pages_retired_single",
    "hbm double bit isolated pages count": "pages_retired_double",
}


def join_ascend(node: Node) -> None:
    _join_boards(node)
    _join_readings(node)
    _find_physical_ids(node)
    _join_addresses(node)
    for table in node.ascend.topologies:
        chips = {npu.physical_id if table.by_physical_id else npu.card: npu for npu in node.npus}
        for number in table.rows.keys() & chips.keys():
            assert number is not None
            chips[number].hccs_peers = [chips[peer] for peer in sorted(table.peers(number)) if peer in chips]
    node.counters += [
        Counter(port.label, f"npu_port.{name}", *port.statistics[name])
        for port in node.ascend.ports
        for name in PORT_ERRORS
        if name in port.statistics
    ]
    for links in node.ascend.hccs:
        if links.errors:
            label = (chip_of(node.npus, links.card, links.chip) or links).label
            counts = links.by_port(links.errors).items()
            node.counters += [Counter(label, f"hccs.{port}", count, links.errors[1]) for port, count in counts]


def _join_boards(node: Node) -> None:
    host = node.ascend
    versions = (board.driver for board in host.boards if board.driver and board.driver[0][:1].isdigit())
    fill(host, driver=next(versions, host.driver_in_overview))
    for npu in node.npus:
        npu.serial = host.serials.get(npu.card)
    for board in host.boards:
        if chip := chip_of(node.npus, board.card, board.chip):
            fill(chip, bus_id=board.bus_id)


def _join_readings(node: Node) -> None:
    for usage in node.ascend.usage:
        if npu := chip_of(node.npus, usage.card, usage.chip):
            fill(npu, processes=usage.processes)
            for metric, value in usage.readings.values.items():
                npu.readings.add(metric, value, usage.readings.quotes[metric])
    for report in node.ascend.ecc:
        if npu := chip_of(node.npus, report.card, report.chip):
            for label in (label for label in _ECC_READINGS if label in report.counts):
                npu.readings.add(_ECC_READINGS[label], *report.counts[label])


def _find_physical_ids(node: Node) -> None:
    """Work out the physical ids, which only the A3 and the 950 print. An id that cannot be derived stays unknown."""
    npus, files = node.npus, node.ascend.device_files
    if not npus or any(npu.physical_id is not None for npu in npus):
        return
    cards, logic_ids = sorted(npu.card for npu in npus), [npu.logic_id for npu in npus]
    # On a training server the card id is the physical id: npu-smi's topology query passes one as the other.
    if all(npu.family in ("910", "A2") for npu in npus) and set(cards) <= set(files or range(len(npus))):
        for npu in npus:
            npu.physical_id = npu.card
    elif files and len(files) == len(npus) and set(logic_ids) == set(range(len(npus))):
        for npu in npus:
            npu.physical_id = files[npu.logic_id or 0]


def _join_addresses(node: Node) -> None:
    addresses = node.ascend.addresses
    for port in node.ascend.ports:
        if port.physical_id is not None and port.address and port.address[0]:
            addresses.setdefault(port.physical_id, (port.address[0], port.address[1]))
    for configured in node.ascend.configured.values():
        for number, (text, quote) in configured.items():
            if address := routable_address(text):
                addresses.setdefault(number, (address, quote))
    for npu in node.npus:
        if npu.physical_id is not None and npu.physical_id in addresses:
            npu.device_ip = addresses[npu.physical_id][0]
