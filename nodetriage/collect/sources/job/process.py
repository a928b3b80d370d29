"""A process's limits, rights and device files, and access to its file system."""

import os
import re
import stat
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from nodetriage.base.language import tr
from nodetriage.base.process import find_command, read_stat
from nodetriage.base.text import one_line
from nodetriage.capture.model import Status
from nodetriage.collect.reader import Reader, SourceError
from nodetriage.parse.job.live import LIMITS, PROCESS, SHELL

_CAP_IPC_LOCK = 14  # Source: linux/capability.h
_MAX_LINKS = 40
_MAX_BYTES = 2**22


class Subject(Struct, frozen=True):
    folder: Path  # in /proc
    root: Path  # its file system
    is_shell: bool
    on_the_node: bool = True  # under --root, our own devices, libraries and interfaces are not the node's

    def proc(self, name: str) -> str:
        try:
            return (self.folder / name).read_text(errors="replace")
        except OSError:
            return ""

    def status(self, name: str) -> list[str]:
        line = re.search(rf"^{name}:(.*)", self.proc("status"), re.MULTILINE)
        return line[1].split() if line else []

    def resolve(self, path: str) -> str:
        """Follow links as the process would, so that an absolute link does not lead out to the host."""
        with suppress(OSError):
            path = os.path.join(os.readlink(self.folder / "cwd"), path)
        done, waiting, links = "/", path.split("/"), 0
        while waiting and links < _MAX_LINKS:
            step = os.path.normpath(os.path.join(done, waiting.pop(0)))
            try:
                target = os.readlink(f"{self.root}{step}")  # at the top this ends in /, so /proc/PID/root is no link
            except OSError:
                done = step
            else:
                done, waiting, links = "/" if target.startswith("/") else done, target.split("/") + waiting, links + 1
        return done

    def path(self, path: str) -> Path:
        return self.root / self.resolve(path).lstrip("/")

    def content(self, path: str) -> bytes | None:
        """Read a regular file only, since the job chooses these paths and could name a pipe or a device."""
        with suppress(OSError):
            if stat.S_ISREG((local := self.path(path)).stat().st_mode):
                with local.open("rb") as file:
                    return file.read(_MAX_BYTES)
        return None

    def lines(self, path: str) -> list[str] | None:
        return None if (content := self.content(path)) is None else content.decode(errors="replace").splitlines()

    def names(self, folder: str) -> list[str]:
        try:
            return sorted(os.listdir(self.path(folder)))
        except OSError:
            return []

    def may(self, path: str, access: int) -> bool | None:
        """Whether the process has this access. None if an access control list or a file server decides."""
        local = self.path(path)
        if self.is_shell:
            return os.access(local, access)
        user, groups = self.status("Uid")[-1:], {*self.status("Gid")[-1:], *self.status("Groups")}
        info = local.stat()
        if access & os.W_OK and not stat.S_ISCHR(info.st_mode) and os.statvfs(local).f_flag & os.ST_RDONLY:
            return False
        if user == ["0"]:
            return access != os.X_OK or bool(info.st_mode & 0o111)
        shift = 6 if user == [str(info.st_uid)] else 3 if str(info.st_gid) in groups else 0
        if (info.st_mode >> shift) & access == access:
            return True
        with suppress(OSError):
            if any("acl" in name for name in os.listxattr(local)):
                return None
        return False if user else None

    def shares(self, namespace: str, other: Path) -> bool | None:
        try:
            return os.readlink(self.folder / "ns" / namespace) == os.readlink(other / "ns" / namespace)
        except OSError:
            return None


