"""The directory that outlives a run: abandoned children, the fix journal and the fix lock."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

import msgspec

from nodetriage.base.errors import UnsafeStateError
from nodetriage.base.language import tr
from nodetriage.base.process import ProcessId

_NODE_STATE = Path("/var/lib/nodetriage")
_ACTIVE_FIX = "active-fix.json"


def node_state_dir() -> Path:
    """Return the folder in which root keeps the state of the whole node."""
    return Path(os.environ.get("NODETRIAGE_STATE_DIR") or _NODE_STATE).absolute()


def own_state_dir() -> Path:
    """Return the state folder that this user may write. It is not under HOME, which clusters share over NFS."""
    if os.geteuid() == 0 or os.environ.get("NODETRIAGE_STATE_DIR"):
        return node_state_dir()
    return Path(f"/var/tmp/nodetriage-{os.geteuid()}")


def check_protected(folder: Path) -> None:
    """Raise an error if another user could write into `folder` or replace a part of its path."""
    if folder.is_symlink():
        raise UnsafeStateError(tr("the state directory {folder} is a symbolic link", folder=folder))
    for part in (folder, *folder.parents, *folder.resolve().parents):
        info = part.lstat()
        if info.st_uid not in (0, os.geteuid()):
            raise UnsafeStateError(
                tr("{part} belongs to another user, so state in {folder} is not safe", part=part, folder=folder)
            )
        shielded = part != folder and (info.st_mode & stat.S_ISVTX or stat.S_ISLNK(info.st_mode))
        if info.st_mode & (stat.S_IWGRP | stat.S_IWOTH) and not shielded:
            raise UnsafeStateError(
                tr("other users can write to {part}, so state in {folder} is not safe", part=part, folder=folder)
            )


def prepare(folder: Path) -> Path:
    """Create `folder`, readable by all so that any user's check can see a fix in progress."""
    if not os.path.lexists(folder):
        folder.mkdir(mode=0o755, parents=True, exist_ok=True)
        check_protected(folder)
        folder.chmod(0o755)
    check_protected(folder)
    return folder


def sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def atomic_file(path: Path, mode: int = 0o600) -> Iterator[IO[bytes]]:
    """A file that appears at `path` whole and synced, or not at all."""
    import tempfile

    descriptor, scratch = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name[:100]}.", suffix=".part")
    try:
        with open(descriptor, "w+b") as file:
            yield file
            file.flush()
            os.fchmod(descriptor, mode)
            os.fsync(descriptor)
        os.replace(scratch, path)
    except BaseException:
        with suppress(OSError):
            os.unlink(scratch)
        raise
    with suppress(OSError):  # some network file systems cannot sync a folder
        sync_folder(path.parent)


def announce_fix(folder: Path, processes: list[ProcessId]) -> None:
    """Tell other instances to keep off the GPUs for as long as one of `processes` lives."""
    with atomic_file(folder / _ACTIVE_FIX, 0o644) as file:
        file.write(msgspec.json.encode(processes))


def fix_in_progress() -> list[ProcessId]:
    """The live processes of the fix that is running on this node, if one is."""
    try:
        check_protected(node_state_dir())
        listed = msgspec.json.decode((node_state_dir() / _ACTIVE_FIX).read_bytes(), type=list[ProcessId])
    except (OSError, UnsafeStateError, msgspec.DecodeError):
        return []
    return [process for process in listed if process.alive()]
