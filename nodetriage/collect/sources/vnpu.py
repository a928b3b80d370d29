"""Reads how each chip is split, through npu-smi. The caller holds the npu-smi lock."""

import time
from collections.abc import Iterator

from nodetriage.collect.reader import Reader
from nodetriage.facts.npu import Npu
from nodetriage.knowledge.vnpu import can_split

EVERY_DETAIL = "vnpu-details"  # a fix needs these details for unsplit chips too


def read(reader: Reader, chips: list[Npu]) -> list[str]:
    """Read the vNPUs, and return the queries that can wait: with no vNPU device file, they only show whole chips."""
    vnpu_files = [name for name in reader.names("/dev") if name.startswith("vdavinci")]
    reader.append("/dev/vdavinci*", vnpu_files)
    chips = [chip for chip in chips if can_split(chip.name)]
    layouts = [f"info-vnpu -i {chip.card} -c {chip.chip}" for chip in chips]
    if not (chips and (vnpu_files or reader.is_asked_for(EVERY_DETAIL))):
        return layouts
    started = time.monotonic()
    for asked, query in enumerate([*layouts, *_settings(chips)]):
        # The settings are optional, and a call that the deadline cut off would make the whole source unknown.
        if query not in layouts and reader.seconds_left < 0.5 + 2 * (time.monotonic() - started) / asked:
            break
        reader.command(["npu-smi", "info", "-t", *query.split()])
    return []


def _settings(chips: list[Npu]) -> Iterator[str]:
    yield from ("vnpu-mode", "vnpu-cfg-recover")
    yield from {chip.name: f"template-info -i {chip.card}" for chip in reversed(chips)}.values()
