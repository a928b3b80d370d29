"""Chooses how far a fix can go: live, as a rehearsal, or not at all."""

from functools import partial

from nodetriage.capture.model import FIXTURE_PREFIX, Capture
from nodetriage.collect.live import LiveNode
from nodetriage.engine.workbench import examine
from nodetriage.fixes.engine.executor import Executor
from nodetriage.fixes.engine.live import LiveMachine
from nodetriage.fixes.engine.rehearsal import RehearsalMachine
from nodetriage.fixtures import load_fixture, replies
from nodetriage.knowledge.profile import Profile


def executor_for(what: Capture | LiveNode, profile: Profile | None = None) -> Executor | None:
    """Return the executor: live for a LiveNode only, a rehearsal for a bundled node, and None for any other Capture."""
    judge = partial(examine, profile=profile)
    if isinstance(what, LiveNode):
        return Executor(LiveMachine(what), judge)
    name = what.origin.name
    if what.containers == (FIXTURE_PREFIX + name,) and replies(name) and what == load_fixture(name):
        return Executor(RehearsalMachine(name), judge)
    return None
