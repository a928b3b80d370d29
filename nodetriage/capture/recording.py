"""Saves and loads a Capture as a zip, or a folder, of plain files and a manifest."""

import io
import re
from collections.abc import Callable
from pathlib import Path
from typing import IO

import msgspec
from msgspec import Struct, structs

from nodetriage import __version__
from nodetriage.base.errors import DamagedRecordingError, UsageError
from nodetriage.base.language import tr
from nodetriage.capture.model import Capture, Observation, Origin, Status, StuckCall

FORMAT = 1
MANIFEST = "manifest.json"
MAX_FILE_BYTES = 64 * 2**20
MAX_TOTAL_BYTES = 2**30  # a Capture is held in memory
_KIND = "nodetriage-recording"


class _Header(Struct):
    kind: str
    format: int


class _Entry(Struct, omit_defaults=True):
    key: str
    status: Status
    file: str | None = None
    exit_code: int | None = None
    reason: str | None = None
    stuck: StuckCall | None = None


class _Other(Struct):
    origin: Origin
    observations: list[_Entry]


class _Manifest(_Header, omit_defaults=True):
    written_by: str
    origin: Origin
    observations: list[_Entry]
    others: list[_Other] = []  # the other nodes of a job


def members(capture: Capture) -> dict[str, bytes]:
    """Return a recording's files by name, with the manifest first."""
    files: dict[str, bytes] = {}

    def listed(node: Capture, folder: str) -> tuple[Origin, list[_Entry]]:
        entries = []
        for seen in node:
            name = _unused_name(folder, seen.key, files) if seen.text else None
            if name:
                files[name] = seen.text.encode(errors="replace")
            entries.append(_Entry(seen.key, seen.status, name, seen.exit_code, seen.reason, seen.stuck))
        return _as_recorded(node.origin), entries

    first = listed(capture, "data")
    others = [_Other(*listed(node, f"node{number}")) for number, node in enumerate(capture.others, 2)]
    manifest = _Manifest(_KIND, FORMAT, __version__, *first, others)
    return {MANIFEST: msgspec.json.format(msgspec.json.encode(manifest), indent=1) + b"\n", **files}


def _as_recorded(origin: Origin) -> Origin:
    """Relabel a live origin, so that a file is never mistaken for the running node."""
    return structs.replace(origin, label="recorded") if origin.label == "live" else origin


def _unused_name(folder: str, key: str, taken: dict[str, bytes]) -> str:
    stem = re.sub(r"[^A-Za-z0-9_]+", "-", key).strip("-")[-100:].lower()
    name, copy = f"{folder}/{stem}.txt", 1
    while name in taken:
        copy += 1
        name = f"{folder}/{stem}.{copy}.txt"
    return name


def save(capture: Capture, path: Path) -> None:
    """Write a zip that only its owner can read. An interrupted write leaves `path` as it was."""
    from nodetriage.base.state import atomic_file

    with atomic_file(path) as file:
        write(capture, file)


def write(capture: Capture, file: IO[bytes]) -> None:
    import zipfile

    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members(capture).items():
            archive.writestr(name, content)


def is_recording_folder(folder: Path) -> bool:
    try:
        with (folder / MANIFEST).open("rb") as file:
            return _KIND.encode() in file.read(4096)
    except OSError:
        return False


def load_folder(folder: Path, name: str) -> Capture:
    def open_member(member: str) -> IO[bytes]:
        path = (folder / member).resolve()
        if not path.is_relative_to(folder.resolve()) or not path.is_file():
            raise KeyError(member)
        return path.open("rb")

    return _load(open_member, name)


def is_manifest(path: str, content: bytes) -> bool:
    return path.split("/")[-1] == MANIFEST and _KIND.encode() in content[:4096]


def load_members(files: dict[str, bytes], name: str) -> Capture:
    return _load(lambda member: io.BytesIO(files[member]), name)


def load_zip(file: IO[bytes], name: str) -> Capture | None:
    """Load a recording, or return None for a valid zip that is not a recording."""
    import zipfile
    import zlib

    try:
        with zipfile.ZipFile(file) as archive:
            # A recording that was unpacked and zipped again has a folder name before each file.
            found = [member for member in archive.namelist() if member.split("/")[-1] == MANIFEST]
            prefix = min(found, key=len, default="").removesuffix(MANIFEST)
            if not found or _KIND.encode() not in archive.open(prefix + MANIFEST).read(4096):
                return None
            return _load(lambda member: archive.open(prefix + member), name)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, OSError) as error:
        raise DamagedRecordingError(
            tr(
                "{name}: this recording is damaged or cut short ({error}). Copy or record it again.",
                name=name,
                error=error,
            )
        ) from error


def _load(open_member: Callable[[str], IO[bytes]], name: str) -> Capture:
    total = 0

    def read(member: str) -> bytes:
        nonlocal total
        try:
            with open_member(member) as file:
                content = file.read(MAX_FILE_BYTES + 1)
        except (KeyError, OSError, ValueError) as error:
            raise DamagedRecordingError(
                tr("{name}: this recording is damaged: it lacks {member}", name=name, member=member)
            ) from error
        total += len(content)
        if len(content) > MAX_FILE_BYTES or total > MAX_TOTAL_BYTES:
            raise UsageError(
                tr(
                    "{name}: {member} exceeds the limit of 64 MB per file or 1 GB per recording",
                    name=name,
                    member=member,
                )
            )
        return content

    def node(listed: _Manifest | _Other) -> Capture:
        observations = (
            Observation(
                entry.key,
                entry.status,
                read(entry.file).decode(errors="replace") if entry.file else "",
                entry.exit_code,
                entry.reason,
                entry.stuck,
            )
            for entry in listed.observations
        )
        return Capture(_as_recorded(listed.origin), tuple(observations))

    manifest = _decode_manifest(read(MANIFEST), name)
    return structs.replace(node(manifest), containers=(name,), others=tuple(map(node, manifest.others)))


def _decode_manifest(content: bytes, name: str) -> _Manifest:
    content = content.removeprefix(b"\xef\xbb\xbf")
    try:
        found = msgspec.json.decode(content, type=_Header).format
        if found > FORMAT:
            raise UsageError(
                tr(
                    "{name}: this recording has format {found}, and nodetriage {version} reads up to {format}. "
                    "Upgrade nodetriage.",
                    name=name,
                    found=found,
                    version=__version__,
                    format=FORMAT,
                )
            )
        return msgspec.json.decode(content, type=_Manifest)
    except (msgspec.DecodeError, RecursionError, UnicodeDecodeError) as error:
        raise DamagedRecordingError(
            tr("{name}: this recording is damaged: {manifest}: {error}", name=name, manifest=MANIFEST, error=error)
        ) from error
