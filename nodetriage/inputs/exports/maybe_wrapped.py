"""Alternative readings of a text that may be wrapped, when no break was clear enough to undo."""

from collections import Counter
from collections.abc import Iterator
from itertools import pairwise

from nodetriage.base.patterns import lazy
from nodetriage.base.text import shape
from nodetriage.inputs.exports.wrapped import MAIL, USUAL, joined_up, may_go_on, unquoted

_MAX_CHARACTERS = 2**18  # people paste no more than this from a terminal or a mail
_NARROWEST, _WIDEST = 60, 200
_MAIL_WIDTHS = (72, 76, 78, 80)
_GAP = 14  # the gap between two columns, which mail drops at a break
_HAS_COLUMNS = lazy(r"\S {2,}\S.*\S {2,}\S")
_COMMENT = lazy(r"(?:^|\s)# ")
_STANDS_ALONE = lazy(
    r"\s*(?:[A-Z][A-Z\d_]+=|\w+=\d+$|#|(?:export|unset|source|if|fi|done|else|echo|set|cd)\b|\[nodetriage: )"
)


def readings(text: str) -> Iterator[tuple[int, str]]:
    """Yield each unwrapped reading, with the column at which its lines would have been broken."""
    if len(text) > _MAX_CHARACTERS:
        return
    lines = unquoted(text.replace("\r\n", "\n").split("\n"))
    longest = max(map(len, lines))
    lengths = Counter(map(len, lines))
    # In text that was not wrapped, slightly longer lines are about as common.
    full = [w for w in {longest, *USUAL[4:]} if lengths[w] > max(1, sum(lengths[w + more] for more in range(1, 9)))]
    ways = [(width, True) for width in sorted({*full, *[longest] * (longest in USUAL)})]
    if longest in MAIL:
        ways += [
            (width, False)
            for width in sorted({longest, min((w for w in _MAIL_WIDTHS if w >= longest), default=longest)})
        ]
    seen = {"\n".join(lines)}
    for width, is_cut in ways:
        if _NARROWEST <= width <= _WIDEST and (reading := _joined(lines, width, is_cut)) not in seen:
            seen.add(reading)
            yield width, reading


def _is_full(line: str, below: str, width: int, is_cut: bool) -> bool:
    # Joining a line to a comment could only hide a setting. The tables of nccl-tests also begin with #.
    if _COMMENT.search(line) and not _HAS_COLUMNS.search(line):
        return False
    if is_cut:
        is_in_a_gap = width - _GAP < len(line) < width and _HAS_COLUMNS.search(line)
        return width - 1 <= len(line) <= width or bool(is_in_a_gap)
    word, gap = below.partition(" ")[0], _GAP if _HAS_COLUMNS.search(line) else 1
    return bool(word and line.strip()) and len(line) + gap + len(word) > width


def _start(line: str) -> str:
    return shape("".join(line.split()[:1]))


def _joined(lines: list[str], width: int, is_cut: bool) -> str:
    is_full = [_is_full(line, below, width, is_cut) for line, below in pairwise(lines)]
    # The line after a short line is a real line start, and so is any line that begins like it.
    starts = {_start(line) for line, may_be_a_rest in zip(lines, [False, *is_full], strict=True) if not may_be_a_rest}
    chains = [[lines[0]]]
    for line, may_be_a_rest in zip(lines[1:], is_full, strict=True):
        begins = _STANDS_ALONE.match(line) or (_start(line) in starts and any(map(str.isalpha, _start(line))))
        if may_be_a_rest and not begins and may_go_on(chains[-1][0], chains[-1][-1], line):
            chains[-1].append(line)
        else:
            chains.append([line])
    return "\n".join(
        "  ".join(pieces) if not is_cut and _HAS_COLUMNS.search(pieces[0]) else joined_up(pieces, width, is_cut)
        for pieces in chains
    )
