"""Reads the Flight Recorder dumps that the ranks have already written. It never triggers a dump."""

import os
import stat
from contextlib import suppress

from msgspec import structs

from nodetriage.collect.reader import Reader
from nodetriage.collect.sources.job.process import Subject
from nodetriage.collect.sources.ranks.processes import Process
from nodetriage.inputs.dumps import is_dump
from nodetriage.inputs.streams import Stream
from nodetriage.inputs.text_files import read_text
from nodetriage.parse.ranks.listing import DUMP

_PREFIX_VARIABLES = ("TORCH_FR_DUMP_TEMP_FILE", "TORCH_NCCL_DEBUG_INFO_TEMP_FILE")


def _prefixes(variables: dict[str, str]) -> list[str]:
    """Return the possible path prefixes of dumps. The default has changed between releases of PyTorch."""
    if named := [variables[name] for name in _PREFIX_VARIABLES if variables.get(name)]:
        return named[:1]
    cache = variables.get("XDG_CACHE_HOME") or f"{variables.get('HOME', '')}/.cache"
    return [f"{cache}/torch/comm_lib_trace_rank_", f"{cache}/torch/nccl_trace_rank_", "/tmp/nccl_trace_rank_"]


def _boot_time(reader: Reader) -> float | None:
    lines = (reader.peek("/proc/stat") or "").splitlines()
    return next((float(line.split()[1]) for line in lines if line.startswith("btime ")), None)


def read(reader: Reader, ranks: list[Process]) -> None:
    if (booted := _boot_time(reader)) is None:
        return
    for process in ranks:
        subject = Subject(process.folder, process.folder / "root", is_shell=False)
        started = booted + process.stat.started / os.sysconf("SC_CLK_TCK")
        for path in (f"{prefix}{process.number}" for prefix in _prefixes(process.variables)):
            with reader.step(f"reading {path}"), suppress(OSError):
                # The job chooses the path, so it could name a pipe, or a file that only we may read.
                with open(os.open(subject.path(path), os.O_RDONLY | os.O_NONBLOCK), "rb") as file:
                    info = os.fstat(file.fileno())
                    is_own = stat.S_ISREG(info.st_mode) and str(info.st_uid) in subject.status("Uid")
                    if not is_own or info.st_mtime < started:  # left by an earlier job
                        continue
                    if not is_dump(stream := Stream(file, lambda _: None)):
                        continue
                    seen = read_text(f"trace_{process.number}", stream, info.st_mtime)
                reader.record(structs.replace(seen, key=f"{DUMP}{process.number}"))
                break
