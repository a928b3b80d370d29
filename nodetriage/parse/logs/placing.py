"""Adds a log's records to the node: events for the probes to judge, and sightings of errors to report."""

from collections.abc import Iterator

from nodetriage.base.patterns import lazy
from nodetriage.base.text import shape
from nodetriage.facts.document import Document
from nodetriage.facts.events import Event
from nodetriage.facts.log_time import is_newest_first
from nodetriage.facts.node import Node
from nodetriage.facts.pci import pci_address
from nodetriage.facts.runs import Clue, Sighting
from nodetriage.knowledge.catalogue import Match
from nodetriage.knowledge.signature import KNOWN, LEFTOVER
from nodetriage.parse.logs.course import Course
from nodetriage.parse.logs.history import CLOCK_SKEW, in_order, mark_history
from nodetriage.parse.logs.hit import Hit
from nodetriage.parse.logs.mentions import Mentions
from nodetriage.parse.logs.proof import Proof
from nodetriage.parse.logs.reader import EARLIER_BOOT, FABRIC_MANAGER_LOG, LIVE_LOG, LogReader, Record, without_prefix

_ONLY_EVENTS = ("nvidia-smi ", FABRIC_MANAGER_LOG)  # live sources whose own probes report a failure
_REPEATED = lazy(r"message repeated (\d{1,9}) times: ")
_MARKS = ("start", "success", "progress", "step")
_TRACE_LINES = 60
_TRACE_SECONDS = 2
_MAX_CLUES = 1000


def _counts(match: Match, record: Record, reader: LogReader) -> bool:
    """Whether a match counts.

    Healthy servers log errors at every boot, so an unknown one there needs a known emitter.
    """
    if match.signature.at_the_end:
        return reader.ends_at(record.index)
    if match.signature.role not in LEFTOVER and not match.signature.stops_the_start:
        return match.signature.role != "ignored"
    if reader.continues(record.index):
        return False
    return bool(record.meaning.emitter) or not reader.is_of_the_system(record.index)


def _inside_harmless(records: list[Record]) -> set[int]:
    """Return the later lines of harmless messages, whose text may well say "unable to"."""
    rows = ((record.index, record.meaning.match.signature) for record in records if record.meaning.match)
    return {index + below for index, row in rows if row.role == "harmless" for below in range(1, row.lines)}


def _hits(document: Document, node: Node, reader: LogReader, records: list[Record]) -> Iterator[tuple[Hit, Record]]:
    mentions = Mentions(document)
    latest: dict[str | None, Event] = {}
    inside_harmless = _inside_harmless(records)
    for record in reversed(records) if is_newest_first(document.lines) else records:
        meaning, index = record.meaning, record.index
        if (document.source, document.line_number(index)) in node.judged_lines:
            continue
        for match in filter(None, (*meaning.events, meaning.match)):
            signature, position = match.signature, record.message.start + match.position
            if not _counts(match, record, reader) or (signature.role == "failure" and index in inside_harmless):
                continue
            quote = reader.quote(index, position)
            # nccl-tests begins its own lines as a comment does.
            if signature.role not in _MARKS and mentions.at(index, position, signature.role in LEFTOVER):
                node.runs.mentions += [quote] * (signature.role in KNOWN or signature.kind in ("xid", "nvml-error"))
                continue
            emitter = meaning.emitter if signature.role != "event" else None
            fields = (emitter.fields if emitter else {}) | match.fields
            event = Event(signature.kind, quote, fields, pci_address(fields.get("device", "")), signature=signature)
            repeated = _REPEATED.search(record.message.text)
            event.times = document.times(index) * (int(repeated[1]) if repeated else 1)
            # The later lines of one message do not name its device.
            event.device = first.device if (first := latest.get(signature.device_from)) else event.device
            latest[signature.kind] = event
            is_the_machines = signature.role == "event" and signature.log == "kernel-log"
            event.wall, uptime = (None, None) if signature.role in _MARKS else reader.time(index, is_the_machines)
            lasts_as = signature
            if emitter and signature.role in LEFTOVER and not signature.ended_by:
                lasts_as = emitter.signature
            yield Hit(event, lasts_as, event.wall, uptime), record


