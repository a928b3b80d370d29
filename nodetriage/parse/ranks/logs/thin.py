"""Samples the lines that thousands of ranks repeat. The rank table reads all lines; other parsers get the sample."""

from collections import Counter
from collections.abc import Sequence

from msgspec import structs

from nodetriage.base.alike import VOLATILE, traits
from nodetriage.base.patterns import lazy
from nodetriage.facts.document import Document
from nodetriage.parse.ranks.logs.prefix import read_prefix

_OF_EACH_WORDING = 128
_NCCL = lazy(r"[\w.-]{1,253}:\d{1,9}:(?=\d{1,9} \[)")
_OF_A_FAILURE = lazy(r"Watchdog caught|ProcessGroup\w{1,8}\.cpp|Traceback \(|Error: |^ {2,}File \"|^frame #|what\(\): ")

_Wording = tuple[bytes, ...]


def thinned(files: Sequence[Document]) -> list[Document | None]:
    """Return each file's sample, or None if it has nothing new. A wording's last kept line represents those dropped."""
    seen: Counter[_Wording] = Counter()
    last: dict[_Wording, tuple[int, int]] = {}
    warned: set[str] = set()
    kept: list[list[int]] = []
    for place, file in enumerate(files):
        kept.append([])
        for index, line in enumerate(file.lines):
            process, wording = _wording(line) if file.times(index) == 1 else ("", None)
            # Keep a process's lines after its warning, since they show whether it got further.
            if wording and not (process in warned and "NCCL INFO" in line):
                seen[wording] += 1
                if seen[wording] > _OF_EACH_WORDING:
                    continue
                last[wording] = place, file.line_number(index)
            if process and "NCCL WARN" in line:
                warned.add(process)
            kept[-1].append(index)
    repeats: dict[int, dict[int, int]] = {}
    for wording, (place, number) in last.items():
        repeats.setdefault(place, {})[number] = max(1, seen[wording] - _OF_EACH_WORDING + 1)
    return [_with_only(file, kept[place], repeats.get(place, {})) for place, file in enumerate(files)]


def _wording(line: str) -> tuple[str, _Wording | None]:
    """Return the line's NCCL process and a key that is the same for all ranks.

    The key is None if the line must stay.
    """
    text = read_prefix(line).text
    if "NCCL " in text and (process := _NCCL.match(text)):
        message = text[process.end() :].encode(errors="replace")
        if b"opCount" in message or b" set " in message or text.count("NCCL INFO") > 1:
            return process[0], None
        return process[0], traits(message) if b"NCCL WARN" in message else (message.translate(None, VOLATILE),)
    return "", traits(text.encode(errors="replace")) if _OF_A_FAILURE.search(text, 0, 300) else None


def _with_only(file: Document, indices: list[int], repeats: dict[int, int]) -> Document | None:
    if len(indices) == len(file.lines):
        return structs.replace(file, repeats=file.repeats | repeats)
    if not any(file.lines[index] for index in indices):
        return None
    return structs.replace(file.part({index: file.lines[index] for index in indices}), repeats=file.repeats | repeats)
