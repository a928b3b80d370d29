"""Finds any of many words in one pass."""

import re
from collections.abc import Iterable


class WordSearch:
    """A search that uses ahocorasick-rs.

    Without its wheel, `re` gives the same answers about fifty times more slowly.
    """

    def __init__(self, words: Iterable[str], for_large_text: bool = False, are_few: bool = False) -> None:
        """`are_few` allows vector instructions, but then `all_in` cannot be used."""
        self.words = list(dict.fromkeys(words))
        self._encoded = [word.encode() for word in self.words]
        try:
            from ahocorasick_rs import BytesAhoCorasick, Implementation, MatchKind
        except ImportError:
            self._automaton = None
            self._any = re.compile(b"|".join(map(re.escape, self._encoded)))
        else:
            self._automaton = BytesAhoCorasick(
                self._encoded,
                matchkind=MatchKind.LeftmostFirst if are_few else MatchKind.Standard,
                implementation=Implementation.DFA if for_large_text or are_few else Implementation.NoncontiguousNFA,
            )

    def ends(self, text: bytes) -> list[int]:
        """Return the positions at which words end. If words overlap, only one may be reported."""
        if self._automaton is None:
            return [found.end() for found in self._any.finditer(text)]
        return [end for _, _, end in self._automaton.find_matches_as_indexes(text)]

    def ends_by_word(self, text: bytes) -> dict[str, list[int]]:
        ends: list[list[int]] = [[] for _ in self.words]
        if self._automaton is None:
            for found in self._any.finditer(text):
                ends[self._encoded.index(found[0])].append(found.end())
        else:
            for index, _, end in self._automaton.find_matches_as_indexes(text):
                ends[index].append(end)
        return {word: own for word, own in zip(self.words, ends, strict=True) if own}

    def all_in(self, line: str) -> set[str]:
        text = line.encode(errors="replace")
        if self._automaton is None:
            return {word for word in self.words if word in line} if self._any.search(text) else set()
        return {self.words[index] for index, _, _ in self._automaton.find_matches_as_indexes(text, True)}
