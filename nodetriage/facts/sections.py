"""The sections of a Node, such as `node.ascend` and `node.runs`.

Every Node has all of them, and most stay empty. So this file imports no class of the facts inside them: the parser
that makes such a fact imports it, and an NVIDIA node loads nothing of Ascend.
"""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Literal

from msgspec import Struct, field

from nodetriage.facts.document import Quote

if TYPE_CHECKING:
    from nodetriage.facts.amd import AmdGpu
    from nodetriage.facts.benchmarks import CollectiveRun, HcclRun, PerftestRun
    from nodetriage.facts.gpu import DriverError
    from nodetriage.facts.hardware import (
        BmcEntry,
        CpuPolicy,
        Drive,
        Mount,
        MountAnswer,
        Part,
        RaidArray,
        Sensor,
        TimeSync,
    )
    from nodetriage.facts.kubernetes import ClusterNode, DeviceInfo, Engine, Role, Value, VolcanoConfig, Workload
    from nodetriage.facts.live_ranks import Listed, Watch
    from nodetriage.facts.load import Load
    from nodetriage.facts.npu import Board, EccReport, HccsLinks, HccsTopology, HealthReport, NpuPort, Usage
    from nodetriage.facts.plog import Process
    from nodetriage.facts.ranks import Rank, Stack, Unreached
    from nodetriage.facts.ras import Communicator, Reading, Seat, Stall
    from nodetriage.facts.runs import Clue, DcgmResult, LoggedWarning, NcclLog, Sighting
    from nodetriage.facts.speed import Extremes, Score, Series, Timed, Timer
    from nodetriage.facts.vnpu import TemplateList


class Driver(Struct):
    version: str | None = None
    quote: Quote | None = None
    open_module: bool | None = None
    count: int | None = None  # the driver's GPU count, according to saved output
    library_version: str | None = None
    queried: bool = False  # NVML or nvidia-smi was asked
    answered: bool = False  # and it listed the GPUs
    errors: list[DriverError] = []
    device_files: dict[str, bool] | None = None  # /dev/nvidiaN, and whether we may open it
    switches: list[Quote] = []  # NVSwitches that the driver has bound


class Bmc(Struct):
    sensors: list[Sensor] = []
    entries: list[BmcEntry] = []  # oldest first
    has_log: bool = False  # true for an empty log too
    log_full: Quote | None = None
    clock: float | None = None  # what the BMC's clock showed
    ages: dict[str, float] = {}  # by command: seconds between its answer and the capture


class Hardware(Struct):
    bmc: Bmc = field(default_factory=Bmc)
    parts: list[Part] = []  # all parts except drives
    drives: list[Drive] = []
    arrays: list[RaidArray] = []
    mounts: list[Mount] = []
    mount_answers: list[MountAnswer] = []
    cpu_policies: list[CpuPolicy] = []
    time_syncs: list[TimeSync] = []

    @property
    def all_parts(self) -> list[Part]:
        return [*self.parts, *(drive.part for drive in self.drives)]


class AmdHost(Struct):
    gpus: list[AmdGpu] = []
    driver: tuple[str, Quote] | None = None
    numa_balancing: tuple[bool, Quote] | None = None

    @property
    def instincts(self) -> list[AmdGpu]:
        return [gpu for gpu in self.gpus if gpu.is_instinct]

    def add(self, quote: Quote, index: int | None = None, bus_id: str | None = None) -> AmdGpu:
        """Return the GPU with this PCI address or else this index. Add a new one if none matches."""
        from nodetriage.facts.amd import AmdGpu

        at_address = [gpu for gpu in self.gpus if bus_id and gpu.bus_id == bus_id]
        numbered = [gpu for gpu in self.gpus if index is not None and gpu.index == index]
        # Some releases give all partitions of a GPU one address, so the index tells them apart.
        fitting = [gpu for gpu in at_address if None in (index, gpu.index) or gpu.index == index]
        fitting += [gpu for gpu in numbered if None in (bus_id, gpu.bus_id)]
        if not fitting:
            self.gpus.append(gpu := AmdGpu(quote, index, bus_id))
            return gpu
        gpu = fitting[0]
        gpu.index, gpu.bus_id = gpu.index if index is None else index, gpu.bus_id or bus_id
        return gpu


class AscendHost(Struct):
    """Ascend facts about the whole host, or that cannot always be tied to one chip."""

    addresses: dict[int, tuple[str, Quote]] = {}  # by physical id: hccn_tool's, else hccn.conf's
    device_files: list[int] | None = None  # the N of /dev/davinciN
    device_files_quote: Quote | None = None
    configured: dict[str, dict[int, tuple[str, Quote]]] = {}  # each hccn.conf's addresses, by source
    ports: list[NpuPort] = []
    port_errors: list[Quote] = []
    health: list[HealthReport] = []
    ecc: list[EccReport] = []
    boards: list[Board] = []
    serials: dict[int, str] = {}  # by card
    usage: list[Usage] = []
    hccs: list[HccsLinks] = []
    topologies: list[HccsTopology] = []
    driver: tuple[str, Quote] | None = None
    driver_in_overview: tuple[str, Quote] | None = None
    accepted_firmware: tuple[list[tuple[str, str]], Quote] | None = None  # ranges, both ends included
    firmware_package: tuple[str, Quote] | None = None
    incomplete_install: Quote | None = None


class VnpuSettings(Struct):
    """The vNPU settings that apply to every chip of the node."""

    mode: Value | None = None  # docker or VM
    recovery: Value | None = None  # Enable if vNPUs are recreated after a reboot
    template_lists: list[TemplateList] = []


