"""Explains why a GPU probe has no data, which decides whether its result is skipped or unknown."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from nodetriage.base.language import of_the_interface, tr
from nodetriage.base.retold import retold
from nodetriage.diagnose.probe import Skipped, Unreadable
from nodetriage.facts.node import Node
from nodetriage.parse.evidence import reading

if TYPE_CHECKING:
    from nodetriage.facts.readings import Metric


def not_here(node: Node, hardware: str, command: str) -> Skipped:
    if node.whole:
        return Skipped(tr("no {hardware} was found", hardware=of_the_interface(hardware)))
    return Skipped(tr("no {command} was given", command=of_the_interface(command)))


def without_gpu_data(node: Node, command: str) -> Iterator[Skipped | Unreadable]:
    """Report missing GPU data: unknown on a live node with GPUs, but skipped for a paste, which may lack commands."""
    if not node.whole or not (node.gpus or node.driver.queried):
        yield not_here(node, "NVIDIA GPU", f"`{command}`")
    elif not any(node.gaps("gpu")):
        attempt = node.capture.get(command)
        if node.driver.answered:
            reason = retold(attempt.reason or "" if attempt else "") or tr("neither did `{command}`", command=command)
            yield Unreadable(tr("NVML did not tell, and {reason}", reason=reason))
        else:
            yield Unreadable(tr("the NVIDIA driver did not list its GPUs"))


def gaps(node: Node, *sources: str) -> Iterator[Unreadable]:
    return map(Unreadable, node.gaps(*sources))


def lost_gpus(node: Node) -> Iterator[Unreadable]:
    return (Unreadable(tr("{gpu} does not answer", gpu=gpu.label)) for gpu in node.gpus if gpu.unreachable)


def without_readings(node: Node, metrics: Sequence[Metric], what: str) -> Iterator[Skipped | Unreadable]:
    """Report missing readings. A failed query never counts as a healthy value."""
    answering = [gpu for gpu in node.gpus if not gpu.unreachable and not gpu.needs_reset]
    for gpu in answering:
        for quote in gpu.readings.failed(*metrics)[:1]:
            said = reading(quote.source, quote.text)
            yield Unreadable(
                tr("a query on {gpu} failed: {reason}", gpu=gpu.label, reason=said.words if said else quote.text)
            )
    if node.whole:
        yield from lost_gpus(node)
    if not any(gpu.readings.has(*metrics) for gpu in node.gpus):
        if node.whole and node.driver.answered:
            yield Skipped(tr("these GPUs report no {what}", what=what))
        else:
            yield from without_gpu_data(node, "nvidia-smi -q")
