"""Puts a log's events in order, and marks those that a later boot, reset or driver load has ended."""

from itertools import pairwise

from nodetriage.base.patterns import lazy
from nodetriage.facts.document import Document
from nodetriage.facts.events import Event
from nodetriage.facts.log_time import LARGEST_TIME_ZONE, on_one_clock
from nodetriage.parse.logs.copies import once_by_date, once_by_uptime
from nodetriage.parse.logs.hit import RESTARTS, Hit
from nodetriage.parse.logs.proof import Proof

CLOCK_SKEW = 30  # lines of different processors are not quite in order
_LOAD_SECONDS = 60
# A lost GPU, a failed row remapping and a request for a reboot outlast the driver.
_OUTLASTS_THE_DRIVER = lazy(r"\): (64|79),|fallen off the bus|\(Node Reboot Required\)\s*$")


def in_order(hits: list[Hit], document: Document) -> list[list[Hit]]:
    """Order the hits. A bug report holds several copies of the log, latest boot first, and dmesg has its own clock."""
    dated = [hit for hit in hits if hit.wall]
    undated = once_by_uptime([hit for hit in hits if not hit.wall], document)
    for hit, seconds in zip(dated, on_one_clock([hit.wall for hit in dated if hit.wall]), strict=True):
        hit.event.seconds = seconds
    _undo_clock_corrections(dated)
    for hit in undated:
        hit.event.seconds = hit.uptime
    return [log for log in (once_by_date(dated, document), undated) if log]


def _undo_clock_corrections(dated: list[Hit]) -> None:
    """Undo a clock correction. A hardware clock in local time is set back after boot, while the uptime keeps rising."""
    for before, hit in pairwise(dated):
        set_back = (before.event.seconds or 0) - (hit.event.seconds or 0)
        if before.uptime is None or hit.uptime is None or hit.event.kind in RESTARTS:
            continue
        if 0 < set_back <= LARGEST_TIME_ZONE and hit.uptime >= before.uptime:
            hit.event.seconds = (before.event.seconds or 0) + hit.uptime - before.uptime


def _survives_the_load(earlier: Hit, load: Hit) -> bool:
    if earlier.signature.during_load and (load.event.seconds or 0) - (earlier.event.seconds or 0) < _LOAD_SECONDS:
        return True
    # Without uptimes, a driver load most often means a boot whose first line grep has dropped.
    same_boot = earlier.uptime is not None and load.uptime is not None and load.uptime > earlier.uptime
    return same_boot and bool(_OUTLASTS_THE_DRIVER.search(earlier.event.quote.text))


def _is_about(later: Event, earlier: Event) -> bool:
    return all(earlier.fields.get(name, value) == value for name, value in later.fields.items())


def mark_history(log: list[Hit], name: str, proof: Proof) -> None:
    addresses = {hit.event.fields["uuid"]: hit.event.device for hit in log if hit.event.kind == "gpu-identity"}
    recoveries = {kind for hit in log for kind in hit.signature.ended_by}.difference(RESTARTS)
    open_hits: list[Hit] = []
    last_uptime = 0.0
    periods: dict[str | None, int] = {}
    first_restart: dict[str, int] = {}
    places = {hit: place for place, hit in enumerate(log)}

    def end(earlier: Hit, later: Hit) -> bool:
        before = any(first_restart.get(kind, len(log)) < places[earlier] for kind in earlier.signature.ended_by)
        if doubt := proof.doubt(later, earlier, before):
            earlier.event.doubt = earlier.event.doubt or doubt
        else:
            earlier.event.ended_by = later.event.quote
        return not doubt

    for hit in log:
        event = hit.event
        # Uptime that runs backwards is a boot, even if grep dropped the line that says so.
        # Only an event proves that: any other line may be a snippet that was pasted out of order.
        rebooted = bool(event.kind) and hit.uptime is not None and hit.uptime < last_uptime - CLOCK_SKEW
        if hit.uptime is not None:
            last_uptime = hit.uptime if event.kind else max(hit.uptime, last_uptime)
        if event.kind == "gpu-reset" and "uuid" in event.fields:
            event.device = addresses.get(event.fields["uuid"], "unknown")
        for restart in ["boot"] * rebooted + [event.kind] * (event.kind in RESTARTS):
            target = event.device if restart == "gpu-reset" else None
            ended = []
            for earlier in open_hits:
                survives = restart == "driver-loaded" and _survives_the_load(earlier, hit)
                is_meant = target in (None, earlier.event.device) or not (earlier.event.device or earlier.event.kind)
                if restart in earlier.signature.ended_by and is_meant and not survives:
                    ended.append(end(earlier, hit))
            open_hits = [earlier for earlier in open_hits if earlier.event.current]
            periods[target] = periods.get(target, 0) + (any(ended) or not ended)
            first_restart.setdefault(restart, places[hit])
        if event.kind in recoveries:  # such as a link that is up again
            for earlier in open_hits:
                is_open = earlier.event.current and event.kind in earlier.signature.ended_by
                if is_open and _is_about(event, earlier.event):
                    end(earlier, hit)
        period = periods.get(None, 0) + (periods.get(event.device, 0) if event.device else 0)
        event.log, event.period = name, period
        if hit.signature.ended_by:
            open_hits.append(hit)
    for hit in log:
        for copy in hit.copies:
            copy.ended_by = hit.event.ended_by