def subject_of(reader: Reader) -> Subject:
    if reader.pid is None:
        reader.append(PROCESS, [f"subject: {SHELL}"])
        return Subject(Path("/proc/self"), Path("/"), is_shell=True, on_the_node=str(reader.root) == "/")
    folder = reader.path(f"/proc/{reader.pid}")
    own = read_stat(folder)
    reader.append(PROCESS, [one_line(f"subject: pid {reader.pid}" + (f" ({own.name})" if own else ""))])
    if own is None or own.state == "Z":
        raise SourceError(tr("pid {pid} has ended", pid=reader.pid))
    try:
        os.listdir(folder / "root")
    except PermissionError as error:
        raise SourceError(tr("pid {pid} is another user's; root can read it", pid=reader.pid), Status.DENIED) from error
    return Subject(folder, folder / "root", is_shell=False)


def read(reader: Reader, subject: Subject) -> None:
    with reader.step(f"reading {subject.folder}"):
        limits = [line for line in subject.proc("limits").splitlines() if re.match("Max (locked|stack)", line)]
        reader.append(LIMITS, limits)
        facts: dict[str, object] = {
            "machine": os.uname().machine,
            "IPC_LOCK": _has_ipc_lock(subject),
            "container": None if subject.is_shell else _container(reader, subject),
            "Docker's runtimes": _docker_runtimes(reader),
        }
        in_its_view = {
            "bytes in /dev/shm": _shm_bytes(subject),
            "usable in /dev/infiniband": " ".join(_device_files(subject, "/dev/infiniband", r"uverbs\d+")),
            "GPUs in /dev": " ".join(_device_files(subject, "/dev", r"nvidia\d+")),
        }
    facts |= in_its_view if subject.on_the_node else {}
    reader.append(PROCESS, (f"{name}: {value}" for name, value in facts.items() if value is not None))


def _has_ipc_lock(subject: Subject) -> str | None:
    """Whether CAP_IPC_LOCK lifts the memlock limit, which it does not in a user namespace.

    Source: Linux, core/umem.c
    """
    if not (effective := subject.status("CapEff")):
        return None
    remapped = subject.proc("uid_map").split()[2:3] not in ([], [str(2**32 - 1)])
    return "yes" if int(effective[0], 16) >> _CAP_IPC_LOCK & 1 and not remapped else "no"


def _container(reader: Reader, subject: Subject) -> str | None:
    """Detect a container by its own root folder, since a systemd service may have a mount namespace too."""
    with suppress(OSError):
        if os.path.samefile(subject.root, reader.root):
            return None
    shared = subject.shares("net", reader.path("/proc/1"))
    shared = subject.shares("net", Path("/proc/self")) if shared is None else shared
    return {True: "host's network", False: "own network", None: "yes"}[shared]


def _shm_bytes(subject: Subject) -> int | None:
    with suppress(OSError):
        if (folder := subject.path("/dev/shm")).stat().st_dev != subject.path("/dev").stat().st_dev:
            return (usage := os.statvfs(folder)).f_blocks * usage.f_frsize or None
    return None


def _device_files(subject: Subject, folder: str, pattern: str) -> list[str]:
    names = (name for name in subject.names(folder) if re.fullmatch(pattern, name))
    return [name for name in names if subject.may(f"{folder}/{name}", os.R_OK | os.W_OK) is not False]


def _docker_runtimes(reader: Reader) -> str | None:
    """Return Docker's default runtime, and `nvidia` if the toolkit that --gpus needs is installed."""
    if str(reader.root) == "/":
        docker, toolkit = (
            find_command("dockerd"),
            find_command("nvidia-container-runtime-hook") or find_command("nvidia-ctk"),
        )
    else:
        docker, toolkit = ("/" * reader.exists(f"/usr/bin/{name}") for name in ("dockerd", "nvidia-ctk"))
    try:
        settings = msgspec.json.decode(reader.peek("/etc/docker/daemon.json") or "{}", type=dict[str, object])
    except msgspec.MsgspecError:
        return None
    has_nvidia = toolkit or "nvidia" in str(settings.get("runtimes"))
    return one_line(f"{settings.get('default-runtime', 'runc')}{' nvidia' if has_nvidia else ''}") if docker else None
