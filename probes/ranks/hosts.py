"""Finds an outlier host: one that several others cannot reach, or that has another version or transport."""

from collections import Counter

from msgspec import structs

from nodetriage.base.language import tr, tr_n
from nodetriage.base.text import count, series
from nodetriage.diagnose.finding import Code, Finding
from nodetriage.facts.document import Quote
from nodetriage.facts.sections import RankTable

UNREACHABLE = Code(
    name="rank-host-unreachable",
    summary="Several hosts of a job cannot reach the same one",
    explanation="The hosts that report the error have only that peer in common. Its card, cable or switch port has "
    "failed, or the host or its ranks have died.",
    advice="Run `nodetriage check` on that host, and give its recording or its dmesg with these logs. Leave it out of "
    "the next run.",
    source="NCCL's troubleshooting guide; the InfiniBand specification, on completion status 12",
    severity="critical",
    owner="network",
    breaks=("peer",),
    suspects=("rdma", "kernel", "pcie.link", "gpu", "memory"),
)
VERSION = Code(
    name="rank-version-differs",
    summary="One host of a job runs another version of NCCL",
    explanation="All ranks of a job must use the same version. Ranks with different versions can fail to connect, or "
    "hang.",
    advice="Give that host the same image or environment as the rest, and check LD_LIBRARY_PATH and LD_PRELOAD there.",
    source="NCCL's src/init.cc, which refuses a peer with another version",
    severity="warning",
    owner="job-config",
    breaks=("peer",),
)
TRANSPORT = Code(
    name="rank-transport-differs",
    summary="One host of a job uses another network than the rest",
    explanation="Each host chooses by the devices and plug-ins that it finds, and ranks on different networks cannot "
    "connect.",
    advice="Run `nodetriage check` on that host, from inside the job's container: look for a port that is down, a "
    "missing /dev/infiniband or a missing plug-in. NCCL_NET makes such a host fail at once.",
    source="NCCL's documentation of NCCL_NET",
    severity="warning",
    owner="node-software",
    breaks=("peer",),
    suspects=("rdma", "container.rdma", "settings.devices"),
)
CODES = (UNREACHABLE, VERSION, TRANSPORT)


def unreachable(table: RankTable) -> Finding | None:
    """Blame a host that at least two others cannot reach, if nothing else failed.

    One broken path blames neither end.
    """
    errors = table.unreached
    reporters: dict[str, dict[str, Quote]] = {}
    for error in errors:
        if error.peer and error.peer != error.host:
            reporters.setdefault(error.peer, {}).setdefault(error.host, error.quote)
    host = max(reporters, key=lambda peer: len(reporters[peer]), default=None)
    if host is None or len(reporters[host]) < 2 or any(host not in (each.host, each.peer) for each in errors):
        return None
    # Every rank contacts rank 0 first, so a wrong interface anywhere looks like a fault of rank 0's host.
    root = table.ranks[0].host if 0 in table.ranks else None
    if root in (None, host) and all(error.at_start for error in errors):
        return None
    own = reporters[host]
    finding = UNREACHABLE.finding(
        host,
        tr("{hosts} cannot reach {host}", hosts=count(len(own), "host"), host=host),
        list(own.values())[:4],
        detail=tr("It does not answer {own}.", own=series(sorted(own), 4)),
    )
    return structs.replace(finding, hosts=(host,))


def odd_one(table: RankTable) -> Finding | None:
    return _odd(TRANSPORT, tr("the network"), table.transports, table) or _odd(
        VERSION, "NCCL", table.nccl_versions, table
    )


def _odd(code: Code, what: str, by_host: dict[str, dict[str, Quote]], table: RankTable) -> Finding | None:
    """Find hosts whose value differs from the majority. Only this job's hosts count: a folder may hold other runs."""
    hosts = {rank.host for rank in table.ranks.values()}
    values = {host: min(own) for host, own in by_host.items() if host in hosts and len(own) == 1}
    tally = Counter(values.values()).most_common()
    if not table.size or len(tally) < 2 or 2 * tally[0][1] <= len(values):
        return None
    usual = tally[0][0]
    odd = sorted(host for host, value in values.items() if value != usual)
    others = [host for host, value in values.items() if value == usual]
    finding = code.finding(
        odd[0],
        tr_n(
            "{hosts} uses {what} {own}, and the other {others} hosts use {usual}",
            "{hosts} use {what} {own}, and the other {others} hosts use {usual}",
            len(odd),
            hosts=series(odd, 4),
            what=what,
            own=series(sorted({values[host] for host in odd})),
            others=len(others),
            usual=usual,
        ),
        [by_host[host][values[host]] for host in (*odd[:3], others[0])],
    )
    return structs.replace(finding, hosts=tuple(odd))
