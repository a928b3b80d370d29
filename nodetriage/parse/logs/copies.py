"""Removes duplicate log lines. A report often holds one boot several times: from syslog, the journal and dmesg."""

import re
from itertools import pairwise

from nodetriage.base.patterns import lazy
from nodetriage.facts.document import Document
from nodetriage.parse.logs.hit import RESTARTS, Hit
from nodetriage.parse.logs.reader import without_prefix

_FILTERED_DMESG = lazy(r"\bdmesg\b[^|\n]{0,40}\|")
_REBOOTED = lazy(r"reboot|restart|power.?cycl|重启", re.IGNORECASE)
# Our own margins. Syslog dates a boot's lines when it has started, and the journal when they were written.
_SAME_RESTART, _SAME_UPTIME = 60, 600
_MAX_COMPARED = 20


def _message(hit: Hit) -> object:
    return hit.event.kind, without_prefix(hit.event.quote.text).removeprefix("kernel: ")[:200]


def _between(before: Hit, after: Hit, document: Document) -> list[str]:
    return document.lines[document.index_of(before.event.quote) + 1 : document.index_of(after.event.quote)]


def once_by_uptime(hits: list[Hit], document: Document) -> list[Hit]:
    """Remove duplicates by uptime. Uptime also runs backwards where dmesg was run again, which is not a reboot."""
    runs: list[list[Hit]] = []
    for hit in hits:
        if not runs or (hit.uptime is not None and hit.uptime < (runs[-1][-1].uptime or 0)):
            runs.append([])
        runs[-1].append(hit)
    if len(runs) < 2 or not document.pasted:
        return hits
    boots: list[list[Hit]] = [[]]
    known: dict[object, Hit] = {}
    for before, run in pairwise([[], *runs]):
        between = "\n".join(_between(before[-1], run[0], document)) if before else ""
        stamps = [(hit.uptime, _message(hit)) for hit in run]
        # Every boot logs the same lines at uptime 0.
        overlaps = any(stamp[0] and stamp in known for stamp in stamps)
        if not (overlaps or (_FILTERED_DMESG.search(between) and not _REBOOTED.search(between))):
            boots.append([])
            known = {}
        for stamp, hit in zip(stamps, run, strict=True):
            if stamp in known:
                known[stamp].copies.append(hit.event)
            else:
                boots[-1].append(hit)
        known = dict(zip(stamps, run, strict=True)) | known
    return [hit for boot in boots for hit in sorted(boot, key=lambda hit: hit.uptime or 0)]


def once_by_date(hits: list[Hit], document: Document) -> list[Hit]:
    """Sort by date and remove duplicates. Without uptimes only restarts are merged, since that can hide no fault."""
    run, run_of = 0, dict.fromkeys(hits[:1], 0)
    for before, hit in pairwise(hits):
        goes_back = (hit.event.seconds or 0) < (before.event.seconds or 0)
        run += goes_back or (hit.event.kind in RESTARTS and "" in _between(before, hit, document))
        run_of[hit] = run
    kept: list[Hit] = []
    known: dict[object, list[Hit]] = {}
    for hit in sorted(hits, key=lambda hit: hit.event.seconds or 0):
        if not (document.pasted and (hit.uptime or hit.event.kind in RESTARTS)):
            kept.append(hit)
            continue
        alike = known.setdefault(_message(hit), [])
        recent = reversed(alike[-_MAX_COMPARED:])
        if first := next((each for each in recent if _is_copy(hit, each, run_of[hit] != run_of[each])), None):
            first.copies.append(hit.event)
        else:
            kept.append(hit)
            alike.append(hit)
    return kept


def _is_copy(hit: Hit, first: Hit, is_apart: bool) -> bool:
    gap = (hit.event.seconds or 0) - (first.event.seconds or 0)
    if hit.uptime is None or first.uptime is None:
        return is_apart and gap <= _SAME_RESTART and hit.event.kind in RESTARTS
    return hit.uptime == first.uptime and (gap <= _SAME_UPTIME if is_apart else gap <= _SAME_RESTART)
