"""Defines probes and their results, and runs one probe."""

from collections.abc import Callable, Iterable, Sequence
from datetime import date
from itertools import chain
from typing import Literal

from msgspec import Struct, structs

from nodetriage.base.language import tr
from nodetriage.base.retold import retold
from nodetriage.base.text import one_line
from nodetriage.diagnose.finding import Code, Finding
from nodetriage.facts.node import Node

Outcome = Literal["pass", "fail", "skipped", "unknown"]


class Skipped(Struct, frozen=True):
    """The probe does not apply, or no input was given for it."""

    reason: str
    missed: str | None = None  # the part of the node that went unchecked, if the node has it: "the kernel log"


class Unreadable(Struct, frozen=True):
    """The probe applies, but something that it needs could not be read."""

    reason: str


Result = Finding | Skipped | Unreadable


class Probe(Struct, frozen=True):
    """One check of a node.

    `check` yields nothing if all is well. If a source in `needs` failed, the result is unknown.
    """

    id: str
    title: str
    check: Callable[[Node], Iterable[Result]]
    codes: tuple[Code, ...]
    needs: tuple[str, ...] = ()
    compares_nodes: bool = False  # run once, on a node that has the other nodes in `peers`
    # Runs after the other probes and gets their findings, so it can leave out the lines that they explain.
    afterwards: Callable[[Node, Sequence[Finding]], Iterable[Result]] | None = None


class ProbeResult(Struct, frozen=True):
    id: str
    outcome: Outcome
    reason: str | None = None
    missed: str | None = None  # a part of the node that was skipped although the node has it


def run_probe(probe: Probe, node: Node, earlier: Sequence[Finding] = ()) -> tuple[ProbeResult, list[Finding]]:
    results: list[Result] = [Unreadable(reason) for reason in node.gaps(*probe.needs)]
    try:
        for result in chain(probe.check(node), probe.afterwards(node, earlier) if probe.afterwards else ()):
            if not isinstance(result, Result):
                raise TypeError(tr("it yielded {name}", name=type(result).__name__))
            results.append(result)
    except Exception as error:
        results.append(Unreadable(tr("the probe crashed: {error}", error=repr(error))))
    findings = [structs.replace(result, probe=probe.id) for result in results if isinstance(result, Finding)]
    if node.profile.silences:
        from nodetriage.diagnose.silence import silenced

        findings = [silenced(finding, node, date.today(), probe.compares_nodes) for finding in findings]
    skips = [result for result in results if isinstance(result, Skipped)]
    unread, skipped = _reasons([result for result in results if isinstance(result, Unreadable)]), _reasons(skips)
    missed = next((skip.missed for skip in skips if skip.missed), None)
    if any(finding.is_fault for finding in findings):
        return ProbeResult(probe.id, "fail", unread, missed), findings
    if unread:
        return ProbeResult(probe.id, "unknown", unread, missed), findings
    return ProbeResult(probe.id, "skipped" if skipped and not findings else "pass", skipped, missed), findings


def _reasons(results: Sequence[Skipped | Unreadable]) -> str | None:
    if not results:
        return None
    return one_line(tr("; ").join(dict.fromkeys(retold(result.reason) for result in results)), 600) or None
