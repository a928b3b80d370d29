"""How a finding names ranks, with their hosts and devices."""

from collections.abc import Iterable

from msgspec import structs

from nodetriage.base.language import ENGLISH, speaking, tr, tr_n
from nodetriage.base.text import series
from nodetriage.diagnose.finding import Finding
from nodetriage.facts.ranks import DEFAULT_GROUP, Collective
from nodetriage.facts.sections import RankTable


def ranks_text(numbers: Iterable[int], limit: int = 6) -> str:
    """Format ranks as `rank 3` or `ranks 1, 2 and 5`."""
    ordered = sorted(set(numbers))
    return tr_n("rank {ranks}", "ranks {ranks}", len(ordered) or 1, ranks=series(ordered, limit))


def component(numbers: Iterable[int], limit: int = 6) -> str:
    """Name the ranks in English, for a finding's key."""
    with speaking(ENGLISH):
        return ranks_text(numbers, limit)


def subject(table: RankTable, numbers: Iterable[int]) -> str:
    """Format ranks as `Rank 12 (gpu-02, GPU 4)`. With more than two ranks, give only their hosts."""
    ordered = sorted(set(numbers))
    if len(ordered) > 2:
        hosts = hosts_of(table, ordered)
        return ranks_text(ordered).capitalize() + (f" ({series(hosts, 3)})" if hosts else "")
    placed = series(f"{number}{_place(table, number)}" for number in ordered)
    return tr_n("Rank {ranks}", "Ranks {ranks}", len(ordered) or 1, ranks=placed)


def _place(table: RankTable, number: int) -> str:
    if (rank := table.ranks.get(number)) is None:
        return ""
    kind = "NPU" if any(library.lower() in ("hccl", "cann") for library in rank.versions) else "GPU"
    device = rank.bus_id if rank.device is None else rank.device
    parts = [rank.host or rank.address, None if device is None else f"{kind} {device}"]
    return f" ({', '.join(filter(None, parts))})" if any(parts) else ""


def hosts_of(table: RankTable, numbers: Iterable[int]) -> list[str]:
    return sorted({rank.host for number in numbers if (rank := table.ranks.get(number)) and rank.host})


def call_text(group: str, call: Collective) -> str:
    """Format a call as `all_reduce 6`, with its group unless that is the group of all ranks."""
    return in_group(
        f"{call.operation} {call.sequence}" if call.operation else tr("collective {sequence}", sequence=call.sequence),
        group,
    )


def in_group(call: str, group: str) -> str:
    return call if group == DEFAULT_GROUP else tr("{call} of group {group}", call=call, group=group)


def blaming(finding: Finding, table: RankTable, numbers: Iterable[int]) -> Finding:
    ordered = tuple(sorted(set(numbers)))
    return structs.replace(finding, ranks=ordered, hosts=tuple(hosts_of(table, ordered)))