def _on_a_clock(hits: list[Hit]) -> list[Hit]:
    """Return the restarts, and the hits that a restart can end. A line without a time takes the previous line's."""
    timed: list[Hit] = []
    for hit in (hit for hit in hits if hit.event.kind or hit.signature.ended_by):
        if hit.wall is None and hit.uptime is None and timed:
            hit.wall, hit.uptime = timed[-1].wall, timed[-1].uptime
            if hit.event.quote.text.startswith("Linux version") and (hit.wall or hit.uptime is not None):
                continue  # /proc/version, pasted below a log
        timed.append(hit)
    return timed


def _attach_details(hits: list[Hit]) -> None:
    """Add to a message the details from the lines below it, such as a frame of a hung task's stack trace."""
    latest: dict[str | None, Hit] = {}
    for hit in hits:
        latest[hit.event.kind] = hit
        if message := latest.get(hit.signature.detail_of):
            near = abs(hit.event.quote.line - message.event.quote.line) < _TRACE_LINES
            if near and abs((hit.event.seconds or 0) - (message.event.seconds or 0)) <= _TRACE_SECONDS:
                message.event.fields |= hit.event.fields


def _place_live(hit: Hit, document: Document, node: Node) -> None:
    event, now = hit.event, node.host.uptime
    if document.source == EARLIER_BOOT:
        event.period, event.ended_by = -1 - event.period, event.ended_by or event.quote
    elif now is not None and hit.uptime is not None and hit.uptime <= now + CLOCK_SKEW:
        event.age = max(0, now - hit.uptime)
    event.log = LIVE_LOG


def _sighting(event: Event, record: Record, node: Node, reader: LogReader) -> Sighting:
    signature, emitter = event.signature, record.meaning.emitter
    fields = event.fields | {"host": record.message.host, "device": event.device or event.fields.get("device", "")}
    seen = Sighting(signature, [event.quote], count=event.times, emitter=emitter.signature if emitter else None)
    if signature.role in _MARKS:
        return seen
    seen.of_the_system = "kernel-log" in (signature.log, seen.emitter and seen.emitter.log) or (
        reader.is_of_the_system(record.index)
    )
    seen.variant = fields["device"] * seen.of_the_system
    if signature.role in LEFTOVER:
        text = without_prefix(event.quote.text if record.message.start == 0 else record.message.text[:400])
        fields = {"_text": text, "_tag": reader.tag(record.index) or ""} | fields
        seen.variant = shape(text)
    seen.fields = {name: [value] for name, value in fields.items() if value}
    if event.wall:
        seen.time = "{:04}-{:02}-{:02} {:05}".format(*(part or 0 for part in event.wall))
    seen.past = not event.current or (signature.live != "lasting" and (event.age or 0) > node.profile.window)
    return seen


def place(records: list[Record], document: Document, node: Node, reader: LogReader) -> set[str]:
    """Returns the kinds of log that the records show."""
    course = Course()
    is_live_log = document.source in (LIVE_LOG, EARLIER_BOOT) and not document.pasted
    hits = _hits(document, node, reader, records)
    found = [(hit, record) for hit, record in hits if not (is_live_log and hit.event.signature.live == "never")]
    proof = Proof(document, [hit for hit, _ in found])
    timed = _on_a_clock([hit for hit, _ in found if not proof.is_a_change_of_host(hit.event.quote)])
    for number, log in enumerate(in_order(timed, document)):
        _attach_details(log)
        mark_history(log, f"{document.source}#{number}", proof)
        for event in (hit.event for hit in log if document.pasted):
            event.host = proof.host(event.quote)
            node.doubts |= {event.quote: event.doubt} if event.doubt and event.current else {}
        node.events += [hit.event for hit in log if hit.event.kind not in ("", "detail")]
    kinds: set[str] = set()
    for hit, record in found:
        event, signature = hit.event, hit.event.signature
        if is_live_log:
            _place_live(hit, document, node)
        if signature.role == "clue":
            node.runs.clues = [*node.runs.clues[-_MAX_CLUES:], Clue(signature.clue, signature.title, event.quote)]
        elif signature.role != "event" and not document.observation.key.startswith(_ONLY_EVENTS):
            course.see(_sighting(event, record, node, reader), reader.process(record))
        if signature.role in ("event", "clue", "success"):
            kinds.add(signature.log)
    if sightings := course.result():
        node.runs.errors.append(sightings)
        node.unexplained += [seen.quotes[0] for seen in sightings if seen.is_leftover and seen.of_the_system]
        kinds |= {"kernel-log" if seen.of_the_system else seen.signature.log for seen in sightings if seen.tells}
    return kinds
