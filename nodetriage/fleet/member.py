"""One node of a fleet, reduced to a few kilobytes so that thousands fit in memory."""

from collections import Counter
from collections.abc import Iterable
from typing import TypeVar

from msgspec import Struct, field

from nodetriage.base.language import tr
from nodetriage.base.retold import retold
from nodetriage.base.text import count, one_line
from nodetriage.diagnose.finding import Finding, Owner, Severity
from nodetriage.diagnose.report import Report, Verdict
from nodetriage.facts.network import Neighbour
from nodetriage.facts.node import Node
from nodetriage.facts.rails import names_of, rails
from nodetriage.facts.vendors import accelerators, on_the_bus, sources
from nodetriage.fleet.seat import Seat, seat_of
from nodetriage.fleet.traits import Traits, traits_of
from nodetriage.probes.host.compare import fabric_addresses
from nodetriage.probes.host.pace import Pace, pace_of

T = TypeVar("T")
WORST_FIRST: tuple[Verdict, ...] = ("critical", "warning", "unknown", "ok")
NOT_GATHERED = "gathering"  # the one source in the recording of a node that did not answer
_MAX_FAULTS = 20


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    return min(verdicts, key=WORST_FIRST.index, default="unknown")


class Fault(Struct, frozen=True):
    code: str
    severity: Severity
    title: str
    advice: str
    owner: Owner
    drain: bool

    @classmethod
    def of(cls, finding: Finding) -> "Fault":
        return cls(finding.code, finding.severity, finding.title, finding.advice, finding.owner, finding.drain)


class Hardware(Struct, frozen=True):
    model: str | None = None  # the accelerators' model
    pci_id: int | None = None  # the accelerators' PCI id, known even if their driver is not loaded
    accelerators: int = 0
    card: str | None = None  # the model of the rails' cards
    rails: int | None = 0  # None if it has RDMA cards that show no port
    virtual: bool = False

    def __str__(self) -> str:
        parts = [f"{self.accelerators} x {self.model or 'accelerator'}" if self.accelerators else tr("no accelerator")]
        parts += [count(self.rails, "rail") + f" ({self.card})" * bool(self.card)] if self.rails else []
        return one_line(tr(", ").join(parts + [tr("virtual machine")] * self.virtual))


class Member(Struct, frozen=True):
    name: str
    source: str  # the input that holds it
    verdict: Verdict
    headline: str
    part: int = 0  # which of the input's recordings it is
    label: str | None = None  # the origin label of its Capture; None if it has no Capture
    host: str | None = None
    drain: bool = False
    faults: tuple[Fault, ...] = ()  # causes, without their symptoms
    hardware: Hardware | None = None
    traits: Traits = field(default_factory=dict)
    addresses: tuple[str, ...] = ()
    serial: str | None = None  # distinguishes two machines from two recordings of one
    switches: tuple[Neighbour, ...] = ()
    pace: Pace | None = None
    seat: Seat | None = None


def unread(name: str, source: str, reason: str) -> Member:
    return Member(name, source, "unknown", one_line(reason))


def summarise(report: Report, name: str, source: str, part: int = 0) -> Member:
    node = report.node
    if failure := node.source(NOT_GATHERED):
        return unread(name, source, retold(failure.reason or "") or tr("no answer"))
    if not node.whole and not report.faults and not report.with_outcome("pass"):
        return unread(name, source, next((each.problem for each in report.inputs if each.problem), report.headline))
    causes = [Fault.of(fault) for fault in report.faults if fault.caused_by is None] or map(Fault.of, report.faults)
    is_redacted = node.capture.origin.redacted  # its pseudonyms cannot be compared with another recording's
    is_one_node = len(report.nodes) == 1
    serials = [*(each.uuid for each in accelerators(node)), *(each.mac for each in node.interfaces.values())]
    return Member(
        name,
        source,
        report.verdict,
        one_line(report.headline),
        part,
        node.capture.origin.label,
        one_line(node.host.name, 253) if node.host.name and is_one_node else None,
        report.drain,
        tuple(causes)[:_MAX_FAULTS],
        _hardware(node) if is_one_node else None,
        traits_of(node) if is_one_node else {},
        () if is_redacted else tuple(fabric_addresses(node)),
        next(filter(None, serials), None),
        () if is_redacted else _switches(node),
        pace_of(node) if is_one_node else None,
        seat_of(node) if is_one_node and not is_redacted else None,
    )


def _usual(values: Iterable[T | None]) -> T | None:
    return next((value for value, _ in Counter(filter(None, values)).most_common(1)), None)


def _hardware(node: Node) -> Hardware | None:
    devices, on_bus = accelerators(node), on_the_bus(node)
    number = max(len(devices), len(on_bus))
    if not number and any(node.gaps("pci", *sources())):
        return None
    ports = rails(node)
    return Hardware(
        _usual(each.model for each in devices if each.listed),
        _usual(each.device for each in on_bus),
        number,
        _usual(" ".join(filter(None, (port.hca_type, port.link_layer))) for port in ports),
        len(ports) or (None if any(each.is_rdma_card for each in node.pci.values()) else 0),
        bool(node.host.in_vm),
    )


def _switches(node: Node) -> tuple[Neighbour, ...]:
    """Return the rails' switches, if it has rails.

    The management switch says nothing about the path of a job's traffic.
    """
    carrying = names_of(rails(node), node)
    if node.ascend.addresses:  # the chips have ports of their own, which lldpd does not see
        return ()
    return tuple(
        each
        for each in node.neighbours
        if (not carrying or each.interface in carrying) and (each.name is None or each.name != node.host.name)
    )
