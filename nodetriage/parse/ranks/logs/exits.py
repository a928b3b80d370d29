"""What launchers say about ranks that ended: torchrun's summary, and the final messages of srun and mpirun."""

from msgspec import Struct

from nodetriage.base.patterns import lazy
from nodetriage.facts.log_time import WallTime, job_time

_FIELD = lazy(r"\s*(time|host|rank|exitcode) {1,8}: (\S{1,253})(?: \((?:local_rank|pid): (\d{1,9})\))?")
_ENTRY_ENDS = lazy(r"\s*(?:\[\d{1,7}\]:$|-{10}|={10})")
_STOPPED = lazy(r"(?:Sending|Unable to shutdown) process (\d{1,9}) (?:closing signal|via )")
_SRUN = lazy(r"srun: error: ([\w.-]{1,253}): task (\d{1,7}): (Killed|Segmentation fault|Bus error|Out Of Memory)")
_MPIRUN = lazy(r"process rank (\d{1,7}) with PID \d+ on node ([\w.-]{1,253}) exited on\s+signal (\d{1,2})")
_SIGNALS = {"Killed": 9, "Out Of Memory": 9, "Segmentation fault": 11, "Bus error": 7}


class Exit(Struct, eq=False):
    index: int
    rank: int | None = None
    code: int | None = None  # negative for a signal
    host: str | None = None
    local_rank: int | None = None
    pid: int | None = None
    time: WallTime | None = None
    is_first: bool = False  # the first failure that its launcher saw; torchrun sees only its own host
    is_a_task: bool = False  # the number is the launcher's, and may not be a rank


class ExitReader:
    """Reads the exits in one launcher's output."""

    def __init__(self, exits: list[Exit]) -> None:
        self._exits = exits
        self._stopped: set[int] = set()
        self._is_root_cause = False
        self.entry: Exit | None = None  # the summary entry being read, which may go on with a traceback

    def read(self, index: int, text: str) -> bool:
        """Read one line, and return whether it came from the launcher."""
        if found := _FIELD.match(text):
            self._field(index, *found.groups())
        elif "Root Cause (first observed failure)" in text:
            self._is_root_cause = True
        elif self.entry and _ENTRY_ENDS.match(text):
            self.entry = None
        elif " process " in text and (found := _STOPPED.search(text)):
            self._stopped.add(int(found[1]))
        elif "srun: " in text and (found := _SRUN.search(text)):
            self._exits.append(Exit(index, int(found[2]), -_SIGNALS[found[3]], found[1], is_first=True, is_a_task=True))
        elif "process rank" in text and (found := _MPIRUN.search(text)):
            self._exits.append(Exit(index, int(found[1]), -int(found[3]), found[2], is_first=True, is_a_task=True))
        else:
            return "traceback : Signal " in text  # this only repeats the exit code, even for ranks that were stopped
        return True

    def _field(self, index: int, name: str, value: str, number: str | None) -> None:
        if name == "time":
            self.entry = Exit(index, time=job_time(value.replace("_", " ")), is_first=self._is_root_cause)
            self._is_root_cause = False
        elif self.entry is None:
            return
        elif name == "host":
            self.entry.host = value
        elif not (number and value.removeprefix("-").isdecimal() and len(value) < 9):
            self.entry = None
        elif name == "rank" and self.entry.rank is None and int(value) >= 0:
            self.entry.rank, self.entry.local_rank = int(value), int(number)
        elif name == "exitcode" and self.entry.rank is not None and self.entry.code is None:
            self.entry.index, self.entry.code, self.entry.pid = index, int(value), int(number)
            self.entry.is_first &= self.entry.pid not in self._stopped
            self._exits.append(self.entry)
        else:  # the summaries of two hosts ran into each other
            self.entry = None
