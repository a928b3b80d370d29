"""The errors in a job's or a daemon's output, in order of time, each tagged with what it can cause and follow."""

from collections.abc import Iterator, Sequence

from msgspec import structs

from nodetriage.base.language import tr
from nodetriage.base.patterns import lazy
from nodetriage.base.text import count
from nodetriage.diagnose.finding import Finding
from nodetriage.diagnose.probe import Probe, Result, Skipped, Unreadable
from nodetriage.facts.node import Node
from nodetriage.facts.runs import Clue, Sighting
from nodetriage.knowledge.catalogue import error_code
from nodetriage.knowledge.signature import KNOWN
from nodetriage.probes.reported import code_called, filled, finding_of, known, leftover, sightings, unexplained
from nodetriage.probes.runs.warnings import only_warnings

_EXCEPTION = lazy(r"[\w.]{1,100}(?:Error|Exception): ")
_SHORT_PASTE = 20  # lines
_FAILURES = ("cause", "symptom", "ending")
# The stage that each role has among a job's errors. resources.toml says which stages can follow from which.
_STAGES = {"cause": "job.error", "suspect": "job.error", "symptom": "job.symptom", "ending": "job.ending"}


def has_failed(node: Node, source: str) -> bool:
    """Whether this file has an error that explains why its run has no result."""
    return any(seen.quotes[0].source == source and _is_failure(seen) for seen in sightings(node))


def _is_failure(seen: Sighting) -> bool:
    is_raised = any(map(_EXCEPTION.match, seen.fields.get("_text", ())))  # a library's error, as an uncaught exception
    ends = seen.signature.role in _FAILURES or seen.signature.fatal or is_raised
    return ends and not (seen.survived or seen.past)


def _in_order(found: list[Sighting]) -> list[Sighting]:
    """Sort by time if all lines have one, since the logs of several ranks are often concatenated."""
    timed = all(seen.time for seen in found)
    return sorted(found, key=lambda seen: (seen.time if timed else "", seen.quotes[0].line))


def _standing(file: list[Sighting]) -> list[Sighting]:
    """Return the errors that count: suspects before the first failure, and a bug if other ranks then failed."""
    ordered = _in_order([seen for seen in file if not (seen.survived or seen.past) and seen.signature.role in KNOWN])
    first = next((at for at, seen in enumerate(ordered) if _is_failure(seen)), None)
    ended = max((seen.quotes[-1].line for seen in file if seen.is_leftover and _is_failure(seen)), default=0)

    def counts(at: int, seen: Sighting) -> bool:
        if seen.signature.role != "suspect":
            return True
        return at < first if first is not None else seen.quotes[0].line <= ended and not seen.signature.application_bug

    return [seen for at, seen in enumerate(ordered) if counts(at, seen)]


def _staged(finding: Finding, stage: str) -> Finding:
    return structs.replace(finding, breaks=(*finding.breaks, stage, *["job.error-in-file"] * (stage == "job.error")))


def _leftovers(
    file: list[Sighting], standing: list[Sighting], node: Node, earlier: Sequence[Finding]
) -> Iterator[Result]:
    left = unexplained([seen for seen in file if not (seen.of_the_system or seen in standing)], node, earlier)
    source, ended, stage = file[0].quotes[0].source, any(map(_is_failure, file)), "job.unexplained"
    if standing or any(each.is_fault and quote.source == source for each in earlier for quote in each.evidence):
        # Beside known errors, an unknown line matters only if it is a library's error or an exception that precedes the
        # symptoms.
        start = min((seen.quotes[0].line for seen in standing), default=0)
        has_cause = not standing or any(_STAGES[seen.signature.role] == "job.error" for seen in standing)
        telling = ("other", "error") if all(seen.signature.role == "ending" for seen in standing) else ("other",)
        before = [seen for seen in left if seen.quotes[0].line < start and seen.signature.role in telling]
        if before and not has_cause:
            left = before
        else:
            left = [seen for seen in left if seen.signature.role == "other" and seen.emitter and standing]
            stage = "job.ending"
    elif bugs := [seen.quotes[0].line for seen in file if seen.signature.application_bug]:
        left, ended = [seen for seen in left if seen.emitter and seen.quotes[0].line < min(bugs)], False
        left = [seen for seen in left if seen.signature.role != "wrapper"]
    for result in leftover("job-error-unexplained", left, node, ended=ended) if left else ():
        yield (
            _staged(result, stage)
            if isinstance(result, Finding) and (ended or left[0].signature.role == "other")
            else result
        )


