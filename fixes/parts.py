"""Finds the replaceable parts that a finding concerns, with the details that their vendor needs."""

import re
from collections.abc import Iterable, Iterator, Sequence

from msgspec import Struct

from nodetriage.base.language import in_sense, tr, translatable
from nodetriage.base.text import one_line
from nodetriage.diagnose.finding import Finding
from nodetriage.facts.hardware import Part
from nodetriage.facts.node import Node
from nodetriage.facts.pci import pci_address
from nodetriage.facts.vendors import accelerators
from nodetriage.probes.host.parts import named_parts

# Kinds and fields are keys, so they are translated only when they are shown.
_WORDS = (
    *(translatable("NIC"), translatable("disk"), translatable("power supply"), translatable("chassis")),
    *(translatable("PCI device"), translatable("model"), translatable("part number"), translatable("serial")),
    *(translatable("slot"), translatable("firmware"), in_sense("of a baseboard", "module"), translatable("driver")),
    *(translatable("board id"), translatable("switch"), translatable("Ascend firmware")),
)


def _worded(key: str) -> str:
    return next((tr(word) for word in _WORDS if word == key), key)


class Identified(Struct, frozen=True):
    kind: str
    name: str
    fields: dict[str, str | None]  # always includes the serial, even if unknown
    serial_from: str = ""  # the command that prints the serial
    also: str | None = None  # what else its vendor asks for

    @property
    def serial(self) -> str | None:
        return self.fields["serial"]

    @property
    def label(self) -> str:
        if self.kind == "cable":
            return tr("cable at {port}", port=self.name)
        return self.name if self.name.startswith(self.kind) else f"{_worded(self.kind)} {self.name}"

    def __str__(self) -> str:
        fields = self.fields | {"serial": self.serial or tr("not known")}
        return one_line(tr(", ").join(f"{_worded(name)} {value}" for name, value in fields.items() if value), 1000)


def _fields(part: Part | None) -> dict[str, str | None]:
    part = part or Part("other")
    named = {"model": part.model, "part number": part.part_number, "serial": part.serial}
    return named | {"PCI": part.address, "slot": part.slot, "firmware": part.firmware}


def _only(parts: Iterable[Part]) -> Part | None:
    """Return the single matching part. If two match, return None: a wrong serial number is worse than none."""
    found = {part.serial: part for part in parts}
    known = [part for serial, part in found.items() if serial] or list(found.values())
    return known[0] if len(known) == 1 else None


def _slot(node: Node, address: str | None) -> str | None:
    """Return the slot of the card at this address. All functions of a card share one slot."""
    card = (address or "").rpartition(".")[0]
    return next((each.slot for at, each in node.pci.items() if each.slot and card == at.rpartition(".")[0]), None)


def _accelerators(node: Node, names: set[str]) -> Iterator[Identified]:
    for each in accelerators(node):
        if names & {each.label, each.short_label, each.bus_id, each.uuid, *each.aliases}:
            fields = {"model": each.model, "serial": each.serial, "PCI": each.bus_id, "slot": _slot(node, each.bus_id)}
            fields |= {"module": each.module, "UUID": each.uuid, "driver": each.driver}
            fields[each.vendor.firmware_name] = each.firmware[0] if each.firmware else None
            yield Identified(each.kind, each.label, fields, each.vendor.serial_from, each.vendor.for_a_ticket)


class _Port(Struct, frozen=True):
    """One port of a card, with every name that tools use for it."""

    name: str
    address: str | None
    device: str | None
    aliases: frozenset[str | None]


def _ports(node: Node, names: set[str]) -> list[_Port]:
    """Return the named ports. A bond stands for its named members, or for all members if none is named."""
    for bond in node.bonds:
        members = {member.name for member in bond.members}
        if members and names & {bond.label, bond.rdma_device, *members}:
            names = (names - {bond.label, bond.rdma_device or ""}) | (names & members or members)
    rdma_of = {member.name: bond.rdma_device for bond in node.bonds for member in bond.members}
    found = [
        _Port(each.netdev or each.label, each.bus_id, each.device, frozenset({each.label, each.netdev, each.bus_id}))
        for each in node.rdma_ports
        if names & {each.label, each.netdev, each.bus_id} and not node.bond(each.netdev)
    ]
    others = [*(name for name, each in node.interfaces.items() if each.bus_id), *rdma_of]
    others += [each.label for each in node.optics] + [each.label for each in node.links]
    for name in dict.fromkeys(others):
        address = node.interfaces[name].bus_id if name in node.interfaces else pci_address(name)
        if names & {name, address} and not any(name in port.aliases for port in found):
            found.append(_Port(name, address, rdma_of.get(name), frozenset({name, address})))
    bare = [at for at, each in node.pci.items() if at in names and (each.is_rdma_card or each.is_efa)]
    return found + [_Port(at, at, None, frozenset({at})) for at in bare if all(at != port.address for port in found)]


def _card(node: Node, port: _Port) -> Identified:
    card = (port.address or "").rpartition(".")[0]
    label = _only(p for p in node.hardware.parts if p.kind == "card" and card == (p.address or "").rpartition(".")[0])
    on_card = (each for each in node.rdma_ports if card and (each.bus_id or "").startswith(card))
    rdma = next((each for each in node.rdma_ports if each.device == port.device), None) or next(on_card, None)
    device, fields = node.pci.get(port.address or ""), _fields(label)
    fields["model"] = fields["model"] or (device.model if device else None) or (rdma.hca_type if rdma else None)
    fields |= {"PCI": port.address, "slot": _slot(node, port.address)}
    if rdma:
        fields |= {"firmware": rdma.firmware, "board id": rdma.board, "GUID": rdma.system_guid}
    fields |= {"driver": device.driver if device else None, "OFED": node.host.ofed}
    command = f"sudo lspci -vv -s {port.address}" if port.address else "sudo lspci -vv"
    return Identified("NIC", rdma.device if rdma else port.name, fields, command)


