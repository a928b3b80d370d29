"""The runtimes of Docker and containerd. The rest of their files may hold passwords, and is left out."""

import json
import re
from collections.abc import Callable

from nodetriage.base.patterns import lazy
from nodetriage.capture.model import Observation, Status
from nodetriage.collect.reader import Reader, status_of
from nodetriage.facts.kubernetes import RUNTIME_PROGRAMS
from nodetriage.parse.ascend.vnpu.engines import CONTAINERD_KEY, CONTAINERD_SETTING, DOCKER_KEY, PROGRAM

_RUNTIME_TABLE = lazy(r"\s*\[.*runtime")


def _docker_runtimes(text: str) -> str:
    config = json.loads(text or "{}")
    runtimes = {name: {"path": runtime.get("path")} for name, runtime in config.get("runtimes", {}).items()}
    chosen = {key: value for key, value in config.items() if key == "default-runtime"}
    return json.dumps(chosen | {"runtimes": runtimes}, indent=2) + "\n"


def _containerd_runtimes(text: str) -> str:
    """Blank all lines but the runtime settings, keeping the line numbers."""
    lines = text.splitlines()
    return "".join(
        f"{line if _RUNTIME_TABLE.match(line) or CONTAINERD_SETTING.match(line) else ''}\n" for line in lines
    )


def _read_config(reader: Reader, key: str, keep: Callable[[str], str]) -> str:
    path = key.partition(",")[0]
    try:
        with reader.step(f"reading {path}"):
            return reader.record(Observation(key, text=keep(reader.path(path).read_text(errors="replace")))).text
    except FileNotFoundError:
        return ""
    except OSError as error:
        reader.record(Observation(key, status_of(error), reason=f"{path}: {error.strerror}"))
    except (ValueError, AttributeError):
        reader.record(Observation(key, Status.FAILED, reason=f"{path} is not valid"))
    return ""


def read(reader: Reader) -> None:
    kept = _read_config(reader, DOCKER_KEY, _docker_runtimes)
    kept += _read_config(reader, CONTAINERD_KEY, _containerd_runtimes)
    if programs := sorted(set(re.findall(rf"""["'](/[^"'\n]*{PROGRAM})["']""", kept))):
        reader.append(RUNTIME_PROGRAMS, (f"{path} is {_presence(reader, path)}" for path in programs))


def _presence(reader: Reader, path: str) -> str:
    try:
        reader.path(path).lstat()
    except OSError as error:
        # Under --root, a link on the way may lead out of it.
        linked = any(folder.is_symlink() for folder in reader.path(path).parents if status_of(error) is Status.ABSENT)
        return "missing" if status_of(error) is Status.ABSENT and not linked else "hidden"
    return "there"
