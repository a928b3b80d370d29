"""Results of nccl-tests, hccl_test and perftest, in fixed units."""

from msgspec import Struct

from nodetriage.base.language import translatable
from nodetriage.facts.document import Quote


class Rank(Struct, frozen=True):
    host: str
    device: str  # its index and PCI address, as printed
    gpu: str
    group: int
    quote: Quote


class CollectiveRow(Struct, frozen=True):
    """The faster of the out-of-place and the in-place result."""

    size: int  # bytes
    algorithm_bandwidth: float  # GB/s
    bus_bandwidth: float  # GB/s
    quote: Quote


class CollectiveRun(Struct, eq=False):
    """One table of nccl-tests."""

    quote: Quote
    collective: str | None = None  # as in all_reduce
    ranks: dict[int, Rank] = {}  # a paste may leave some out
    rows: dict[int, CollectiveRow] = {}  # the fastest at each size
    wrong: Quote | None = None  # the first sign of wrong results
    finished: Quote | None = None
    finished_before: Quote | None = None  # earlier closing lines, with no table between them and `finished`
    below_own_minimum: Quote | None = None  # NCCL_TESTS_MIN_BW was set, and missed

    @property
    def peak(self) -> CollectiveRow | None:
        return max(self.rows.values(), key=lambda row: (row.bus_bandwidth, row.size), default=None)

    @property
    def hosts(self) -> list[str]:
        return list(dict.fromkeys(rank.host for rank in self.ranks.values()))


class HcclRun(CollectiveRun, eq=False):
    """One table of hccl_test. Without a `bus_factor`, its rows hold the printed bandwidth twice."""

    rank_count: int | None = None
    per_host: int | None = None
    largest: int | None = None  # the largest size that the run was asked for
    is_usual: bool = True  # the run sums floating-point numbers
    is_checked: bool = True
    wrong_ranks: set[int] = set()
    stopped: Quote | None = None  # the failed call that stopped the run

    @property
    def bus_factor(self) -> float | None:
        ranks = self.rank_count or 0
        return 2 * (ranks - 1) / ranks if self.collective == "all_reduce" and ranks > 1 else None

    @property
    def measure(self) -> str:
        return translatable("bus bandwidth") if self.bus_factor else translatable("algorithm bandwidth")

    @property
    def fills_the_links(self) -> bool:
        return max(self.rows, default=0) >= 2**30

    @property
    def spans_hosts(self) -> bool:
        return bool(self.per_host and (self.rank_count or 0) > self.per_host)


class PerftestRow(Struct, frozen=True):
    size: int  # bytes
    iterations: int
    quote: Quote
    bandwidth: float | None = None  # the average, in Gb/s
    latency: float | None = None  # the median, or else the mean, in microseconds


class PerftestRun(Struct, eq=False):
    """One table of a perftest program, such as ib_write_bw or ib_send_lat."""

    quote: Quote
    test: str | None = None  # as in "RDMA_Write BW"
    device: str | None = None
    queue_pairs: int | None = None
    mtu: int | None = None
    gid_index: int | None = None
    link_type: str | None = None
    rows: dict[int, PerftestRow] = {}  # the latest at each size, as --run_infinitely repeats it

    @property
    def bidirectional(self) -> bool:
        return "Bidirectional" in (self.test or "")
