"""What differs when nodetriage runs as one PyInstaller file, which unpacks itself and points the loader there."""

import os
import sys

IS_ONE_FILE = bool(getattr(sys, "frozen", False))
SUPERVISE = "--supervise"  # the file is not a Python interpreter, so it starts its own supervisor with this argument
_taken_out: dict[str, str] = {}


def restore_environment() -> None:
    """Restore the library path, so that our commands load the node's libraries. Our own loader has already read it."""
    names = [
        name for name in os.environ if name.startswith("_PYI_") or name in ("LD_LIBRARY_PATH", "LD_LIBRARY_PATH_ORIG")
    ]
    _taken_out.update({name: os.environ.pop(name) for name in names})
    if "LD_LIBRARY_PATH_ORIG" in _taken_out:
        os.environ["LD_LIBRARY_PATH"] = _taken_out["LD_LIBRARY_PATH_ORIG"]


def own_environment() -> dict[str, str]:
    """Return the environment for another process of ours, which then shares the unpacked files."""
    return os.environ | _taken_out
