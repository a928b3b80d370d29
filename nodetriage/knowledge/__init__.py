"""What we know about hardware and software, as data files. Every entry names its source.

People edit the TOML files. `python -m tests.index` compiles those of this folder into tables.jsonl, which is
quicker to read.
"""

from functools import cache
from pathlib import Path
from typing import TypeVar

import msgspec

T = TypeVar("T")
COMPILED = Path(__file__).with_name("tables.jsonl")


@cache
def _tables() -> dict[str, bytes]:
    """Each file has two lines: its name, and its content."""
    lines = COMPILED.read_bytes().splitlines()
    return dict(zip(map(msgspec.json.decode, lines[::2]), lines[1::2], strict=True))


def load(name: str, schema: type[T]) -> T:
    return msgspec.json.decode(_tables()[name], type=schema)
