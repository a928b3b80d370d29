"""Host basics that end jobs: free disk space, memory error counts, and processes stuck in the driver."""

import os
import re

from nodetriage.base.patterns import lazy
from nodetriage.base.process import is_reader, read_stat
from nodetriage.collect.reader import Reader, Source
from nodetriage.facts.hardware import MEMORY_MODULES

_LOCAL_FILE_SYSTEMS = {"ext3", "ext4", "xfs", "btrfs", "zfs", "f2fs"}
_EDAC = "/sys/devices/system/edac/mc"
# Where a caller of the NVIDIA driver sleeps. Source: NVIDIA/open-gpu-kernel-modules, os-interface.c
_DRIVER_WAIT = lazy(r"nvidia|_nv\d|\bnv_|\brm_|\buvm_|os_acquire_|os_wait_|nvswitch")


def _read_disks(reader: Reader) -> None:
    """Read the free space of local file systems. A network file system can hang, and does not belong to this node."""
    table = reader.peek("/proc/1/mounts") if str(reader.root) != "/" else None
    seen = set()
    for device, path, kind, options, *_ in (
        fields for line in (table or reader.peek("/proc/mounts") or "").splitlines() if len(fields := line.split()) >= 4
    ):
        local = (
            kind in _LOCAL_FILE_SYSTEMS
            or (kind == "tmpfs" and path in ("/tmp", "/dev/shm"))
            or (kind, path) == ("overlay", "/")
        )
        path = path.replace(r"\040", " ")
        if (
            not local
            or "ro" in options.split(",")
            or (device in seen and kind != "tmpfs")
            or not reader.path(path).is_dir()
        ):
            continue
        seen.add(device)
        try:
            with reader.step(f"asking for the free space of {path}"):
                usage = os.statvfs(reader.path(path))
        except OSError:
            continue
        size, free = usage.f_blocks * usage.f_frsize, usage.f_bavail * usage.f_frsize
        reader.append("disks", [f"{size} bytes, {free} free; {usage.f_files} inodes, {usage.f_favail} free: {path}"])


def _read_memory(reader: Reader) -> None:
    for controller in reader.names(_EDAC):
        reader.attributes(_EDAC, controller, ("ce_count", "ue_count"))
    counts = (reader.peek(f"{_EDAC}/{name}/{kind}e_count") for name in reader.names(_EDAC) for kind in "cu")
    if any(count not in (None, "0") for count in counts):  # a ticket will need the module's serial number
        from nodetriage.collect.bmc_reader import part_lines

        reader.append(MEMORY_MODULES, part_lines((reader.output(MEMORY_MODULES.split(), 2) or "").splitlines()))


def _read_waiters(reader: Reader) -> None:
    reader.append("waiting in the driver", [])
    for pid in filter(str.isdecimal, reader.names("/proc")):
        folder = reader.path(f"/proc/{pid}")
        stat = read_stat(folder)
        if stat is None or stat.state != "D" or is_reader(folder):
            continue
        with reader.step(f"reading where pid {pid} waits"):
            place = reader.peek(f"/proc/{pid}/wchan") or "?"
            in_driver = stat.name == "nvidia-smi" or _DRIVER_WAIT.search(f"{place} {reader.peek(f'/proc/{pid}/stack')}")
            switches = sum(map(int, re.findall(r"ctxt_switches:\s+(\d+)", reader.peek(f"/proc/{pid}/status") or "")))
        if in_driver:
            line = f"pid {pid} started {stat.started} switches {switches} in {place}: {stat.name}"
            reader.append("waiting in the driver", [line])


DISKS = Source("disks", _read_disks)
MEMORY = Source("edac", _read_memory)
WAITERS = Source("waiters", _read_waiters)
