"""Decodes bytes to text, in the encodings that people really use."""

from charset_normalizer import from_bytes

from nodetriage.base.patterns import lazy

# UTF-16 without a byte order mark is left out, or the library would mistake coloured ASCII for it. Such a file reads
# well once its zeros are dropped.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "gb18030", "cp1252"]
_CONTROL = lazy(r"[\x01-\x06\x0b\x0e-\x1a\x1c-\x1f]")


def encoding_of(content: bytes) -> str:
    best = from_bytes(content, cp_isolation=_ENCODINGS, preemptive_behaviour=False).best()
    return best.encoding if best else "utf_8"


def decode(content: bytes) -> str:
    """Decode a file and drop zero bytes, a run of which a crash can leave in a log."""
    return content.decode(encoding_of(content), errors="replace").removeprefix("\ufeff").replace("\0", "")


def is_binary(text: str) -> bool:
    return len(_CONTROL.findall(text, 0, 8192)) > min(len(text), 8192) / 20
