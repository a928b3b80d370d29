"""Keeps the error counters of earlier runs, so that the next run can judge their growth."""

import zlib
from contextlib import suppress
from pathlib import Path

import msgspec

from nodetriage.base import state
from nodetriage.base.errors import UnsafeStateError
from nodetriage.collect.reader import Reader, Source
from nodetriage.facts.counters import EARLIER_SAMPLES, Sample

_KEPT_SECONDS = 25 * 3600  # the longest window that a profile may ask for, and the sample before it
_MAX_SAMPLES = 200


def _path(root: Path) -> Path:
    suffix = "" if str(root) == "/" else f"-{zlib.crc32(bytes(root)):08x}"
    return state.own_state_dir() / f"counters{suffix}.json"


def _load(root: Path) -> list[Sample]:
    try:
        state.check_protected(state.own_state_dir())
        return msgspec.json.decode(_path(root).read_bytes(), type=list[Sample])
    except (OSError, UnsafeStateError, msgspec.DecodeError):
        return []


def remember(root: Path, sample: Sample) -> None:
    """Store a sample. In a series of equal samples, only the first and the last are kept."""
    earlier = [each for each in _load(root) if each.time <= sample.time]
    kept = [each for each in earlier if each.time >= sample.time - _KEPT_SECONDS] or earlier[-1:]
    if len(kept) >= 2 and kept[-2].devices == kept[-1].devices == sample.devices:
        kept.pop()
    while len(kept) >= _MAX_SAMPLES:
        del kept[min(range(1, len(kept) - 1), key=lambda at: kept[at + 1].time - kept[at - 1].time)]
    with suppress(OSError, UnsafeStateError):  # a full or read-only disk must not cost the report
        state.prepare(state.own_state_dir())
        with state.atomic_file(_path(root)) as file:
            file.write(msgspec.json.encode([*kept, sample]))


def _read(reader: Reader) -> None:
    reader.append(EARLIER_SAMPLES, (msgspec.json.encode(sample).decode() for sample in _load(reader.root)))


SAMPLES = Source("samples", _read)
