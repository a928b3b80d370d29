"""Opens gzip, xz, bzip2, zstd, zip and tar, by content and in place. Nothing is extracted, and links are skipped."""

import io
import os
import re
import stat
import sys
from collections.abc import Callable, Iterator
from importlib import import_module
from typing import IO, Any, cast

from nodetriage.base.errors import DamagedRecordingError, LimitError
from nodetriage.base.language import tr
from nodetriage.capture.model import Capture, Observation, Status
from nodetriage.inputs import sosreport
from nodetriage.inputs.streams import MAX_READ_BYTES, Budget, Readable, Stream, damage
from nodetriage.inputs.text_files import read_text, unread


class _Zstd:
    """A zstd reader that raises the same errors as the other decompressors."""

    def __init__(self, stream: Any) -> None:
        if sys.version_info >= (3, 14):
            from compression import zstd
        else:
            from backports import zstd
        self._file, self._error = zstd.ZstdFile(stream), zstd.ZstdError

    def read(self, size: int, /) -> bytes:
        try:
            return self._file.read1(size)
        except self._error as error:
            raise OSError(str(error)) from error


def _opener(module: str) -> Callable[[Any], Readable]:
    return lambda stream: import_module(module).open(stream)


_COMPRESSORS: dict[bytes, Callable[[Any], Readable]] = {
    b"\x1f\x8b": _opener("gzip"),
    b"\xfd7zXZ\0": _opener("lzma"),
    b"\x28\xb5\x2f\xfd": _Zstd,
    b"\x50\x2a\x4d\x18": _Zstd,  # pzstd begins with a frame to skip
    **{b"BZh%d1AY&SY" % level: _opener("bz2") for level in range(1, 10)},
}
_NOT_OPENED = {b"7z\xbc\xaf": "7-Zip", b"Rar!": "RAR"}
_ZIP_MAGIC = (b"PK\x03\x04", b"PK\x05\x06")
_TAR_MAGIC = slice(257, 262)
_OF_A_RECORDING = r"(?:.*/)?(?:manifest\.json|(?:data|node\d+)/\w[\w.-]*\.txt)"
_MAX_HELD = 2**27
_MAX_NESTING = 5  # a .gz log in a .tar.xz in a zip takes four


def unpack(
    name: str,
    stream: Stream,
    budget: Budget,
    seekable: IO[bytes] | None = None,
    depth: int = 0,
    written: float | None = None,
) -> Iterator[Capture | Observation]:
    head = stream.peek(_TAR_MAGIC.stop)
    compressor = next((opener for magic, opener in _COMPRESSORS.items() if head.startswith(magic)), None)
    is_zip, is_tar = head.startswith(_ZIP_MAGIC), head[_TAR_MAGIC] == b"ustar"
    if packer := next((packer for magic, packer in _NOT_OPENED.items() if head.startswith(magic)), None):
        yield unread(
            name,
            Status.FAILED,
            tr("is packed with {packer}, which nodetriage does not open; unpack it first", packer=packer),
        )
    elif not (compressor or is_zip or is_tar):
        yield read_text(name, stream, os.fstat(seekable.fileno()).st_mtime if seekable else written)
    elif depth >= _MAX_NESTING:
        yield unread(
            name,
            Status.FAILED,
            tr("is packed more often than the limit of {max_nesting} times", max_nesting=_MAX_NESTING),
        )
    elif compressor:
        yield from unpack(name, _counted(compressor(stream), budget), budget, depth=depth + 1)
    else:
        try:
            yield from _zip(name, stream, seekable, budget, depth) if is_zip else _tar(name, stream, budget, depth)
        except damage() as error:
            yield unread(name, Status.FAILED, stream.problem or tr("is damaged or cut short: {error}", error=error))
        else:
            yield from [unread(name, Status.FAILED, stream.problem)] if stream.problem else []


def _counted(source: Readable, budget: Budget) -> Stream:
    def count(size: int) -> None:
        budget.unpacked += size
        budget.check(budget.unpacked)

    return Stream(source, count)


