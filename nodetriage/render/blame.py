"""Ranks and hosts in few words, however many there are."""

from collections.abc import Iterable
from itertools import groupby

from nodetriage.base.language import tr
from nodetriage.base.text import one_line
from nodetriage.diagnose.finding import Finding


def rank_set(numbers: Iterable[int], most: int = 8) -> str:
    """Format ranks as `0-7,9`. After `most` runs, only count the rest."""
    runs = [
        [number for _, number in run]
        for _, run in groupby(enumerate(sorted(set(numbers))), key=lambda pair: pair[1] - pair[0])
    ]
    rest = sum(map(len, runs[most:]))
    shown = ",".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs[:most])
    return shown + tr(" and {number:,} more", number=rest) * bool(rest)


def host_set(names: Iterable[str], longest: int = 160) -> str:
    """Format hosts as a node set, which scontrol and clush accept. If it is too long, give its start and a count."""
    hosts = list(dict.fromkeys(names))
    if len(hosts) < 2:
        return one_line("".join(hosts), longest)
    from nodetriage.inputs.hosts import folded  # ClusterShell is slow to import

    kept = len(hosts)
    while len(text := folded(hosts[:kept])) > longest and kept > 1:
        kept = min(kept - 1, max(1, kept * longest // len(text)))
    return one_line(text, longest) + tr(" and {number:,} more", number=len(hosts) - kept) * (kept < len(hosts))


def blamed(finding: Finding) -> dict[str, str]:
    """Return the blamed ranks and hosts in short, by label. The JSON report has the whole lists."""
    rows = {
        tr("Ranks") if len(finding.ranks) > 1 else tr("Rank"): rank_set(finding.ranks),
        tr("Hosts") if len(finding.hosts) > 1 else tr("Host"): host_set(finding.hosts),
    }
    return {label: text for label, text in rows.items() if text}
