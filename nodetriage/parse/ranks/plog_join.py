"""Adds an Ascend job's processes to the table of ranks, and finds the rank of each peer that a log names."""

from collections import defaultdict

from nodetriage.base.patterns import lazy
from nodetriage.facts.document import Quote
from nodetriage.facts.plog import Peer, Process
from nodetriage.facts.ranks import Collective, Position, Rank
from nodetriage.facts.sections import RankTable

_Group = tuple[str, int]  # identifier and size
_NO_HOST = lazy(r"(?i)(rank|device|dev|npu)[_-]?\d+|[\d_-]+")


def join_plogs(table: RankTable) -> None:
    known = [each for each in table.plogs.values() if each.groups and not each.is_mixed]
    job = _latest_job(sorted(known, key=lambda each: each.last_line[0] if each.last_line else 0))
    table.plogs = {
        key: each
        for key, each in table.plogs.items()
        if each.number is not None or (not job and (each.waits or each.never_came))
    }
    hosts = _hosts(job)
    for number, process in job.items():
        rank = table.add(number, process.quote)
        rank.host, rank.address = rank.host or hosts[process], rank.address or process.server
        rank.pid, rank.device = rank.pid or process.pid, process.device
        rank.versions.setdefault("HCCL", "")
        if process.last_line and not rank.last_lines:
            rank.last_seen, rank.last_lines = rank.last_seen or process.last_line[0], [process.last_line[1]]
    peers = _Peers(job, hosts)
    for number, process in job.items():
        _enter_waits(table.ranks[number], process, peers)
    _enter_calls(table, job)
    # Healthy jobs log errors too, so an error counts only against a rank that others wait for.
    for number in {peer for own in job for peer in table.ranks[own].waits_for}.intersection(job):
        process, rank = job[number], table.ranks[number]
        if process.first_error and not (process.waits or process.timeouts):
            rank.first_error = rank.first_error or process.first_error[1]
    table.size = table.size or max((size for each in job.values() for _, size in each.groups.values()), default=None)


def _enter_calls(table: RankTable, job: dict[int, Process]) -> None:
    """Record calls, only to compare operations. HCCL's index counts sends too, so it does not show who is behind."""
    indices: dict[str, set[int]] = defaultdict(set)
    for process in job.values():
        for group, (index, _, _) in process.calls.items():
            indices[group].add(index)
    for number, process in job.items():
        for group, (index, operation, quote) in process.calls.items():
            if len(indices[group]) == 1:
                table.ranks[number].positions[group] = Position(quote, pending=[Collective(index, quote, operation)])


def _groups(process: Process) -> list[_Group]:
    return [(name, size) for name, (_, size) in process.groups.items()]


def _latest_job(processes: list[Process]) -> dict[int, Process]:
    """Pick the latest job, since a log folder keeps earlier runs. Its ranks are those of its largest communicator."""
    if not processes:
        return {}
    own = set(_groups(processes[-1]))
    related = (group for each in reversed(processes) if not own.isdisjoint(_groups(each)) for group in _groups(each))
    world = max(related, key=lambda group: group[1])
    job = {each.groups[world[0]][0]: each for each in processes if world in _groups(each)}
    for number, process in job.items():
        process.number = number
    return dict(sorted(job.items()))


def _hosts(job: dict[int, Process]) -> dict[Process, str | None]:
    """Name hosts after folders, such as worker-0/, if the addresses agree. No plog line has a host name."""
    paths = {each: each.folder.split("/")[:-1] for each in job.values()}
    levels = [len(set(level)) for level in zip(*paths.values(), strict=False)]
    depth = next((depth for depth, folders in enumerate(levels) if folders > 1), len(levels))
    names = {each: "".join(path[depth : depth + 1]) for each, path in paths.items()}
    pairs = {(name, each.server) for each, name in names.items() if each.server}
    agree = len(pairs) == len({name for name, _ in pairs}) == len({server for _, server in pairs})
    if agree and all(name and not _NO_HOST.fullmatch(name) for name in names.values()):
        return dict(names)
    return {each: each.server for each in paths}


class _Peers:
    def __init__(self, job: dict[int, Process], hosts: dict[Process, str | None]) -> None:
        self._job = job
        self._place = {each: host or each.folder for each, host in hosts.items()}
        self._numbers: dict[tuple[object, ...], int] = {}
        self._members: dict[str, list[int]] = defaultdict(list)
        self._silent: dict[str, list[int]] = {}
        for number, each in job.items():
            place = self._place[each]
            keys = [(each.chip_address,), (each.server, each.device), (place, each.device), (place, each.inner_address)]
            self._numbers |= {key: number for key in keys if None not in key}
            for name, (rank, _) in each.groups.items():
                self._numbers["group", name, rank] = number
                self._members[name].append(number)

    def number_of(self, peer: Peer, process: Process) -> int | None:
        """Find a peer's rank in the job. Prefer its address, which unlike its rank is the same in every group."""
        place = self._place[process]
        keys = [
            (peer.chip_address,),
            (place, peer.chip_address),
            (peer.server or place, peer.device),
            ("group", peer.group, peer.rank),
        ]
        if (number := next((self._numbers[key] for key in keys if key in self._numbers), None)) is not None:
            return number
        is_alike = len(set(process.groups.values())) == 1 and (peer.group is None or peer.group in process.groups)
        return peer.rank if is_alike else None

    def silent_in(self, group: str, size: int) -> list[int]:
        """Return the few members of a group that have no timeout.

        If many have none, the launcher just ended them early.
        """
        if group not in self._silent:
            members = self._members[group]
            silent = [number for number in members if group not in self._job[number].timeouts]
            self._silent[group] = silent if len(members) == size and 2 * len(silent) <= size else []
        return self._silent[group]


def _enter_waits(rank: Rank, process: Process, peers: _Peers) -> None:
    unplaced: list[Quote] = []
    for peer, quote in process.waits.items():
        if (number := peers.number_of(peer, process)) is None:
            process.unknown_peers[peer] = quote
            unplaced.append(quote)
        elif number != rank.number:
            rank.waits_for.setdefault(number, quote)
            if peer.is_link:
                process.unlinked[number] = quote
    for group, quote in () if process.waits else process.timeouts.items():
        _, size = process.groups.get(group, (0, 0))
        rank.waits_for |= dict.fromkeys(peers.silent_in(group, size), quote)
        unplaced.append(quote)
    # The rank waits, although for an unknown peer, so it is not to blame.
    if unplaced and not rank.waits_for:
        rank.positions.setdefault("HCCL", Position(unplaced[0], pending=[Collective(1, unplaced[0])]))
