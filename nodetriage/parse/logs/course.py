"""Follows a job through its log, to separate the errors that it survived from those that still apply."""

from nodetriage.facts.runs import Sighting
from nodetriage.knowledge.signature import LEFTOVER

_MAX_PROCESSES = 4096
_MAX_QUOTES = 3
_MAX_VALUES = 8

_Sightings = dict[object, Sighting]
Process = tuple[str, str]


def _add(sightings: _Sightings, seen: Sighting) -> None:
    known = sightings.setdefault((seen.signature, seen.emitter, seen.variant, seen.past), seen)
    if known is not seen:
        known.count += seen.count
        known.quotes = sorted([*known.quotes, *seen.quotes], key=lambda quote: quote.line)[:_MAX_QUOTES]
        known.time = min(filter(None, (known.time, seen.time)), default=None)
        for name, values in seen.fields.items():
            known.fields[name] = list(dict.fromkeys([*known.fields.get(name, []), *values]))[:_MAX_VALUES]


class Course:
    """A job's progress. A survivable error stays open until its process gets further or the run ends."""

    def __init__(self) -> None:
        self._standing: _Sightings = {}
        self._survived: _Sightings = {}
        self._open: dict[Process, _Sightings] = {}
        self._succeeded = False
        self._got_to = 0  # the last line that shows progress

    def see(self, seen: Sighting, process: Process) -> None:
        role, survivable = seen.signature.role, seen.signature.survivable and not seen.of_the_system
        if role in ("progress", "step", "success"):
            self._got_to = seen.quotes[0].line
        if role == "progress":
            self._succeeded = False
            self._settle(self._open.pop(process, {}) if any(process) else {}, self._survived)
        elif role == "step":
            self._step(process)
        elif role in ("start", "success", "ending") and not survivable:
            self._succeeded = role == "success"
            self._close(self._survived if self._succeeded else self._standing)
            if role == "ending":
                _add(self._standing, seen)
        elif not survivable:
            _add(self._standing, seen)
        elif self._succeeded and role in ("symptom", "ending", "failure"):  # ranks leave one by one
            _add(self._survived, seen)
        else:
            has_room = process in self._open or len(self._open) < _MAX_PROCESSES
            _add(self._open.setdefault(process if has_room else ("", ""), {}), seen)

    def _step(self, process: Process) -> None:
        """Close errors after a training step. One rank prints steps for all, so another's library error stays open."""
        still_open = self._open.get(process, {})
        for key, seen in list(still_open.items()):
            if seen.signature.stops_the_start or (seen.signature.role in LEFTOVER and not seen.emitter):
                _add(self._survived, still_open.pop(key))

    def _close(self, outcome: _Sightings) -> None:
        for sightings in self._open.values():
            self._settle(sightings, outcome)
        self._open.clear()

    @staticmethod
    def _settle(sightings: _Sightings, outcome: _Sightings) -> None:
        for seen in sightings.values():
            _add(outcome, seen)

    def result(self) -> list[Sighting]:
        self._close(self._standing)
        for seen in self._standing.values():
            seen.outlived = seen.quotes[0].line < self._got_to
        for seen in self._survived.values():
            seen.survived = True
        return [*self._standing.values(), *self._survived.values()]
