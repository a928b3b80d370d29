"""Strings that look random. Any of them may be a secret with no label, or the id of an account."""

import re

from nodetriage.base.patterns import lazy
from nodetriage.redact.scrambler import HEX, Scrambler
from nodetriage.redact.vocabulary import is_known

_RUN = lazy(r"\\[nt]|(?<![A-Za-z0-9])(?!0x)[A-Za-z0-9]{10,}")
_PIECE = lazy(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_NUMBER = lazy(r"\d+[A-Za-z]{0,3}")  # with its unit
_LONG = 20  # from this length on, letters of one case are enough


class Tokens:
    def __init__(self, scrambler: Scrambler) -> None:
        self._scrambler = scrambler
        self.stand_ins: dict[str, str] = {}

    def replaced(self, text: str) -> str:
        return _RUN.sub(self._stand_in, text)

    def _stand_in(self, found: re.Match[str]) -> str:
        run = found[0]
        if run not in self.stand_ins and _is_random(run) and found.string[found.start() - 1 : found.end()][:2] != "_Z":
            is_hex = not run.strip(HEX)
            self.stand_ins[run] = self._scrambler.text(run, (HEX,)) if is_hex else self._scrambler.text(run)
        return self.stand_ins.get(run, run)


def _is_random(run: str) -> bool:
    if _NUMBER.fullmatch(run) or run.startswith("\\"):
        return False
    if run.islower() or run.isupper():
        return len(run) >= _LONG and sum(map(str.isdigit, run)) > 1
    # A function's name in camel case is mostly words, even if we do not know them.
    pieces = _PIECE.findall(run)
    words = [piece for piece in pieces if (len(piece) > 2 and is_known(piece)) or (len(piece) > 4 and piece.istitle())]
    return len("".join(words)) < len("".join(pieces)) * (1 / 3 if run.isalpha() else 0.6)
