"""Works out a regular expression's signs: texts of which every match contains at least one."""

import re
import sys
from importlib import import_module
from itertools import chain, product

sre = import_module("re._parser" if sys.version_info >= (3, 11) else "sre_parse")
_REPEATS = (sre.MAX_REPEAT, sre.MIN_REPEAT)
_MOST_SPELLINGS = 4


def _spellings(kind, value):
    """All that this item can match, if those are a few plain texts."""
    if kind is sre.LITERAL:
        return [chr(value)]
    if kind is sre.IN and all(each is sre.LITERAL for each, _ in value):
        return [chr(code) for _, code in value]
    branches = value[1] if kind is sre.BRANCH else [value[3]] if kind is sre.SUBPATTERN else []
    parts = [[_spellings(*item) for item in branch] for branch in branches]
    found = [] if not all(map(all, parts)) else ["".join(each) for part in parts for each in product(*part)]
    return found if len(found) <= _MOST_SPELLINGS else []


def _choices(pattern):
    """Each list of signs that would do."""
    run = [""]
    for kind, value in pattern:
        is_repeat = kind in _REPEATS and value[0] > 0
        items = [*value[2]] * value[0] if is_repeat else [(kind, value)]
        for spellings in (_spellings(*item) for item in items):
            longer = [start + end for start in run for end in spellings]
            run = longer if 0 < len(longer) <= _MOST_SPELLINGS else spellings or [""]
            yield run
        if is_repeat:
            run = run if value[0] == value[1] else [""]
            yield from _choices(value[2])
        elif kind is sre.SUBPATTERN:
            yield from _choices(value[3])
        elif kind is sre.BRANCH:
            yield list(chain(*map(_best, value[1])))


def _best(pattern):
    return max(
        _choices(pattern),
        key=lambda texts: (min(len(text.strip()) for text in texts), min(map(len, texts)), -len(texts)),
        default=[""],
    )


def signs_of(marker):
    """Its signs, and whether they count in any case."""
    signs, in_any_case = _best(sre.parse(marker or "")), bool(re.search(r"\(\?[a-z]*i", marker or ""))
    signs = dict.fromkeys(sign.casefold() if in_any_case else sign for sign in signs)
    return () if "" in signs else tuple(signs), in_any_case


def _has_one_of(signs, pattern):
    for kind, value in pattern:
        inner = value[1] if kind is sre.BRANCH else [value[3]] if kind is sre.SUBPATTERN else []
        inner = [value[2]] if kind in _REPEATS and value[0] > 0 else inner
        if inner and all(_has_one_of(signs, each) for each in inner):
            return True
    return any(all(any(sign in text for sign in signs) for text in texts) for texts in _choices(pattern))


def are_signs_of(signs, compiled):
    """Whether the pattern's structure proves that every match contains one of them."""
    ignores_case = compiled.flags & re.IGNORECASE or re.search(r"\(\?[a-z]*i", compiled.pattern)
    return not ignores_case and _has_one_of(signs, sre.parse(compiled.pattern, compiled.flags))
