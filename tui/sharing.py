"""Saves a result as a recording, or as a summary for a ticket. Each function returns a message for the user."""

import os
import re
import time
from pathlib import Path
from typing import TYPE_CHECKING

from nodetriage.base import state
from nodetriage.base.errors import UnsafeStateError, UsageError
from nodetriage.base.language import tr
from nodetriage.capture import recording
from nodetriage.diagnose.report import Report

if TYPE_CHECKING:
    from nodetriage.render.ticket_archive import Ticket


def file_name(report: Report | None, suffix: str) -> str:
    name = (report.node.capture.origin.name or report.node.host.name or "inputs") if report else "public"
    name = re.sub(r"[^\w.-]", "_", name)
    return f"nodetriage-{name[:60]}-{time.strftime('%Y%m%d-%H%M%S')}{suffix}"


def _new_path(name: str) -> Path:
    path = Path(os.path.expanduser(name.strip())).absolute()
    if os.path.lexists(path):
        raise UsageError(tr("{path} exists already, and was left as it is", path=path))
    return path


def save_recording(report: Report, name: str) -> str:
    recording.save(report.node.capture, path := _new_path(name))
    return tr("Saved a recording to {path}", path=path)


def save_summary(summary: str, name: str) -> str:
    with state.atomic_file(path := _new_path(name)) as file:
        file.write(summary.encode(errors="replace"))
    return tr("Saved the summary to {path}", path=path)


def save_file(text: str, name: str) -> Path:
    """Save settings or a manifest as world-readable: they hold nothing private, and other users' programs read them."""
    if not name.strip():
        raise UsageError(tr("no name was given"))
    with state.atomic_file(path := _new_path(name), 0o644) as file:
        file.write(text.encode(errors="replace"))
    return path


def save_ticket(ticket: "Ticket", name: str) -> str:
    ticket.save(path := _new_path(name))
    return tr("Saved the ticket to {path}", path=path)


def keep_copy(summary: str) -> str:
    """Save a copied summary to a file too, since a terminal never confirms that it set the clipboard."""
    try:
        with state.atomic_file(path := state.prepare(state.own_state_dir()) / "summary.txt") as file:
            file.write(summary.encode(errors="replace"))
    except (OSError, UnsafeStateError):
        return tr("Sent the summary to the clipboard. If nothing pastes, Y saves it to a file.")
    return tr("Sent the summary to the clipboard. If nothing pastes, it is in {path}", path=path)
