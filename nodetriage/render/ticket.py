"""A ticket's one-page summary, and its list of the fixes that were tried."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timezone

from msgspec import Struct

from nodetriage import __version__
from nodetriage.base.errors import UsageError
from nodetriage.base.language import tr, translatable
from nodetriage.base.text import one_line
from nodetriage.diagnose.finding import Finding
from nodetriage.diagnose.report import Report
from nodetriage.facts.vendors import accelerators
from nodetriage.fixes.engine.attempts import Attempt, Command, attempts, faults_in
from nodetriage.fixes.parts import Identified, chassis, distinct, parts_called, parts_of
from nodetriage.parse.evidence import quoted
from nodetriage.render import wording
from nodetriage.render.text import WIDTH, field

Row = tuple[str, str]  # a label, and a paragraph
PAGE_LINES = 60
_MOST = ((3, 4, 8, 6), (2, 3, 4, 4), (1, 3, 2, 4), (1, 1, 1, 2))  # faults, lines of evidence, parts and fixes
_REQUESTS = {
    "rma": translatable("Please diagnose and replace the part."),
    "reseat": translatable("Please check and reseat the part or its cable, and replace it if the fault stays."),
    "power-cycle": translatable("Please power-cycle the node, and diagnose the part if the fault stays."),
}


class Subject(Struct, frozen=True):
    """What a ticket is about."""

    report: Report
    faults: list[Finding]
    parts: list[Identified]
    tried: list[Attempt]


def subject_of(report: Report, names: Sequence[str] = ()) -> Subject:
    """Choose a ticket's subject: every cause on the node, or those of the named parts, which may have no fault now."""
    node = report.node
    faults = [each for each in report.faults if each.node in (None, node.name)]
    if names:
        parts = distinct(part for name in names for part in _called(report, name))
        labels = {part.label for part in parts}
        faults = [each for each in faults if labels & {part.label for part in parts_of([each], node)}]
    else:
        faults = [each for each in faults if each.caused_by is None]
        parts = parts_of(faults, node)
    if not (faults or parts):  # a fault that comes and goes
        parts = [part for _, name in _fixed(report) for part in parts_called(node, name)]
    ids = {name for _, name in faults_in(faults, node)} | {*names}
    ids |= {value for part in parts for value in (part.name, *part.fields.values()) if value}
    tried = [each for each in attempts(node) if any(name in ids for _, name in each.faults)]
    return Subject(report, faults, distinct(parts), tried)


def _fixed(report: Report) -> list[tuple[str, str]]:
    labels = {each.serial or each.uuid: each.label for each in accelerators(report.node)}
    return [(code, labels.get(name, name)) for each in attempts(report.node)[-1:] for code, name in each.faults]


def _called(report: Report, name: str) -> list[Identified]:
    if parts := parts_called(report.node, name):
        return parts
    raise UsageError(
        tr(
            "no part is called {name} here. Name it as a report does, such as GPU3, NPU5, mlx5_0, nvme1, a "
            "DIMM's slot or a PCI address.",
            name=name,
        )
    )


def _utc(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, timezone.utc).strftime("%Y-%m-%d %H:%M:%S UTC")


def _times(subject: Subject) -> Iterator[str]:
    node, places = subject.report.node, {(q.source, q.line) for each in subject.faults for q in each.evidence}
    logged = [each.time for each in subject.report.timeline if each.time and (each.source, each.line) in places]
    if node.now is not None and node.host.uptime is not None:
        yield tr("The node started at {utc}.", utc=_utc(node.now - node.host.uptime))
    if logged:
        yield tr("The fault was first logged at {logged}, by the log's own clock.", logged=logged[0])
    if node.now is None:
        yield tr("The inputs do not show when the node was read.")
    else:
        yield tr("The node was read at {utc}.", utc=_utc(node.now))


def _result(attempt: Attempt) -> str:
    if attempt.outcome == "fixed":
        return tr("{at}: {fix} fixed the fault.", at=attempt.at, fix=attempt.fix)
    if attempt.uncured:
        return tr("{at}: {fix} did not fix the fault.", at=attempt.at, fix=attempt.fix)
    if attempt.stopped_at:
        return tr(
            '{at}: {fix} stopped at the step "{stopped_at}".',
            at=attempt.at,
            fix=attempt.fix,
            stopped_at=attempt.stopped_at,
        )
    return tr("{at}: {fix} did not finish.", at=attempt.at, fix=attempt.fix)


