"""The kernel's log and fabric manager's, reduced to the lines of error level and those with a word of the catalogue."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from importlib import import_module

from nodetriage.base.alike import traits
from nodetriage.base.language import tr
from nodetriage.base.patterns import lazy
from nodetriage.capture.model import Status
from nodetriage.collect.reader import Reader, Source, SourceError
from nodetriage.knowledge.catalogue import search

_MOST_ALIKE = 500  # a flood of one message must not hide another, nor fill the recording
_FABRIC_MANAGER_LOG = "/var/log/fabricmanager.log"
_TAIL_BYTES = 2**20
_JOURNAL_SECONDS = 3
_RECORD = lazy(r"(\d+),\d+,(\d+)[^;]*;(.*)")
_ERROR_LEVEL = 3  # KERN_ERR. A lower number is more severe, and the facility is above the lowest three bits.
_PRIORITY = lazy(r"<(\d+)>")


def _relevant(lines: Iterable[str], reader: Reader) -> list[str]:
    """Keep the relevant lines. An error keeps its `dmesg -r` priority, so a later release can judge it too."""
    from nodetriage.inputs.secrets import without_named_secrets

    alike: dict[object, list[tuple[int, str]]] = {}
    variants: Counter[bytes] = Counter()  # the number of variants of each shape
    for number, line in enumerate(lines):
        priority = _PRIORITY.match(line)
        level, text = (int(priority[1]) & 7, line[priority.end() :]) if priority else (7, line)
        if level <= _ERROR_LEVEL or search().all_in(text) or any(word in text for word in reader.log_words):
            own = traits(text.encode(errors="replace"))
            variants[own[0]] += own not in alike
            same = alike.setdefault(own if own in alike or variants[own[0]] <= _MOST_ALIKE else own[0], [])
            same.append((number, f"<{level}>{text}" if level <= _ERROR_LEVEL else text))
            del same[_MOST_ALIKE:-_MOST_ALIKE]
    kept = "\n".join(line for _, line in sorted(each for same in alike.values() for each in same))
    return without_named_secrets(kept).split("\n") if kept else []


def _ring_buffer(reader: Reader) -> Iterator[str]:
    """Yield the kernel's records, one per read of /dev/kmsg, formatted as dmesg would print them."""
    descriptor = os.open(reader.path("/dev/kmsg"), os.O_RDONLY | os.O_NONBLOCK)
    content = bytearray()
    with suppress(BlockingIOError):
        while True:
            try:
                if not (chunk := os.read(descriptor, 2**16)):
                    break
            except BrokenPipeError:  # the kernel overwrote a record before we read it
                continue
            content += chunk
    os.close(descriptor)
    for line in content.decode(errors="replace").splitlines():
        if record := _RECORD.match(line):
            stamp = f"<{record[1]}>[{int(record[2]) / 1e6:12.6f}]"
            yield from (f"{stamp} {part}" for part in record[3].split(r"\x0a") if part)
        elif not line.startswith(" "):  # written by a fix under --root, or a saved dmesg in place of the device
            yield line


def _journal(reader: Reader, boot: str) -> list[str] | None:
    place = [f"--directory={reader.path('/var/log/journal')}"] if str(reader.root) != "/" else []
    argv = ["journalctl", "-k", "-b", boot, "-q", "--no-pager", "-o", "short-monotonic", *place]
    if not (output := reader.output(argv, _JOURNAL_SECONDS)):
        return None
    # Only the journal's long formats show a priority. From the previous boot, only the Xids are wanted.
    errors = set((reader.output([*argv, "-p", "err"], _JOURNAL_SECONDS) or "").splitlines()) if boot == "0" else ()
    return _relevant((f"<{_ERROR_LEVEL}>" * (line in errors) + line for line in output.splitlines()), reader)


def _read_kernel(reader: Reader) -> None:
    reader.file("/proc/uptime")
    try:
        with reader.step("reading /dev/kmsg"):
            lines: list[str] | None = _relevant(_ring_buffer(reader), reader)
    except OSError as error:
        # Members of the adm or systemd-journal group can read the journal without root.
        output = reader.output(["dmesg", "-r"], _JOURNAL_SECONDS)
        lines = _relevant(output.splitlines(), reader) if output else _journal(reader, "0")
        if lines is None:
            why = tr("needs root") if isinstance(error, PermissionError) else tr("is not visible here")
            raise SourceError(tr("the kernel log {why}", why=why), Status.UNSUPPORTED) from error
    reader.append("kernel log", lines or [])
    # The previous boot matters only to show whether a fault has returned.
    if any("Xid" in line or "fallen off" in line for line in lines or ()):
        reader.append("kernel log of the boot before", _journal(reader, "-1") or [])


def _read_fabric_manager(reader: Reader) -> None:
    try:
        with reader.step(f"reading {_FABRIC_MANAGER_LOG}"), reader.path(_FABRIC_MANAGER_LOG).open("rb") as file:
            file.seek(max(0, os.fstat(file.fileno()).st_size - _TAIL_BYTES))
            reader.append(_FABRIC_MANAGER_LOG, _relevant(file.read().decode(errors="replace").splitlines(), reader))
    except (FileNotFoundError, PermissionError) as error:
        raise SourceError(f"{_FABRIC_MANAGER_LOG}: {error.strerror}", Status.UNSUPPORTED) from error


def _prepare() -> None:
    search()
    import_module("nodetriage.inputs.secrets")


KERNEL_LOG = Source("kernel-log", _read_kernel, pace="medium", prepare=_prepare)
FABRIC_MANAGER_LOG = Source("fabric-log", _read_fabric_manager)
