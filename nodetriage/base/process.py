"""Identifies and starts processes on the machine that we run on. A pid alone can be reused."""

import contextlib
import os
import shutil
from pathlib import Path

from msgspec import Struct

# Slurm starts health checks with no PATH, and a user's PATH often lacks sbin.
_SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin:/opt/slurm/bin:/opt/rocm/bin"
_READER_PREFIX = "nodetriage-"


class Stat(Struct, frozen=True):
    """The fields of /proc/PID/stat that we use."""

    name: str
    state: str
    parent: int
    started: int


def read_stat(folder: Path) -> Stat | None:
    """Read a process's `stat`, which unlike `cmdline` can be read while the process is stuck in a driver."""
    try:
        head, _, tail = (folder / "stat").read_text(errors="replace").rpartition(")")
        fields = tail.split()
        return Stat(head.partition("(")[2], fields[0], int(fields[1]), int(fields[19]))
    except (OSError, IndexError, ValueError):
        return None


def name_as_reader(source: str) -> None:
    with contextlib.suppress(OSError):
        Path("/proc/self/comm").write_text(_READER_PREFIX + source)


def is_reader(folder: Path) -> bool:
    """Whether this process is a nodetriage source, or a command that one runs, and so is neither job nor daemon."""
    own = read_stat(folder)
    parent = read_stat(folder.with_name(str(own.parent))) if own else None
    return any(stat and stat.name.startswith(_READER_PREFIX) for stat in (own, parent))


def boot_id() -> str:
    try:
        return Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    except OSError:
        return ""


class ProcessId(Struct, frozen=True):
    """Identifies a process even after its pid is reused: pid, start time in clock ticks, and boot id."""

    pid: int
    started: int
    boot: str

    @classmethod
    def of(cls, pid: int) -> "ProcessId | None":
        stat = read_stat(Path(f"/proc/{pid}"))
        return cls(pid, stat.started, boot_id()) if stat else None

    def thread_states(self) -> set[str]:
        """States of the threads that still run. A killed leader is a zombie while a thread is stuck."""
        if ProcessId.of(self.pid) != self:
            return set()
        try:
            stats = [read_stat(task) for task in Path(f"/proc/{self.pid}/task").iterdir()]
        except OSError:
            return set()
        return {stat.state for stat in stats if stat} - {"Z", "X"}

    def alive(self) -> bool:
        return bool(self.thread_states())


def signal_group(leader: int, signal_number: int) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, signal_number)


def _search_path() -> str:
    return os.pathsep.join(filter(None, [os.environ.get("PATH"), _SYSTEM_PATH]))


def command_environment() -> dict[str, str]:
    return {**os.environ, "PATH": _search_path(), "LC_ALL": "C"}


def find_command(name: str) -> str | None:
    return shutil.which(name, path=_search_path())
