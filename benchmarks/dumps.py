"""`check` on the Flight Recorder dumps of a large job in which one rank never arrived."""

import json
import pickle
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks.measure import Row, run
from tests.samples.dumps import dump, steps

_RANKS, _ENTRIES, _CULPRIT = 1024, 2000, 37
_FORMATS: dict[str, Callable[[object], bytes]] = {
    "pickle": lambda value: pickle.dumps(value, 2),  # the protocol that PyTorch writes
    "JSON": lambda value: json.dumps(value, separators=(",", ":")).encode(),
}


def _check(ranks: int, encode: Callable[[object], bytes]) -> tuple[float, float]:
    """Time one check. Most files are links to the same dump, which saves disk space but no reading."""
    waiting, absent = (encode(dump(steps(_ENTRIES - 1, pending), {"0": range(ranks)})) for pending in (1, 0))
    with tempfile.TemporaryDirectory() as folder:
        first = Path(folder, "trace_0")
        first.write_bytes(waiting)
        Path(folder, f"trace_{_CULPRIT}").write_bytes(absent)
        for rank in set(range(1, ranks)) - {_CULPRIT}:
            Path(folder, f"trace_{rank}").hardlink_to(first)
        seconds, memory, text = run(sys.executable, "-m", "nodetriage", "check", "--format", "json", folder, repeats=1)
    if (blamed := [finding["ranks"] for finding in json.loads(text)["findings"]]) != [[_CULPRIT]]:
        sys.exit(f"expected rank {_CULPRIT}, got {blamed}")
    return seconds, memory


def rows() -> Iterator[Row]:
    for name, encode in _FORMATS.items():
        (quarter, _), (seconds, memory) = _check(_RANKS // 4, encode), _check(_RANKS, encode)
        what = f"{_RANKS:,} dumps as {name}"
        yield Row(f"{what}, {_ENTRIES:,} entries each: seconds", seconds, 60)
        yield Row(f"{what}: time against a quarter of them", seconds / quarter, 5, f"{seconds:.2f} s, {quarter:.2f} s")
        yield Row(f"{what}: memory in MB", memory, 200)
