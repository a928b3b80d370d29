"""What differs between two nodes, or one node before and after."""

from msgspec import Struct

from nodetriage.base.language import translatable
from nodetriage.base.text import shape
from nodetriage.diagnose.finding import Finding
from nodetriage.diagnose.report import Report
from nodetriage.facts.vendors import accelerators
from nodetriage.fleet.run_traits import hosts, run_traits, step_times
from nodetriage.fleet.traits import Traits, names_in, traits_of, value_of


class Change(Struct, frozen=True):
    trait: str
    a: str | None  # None if it was not read there
    b: str | None


class Diff(Struct, frozen=True):
    reports: tuple[Report, Report]
    findings: tuple[list[Finding], list[Finding]]  # the findings that only one side has
    common_findings: list[Finding]
    changes: list[Change]
    one_sided: list[Change]  # read on one side only, which is not a difference
    same: int

    @property
    def differs(self) -> bool:
        return bool(self.changes or any(self.findings))

    @property
    def is_blind(self) -> bool:
        """Whether no difference was seen, but too little was read for that to prove anything."""
        return not self.differs and (not self.same or any(report.verdict == "unknown" for report in self.reports))


def diff(a: Report, b: Report) -> Diff:
    is_one_machine = a.node.host.name is not None and a.node.host.name == b.node.host.name
    first, second = (
        traits_of(each.node, in_detail=True) | run_traits(each.node) | (_parts(each) if is_one_machine else {})
        for each in (a, b)
    )
    pairs = [Change(translatable("step time"), *step_times(a.node, b.node)), Change("hosts", *hosts(a.node, b.node))]
    pairs = [pair for pair in pairs if pair.a or pair.b]
    pairs += [Change(name, value_of(first, name), value_of(second, name)) for name in names_in([first, second])]
    both = [pair for pair in pairs if pair.a and pair.b]
    in_a, in_b = ({mark for each in report.findings for mark in _marks(each)} for report in (a, b))
    common = in_a & in_b

    def findings(report: Report, shared: bool) -> list[Finding]:
        return [each for each in report.findings if common.isdisjoint(_marks(each)) != shared]

    return Diff(
        (a, b),
        (findings(a, False), findings(b, False)),
        findings(b, True),
        [pair for pair in both if pair.a != pair.b],
        [pair for pair in pairs if not (pair.a and pair.b)],
        sum(pair.a == pair.b for pair in both),
    )


def _parts(report: Report) -> Traits:
    """Return the serial at each address. On one machine, a different serial means a replaced part."""
    return {
        f"serial at {each.bus_id}": each.serial for each in accelerators(report.node) if each.serial and each.bus_id
    }


def _marks(finding: Finding) -> tuple[tuple[object, ...], ...]:
    """Return two ways to identify a finding; a match on either makes two findings the same.

    The key alone is not enough, since it may hold the name of the file, or of the host that happened to log it.
    """
    title = finding.title
    for source in sorted({quote.source for quote in finding.evidence}, key=len, reverse=True):
        title = title.replace(source, "") if len(source) > 1 else title
    is_of_a_run = finding.probe.startswith("run.")
    wording = finding.code, finding.severity, shape(title) if is_of_a_run else title, finding.ranks, finding.hosts
    return wording, (finding.key, finding.severity, finding.ranks, finding.hosts)