class Cluster(Struct):
    host: str | None = None  # where the chips were read, if a prompt or a recording tells
    has_other_hosts: bool = False  # the inputs show the chips of other machines too
    options: list[str] = []  # the options that kubectl needed to reach the cluster
    nodes: list[ClusterNode] = []
    workloads: list[Workload] = []
    volcano: list[VolcanoConfig] = []
    device_info: list[DeviceInfo] = []
    engines: list[Engine] = []
    missing_programs: list[Value] = []

    @property
    def here(self) -> ClusterNode | None:
        """The cluster node that has these chips: the one read live, the one with their host name, or the only one
        shown.
        """
        if not self.nodes:
            return None
        if live := [node for node in self.nodes if node.live]:
            return live[0]
        host = (self.host or "").lower()
        if named := [node for node in self.nodes if host in node.hosts]:
            return named[-1]
        # A node's name can differ from its host name, but w2 is clearly not w1.
        if self.has_other_hosts or any(
            _stem(host) == _stem(other) for node in self.nodes for other in node.hosts if host
        ):
            return None
        names = {node.name for node in self.nodes}
        return self.nodes[-1] if len(self.nodes) == 1 or (len(names) == 1 and "" not in names) else None

    def with_role(self, *roles: Role) -> list[Workload]:
        return [each for each in self.workloads if each.role in roles and not each.is_over]

    @property
    def plugins_here(self) -> list[Workload]:
        """The Ascend plugin's pods on this node, or else pasted pods that are not bound to another node."""
        here, plugins = self.here, self.with_role("plugin")
        bound = [each for each in plugins if here and here.name and each.node == here.name]
        return bound or [each for each in plugins if not each.live and not (here and here.name and each.node)]

    def manager(self, node: ClusterNode | None) -> Literal["dynamic", "HAMi"] | None:
        """Name the system, if any, that manages vNPUs itself, so that they are not advertised one by one."""
        from nodetriage.knowledge import vnpu_resources as resources

        offered = node.offered if node else {}
        flags = [each.flags for each in self.plugins_here if each.flags] if node is self.here else []
        name = node.name if node else ""
        if any(map(resources.is_static_vnpu, offered)):
            return None
        if (node and node.has_hami) or any(map(resources.is_hami, offered)):
            return "HAMi"
        if any(each.node == name if each.live else not flags for each in self.with_role("hami")):
            return "HAMi"
        is_dynamic = resources.DYNAMIC in offered or (flags and all(each.preset is False for each in flags))
        return "dynamic" if is_dynamic else None


class Ras(Struct):
    readings: dict[Quote, Reading] = {}
    latest: Reading | None = None
    earlier: Reading | None = None  # the reading that the latest is compared with
    stalls: list[Stall] = []
    numbers: dict[Seat, int] = {}  # the ranks of the job, where they are known

    def number_of(self, communicator: Communicator, rank: int) -> int | None:
        """Convert a communicator's rank to its rank in the job."""
        member = communicator.members.get(rank)
        if member and member.seat:
            return self.numbers.get(member.seat)
        return rank if communicator.spans_job else None


class LiveJob(Struct):
    hosts: dict[str, Listed] = {}
    unread: dict[str, str] = {}  # host -> why some or all of its ranks were not seen
    watches: dict[int, Watch] = {}
    whole: Quote | None = None  # a scheduler named the hosts, so the job has no others
    ended: str | None = None  # the scheduler's state of a job that no longer runs


class RankTable(Struct):
    size: int | None = None  # the stated number of ranks; a rank with no row was not heard from
    unreached: list[Unreached] = []
    nccl_versions: dict[str, dict[str, Quote]] = {}  # by host
    transports: dict[str, dict[str, Quote]] = {}
    ranks: dict[int, Rank] = {}
    groups: dict[str, list[int]] = {}  # the members of each process group
    unplaced_stacks: list[Stack] = []  # stacks whose file names give no rank
    ras: Ras = field(default_factory=Ras)
    plogs: dict[tuple[str, int], Process] = {}  # by folder and pid
    live: LiveJob = field(default_factory=LiveJob)

    def add(self, number: int, quote: Quote) -> Rank:
        from nodetriage.facts.ranks import Rank

        return self.ranks.setdefault(number, Rank(number, quote))


class Speed(Struct):
    series: list[Series] = []
    timers: list[Timer] = []  # in the order of the log
    step_timers: dict[tuple[str, int], Timer] = {}  # from the ranks' own lines, by name and step
    extremes: list[Extremes] = []
    scores: dict[int, Score] = {}  # the latest report
    collectives: dict[tuple[str, int], list[Timed]] = {}  # by host and pid
    stages: int | None = None  # the number of pipeline stages
    is_pipelined: bool = False

    def __bool__(self) -> bool:
        return any((self.series, self.timers, self.step_timers, self.extremes, self.scores, self.collectives))


class Runs(Struct):
    clues: list[Clue] = []
    mentions: list[Quote] = []  # known errors that a comment, a script or a manual only writes about
    warnings: list[LoggedWarning] = []
    dcgm: list[DcgmResult] | None = None
    errors: list[list[Sighting]] = []  # a list for each file
    nccl_logs: list[NcclLog] = []
    collectives: list[CollectiveRun] = []
    hccl_tests: list[HcclRun] = []
    perftests: list[PerftestRun] = []
    loads: list[Load] = []
    ranks: RankTable = field(default_factory=RankTable)
    speed: Speed = field(default_factory=Speed)


def _stem(host: str) -> str:
    return re.sub(r"\d+|(?<=-)[a-z]$", "#", host)
