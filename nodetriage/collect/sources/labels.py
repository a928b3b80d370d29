"""The serial numbers of the chassis, the RDMA cards and their cables. Slow, so only a ticket or a recording asks."""

import time
from collections.abc import Iterator
from contextlib import suppress
from typing import IO

from nodetriage.base.text import one_line
from nodetriage.collect.reader import Reader
from nodetriage.collect.sources.port_tools import is_ours
from nodetriage.facts.hardware import LABELS
from nodetriage.facts.pci import MELLANOX

_PCI = "/sys/bus/pci/devices"
_DMI = ("sys_vendor", "product_name", "product_serial", "bios_version")
_CABLE_FIELDS = ("Vendor name", "Vendor PN", "Vendor SN")
_SECONDS = 3  # for all cards and cables together
# Vital Product Data, from the PCI Local Bus Specification: the tags of the name and of the read-only fields.
_NAME, _READ_ONLY = 0x82, 0x90
_MAX_SECTION = 1024


def vital_product_data(file: IO[bytes]) -> dict[str, str]:
    """Read a card's VPD, no further than needed, since each word is a request to the card's firmware."""
    found: dict[str, bytes] = {}
    while len(head := file.read(3)) == 3 and head[0] in (_NAME, _READ_ONLY):
        body = file.read(min(int.from_bytes(head[1:], "little"), _MAX_SECTION))
        if head[0] == _NAME and not found:
            found["name"] = body
            continue
        while head[0] == _READ_ONLY and len(body) >= 3 and len(body) >= 3 + body[2]:
            found[body[:2].decode("ascii", "replace")], body = body[3 : 3 + body[2]], body[3 + body[2] :]
        break
    return {key: one_line(found[key].decode("ascii", "replace")) for key in ("name", "PN", "SN") if key in found}


def _cards(reader: Reader) -> Iterator[str]:
    """Yield the RDMA cards, including any whose driver has failed, since that is when a serial is wanted."""
    for address in reader.names(_PCI):
        folder = f"{_PCI}/{address}"
        is_rdma = reader.exists(f"{folder}/infiniband") or reader.peek(f"{folder}/vendor") == f"{MELLANOX:#06x}"
        if is_rdma and not reader.exists(f"{folder}/physfn"):
            yield address


def _read_card(reader: Reader, address: str) -> None:
    path = f"{_PCI}/{address}/vpd"
    with suppress(OSError), reader.step(f"reading {path}"), reader.path(path).open("rb", buffering=0) as file:
        reader.append(LABELS, [f"card {address}/{key} = {value}" for key, value in vital_product_data(file).items()])


def _read_cable(reader: Reader, name: str, seconds: float) -> None:
    """Read a cable's identity, even on a port that is down. Its measurements are not kept: an unused port is dark."""
    for line in (reader.output(["ethtool", "-m", name], seconds) or "").splitlines():
        field, _, value = (part.strip() for part in line.partition(":"))
        if field in _CABLE_FIELDS:
            reader.append(LABELS, [f"cable {name}/{field} = {one_line(value)}"])


def read(reader: Reader) -> None:
    values = {name: reader.peek(f"/sys/class/dmi/id/{name}") for name in _DMI}
    reader.append(LABELS, [f"chassis dmi/{name} = {one_line(value)}" for name, value in values.items() if value])
    ends, cards = time.monotonic() + min(_SECONDS, reader.seconds_left / 2), list(_cards(reader))
    for address in cards:
        if address.endswith(".0") and time.monotonic() < ends:
            _read_card(reader, address)
    names = [name for address in cards for name in reader.names(f"{_PCI}/{address}/net")[:2] if is_ours(reader, name)]
    for name in sorted(names, key=lambda name: reader.peek(f"/sys/class/net/{name}/operstate") == "up"):
        if (left := ends - time.monotonic()) > 0:
            _read_cable(reader, name, left)
