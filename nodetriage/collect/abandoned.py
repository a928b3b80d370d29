"""Remembers children that survived KILL, so that a check every minute does not pile them up."""

import time
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

import msgspec
from msgspec import Struct

from nodetriage.base import state
from nodetriage.base.errors import UnsafeStateError
from nodetriage.base.process import ProcessId
from nodetriage.capture.model import StuckCall


class _Abandoned(Struct):
    call: str
    since: float  # monotonic, which is enough because a process does not outlive its boot
    processes: list[ProcessId]


def _path(folder: Path, source: str) -> Path:
    return folder / f"stuck-{quote(source, safe='')}.json"


def remember(source: str, call: str, since: float, processes: list[ProcessId]) -> None:
    # A full or read-only disk must not cost the report.
    with suppress(OSError, UnsafeStateError):
        folder = state.prepare(state.own_state_dir())
        with state.atomic_file(_path(folder, source), 0o644) as file:
            file.write(msgspec.json.encode(_Abandoned(call, since, processes)))


def still_stuck(sources: list[str]) -> dict[str, StuckCall]:
    folders = []
    for folder in dict.fromkeys([state.own_state_dir(), state.node_state_dir()]):
        with suppress(OSError, UnsafeStateError):
            state.check_protected(folder)
            folders.append(folder)
    return {source: stuck for source in sources if (stuck := _stuck_call(source, folders))}


def _stuck_call(source: str, folders: list[Path]) -> StuckCall | None:
    for folder in folders:
        try:
            entry = msgspec.json.decode(_path(folder, source).read_bytes(), type=_Abandoned)
        except (OSError, msgspec.DecodeError):
            continue
        for process in entry.processes:
            if states := process.thread_states():
                seconds = round(time.monotonic() - entry.since, 1)
                return StuckCall(entry.call, seconds, process.pid, "D" in states, from_earlier_run=True)
        with suppress(OSError):
            _path(folder, source).unlink()
    return None
