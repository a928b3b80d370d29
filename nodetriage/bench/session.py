"""Turns a request into a plan, and runs the plan. Only a live node can be put under load."""

import os
import shlex
import threading
import time
from collections.abc import Callable, Sequence

import msgspec
from msgspec import Struct, structs

from nodetriage.base.errors import UsageError
from nodetriage.base.language import tr, translatable
from nodetriage.base.process import command_environment, find_command
from nodetriage.bench import container, dcgm, hccl, launchers, nccl, peers, rdma, train
from nodetriage.bench.busy import work_on
from nodetriage.bench.plan import Command, Plan, Request, Stage
from nodetriage.bench.runner import run_stage
from nodetriage.capture.model import Capture, Observation, Origin, Status
from nodetriage.collect.live import LiveNode
from nodetriage.engine.workbench import examine, keep_counters
from nodetriage.facts.document import Document
from nodetriage.facts.load import Load, Record, key_of
from nodetriage.facts.node import Node
from nodetriage.fixes.engine.quiesce import GPU_SOURCES
from nodetriage.inputs.secrets import without_secrets
from nodetriage.knowledge.profile import Profile
from nodetriage.parse.runs import load

_PACKAGES = {
    "ib_write_bw": translatable("Install perftest"),
    "ib_send_lat": translatable("Install perftest"),
    "all_reduce_perf": translatable("Build nccl-tests, and name its program with --program"),
    hccl.PROGRAM: translatable("Build hccl_test in CANN's tools folder, and name its program with --program"),
    "mpirun": translatable("Install Open MPI, or give --launcher srun"),
    "dcgmi": translatable("It comes with NVIDIA's DCGM"),
}


class Progress(Struct, frozen=True):
    stage: str
    done: int
    total: int
    seconds: int


def plan_for(node: Node, request: Request, peer: Node | None = None, address: str | None = None) -> Plan:
    if request.test == "rdma":
        return rdma.plan(node, request, peer, address)
    if request.test == "dcgm":
        return dcgm.plan(request)
    return {"nccl": nccl.plan, "hccl": hccl.plan, "train": train.plan}[request.test](node, request)


def exported_settings() -> dict[str, str]:
    """Return the operator's variables for the libraries, which ssh and mpirun would not pass on."""
    prefixes = ("NCCL_", "HCCL_", "GLOO_", "UCX_", "FI_", "OFI_NCCL_", "ASCEND_HOME_PATH", "LD_LIBRARY_PATH")
    return {name: value for name, value in sorted(command_environment().items()) if name.startswith(prefixes)}


def command_line(command: Command) -> str:
    words = (*(command.container.entrance if command.container else ()), *command.argv)
    line = shlex.join("SMOKE_TEST" if word == train.SMOKE_TEST else word for word in words)
    return f"{command.host}: {line}" if command.host else line


class LiveTest:
    """A load test on live nodes. It reads them itself, so that a loaded Capture can never lead to a command."""

    def __init__(self, live: LiveNode, request: Request, profile: Profile, stop: threading.Event) -> None:
        if request.test == "hccl" and not request.program:
            request = structs.replace(request, program=hccl.installed_program())
        self._live, self._request, self._profile, self._stop = live, launchers.with_site_choices(request), profile, stop
        self._peer: Node | None = None
        self._address: str | None = None
        self.read()
        self.plan = plan_for(self._node, self._request, self._peer, self._address)

    def read(self) -> None:
        """Read the nodes again, without changing the plan that was shown."""
        report, request = examine(self._live.collect(GPU_SOURCES), (), self._profile), self._request
        keep_counters(self._live, report)  # so that errors under the load show as growth
        self._node = report.node
        if request.test == "rdma" and request.hosts and not request.peer_serves:
            peer = peers.read_peer(request, self._live.deadline, self._stop)
            self._peer = examine(peer.capture, (), self._profile).node if peer.capture else None
            self._address = peer.address

    def require_programs(self) -> None:
        request, plan = self._request, self.plan
        if request.container:
            found = container.problems(request, request.container, plan.programs, plan.programs_on_hosts, self._stop)
            if problem := next(found, None):
                raise UsageError(problem)
            return
        for name in (name for name in plan.programs if not find_command(name)):
            advice = tr(_PACKAGES.get(name, "")) or tr("Give its full path")
            raise UsageError(tr("{name} was not found. {advice}.", name=name, advice=advice))

    def obstacles(self) -> list[str]:
        """Return why the test must not start.

        Slurm grants only free nodes, and a peer that serves has checked itself.
        """
        request, found = self._request, []
        if request.force:
            return []
        if request.test == "rdma" or not request.hosts:
            found += [
                tr("this node is busy: {reason}", reason=each)
                for each in work_on(self._node, os.environ.get("SLURM_JOB_ID"))
            ]
        if self._peer:
            found += [
                tr("{host} is busy: {reason}", host=request.hosts[0], reason=each) for each in work_on(self._peer)
            ]
        elif request.hosts and not request.peer_serves and request.launcher != "srun":
            found += peers.work_on_hosts(request, self._stop)
        return found

    def run(self, tell: Callable[[Progress], None]) -> list[Observation]:
        def run_one(stage: Stage) -> list[Observation]:
            began, told = time.monotonic(), None

            def tick(done: int, total: int) -> None:
                nonlocal told
                if (progress := Progress(stage.title, done, total, int(time.monotonic() - began))) != told:
                    tell(told := progress)

            return run_stage(stage, self._request.ssh_config, self._stop, tick)

        return carry_out(self.plan, run_one, self._stop)


def carry_out(plan: Plan, run: Callable[[Stage], list[Observation]], stop: threading.Event) -> list[Observation]:
    record, outputs = plan.record, list[Observation]()

    def so_far() -> Load:
        return _results(record, outputs)

    for stage in plan.stages(so_far):
        if stop.is_set():
            break
        outputs += [structs.replace(seen, text=without_secrets(seen.text)) for seen in run(stage)]
        purposes = [*record.purposes, *(command.purpose for command in stage.commands)]
        lines = [*record.commands, *(without_secrets(command_line(command)) for command in stage.commands)]
        record = structs.replace(record, purposes=purposes, commands=lines)
    gaps = [translatable("the load test was stopped before its end")] * stop.is_set()
    if all(purpose.role == "server" for purpose in record.purposes):
        unserved = sum(seen.status is not Status.OK for seen in outputs)
        gap = translatable(
            "The other node did not finish its test on {unserved} of {total} servers"
        )  # stored, so in English
        gaps += [gap.format(unserved=unserved, total=len(outputs))] * bool(unserved)
    return [_saved(structs.replace(record, gaps=[*gaps, *record.gaps])), *outputs]


def _saved(record: Record) -> Observation:
    text = msgspec.json.format(msgspec.json.encode(record), indent=1).decode()
    return Observation(key_of(record.test, load.RECORD), text=text + "\n")


def _results(record: Record, outputs: Sequence[Observation]) -> Load:
    node = Node(Capture(Origin("files")), documents={seen.key: Document.of(seen) for seen in outputs})
    load.parse(Document.of(_saved(record)), node)
    return node.runs.loads[0]