def _tar(name: str, stream: Stream, budget: Budget, depth: int) -> Iterator[Capture | Observation]:
    """Read a tar. Possible parts of a recording are held until the end, since its manifest can come last."""
    from nodetriage.capture import recording

    held: dict[str, tuple[bytes, float]] = {}
    try:
        yield from _members(name, stream, budget, depth, held)
    except damage(LimitError):
        yield from _held(name, held, budget, depth)
        raise
    for manifest in [path for path in held if recording.is_manifest(path, held[path][0])]:
        folder = manifest.removesuffix(recording.MANIFEST)
        inside = [path for path in held if path.startswith(folder) and path.count("/", len(folder)) < 2]
        own = [path for path in inside if path == manifest or path.endswith(".txt")]
        files = {path.removeprefix(folder): held.pop(path)[0] for path in own}
        yield recording.load_members(files, f"{name}/{folder.removeprefix('./')}".rstrip("/"))
    yield from _held(name, held, budget, depth)


def _held(
    name: str, held: dict[str, tuple[bytes, float]], budget: Budget, depth: int
) -> Iterator[Capture | Observation]:
    for path, (content, written) in held.items():
        inner = Stream(io.BytesIO(content), lambda _: None)
        yield from unpack(f"{name}/{path}", inner, budget, depth=depth + 1, written=written)


def _members(
    name: str, stream: Stream, budget: Budget, depth: int, held: dict[str, tuple[bytes, float]]
) -> Iterator[Capture | Observation]:
    import tarfile

    room = _MAX_HELD
    with tarfile.open(fileobj=cast(IO[bytes], stream), mode="r|", bufsize=2**16) as archive:
        while member := archive.next():
            archive.members = []  # type: ignore[attr-defined]  # it would keep every header
            budget.add_member()
            if member.isreg() and is_wanted(member.name) and (content := archive.extractfile(member)):
                # A sparse member has holes that were never in the stream.
                inner = _counted(content, budget) if member.issparse() else Stream(content, lambda _: None)
                fits = member.size <= min(room, MAX_READ_BYTES) and member.name not in held
                if fits and re.fullmatch(_OF_A_RECORDING, member.name):
                    held[member.name], room = (inner.read(member.size), member.mtime), room - member.size
                    continue
                yield from unpack(f"{name}/{member.name}", inner, budget, depth=depth + 1, written=member.mtime)


def _zip(
    name: str, stream: Stream, seekable: IO[bytes] | None, budget: Budget, depth: int
) -> Iterator[Capture | Observation]:
    import zipfile

    from nodetriage.capture import recording

    if seekable is None:
        seekable = io.BytesIO(stream.read(MAX_READ_BYTES))
        if stream.peek(1):
            raise LimitError(
                tr("is a zip beyond the limit of 64 MB for one that is piped or packed; give it as a file")
            )
    else:
        budget.packed = seekable.seek(0, io.SEEK_END)
    seekable.seek(0)
    looks_recorded = recording.MANIFEST.encode() in seekable.read(256)
    try:
        loaded = recording.load_zip(seekable, name)
    except DamagedRecordingError:
        if looks_recorded:
            raise
        loaded = None
    if loaded:
        yield loaded
        return
    with zipfile.ZipFile(seekable) as archive:
        members = [each for each in archive.infolist() if not (each.is_dir() or stat.S_ISLNK(each.external_attr >> 16))]
        budget.add_member(len(members))
        budget.check(budget.unpacked + sum(member.file_size for member in members))
        for member in (member for member in members if is_wanted(member.filename)):
            path = f"{name}/{member.filename}"
            try:
                with archive.open(member) as content:
                    yield from unpack(path, _counted(content, budget), budget, depth=depth + 1)
            except damage(RuntimeError) as error:  # such as a password, or an unknown method
                yield unread(
                    path,
                    Status.FAILED,
                    tr("cannot be unpacked: {value}", value="it has a password" if member.flag_bits & 1 else error),
                )


def is_wanted(path: str) -> bool:
    """Whether to read a member. Skip what macOS adds, and the thousands of unrelated files in a sosreport."""
    parts = path.split("/")
    return not (parts[-1].startswith("._") or "__MACOSX" in parts or parts[-1] == ".DS_Store") and sosreport.is_wanted(
        path
    )
