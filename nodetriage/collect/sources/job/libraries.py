"""The libraries that a job has loaded, or that its dynamic linker would find."""

import os
import re
import struct
from collections.abc import Iterator

from nodetriage.base.patterns import lazy
from nodetriage.base.text import one_line
from nodetriage.collect.reader import Reader
from nodetriage.collect.sources.job.process import Subject
from nodetriage.facts.efa import LIBFABRIC, NAMED_PLUGIN, PROVIDER
from nodetriage.parse.job.live import LIBRARIES, PROCESS

# The name that is asked for -> the file that it resolves to.
_WANTED = {
    "libcuda.so.1": r"libcuda\.so",
    "libnccl.so.2": r"libnccl\.so",
    "libibverbs.so.1": r"libibverbs\.so",
    "libmlx5.so.1": r"libmlx5[.-]",
    "libnccl-net.so": r"libnccl-net",
}
_WANTED_FOR_EFA = {NAMED_PLUGIN: r"libnccl-net-ofi", LIBFABRIC: r"libfabric\.so", PROVIDER: r"libefa[.-]"}
_SYSTEM_FOLDERS = ("/lib64", "/usr/lib64", f"/usr/lib/{os.uname().machine}-linux-gnu", "/lib", "/usr/lib")
_CACHE_MAGIC = b"glibc-ld.so.cache1.1"  # Source: glibc, dl-cache.h
_CACHE_HEADER, _CACHE_ENTRY = 48, struct.Struct("=iIIIQ")
_OFED = lazy(r"(?:MLNX_OFED_LINUX|OFED-internal)-(\d[\d.-]*\d)")


def read(reader: Reader, subject: Subject, variables: dict[str, str]) -> None:
    with reader.step("looking for the job's libraries"):
        maps = "" if subject.is_shell else subject.proc("maps")
        mapped = list(dict.fromkeys(re.findall(r" (/.*?)(?: \(deleted\))?$", maps, re.MULTILINE)))
        reader.append(PROCESS, [f"RDMA device mapped: {path}" for path in mapped if "/infiniband/uverbs" in path][:1])
        cache = _cache(subject)
        folders = [folder for folder in variables.get("LD_LIBRARY_PATH", "").split(":") if folder]
        for name, pattern in (_WANTED | (_WANTED_FOR_EFA if reader.exists("/sys/module/efa") else {})).items():
            asked = _plugin_names(variables) if name == "libnccl-net.so" else [name]
            loaded = [path for path in mapped if re.match(pattern, base := os.path.basename(path)) or base in asked]
            found = (path for each in asked for path in _candidates(each, folders, cache) if _is_file(subject, path))
            path = next(iter(loaded), None) or next(found, None)
            reader.append(LIBRARIES, [one_line(f"{name}: {_describe(subject, path, bool(loaded))}", 1000)])
        # The script is read, not run: it belongs to the job's image.
        if ofed := _OFED.search("".join(subject.lines("/usr/bin/ofed_info") or [])):
            reader.append(LIBRARIES, [f"OFED: found /usr/bin/ofed_info (version {ofed[1]})"])


def _plugin_names(variables: dict[str, str]) -> list[str]:
    """Source: NCCL, plugin/plugin_open.cc"""
    named = [name for name in variables.get("NCCL_NET_PLUGIN", "").split(",") if name]
    return [each for name in named for each in (name, f"libnccl-net-{name}.so")] or ["libnccl-net.so"]


def _is_file(subject: Subject, path: str) -> bool:
    return os.path.isfile(subject.path(path))


def _candidates(name: str, folders: list[str], cache: list[str]) -> Iterator[str]:
    """Yield the paths to try, in the search order of ld.so(8)."""
    yield from (os.path.join(folder, name) for folder in ([""] if "/" in name else folders))
    yield from (path for path in cache if os.path.basename(path) == name)
    yield from (os.path.join(folder, name) for folder in _SYSTEM_FOLDERS)


def _cache(subject: Subject) -> list[str]:
    _, magic, rest = (subject.content("/etc/ld.so.cache") or b"").partition(_CACHE_MAGIC)
    table = magic + rest
    entries = min(int.from_bytes(rest[:4], "little"), (len(table) - _CACHE_HEADER) // _CACHE_ENTRY.size)
    paths = []
    for number in range(entries):
        flags, _, start, _, _ = _CACHE_ENTRY.unpack_from(table, _CACHE_HEADER + number * _CACHE_ENTRY.size)
        if flags & 0xFF00:  # those of 32-bit x86 have no architecture bits
            paths.append(table[start : table.find(b"\0", start)].decode(errors="replace"))
    return paths


def _describe(subject: Subject, path: str | None, loaded: bool) -> str:
    if path is None:
        return "not found"
    real = path if loaded else subject.resolve(path)
    # A wheel's library has no version in its name, but the wheel's metadata beside it has.
    packages = subject.names(real.partition("/nvidia/nccl/")[0]) if "/nvidia/nccl/" in real else []
    version = re.search(r"(?:\.so\.|nvidia_nccl_cu\d+-)(\d+\.[\d.]*\d)", " ".join([real, *packages]))
    return f"{'loaded' if loaded else 'found'} {real}" + (f" (version {version[1]})" if version else "")
