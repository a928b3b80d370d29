"""One file's text: whole if it is small or structured, and otherwise through the sieve."""

import codecs
import os
import re
from collections.abc import Iterator
from itertools import zip_longest

from nodetriage.base.errors import LimitError, MalformedError
from nodetriage.base.language import tr
from nodetriage.base.patterns import lazy
from nodetriage.capture.model import INPUT_PREFIX, Observation, Status
from nodetriage.facts.document import skip_mark
from nodetriage.inputs import dumps, sosreport
from nodetriage.inputs.decode import decode, encoding_of, is_binary
from nodetriage.inputs.exports.entry import HEAD
from nodetriage.inputs.exports.unwrap import Layers
from nodetriage.inputs.secrets import without_secrets
from nodetriage.inputs.streams import MAX_LOG_BYTES, MAX_READ_BYTES, Stream

_WHOLE_BYTES = 2**20
_CHUNK_BYTES = 2**22
_LINE_END = re.compile(rb"\r+\n?")
_SAMPLE_CHARACTERS = 2**17  # how much of a large text is needed to find the layers around it
# `journalctl -o export` gives a text of several lines its length in eight bytes, in place of the equals sign.
_COUNTED_FIELD = rb"(?s)\n([A-Z_][A-Z0-9_]*)\n...\0{5}"
_HIGH_BYTES = bytes(range(128, 256))
# XML, JSON and manifests cannot be judged line by line. A log can begin like one, but does not go on like one.
_STRUCTURES = (
    (lazy(r"\s*<"), lazy(r"\s*<")),
    (lazy(r"\s*(?:\[\s*[\[{\"]|\{(?![^\n]*\}\r?\n))"), lazy(r'\s*(?:[{}\]"]|\[\s*(?:$|[\[{"\]])|-?[\d.]+,?$)')),
    (lazy(r"\s*(?:---\s*)?(?:apiVersion|kind|items):"), lazy(r"\s|- |---|[\w./-]+:(?: |$)")),
    (lazy(r"\s*(?:timestamp|index|name|uuid|pci\.bus_id), [a-z]"), lazy(r".*, ")),
)
_STRUCTURED_SHARE = 0.9


def _is_structured(head: str) -> bool:
    lines = [line for line in head.splitlines() if line.strip()]
    return any(
        start.match(head) and sum(map(bool, map(line.match, lines))) >= _STRUCTURED_SHARE * len(lines)
        for start, line in _STRUCTURES
    )


def read_text(name: str, stream: Stream, written: float | None = None) -> Observation:
    """Read one file into an observation. `written` is the file's time, if known."""
    if dumps.is_dump(stream):
        try:
            return Observation(INPUT_PREFIX + shown(name), text=dumps.summary_of(name, stream, written))
        except MalformedError as error:
            return unread(name, Status.FAILED, stream.problem or str(error))
    head = stream.peek(_WHOLE_BYTES + 1)
    is_large = len(head) > _WHOLE_BYTES
    # A sample that ends inside a character would look like another encoding.
    sample = head[:_WHOLE_BYTES].rstrip(_HIGH_BYTES) if is_large else head
    text, problem = decode(_uncounted(sample) if head.startswith(b"__CURSOR=") else sample), None
    if is_binary(text):
        return unread(name, Status.UNSUPPORTED, tr("is a binary file"))
    layers = _layers_of(text[:_SAMPLE_CHARACTERS], is_whole=False) if is_large else None
    is_structured = is_large and not layers and _is_structured(text)
    if is_structured and len(content := stream.peek(MAX_READ_BYTES + 1)) <= MAX_READ_BYTES:
        text = decode(content)
    elif is_large:
        text, problem = _sieved(stream, "utf_8" if head.startswith(b"__CURSOR=") else encoding_of(sample), layers)
        too_large = tr("is a structured file larger than the limit of 64 MB; it was only searched for errors")
        problem = problem or (too_large if is_structured else None)
    problem = problem or stream.problem
    if not text.strip():
        return unread(name, Status.FAILED if problem else Status.UNSUPPORTED, problem or tr("is empty"))
    text = text if "\n" in text else text.replace("\r", "\n")  # as a terminal pastes it
    if not is_large and (layers := _layers_of(text, is_whole=True)):
        text = layers.whole()
    if prompt := sosreport.prompt_for(name):
        text = f"{prompt}\n{skip_mark(1)}\n{text}"
    text = _scrubbed(text) if layers else without_secrets(text)
    return Observation(INPUT_PREFIX + shown(name), Status.FAILED if problem else Status.OK, text, reason=problem)


def _scrubbed(text: str) -> str:
    """Scrub secrets with an export's time and host set aside, since some secrets are known by how their line begins."""
    lines = text.split("\n")
    heads = [found[0] if (found := HEAD.match(line)) else "" for line in lines]
    messages = without_secrets("\n".join(line[len(head) :] for head, line in zip(heads, lines, strict=True)))
    return "\n".join(head + line for head, line in zip_longest(heads, messages.split("\n"), fillvalue=""))


def _uncounted(content: bytes) -> bytes:
    return re.sub(_COUNTED_FIELD, rb"\n\1=", content)


def _layers_of(text: str, is_whole: bool) -> Layers:
    return Layers(re.sub(r"\r+\n?", "\n", text) if "\r" in text else text, is_whole)


def _sieved(stream: Stream, encoding: str, layers: Layers | None) -> tuple[str, str | None]:
    """Sieve a large text. If a limit is hit, the part before it is still judged."""
    from nodetriage.inputs.sieve import Sieve
    from nodetriage.parse.builtin import PARSERS

    sieve, problem = Sieve(PARSERS), None
    try:
        chunks = _chunks(stream, encoding)
        for chunk in layers.pieces(chunks) if layers else chunks:
            sieve.feed(chunk, is_last=False)
    except LimitError as error:
        problem = str(error)
    sieve.feed(b"", is_last=True)
    return sieve.result(layers.renumbered if layers else None).decode(errors="replace").removeprefix("\ufeff"), problem


def _chunks(stream: Stream, encoding: str) -> Iterator[bytes]:
    """Yield UTF-8 chunks with every line ending in a newline. A progress bar ends its lines with a carriage return."""
    decoder = codecs.getincrementaldecoder(encoding)(errors="replace")
    total, held, is_counted = 0, b"", stream.peek(9) == b"__CURSOR="
    while piece := stream.read(_CHUNK_BYTES):
        if (total := total + len(piece)) > MAX_LOG_BYTES:
            raise LimitError(tr("is larger than the limit of 8 GB; the rest was not read"))
        piece = _uncounted(piece) if is_counted else piece
        piece = piece if encoding == "utf_8" else decoder.decode(piece).encode(errors="replace")
        chunk = held + (piece.replace(b"\0", b"") if b"\0" in piece else piece)
        if b"\r" in chunk:
            whole = chunk.rstrip(b"\r")  # its newline may be in the next piece
            chunk, held = _LINE_END.sub(b"\n", whole.replace(b"\r\n", b"\n")), chunk[len(whole) :][:1]
        yield chunk


def shown(path: str) -> str:
    return os.fsencode(path).decode(errors="backslashreplace")


def unread(path: str, status: Status, reason: str) -> Observation:
    return Observation(INPUT_PREFIX + shown(path), status, reason=reason)
