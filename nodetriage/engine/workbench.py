"""Joins the stages for the command line and the TUI: a Capture in, a report and its fixes out."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import msgspec
from msgspec import Struct

from nodetriage.base.errors import UsageError
from nodetriage.base.language import tr
from nodetriage.base.text import suggestion
from nodetriage.capture.model import INPUT_PREFIX, Capture, Observation
from nodetriage.collect.live import LiveNode
from nodetriage.diagnose.probe import Probe
from nodetriage.diagnose.report import Report, diagnose
from nodetriage.engine.plugins import installed
from nodetriage.facts.host import FIXES_TRIED
from nodetriage.facts.vendors import VENDORS
from nodetriage.knowledge.profile import Profile, default_thresholds
from nodetriage.parse.split.nodes import build_nodes

if TYPE_CHECKING:
    from nodetriage.facts.counters import Sample
    from nodetriage.fixes.engine.plan import Fix, Proposal, Target

_MAX_PASTES = 8  # more files than this were saved by a program, and each extra reading judges them all again


class Triage(Struct, frozen=True):
    report: Report
    proposals: list[Proposal]

    def proposal(self, fix: str | None) -> Proposal | None:
        return next((proposal for proposal in self.proposals if proposal.fix.id == fix), None)


def select_probes(only: Sequence[str] = (), skip: Sequence[str] = ()) -> list[Probe]:
    """Select probes by id or by group, such as `rdma`. `gpu` and `npu` include the devices of every vendor."""
    probes = installed().probes_to_run

    def matches(probe: Probe, names: Sequence[str]) -> bool:
        kinds = [vendor.kind.lower() for vendor in VENDORS if probe.id in vendor.probes]
        return any(probe.id == name or probe.id.startswith(name + ".") or name in kinds for name in names)

    for name in (*only, *skip):
        if not any(matches(probe, [name]) for probe in probes):
            ids = [probe.id for probe in probes]
            raise UsageError(
                tr(
                    "no probe is called {name}.{suggestion} There are: {ids}",
                    name=name,
                    suggestion=suggestion(name, ids),
                    ids=", ".join(ids),
                )
            )
    selected = [probe for probe in probes if (not only or matches(probe, only)) and not matches(probe, skip)]
    if not selected:
        raise UsageError(tr("--only and --skip leave no probe to run"))
    return selected


def examine(capture: Capture, probes: Sequence[Probe] | None = None, profile: Profile | None = None) -> Report:
    registry = installed()
    chosen = registry.probes_to_run if probes is None else probes

    def judge(given: Capture, doubts: Sequence[str] = ()) -> Report:
        nodes = build_nodes(given, registry.parsers, profile or Profile())
        nodes[0].unreadable += doubts
        return diagnose(given, nodes, chosen, registry.problems_with(given))

    report = judge(capture)
    if report.verdict == "ok" and (doubt := _fault_if_unwrapped(capture, judge)):
        return judge(capture, [doubt])
    if FIXES_TRIED not in report.node.extra:
        return report
    from nodetriage.fixes.engine.ladder import escalated

    return escalated(report)


def _fault_if_unwrapped(capture: Capture, judge: Callable[[Capture], Report]) -> str | None:
    """Look for a fault hidden by line wrapping that was too uncertain to undo, so that it does not pass as ok."""
    files = [seen for seen in capture if seen.key.startswith(INPUT_PREFIX)]
    if not 0 < len(files) <= _MAX_PASTES:
        return None
    from nodetriage.inputs.exports.maybe_wrapped import readings

    for seen in files:
        for width, text in readings(seen.text):
            if faults := judge(capture.updated([msgspec.structs.replace(seen, text=text)])).faults:
                return tr(
                    "{key} seems to be wrapped at column {width}, so save the output to a file and check that. With "
                    "its lines joined, it shows a fault: {title}",
                    key=seen.key.removeprefix(INPUT_PREFIX),
                    width=width,
                    title=faults[0].title,
                )
    return None


def triage(capture: Capture, probes: Sequence[Probe] | None = None, profile: Profile | None = None) -> Triage:
    report = examine(capture, probes, profile)
    named = [
        fix
        for name in dict.fromkeys(finding.fix for finding in report.findings if finding.fix)
        if (fix := fix_called(name))
    ]
    if not named:
        return Triage(report, [])
    from nodetriage.fixes.engine.plan import proposal_for

    return Triage(report, [proposal for fix in named if (proposal := proposal_for(fix, report))])


def as_capture(what: Capture | LiveNode, sample_seconds: float = 0, on_demand: tuple[str, ...] = ()) -> Capture:
    """With `sample_seconds`, a live node is read twice, and the first counters become an earlier sample."""
    if isinstance(what, Capture):
        return what
    if not sample_seconds:
        return _collect_while_loading(what, on_demand)
    from nodetriage.facts.counters import EARLIER_SAMPLES

    first = keep_counters(what, examine(what.collect(), probes=()))
    time.sleep(sample_seconds)
    capture = what.collect(on_demand)
    stored = capture.get(EARLIER_SAMPLES)
    line = msgspec.json.encode(first).decode() + "\n" if first else ""
    # The state directory may not be writable.
    text = stored.text if stored else ""
    return capture.updated([Observation(EARLIER_SAMPLES, text=text if line in text else text + line)])


def _collect_while_loading(node: LiveNode, on_demand: tuple[str, ...]) -> Capture:
    """While the node is read, a thread imports the parsers and probes for what has arrived."""
    from queue import SimpleQueue

    from nodetriage.engine.index import load_for

    arrived: SimpleQueue[Capture | None] = SimpleQueue()

    def load() -> None:
        installed(), default_thresholds()
        load_for(iter(arrived.get, None))

    loader = threading.Thread(target=load, daemon=True)
    for capture in node.stream(on_demand, on_start=loader.start):
        arrived.put(capture)
    arrived.put(None)
    loader.join()
    return capture


def keep_counters(what: Capture | LiveNode, report: Report) -> Sample | None:
    """Store the counters, for the next run on this node to compare with."""
    node = report.node
    if isinstance(what, Capture) or not node.counters or node.now is None:
        return None
    from nodetriage.collect import samples
    from nodetriage.facts.counters import sample_of

    samples.remember(what.root.absolute(), sample := sample_of(node.counters, node.now))
    return sample


def fix_called(name: str | None) -> Fix | None:
    return installed().fix_called(name)


def due_fixes(report: Report, only: Sequence[str] = (), target: Target | None = None) -> list[Fix]:
    """Return the named fixes, or else those of causes rather than symptoms. Only a drain comes before a cleanup."""
    from nodetriage.fixes.engine.plan import DRAIN, proposal_for
    from nodetriage.fixes.engine.unfinished import FINISH_CLEANUP

    names = only or [fault.fix or "" for fault in report.faults if fault.caused_by is None]
    first = [DRAIN] * (DRAIN in only) + [FINISH_CLEANUP] * (set(only) != {DRAIN})
    fixes = filter(None, map(fix_called, dict.fromkeys([*first, *names])))
    aimed = (fix.aimed_at(target) if target else fix for fix in fixes)
    return [fix for fix in aimed if proposal_for(fix, report)]
