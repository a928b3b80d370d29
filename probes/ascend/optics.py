"""Is the optical module of each Ascend chip's port within its own limits?"""

from collections.abc import Iterator

from nodetriage.base.language import tr, translatable
from nodetriage.base.patterns import lazy
from nodetriage.base.text import series
from nodetriage.diagnose.finding import Code
from nodetriage.diagnose.probe import Probe, Result
from nodetriage.facts.document import Quote
from nodetriage.facts.node import Node
from nodetriage.facts.npu import NpuPort
from nodetriage.parse.values import decimal, integer
from nodetriage.probes.ascend.ports import is_idle, without_ports
from nodetriage.probes.ascend.wording import port_name

OPTIC = Code(
    name="npu-optic-fault",
    summary="The optical module of an Ascend chip's port is missing, dark or outside its limits",
    explanation="Too little received light points to the fibre or the far end. Wrong transmit power or heat points to "
    "this module.",
    advice="Reseat the module and clean the fibre, then swap each with a neighbour's to see which is at fault.",
    source="the module's own limits and flags, in `hccn_tool -optical`",
    severity="warning",
    owner="network",
)
_LANE = lazy(r"([tr]x)power(\d+)$")
_POWER = {
    ("low", "rx"): translatable("low receive power on lane {lane}"),
    ("high", "rx"): translatable("high receive power on lane {lane}"),
    ("low", "tx"): translatable("low transmit power on lane {lane}"),
    ("high", "tx"): translatable("high transmit power on lane {lane}"),
}
_DARK = 0.001  # mW; our own margin


def _number(port: NpuPort, label: str) -> float | None:
    return decimal(port.optic[label][0]) if label in port.optic else None


def _outside(port: NpuPort, label: str, limits: str) -> str | None:
    value, low, high = (_number(port, name) for name in (label, f"{limits}lowthres", f"{limits}highthres"))
    if value is None or low is None or high is None or low >= high:  # a copper cable gives no limits
        return None
    return "low" if value < low else "high" if value > high else None


def _problems(port: NpuPort, link_up: bool) -> Iterator[tuple[str, Quote]]:
    for label, (text, quote) in port.optic.items():
        if lane := _LANE.match(label):
            # Under a working link, a dark lane is one that this speed does not use.
            if (side := _outside(port, label, f"{lane[1]}power")) and not (link_up and (decimal(text) or 0) < _DARK):
                yield tr(_POWER[side, lane[1]], lane=lane[2]), quote
        elif label == "temperature" and _outside(port, label, "temp") == "high":
            yield tr("too much heat"), quote
        elif label == "rxlosflag" and not link_up and integer(text, 16):
            yield tr("loss of signal"), quote
        elif label == "present" and text.startswith("not") and not link_up:
            yield tr("no module"), quote


def check(node: Node) -> Iterator[Result]:
    ports = [port for port in node.ascend.ports if port.optic]
    if not ports:
        yield without_ports(node, "-optical")
    for port in ports:
        same = (
            [port]
            if port.link
            else [each for each in node.ascend.ports if each.physical_id == port.physical_id and each.link]
        )
        link_up = bool(same) and all(each.link and each.link[0] for each in same)
        if not is_idle(node, port) and (problems := dict(_problems(port, link_up))):
            yield OPTIC.finding(
                port.label,
                tr("The optics of {port} show {problems}", port=port_name(port), problems=series(problems, 4)),
                problems.values(),
            )


PROBE = Probe("ascend.optics", "Ascend optical modules", check, (OPTIC,))
