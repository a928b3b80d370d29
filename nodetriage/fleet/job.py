"""Makes one Capture of a job: the recordings of its nodes, and its output."""

import os
import stat
import threading
from collections.abc import Iterator, Mapping, Sequence

from msgspec import structs

from nodetriage.base.language import ENGLISH, speaking, tr
from nodetriage.capture.model import SOURCE_PREFIX, Capture, Observation, Status
from nodetriage.fleet.locate import Located
from nodetriage.fleet.member import NOT_GATHERED
from nodetriage.inputs.streams import Stream
from nodetriage.inputs.text_files import read_text, unread
from nodetriage.parse.ranks.listing import JOB, RAS, SOURCE, line

_HOST_NAME = "/proc/sys/kernel/hostname"


def _output(path: str, owner: int | None) -> Observation:
    """Read a job's output file with care: its user chose the path, which could be a pipe or a file only we may read."""
    try:
        with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as file:
            info = os.fstat(file.fileno())
            if not stat.S_ISREG(info.st_mode) or info.st_uid != owner:
                return unread(path, Status.UNSUPPORTED, tr("is not a regular file of the job's user"))
            return read_text(path, Stream(file, lambda _: None))
    except OSError as error:
        return unread(path, Status.UNSUPPORTED, tr("cannot be opened on this machine: {reason}", reason=error.strerror))


@speaking(ENGLISH)  # the result may be stored
def outputs(job: Located, seconds: float) -> list[Observation]:
    """Read the job's output in a thread that is abandoned at the deadline, since the file system may be what hangs."""
    read: list[Observation] = []
    reader = threading.Thread(
        target=read.extend, args=[(_output(each, job.owner) for each in job.outputs)], daemon=True
    )
    reader.start()
    reader.join(seconds)
    done, late = (
        list(read),
        tr("was not read within {seconds:g} s; raise --deadline if it is merely large", seconds=seconds),
    )
    return [*done, *(unread(path, Status.FAILED, late) for path in job.outputs[len(done) :])]


def _notes(job: Located, nodes: Mapping[str, Capture]) -> Iterator[str]:
    if job.whole:
        yield line("scheduled", nodes=len(job.hosts), ended=job.ended)
    for name, node in nodes.items():
        source = node.get(SOURCE_PREFIX + NOT_GATHERED) or node.get(SOURCE_PREFIX + SOURCE)
        if source is None or source.status is not Status.OK:
            own = node.get(_HOST_NAME)
            host = (own and own.text.strip()) or name
            yield line("unread", hostname=host.partition(".")[0], reason=(source and source.reason) or "no answer")


def _answers_of_ras(node: Capture) -> int:
    return sum(seen.key.startswith(RAS) and seen.status is Status.OK for seen in node)


@speaking(ENGLISH)  # the result may be stored
def joined(job: Located, nodes: Mapping[str, Capture], files: Sequence[Observation]) -> Capture:
    # RAS describes the whole job, so one node's two answers are enough. Two nodes' answers would show the same moment
    # twice.
    asked = max(nodes.values(), key=_answers_of_ras)
    kept = []
    for name, node in nodes.items():
        own = [seen for seen in node if node is asked or not (seen.key.startswith(RAS) and seen.text)]
        own += [Observation(_HOST_NAME, text=f"{name}\n")] * bool(node.get(SOURCE_PREFIX + NOT_GATHERED))
        kept.append(Capture(node.origin, tuple(own)))
    notes = Observation(JOB, text="".join(f"{note}\n" for note in _notes(job, nodes)))
    return structs.replace(kept[0].updated([notes, *files]), others=tuple(kept[1:]))
