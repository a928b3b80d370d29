"""The data that has crossed each GPU's XGMI links, from `amd-smi xgmi --metric --json`, which only a watch runs."""

from collections.abc import Iterator

from nodetriage.facts.document import Document
from nodetriage.facts.node import Node
from nodetriage.facts.pci import pci_address
from nodetriage.parse.parser import Parser
from nodetriage.parse.structured import Tree, trees
from nodetriage.parse.values import integer

KEY = "XGMI traffic"
_WAYS = {"write": "sent", "read": "received"}  # running totals in KB. Source: ROCm/amdsmi, amdsmi_commands.py


def _gpus(tree: Tree) -> Iterator[Tree]:
    if "link_metrics" in tree.fields:
        yield tree
    else:
        for inner in (*tree.fields.values(), *tree):
            yield from _gpus(inner)


def _parse(document: Document, node: Node) -> bool:
    """Read the traffic counters. Output of another shape is ignored, since that is not a fault of the node."""
    listed = {gpu.bus_id: gpu for gpu in node.amd.gpus if gpu.bus_id}
    for entry in (entry for tree in trees(document) for entry in _gpus(tree)):
        if gpu := listed.get(pci_address(entry["bdf"].text) or ""):
            for name, way in _WAYS.items():
                counters = (link[name] for link in entry["link_metrics"]["links"])
                totals = [integer(each["value"].text) for each in counters if each["unit"].text == "KB"]
                if known := [total for total in totals if total is not None]:
                    gpu.link_traffic[way] = 1024 * sum(known)
    return True


XGMI_TRAFFIC = Parser("amd-xgmi-traffic", _parse, (KEY,))
