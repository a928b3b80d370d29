"""Finds the rank that logged no timeout when all others did. A missing or truncated log is not silence."""

from collections.abc import Sequence

from nodetriage.facts.ranks import DEFAULT_GROUP, Rank
from nodetriage.facts.sections import RankTable
from nodetriage.parse.ranks.logs.identity import Identities
from nodetriage.parse.ranks.logs.scan import Log

_ABORTED = -6  # the watchdog aborted the rank, so its lines were lost


def mark_silence(table: RankTable, logs: Sequence[Log], who: Identities) -> None:
    """Mark silent ranks.

    Launchers end all ranks at the first timeout, so several count only if they are one whole host.
    """
    _mark_missing_members(table)
    quiet = [rank for rank in table.ranks.values() if not (rank.positions or rank.failure)]
    if not 0 < len(quiet) < len(table.ranks) or len(table.ranks) < (table.size or max(table.ranks) + 1):
        return
    is_a_host = quiet[0].host and quiet == [rank for rank in table.ranks.values() if rank.host == quiet[0].host]
    if (len(quiet) == 1 or is_a_host) and all(rank.exit_code != _ABORTED for rank in quiet):
        for rank in quiet if _are_whole(quiet, table, logs, who) else ():
            rank.silent = rank.last_lines[-1] if rank.last_lines else rank.quote


def _mark_missing_members(table: RankTable) -> None:
    """Mark a group's only member without a timeout, if its watchdog was still alive to answer the request for dumps."""
    for name, members in table.groups.items():
        absent = [
            table.ranks.get(number)
            for number in members
            if name not in getattr(table.ranks.get(number), "positions", ())
        ]
        if len(absent) == 1 and (rank := absent[0]) and not rank.failure and DEFAULT_GROUP in rank.positions:
            rank.silent = rank.positions[DEFAULT_GROUP].quote


def _are_whole(quiet: list[Rank], table: RankTable, logs: Sequence[Log], who: Identities) -> bool:
    """Whether the quiet ranks' logs are complete, so that a timeout would have been seen.

    Each must share a file with ranks whose timeouts are there, or have as much output as those ranks.
    """
    files: dict[int, list[Log]] = {}
    ranks_of: dict[Log, set[int]] = {}
    for log in logs:
        ranks_of[log] = {number for stream in log.streams.values() for number in who.ranks_in(log, stream)}
        for number in ranks_of[log]:
            files.setdefault(number, []).append(log)
    waiting = {number for number, rank in table.ranks.items() if rank.positions}
    fewest = min((len(files.get(number, ())) for number in waiting), default=0)
    shortest = min((_lines_before_alarm(log) for log in logs if ranks_of[log] & waiting), default=0)
    hosts_of = {
        log: {table.ranks[number].host for number in ranks_of[log] & waiting} - {None}
        for log in logs
        if len(ranks_of[log] & waiting) > 1
    }
    for rank in quiet:
        # With `sbatch -e`, a silent rank has no line in the file that holds its neighbours' timeouts.
        shared = (log for log, hosts in hosts_of.items() if rank.host in hosts)
        own = list(dict.fromkeys([*files[rank.number], *shared])) if rank.number in files else []
        if len(own) < max(1, fewest) or any(log.is_cut or log.is_thinned for log in own):
            return False
        if not any(ranks_of[log] & waiting or _lines_before_alarm(log) >= shortest for log in own):
            return False
    return not _ends_inside_a_report(logs, waiting, table)


def _lines_before_alarm(log: Log) -> int:
    return log.document.line_number(len(log.document.lines) - 1 if log.first_alarm is None else log.first_alarm)


def _ends_inside_a_report(logs: Sequence[Log], waiting: set[int], table: RankTable) -> bool:
    """Whether a file ends on a timeout, without the counters that follow it in the other ranks' reports."""
    ends = {(log.document.source, log.document.line_number(max(0, len(log.document.lines) - 2))) for log in logs}
    positions = [position for number in waiting for position in table.ranks[number].positions.values()]
    bare = [position.quote for position in positions if position.enqueued is None]
    return len(bare) < len(positions) and any((quote.source, quote.line) in ends for quote in bare)
