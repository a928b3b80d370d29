"""Byte streams that allow peeking, count against the size limits, and keep what was read before an error."""

from collections.abc import Callable
from typing import Protocol

from msgspec import Struct

from nodetriage.base.errors import LimitError
from nodetriage.base.language import tr

MAX_LOG_BYTES = 8 * 2**30
MAX_UNPACKED_BYTES = 16 * 2**30
MAX_MEMBERS = 200_000
MAX_READ_BYTES = 64 * 2**20
# Our own margin: a million identical Xids pack about 300 to 1 with gzip, and a file of one letter 1000 to 1.
_BOMB_RATIO, _BOMB_FROM_BYTES = 500, 2**29

Progress = Callable[[str, int, int | None], None]  # a file's name, the bytes read of it, and its size


def damage(*others: type[Exception]) -> tuple[type[Exception], ...]:
    """Return the errors of a damaged file.

    `except` calls this only after an error, so plain text imports no unpacker.
    """
    import lzma
    import tarfile
    import zipfile
    import zlib

    return (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, tarfile.TarError, *others)


class Readable(Protocol):
    def read(self, size: int, /) -> bytes: ...


class Budget(Struct):
    """The size accounting of one file that the user named, with everything packed inside it."""

    packed: int = 0
    unpacked: int = 0
    members: int = 0

    def add_member(self, number: int = 1) -> None:
        self.members += number
        if self.members > MAX_MEMBERS:
            raise LimitError(tr("has more members than the limit of {max_members:,}", max_members=MAX_MEMBERS))

    def check(self, unpacked: int) -> None:
        if unpacked > MAX_UNPACKED_BYTES:
            raise LimitError(tr("unpacks to more than the limit of 16 GB"))
        if unpacked > _BOMB_FROM_BYTES and unpacked > _BOMB_RATIO * self.packed:
            raise LimitError(
                tr(
                    "unpacks to more than the limit of {bomb_ratio} times its size, as a zip bomb does",
                    bomb_ratio=_BOMB_RATIO,
                )
            )


class Stream:
    """A byte stream. After an error it reads as ended, and `problem` says why."""

    def __init__(self, source: Readable, on_read: Callable[[int], None]) -> None:
        self.problem: str | None = None
        self._source, self._on_read = source, on_read
        self._ahead = b""

    def peek(self, size: int) -> bytes:
        while len(self._ahead) < size and (more := self._fetch(min(size - len(self._ahead), 2**20))):
            self._ahead += more
        return self._ahead[:size]

    def read(self, size: int = -1, /) -> bytes:
        if not 0 <= size <= MAX_READ_BYTES:  # a tar header can ask for any amount
            raise LimitError(tr("has a header that is larger than the limit of 64 MB"))
        if not self._ahead:
            return self._fetch(size)
        taken, self._ahead = self._ahead[:size], self._ahead[size:]
        return taken + self._fetch(size - len(taken)) if len(taken) < size else taken

    def _fetch(self, size: int) -> bytes:
        """Read in pieces, since a decompressor that fails drops everything that the same call had unpacked."""
        read = getattr(self._source, "read1", self._source.read)
        pieces = []
        try:
            while size and not self.problem and (piece := read(size)):
                pieces.append(piece)
                size -= len(piece)
                self._on_read(len(piece))
        except damage() as error:
            self.problem = tr("is damaged or cut short: {getattr}", getattr=getattr(error, "strerror", None) or error)
        return b"".join(pieces)
