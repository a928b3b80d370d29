"""hccn_tool's answers about each chip's RoCE port. Most do not name the port, so it comes from the command above."""

from collections import Counter
from datetime import datetime, timedelta

from nodetriage.base.language import translatable
from nodetriage.base.patterns import lazy
from nodetriage.facts.document import Document, Quote
from nodetriage.facts.node import Node
from nodetriage.facts.npu import NpuPort
from nodetriage.parse.ascend.pages import looped_ids
from nodetriage.parse.host.parts import cable
from nodetriage.parse.parser import Parser
from nodetriage.parse.values import routable_address

_COMMAND = lazy(r"hccn_tool\s(?:.*?-i\s*(\d{1,3})\b)?")
_SETS = lazy(r"\s-(link|ip|tls|netdetect)\s+-s\b")
_KIND_SET = {"link": "link", "ip": "address", "tls": "tls", "netdetect": "reachability"}
# The line that each answer starts with. Its group is the value.
_STARTS = {
    "link": lazy(r"(?<!vnic )\blink\s+status:\s*(UP|DOWN)\b"),
    "address": lazy(r"(?<!vnic )\bipaddr:\s*([\d.]{7,15})\s*$|no ip was preset"),
    "reachability": lazy(r"\bnet\s+health\s+status:\s*([A-Za-z][A-Za-z ]{0,30})"),
    "tls": lazy(r"\btls\s+switch\s*\[([01])\]"),
    "optic": lazy(r"^\s*present\s*:\s*((?:not\s+)?present)\s*$"),
    "statistics": lazy(r"^\s*packet\s+statistics:()"),
    "drops": lazy(r"\[devid\s+\d+\]\s*current\s+time\s*:\s*(.*)"),
}
_OWN_ID = lazy(r"(?:dev_id:\s*|\[devid\s+)(\d{1,3})\b")
_STATISTIC = lazy(r"\s*((?:mac|roce|nic)_\w{1,40}_num)\s*:\s*(\d{1,20})\s*$")
_OPTIC = lazy(r"(?i)\s*([TR]x\s*(?:Power|Los)[\w ]{0,20}?|temp[\w ]{0,20}?)\s*:\s*(.{1,40})$")
_LABEL = lazy(r"\s*vendor (name|part number|serial number)\s*:\s*(\S(?:.*\S)?)")
_DROP = lazy(r"\[devid\s+\d+\]\s*(.{20,30}?)\s+LINK\s+DOWN")
_ERROR = lazy(r"hccn_tool is busy|Cmd execute failed")


def _time(text: str) -> datetime | None:
    try:
        return datetime.strptime(" ".join(text.split()), "%a %b %d %H:%M:%S %Y")
    except ValueError:
        return None


class _Ports:
    """Assigns each answer to its port."""

    def __init__(self, document: Document) -> None:
        self.found: list[NpuPort] = []
        self._source = document.source
        self._ids: list[int] = []  # the ids that the last command queried, in order
        self._since_command: Counter[str] = Counter()
        self._positions: Counter[str] = Counter()
        # Settings that a command changed, so the next answer replaces the last.
        self._changed: set[tuple[int | None, str]] = set()

    def see_command(self, line: str) -> None:
        if command := _COMMAND.search(line):
            self._ids = [int(command[1])] if command[1] else looped_ids(line)
            if setting := _SETS.search(line):
                self._changed |= {(number, _KIND_SET[setting[1]]) for number in self._ids}
            self._since_command.clear()

    def lose_count(self) -> None:
        """Forget the loop's ids: one port gave no answer, so the later answers are out of step."""
        self._ids = []

    def port_for(self, kind: str, line: str) -> NpuPort:
        turn, own = self._since_command[kind], _OWN_ID.search(line)
        self._since_command[kind] += 1
        self._positions[kind] += 1
        number = int(own[1]) if own else self._ids[turn] if turn < len(self._ids) else None
        if (number, kind) in self._changed:
            self._changed.remove((number, kind))
            if earlier := [port for port in self.found if port.physical_id == number and getattr(port, kind)]:
                for each in earlier:
                    setattr(each, kind, None)
                return earlier[-1]
        # A repeated answer is from another node or another time.
        free = (port for port in self.found[-64:] if port.physical_id == number and not getattr(port, kind))
        port = next(free, None)
        if port is None:
            self.found.append(port := NpuPort(self._source, number, self._positions[kind]))
        return port


def _store(port: NpuPort, kind: str, value: str | None, quote: Quote) -> None:
    if kind == "link":
        port.link = (value == "UP", quote)
    elif kind == "address":
        port.address = (routable_address(value or ""), quote)
    elif kind == "reachability":
        port.reachability = (" ".join((value or "").split()), quote)
    elif kind == "tls":
        port.tls = (value == "1", quote)
    elif kind == "optic":
        port.optic["present"] = (value or "", quote)
    elif kind == "drops":
        port.drops = []


def _parse(document: Document, node: Node) -> bool:
    ports, latest, now = _Ports(document), dict[str, NpuPort](), None
    ports.see_command("" if document.pasted else document.source)
    errors, labels = [], dict[NpuPort, dict[str, str]]()
    for index, line in enumerate(document.lines):
        quote = document.quote(index)
        if document.pasted and _COMMAND.search(line) and not _ERROR.search(line):
            ports.see_command(line)
            latest.clear()
        if start := next(((kind, hit) for kind, pattern in _STARTS.items() if (hit := pattern.search(line))), None):
            kind, value = start[0], start[1][1]
            latest[kind] = ports.port_for(kind, line)
            _store(latest[kind], kind, value, quote)
            now = _time(value) if kind == "drops" else now
        elif counter := _STATISTIC.match(line):
            if "statistics" not in latest or counter[1] in latest["statistics"].statistics:  # filtered by grep
                latest["statistics"] = ports.port_for("statistics", line)
            latest["statistics"].statistics[counter[1]] = (int(counter[2]), quote)
        elif "optic" in latest and (label := _LABEL.match(line)):
            labels.setdefault(latest["optic"], {})[label[1]] = label[2]
        elif "optic" in latest and (reading := _OPTIC.match(line)):
            latest["optic"].optic.setdefault("".join(reading[1].lower().split()), (reading[2], quote))
        elif "drops" in latest and (drop := _DROP.search(line)):
            if now and (then := _time(drop[1])) and now - then <= timedelta(days=1):
                latest["drops"].drops = [*(latest["drops"].drops or []), quote]
        elif _ERROR.search(line):
            errors.append(quote)
            ports.lose_count()
    node.ascend.ports += ports.found
    for port, fields in labels.items():
        node.hardware.parts += cable(port.label, *map(fields.get, ("name", "part number", "serial number")))
    node.ascend.port_errors += errors
    return bool(ports.found or errors)


HCCN_TOOL = Parser(
    "hccn-tool",
    _parse,
    ("hccn_tool *",),
    r"hccn_tool|link\s+status:\s*(UP|DOWN)|ipaddr:\s*[\d.]+\s+netmask:|no ip was preset|net\s+health\s+status:"
    r"|tls\s+switch|optical\s+info|^\s*present\s*:|^\s*(roce|mac)_\w+_num\s*:|\[devid\s",
    translatable("hccn_tool -link, -ip, -net_health, -tls, -optical, -stat and -link_stat"),
    words=(
        "hccn_tool",
        "link status:",
        "ipaddr:",
        "net health status",
        "tls switch",
        "optical info",
        "[devid ",
        "_pkt_num",
    ),
)