def _cable(node: Node, name: str, aliases: Iterable[str | None], serial_from: str) -> Identified:
    label = _only(part for part in node.hardware.parts if part.kind == "cable" and part.slot in aliases)
    switch = next((each.name or each.chassis for each in node.neighbours if each.interface == name), None)
    return Identified("cable", name, _fields(label) | {"slot": None, "switch": switch}, serial_from)


def _network(node: Node, names: set[str], with_cables: bool) -> Iterator[Identified]:
    for port in _ports(node, names):
        card = _card(node, port)
        if with_cables:
            yield _cable(node, port.name, port.aliases, "sudo ethtool -m INTERFACE")
        yield card
    for name in dict.fromkeys(port.label for port in node.ascend.ports if with_cables and port.label in names):
        yield _cable(node, name, [name], "hccn_tool -i N -optical -g")


def _drives(node: Node, names: set[str]) -> Iterator[Identified]:
    volumes = names | {re.sub(r"(?<=\d)p\d+$|(?<=d[a-z])\d+$", "", name.removeprefix("/dev/")) for name in names}
    known = [each for each in node.hardware.drives if volumes & {each.label, each.part.address, *each.volumes}]
    for drive in known:
        yield Identified("disk", drive.label, _fields(drive.part), "sudo smartctl -i DEVICE")
    for name in sorted(volumes - {name for drive in known for name in (drive.label, *drive.volumes)}):
        if re.fullmatch(r"nvme\d+(n\d+)?|sd[a-z]{1,2}", name):
            yield Identified("disk", name, _fields(None), "sudo smartctl -i DEVICE")


def _in_the_server(node: Node, name: str, words: str, is_dimm: bool) -> Iterator[Identified]:
    modules = named_parts(node, "memory", words)
    if modules or is_dimm:
        module = _only(modules)
        slot = (module and module.slot) or name
        yield Identified("DIMM", slot, _fields(module) | {"slot": slot}, "sudo dmidecode -t 17")
    if supply := _only(named_parts(node, "power supply", words)):
        yield Identified("power supply", supply.slot or name, _fields(supply), "sudo ipmitool fru")


def _devices(node: Node, names: set[str], with_cables: bool) -> list[Identified]:
    """Return the named devices. A log may give only an address, as in `GPU 0000:03:00.0`."""
    addressed = {address: name for name in sorted(names) if (address := pci_address(name.rpartition(" ")[2]))}
    names = names | addressed.keys()
    found = [*_accelerators(node, names), *_network(node, names, with_cables), *_drives(node, names)]
    for address in sorted(addressed.keys() - {part.fields.get("PCI") for part in found}):
        device, is_a_gpu = node.pci.get(address), addressed[address].startswith("GPU ")
        fields = _fields(Part("other", address=address))
        fields |= {"model": device.model, "slot": device.slot, "driver": device.driver} if device else {}
        found.append(Identified("GPU" if is_a_gpu else "PCI device", address, fields))
    if not found:
        cards = sorted(name for name in names if re.fullmatch(r"mlx5_(bond_)?\d+", name))
        found += [Identified("NIC", name, _fields(None), "sudo lspci -vv") for name in cards]
    return found


def distinct(parts: Iterable[Identified]) -> list[Identified]:
    found: dict[str, Identified] = {}
    for part in parts:
        found.setdefault(part.label, part)
    return list(found.values())


def _is_known(part: Identified, node: Node) -> bool:
    """Whether the node shows this part. A name that only looks like a device may be a typo."""
    is_on_the_bus = part.fields.get("PCI") in node.pci
    return part.kind == "cable" or is_on_the_bus or any(value for name, value in part.fields.items() if name != "PCI")


def parts_called(node: Node, name: str) -> list[Identified]:
    """Find parts by any name that a finding or a vendor's tool uses."""
    found = [part for part in _devices(node, {name}, with_cables=True) if _is_known(part, node)]
    return distinct(found or _in_the_server(node, name, name, is_dimm=False))


def parts_of(findings: Sequence[Finding], node: Node) -> list[Identified]:
    found = []
    for finding in findings:
        is_a_link = finding.owner == "network" or finding.probe == "ascend.optics"
        found += _devices(node, {finding.component, *finding.devices}, with_cables=is_a_link)
        if finding.probe.startswith("host.") and finding.owner == "node-hardware":
            is_dimm = finding.code == "host-memory-errors" and finding.component != "memory"
            found += _in_the_server(node, finding.component, finding.title, is_dimm)
    return distinct(found)


def chassis(node: Node) -> Identified:
    """Describe the chassis from the BMC's record, completed by the firmware's."""
    records = [_fields(part) for kind in ("board", "chassis") for part in node.hardware.parts if part.kind == kind]
    fields = {name: next(filter(None, (each[name] for each in records)), None) for name in _fields(None)}
    fields["BIOS"] = fields.pop("firmware")
    return Identified("chassis", "", fields, "sudo dmidecode -t 1")
