"""Finds the interface or device that a tool was asked about, for output that does not name it."""

from nodetriage.base.patterns import lazy
from nodetriage.facts.document import Document

_COMMAND = lazy(
    r"\b(?:ethtool\s+(?:-\S+\s+)*|mlnx_qos\s.*?(?:-i\s*|--interface[= ])|mlnx_qos\s+-i\s*|dcb\s.*?\bdev\s+"
    r"|mlxlink\s+(?:.*?\s)?(?:-d|--device)\s+(?:/dev/mst/)?)(\w[\w.:-]*)"
)


def subject(document: Document, index: int) -> str | None:
    found = document.command_above(index, _COMMAND)
    return found[1] if found else None
