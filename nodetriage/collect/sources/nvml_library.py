"""Finds NVML when the dynamic linker does not know it: in a driver container, or on a host under `--root`."""

import os
from pathlib import Path

from nodetriage.collect.reader import Reader

_NAME = "libnvidia-ml.so"
# The GPU Operator's driver container, and GKE's installer. Source: NVIDIA/gpu-operator;
# GoogleCloudPlatform/container-engine-accelerators
_DRIVER_TREES = ("run/nvidia/driver/usr", "home/kubernetes/bin/nvidia")
_FOLDERS = ("lib/*-linux-gnu", "lib/*-linux-gnu/nvidia/current", "lib64", "lib/wsl/lib")


def in_driver_tree(reader: Reader) -> Path | None:
    """The library that came with the loaded module. One on the usual path can be a leftover of another version."""
    return _first(reader, _DRIVER_TREES)


def under_root(reader: Reader) -> Path | None:
    return _first(reader, ("usr",))


def _first(reader: Reader, trees: tuple[str, ...]) -> Path | None:
    # A library is code. An unpacked archive can be given as --root too, but it has nothing mounted on its /proc.
    if not os.path.ismount(reader.path("/proc")):
        return None
    words = (reader.peek("/proc/driver/nvidia/version") or "").split()
    # Try the versioned name first, since the link `.so.1` may be absolute and lead out of the tree.
    names = [f"{_NAME}.{word}" for word in words if word.replace(".", "").isdecimal() and "." in word][:1]
    found = (
        path
        for tree in trees
        for name in (*names, f"{_NAME}.1")
        for folder in _FOLDERS
        for path in sorted(reader.path(tree).glob(f"{folder}/{name}"))
        if path.is_file() and "i386" not in str(path.relative_to(reader.root))
    )
    return next(found, None)
