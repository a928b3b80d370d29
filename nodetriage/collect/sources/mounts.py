"""Which file systems are read-only, and whether each answers."""

import errno
import os
import re
import threading
import time

from msgspec import Struct

from nodetriage.collect.reader import Reader, Source
from nodetriage.facts.hardware import ASKING_A_MOUNT, LOCAL_FILE_SYSTEMS

_SHARED = {"nfs", "nfs4", "lustre", "gpfs", "beegfs", "ceph", "cifs", "smb3", "wekafs", "panfs", "virtiofs", "9p"}
_BROKEN = {errno.EIO, errno.ESTALE, errno.ENOTCONN, errno.ESHUTDOWN, errno.EHOSTDOWN, errno.ETIMEDOUT, errno.EUCLEAN}
_PATIENCE = 6.0  # seconds; a little more than the threshold `mount_answer_seconds`
_MARGIN_SECONDS = 0.7
_MAX_ASKED = 200


class _Mount(Struct, frozen=True):
    """A line of mountinfo. Source: proc(5)"""

    number: str  # its device number
    is_whole: bool  # false for a bind mount of a folder in it
    path: str
    options: list[str]
    kind: str
    shared_options: list[str]  # options of the file system itself, wherever it is mounted


def _unescaped(path: str) -> str:
    return re.sub(r"\\([0-3][0-7]{2})", lambda code: chr(int(code[1], 8)), path)


def _file_systems(reader: Reader) -> list[_Mount]:
    """Return one mount per file system: the first that shows all of it, or else the first."""
    table = reader.peek("/proc/1/mountinfo") if str(reader.root) != "/" else None
    found: dict[str, _Mount] = {}
    for line in (table or reader.peek("/proc/self/mountinfo") or "").splitlines():
        own, shared = (half.split(" ") for half in line.partition(" - ")[::2])
        if len(own) >= 6 and len(shared) >= 3:
            mount = _Mount(
                own[2], own[3] == "/", _unescaped(own[4]), own[5].split(","), shared[0], shared[2].split(",")
            )
            if mount.number not in found or (mount.is_whole and not found[mount.number].is_whole):
                found[mount.number] = mount
    return list(found.values())


def _has_stopped(reader: Reader, mount: _Mount, device: str) -> bool:
    """Whether ext4 has stopped. Newer kernels keep it `rw`: the newest add an option, others only the error's time."""
    if {"emergency_ro", "shutdown"} & set(mount.shared_options):
        return True
    last_error = reader.peek(f"/sys/fs/ext4/{device}/last_error_time") or ""  # fsck sets it to 0
    if not last_error.isdecimal() or last_error == "0":
        return False
    boot = re.search(r"^btime (\d+)", reader.peek("/proc/stat") or "", re.MULTILINE)
    stops = "errors=remount-ro" in (reader.peek(f"/proc/fs/ext4/{device}/options") or "")
    return stops and boot is not None and int(last_error) >= int(boot[1])


def _describe(reader: Reader, mounts: list[_Mount]) -> None:
    rows = (line.split() for line in (reader.peek("/etc/fstab") or "").splitlines())
    fstab = {_unescaped(row[1]): row[3].split(",") for row in rows if len(row) >= 4 and not row[0].startswith("#")}

    def mode(options: list[str]) -> str:
        return "ro" if "ro" in options else "rw"

    for mount in mounts:
        block = f"/sys/dev/block/{mount.number}"
        device = os.path.basename(reader.link(block)) or mount.number
        states = {
            "mount": mode(mount.options),
            "superblock": "stopped" if _has_stopped(reader, mount, device) else mode(mount.shared_options),
            "device": "ro" if reader.peek(f"{block}/ro") == "1" else "rw",
            "fstab": mode(fstab[mount.path]) if mount.path in fstab else "none",
        }
        said = ", ".join(f"{name} {value}" for name, value in states.items())
        reader.append("mounts", [f"{mount.kind} on {device}, {said}: {_on_one_line(mount.path)}"])


def _on_one_line(path: str) -> str:
    return " ".join(path.splitlines())


def _ask(reader: Reader, path: str, answers: dict[str, str]) -> None:
    with reader.step(ASKING_A_MOUNT + path):
        try:
            os.statvfs(reader.path(path))  # reaches the server, where a file's attributes would come from a cache
            os.stat(reader.path(path))  # fails on an XFS that has shut down
            answers[path] = "answered"
        except OSError as error:
            answers[path] = f"failed ({error.strerror})" if error.errno in _BROKEN else "not visible"


def _read(reader: Reader) -> None:
    """Query each mount in its own thread, so a hung one hides no other. While one is stuck, later checks add none."""
    mounts = _file_systems(reader)
    _describe(reader, local := [mount for mount in mounts if mount.kind in LOCAL_FILE_SYSTEMS])
    # Without allow_other, a FUSE mount is one user's own.
    shared = [
        mount
        for mount in mounts
        if mount.kind in _SHARED or (mount.kind.startswith("fuse") and "allow_other" in mount.shared_options)
    ]
    paths, answers = [mount.path for mount in (*shared, *local)][:_MAX_ASKED], dict[str, str]()
    threads = [threading.Thread(target=_ask, args=(reader, path, answers), daemon=True) for path in paths]
    for thread in threads:
        thread.start()
    seconds = max(0.1, min(_PATIENCE, reader.seconds_left - _MARGIN_SECONDS))
    until = time.monotonic() + seconds
    for thread in threads:
        thread.join(max(0, until - time.monotonic()))
    silent = f"no answer in {seconds:.1f} s"
    reader.append("answers of mounts", [f"{answers.get(path, silent)}: {_on_one_line(path)}" for path in paths])


MOUNTS = Source("mounts", _read)
