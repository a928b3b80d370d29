"""The processes that hold GPUs or NPUs, found by their open device files: the vendors' lists miss some."""

import os
import pwd
import re
import stat
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import structs

from nodetriage.base.language import tr
from nodetriage.base.patterns import lazy
from nodetriage.base.process import Stat, is_reader, read_stat
from nodetriage.base.text import count, one_line
from nodetriage.capture.model import Status
from nodetriage.collect.reader import Reader, SourceError
from nodetriage.facts.host import Holder

_NVIDIA_MAJOR = 195
_FIRST_CONTROL_MINOR = 254  # nvidia-modeset and nvidiactl
_GPU_FILE = lazy(r"/dev/nvidia(\d+)(?: \(deleted\))?$")
_NPU_DEVICE = lazy(r"v?davinci\d+")
# The runtime closes /dev/davinciN at once and works through the shared files. Source: hicann/driver, uda_dev_access.
_NPU_FILE = lazy(r"/dev/(v?davinci\d+|davinci_manager|devmm_svm)(?: \(deleted\))?$")
_SLUID_GROUP = lazy(r"slurmstepd\.scope/s[0-9A-Z]{13}\b")  # Source: cgroup.conf(5), CgroupJobIdPaths
_SCRIPT = lazy(r"[\w./-]+\.(py|sh|jl|R)")


def read(reader: Reader) -> None:
    hidden = 0
    reader.append("GPU holders", [])
    npu_names = _npu_names(reader)
    containers: set[str | None] = set()
    for pid in sorted(filter(str.isdecimal, reader.names("/proc")), key=int):
        folder = reader.path(f"/proc/{pid}")
        try:
            with reader.step(f"listing the open files of pid {pid}"):
                holder = _holder(reader, folder, npu_names, containers)
        except PermissionError:
            hidden += 1
        except (FileNotFoundError, ProcessLookupError):
            continue
        else:
            if holder:
                reader.append("GPU holders", [msgspec.json.encode(holder).decode()])
    if hidden:
        whose = count(hidden, "process", "processes")
        raise SourceError(tr("the open files of {whose} are hidden; root would show them", whose=whose), Status.DENIED)


def _holder(
    reader: Reader, folder: Path, npu_names: dict[int, str] | None, containers: set[str | None]
) -> Holder | None:
    """Describe a process that holds a device. For a container with an idle NPU, its first process stands for all."""
    files = dict(_open_files(folder))
    named = ((link, _GPU_FILE.search(target)) for link, target in files.items())
    minors = {_minor(link, int(name[1])) for link, name in named if name}
    gpus = tuple(sorted(minor for minor in minors if minor < _FIRST_CONTROL_MINOR))
    named = ((link, _NPU_FILE.search(target)) for link, target in files.items())
    npu_files = tuple(sorted({_host_name(link, name[1], npu_names) for link, name in named if name}))
    in_reach, given = None, False
    container = _container(reader, folder) if npu_names is not None else None
    if npu_files or (container and container not in containers):
        in_reach, confined = _npus_in_reach(folder, npu_names)
        given = bool(container and confined and in_reach)
        containers |= {container} if given else set()
    holder = _describe(reader, folder, gpus) if gpus or npu_files or given else None
    return holder and structs.replace(holder, npu_files=npu_files, npus_in_reach=in_reach, npus_given=given)


def _open_files(folder: Path) -> Iterator[tuple[Path, str]]:
    for link in (folder / "fd").iterdir():
        with suppress(FileNotFoundError):
            yield link, os.readlink(link)


def _device_number(path: Path) -> int | None:
    try:
        info = path.stat()
    except OSError:
        return None
    return info.st_rdev if stat.S_ISCHR(info.st_mode) else None


def _npu_names(reader: Reader) -> dict[int, str] | None:
    """The host's name of each chip and vNPU, by device number. None on a node without any."""
    names = list(filter(_NPU_DEVICE.fullmatch, reader.names("/dev")))
    numbers = {name: _device_number(reader.path(f"/dev/{name}")) for name in names}
    return {number: name for name, number in numbers.items() if number is not None} if names else None


def _host_name(path: Path, name: str, npu_names: dict[int, str] | None) -> str:
    """Return the host's name for a device, which a container may know by another name."""
    number = _device_number(path)
    return name if number is None else (npu_names or {}).get(number, name)


def _npus_in_reach(folder: Path, npu_names: dict[int, str] | None) -> tuple[tuple[str, ...] | None, bool]:
    """Return the NPUs in a process's /dev, and whether that is only a selection of the host's devices.

    A privileged container has all of the host's devices, including the kernel log.
    """
    devices = folder / "root/dev"
    try:
        names = os.listdir(devices)
    except OSError:
        return None, False
    found = {_host_name(devices / name, name, npu_names) for name in filter(_NPU_DEVICE.fullmatch, names)}
    return tuple(sorted(found)), "kmsg" not in names


def _container(reader: Reader, folder: Path) -> str | None:
    found = re.search(r"[/-]([0-9a-f]{12})[0-9a-f]{52}\b", reader.peek(f"/proc/{folder.name}/cgroup") or "")
    return found[1] if found else None


def _minor(link: Path, in_name: int) -> int:
    """Return a device's real minor number, since a container may name it with another."""
    number = _device_number(link)
    return os.minor(number) if number is not None and os.major(number) == _NVIDIA_MAJOR else in_name


def _describe(reader: Reader, folder: Path, minors: tuple[int, ...]) -> Holder | None:
    own = read_stat(folder)
    if own is None:
        if (folder / "fd").exists():
            raise SourceError(tr("pid {name} holds a device, but cannot be identified", name=folder.name))
        return None
    if is_reader(folder):
        return None
    groups = reader.peek(f"/proc/{folder.name}/cgroup") or ""
    unit = re.search(r"/system\.slice/([\w@.-]+\.service)$", groups, re.MULTILINE)
    return Holder(
        int(folder.name),
        own.started,
        one_line(own.name),
        _user(reader, folder),
        _command(reader, folder, own),
        minors,
        unit[1] if unit else None,
        _container(reader, folder),
        _slurm_job(reader, folder, own, groups),
    )


def _slurm_job(reader: Reader, folder: Path, own: Stat, groups: str) -> str | None:
    """Find a process's Slurm job.

    From 26.05 on, the cgroup is named by SLUID, so only the environment has the number.
    """
    job = re.search(r"/job_(\d+)", groups)
    # Reading environ would block as long as the process does.
    if not job and _SLUID_GROUP.search(groups) and own.state != "D":
        job = re.search(r"(?:^|\0)SLURM_JOB_ID=(\d+)", reader.peek(f"/proc/{folder.name}/environ") or "")
    return job[1] if job else None


def _user(reader: Reader, folder: Path) -> str:
    listed = re.search(r"^Uid:\s+(\d+)", reader.peek(f"/proc/{folder.name}/status") or "", re.MULTILINE)
    uid = int(listed[1]) if listed else folder.stat().st_uid
    try:
        return one_line(pwd.getpwuid(uid).pw_name)
    except KeyError:
        return str(uid)


def _command(reader: Reader, folder: Path, own: Stat) -> str:
    """The program and its script. Other arguments can hold tokens, and never reach a recording."""
    if own.state == "D":  # reading cmdline would block as long as the process does
        return one_line(own.name)
    program, *arguments = (reader.peek(f"/proc/{folder.name}/cmdline") or own.name).split("\0")
    scripts = [argument for argument in arguments if _SCRIPT.fullmatch(argument)]
    return one_line(" ".join([program.partition(" ")[0] or own.name, *scripts[:1]]), 120)
