"""A finding's possible causes as detail rows, each with its standing, the reason, and the command that checks it."""

from collections.abc import Iterator

from nodetriage.base.language import tr
from nodetriage.diagnose.finding import Finding
from nodetriage.tui.look import STANDING_TONES, STANDINGS


def candidate_rows(finding: Finding) -> Iterator[tuple[str, str, str | None]]:
    """Yield the rows, likeliest cause first. A command has its own line, so that it can be copied."""
    for number, each in enumerate(finding.candidates, 1):
        is_open = each.standing != "unlikely"
        yield (
            tr("Cause {number}", number=number),
            f"[{tr(STANDINGS[each.standing])}] {each.cause}",
            STANDING_TONES[each.standing],
        )
        if each.standing != "unchecked":
            yield tr("  why"), each.because, "muted"
        yield tr("  check"), f"$ {each.check}", "info" if is_open else "muted"
        if is_open and each.remedy not in finding.advice:
            yield tr("  if so"), each.remedy, None
