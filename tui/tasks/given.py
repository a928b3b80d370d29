"""Files that the user names in a form, judged together with the node."""

import os
import shlex

from msgspec import Struct
from rich.console import RenderableType

from nodetriage.base.errors import UsageError
from nodetriage.base.language import tr
from nodetriage.capture.model import INPUT_PREFIX, Capture, Origin
from nodetriage.diagnose.finding import Finding
from nodetriage.diagnose.report import Report
from nodetriage.engine.workbench import examine
from nodetriage.fixtures.examples import EXAMPLE, example
from nodetriage.inputs.load import load_inputs
from nodetriage.tui.tasks import pages
from nodetriage.tui.tasks.desk import Desk
from nodetriage.tui.tasks.sheet import Outcome


def paths(typed: str) -> list[str]:
    """Split a field into paths: one name, which may hold spaces, or several as a shell would split them.

    `-` is taken as a file's name, since standard input is the keyboard.
    """
    try:
        words = [typed] if os.path.lexists(os.path.expanduser(typed)) else shlex.split(typed)
    except ValueError as error:
        raise UsageError(tr("A quote is not closed in {typed}", typed=typed)) from error
    return ["./-" if word == "-" else os.path.expanduser(word) for word in words]


def files(desk: Desk, typed: str, example_name: str) -> Capture:
    if typed == EXAMPLE and desk.is_bundled:
        return Capture(Origin("files"), (example(example_name),))
    capture = load_inputs(paths(typed))
    if capture.origin.whole_node:
        raise UsageError(tr("{typed} is the recording of a node. Open it with `nodetriage open`.", typed=typed))
    return capture


class Judged(Struct, frozen=True):
    report: Report
    findings: list[Finding]
    doubts: list[str]  # what could not be read or understood

    @property
    def outcome(self) -> Outcome:
        if fault := next((each for each in self.findings if each.is_fault), None):
            return Outcome(fault.title, fault.severity)
        if self.doubts:
            return Outcome(self.doubts[0], "unknown")
        return Outcome(tr("No fault was found in what was given."), "ok")

    @property
    def body(self) -> list[RenderableType]:
        return [*pages.findings(self.findings), *pages.notes(self.doubts, "unknown")]


def beside_the_node(desk: Desk, given: Capture) -> Judged:
    """Judge the files with the node, and keep only what they add. The node's own findings stay on its screen."""
    before, names = desk.report, {seen.key.removeprefix(INPUT_PREFIX) for seen in given}
    report = examine(before.node.capture.updated(given), profile=desk.settings.profile)
    known = {each.key for each in before.findings}
    found = [
        each for each in report.findings if each.key not in known or names & {quote.source for quote in each.evidence}
    ]
    doubts = [
        tr("{path} was not understood: {problem}", path=each.path, problem=each.problem)
        if each.problem
        else tr("{path} was not understood.", path=each.path)
        for each in report.inputs
        if each.path in names and not each.kinds
    ]
    doubts += [each.reason or each.id for each in report.with_outcome("unknown") if each not in before.probes]
    return Judged(report, found, doubts)
