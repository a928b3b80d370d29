"""Opens recordings, bundled nodes, files, folders and standard input."""

import io
import os
import stat
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import IO

from msgspec import structs

from nodetriage.base.errors import DamagedRecordingError, LimitError, UsageError
from nodetriage.base.language import ENGLISH, speaking, tr
from nodetriage.capture.model import FIXTURE_PREFIX, INPUT_PREFIX, Capture, Observation, Origin, Status
from nodetriage.inputs.archives import is_wanted, unpack
from nodetriage.inputs.secrets import without_secrets
from nodetriage.inputs.streams import Budget, Progress, Stream
from nodetriage.inputs.text_files import read_text, shown, unread

_MAX_TEXT = 2**28  # for all inputs together, after sieving, since a Capture is held in memory


@speaking(ENGLISH)  # the result may be stored
def load_inputs(names: Sequence[str], progress: Progress | None = None) -> Capture:
    """Load all inputs into one Capture. The machine that we run on is not read."""
    return _gather(item for name in dict.fromkeys(names) for item in _or_why_not(name, _open(name, progress)))


@speaking(ENGLISH)
def load_pastes(texts: Sequence[str]) -> Capture:
    streams = (Stream(io.BytesIO(text.encode(errors="replace")), lambda _: None) for text in texts)
    return _gather(read_text(f"paste {number}", stream) for number, stream in enumerate(streams, 1))


def _or_why_not(name: str, items: Iterator[Capture | Observation]) -> Iterator[Capture | Observation]:
    yield next(
        items, unread(name, Status.UNSUPPORTED, tr("holds no file to read; links and hidden files are passed over"))
    )
    yield from items


def _gather(items: Iterable[Capture | Observation]) -> Capture:
    nodes: list[Capture] = []
    files: dict[str, Observation] = {}
    size = 0
    for item in items:
        if isinstance(item, Capture):
            nodes += map(_scrubbed, [structs.replace(item, others=()), *item.others])
            continue
        if (size := size + len(item.text)) > _MAX_TEXT:
            name = item.key.removeprefix(INPUT_PREFIX)
            files[item.key] = unread(name, Status.FAILED, tr("and what follows it pass the limit of 256 MB of text"))
            break
        # An archive can hold one name twice, and a limit can be met after a part was read.
        key = item.key if files.get(item.key, item) == item else f"{item.key} ({len(files) + 1})"
        files[key] = structs.replace(item, key=key)
    base = nodes[0] if nodes else Capture(Origin("files"))
    if nodes and files and base.origin.label == "recorded":
        base = structs.replace(base, origin=structs.replace(base.origin, label="edited"))
    return structs.replace(base.updated(files.values()), others=tuple(nodes[1:]))


def _scrubbed(node: Capture) -> Capture:
    """Scrub a recording again, since the version that made it may have known fewer kinds of secret."""
    files = [seen for seen in node if seen.key.startswith(INPUT_PREFIX)]
    return node.updated(structs.replace(seen, text=without_secrets(seen.text)) for seen in files) if files else node


def _open(name: str, progress: Progress | None) -> Iterator[Capture | Observation]:
    if name.startswith(FIXTURE_PREFIX):
        from nodetriage.fixtures import load_fixture

        yield load_fixture(name.removeprefix(FIXTURE_PREFIX))
    elif name == "-":
        if not sys.stdin:
            raise UsageError(tr("standard input is closed"))
        yield from _open_stream("standard input", sys.stdin.buffer, None, progress)
    elif os.path.isdir(name):
        yield from _open_folder(Path(name), progress)
    else:
        try:
            yield from _open_file(name, progress)
        except OSError as error:
            raise UsageError(f"{name}: {error.strerror}") from error


def _open_folder(top: Path, progress: Progress | None) -> Iterator[Capture | Observation]:
    from nodetriage.capture import recording

    waiting = [top]
    while waiting:
        folder = waiting.pop()
        if recording.is_recording_folder(folder):
            yield recording.load_folder(folder, shown(str(folder)))
            continue
        try:
            entries = sorted(entry for entry in folder.iterdir() if not entry.name.startswith("."))
        except OSError as error:
            yield unread(str(folder), Status.DENIED, tr("cannot be opened: {reason}", reason=error.strerror))
            continue
        if not entries and folder == top:
            yield unread(str(folder), Status.UNSUPPORTED, tr("is an empty folder"))
        waiting += reversed([entry for entry in entries if entry.is_dir() and not entry.is_symlink()])
        # Not a device or a pipe, which could block for ever.
        for entry in (entry for entry in entries if entry.is_file() and is_wanted(str(entry.absolute()))):
            try:
                yield from _open_file(str(entry), progress)
            except OSError as error:
                yield unread(str(entry), Status.DENIED, tr("cannot be opened: {reason}", reason=error.strerror))
            except DamagedRecordingError as error:
                yield unread(str(entry), Status.FAILED, str(error).removeprefix(f"{entry}: "))


def _open_file(name: str, progress: Progress | None) -> Iterator[Capture | Observation]:
    with open(name, "rb") as file:
        info = os.fstat(file.fileno())
        yield from _open_stream(name, file, info.st_size if stat.S_ISREG(info.st_mode) else None, progress)


def _open_stream(
    name: str, file: IO[bytes], size: int | None, progress: Progress | None
) -> Iterator[Capture | Observation]:
    budget = Budget()

    def count(more: int) -> None:
        budget.packed += more
        if progress:
            progress(name, budget.packed, size)

    try:
        yield from unpack(name, Stream(file, count), budget, None if size is None else file)
    except LimitError as error:
        yield unread(name, Status.FAILED, str(error))
