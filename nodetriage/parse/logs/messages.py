"""Splits a line into the messages that several ranks wrote into it."""

from collections.abc import Iterator

from msgspec import Struct

from nodetriage.base.patterns import lazy

# The host name is read backwards from here, which keeps the search linear.
_HEADER = lazy(r":(\d{1,9}):\d{1,9} +\[-?\d{1,4}\] ")
_HOST_REVERSED = lazy(r"[\w.-]{1,253}")
_MANY_LINES = 30


class Message(Struct, frozen=True):
    text: str
    start: int  # its position in the line
    host: str = ""
    pid: str = ""
    torn: bool = False  # another rank's message cut in, so its end may be missing or be that rank's host name


def messages(line: str) -> Iterator[Message]:
    """Yield each message. Any text before NCCL's first `host:pid:tid [gpu]` is yielded first, with no host."""
    start, host, pid = 0, "", ""
    for header in _HEADER.finditer(line):
        name = _HOST_REVERSED.match(line[max(start, header.start() - 253) : header.start()][::-1])
        if line[start : header.start()].strip():
            yield Message(line[start : header.start()], start, host, pid, torn=True)
        start, host, pid = header.end(), name[0][::-1] if name else "", header[1]
    yield Message(line[start:], start, host, pid)


def distinct_hosts(counts: dict[str, int]) -> list[str]:
    """Return the real host names. Interleaved lines garble names, so the most frequent spelling is kept."""
    rare = 1 if max(counts.values(), default=0) >= _MANY_LINES else 0
    kept: set[str] = set()
    endings: set[str] = set()
    for name in sorted(counts, key=lambda name: -counts[name]):
        own = {name[cut:] for cut in range(len(name))}
        if name and counts[name] > rare and name not in endings and kept.isdisjoint(own):
            kept.add(name)
            endings |= own
    return [name for name in counts if name in kept]