def _errors(node: Node, earlier: Sequence[Finding]) -> Iterator[Result]:
    """One finding for each code, so that a folder with a log for each rank reads like a single log."""
    files = [(file, _standing(file)) for file in node.runs.errors]
    listed = [seen for _, standing in files for seen in standing]
    by_code: dict[str, list[Sighting]] = {}
    for seen in sorted(_in_order(listed) if all(seen.time for seen in listed) else listed, key=_stage_number):
        if error_code(seen.code).probe == "run.errors":
            by_code.setdefault(seen.code, []).append(seen)
    for code, found in by_code.items():
        yield _staged(finding_of(code_called(code), found, node), _STAGES[found[0].signature.role])
    left = [list(_leftovers(file, standing, node, earlier)) for file, standing in files]
    yield from min(filter(None, left), key=lambda results: (len(results), _is_late(results[0])), default=())
    if bugs := [seen for seen in sightings(node) if seen.signature.application_bug and seen not in listed]:
        yield finding_of(code_called("job-application-error"), bugs, node)


def _stage_number(seen: Sighting) -> int:
    return {"symptom": 1, "ending": 2}.get(seen.signature.role, 0)


def _is_late(result: Result) -> bool:
    return isinstance(result, Finding) and "job.ending" in result.breaks


def _closing_clue(node: Node) -> Clue | None:
    """Return the clue that ends a short paste. The user who stopped there took it for the problem."""
    for clue in node.runs.clues:
        document = node.documents.get(clue.quote.source)
        is_short = document and document.line_number(len(document.lines) - 1) <= _SHORT_PASTE
        if document and is_short and not any(document.lines[document.index_of(clue.quote) + 1 :]):
            return clue
    return None


def check(node: Node) -> Iterator[Result]:
    own = [seen for seen in sightings(node) if not seen.of_the_system]
    if node.runs.clues and not (own or node.whole) and all(kinds == ["job-messages"] for kinds in node.kinds.values()):
        yield Unreadable(tr("the log shows no error that nodetriage knows"))
    elif not (own or node.whole) and (last := _closing_clue(node)):
        yield Unreadable(tr("the log ends with this, and does not show what followed: {says}", says=last.says))
    elif not (
        node.runs.warnings
        or any(seen.tells for seen in own)
        or node.runs.nccl_logs
        or node.runs.collectives
        or node.runs.perftests
    ):
        yield Skipped(tr("no output of a job or a benchmark was given"))
    if survived := sorted((seen for seen in own if seen.survived), key=lambda seen: seen.is_leftover):
        first = survived[0]
        title = tr("The job went on after this: {error}", error=filled(first.signature.title or "{_text}", first))
        component = first.fields.get("host", [first.quotes[0].source])[0]
        yield code_called("job-error-survived").finding(component, title, [seen.quotes[0] for seen in survived])
    if harmless := [seen for seen in own if seen.signature.role == "harmless"]:
        reasons = "; ".join(dict.fromkeys(filled(seen.signature.title, seen) for seen in harmless))
        title = tr(
            "{lines} in the job's output",
            lines=count(sum(seen.count for seen in harmless), "alarming but harmless line"),
        )
        evidence = [seen.quotes[0] for seen in harmless]
        yield code_called("job-output-harmless").finding(
            evidence[0].source, title, evidence, detail=tr("Harmless: {reasons}.", reasons=reasons)
        )
    yield from only_warnings(node)
    if mentions := node.runs.mentions:
        title = tr("The text mentions an error, but does not show that it happened")
        yield code_called("error-only-mentioned").finding(mentions[0].source, title, mentions[:3])


def _cuda(node: Node) -> Iterator[Result]:
    found: list[Result] = [_staged(finding, "job.error") for finding in known(node, "gpu.cuda")]
    yield from found or [Skipped(tr("no program's output with a CUDA error was given"))]


PROBE = Probe("run.errors", "Errors in a job's output", check, (), afterwards=_errors)
CUDA = Probe("gpu.cuda", "CUDA errors", _cuda, ())
