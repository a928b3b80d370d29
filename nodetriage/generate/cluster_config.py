"""Makes ATC's --cluster_config file for nodes, or repairs a given one, for `nodetriage ascend cluster-config`."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

from nodetriage.base.errors import UsageError
from nodetriage.base.language import tr
from nodetriage.base.text import series
from nodetriage.facts.cluster_config import PLACEHOLDER, ClusterConfig
from nodetriage.facts.document import Quote
from nodetriage.facts.job import Job
from nodetriage.facts.nccl_choice import visible_interfaces
from nodetriage.facts.node import Node
from nodetriage.probes.job.sockets import best_interface

DEFAULT_PORT = 2509  # Source: the example in ATC's manual


def soc_version(nodes: Sequence[Node]) -> str:
    names = {npu.name.removeprefix("Ascend").strip() for node in nodes for npu in node.npus}
    if len(names) > 1:
        raise UsageError(tr("one file describes one kind of chip, but these are {names}", names=series(sorted(names))))
    # An A3 shows a plain 910, and a vNPU its template: neither is what ATC calls the chip.
    if not names or not re.fullmatch(r"[0-9]{3}(?!.*vir)\w+", name := names.pop()):
        raise UsageError(tr("the chip's full name is not known: give it, as in --soc-version Ascend910B3"))
    return "Ascend" + name


def for_nodes(nodes: Sequence[Node], chip: str, addresses: Sequence[str], port: int) -> dict[str, Any]:
    """Build the config for these nodes. The first is the local node, and node 0."""
    is_inference = "310" in chip
    shapes = [Counter(npu.card for npu in node.npus) for node in nodes]
    per_card = {size for shape in shapes for size in shape.values()}
    if is_inference and len(per_card) > 1:
        raise UsageError(
            tr(
                "one file describes one kind of card, but these have {per_card} chips",
                per_card=series(sorted(per_card)),
            )
        )
    sizes = [len(shape) if is_inference else shape.total() for shape in shapes]
    if not is_inference and len(set(sizes)) > 1:
        raise UsageError(
            tr("training nodes must all have the same number of chips, but these have {sizes}", sizes=series(sizes))
        )
    hosts = _addresses(nodes, addresses, required=not is_inference)
    entries = [
        {"node_id": number, "node_type": "ATLAS300" if is_inference else "ATLAS800"}
        | ({"ipaddr": hosts[number], "port": port} if hosts else {})
        | {"is_local": number == 0, "item_list": [{"item_id": item} for item in range(size)]}
        for number, size in enumerate(sizes)
    ]
    cluster = {"cluster": [{"cluster_nodes": entries}]}
    if is_inference:
        devices = [{"device_id": device} for device in range(per_card.pop())]
        return cluster | {"item_def": [{"item_type": chip, "device_list": devices}]}
    return cluster | {"item_def": [{"item_type": chip}], "node_def": [{"item": [{"item_type": chip}]}]}


def _addresses(nodes: Sequence[Node], given: Sequence[str], required: bool) -> list[str]:
    if given and len(given) != len(nodes):
        raise UsageError(tr("give one --address for each of the {number} nodes, in their order", number=len(nodes)))
    found = list(given or filter(None, map(_host_address, nodes)))
    if len(set(found)) == len(nodes):
        return found
    if not (required or given):
        return []
    if len(nodes) == 1:
        return ["127.0.0.1"]
    raise UsageError(tr("each node needs an address of its own, and these inputs show none: give --address for each"))


def _host_address(node: Node) -> str | None:
    job = next(iter(node.jobs), Job("", "file", Quote("", 1, "")))
    best = best_interface(visible_interfaces(job, node) or [], node)
    return next((address for address in (best and best.addresses) or () if ":" not in address), None)


def corrected(config: ClusterConfig, chip: str | None, nodes: Sequence[Node]) -> Any:
    """Return plain JSON with the same content, and the chip's name in place of its placeholder."""
    if config.root is None:
        what, quote = config.broken or ("", config.quote)
        raise UsageError(
            tr(
                "{source}:{line}: {what}, so its meaning is not clear",
                source=quote.source,
                line=quote.line,
                what=what,
            )
        )
    if repeated := next((flaw.quote for flaw in config.flaws if flaw.what == "repeated keys"), None):
        raise UsageError(
            tr(
                "{source}:{line}: this key is repeated; remove the one that you do not want",
                source=repeated.source,
                line=repeated.line,
            )
        )
    for field in (field for field in config.chip_types if PLACEHOLDER.fullmatch(field.text)):
        field.value = chip or soc_version(nodes)
    return config.root.plain()
