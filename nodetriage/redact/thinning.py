"""Keeps as little of each file as gives the same report."""

from collections.abc import Callable, Iterable

from msgspec import structs

from nodetriage.base.text import without_colours
from nodetriage.capture.model import INPUT_PREFIX, Capture, Observation
from nodetriage.diagnose.report import Report
from nodetriage.engine.plugins import installed
from nodetriage.engine.workbench import examine
from nodetriage.facts.document import Document, skip_mark
from nodetriage.facts.vendors import accelerators
from nodetriage.inputs.secrets import without_named_secrets, without_secrets
from nodetriage.parse.split.passages import passages
from nodetriage.redact.needed import Extent, needed, quoted_lines
from nodetriage.redact.summary import Summary

_MOST_TRIED_ALONE = 8  # each try judges the whole capture again


def changed(capture: Capture, change: Callable[[Observation], Observation]) -> Capture:
    first, *others = (
        structs.replace(node, observations=tuple(map(change, node)), others=()) for node in (capture, *capture.others)
    )
    return structs.replace(first, others=tuple(others))


def thinned(capture: Capture, report: Report, summary: Summary) -> Capture:
    """Return the smallest capture that gives the same report.

    What stays is unwrapped, and scrubbed again in that form.
    """
    given = [seen for node in (capture, *capture.others) for seen in node if seen.key.startswith(INPUT_PREFIX)]
    documents = {seen: _scrubbed(Document.of(seen)) for seen in given if seen.text}
    quoted, kinds = quoted_lines(report), {each.path: each.kinds for each in report.inputs}

    def lines_of(document: Document, extent: Extent) -> set[int]:
        parsers = [each for each in installed().parsers if each.kind in kinds.get(document.source, ())]
        if not (parsers or document.source in quoted or extent is Extent.ALL):
            return set()
        return needed(document, quoted.get(document.source, set()), parsers, extent)

    def built(kept: dict[Observation, set[int]]) -> Capture:
        def change(seen: Observation) -> Observation:
            if seen in kept:
                return structs.replace(seen, text=_written(documents[seen], kept[seen]))
            return structs.replace(seen, text=without_named_secrets(without_colours(seen.text)))

        return changed(capture, change)

    def is_enough(kept: dict[Observation, set[int]]) -> bool:
        return _substance(examine(built(kept))) == _substance(report)

    kept = least = {seen: lines_of(document, Extent.LEAST) for seen, document in documents.items()}
    for extent in (Extent.MORE, Extent.ALL):
        if not documents or is_enough(kept):
            break
        kept = {seen: lines_of(document, extent) for seen, document in documents.items()}
    # One file that needs more is no reason to keep more of the others.
    for seen in kept if kept is not least and 1 < len(kept) <= _MOST_TRIED_ALONE else ():
        if kept[seen] != least[seen] and is_enough(kept | {seen: least[seen]}):
            kept[seen] = least[seen]
    for seen, document in documents.items():
        filled = {at for at, line in enumerate(document.lines) if line}
        summary.lines += len(filled)
        summary.lines_left_out += len(filled - kept[seen])
        summary.files_left_out += [document.source] * (not kept[seen])
    return built(kept)


def _scrubbed(document: Document) -> Document:
    """Scrub secrets again without prefixes.

    A secret that spans lines shows only once pdsh's or a launcher's are gone.
    """
    lines = list(document.lines)
    for passage in passages(document):
        clean = without_secrets("\n".join(passage.lines.values())).split("\n")
        for (at, before), after in zip(passage.lines.items(), clean, strict=True):
            if before != after:
                lines[at] = lines[at].removesuffix(before) + after if lines[at].endswith(before) else after
    return structs.replace(document, lines=lines)


def _written(document: Document, kept: Iterable[int]) -> str:
    """Write the kept lines with marks for their numbers, so that evidence points into the original."""
    lines, expected = [], 1
    for at in sorted(kept):
        if (number := document.line_number(at)) != expected or document.times(at) > 1:
            lines.append(skip_mark(number, document.times(at)))
        lines.append(document.lines[at])
        expected = number + 1
    return "\n".join(lines or [skip_mark(1)]).removesuffix("\n") + "\n"


def _substance(report: Report) -> object:
    findings = [
        (each.key, each.severity, each.title, each.caused_by, each.ranks, each.hosts, each.candidates, each.drain)
        for each in report.findings
    ]
    evidence = [(quote.source, quote.line) for each in report.findings for quote in each.evidence]
    devices = [(len(accelerators(node)), len(node.rdma_ports), len(node.bonds)) for node in report.nodes]
    return findings, evidence, devices, report.inputs, [(result.id, result.outcome) for result in report.probes]
