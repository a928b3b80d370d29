"""Plans `bench hccl`: hccl_test, which comes as source with CANN and runs a rank for each chip under MPI."""

import os

from nodetriage.base.errors import UsageError
from nodetriage.base.language import tr
from nodetriage.base.process import find_command
from nodetriage.bench import collective
from nodetriage.bench.launchers import launched
from nodetriage.bench.plan import Command, Plan, Request
from nodetriage.facts.load import Purpose
from nodetriage.facts.node import Node

PROGRAM = "all_reduce_test"
_TOOLKITS = ("/usr/local/Ascend/cann", "/usr/local/Ascend/ascend-toolkit/latest")


def installed_program() -> str:
    """Find hccl_test on the PATH, or else where its own Makefile puts it."""
    toolkits = filter(None, (os.environ.get("ASCEND_HOME_PATH"), *_TOOLKITS))
    places = (PROGRAM, *(f"{toolkit}/tools/hccl_test/bin/{PROGRAM}" for toolkit in toolkits))
    return next(filter(find_command, places), PROGRAM)


def plan(node: Node, request: Request) -> Plan:
    if not (chips := request.per_host or len(node.npus) or node.profile.expect.npus):
        raise UsageError(
            tr("found no Ascend chip on this node: give the other nodes with -w, and their chips with --npus")
        )
    program = request.program or PROGRAM
    options = [*collective.sizes(request), "-d", "fp32", "-p", str(chips)]
    test = ["env", *collective.settings(node, request), program, *options]

    def command(purpose: Purpose) -> Command:
        return launched(node, request, purpose, chips, test)

    programs = (request.launcher, *[program] * (not request.hosts))
    return collective.plan(node, request, collective.Suite("HCCL", "hccl_test", "chip", chips, programs, command))
