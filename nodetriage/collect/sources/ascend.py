"""Ascend chips and their vNPUs, through npu-smi: one call at a time, the overview first."""

import fcntl
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress

from nodetriage.base.language import tr
from nodetriage.base.process import find_command
from nodetriage.capture.model import Status
from nodetriage.collect.reader import Reader, SourceError
from nodetriage.collect.sources import npu_extras, presence, vnpu
from nodetriage.facts.document import Document
from nodetriage.facts.npu import Npu
from nodetriage.parse.ascend.files import DRIVER_VERSION_PATH
from nodetriage.parse.ascend.ids import DEVICE_FILES_KEY
from nodetriage.parse.ascend.info import read_chips

_SPARE_SECONDS = 0.5


@contextmanager
def alone(reader: Reader, program: str, name: str) -> Iterator[None]:
    """Run one instance of a tool at a time. Locking the program file itself covers every user's nodetriage."""
    with ExitStack() as stack:
        with reader.step(f"waiting for another nodetriage's {name}"), suppress(OSError):
            fcntl.flock(stack.enter_context(open(program, "rb")), fcntl.LOCK_EX)
        yield


def while_time_lasts(reader: Reader, questions: Iterable[Sequence[str]], slowest: float = 0) -> Iterator[Sequence[str]]:
    """Yield queries while time lasts. A call that the deadline cut off would make the earlier answers unknown too."""
    for question in questions:
        if reader.seconds_left < _SPARE_SECONDS + 1.5 * slowest:
            return
        started = time.monotonic()
        yield question
        slowest = max(slowest, time.monotonic() - started)


def read(reader: Reader) -> None:
    if files := presence.npu_files(reader):
        reader.append(DEVICE_FILES_KEY, (f"/dev/{name}" for name in files))
    program = find_command("npu-smi")
    if program is None:
        raise SourceError(presence.NO_NPU_SMI, Status.ABSENT)
    reader.file(DRIVER_VERSION_PATH)
    with alone(reader, program, "npu-smi"):  # it must not run concurrently
        _query(reader)


def _query(reader: Reader) -> None:
    started = time.monotonic()
    overview = reader.command(["npu-smi", "info"])
    chips = read_chips(Document.of(overview))
    if not chips:
        raise SourceError(overview.reason or tr("npu-smi info printed no table of chips"))
    # The overview queries every chip, so a query for one chip takes a fraction of its time.
    pace = (time.monotonic() - started) / min(len(chips), 2)
    ailing = [chip for chip in chips if chip.health.upper() != "OK"]
    urgent = [["-t", "health", "-i", str(chip.card), "-c", str(chip.chip)] for chip in ailing]
    for question in while_time_lasts(reader, [["-m"], *urgent], pace):
        reader.command(["npu-smi", "info", *question])
    layouts = vnpu.read(reader, chips)
    for question in while_time_lasts(reader, _further(chips, ailing), pace):
        reader.command(["npu-smi", "info", *question])
    # Lost lanes have a health code, so the links that matter most were read above.
    links = [_links_of(chip) for chip in chips if chip.has_hccs_lanes and chip not in ailing]
    cards = sorted({chip.card for chip in chips} - {chip.card for chip in (chips[0], *ailing)})
    npu_extras.read(reader, [links * (len(chips) > 1), [f"board -i {card}" for card in cards], layouts])


def _links_of(chip: Npu) -> str:
    return f"hccs -i {chip.card} -c {chip.chip}"


def _further(chips: list[Npu], ailing: list[Npu]) -> Iterator[list[str]]:
    """Yield further queries, sparing most healthy cards.

    An uncorrectable ECC error would raise an alarm, and one package flashes the firmware of all cards.
    """
    for card in dict.fromkeys(chip.card for chip in ailing):
        yield ["-t", "ecc", "-i", str(card)]
    for card in dict.fromkeys(chip.card for chip in (chips[0], *ailing)):
        yield ["-t", "board", "-i", str(card)]
    if len(chips) > 1 and chips[0].family in ("910", "A2", "A3"):
        yield ["-t", "topo"]
        yield from (["-t", *_links_of(chip).split()] for chip in ailing if chip.has_hccs_lanes)
