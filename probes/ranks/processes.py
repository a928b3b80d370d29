"""Ranks whose process is stopped or gone, and what could not be seen of a running job."""

from collections import Counter

from msgspec import structs

from nodetriage.base.language import tr, tr_n
from nodetriage.base.text import count, series
from nodetriage.diagnose.finding import Code, Finding
from nodetriage.diagnose.probe import Unreadable
from nodetriage.facts.sections import RankTable
from nodetriage.probes.ranks.naming import blaming, component, hosts_of, ranks_text, subject

STOPPED = Code(
    name="rank-process-stopped",
    summary="A rank's process is stopped",
    explanation="A signal such as SIGSTOP or a debugger holds it, so the other ranks wait for it in their next "
    "collective until that times out.",
    advice="Find out who stopped it. `kill -CONT PID` lets it go on, and TracerPid in /proc/PID/status names a "
    "debugger.",
    source="proc(5), on the states T and t",
    severity="critical",
    owner="application",
)
GONE = Code(
    name="rank-process-gone",
    summary="A rank has no process while the others still run",
    explanation="It has ended, was killed, or never started. The job cannot complete a collective without it.",
    advice="Read the end of that rank's log, and look in its host's kernel log for the OOM killer and for Xids.",
    source="torchrun's manual, on RANK, WORLD_SIZE and LOCAL_WORLD_SIZE",
    severity="critical",
    owner="application",
    breaks=("peer",),
    suspects=("memory", "gpu", "kernel"),
)
CODES = (STOPPED, GONE)


def mixture(table: RankTable) -> str | None:
    """Return why these hosts cannot be running the same job, or None."""
    listed = [each for each in table.live.hosts.values() if each.ranks]
    jobs = sorted({each.job or "" for each in listed})
    if len(jobs) > 1 and not table.live.whole:
        return tr(
            "the hosts run different jobs ({jobs}); name one by its id or --master-port", jobs="; ".join(jobs[:4])
        )
    times = Counter(number for each in listed for number in each.ranks)
    if twice := [number for number, seen in times.items() if seen > 1]:
        return tr(
            "several hosts have {ranks}, so they run different jobs; name only the hosts of one",
            ranks=ranks_text(twice),
        )
    return None


def stopped(table: RankTable) -> Finding | Unreadable | None:
    watches = table.live.watches
    # A tracer, such as strace, also stops a process for moments.
    held = [number for number, each in watches.items() if len(each.states) > 1 and set(each.states) <= set("Tt")]
    if not held or mixture(table):
        return None
    if len(held) == table.size:
        return Unreadable(
            tr("every rank is stopped, so the job is suspended; `scontrol resume` or SIGCONT lets it go on")
        )
    pids = series(table.ranks[number].pid for number in sorted(held))
    title = tr_n(
        "{who} is stopped (pid {pids})",
        "{who} are stopped (pid {pids})",
        len(held),
        who=subject(table, held),
        pids=pids,
    )
    return blaming(STOPPED.finding(component(held), title, (watches[number].quote for number in held)), table, held)


def _missing(table: RankTable) -> dict[int, str | None]:
    """Return the ranks that certainly have no process, each with its host if the neighbouring ranks imply it."""
    live = table.live
    missing: dict[int, str | None] = {}
    for host, listed in live.hosts.items():
        for number in listed.ranks if host not in live.unread else ():
            local, size = table.ranks[number].local_rank, live.watches[number].local_size
            # This works only if a host's ranks are numbered consecutively, as torchrun's are.
            firsts = {each - (table.ranks[each].local_rank or 0) for each in listed.ranks}
            if local is not None and size and len(firsts) == 1 and (len(listed.ranks) > 1 or number % size == local):
                own = range(max(0, number - local), min(number - local + size, table.size or 0))
                missing |= {each: host for each in own if each not in live.watches}
                break
    if live.whole and not live.unread:
        empty = [host for host, listed in live.hosts.items() if not listed.ranks]
        rest = (number for number in range(table.size or 0) if number not in live.watches and number not in missing)
        missing |= dict.fromkeys(rest, empty[0] if len(empty) == 1 else None)
    return missing | {number: table.ranks[number].host for number, each in live.watches.items() if each.is_gone}


def gone(table: RankTable) -> Finding | Unreadable | None:
    live = table.live
    if not live.watches or mixture(table) or not (missing := _missing(table)):
        return None
    # A rank that logged an error may only have lost its peer.
    silent = [number for number in missing if number not in table.ranks or not table.ranks[number].first_error]
    left = sum(not each.is_gone for each in live.watches.values())
    if not silent or len(missing) > left:
        return Unreadable(
            tr(
                "the job has lost {ranks}, so it is starting or ending, and the processes do not tell which rank "
                "exited first; the job's output may show that",
                ranks=ranks_text(missing),
            )
        )
    missing = {number: missing[number] for number in silent}
    hosts = sorted({*filter(None, missing.values()), *hosts_of(table, missing)})
    evidence = [live.watches[number].quote for number in missing if number in live.watches]
    evidence += [listed.quote for host, listed in live.hosts.items() if host in hosts]
    who = ranks_text(missing).capitalize() + f" ({series(hosts, 3)})" * bool(hosts)
    title = tr_n(
        "{who} has no process, unlike {others}",
        "{who} have no process, unlike {others}",
        len(missing),
        who=who,
        others=count(left, "other rank"),
    )
    finding = GONE.finding(component(missing), title, [*evidence, live.whole])
    return structs.replace(finding, ranks=tuple(sorted(missing)), hosts=tuple(hosts))


def unseen(table: RankTable) -> Unreadable | None:
    live = table.live
    if why := mixture(table):
        return Unreadable(why)
    if live.ended:
        return Unreadable(
            tr("the job has ended ({ended}), and its output names no rank as the cause", ended=live.ended)
        )
    if live.unread:
        reason = next(iter(live.unread.values()))
        hosts = [host for host, own in live.unread.items() if own == reason]
        return Unreadable(tr("the ranks on {hosts} could not be read: {reason}", hosts=series(hosts, 4), reason=reason))
    if live.hosts and not live.watches:
        return Unreadable(
            tr(
                "no process of the job has RANK or a similar variable in its environment; it may be starting, or "
                "start its ranks itself"
            )
        )
    if live.watches and (absent := set(range(table.size or 0)).difference(live.watches, _missing(table))):
        return Unreadable(
            tr(
                "the hosts that were asked do not have {ranks}; name all hosts of the job",
                ranks=ranks_text(absent),
            )
        )
    return None
