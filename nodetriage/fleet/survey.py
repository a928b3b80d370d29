"""A fleet's result: its nodes, grouped where their results are identical, and their differences."""

from collections import Counter
from collections.abc import Sequence

from msgspec import Struct, structs

from nodetriage.diagnose.finding import SEVERITIES
from nodetriage.diagnose.report import Verdict
from nodetriage.fleet.domains import Domain, domains
from nodetriage.fleet.groups import like_hardware
from nodetriage.fleet.member import WORST_FIRST, Fault, Member, worst
from nodetriage.fleet.outliers import Difference, differences, paces, shared_addresses
from nodetriage.knowledge.profile import Profile


class Survey(Struct, frozen=True):
    members: list[Member]  # in the order in which they were given
    groups: list[tuple[str, list[str]]]  # each kind of hardware, and its nodes
    differences: list[Difference]
    domains: list[Domain] = []

    @property
    def verdict(self) -> Verdict:
        """The worst verdict.

        An even split in a value that must agree is a fault of the fleet, though of no single node.
        """
        between = [each.severity for each in self.differences if each.severity != "info"]
        return worst([*(member.verdict for member in self.members), *between, *(d.verdict for d in self.domains)])

    @property
    def counts(self) -> dict[Verdict, int]:
        counted = Counter(member.verdict for member in self.members)
        return {verdict: counted[verdict] for verdict in WORST_FIRST}

    @property
    def results(self) -> list[list[Member]]:
        """The nodes grouped by result, worst first."""
        alike: dict[object, list[Member]] = {}
        for member in self.members:
            titles = tuple(fault.title for fault in member.faults)
            alike.setdefault((member.verdict, member.drain, member.headline, titles), []).append(member)
        return sorted(alike.values(), key=lambda same: (WORST_FIRST.index(same[0].verdict), -len(same)))


def survey(members: Sequence[Member], profile: Profile | None = None) -> Survey:
    groups = like_hardware(members)
    found = [each for hardware, group in groups.items() for each in differences(str(hardware), group)]
    found += [each for kind, group in groups.items() for each in paces(str(kind), group, profile or Profile())]
    found.sort(key=lambda each: (SEVERITIES.index(each.severity), each.usual is None))
    blamed = [(name, share.fault) for each in found for share in each.others if share.fault for name in share.nodes]
    blamed += [pair for group in groups.values() for pair in shared_addresses(group).items()]
    faults: dict[str, list[Fault]] = {}
    for name, fault in blamed:
        faults.setdefault(name, []).append(fault)
    judged = [_with(member, faults[member.name]) if member.name in faults else member for member in members]
    return Survey(
        judged,
        [(str(hardware), [member.name for member in group]) for hardware, group in groups.items()],
        found,
        domains(judged),
    )


def _with(member: Member, more: list[Fault]) -> Member:
    faults = sorted([*member.faults, *more], key=lambda fault: SEVERITIES.index(fault.severity))
    verdict: Verdict = "critical" if faults[0].severity == "critical" else "warning"
    headline = member.headline if faults[0] in member.faults else faults[0].title
    return structs.replace(member, faults=tuple(faults), verdict=verdict, headline=headline)
