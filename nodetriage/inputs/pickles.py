"""Reads a pickle that holds only dicts, lists and scalars. No class is looked up, so no code can run."""

import io
import pickle
import re
from typing import Any

from nodetriage.base.errors import MalformedError
from nodetriage.base.language import tr

_TUPLES = b"t\x85\x86\x87"
_LENGTH_BYTES = {ord(pickle.BINUNICODE): 4, ord(pickle.SHORT_BINUNICODE): 1, ord(pickle.LONG1): 1}
# The fixed-length opcodes of plain data. The loader allocates memory up to the highest index of its memo.
_PLAIN = (
    rb"(?s)(?:[hqK\x80].|[(\]})aesuN\x88\x89\x94]|M..|[jJ]....|r..[\x00-\x3f]\x00|G.{8}"
    rb"|\x8a(?:\x08.{8}|\x05.{5})){0,2000}"
)


class _Loader(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        raise pickle.UnpicklingError("it names a class")

    def persistent_load(self, items: tuple[Any, ...]) -> list[Any]:
        return list(items)


def load_plain(content: bytes) -> Any:
    """Load a pickle of plain data. Tuples come back as lists."""
    try:
        return _Loader(io.BytesIO(_checked(content))).load()
    except (pickle.UnpicklingError, EOFError, ValueError, TypeError, AttributeError, LookupError) as error:
        raise MalformedError(tr("is a damaged pickle: {error}", error=error)) from error


def _checked(content: bytes) -> bytes:
    """Check the opcodes, and turn tuples into lists: hashing a deeply nested tuple would overflow the stack."""
    plain, checked, at = re.compile(_PLAIN).match, bytearray(), 0
    while (run := plain(content, at)) and run.end() < len(content):
        start, at = at, run.end()
        opcode = content[at]
        if opcode in _TUPLES:
            at += 1
            checked += content[start:at] + pickle.BINPERSID
        elif width := _LENGTH_BYTES.get(opcode):
            at += 1 + width + int.from_bytes(content[at + 1 : at + 1 + width], "little")
            checked += content[start:at]
        elif opcode == ord(pickle.STOP):
            return bytes(checked + content[start : at + 1])
        else:
            checked += content[start:at]
            if opcode == ord(pickle.FRAME):  # only a hint, whose length no longer holds
                at += 9
            elif at == start and len(content) - at < 10:
                break
            elif at == start:
                raise MalformedError(tr("is a pickle that holds more than plain data; it was not loaded"))
    raise MalformedError(tr("is a pickle that is cut short"))
