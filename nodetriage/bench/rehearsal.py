"""A load test on a bundled node: the real plan, parsers and probes, over made-up output. No process starts.

The figures are those of healthy hardware at the node's own link rates, in the format of each tool.
"""

import json
import threading
from collections.abc import Callable, Iterator

from nodetriage.base.errors import UsageError
from nodetriage.base.language import tr
from nodetriage.bench.busy import work_on
from nodetriage.bench.plan import Command, Request, Stage
from nodetriage.bench.session import LiveTest, Progress, carry_out, plan_for
from nodetriage.capture.model import Observation
from nodetriage.diagnose.report import Report
from nodetriage.facts.load import RANK_PREFIX
from nodetriage.facts.vendors import accelerators
from nodetriage.knowledge.bus_bandwidth import reference
from nodetriage.probes.load.rails import line_rate

_OF_LINE_RATE = 0.93
_MICROSECONDS = 3.1
_HALF_SPEED_AT = 2**23  # bytes
_BUS_BANDWIDTH = 150  # GB/s, where the model has no reference figure
_CONNECTED = " remote address: LID 0000 QPN 0x0012 PSN 0x1a2b3c"


class RehearsedTest:
    def __init__(self, report: Report, request: Request, stop: threading.Event) -> None:
        if request.test != "rdma" and report.drain:
            raise UsageError(tr("A rehearsal has no figures for a node that should be drained. Fix its fault first."))
        self._node, self._request, self._stop = report.node, request, stop
        self.plan = plan_for(self._node, request)

    def read(self) -> None:
        """A bundled node does not change by itself."""

    def require_programs(self) -> None:
        """A rehearsal runs no programs."""

    def obstacles(self) -> list[str]:
        return [tr("this node is busy: {reason}", reason=each) for each in work_on(self._node)]

    def run(self, tell: Callable[[Progress], None]) -> list[Observation]:
        def answer(stage: Stage) -> list[Observation]:
            tell(Progress(stage.title, 0, len(stage.commands), 0))
            texts = ("".join(f"{line}\n" for line in self._output(each)) for each in stage.commands)
            keys = (each.purpose.key for each in stage.commands)
            return [Observation(key, text=text, exit_code=0) for key, text in zip(keys, texts, strict=True)]

        return carry_out(self.plan, answer, self._stop)

    def _output(self, command: Command) -> Iterator[str]:
        match command.purpose.role:
            case "bandwidth" | "latency":
                yield from self._perftest(command)
            case "collective" | "pair":
                yield from (self._hccl_test if self._request.test == "hccl" else self._nccl_tests)(command)
            case "train":
                yield from self._training(command)
            case "dcgm":
                yield from ("| Diagnostic                | Result |", "| Software                  | Pass   |")

    def _perftest(self, command: Command) -> Iterator[str]:
        purpose = command.purpose
        yield "                    Send Latency Test" if purpose.role == "latency" else "      RDMA_Write BW Test"
        yield from (f" Dual-port       : OFF\t\tDevice         : {purpose.rail}", _CONNECTED)
        if purpose.role == "latency":
            size = int(_option(command, "-s"))
            yield " #bytes        #iterations       t_avg[usec]    tps average"
            yield f" {size}  300000  {_MICROSECONDS + size / 20_000:.2f}  150000.00"
            return
        ends = [rate for rail in (purpose.rail, purpose.far_rail) if (rate := line_rate(self._node, rail))]
        rate = min(ends, default=100) * _OF_LINE_RATE
        yield f" Number of qps   : {_option(command, '-q')}\t\tTransport type : IB"
        yield " #bytes     #iterations    BW peak[Gb/sec]    BW average[Gb/sec]   MsgRate[Mpps]"
        yield f" 65536  2000000  0.00  {rate:.2f}  {rate / 524.288:.6f}"

    def _ranks(self, command: Command) -> list[tuple[str, int]]:
        """Return the host and the device of each rank."""
        record = self.plan.record
        hosts = command.purpose.hosts if record.hosts else (self._node.host.name or "localhost",)
        return [(host, device) for host in hosts for device in range(record.ranks // max(1, len(record.hosts)))]

    def _curve(self, command: Command) -> Iterator[tuple[int, float, float]]:
        """Each size, with its algorithm and bus bandwidth."""
        ranks, known = len(self._ranks(command)), reference(self._model)
        size, largest = (_bytes(_option(command, flag)) for flag in ("-b", "-e"))
        while size <= largest:
            bus = (known.nvlink if known else _BUS_BANDWIDTH) * size / (size + _HALF_SPEED_AT)
            yield size, bus * ranks / max(1, 2 * (ranks - 1)), bus
            size *= 2

    @property
    def _model(self) -> str:
        return next((each.model for each in accelerators(self._node) if each.model), "GPU")

    def _nccl_tests(self, command: Command) -> Iterator[str]:
        curve = list(self._curve(command))
        yield f"# nThread 1 nGpus 1 minBytes {curve[0][0]} maxBytes {curve[-1][0]} step: 2(factor) warmup iters: 5"
        yield "# Using devices"
        for rank, (host, device) in enumerate(self._ranks(command)):
            yield f"#  Rank {rank} Group 0 Pid {700 + rank} on {host} device {device} [0x{device:02x}] {self._model}"
        yield "#  size  count  type  redop  root  time  algbw  busbw #wrong  time  algbw  busbw #wrong"
        for size, algorithm, bus in curve:
            half = f"  {size / algorithm / 1000:.1f}  {algorithm:.2f}  {bus:.2f}  0"
            yield f"  {size}  {size // 4}  float  sum  -1{half}{half}"
        yield "# Out of bounds values : 0 OK"
        yield f"# Avg bus bandwidth    : {sum(bus for _, _, bus in curve) / len(curve):.2f}"

    def _hccl_test(self, command: Command) -> Iterator[str]:
        curve = list(self._curve(command))
        yield f"the minbytes is {curve[0][0]}, maxbytes is {curve[-1][0]}, iters is 20, warmup_iters is 5"
        yield "data_size(Bytes): | aveg_time(us): | alg_bandwidth(GB/s): | check_result:"
        yield from (f"{size} | {size / speed / 1000:.2f} | {speed:.5f} | success" for size, speed, _ in curve)

    def _training(self, command: Command) -> Iterator[str]:
        ranks = self._ranks(command)
        first = int(next(word for word in command.argv if word.startswith("--node_rank=")).partition("=")[2])
        for host, device in ranks:
            said = {"rank": first * len(ranks) + device, "host": host}
            yield RANK_PREFIX + json.dumps(said | {"reached": "all-reduce", "correct": True})
            yield RANK_PREFIX + json.dumps(said | {"reached": "end", "step": 4.2, "compute": 1.5})


AnyTest = LiveTest | RehearsedTest


def _option(command: Command, flag: str) -> str:
    """Return a flag's last value, since the launcher comes before the test and may have the same flag."""
    return command.argv[len(command.argv) - command.argv[::-1].index(flag)]


def _bytes(size: str) -> int:
    return int(size[:-1]) * {"M": 2**20, "G": 2**30}[size[-1]]
