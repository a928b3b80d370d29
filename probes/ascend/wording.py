"""Names chips and ports in sentences. Their labels are part of keys, and so stay English."""

from nodetriage.base.language import tr
from nodetriage.facts.npu import NpuPort, label_of
from nodetriage.facts.vnpu import Partition


def chip_name(card: int | None, chip: int | None) -> str:
    return tr("An NPU") if card is None else label_of(card, chip)


def partition_name(partition: Partition) -> str:
    if partition.card is not None:
        return partition.label
    return (
        tr("the chip with physical id {number}", number=partition.physical_id) if partition.vnpus else tr("this chip")
    )


def short_port_name(port: NpuPort) -> str:
    if port.physical_id is not None:
        return tr("port {number}", number=port.physical_id)
    return tr("port (answer {position} in {source})", position=port.position, source=port.source)


def port_name(port: NpuPort) -> str:
    return f"NPU {short_port_name(port)}"


def on_node(what: str, node: str | None) -> str:
    return tr("{what} on {node}", what=what, node=node) if node else what
