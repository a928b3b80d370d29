"""Reads all of a job's logs together, uncut, so that the table is the same from one file as from many."""

from collections import Counter
from collections.abc import Sequence

from nodetriage.base.patterns import lazy
from nodetriage.facts.document import Document
from nodetriage.facts.log_time import job_time, on_one_clock
from nodetriage.facts.node import fill
from nodetriage.facts.ranks import Unreached
from nodetriage.facts.sections import RankTable
from nodetriage.parse.ranks.logs.errors import Error, ErrorReader
from nodetriage.parse.ranks.logs.failures import fill_failures
from nodetriage.parse.ranks.logs.identity import Identities, processes_in
from nodetriage.parse.ranks.logs.positions import fill_positions
from nodetriage.parse.ranks.logs.scan import LAST_LINES, Log, Process, scan

_AN_ADDRESS = lazy(r"[\d.]+|.*:.*")


def fill_from_logs(table: RankTable, files: Sequence[Document]) -> None:
    errors = ErrorReader()
    logs = [scan(file, errors) for file in files]
    who = Identities(logs)
    holders = Counter(address for address, _ in {each for log in logs for each in log.addresses})
    # Leave out addresses that several hosts have, such as docker0's.
    hosts = {address: _short(host) for log in logs for address, host in log.addresses if holders[address] == 1}
    _fill_unreached(table, logs, hosts, shared={address for address, times in holders.items() if times > 1})
    _fill_rows(table, logs, who)
    _fill_places(table, logs, who, hosts)
    _fill_traits(table, logs, hosts)
    fill(table, size=who.size)
    fill_failures(table, logs, who)
    fill_positions(table, logs, who)


def _short(host: str) -> str:
    """Strip the domain from a host name, to match how nodes are named elsewhere."""
    return host if _AN_ADDRESS.fullmatch(host) else host.partition(".")[0]


def _fill_rows(table: RankTable, logs: Sequence[Log], who: Identities) -> None:
    times = {}
    for log in logs:
        lines: dict[int, set[int]] = {}
        for writer, indices in log.lines.items():
            if (number := who.rank_of(log, writer)) is not None:
                lines.setdefault(number, set()).update(indices)
        for number, own in lines.items():
            quotes = [log.document.quote(index) for index in sorted(own)[-LAST_LINES:]]
            rank = table.add(number, quotes[-1])
            rank.last_lines = [*rank.last_lines, *quotes][-LAST_LINES:]
            if time := next(filter(None, (job_time(quote.text) for quote in reversed(quotes))), None):
                times[rank] = time
    for rank, seconds in zip(times, on_one_clock(list(times.values())), strict=True):
        fill(rank, last_seen=seconds)


def _fill_places(table: RankTable, logs: Sequence[Log], who: Identities, hosts: dict[str, str]) -> None:
    """Fill in each rank's host and device, from NCCL's lines first and then from the launcher's."""
    for process, number in who.processes.items():
        if rank := table.ranks.get(number):
            fill(rank, host=_short(process.host), pid=process.pid)
            if init := who.inits.get(process):
                fill(rank, device=init.device, bus_id=init.bus_id)
    for log in logs:
        for each in log.exits:
            if each.rank is not None and not each.is_a_task:
                rank = table.add(each.rank, log.document.quote(each.index))
                fill(rank, host=each.host and _short(each.host), pid=each.pid, local_rank=each.local_rank)
        for label, stream in log.streams.items():
            processes, ranks = processes_in(stream), who.ranks_in(log, stream)
            names = {process.host for process in processes} if label or len(processes) == len(ranks) else set()
            place = names.pop() if len(names) == 1 else hosts.get(stream.place or "", stream.place)
            for number in ranks if place else ():
                fill(table.ranks[number], host=_short(place or ""))


def _fill_traits(table: RankTable, logs: Sequence[Log], hosts: dict[str, str]) -> None:
    """Fill in versions and transports by host.

    Only some processes print them, and a large log keeps one line per host.
    """
    addresses = {host: address for address, host in sorted(hosts.items())}
    for log in logs:
        for (host, name, value), index in log.traits.items():
            by_host = table.nccl_versions if name == "NCCL version" else table.transports
            by_host.setdefault(_short(host), {}).setdefault(value, log.document.quote(index))
    for rank in table.ranks.values():
        versions, transports = (each.get(rank.host or "", {}) for each in (table.nccl_versions, table.transports))
        fill(rank, address=addresses.get(rank.host or ""), transport=" and ".join(sorted(transports)) or None)
        if len(versions) == 1:
            rank.versions.setdefault("NCCL", min(versions))


def _fill_unreached(table: RankTable, logs: Sequence[Log], hosts: dict[str, str], shared: set[str]) -> None:
    for log in logs:
        for said in log.said:
            index, writer, what = said.index, said.writer, said.what
            if isinstance(what, Error) and what.unreached and isinstance(writer, Process):
                address = what.unreached.removeprefix("::ffff:").partition("%")[0]
                peer = None if address in shared else hosts.get(address) or _short(address)
                at_start = what.code == "nccl-cannot-connect"
                table.unreached.append(Unreached(_short(writer.host), peer, at_start, log.document.quote(index)))
