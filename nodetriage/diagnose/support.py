"""Decides whether one finding can be the cause of another: same node, same device, and not later."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from nodetriage.base.language import translatable
from nodetriage.base.patterns import lazy
from nodetriage.diagnose.finding import Finding
from nodetriage.facts.document import Quote
from nodetriage.facts.log_time import job_time, on_one_clock, uptime, wall_time
from nodetriage.facts.node import Node
from nodetriage.facts.vendors import accelerators

if TYPE_CHECKING:
    from nodetriage.facts.runs import Clue

# Our own margins. A program meets a clue only when it next opens the device, and a fault lasts until it is fixed.
_CLUE_LASTS, _FAULT_LASTS = 24 * 3600, 7 * 24 * 3600
_CLOCKS_DIFFER = 120  # `dmesg -T` drifts, and a driver may log a fault after the job that it hit
# Only names of the same kind can be compared. A PCI address may or may not be mlx5_2.
_KIND_OF_NAME = lazy(
    r"(GPU ?\d+$)|(GPU [0-9a-f]{4}:)|([0-9a-f]{4,8}:[0-9a-f]{2}:)|((?:mlx|rxe|roce|irdma|bnxt_re|efa|rdmap)\w*\d)"
    r"|((?:bond|eth|en[opsx]|ib)\w*\d)|(NPU)|(nvme\d)"
)


def _kinds(devices: Sequence[str]) -> set[int | None]:
    return {found.lastindex for device in devices if (found := _KIND_OF_NAME.match(device))}


def on_one_device(cause: Finding, symptom: Finding, scope: str) -> bool:
    if None not in (cause.node, symptom.node) and cause.node != symptom.node:
        return False
    if scope == "file":
        return not {quote.source for quote in cause.evidence}.isdisjoint(quote.source for quote in symptom.evidence[:1])
    shared = not set(cause.devices).isdisjoint(symptom.devices)
    return (
        shared or scope == "node" or (scope == "device" and _kinds(cause.devices).isdisjoint(_kinds(symptom.devices)))
    )


class Clock:
    """Compares the times of quoted lines. A line without a time matches any time."""

    def __init__(self, nodes: Sequence[Node]) -> None:
        self._documents = {source: document for node in nodes for source, document in node.documents.items()}

    def _line(self, quote: Quote) -> str:
        document = self._documents.get(quote.source)
        return document.original(quote) if document else quote.text

    def _seconds_between(self, first: Quote, second: Quote) -> float | None:
        lines = self._line(first), self._line(second)
        before, after = (wall_time(line) or job_time(line) for line in lines)
        if before and after:
            start, end = on_one_clock([before, after])
            return end - start
        since_boot, until = map(uptime, lines)
        return until - since_boot if first.source == second.source and since_boot and until else None

    def fits(self, cause: Finding, symptom: Finding) -> bool:
        gaps = (self._seconds_between(quote, first) for first in symptom.evidence[:1] for quote in cause.evidence)
        known = [gap for gap in gaps if gap is not None]
        return not known or any(-_CLOCKS_DIFFER <= gap <= _FAULT_LASTS for gap in known)

    def clues(self, name: str, node: Node, symptom: Finding) -> Iterator[Clue]:
        """Yield the clues of this name that fit the symptom's time, latest first."""
        from nodetriage.facts.runs import Clue

        if name == "gpus-listed":
            yield from (Clue(name, translatable("the driver lists its GPUs"), quote) for quote in _gpus_listed(node))
        for clue in (clue for clue in reversed(node.runs.clues) if clue.name == name):
            gap = self._seconds_between(clue.quote, symptom.evidence[0]) if symptom.evidence else None
            if gap is None or 0 <= gap <= _CLUE_LASTS:
                yield clue


def _gpus_listed(node: Node) -> Iterator[Quote]:
    """Yield evidence that the driver lists its GPUs. A listing in the same file as an NVML failure predates it."""
    if not node.driver.answered or any(gpu.unreachable for gpu in node.gpus):
        return
    failing = {error.quote.source for error in node.driver.errors}
    names = {gpu.name for gpu in node.gpus if gpu.name}
    for document in node.documents.values():
        kinds = node.kinds.get(document.observation.key, [])
        if document.source not in failing and any(kind.startswith(("nvidia-smi", "nvml")) for kind in kinds):
            lines = enumerate(document.lines)
            yield from (document.quote(index) for index, line in lines if any(name in line for name in names))


def shows_the_whole_job(nodes: Sequence[Node]) -> bool:
    """Whether the inputs cover all of the job's nodes. One healthy node says nothing about the others."""
    runs = nodes[0].runs
    sizes = [max(log.nodes or 1, len(log.hosts)) for log in runs.nccl_logs]
    for fields in (seen.fields for sightings in runs.errors for seen in sightings):
        ranks = [int(rank) + 1 for rank in fields.get("_rank", [])]
        sizes += [len(fields.get("host", [])), 2 * ("peer" in fields)]
        sizes += [-(-rank // max(1, len(accelerators(nodes[0])))) for rank in ranks]
    return max(sizes, default=1) <= len(nodes) and all(node.whole for node in nodes)
