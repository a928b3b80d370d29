"""What happened, in order, across all logs: repeats collapsed, and the first fault marked."""

from collections.abc import Iterator, Sequence

from msgspec import Struct, structs

from nodetriage.diagnose.culprit import own_lines
from nodetriage.diagnose.finding import Finding
from nodetriage.facts.document import Quote
from nodetriage.facts.events import Event
from nodetriage.facts.log_time import WallTime, job_time, on_one_clock, uptime, wall_time
from nodetriage.facts.node import Node

# Lines that only add to another message.
_DETAILS = ("gpu-identity", "gpu-serial", "probed-gpu", "nvml-version", "fabric-manager-started")
_MAX_MOMENTS = 500


class Moment(Struct, frozen=True):
    time: str | None  # as the log gives it: a date and a time, or seconds since boot
    node: str | None
    source: str
    line: int
    text: str
    count: int
    fault: bool  # evidence of a warning or a critical finding
    first_fault: bool = False


class _Group(Struct):
    node: Node
    quotes: list[Quote]
    count: int

    @property
    def original(self) -> str:
        """The first line as it was logged, with any time that a launcher put before it."""
        document = self.node.documents.get(self.quotes[0].source)
        return document.original(self.quotes[0]) if document else self.quotes[0].text


def timeline(nodes: Sequence[Node], findings: Sequence[Finding]) -> list[Moment]:
    """Merge all logs by time. A log without dates goes first if it holds the cause, and otherwise last."""
    faults = [finding for finding in findings if finding.is_fault]
    blamed = {quote: finding for finding in reversed(faults) for quote in finding.evidence}
    groups = list({group.quotes[0]: group for node in reversed(nodes) for group in _groups(node, blamed)}.values())
    own = own_lines(findings, nodes)
    groups = _with_own(groups, own[:1], nodes) if own else groups
    walls = [wall_time(group.original) or job_time(group.original) for group in groups]
    clock = iter(on_one_clock([wall for wall in walls if wall]))
    leading = {quote.source for finding in faults[:1] for quote in finding.evidence}
    placed = []
    for group, wall in zip(groups, walls, strict=True):
        first = group.quotes[0]
        cause = next((blamed[quote] for quote in group.quotes if quote in blamed), None)
        seconds = next(clock) if wall else float("-inf" if first.source in leading else "inf")
        node = cause.node if cause else group.node.name
        moment = Moment(_time(wall, group), node, first.source, first.line, first.text, group.count, cause is not None)
        placed.append(((seconds, first.source, first.line), moment))
    moments = _once([moment for _, moment in sorted(placed, key=lambda pair: pair[0])])
    at = next((at for at, moment in enumerate(moments) if moment.fault), len(moments))
    # Ranks that only waited often log before the rank that they waited for.
    places = {(quote.source, quote.line) for quote in own or ()}
    firsts = (
        at for at, each in enumerate(moments) if each.fault and (own is None or (each.source, each.line) in places)
    )
    if (marked := next(firsts, None)) is not None:
        at, moments[marked] = marked, structs.replace(moments[marked], first_fault=True)
    start = max(0, min(at - _MAX_MOMENTS // 10, len(moments) - _MAX_MOMENTS))
    return moments[start : start + _MAX_MOMENTS]


def _with_own(groups: list[_Group], own: list[Quote], nodes: Sequence[Node]) -> list[_Group]:
    """Give the culprit's line its own entry, with its prefix, even if other ranks logged similar lines."""
    for quote in own:
        node = next((node for node in nodes if quote.source in node.documents), nodes[0])
        same = [each for each in groups if (each.quotes[0].source, each.quotes[0].line) == (quote.source, quote.line)]
        if not any(each.quotes[0] == quote for each in same):
            count = max((each.count for each in same), default=1)
            groups = [*(each for each in groups if each not in same), _Group(node, [quote], count)]
    return groups


def _once(moments: list[Moment]) -> list[Moment]:
    """Merge duplicates, since kern.log, syslog and the journal hold the same lines."""
    kept: dict[object, Moment] = {}
    for moment in moments:
        key = (moment.node, moment.time, moment.text) if moment.time else moment
        first = kept.get(key, moment)
        kept[key] = structs.replace(first, count=max(first.count, moment.count), fault=first.fault or moment.fault)
    return list(kept.values())


def _time(wall: WallTime | None, group: _Group) -> str | None:
    if wall is None:
        seconds = uptime(group.original)
        return None if seconds is None else f"boot+{seconds:.0f}s"
    year, month, day, second = wall
    return (
        f"{year or ''}{'-' * bool(year)}{month:02}-{day:02} {second // 3600:02}:{second // 60 % 60:02}:{second % 60:02}"
    )


def _groups(node: Node, blamed: dict[Quote, Finding]) -> Iterator[_Group]:
    alike: dict[object, list[Event]] = {}
    for event in (event for event in node.events if event.kind not in _DETAILS):
        alike.setdefault((event.log, event.period, event.kind, event.device, event.fields.get("code")), []).append(
            event
        )
    for events in alike.values():
        yield _Group(node, [event.quote for event in events], sum(event.times for event in events))
    for seen in (seen for sightings in node.runs.errors for seen in sightings if not seen.signature.kind):
        if seen.signature.role != "harmless" and (seen.emitter or not seen.is_leftover or seen.quotes[0] in blamed):
            yield _Group(node, seen.quotes, seen.count)