def _tried(subject: Subject, most: int) -> Iterator[str]:
    if len(subject.tried) > most:
        yield tr("Earlier ones are in fixes.txt.")
    yield from map(_result, subject.tried[-most:])
    noted = {each.fix for each in subject.tried}
    if any("reboot" in each.tried for each in subject.faults) and "reboot" not in noted:
        yield tr("The node has restarted since the first of these, and the fault is still there.")
    if not subject.tried:
        is_known = subject.report.node.has_read("fix-journal")
        yield (
            tr("No fix has been tried with nodetriage.")
            if is_known
            else tr("The node's journal of fixes was not read.")
        )


def _paragraphs(label: str, texts: Iterator[str]) -> Iterator[Row]:
    yield from (("" if number else label, one_line(text, 400)) for number, text in enumerate(texts))


def _part(part: Identified) -> Iterator[str]:
    yield tr("{name}: {value}", name=part.label, value=str(part))
    if not part.serial and part.serial_from:
        yield tr("`{serial_from}` prints its serial.", serial_from=part.serial_from)


def _page(subject: Subject, files: dict[str, str], faults: int, lines: int, parts: int, fixes: int) -> Iterator[Row]:
    report, node = subject.report, subject.report.node
    first = next(iter(subject.faults), None)
    if first:
        yield tr("Ticket"), first.title
    else:
        yield tr("Ticket"), tr("No fault is seen now on the named part.") if report.faults else report.headline
    yield tr("Request"), tr(_REQUESTS.get((first and first.fix) or "", "")) or tr("Please diagnose this.")
    yield tr("Node"), one_line(node.host.name or node.name or tr("not known"))
    yield tr("Chassis"), str(chassis(node))
    kernel = tr("kernel {kernel}", kernel=node.host.kernel) if node.host.kernel else ""
    if system := one_line(tr(", ").join(filter(None, (wording.hardware(report), kernel)))):
        yield tr("System"), system
    yield tr("Source"), wording.origin(report)
    yield from _paragraphs(tr("Times"), _times(subject))
    yield "", ""
    for part in subject.parts[:parts]:
        yield from _paragraphs(tr("Part"), _part(part))
    if len(subject.parts) > parts:
        yield "", tr("More parts are in parts.txt.")
    if not subject.parts:
        yield tr("Part"), tr("No fault names a part. `nodetriage ticket --part NAME` names one.")
    for fault in subject.faults[:faults]:
        yield "", ""
        yield tr("Fault"), f"[{tr(fault.severity)}] {fault.title} ({fault.code})"
        if quotes := [one_line(quoted(quote), 2 * WIDTH) for quote in fault.evidence[:lines]]:
            yield from _paragraphs(tr("Evidence"), iter(quotes))
    if len(subject.faults) > faults:
        yield "", tr("More faults are in report.txt.")
    yield "", ""
    yield from _paragraphs(tr("Tried"), _tried(subject, fixes))
    yield "", ""
    yield from _paragraphs(tr("Files"), (f"{name}: {tr(what)}" for name, what in files.items()))
    yield tr("Made by"), f"nodetriage {__version__}"


def summary_rows(subject: Subject, files: dict[str, str]) -> list[Row]:
    """Return as much of the summary as fits on a page."""
    for most in _MOST:
        if render_summary(rows := list(_page(subject, files, *most))).count("\n") <= PAGE_LINES:
            break
    return rows


def render_summary(rows: Sequence[Row]) -> str:
    return "".join(f"{field(label, text).rstrip()}\n" for label, text in rows)


def render_parts(subject: Subject) -> str:
    parts = [chassis(subject.report.node), *subject.parts]
    return "".join(f"{one_line(part.label)}: {part}\n" for part in parts)


def _command(command: Command) -> Iterator[str]:
    yield f"$ {command.line}"
    yield from [command.output] * bool(command.output)
    if command.timed_out:
        yield tr("It did not end in time.")
    elif command.exit_code != 0:
        yield (
            tr("Its result is not known.")
            if command.exit_code is None
            else tr("It exited with {exit_code}.", exit_code=command.exit_code)
        )


def render_attempts(tried: Sequence[Attempt]) -> str:
    lines = []
    for attempt in tried:
        details = [tr("It was for {code} on {part}.", code=code, part=part) for code, part in attempt.faults]
        details += [line for command in attempt.commands for line in _command(command)]
        lines += [
            one_line(_result(attempt)),
            *(f"  {one_line(line, 2000)}" for line in (*details, attempt.reason) if line),
        ]
    return "".join(f"{line}\n" for line in lines)
