"""Splits npu-smi's `label : value` lines into pages, each about one chip or one card."""

from collections.abc import Iterator

from msgspec import Struct

from nodetriage.base.patterns import lazy
from nodetriage.facts.document import Document, Quote

OF_A_CARD = r"NPU\s+ID\s*:|npu-smi"
_FIELD = lazy(r"\s*([A-Za-z][\w ()%/-]{0,50}?)?\s*:\s*(.*)")
_CARD, _CHIP = lazy(r"\s-i\s*(\d{1,6})\b"), lazy(r"\s-c\s*(\d{1,3})\b")
_LOOP = lazy(r"\{(\d{1,2})\.\.(\d{1,2})\}|seq\s+(\d{1,2})\s+(\d{1,2})")
_LISTED = lazy(r"\bfor\s+\w+\s+in((?:\s+\d{1,2})+)\s*;")
_ID = lazy(r"\d{1,6}\b")
_PROCESS = lazy(r"\s*Process id:\s*(\d{1,10})\s+Process name:(.{0,80}?)\s*Process memory|\s*No process in device")
_OF_EACH_CHIP = lazy(r"health$|(?:(?:ddr|hbm) )?(?:single|double)[ -]bit ")


class Page(Struct):
    card: int | None
    chip: int | None
    lists_chips: bool = False  # part of the answer for a whole card
    fields: dict[str, tuple[str, Quote]] = {}  # by label, in lower case
    continued: list[tuple[str, Quote]] = []  # further descriptions of error codes
    processes: list[tuple[int, str]] | None = None


def looped_ids(command: str) -> list[int]:
    """Return the ids that a shell loop on this line iterates over."""
    if listed := _LISTED.search(command):
        return [int(number) for number in listed[1].split()]
    loop = _LOOP.search(command)
    first, last = (int(end) for end in loop.groups() if end) if loop else (0, -1)
    return list(range(first, last + 1))


def pages(document: Document) -> Iterator[Page]:
    command, start = "" if document.pasted else document.source, 0
    for index, line in enumerate(document.lines):
        if "npu-smi" in line:
            yield from _answers(document, command, range(start, index))
            command, start = line, index + 1
    yield from _answers(document, command, range(start, len(document.lines)))


def _answers(document: Document, command: str, lines: range) -> list[Page]:
    card, chip = (int(found[1]) if (found := each.search(command)) else None for each in (_CARD, _CHIP))
    answers = [page for page in _cut(document, lines, Page(card, chip)) if page.fields or page.processes is not None]
    cards = looped_ids(command)
    # If one iteration gave no answer, the others cannot be matched to their cards.
    if len(cards) == len(answers) and "-i $" in command.replace('"', "") and all(each.card is None for each in answers):
        for answer, number in zip(answers, cards, strict=True):
            answer.card, answer.chip = number, chip
    return answers


def _cut(document: Document, lines: range, page: Page) -> Iterator[Page]:
    for index in lines:
        line = document.lines[index]
        if process := _PROCESS.match(line):
            if "chip id" in page.fields:
                yield page
                page = Page(page.card, None, page.lists_chips)
            page.processes = page.processes or []
            page.processes += [(int(process[1]), process[2].strip())] if process[1] else []
            continue
        if not (field := _FIELD.match(line)):
            continue
        label, value = " ".join((field[1] or "").lower().split()), field[2]
        if label in page.fields or (label == "npu id" and page.fields):
            yield page
            # A repeated label starts the next chip in a card's answer, but the next loop iteration in a chip's answer.
            goes_on = label != "npu id" and bool(page.lists_chips or _OF_EACH_CHIP.match(label))
            page = Page(page.card if goes_on else None, None, goes_on and page.lists_chips)
        number = int(found[0]) if (found := _ID.match(value)) else None
        if label == "npu id":
            page.card = number
        elif label == "chip id":
            page.chip = number
        page.lists_chips |= label == "chip count"
        if label:
            page.fields[label] = (value, document.quote(index))
        elif "error information" in page.fields:
            page.continued.append((value, document.quote(index)))
    yield page
