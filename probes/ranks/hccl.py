"""What HCCL's logs add to the graph of waits: links that fail at both ends, absent or failed ranks."""

from nodetriage.base.language import tr
from nodetriage.base.text import series
from nodetriage.diagnose.finding import Code, Finding
from nodetriage.diagnose.probe import Unreadable
from nodetriage.facts.document import Quote
from nodetriage.facts.plog import Peer
from nodetriage.facts.ranks import Rank
from nodetriage.facts.sections import RankTable
from nodetriage.probes.ranks.naming import blaming, component, ranks_text, subject

_SOURCE = "hicann/hccl's fault diagnosis; Ascend/mind-cluster, ascend-faultdiag"
NO_LINK = Code(
    name="hccl-ranks-cannot-link",
    summary="Ascend ranks wait for each other to set up a link",
    explanation="Both ends tried, and neither reached the other. Either the network between the two chips does not "
    "work, their TLS switches differ, or they were in different calls or their start times differed by more than "
    "HCCL_CONNECT_TIMEOUT.",
    advice="Compare the times and the tags of the two errors. If they agree, compare `hccn_tool -i N -tls -g` on "
    "both chips, and try `hccn_tool -i N -ping -g address PEER` between them.",
    source=_SOURCE,
    severity="warning",
    owner="network",
    breaks=("peer",),
    suspects=("npu-network",),
)
ABSENT = Code(
    name="hccl-ranks-never-joined",
    summary="Some ranks never connected to HCCL's root rank",
    explanation="The root waits for every rank when a communicator is created. These had not started, had ended, were "
    "later than HCCL_CONNECT_TIMEOUT, or could not reach it over the hosts' network.",
    advice="Read the logs of those ranks. If they did try, check HCCL_SOCKET_IFNAME and the firewall on their hosts.",
    source=_SOURCE,
    severity="warning",
    owner="job-config",
    breaks=("peer",),
    suspects=("tcp",),
)
FAILED = Code(
    name="hccl-awaited-rank-failed",
    summary="The Ascend rank that the others wait for has an error of its own",
    explanation="The chain of who waits for whom ends at this rank, and its log names no peer that it waited for. The "
    "other ranks' timeouts only follow from that.",
    advice="Start from that rank's first error, which is quoted, and run `nodetriage check` on its host.",
    source=_SOURCE,
    severity="warning",
    owner="application",
    breaks=("peer",),
    suspects=("npu", "npu-network"),
)
CODES = (NO_LINK, ABSENT, FAILED)


def judge(table: RankTable) -> Finding | Unreadable | None:
    job = {each.number: table.ranks[each.number] for each in table.plogs.values() if each.number is not None}
    waits = {peer: quote for rank in job.values() for peer, quote in rank.waits_for.items()}
    ends = [rank for number, rank in job.items() if number in waits and not (rank.waits_for or rank.positions)]
    # A rank that waits for nobody can hold up all the rest, so it takes priority over a cycle.
    return _absent(table) or (_failed(table, ends, waits) if ends else _no_link(table)) or _doubt(table)


def _failed(table: RankTable, ends: list[Rank], waits: dict[int, Quote]) -> Finding | None:
    failed = [rank for rank in ends if rank.first_error]
    if not failed:
        return None
    numbers, silent = [rank.number for rank in failed], [rank.number for rank in ends if not rank.first_error]
    finding = FAILED.finding(
        component(numbers),
        tr("{subject} logged an error, and other ranks waited for it without success", subject=subject(table, numbers)),
        [quote for rank in failed for quote in (rank.first_error, waits[rank.number])],
        detail=tr("Other ranks also waited for these, which logged no error: {ranks}.", ranks=ranks_text(silent))
        if silent
        else "",
    )
    return blaming(finding, table, numbers)


def _absent(table: RankTable) -> Finding | None:
    # A later communicator may be a subgroup, with numbers of its own.
    told = next((each.never_came for each in table.plogs.values() if each.never_came and len(each.groups) < 2), None)
    if told is None:
        return None
    title = tr(
        "{subject} never connected to the root rank while HCCL created its communicator", subject=subject(table, told)
    )
    return blaming(ABSENT.finding(component(told), title, told.values()), table, told)


def _no_link(table: RankTable) -> Finding | None:
    unlinked = {each.number: each.unlinked for each in table.plogs.values() if each.number is not None}
    pairs = [
        (own, peer) for own, peers in unlinked.items() for peer in peers if own < peer and own in unlinked.get(peer, ())
    ]
    if not pairs:
        return None
    evidence = [quote for own, peer in pairs for quote in (unlinked[own][peer], unlinked[peer][own])]
    # A rank that is in every failed link is the one at fault.
    blamed = set(pairs[0]).intersection(*pairs[1:])
    if len(blamed) == 1:
        others = {number for pair in pairs for number in pair} - blamed
        title = tr(
            "{subject} cannot set up a link with {ranks}, although both ends try",
            subject=subject(table, blamed),
            ranks=ranks_text(others),
        )
    elif blamed:
        title = tr("{subject} wait for each other to set up a link", subject=subject(table, blamed))
    else:
        title = tr("The ranks of {number} pairs wait for each other to set up a link", number=len(pairs))
    detail = (
        tr("The links are {pairs}.", pairs=series((f"{own}-{peer}" for own, peer in pairs), 6))
        if len(pairs) > 1
        else ""
    )
    finding = NO_LINK.finding(component(blamed) if blamed else "job", title, evidence, detail=detail)
    return blaming(finding, table, blamed)


def _doubt(table: RankTable) -> Unreadable | None:
    processes = table.plogs.values()
    unknown = [_name(peer) for each in processes for peer in each.unknown_peers]
    unknown += [
        tr("rank {peer}", peer=peer)
        for each in processes
        if each.number is not None
        for peer in table.ranks[each.number].waits_for
        if peer not in table.ranks
    ]
    if unknown:
        return Unreadable(
            tr(
                "HCCL waited for {unknown}, whose logs were not given; give the folder ~/ascend/log of every host",
                unknown=series(dict.fromkeys(unknown), 4),
            )
        )
    if any(each.waits and each.number is None for each in processes):
        return Unreadable(
            tr(
                "HCCL waited for a peer. To tell which rank blocked it, give the files under both run/ and debug/ in "
                "~/ascend/log of every host"
            )
        )
    return None


def _name(peer: Peer) -> str:
    if peer.device is not None:
        return (
            tr("NPU {device} of {server}", device=peer.device, server=peer.server)
            if peer.server
            else tr("NPU {device} of the same host", device=peer.device)
        )
    return (
        tr("the chip at {chip_address}", chip_address=peer.chip_address)
        if peer.chip_address
        else tr("member {rank} of a subgroup", rank=peer.rank)
    )
