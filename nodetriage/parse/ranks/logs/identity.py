"""Works out the rank of each process and each launcher's label. In doubt, the rank stays unknown."""

from collections.abc import Sequence
from functools import cached_property

from nodetriage.base.patterns import lazy
from nodetriage.parse.ranks.logs.scan import Init, Log, Process, Stream, Writer

_NUMBER = lazy(r"\d{1,7}")


class Identities:
    def __init__(self, logs: Sequence[Log]) -> None:
        self._logs = logs
        self.inits: dict[Process, Init] = {}  # each process's first init line for its largest communicator
        for init in (init for log in logs for init in log.inits):
            if init.process not in self.inits or init.size > self.inits[init.process].size:
                self.inits[init.process] = init
        self.processes: dict[Process, int] = {}
        self.size: int | None = None
        self._streams: dict[tuple[Log, str], int] = {}
        self._by_communicator(logs)
        self._by_company(logs)
        self._by_number(logs)

    def rank_of(self, log: Log, writer: Writer) -> int | None:
        if isinstance(writer, int):
            return writer
        return self._streams.get((log, writer)) if isinstance(writer, str) else self.processes.get(writer)

    def ranks_in(self, log: Log, stream: Stream) -> set[int]:
        return {rank for writer in stream.writers if (rank := self.rank_of(log, writer)) is not None}

    @cached_property
    def communicators(self) -> dict[int, list[list[int]]]:
        """For each rank, the ordered members of those of its communicators whose members all logged their start."""
        places: dict[tuple[str, int], dict[int, int]] = {}
        for init in (init for log in self._logs for init in log.inits):
            if init.communicator and init.process in self.processes:
                places.setdefault((init.communicator, init.size), {})[init.rank] = self.processes[init.process]
        by_rank: dict[int, list[list[int]]] = {}
        for (_, size), own in places.items():
            members = [own[place] for place in sorted(own)] if len(own) == size else []
            for number in members:
                by_rank.setdefault(number, []).append(members)
        return by_rank

    def _by_communicator(self, logs: Sequence[Log]) -> None:
        """Take ranks from the largest communicator, unless it is too small for the job or another has the same size."""
        size = max((init.size for init in self.inits.values()), default=0)
        ranks = {process: init.rank for process, init in self.inits.items() if init.size == size}
        named = [writer for log in logs for writer in log.lines if isinstance(writer, int)]
        named += [each.rank or 0 for log in logs for each in log.exits if not each.is_a_task]
        if size > max(named, default=0) and len(set(ranks.values())) == len(ranks):
            self.processes, self.size = ranks, size

    def _by_company(self, logs: Sequence[Log]) -> None:
        """Assign a task or a file to a rank if it holds the lines of that rank only."""
        alone = {
            (log, label): min(ranks)
            for log in logs
            for label, stream in log.streams.items()
            if len(ranks := self.ranks_in(log, stream)) == 1 and len(processes_in(stream)) < 2
        }
        # One file with one rank's prefix may as well be an excerpt of everybody's output.
        has_files = len({rank for (_, label), rank in alone.items() if not label}) > 1
        for (log, label), rank in alone.items():
            if label or (has_files and len(log.streams) == 1):
                self._assign(log, label, rank)

    def _by_number(self, logs: Sequence[Log]) -> None:
        """Use a task's number, or a number in a file's name, as the rank if that is right for every known rank."""
        series: dict[object, list[tuple[Log, str, int]]] = {}
        for log in logs:
            name, numbers = _NUMBER.sub("", log.document.source), _NUMBER.findall(log.document.source)
            for place, number in enumerate(numbers if "" in log.streams else ()):
                series.setdefault((name, place), []).append((log, "", int(number)))
            for label, stream in log.streams.items():
                if stream.task is not None:
                    series.setdefault(None, []).append((log, label, stream.task))
        for members in series.values():
            known = [(self.ranks_in(log, log.streams[label]), number) for log, label, number in members]
            if len({number for ranks, number in known if ranks}) > 1 and all(own <= {number} for own, number in known):
                for member in members:
                    self._assign(*member)

    def _assign(self, log: Log, label: str, rank: int) -> None:
        self._streams[log, label] = rank
        if len(processes := processes_in(log.streams[label])) == 1:
            self.processes.setdefault(processes[0], rank)


def processes_in(stream: Stream) -> list[Process]:
    return [writer for writer in stream.writers if isinstance(writer, Process)]
