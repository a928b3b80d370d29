"""Opens a Flight Recorder dump, as JSON or as a pickle, and keeps only its summary, so that memory use stays flat."""

from nodetriage.base.errors import MalformedError
from nodetriage.base.language import tr
from nodetriage.inputs.streams import MAX_READ_BYTES, Stream

_HEAD_BYTES = 2**16
_PICKLE_STARTS = (b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05")
_KEY_PAIRS = (
    (b'"profiling_name"', b'"collective_seq_id"'),
    (b'"pg_config"', b'"pg_status"'),
    (b'"pg_config"', b'"ranks"'),
)


def is_dump(stream: Stream) -> bool:
    head = stream.peek(_HEAD_BYTES)
    if head.startswith(_PICKLE_STARTS):
        return b"pg_config" in head or b"profiling_name" in head
    return head.lstrip().startswith(b"{") and any(first in head and second in head for first, second in _KEY_PAIRS)


def summary_of(name: str, stream: Stream, written: float | None) -> str:
    """Return the dump's summary as JSON. The file's name gives the rank, and its time shows how long a call waited."""
    from nodetriage.inputs.pickles import load_plain
    from nodetriage.parse.ranks.file_names import rank_in
    from nodetriage.parse.ranks.recorder_dump import decode, summarise

    if len(content := stream.peek(MAX_READ_BYTES + 1)) > MAX_READ_BYTES:
        raise MalformedError(tr("is a Flight Recorder dump larger than the limit of 64 MB"))
    dump = decode(load_plain(content) if content.startswith(_PICKLE_STARTS) else content)
    return summarise(dump, rank_in(name), written).as_json()
