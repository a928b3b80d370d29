"""The load tests that `nodetriage bench` ran: the purpose and the outcome of each command."""

from typing import Literal

from msgspec import Struct

from nodetriage.base.language import tr
from nodetriage.capture.model import Observation, Status
from nodetriage.facts.benchmarks import CollectiveRun, PerftestRun
from nodetriage.facts.document import Quote

Test = Literal["rdma", "nccl", "hccl", "train", "dcgm"]
Role = Literal["server", "bandwidth", "latency", "collective", "pair", "train", "command", "dcgm"]
NetworkPath = Literal["same-switch", "cross-switch"]
THIS_NODE = "this node"
RANK_PREFIX = "nodetriage-train "


def key_of(test: str, name: str) -> str:
    return f"load {test}: {name}"


class Purpose(Struct, frozen=True, omit_defaults=True):
    """Why a command was run, which its output does not say."""

    key: str  # the key of the observation that holds the output
    role: Role
    hosts: tuple[str, ...] = ()  # the hosts under test
    rail: str = ""  # the sending rail
    far_rail: str = ""
    server: str = ""  # the key of the other end's output
    apart: bool = False  # two rails of one node with no subnet in common
    seconds: int = 0  # perftest's -D


class Record(Struct, frozen=True, omit_defaults=True):
    """The description of a test, saved beside its outputs."""

    test: Test
    purposes: list[Purpose] = []
    commands: list[str] = []  # for display only
    hosts: tuple[str, ...] = ()
    ranks: int = 0
    path: NetworkPath | None = None
    gaps: list[str] = []  # what was not tested, and why


class TrainRank(Struct, eq=False):
    number: int
    host: str
    quote: Quote  # the rank's last line
    reached: str = "start"  # then rendezvous, all-reduce and end
    wrong_sum: Quote | None = None
    step: float | None = None  # the median, in ms
    compute: float | None = None  # the part of a step before the rank waits for the others


class RankExit(Struct, frozen=True):
    """A rank's exit, from torchrun's closing summary."""

    rank: int
    code: int  # negative for a signal
    quotes: list[Quote]
    first: bool  # torchrun calls it the root cause


class Outcome(Struct, eq=False):
    purpose: Purpose
    observation: Observation
    last_words: Quote | None = None
    not_run: str | None = None  # why the result says nothing about the hardware
    connected: Quote | None = None  # perftest's two ends exchanged their addresses
    perftest: PerftestRun | None = None
    collective: CollectiveRun | None = None
    exits: list[RankExit] = []

    @property
    def succeeded(self) -> bool:
        return self.observation.status is Status.OK

    @property
    def hung(self) -> bool:
        return self.observation.status is Status.TIMED_OUT

    @property
    def ending(self) -> str:
        said = f": {self.last_words.text}" if self.last_words else ""
        return f"{self.observation.reason or tr('it gave no result')}{said}"

    @property
    def moved_data(self) -> bool:
        return bool(self.perftest and any(row.iterations for row in self.perftest.rows.values()))

    @property
    def bus_bandwidth(self) -> float | None:
        """The peak bus bandwidth, if the run succeeded with correct results."""
        run = self.collective
        return run.peak.bus_bandwidth if self.succeeded and run and run.peak and not run.wrong else None


class Load(Struct, eq=False):
    record: Record
    outcomes: list[Outcome] = []
    ranks: dict[int, TrainRank] = {}

    def with_role(self, *roles: Role) -> list[Outcome]:
        return [outcome for outcome in self.outcomes if outcome.purpose.role in roles]

    def is_unroutable(self, outcome: Outcome) -> bool:
        """Whether the rails are separate networks by design. In many fabrics, no rail can reach another."""
        return outcome.purpose.apart and not any(each.moved_data for each in self.outcomes if each.purpose.apart)
