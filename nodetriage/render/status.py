"""Three lines for a scheduler's health check, which a POSIX shell can read. They never change shape."""

from collections.abc import Iterable

from nodetriage.base.text import one_line
from nodetriage.diagnose.finding import Finding
from nodetriage.diagnose.report import Report
from nodetriage.engine.workbench import Triage

_MAX_TEXT = 200  # deploy/kubernetes sets node-problem-detector's max_output_length above this


def render_status(triage: Triage) -> str:
    report = triage.report
    draining = [finding for finding in report.findings if finding.drain]
    unread = {result.id: result.reason for result in report.with_outcome("unknown", "fail") if result.reason}
    if draining:
        cause = _root_cause(draining[0], report)
        action, code, text = "drain", cause.code, cause.title
    elif unread or report.verdict == "unknown":
        # A warning outranks unknown in the verdict, but what was not read may hide a worse fault.
        action, code = "unsure", "-"
        text = f"Cannot tell: {next(iter(unread.values()))}" if unread else report.headline
    else:
        action, code, text = "no-drain", report.faults[0].code if report.faults else "-", report.headline
    asking = [finding.probe for finding in draining]
    judged = [result.id for result in report.with_outcome("pass", "fail") if result.id not in unread]
    return (
        f"{action} {report.verdict} {_word(code)} {one_line(_ascii(text), _MAX_TEXT)}\n"
        f"{_listed('draining', asking)}\n"
        f"{_listed('clear', (probe for probe in judged if probe not in asking))}\n"
    )


def _root_cause(finding: Finding, report: Report) -> Finding:
    cause = next((other for other in report.findings if other.key == finding.caused_by), None)
    return _root_cause(cause, report) if cause else finding


def _ascii(text: str) -> str:
    """Escape to ASCII, so that a reader that cuts at a byte, or runs in another locale, cannot damage the text."""
    return one_line(text, 2000).encode("ascii", "backslashreplace").decode()


def _word(name: str) -> str:
    """Reduce a name to one safe word, since a plug-in chooses its own names."""
    return "".join(letter if letter.isalnum() or letter in ".-" else "_" for letter in _ascii(name)) or "-"


def _listed(label: str, probes: Iterable[str]) -> str:
    return " ".join([label, *dict.fromkeys(map(_word, probes))])
