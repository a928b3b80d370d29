"""Helpers for the probes that read logs."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import TYPE_CHECKING, TypeVar

from nodetriage.base.language import in_sense, tr
from nodetriage.capture.model import Status
from nodetriage.diagnose.probe import Skipped, Unreadable
from nodetriage.facts.document import Quote
from nodetriage.facts.node import Node
from nodetriage.facts.vendors import accelerator
from nodetriage.probes.absence import gaps

if TYPE_CHECKING:
    from nodetriage.facts.events import Event

K = TypeVar("K", bound=Hashable)
_SOME_GPU = "a GPU"


def without_kernel_log(node: Node) -> Iterator[Skipped | Unreadable]:
    """Report a missing kernel log. Reading it may need root, which must not make a healthy node unknown."""
    summary = node.source("kernel-log")
    yield from gaps(node, "kernel-log")
    if summary and summary.status is Status.UNSUPPORTED:
        yield Skipped(summary.reason or tr("the kernel log could not be read"), tr("the kernel log"))
    elif not node.has_kind("kernel-log"):
        yield Skipped(tr("no kernel log was given"))


def recent(node: Node, *kinds: str) -> list[Event]:
    """Return the events since the last restart and, on a live node, within the time window."""
    return [event for event in node.events_of(*kinds) if event.current and (event.age or 0) <= node.profile.window]


def grouped(found: Iterable[Event], key: Callable[[Event], K]) -> dict[K, list[Event]]:
    groups: dict[K, list[Event]] = {}
    for event in found:
        groups.setdefault(key(event), []).append(event)
    return groups


def occurrences(found: list[Event]) -> int:
    """Count events once each, although they can appear in several logs or sections of a bug report."""

    def distinct(log: list[Event]) -> int:
        times = {(e.seconds, e.fields["text"]) if e.seconds and "text" in e.fields else e: e.times for e in log}
        return sum(times.values())

    return max(map(distinct, grouped(found, lambda event: event.log).values()), default=0)


def ends(found: list[Event]) -> list[Quote]:
    """Quote the first two lines and the last."""
    return [event.quote for event in (*found[:2], *found[-1:])]


def gpu_label(address: str | None, node: Node) -> str:
    gpu = accelerator(node, address)
    return gpu.label if gpu else f"GPU {address}" if address else _SOME_GPU


def in_words(label: str) -> str:
    """Translate a label for a title. The label itself is part of a finding's key, so it stays English."""
    return tr(in_sense("not named", "a GPU")) if label == _SOME_GPU else label
