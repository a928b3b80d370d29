"""`ibstat`, `ibstatus` and `ibv_devinfo`: blocks of `name: value` for each device and each of its ports."""

import re
from collections.abc import Callable

from msgspec import Struct

from nodetriage.base.language import tr
from nodetriage.base.patterns import lazy
from nodetriage.facts.document import Document, Quote
from nodetriage.facts.network import EFA, Gid, RdmaPort
from nodetriage.facts.node import Node, fill
from nodetriage.facts.pci import AMAZON
from nodetriage.parse.network import ports
from nodetriage.parse.parser import Parser
from nodetriage.parse.values import decimal, integer

_NAME = r"['\"\u2018\u2019]?(?P<device>[\w.-]{1,64})['\"\u2018\u2019]?"
_HEADINGS = {
    "ibstat": lazy(rf"\s*CA:?\s+{_NAME}$"),
    "ibstatus": lazy(rf"\s*Infiniband\s+device\s+{_NAME}\s+port\s+(?P<port>\d{{1,3}})\s+status:"),
    "ibv-devinfo": lazy(rf"\s*hca_id:\s*{_NAME}$"),
}
_PORT = lazy(r"\s*(?:Port\s+(\d{1,3}):|port:\s*(\d{1,3}))$")
_FIELD = lazy(r"\s*([A-Za-z][\w ]{1,40}|GID\[\s*\d{1,4}\]):\s*(.*)")
_PROMPT = lazy(r"\S.{0,80}[$#] \S|[$#] \S")
_PANIC = lazy(r"ibpanic: .*?(stat of IB device \S+ failed.*)")
_SAME_AS = {
    "physical_state": "phys_state",
    "firmware_version": "fw_ver",
    "system_image_guid": "sys_image_guid",
}


class _Block(Struct):
    device: str
    port: int | None
    quote: Quote
    fields: dict[str, tuple[str, Quote]]

    def value(self, name: str) -> str | None:
        return self.fields[name][0] if name in self.fields else None

    def line(self, name: str) -> Quote:
        return self.fields[name][1] if name in self.fields else self.quote


def _blocks(document: Document, kind: str) -> list[_Block]:
    """Split the output into blocks. Each port's block also starts with the fields of its device."""
    blocks: list[_Block] = []
    device: _Block | None = None
    for index, line in enumerate(document.lines):
        if heading := _HEADINGS[kind].match(line):
            device = _Block(heading["device"], integer(heading.groupdict().get("port")), document.quote(index), {})
            blocks.append(device)
        elif device is None:
            continue
        elif _PROMPT.match(line) or any(other.match(line) for other in _HEADINGS.values()):
            device = None
        elif port := _PORT.match(line):
            blocks.append(_Block(device.device, int(port[1] or port[2]), device.quote, dict(device.fields)))
        elif field := _FIELD.match(line):
            name = "_".join(field[1].lower().split())
            blocks[-1].fields.setdefault(_SAME_AS.get(name, name), (field[2], document.quote(index)))
    # grep drops the port's own heading, and a cut may drop the whole port.
    with_ports = {block.quote for block in blocks if block.port is not None}
    return [block for block in blocks if block.fields and (block.port is not None or block.quote not in with_ports)]


def _read_port(block: _Block, port: RdmaPort) -> None:
    ports.note_state(port, block.value("state"), block.quote, block.line("state"))
    ports.note_physical_state(port, block.value("phys_state"))
    ports.note_lid(port, block.value("base_lid") or block.value("port_lid"))
    ports.note_link_layer(port, block.value("link_layer"))
    ports.note_firmware(port, block.value("fw_ver"), block.line("fw_ver"))
    ports.note_system_guid(port, block.value("sys_image_guid"))
    part = integer(block.value("vendor_part_id"))
    if integer(block.value("vendor_id"), 16) == AMAZON:  # older releases call its link layer InfiniBand
        port.link_layer = EFA
    is_mellanox = integer(block.value("vendor_id"), 16) in (None, 0x02C9, 0x15B3)
    ports.note_model(port, block.value("ca_type") or (f"{'MT' * is_mellanox}{part}" if part else None))
    ports.note_rate(port, decimal(block.value("rate")), block.line("rate"))
    if (width := integer(block.value("active_width"))) and (lane := decimal(block.value("active_speed"))):
        ports.note_rate(port, width * lane, block.line("active_speed"))
    if mtu := integer(block.value("active_mtu")):
        port.mtus.setdefault(mtu, block.line("active_mtu"))
    fill(port, board=block.value("board_id"))
    port.state_expected = True


def _read_gids(block: _Block, port: RdmaPort, is_last: bool) -> None:
    for name, (text, quote) in block.fields.items():
        if slot := re.fullmatch(r"gid\[_?(\d+)\]", name):
            value, _, kind = text.partition(",")
            port.gids.setdefault(int(slot[1]), Gid(int(slot[1]), value.strip(), quote, kind.strip() or None))
    # The table ends the output, so a paste that stops after the link-local entries may have been cut.
    if "max_msg_sz" in block.fields or "phys_state" in block.fields:
        port.gids_listed |= any(name.startswith("gid[") for name in block.fields) and (
            not is_last or bool(port.addresses)
        )


def _parser_for(kind: str) -> Callable[[Document, Node], bool]:
    def parse(document: Document, node: Node) -> bool:
        blocks = _blocks(document, kind)
        for block in blocks:
            port = node.add_port(block.device, block.port or 1, block.quote)
            _read_port(block, port)
            _read_gids(block, port, block is blocks[-1])
        panics = list(document.matches(_PANIC)) if kind == "ibstat" else []
        node.unreadable += [
            tr("ibstat stopped early in {source}: {found}", source=document.source, found=found[1])
            for found, _ in panics[:1]
        ]
        return bool(blocks or panics)

    return parse


IBSTAT = Parser(
    "ibstat", _parser_for("ibstat"), marker=r"^\s*CA:?\s+\S+$|ibpanic", title="ibstat", words=("CA '", "ibpanic")
)
IBSTATUS = Parser(
    "ibstatus", _parser_for("ibstatus"), marker=r"Infiniband\s+device", title="ibstatus", words=("Infiniband device",)
)
DEVINFO = Parser("ibv-devinfo", _parser_for("ibv-devinfo"), marker=r"hca_id:", title="ibv_devinfo", words=("hca_id:",))
