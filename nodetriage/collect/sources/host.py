"""The host's identity, its kernel modules, and what loads a peer-memory module at boot."""

import os
import re
from contextlib import suppress

from nodetriage.base.patterns import lazy
from nodetriage.base.text import one_line
from nodetriage.capture.model import Observation
from nodetriage.collect.reader import Reader, Source

_CONTAINER_MARKS = (
    "/.dockerenv",
    "/run/.containerenv",
    "/run/secrets/kubernetes.io",
    "/.singularity.d",
    "/run/systemd/container",
)
_CONTAINER_VARIABLES = ("ENROOT_PID", "KUBERNETES_SERVICE_HOST", "APPTAINER_CONTAINER", "container")
_FIRST_PID_NAMESPACE = "pid:[4026531836]"  # Source: linux/proc_ns.h
# The files that NCCL accepts as proof of a peer-memory module.
_PEER_MEMORY_MARKS = (
    "/sys/module/nvidia_peermem/version",
    "/sys/kernel/mm/memory_peers/nv_mem/version",
    "/sys/kernel/mm/memory_peers/nv_mem_nc/version",
)
_NUMA_NODES = "/sys/devices/system/node"
_DRIVER_CONTAINER_MARK = "/run/nvidia/driver/usr"
_BOOT_FILES = ("/etc/modules", "/etc/rc.local", "/etc/rc.d/rc.local", "/etc/rc.modules")
_BOOT_FOLDERS = (
    "/etc/modules-load.d",
    "/usr/lib/modules-load.d",
    "/lib/modules-load.d",
    "/etc/modprobe.d",
    "/usr/lib/modprobe.d",
    "/etc/sysconfig/modules",
    "/etc/udev/rules.d",
    "/etc/init.d",
    "/etc/systemd/system/multi-user.target.wants",
    "/etc/systemd/system/sysinit.target.wants",
)
_PEER_MEMORY = lazy(r"nvidia[-_]peermem|nv_peer_mem")


def _read_host(reader: Reader) -> None:
    reader.file("/proc/sys/kernel/hostname")
    reader.file("/proc/sys/kernel/osrelease")
    options = (reader.peek("/proc/cmdline") or "").split()
    reader.append("IOMMU options", [" ".join(option for option in options if "iommu" in option)])
    reader.append("platform", _platform(reader))
    reader.append("container marks", _container_marks(reader))
    reader.append("cores", _cores(reader))


def _cores(reader: Reader) -> list[str]:
    nodes = sorted(name for name in reader.names(_NUMA_NODES) if re.fullmatch(r"node\d+", name))
    allowed = re.findall(r"^Cpus_allowed_list:\s*(\S+)", reader.peek("/proc/self/status") or "", re.MULTILINE)
    lines = [f"{name} = {reader.peek(f'{_NUMA_NODES}/{name}/cpulist') or ''}" for name in nodes]
    return lines + [f"allowed = {cores}" for cores in allowed]


def _platform(reader: Reader) -> list[str]:
    """Read the signs of a virtual machine: the firmware's names, and a flag of x86 processors."""
    lines = [
        f"{name}: {value}"
        for name in ("sys_vendor", "product_name")
        if (value := reader.peek(f"/sys/class/dmi/id/{name}"))
    ]
    with suppress(OSError), reader.path("/proc/cpuinfo").open(errors="replace") as cpus:
        flags = next((line.split() for line in cpus if line.startswith("flags")), None)
        lines += [f"CPU flags: {'hypervisor' if 'hypervisor' in flags else 'none of a guest'}"] if flags else []
    return lines


def _container_marks(reader: Reader) -> list[str]:
    marks = list(filter(reader.exists, _CONTAINER_MARKS))
    # A diskless node has an overlay for its root too, but it runs systemd.
    layered = re.search(r"^\S+ / (overlay|squashfs|fuse\S*) ", reader.peek("/proc/mounts") or "", re.MULTILINE)
    if layered and not reader.exists("/run/systemd/system"):
        marks.append(f"/ is {layered[1]}")
    if str(reader.root) == "/":
        marks += [f"{name} is set" for name in _CONTAINER_VARIABLES if name in os.environ]
        with suppress(OSError):
            marks += ["a PID namespace of its own"] * (os.readlink("/proc/self/ns/pid") != _FIRST_PID_NAMESPACE)
    return marks


def _read_modules(reader: Reader) -> None:
    reader.file("/proc/modules")
    reader.file("/sys/module/nvidia_drm/parameters/modeset")
    marks = filter(reader.exists, (*_PEER_MEMORY_MARKS, _DRIVER_CONTAINER_MARK))
    reader.append("module marks", marks)
    with reader.step("searching the boot configuration"):
        reader.record(Observation("peermem at boot", text="".join(_boot_mentions(reader))))


def _boot_mentions(reader: Reader) -> list[str]:
    """Return only the matching lines of the boot files, since boot scripts can hold secrets."""
    paths = list(_BOOT_FILES)
    for folder in _BOOT_FOLDERS:
        try:
            paths += [f"{folder}/{name}" for name in reader.names(folder)]
        except PermissionError:
            continue
    return [
        one_line(f"{path}: {line}") + "\n"
        for path in paths
        for line in (reader.peek(_inside_root(reader, path)) or "").splitlines()
        if _PEER_MEMORY.search(line)
    ]


def _inside_root(reader: Reader, path: str) -> str:
    """Resolve an enabled unit's absolute link, which must not lead out of `--root`."""
    return target if os.path.isabs(target := reader.link(path)) else path


HOST = Source("host", _read_host)
MODULES = Source("modules", _read_modules)
