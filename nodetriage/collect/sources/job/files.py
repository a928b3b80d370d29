"""The files and folders that a job's variables name."""

import os
import re
from collections.abc import Callable
from contextlib import suppress

from nodetriage.base.text import one_line
from nodetriage.collect.reader import Reader
from nodetriage.collect.sources.job.process import Subject
from nodetriage.facts.job import PathState
from nodetriage.parse.job.hostfile import HOST
from nodetriage.parse.job.live import HOSTFILE, PATHS

_HOSTFILE, _AGENT = "OMPI_MCA_orte_default_hostfile", "OMPI_MCA_plm_rsh_agent"


def read(reader: Reader, subject: Subject, variables: dict[str, str]) -> None:
    judges: dict[str, Callable[[Subject, str], PathState | None]] = {
        "TENSORBOARD_LOG_PATH": _creatable,
        "NCCL_DEBUG_FILE": _log_file,
        "NCCL_CONF_FILE": _present,
        "NCCL_TOPO_FILE": _present,
        "NCCL_GRAPH_FILE": _present,
        "RANK_TABLE_FILE": _present,
        _HOSTFILE: _present,
        _AGENT: lambda subject, value: _program(subject, value, variables.get("PATH", os.defpath)),
    }
    for name, judge in judges.items():
        if (value := variables.get(name)) and "://" not in value and value != "none":
            with reader.step(f"looking at {name}"), suppress(OSError):
                if state := judge(subject, value):
                    reader.append(PATHS, [one_line(f"{name}: {value}") + f" is {state}"])
    with reader.step("reading the hostfile"):
        if variables.get(_HOSTFILE) and (lines := subject.lines(variables[_HOSTFILE])) is not None:
            reader.append(HOSTFILE, map(_host_line, lines))


def _host_line(line: str) -> str:
    """Keep a line only if it is clearly a hostfile's, since the job could name any file."""
    line = line.partition("#")[0].strip()
    return line if re.match(rf"{HOST}\s+slot", line) else "a-host-without-slots" * bool(line)


def _exists(subject: Subject, path: str) -> bool:
    """Unlike os.path.exists, this raises on denied access: a file that is hidden from us is not missing."""
    try:
        return bool(subject.path(path).stat())
    except (FileNotFoundError, NotADirectoryError):
        return False


def _present(subject: Subject, path: str) -> PathState:
    return "present" if _exists(subject, path) else "missing"


def _writable(subject: Subject, folder: str) -> PathState | None:
    allowed = subject.path(folder).is_dir() and subject.may(folder, os.W_OK | os.X_OK)
    return None if allowed is None else "writable" if allowed else "read-only"


def _creatable(subject: Subject, path: str) -> PathState | None:
    folder = subject.resolve(path)
    while not _exists(subject, folder):
        folder = os.path.dirname(folder)
    return _writable(subject, folder)


def _log_file(subject: Subject, path: str) -> PathState | None:
    folder = os.path.dirname(path)
    if "%" in folder or path.startswith(("/dev/", "/proc/", "~")):
        return None
    if _exists(subject, path):
        return "read-only" if subject.may(path, os.W_OK) is False else "writable"
    return _writable(subject, folder) if _exists(subject, folder) else "missing"


def _program(subject: Subject, value: str, search_path: str) -> PathState:
    programs = [agent.split()[0] for agent in value.split(":") if agent.strip()]
    paths = [
        os.path.join(folder, program)
        for program in programs
        for folder in ([""] if "/" in program else search_path.split(":"))
    ]
    found = [path for path in paths if _exists(subject, path)]
    if not found:
        return "missing"
    return "executable" if any(subject.may(path, os.X_OK) is not False for path in found) else "not executable"
