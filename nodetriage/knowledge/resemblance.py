"""Finds the known message that an unknown one resembles. Programs reword their errors from release to release."""

import math
from collections import Counter
from functools import cache

from nodetriage.base.patterns import lazy
from nodetriage.knowledge.catalogue import bundled_files
from nodetriage.knowledge.signature import Signature

_PATH = lazy(r"(?<!\S)[^\s/]*/[^\s/]*/\S*")
_WORD = lazy(r"[A-Z]{2,}(?![a-z])|[A-Za-z][a-z]{2,}")
_STEM = 6  # letters
# On 250 reports of the casebook, matched against the catalogue from before them, 8 of 11 matches above this score had
# the right remedy, and 2 of 8 in the next 0.1 below it.
_CLOSE = 0.65
_SHARED_WORDS = 3


def _words(text: str) -> frozenset[str]:
    return frozenset(word.lower()[:_STEM] for word in _WORD.findall(_PATH.sub(" ", text[:1000])))


@cache
def _examples() -> tuple[list[tuple[frozenset[str], Signature]], Counter[str]]:
    """Return each example's words, and how many examples hold each word."""
    rows = (row for file in bundled_files().values() for row in file.signature)
    examples = [
        (_words(example), row)
        for row in rows
        if row.title and row.role in ("cause", "suspect", "symptom", "harmless")
        for example in ((row.example,) if isinstance(row.example, str) else row.example)
    ]
    return examples, Counter(word for words, _ in examples for word in words)


def resembling(text: str) -> Signature | None:
    """Find the closest signature by the cosine of the word sets, in which a rare word weighs more (TF-IDF)."""
    (examples, holders), own = _examples(), _words(text)

    def weight(words: frozenset[str]) -> float:
        return sum(math.log(len(examples) / (holders[word] + 1)) ** 2 for word in words)

    own_weight = weight(own)
    near = [(words, row) for words, row in examples if len(own & words) >= _SHARED_WORDS]
    scores = [(weight(own & words) / math.sqrt(own_weight * weight(words)), row) for words, row in near]
    score, row = max(scores, key=lambda each: each[0], default=(0, None))
    return row if score >= _CLOSE else None
