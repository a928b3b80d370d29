"""Finds slow nodes from tests of node pairs, and chooses the pairs to test next."""

from collections.abc import Sequence

from msgspec import Struct

from nodetriage.facts.load import Load, Outcome
from nodetriage.knowledge.profile import Profile

Pair = tuple[str, ...]
# One failure may be due to the partner or to the path.
_WITNESSES = 2
# With so few nodes, even the best pair so far may include a slow node, so all pairs are tried.
_FEW = 4


class Standing(Struct, frozen=True):
    reference: float  # GB/s
    tried: set[frozenset[str]]
    good: list[str]  # each passed with some partner
    bad: dict[str, list[Outcome]]  # each failed with two good partners, and passed with none
    undecided: list[str]
    odd_pairs: list[Outcome]  # failed, although both are good
    unreachable: set[str]  # never in a pair that ran


def standing(load: Load, profile: Profile) -> Standing:
    """Classify the hosts. A pair passes if it is near the profile's bus bandwidth, or else near the best pair's."""
    attempts = load.with_role("pair")
    trials = [each for each in attempts if not each.not_run]
    reference = profile.load.bus_bandwidth_network or max((each.bus_bandwidth or 0 for each in trials), default=0)
    least = reference * profile.threshold("benchmark_percent") / 100
    failed = [each for each in trials if not each.bus_bandwidth or each.bus_bandwidth < least]
    good = {host for each in trials if each not in failed for host in each.purpose.hosts}
    against = {
        host: [each for each in failed if host in each.purpose.hosts and good & set(each.purpose.hosts)]
        for host in load.record.hosts
        if host not in good
    }
    bad = {host: witnesses for host, witnesses in against.items() if len(witnesses) >= _WITNESSES}
    return Standing(
        reference,
        {frozenset(each.purpose.hosts) for each in attempts},
        [host for host in load.record.hosts if host in good],
        bad,
        [host for host in against if host not in bad],
        [each for each in failed if good >= set(each.purpose.hosts)],
        set(against) - {host for each in trials for host in each.purpose.hosts},
    )


def most_rounds(hosts: Sequence[str]) -> int:
    return (len(hosts) - 1).bit_length() + _WITNESSES


def next_pairs(known: Standing) -> list[Pair]:
    """Pair each undecided node with a good node that it has not met, or else with another undecided node."""
    pairs: list[Pair] = []
    free = [*known.good, *known.undecided]
    is_few = len(free) + len(known.bad) <= _FEW
    for host in [*known.undecided, *known.good * is_few]:
        if host not in free or (host in known.unreachable and _has_met_enough(host, known)):
            continue
        if partner := next((each for each in free if each != host and {host, each} not in known.tried), None):
            pairs.append((host, partner))
            free = [each for each in free if each not in (host, partner)]
    return pairs


def _has_met_enough(host: str, known: Standing) -> bool:
    return sum({host, partner} in known.tried for partner in known.good) >= _WITNESSES
