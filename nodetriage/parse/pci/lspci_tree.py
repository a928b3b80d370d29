"""`lspci -tv`. A device further right on a line, or below that point, is downstream on the bus."""

import re

from msgspec import Struct

from nodetriage.base.patterns import lazy
from nodetriage.facts.document import Document
from nodetriage.facts.node import Node, fill
from nodetriage.facts.pci import MELLANOX, NVIDIA, PciDevice
from nodetriage.parse.parser import Parser
from nodetriage.parse.pci.lspci import add_device

_LINE = lazy(r"([-+\\| ]*-(?:\[[0-9a-f:-]{2,9}\]|[0-9a-f]{2}\.[0-7])[-+\\\[\]0-9a-f:.]*)(?:\s+(\S.*))?$")
_TOKEN = lazy(r"\[(?:([0-9a-f]{4,5}):)?([0-9a-f]{2})(?:-[0-9a-f]{2})?\]|([0-9a-f]{2}\.[0-7])")
_NVSWITCH = lazy(r"NVSwitch|\b(1ac2|1af1|22a3)\b")  # Source: Fabric Manager user guide
_NOT_A_GPU = lazy(r"Audio|USB|UCSI|bridge|\b22b[0-9a-f]\b", re.IGNORECASE)


class _Bus(Struct, frozen=True):
    column: int
    domain: str
    number: str
    bridge: str | None


def _parse(document: Document, node: Node) -> bool:
    buses: list[_Bus] = []
    found = False
    for index, line in enumerate(document.lines):
        if not (row := _LINE.match(line)):
            continue
        device: PciDevice | None = None
        tokens = list(_TOKEN.finditer(row[1]))
        for token in tokens:
            buses = [bus for bus in buses if bus.column < token.start()]
            above = buses[-1] if buses else None
            if token[2]:
                bridge = device.address if device else above.bridge if above else None
                buses.append(_Bus(token.start(), token[1] or (above.domain if above else "0000"), token[2], bridge))
                if device:
                    fill(device, device_class=0x0604)
            elif above:
                description = (row[2] or "") if token is tokens[-1] else ""
                device = add_device(
                    f"{above.domain}:{above.number}:{token[3]}", description, document.quote(index), node
                )
                fill(device, parent=above.bridge, device_class=_class_of(device, description))
                found = True
    return found


def _class_of(device: PciDevice, description: str) -> int | None:
    """Guess a device's class, which the tree does not print."""
    if device.vendor == NVIDIA and description:
        if _NVSWITCH.search(description):
            return 0x0680
        return 0x0302 if device.address.endswith(".0") and not _NOT_A_GPU.search(description) else None
    is_card = device.vendor == MELLANOX and description and not re.search("Bridge|Management", description)
    return 0x0200 if is_card else None


TREE = Parser("lspci-tree", _parse, marker=r"-\[[0-9a-f:-]{2,9}\]-", title="lspci -tv", words=("-[0000:",))
