"""Chooses a load test. The load screen reads the nodes again, asks, and runs it."""

import shlex
import threading
from collections.abc import Callable

from nodetriage.base.errors import UsageError
from nodetriage.base.language import tr, translatable
from nodetriage.bench.plan import ENGINES, Container, Request
from nodetriage.bench.rehearsal import AnyTest, RehearsedTest
from nodetriage.bench.session import LiveTest, exported_settings, plan_for
from nodetriage.facts.load import Test
from nodetriage.generate.hccl_env import uses_hccl
from nodetriage.render.load_plan import render_plan
from nodetriage.tui.look import plain
from nodetriage.tui.tasks import pages
from nodetriage.tui.tasks.cluster import hosts_in
from nodetriage.tui.tasks.desk import Desk
from nodetriage.tui.tasks.sheet import NO, YES, Close, Field, Outcome, Page, Sheet, Tell, Values

_TESTS: dict[Test, str] = {
    "rdma": translatable("This measures the bandwidth and the latency of each rail, with perftest."),
    "nccl": translatable("This measures bus bandwidth, with nccl-tests."),
    "hccl": translatable("This measures the bus bandwidth of Ascend chips, with hccl_test."),
    "train": translatable("This trains a tiny model under torchrun, or runs your own command."),
    "dcgm": translatable("This runs `dcgmi diag`."),
}


def _for(*tests: Test, having: str = "test") -> Callable[[Values], bool]:
    return lambda values: values["test"] in tests and bool(values[having])


_FIELDS = (
    Field(
        "peer",
        translatable("Peer"),
        translatable("The other node. Without it, this node's rails send to each other."),
        when=_for("rdma"),
    ),
    Field(
        "hosts",
        translatable("Hosts"),
        translatable("Such as node[01-04], or a host file. Leave it empty for this node."),
        when=_for("nccl", "hccl", "train"),
    ),
    Field(
        "bisect",
        translatable("In pairs"),
        translatable("Pairs run in rounds, to find the slow or failing node."),
        choices=(NO, YES),
        when=_for("nccl", "hccl", having="hosts"),
    ),
    Field(
        "launcher",
        translatable("Launcher"),
        translatable("What starts the ranks."),
        choices=("mpirun", "srun"),
        when=_for("nccl", "hccl", having="hosts"),
    ),
    Field(
        "container",
        translatable("Container"),
        translatable("The name of a container that runs on every host. Leave it empty to run on the host."),
        when=_for("nccl", "train"),
    ),
    Field(
        "engine",
        translatable("Engine"),
        translatable("What runs the container."),
        choices=ENGINES,
        when=_for("nccl", "train", having="container"),
    ),
    Field(
        "port",
        translatable("Its ssh port"),
        translatable("Where the sshd of the containers listens, if their ssh config does not say."),
        when=lambda values: _for("nccl", having="container")(values) and values["hosts"],
    ),
    Field(
        "program",
        translatable("Program"),
        translatable("The test's path, if it is not on the PATH."),
        when=_for("nccl", "hccl"),
    ),
    Field(
        "command",
        translatable("Command"),
        translatable("Your own command, such as `bash start.sh {master} {nodes} {rank}`."),
        when=_for("train"),
    ),
    Field(
        "level",
        translatable("Level"),
        translatable("As in `dcgmi diag -r`. Level 4 takes hours."),
        "2",
        ["1", "2", "3", "4"],
        _for("dcgm"),
    ),
)


def _request(values: Values, environment: dict[str, str]) -> Request:
    """Turn the form's values into a request. A field that is not shown is empty."""
    test = next(name for name in _TESTS if name == values["test"])
    hosts = tuple(hosts_in(typed)) if (typed := values["peer"] or values["hosts"]) else ()
    if test == "rdma" and len(hosts) > 1:
        raise UsageError(tr("An RDMA test has one peer."))
    if (port := values["port"]) and not (port.isdecimal() and len(port) < 6 and 0 < int(port) < 2**16):
        raise UsageError(tr("The port must be a number from 1 to 65535."))
    try:
        command = tuple(shlex.split(values["command"]))
    except ValueError as error:
        raise UsageError(tr("A quote is not closed in the command.")) from error
    return Request(
        test,
        hosts,
        bisect=values["bisect"] == YES,
        launcher=values["launcher"] or "mpirun",
        program=values["program"] or None,
        container=Container(values["container"], values["engine"], int(port) if port else None)
        if values["container"]
        else None,
        command=command,
        level=int(values["level"] or 2),
        environment=environment,
    )


def sheet(desk: Desk) -> Sheet:
    node, live = desk.node, desk.live

    def work(values: Values, _tell: Tell) -> Page:
        request = _request(values, exported_settings() if live else {})

        def prepare(stop: threading.Event) -> AnyTest:
            if live:
                return LiveTest(live, request, desk.settings.profile, stop)
            return RehearsedTest(desk.report, request, stop)

        def go_on(close: Close) -> None:
            desk.screen.load(prepare, close)

        body = [plain(tr(_TESTS[request.test])), pages.GAP, plain(render_plan(plan_for(node, request)), "muted")]
        return Page(
            body, Outcome(tr("The next screen checks that the nodes are idle, and asks before it runs.")), then=go_on
        )

    tests = [name for name in _TESTS if name not in (("nccl", "dcgm") if uses_hccl(node) else ("hccl",))]
    first = "rdma" if node.rdma_ports else tests[1]
    return Sheet(
        tr("Choose a load test"),
        [Field("test", translatable("Test"), translatable("What is put under load."), first, tests), *_FIELDS],
        work,
    )
