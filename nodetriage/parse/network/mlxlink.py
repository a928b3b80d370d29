"""`mlxlink`, with its counters (-c) and module (-m), as text or JSON."""

import re

from nodetriage.base.patterns import lazy
from nodetriage.facts.counters import Counter
from nodetriage.facts.document import Document, Quote
from nodetriage.facts.links import ErrorRate, Measurement, Optic, PhysicalLink
from nodetriage.facts.node import Node
from nodetriage.parse.host.parts import cable
from nodetriage.parse.network.subject import subject
from nodetriage.parse.parser import Parser
from nodetriage.parse.values import integer

_FIELD = lazy(r'^\s*"?([A-Z][\w \[\]]{2,40}?)"?\s*:\s+"?([^"]*[^",])')
_NUMBER = r"-?\d+(?:\.\d+)?"
_RANGED = lazy(rf"({_NUMBER}(?:,{_NUMBER})*)\s*\[({_NUMBER})\.\.({_NUMBER})\]")
_ERROR_RATE = lazy(r"\d+(?:\.\d+)?E-\d{1,3}", re.IGNORECASE)
_QUANTITIES = {
    "Rx Power Current [dBm]": "receive power",
    "Tx Power Current [dBm]": "transmit power",
    "Temperature [C]": "temperature",
    "Voltage [mV]": "voltage",
}
_OWN_FIELDS = {"Status Opcode", "Loopback Mode", "Effective Physical BER", "Raw Physical BER", *_QUANTITIES}
_LABEL = ("Vendor Name", "Vendor Part Number", "Vendor Serial Number")
_READ = {*_LABEL, "State", "Physical state", "Speed", "Recommendation", "Link Down Counter", *_OWN_FIELDS}
_DARK_DBM = -30

Fields = dict[str, tuple[str, Quote]]


def _reports(document: Document) -> list[Fields]:
    reports: list[Fields] = [{}]
    for field, quote in document.matches(_FIELD):
        name = " ".join(field[1].split())
        # ibstat prints these names too, but with no space before the colon.
        if name not in _READ or re.match(r"(State|Physical state|Speed):", quote.text):
            continue
        if name in reports[-1]:
            reports.append({})
        reports[-1][name] = (field[2].strip(), quote)
    return [fields for fields in reports if _OWN_FIELDS & fields.keys() or {"State", "Physical state"} <= fields.keys()]


def _error_rate(fields: Fields, name: str) -> ErrorRate | None:
    found = _ERROR_RATE.match(fields[name][0]) if name in fields else None
    return ErrorRate(float(found[0]), fields[name][1]) if found else None


def _read_link(link: PhysicalLink, fields: Fields) -> None:
    if "State" in fields:
        link.up, link.state_quote = fields["State"][0].startswith("Active"), fields["State"][1]
    if "Speed" in fields and (speed := re.match(r"(\d{1,4})G", fields["Speed"][0])):
        link.speed, link.speed_quote = int(speed[1]), fields["Speed"][1]
    if "Status Opcode" in fields and integer(fields["Status Opcode"][0]):
        link.complaint, link.complaint_quote = fields.get("Recommendation", fields["Status Opcode"])
    link.errors = _error_rate(fields, "Effective Physical BER")
    link.raw_errors = _error_rate(fields, "Raw Physical BER")


def _measurements(fields: Fields) -> list[Measurement]:
    found = []
    for name, quantity in _QUANTITIES.items():
        if name in fields and (ranged := _RANGED.match(fields[name][0])):
            low, high = float(ranged[2]), float(ranged[3])
            for value in map(float, ranged[1].split(",")):
                dark = "power" in quantity and value <= _DARK_DBM
                found.append(Measurement(quantity, value, (low, high) if low < high else None, fields[name][1], dark))
    return found


def _parse(document: Document, node: Node) -> bool:
    reports = _reports(document)
    for fields in reports:
        first = next(iter(fields.values()))[1]
        link = PhysicalLink(subject(document, document.index_of(first)), first)
        _read_link(link, fields)
        node.links.append(link)
        node.hardware.parts += cable(link.label, *(fields[name][0] if name in fields else None for name in _LABEL))
        if measurements := _measurements(fields):
            node.optics.append(Optic(link.name, first, measurements, link_up=link.up))
        if "Link Down Counter" in fields and (drops := integer(fields["Link Down Counter"][0])) is not None:
            node.counters.append(Counter(link.label, "drops.link_downed", drops, fields["Link Down Counter"][1]))
    return bool(reports)


MLXLINK = Parser(
    "mlxlink",
    _parse,
    marker=r"Operational\s+Info|Status\s+Opcode|Physical\s+BER|Power\s+Current",
    title="mlxlink",
    words=("Operational Info", "Status Opcode", "Physical BER"),
)
