"""The lines of a source, for reading and searching: from a Capture, or from a large file without loading it."""

import os
import threading
from array import array
from bisect import bisect_left
from collections.abc import Iterator
from typing import Protocol

from nodetriage.base.language import tr, translatable
from nodetriage.base.text import printable
from nodetriage.facts.document import Document, Quote
from nodetriage.inputs.decode import decode
from nodetriage.inputs.secrets import without_secrets

LONGEST_SHOWN = 4000
_CUT = translatable(" … (the rest of this line is not shown)")
_BLOCK_BYTES = 2**16
_SEARCH_BYTES = 2**22


class Lines(Protocol):
    def __len__(self) -> int: ...

    def line(self, index: int) -> tuple[int, str]:
        """Return a line's number in the source, and its text."""

    def index_of(self, quote: Quote) -> int: ...

    def find(self, text: str, start: int, step: int, stop: threading.Event) -> int | None:
        """Find the nearest line that holds `text`, ignoring case, from `start` downwards or upwards."""


class DocumentLines:
    def __init__(self, document: Document) -> None:
        self._document = document

    def __len__(self) -> int:
        lines = self._document.lines
        return max(1, len(lines) - (not lines[-1]))

    def line(self, index: int) -> tuple[int, str]:
        text = self._document.lines[index]
        return self._document.line_number(index), text[:LONGEST_SHOWN] + tr(_CUT) * (len(text) > LONGEST_SHOWN)

    def index_of(self, quote: Quote) -> int:
        return max(0, min(self._document.index_of(quote), len(self) - 1))

    def find(self, text: str, start: int, step: int, stop: threading.Event) -> int | None:
        lines, wanted = self._document.lines, text.lower()
        return next(
            (at for at in range(start, len(self) if step > 0 else -1, step) if wanted in lines[at].lower()), None
        )


class FileLines:
    """The lines of a large file. For each block of the file, it stores only how many lines end before it."""

    def __init__(self, path: str, stop: threading.Event) -> None:
        self._file = open(path, "rb", buffering=0)  # noqa: SIM115
        self._ended = array("q", [0])
        self._size, last = 0, b"\n"
        while not stop.is_set() and (block := self._read(self._size, _BLOCK_BYTES)):
            self._ended.append(self._ended[-1] + block.count(b"\n"))
            self._size, last = self._size + len(block), block[-1:]
            if len(block) < _BLOCK_BYTES:  # ignore whatever the log gains from now on
                break
        self._count = self._ended[-1] + (last != b"\n")

    def __del__(self) -> None:
        if hasattr(self, "_file"):
            self._file.close()

    def __len__(self) -> int:
        return max(1, self._count)

    def _read(self, offset: int, size: int) -> bytes:
        return os.pread(self._file.fileno(), size, offset)

    def _offset(self, index: int) -> int:
        if index <= 0 or index > self._ended[-1]:
            return 0 if index <= 0 else self._size
        block = bisect_left(self._ended, index) - 1
        content = self._read(block * _BLOCK_BYTES, _BLOCK_BYTES)
        return block * _BLOCK_BYTES + len(content) - len(content.split(b"\n", index - self._ended[block])[-1])

    def _index_at(self, offset: int) -> int:
        block = offset // _BLOCK_BYTES
        return self._ended[block] + self._read(block * _BLOCK_BYTES, offset % _BLOCK_BYTES).count(b"\n")

    def line(self, index: int) -> tuple[int, str]:
        content = self._read(self._offset(index), LONGEST_SHOWN + 1).partition(b"\n")[0]
        text = decode(content)
        return index + 1, without_secrets(printable(text.replace("\r", " "))).rstrip() + tr(_CUT) * (
            len(content) > LONGEST_SHOWN
        )

    def index_of(self, quote: Quote) -> int:
        return max(0, min(quote.line, len(self)) - 1)

    def find(self, text: str, start: int, step: int, stop: threading.Event) -> int | None:
        wanted = text.encode().lower()
        for begin, end in self._spans(start, step, len(wanted)) if 0 <= start < len(self) else ():
            if stop.is_set():
                break
            content = self._read(begin, end - begin).lower()
            if (at := content.find(wanted) if step > 0 else content.rfind(wanted)) >= 0:
                return self._index_at(begin + at)
        return None

    def _spans(self, start: int, step: int, overlap: int) -> Iterator[tuple[int, int]]:
        if step > 0:
            for begin in range(self._offset(start), self._size, _SEARCH_BYTES):
                yield begin, min(self._size, begin + _SEARCH_BYTES + overlap)
        else:
            for end in range(self._offset(start + 1), 0, -_SEARCH_BYTES):
                yield max(0, end - _SEARCH_BYTES - overlap), end
