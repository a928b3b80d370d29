"""Joins lines that a terminal cut at its last column, or that a mail program broke between words.

A break is undone only if it is clear: many lines end in the same column, or the rest of a log line has no time, or the
joined pieces are a message that the catalogue knows.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from itertools import groupby, pairwise

from nodetriage.base.patterns import lazy
from nodetriage.base.text import shape
from nodetriage.facts.log_time import STAMPED
from nodetriage.inputs.exports.entry import Entry, Reader
from nodetriage.knowledge import catalogue
from nodetriage.knowledge.signature import LEFTOVER, Signature

_NARROWEST, _WIDEST = 40, 320
MAIL = range(60, 101)
USUAL = (72, 76, 78, 79, 80, 100, 120, 132)
_MANY = 3
_MAX_PIECES, _MAX_PROOFS = 40, 300
_QUOTING = lazy(r" {0,3}(?:> ?)+")
_BEGINS = lazy(
    r"\s*(?:```|~~~)|(?:\(\S+\) )?\[?[\w.-]+@[\w.-]+[: ][^#$]{0,80}[#$](?: |$)|\$ |-- (?:Boot|Reboot)|\[rank\d+\]:"
    r"|[\w.-]+:\d+:\d+ \[\d|Traceback \(|  File \"|\[(?:ERROR|INFO|WARN\w*)\] |[\w.]+(?:Error|Exception): |NVRM: "
)
_COLUMNS = lazy(r"#? *\w\S*  +[^\s:=]\S*  +\S+  +\S")
_NO_CELLS = lazy(r": |=|^# |^ *-{3}")
_GAP = lazy(r"(?<=\S)  +(?=\S)")
_BANNER = lazy(r" *#.*([^\w\s])\1\1(?: ?#)?")
_BOX = "|+│┃"


def _is_stamped(line: str) -> bool:
    return bool(STAMPED.match(line))


def may_go_on(first: str, last: str, below: str) -> bool:
    """Whether `below` can be the rest of the line whose first and last pieces these are."""
    if not below.strip() or _is_stamped(below) or _BEGINS.match(below) or _BEGINS.match(last[:3]):
        return False
    if last.endswith(" \\") or (first is last and first[0] in _BOX and last.rstrip()[-1] in _BOX and below[0] in _BOX):
        return False
    if first[:2] == below[:2] == "# " or _are_aligned(last, below):
        return False
    if len(set(last)) == 1 or _BANNER.fullmatch(last):  # a rule, or a comment that is filled up with one
        return below[0] == last[-1] and len(below) < len(last)
    # The rows of a table begin alike.
    own, other = (shape(line[:16]) for line in (first, below))
    return not (own == other and (own or len(first) == len(below)))


def _are_aligned(line: str, below: str) -> bool:
    """Whether two lines are rows of a table: equally long, with cells that begin or end in the same columns."""
    if abs(len(line) - len(below)) > 1 or "  " not in line or "  " not in below:
        return False
    own, other = ([gap.span() for gap in _GAP.finditer(each)] for each in (line, below))
    shared = max(len({gap[side] for gap in own} & {gap[side] for gap in other}) for side in (0, 1))
    return shared >= max(1, 0.6 * min(len(own), len(other)))


def _is_cut(line: str, width: int) -> bool:
    """Whether the line fills the width. Copying often drops the spaces at its end."""
    is_half_a_row = line[:1] == "|" and line[-1] not in _BOX and width // 2 < len(line) < width
    return width - 1 <= len(line) <= width or is_half_a_row


def _is_broken(line: str, below: str, width: int) -> bool:
    word = below.split(" ", 1)[0]
    return bool(word) and len(line) <= width < len(line.rstrip()) + 1 + len(word) + line.endswith(" ")


def _chains(lines: list[str], width: int, is_cut: bool) -> Iterator[range]:
    """The pieces of each line that may have been wrapped."""
    at = 0
    while at < len(lines) - 1:
        end = at
        while end + 1 < len(lines) and lines[end].strip():
            fits = _is_cut(lines[end], width) if is_cut else _is_broken(lines[end], lines[end + 1], width)
            if not (fits and len(lines[end + 1]) <= width and may_go_on(lines[at], lines[end], lines[end + 1])):
                break
            end += 1
        if end > at:
            yield range(at, end + 1)
        at = end + 1


def joined_up(pieces: list[str], width: int, is_cut: bool) -> str:
    if is_cut:
        return "".join(piece.ljust(width) for piece in pieces[:-1]) + pieces[-1]
    # A word that is longer than the line is cut, and some programs break after a hyphen.
    whole = (
        piece if _ends_within_a_word(piece, below, width) else piece.rstrip() + " " for piece, below in pairwise(pieces)
    )
    return "".join(whole) + pieces[-1]


def _ends_within_a_word(piece: str, below: str, width: int) -> bool:
    word = piece.rpartition(" ")[2] + below.partition(" ")[0]
    return (len(piece) == width < len(word)) or (piece.endswith("-") and piece[-2:-1].isalnum())


def _meanings(text: str) -> dict[tuple[Signature, int], bool]:
    meaning = catalogue.identify(text, catalogue.words_in([text])(text), list)
    found = filter(None, (meaning.match, *meaning.events))
    return {(each.signature, len(each.fields)): each.signature.role in LEFTOVER for each in found}


def _gains(pieces: list[str], joined: str) -> bool:
    """Whether joining gives a known message that none of the pieces gives alone."""
    known = {meaning for meaning, is_vague in _meanings(joined).items() if not is_vague}
    return bool(known and known.difference(*map(_meanings, pieces)))


def _loses(pieces: list[str], joined: str) -> bool:
    """Whether joining would hide a fault that the last piece shows by itself."""
    faults = {row for row, _ in _meanings(pieces[-1]) if row.role in ("cause", "symptom", "ending", "event")}
    whole = {row for row, _ in _meanings(joined)}
    return bool(faults - whole) and (not whole or whole <= {row for row, _ in _meanings(pieces[0])})


def _cut_at(lines: list[str]) -> int | None:
    """The column where a terminal cut these lines, if they leave no doubt."""
    lengths = Counter(map(len, lines))
    for width, full in lengths.most_common()[:3]:
        longer = sum(times for length, times in lengths.items() if length > width)
        if not _NARROWEST <= width <= _WIDEST or longer > full // 4:
            continue
        # The last piece of a line is seldom full, but every row of a table may be.
        chains = [chain for chain in _chains(lines, width, True) if len(lines[chain[-1]]) < width]
        breaks = [at for chain in chains for at in chain[:-1] if len(lines[at]) == width]
        endings = {shape(lines[at][-12:]) + "\n" + shape(lines[at + 1][:6]) for at in breaks}
        nearly = sum(lengths[width - less] for less in range(2, 7))
        is_log = sum(_is_stamped(lines[at]) for at in breaks) >= _MANY and not longer
        is_varied = len(endings) >= _MANY and len(breaks) >= 0.7 * full
        if (is_log or is_varied) and full >= 1.5 * nearly and not _reads_as_words(lines, breaks):
            return width
    return None


def _reads_as_words(lines: list[str], breaks: list[int]) -> bool:
    """Whether shorter lines continue below too, as when mail breaks between words."""
    width = len(lines[breaks[0]])
    shorter = (
        at
        for at, line in enumerate(lines[:-1])
        if len(line) < width - 1 and _is_stamped(line) and _is_broken(line, lines[at + 1], width)
    )
    return sum(may_go_on(lines[at], lines[at], lines[at + 1]) for at in shorter) > len(breaks) // 4


def _way_of_a_log(lines: list[str]) -> tuple[int, bool] | None:
    """Return the width and kind of wrapping of a log in which only the lines after a full one lack a time."""
    stamped = [at for at, line in enumerate(lines) if _is_stamped(line)]
    if not stamped:
        return None
    body = lines[stamped[0] : stamped[-1] + 2]
    width = max(map(len, body))
    strays = {at for at in range(stamped[0], stamped[-1]) if lines[at][:1].strip() and not _is_stamped(lines[at])}
    strays -= {at for at in strays if _BEGINS.match(lines[at])}
    for is_cut in (True, False):
        if not (_NARROWEST <= width <= _WIDEST if is_cut else width in MAIL):
            continue
        chains = [chain for chain in _chains(lines, width, is_cut) if _is_stamped(lines[chain[0]])]
        rests = {at for chain in chains for at in chain[1:]}
        is_usual = width in USUAL if is_cut else width <= 80
        if rests and len(strays - rests) <= len(strays) // 10 and (len(strays) > 1 or is_usual):
            return width, is_cut
    return None


def _rejoined(lines: list[str], width: int, is_cut: bool, only_stamped: bool, is_checked: bool) -> dict[range, str]:
    joined_lines: dict[range, str] = {}
    for chain in _chains(lines, width, is_cut):
        if not only_stamped or _is_stamped(lines[chain[0]]):
            pieces = lines[chain.start : chain.stop]
            joined = joined_up(pieces, width, is_cut)
            if is_checked and len(joined_lines) < _MAX_PROOFS:
                # Mail also breaks similar lines in the same column.
                if is_cut and width in MAIL and _gains([joined], spaced := joined_up(pieces, width, False)):
                    joined = spaced
                if _loses(pieces, joined):
                    chain, joined = chain[:-1], joined_up(pieces[:-1], width, is_cut)
            joined_lines[chain] = joined
    return joined_lines


def _rows(lines: list[str]) -> dict[range, str]:
    """Rejoin a table that was too wide, so that nearly every long row has its last columns on the next line."""
    width = max(map(len, lines))
    if width not in MAIL and width not in USUAL:
        return {}
    rows = [at for at, line in enumerate(lines[:-1]) if len(line) > 0.75 * width and _COLUMNS.match(line)]
    broken = [at for at in rows if _is_rest_of_a_row(lines[at], lines[at + 1])]
    if len(broken) < max(_MANY, 0.8 * len(rows)):
        return {}
    # A terminal may cut within a number.
    is_cut = width >= 80 and width in USUAL
    return {
        range(at, at + 2): lines[at] + "  " * (not is_cut or len(lines[at]) < width) + lines[at + 1] for at in broken
    }


def _is_rest_of_a_row(row: str, below: str) -> bool:
    is_short = 0 < len(below.split()) < len(row.split()) and len(below) < 0.75 * len(row)
    return is_short and not _NO_CELLS.search(below) and may_go_on(row, row, below)


def _proven(lines: list[str]) -> dict[range, str]:
    """Rejoin lines where a known message proves the break. In each paragraph, the longest line gives the width."""
    joined_lines: dict[range, str] = {}
    proofs = 0
    for is_filled, group in groupby(range(len(lines)), lambda at: bool(lines[at].strip("` "))):
        places = list(group)
        block = [lines[at] for at in places]
        if not is_filled or len(block) < 2:
            continue
        # A log that is not wrapped may have been pasted beside it.
        longest = max(map(len, block)), max((len(line) for line in block if not _is_stamped(line)), default=0)
        widths = [width for width in dict.fromkeys(longest) if _NARROWEST <= width <= _WIDEST]
        taken: set[int] = set()
        ways = [(width, True) for width in widths]
        ways += [(max(width, MAIL.start), False) for width in widths if width < MAIL.stop]
        for own, is_cut in ways:
            for chain in _chains(block, own, is_cut):
                if len(chain) > _MAX_PIECES or not taken.isdisjoint(chain) or (proofs := proofs + 1) > _MAX_PROOFS:
                    continue
                # A paste that begins in the middle of a line has a shorter first piece.
                is_second = is_cut and chain.start == 1 and len(chain) > 2 and may_go_on(block[0], block[0], block[1])
                pieces = block[chain.start : chain.stop]
                joined = joined_up(pieces, own, is_cut)
                if _gains(pieces, joined) and not _loses(pieces, joined):
                    taken.update(chain)
                    start = places[0] + chain.start - is_second
                    joined_lines[range(start, places[0] + chain.stop)] = block[0] * is_second + joined
    return joined_lines


def unquoted(lines: list[str]) -> list[str]:
    return [line[found.end() :] if ">" in line[:4] and (found := _QUOTING.match(line)) else line for line in lines]


def reader_for(lines: list[str], is_whole: bool) -> Reader | None:
    """Return a reader that unwraps these lines, which are a whole text or the beginning of a large one."""
    plain = unquoted(lines)
    if width := _cut_at(plain):
        return partial(_read, partial(_rejoined, width=width, is_cut=True, only_stamped=False, is_checked=is_whole))
    if way := _way_of_a_log(plain):
        return partial(_read, partial(_rejoined, width=way[0], is_cut=way[1], only_stamped=True, is_checked=is_whole))
    return partial(_read, lambda _: proven) if is_whole and (proven := _proven(plain) or _rows(plain)) else None


def _read(rejoin: Callable[[list[str]], dict[range, str]], lines: list[str]) -> Iterator[Entry]:
    plain = unquoted(lines)
    starts = {chain.start: (chain.stop, text) for chain, text in rejoin(plain).items()}
    at = 0
    while at < len(lines):
        stop, text = starts.get(at) or (at + 1, plain[at])
        yield Entry(at, text)
        at = stop
