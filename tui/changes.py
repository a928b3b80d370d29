"""Which findings are new, and which have cleared, since the first reading."""

import time

from nodetriage.diagnose.finding import Finding
from nodetriage.diagnose.report import Report

_MOST_CLEARED = 20


class Changes:
    def __init__(self) -> None:
        self._known: dict[str, Finding] | None = None
        self.new: dict[str, str] = {}  # finding key -> the time at which it appeared
        self.cleared: dict[str, tuple[Finding, str]] = {}

    def note(self, report: Report) -> None:
        """Record a new report. A finding does not count as cleared if its probe could not read."""
        now, present = time.strftime("%H:%M:%S"), {finding.key: finding for finding in report.findings}
        known = present if self._known is None else self._known
        blind = {result.id for result in report.with_outcome("unknown", "fail") if result.reason}
        missing = {key: finding for key, finding in known.items() if key not in present}
        gone = {key: (each, now) for key, each in missing.items() if each.is_fault and each.probe not in blind}
        self._known = present | {key: finding for key, finding in missing.items() if finding.probe in blind}
        self.new = {key: self.new.get(key, now) for key in self._known if key in self.new or key not in known}
        cleared = [(key, entry) for key, entry in (self.cleared | gone).items() if key not in present]
        self.cleared = dict(cleared[-_MOST_CLEARED:])
