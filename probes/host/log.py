"""Reports kernel log errors that no other probe handles: crashes, storage, and anything unexplained."""

from collections.abc import Iterator, Sequence

from nodetriage.base.language import tr
from nodetriage.base.text import series
from nodetriage.diagnose.finding import Finding
from nodetriage.diagnose.probe import Probe, Result
from nodetriage.facts.node import Node
from nodetriage.knowledge.resources import broken_by, whole_of
from nodetriage.knowledge.signature import KNOWN
from nodetriage.probes.amd.display import is_about_a_display, unless_about_a_display
from nodetriage.probes.logged import without_kernel_log
from nodetriage.probes.reported import code_called, filled, known, leftover, sightings, unexplained

# A GPU's fault makes its driver, its links and the bus complain too.
_AROUND_A_GPU = {"gpu", "driver", "nvlink", "pcie"}


def check(node: Node) -> Iterator[Result]:
    yield from without_kernel_log(node)
    logged = [seen for seen in sightings(node) if seen.of_the_system]
    if past := [seen for seen in sightings(node) if seen.past and seen.signature.role in KNOWN]:
        title = tr(
            "Earlier in the log: {faults}",
            faults=series(dict.fromkeys(filled(seen.signature.title, seen) for seen in past), 3),
        )
        yield code_called("log-history").finding("log", title, [seen.quotes[0] for seen in past])
    if harmless := [seen for seen in logged if seen.signature.role == "harmless" and not seen.past]:
        reasons = tr("; ").join(dict.fromkeys(filled(seen.signature.title, seen) for seen in harmless))
        title, evidence = tr("The kernel log has alarming but harmless lines"), [seen.quotes[0] for seen in harmless]
        yield code_called("kernel-log-harmless").finding(
            "kernel", title, evidence, detail=tr("Harmless: {reasons}.", reasons=reasons)
        )


def _is_superseded(finding: Finding, node: Node, earlier: Sequence[Finding]) -> bool:
    """Whether another probe has the same finding, or the live RAID array shows that it was repaired.

    A file system cannot show a repair: in some kernels, ext4 still looks writable after it has stopped.
    """
    if any((other.code, other.component) == (finding.code, finding.component) for other in earlier):
        return True
    is_of_an_array = finding.code.startswith("storage-raid-") and node.has_read("raid")
    return is_of_an_array and any(array.name == finding.component for array in node.hardware.arrays)


def _afterwards(node: Node, earlier: Sequence[Finding]) -> Iterator[Result]:
    own = [unless_about_a_display(finding, node) for finding in known(node, "host.log")]
    yield from (finding for finding in own if not _is_superseded(finding, node, earlier))
    left = unexplained([seen for seen in sightings(node) if seen.of_the_system], node, earlier)
    left = [seen for seen in left if not ("amdgpu" in seen.quotes[0].text and is_about_a_display(seen.quotes, node))]
    concerns = [
        whole_of(seen.signature.concerns or (seen.emitter.concerns if seen.emitter else "gpu")) for seen in left
    ]
    for resource in dict.fromkeys(concerns):
        alike = [seen for seen, each in zip(left, concerns, strict=True) if each == resource]
        related = _AROUND_A_GPU if resource in _AROUND_A_GPU else {resource}
        if not any(_explains(fault, related, alike[0].quotes[0].source) for fault in (*earlier, *own)):
            ended = any(seen.signature.fatal for seen in alike)
            yield from leftover("kernel-error-unexplained", alike, node, ended=ended)


def _explains(finding: Finding, related: set[str], source: str) -> bool:
    """Whether a known fault of the same resource, in the same log, accounts for these errors."""
    broken = {whole_of(name) for name in (*finding.breaks, *broken_by(finding.code))}
    is_fault = finding.is_fault or finding.silenced
    return is_fault and not related.isdisjoint(broken) and any(quote.source == source for quote in finding.evidence)


PROBE = Probe("host.log", "Other errors in the kernel log", check, (), afterwards=_afterwards)
