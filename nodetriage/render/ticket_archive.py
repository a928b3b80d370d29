"""One zip for a vendor: the summary first, then the reports and the recording."""

import zipfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from nodetriage.base.language import ENGLISH, speaking, tr, translatable
from nodetriage.base.state import atomic_file
from nodetriage.capture import recording
from nodetriage.capture.model import Capture
from nodetriage.engine.workbench import triage
from nodetriage.knowledge.profile import Profile
from nodetriage.render.json_report import render_json
from nodetriage.render.text import render_text
from nodetriage.render.ticket import (
    Row,
    Subject,
    render_attempts,
    render_parts,
    render_summary,
    subject_of,
    summary_rows,
)

SOURCES = ("labels", "lldp")  # read on demand, since no check needs them
SUMMARY = "SUMMARY.txt"
_BEFORE = "before-first-fix.zip"
_CONTENTS = {
    "report.txt": translatable("every finding, with its evidence"),
    "report.json": translatable("the same for programs, with all devices"),
    "parts.txt": translatable("the chassis, and each part that is concerned"),
    "fixes.txt": translatable("each command that a fix ran, and its result"),
    _BEFORE: translatable("a recording from before the first of those fixes"),
    "recording/": translatable("all that was read, as plain files; `nodetriage check` opens this zip"),
}


class Ticket(Struct, frozen=True):
    rows: list[Row]  # the rows of its summary
    files: dict[str, bytes]
    notes: list[str]  # for the sender alone

    @property
    def summary(self) -> str:
        return render_summary(self.rows)

    def save(self, path: Path) -> None:
        """Write a zip that only its owner can read. An interrupted write leaves `path` as it was."""
        with atomic_file(path) as file, zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, content in {SUMMARY: self.summary.encode(errors="replace"), **self.files}.items():
                archive.writestr(name, content)


def prepare(
    capture: Capture,
    profile: Profile | None = None,
    parts: Sequence[str] = (),
    *,
    redact: bool = False,
    journal: Path | None = None,
) -> Ticket:
    """Prepare a ticket. `journal` is the folder with the recordings of this node's own fixes."""
    notes: list[str] = []
    if redact:
        capture, notes = _redacted(capture, has_profile=profile not in (None, Profile()))
        profile = journal = None  # both hold names that have not been replaced
    result = triage(capture, profile=profile)
    subject = subject_of(result.report, parts)
    with speaking(ENGLISH):  # programs read it
        as_json = render_json(triage(capture, profile=profile))
    texts = {
        "report.txt": render_text(result, verbose=True),
        "report.json": as_json,
        "parts.txt": render_parts(subject),
        "fixes.txt": render_attempts(subject.tried),
    }
    files = {name: text.encode(errors="replace") for name, text in texts.items() if text}
    if journal and subject.tried:
        with suppress(OSError):  # the file may have been deleted since
            files[_BEFORE] = (journal / f"{subject.tried[0].run}-before.zip").read_bytes()
    rows = summary_rows(subject, {name: what for name, what in _CONTENTS.items() if name in (*files, "recording/")})
    files |= {f"recording/{name}": content for name, content in recording.members(capture).items()}
    return Ticket(rows, files, notes if redact else _for_the_vendor(subject))


def _redacted(capture: Capture, has_profile: bool) -> tuple[Capture, list[str]]:
    from nodetriage import redact
    from nodetriage.redact.summary import Summary

    capture, is_judged_alike = redact.redact(capture, summary := Summary())
    notes = [
        *summary.sentences(),
        tr("Its serial numbers are made up, so a vendor needs the ticket without redaction."),
    ]
    notes += [tr("Redaction changed its findings, so compare it with your own report.")] * (not is_judged_alike)
    notes += [tr("It was judged without your profile, which can hold names.")] * has_profile
    return capture, notes


def _for_the_vendor(subject: Subject) -> list[str]:
    node = subject.report.node
    notes = list(dict.fromkeys(tr(part.also) for part in subject.parts if part.also))
    if node.capture.origin.label == "live" and not node.capture.origin.privileged:
        notes.append(tr("It was made without root, so it lacks most serial numbers and the fixes that were tried."))
    if not node.capture.origin.redacted:
        notes.append(tr("It holds host names, addresses and serial numbers. Redact it for a public forum."))
    return notes
