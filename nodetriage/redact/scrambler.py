"""Keyed one-to-one maps that keep a value's shape, and map a shared prefix to a shared prefix."""

import hmac
import secrets
import string

HEX = "0123456789abcdef"
_ALPHABETS = (string.digits, string.ascii_lowercase, string.ascii_uppercase)


class Scrambler:
    def __init__(self) -> None:
        self._key = secrets.token_bytes(32)

    def _shift(self, before: str, choices: int, must_move: bool) -> int:
        drawn = int.from_bytes(hmac.digest(self._key, before.encode(errors="replace"), "sha256")[:8], "big")
        return 1 + drawn % (choices - 1) if must_move else drawn % choices

    def text(self, value: str, alphabets: tuple[str, ...] = _ALPHABETS) -> str:
        """Shift each character within its alphabet, by an amount that depends on the characters before it."""
        moved = []
        for at, character in enumerate(value):
            if alphabet := next((each for each in alphabets if character in each), None):
                shift = self._shift(value[:at], len(alphabet), must_move=at == 0)
                character = alphabet[(alphabet.index(character) + shift) % len(alphabet)]
            moved.append(character)
        return "".join(moved)

    def bits(self, value: int, width: int, first: int, last: int) -> int:
        """Scramble bits `first` to `last`, counted from the top, as Crypto-PAn does: a subnet stays a subnet."""
        mask = 0
        for at in range(first, last + 1):
            flip = self._shift(f"{width} {at} {value >> (width - at)}", 2, must_move=at == last)
            mask |= flip << (width - 1 - at)
        return value ^ mask
