"""Keeps the lines of a large log that the rank table needs.

They differ only in the rank, so the sieve would drop them.
"""

import re
from collections import Counter
from functools import cache

from nodetriage.base.word_search import WordSearch
from nodetriage.knowledge.signature import Signature

_MAX_LINE = 600
_MAX_LINES = 400_000  # about six for each of 65,536 ranks
_MAX_SMALLER_COMMUNICATORS = 20_000
_REPORTS_OF_A_RANK, _ERRORS_OF_A_RANK = 6, 3
_OF_A_JOB = (b"NCCL", b"[rank", b"local_rank")
_INIT, _OF_A_HOST = b"- Init ", (b"INFO Bootstrap", b"NCCL version ", b"INFO Using network ")
_WATCHDOG = (b"] Watchdog caught", b"ast enqueued ")
_SUMMARY = (
    b"  time      : ", b"  host      : ", b"  rank      : ", b"  exitcode  : ", b"  error_file: ", b"  traceback : ",
    b"Root Cause (first observed", b"closing signal SIG",
)  # fmt: skip
_PROCESS = re.compile(rb"([\w.-]{1,253}):(\d{1,9}):\d{1,9} \[")
_COMMUNICATOR = re.compile(rb" rank (\d{1,7}) nranks (\d{1,7}) ")
_WRITER = re.compile(
    rb"\[rank\d{1,7}\]:|(?<![\w.-])[\w.-]{1,253}:\d{1,9}:(?=\d{1,9} \[)|^ *\d{1,7}: |pid=\d+[^)]{0,50}\)"
)
_GROUP_RANK = re.compile(rb"Rank \d{1,7}\]")
_AN_ERROR = ("cause", "suspect", "symptom", "other")


@cache
def _search() -> WordSearch:
    return WordSearch((word.decode() for word in (_INIT, *_OF_A_HOST, *_WATCHDOG, *_SUMMARY)), for_large_text=True)


class RankLines:
    def __init__(self, kept: dict[int, bytes]) -> None:
        self._kept = kept
        self._is_a_jobs = False
        self._lines = self._smaller = 0
        self._sizes: dict[bytes, int] = {}  # the size of each process's largest communicator
        self._settled: set[tuple[bytes, bytes]] = set()  # (line header, size) pairs for which no more lines are wanted
        self._said: set[bytes] = set()
        self._reports: Counter[bytes] = Counter()
        self._errors: dict[bytes, list[Signature]] = {}

    def search(self, text: bytes, start: int, stop: int, number: int) -> None:
        self._is_a_jobs = self._is_a_jobs or any(word in text for word in _OF_A_JOB)
        counted = line_end = start
        for end in _search().ends(text) if self._is_a_jobs else ():
            if line_end < end <= stop and self._lines < _MAX_LINES:
                line_start = text.rfind(b"\n", counted, end) + 1 or counted
                number, counted = number + text.count(b"\n", counted, line_start), line_start
                line = text[line_start : line_start + _MAX_LINE].partition(b"\n")[0]
                line_end = line_start + len(line)
                if self._wants(line):
                    self._lines += 1
                    self._kept.setdefault(number, line)

    def _wants(self, line: bytes) -> bool:
        if size := line.partition(b" nranks ")[2].partition(b" ")[0]:
            if (key := (line.partition(b" NCCL ")[0], size)) in self._settled:
                return False
            is_wanted = self._is_of_use(line)
            if not is_wanted and b"Init COMPLETE" in line and len(self._settled) < _MAX_SMALLER_COMMUNICATORS:
                self._settled.add(key)
            return is_wanted
        return self._is_of_use(line)

    def _is_of_use(self, line: bytes) -> bool:
        if b"NCCL INFO" in line or b"NCCL version " in line:
            return (process := _PROCESS.search(line)) is not None and self._is_new(line, process)
        if any(word in line for word in _WATCHDOG):
            if b"exception: " in line or b"what(): " in line:
                return False  # it repeats the timeout's own line
            writer = _WRITER.search(line) or _GROUP_RANK.search(line)
            self._reports[key := writer[0] if writer else b""] += 1
            return self._reports[key] <= _REPORTS_OF_A_RANK
        return any(word in line for word in _SUMMARY)

    def _is_new(self, line: bytes, process: re.Match[bytes]) -> bool:
        if _INIT not in line or not (found := _COMMUNICATOR.search(line)):
            said = process[1] + line[process.end() :].partition(b"]")[2]
            is_new = said not in self._said
            self._said.add(said)
            return is_new
        name, size = process[1] + b":" + process[2], int(found[2])
        if size > (largest := self._sizes.get(name, 0)):
            # A process that appears after errors belongs to a later attempt, whose errors count afresh.
            if not largest and (self._reports or self._errors):
                self._reports.clear()
                self._errors.clear()
            self._sizes[name] = size
            return True
        # The smaller ones give the members of subgroups.
        is_wanted = size < largest and b"Init COMPLETE" in line and self._smaller < _MAX_SMALLER_COMMUNICATORS
        self._smaller += is_wanted
        return is_wanted

    def wants_error(self, line: bytes, signature: Signature) -> bool:
        """Keep each rank's first few errors, so that no rank seems silent, or seems to be the only one that failed."""
        if not self._is_a_jobs or self._lines >= _MAX_LINES:
            return False
        if signature.role not in _AN_ERROR and b"Traceback" not in line and b"RemoteError" not in line:
            return False
        if not (writer := _WRITER.search(line, 0, 300)) or any(word in line for word in _WATCHDOG):
            return False
        known = self._errors.setdefault(writer[0], [])
        if signature in known or len(known) >= _ERRORS_OF_A_RANK:
            return False
        known.append(signature)
        self._lines += 1
        return True
