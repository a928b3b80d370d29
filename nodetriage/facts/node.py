"""Everything known about one node. Parsers fill it in, best source first, and probes read it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import TYPE_CHECKING, Any

from msgspec import Struct, field

from nodetriage.base.language import tr
from nodetriage.base.retold import retold
from nodetriage.capture.model import SOURCE_PREFIX, Capture, Observation, Status
from nodetriage.facts.document import Document, Quote
from nodetriage.facts.host import Host
from nodetriage.facts.sections import AmdHost, AscendHost, Cluster, Driver, Hardware, RankTable, Runs, VnpuSettings
from nodetriage.knowledge.profile import Profile

if TYPE_CHECKING:
    from nodetriage.facts.cluster_config import AtcCommand, ClusterConfig
    from nodetriage.facts.counters import Counter, Sample
    from nodetriage.facts.events import Event
    from nodetriage.facts.gpu import Gpu, Matrix
    from nodetriage.facts.imex import ImexDomain, ImexSetup
    from nodetriage.facts.job import Job
    from nodetriage.facts.links import Optic, PhysicalLink
    from nodetriage.facts.network import Bond, Interface, Neighbour, Qos, RdmaPort, Setting
    from nodetriage.facts.npu import Npu
    from nodetriage.facts.pci import PciDevice
    from nodetriage.facts.vnpu import Partition


def fill(fact: Struct, **values: Any) -> None:
    """Set the fields that a better source has not set."""
    for name, value in values.items():
        if getattr(fact, name) is None:
            setattr(fact, name, value)


class Node(Struct, eq=False):
    capture: Capture
    profile: Profile = field(default_factory=Profile)
    name: str | None = None  # set only if the inputs show several nodes
    peers: list[Node] = []  # on the first of several nodes: all the others
    documents: dict[str, Document] = {}  # by source
    host: Host = field(default_factory=Host)
    hardware: Hardware = field(default_factory=Hardware)
    driver: Driver = field(default_factory=Driver)
    pci: dict[str, PciDevice] = {}
    gpus: list[Gpu] = []
    p2p: list[Matrix] = []
    topologies: list[Matrix] = []
    imex: ImexDomain | None = None
    imex_setup: ImexSetup | None = None
    rdma_ports: list[RdmaPort] = []
    interfaces: dict[str, Interface] = {}
    bonds: list[Bond] = []
    no_gids: Quote | None = None  # a listing found none on any port
    links: list[PhysicalLink] = []
    optics: list[Optic] = []
    sysctls: dict[tuple[str, str], Setting] = {}  # raw values, by (interface or "all", setting name)
    arp_broadcast: dict[str, Setting] = {}  # whether ARP goes out on all members, by bond or "all"
    qos: list[Qos] = []
    neighbours: list[Neighbour] = []
    routing_rules: list[Quote] | None = None
    jobs: list[Job] = []
    runs: Runs = field(default_factory=Runs)
    npus: list[Npu] = []
    ascend: AscendHost = field(default_factory=AscendHost)
    amd: AmdHost = field(default_factory=AmdHost)
    kubernetes: Cluster = field(default_factory=Cluster)
    partitions: list[Partition] = []
    cluster_configs: list[ClusterConfig] = []
    atc_commands: list[AtcCommand] = []
    npu_errors: list[Quote] = []
    vnpu_refusals: list[Quote] = []
    vnpu_settings: VnpuSettings = field(default_factory=VnpuSettings)
    extra: dict[str, Any] = {}  # for plug-ins, under a key of their own
    kinds: dict[str, list[str]] = {}  # the kinds of output that each observation was recognised as
    events: list[Event] = []
    unexplained: list[Quote] = []  # errors in a kernel log that no signature knows
    doubts: dict[Quote, str] = {}  # faults that still count despite an apparent later restart, with the reason
    # (source, line number) of lines that a parser has read, which are therefore not treated as log messages.
    judged_lines: set[tuple[str, int]] = set()
    logs_read: dict[str, set[str]] = {}
    counters: list[Counter] = []
    earlier_samples: list[Sample] = []
    unreadable: list[str] = []  # inputs that were recognised, but could not be read to their end

    @property
    def now(self) -> float | None:
        """When the node was read."""
        try:
            return datetime.fromisoformat(self.capture.origin.taken or "").timestamp()
        except ValueError:
            return None

    @property
    def whole(self) -> bool:
        """Whether the capture was collected from a node. Only then does a missing device or file prove anything."""
        return self.capture.origin.whole_node

    def source(self, name: str) -> Observation | None:
        return self.capture.get(SOURCE_PREFIX + name)

    def has_read(self, name: str) -> bool:
        return (summary := self.source(name)) is not None and summary.status is Status.OK

    def has_kind(self, kind: str) -> bool:
        """Whether any input was recognised as this kind of output."""
        return any(kind in kinds for kinds in self.kinds.values())

    def events_of(self, *kinds: str) -> list[Event]:
        return [event for event in self.events if event.kind in kinds]

    def counters_named(self, *prefixes: str) -> list[Counter]:
        return [counter for counter in self.counters if counter.name.startswith(prefixes)]

    def pci_of(self, *vendors: int) -> list[PciDevice]:
        return [device for device in self.pci.values() if device.vendor in vendors]

    def gaps(self, *sources: str) -> Iterator[str]:
        """Yield the reasons why these sources could not be read in full."""
        for name in sources:
            summary = self.source(name)
            if name in self.capture.pending or "collector" in self.capture.pending:
                yield tr("still being read")
            elif summary is None and (collector := self.source("collector")):
                yield retold(collector.reason or "") or tr("the collector failed")
            elif summary and summary.status in (Status.FAILED, Status.TIMED_OUT, Status.DENIED):
                yield retold(summary.reason or "") or f"{name}: {summary.status.value}"

    def gpu(self, label: str) -> Gpu | None:
        return next((gpu for gpu in self.gpus if gpu.label == label), None)

    def gpu_at(self, address: str | None) -> Gpu | None:
        return next((gpu for gpu in self.gpus if address and gpu.bus_id == address), None)

    def is_busy(self, gpu: Gpu) -> bool:
        """Whether the GPU is under load. From P5 on it is not: a desktop GPU shows high utilisation at idle clocks."""
        readings = gpu.readings
        return (readings.number("utilization") or 0) >= self.profile.threshold("busy_percent") and (
            readings.number("pstate") or 0
        ) < 5

    def part(self, gpu: Gpu) -> str:
        """Describe the GPU with the details that a vendor needs to identify it."""
        module = gpu.readings.number("module_id") if gpu.is_sxm else None
        return self.identify(gpu.name, gpu.serial, gpu.bus_id, module=f"{module:g}" if module else None, UUID=gpu.uuid)

    def identify(self, model: str | None, serial: str | None, bus_id: str | None, **more: str | None) -> str:
        slot = device.slot if (device := self.pci.get(bus_id or "")) else None
        known = {tr("model"): model, tr("serial"): serial or tr("not known"), "PCI": bus_id, tr("slot"): slot, **more}
        return tr(", ").join(f"{name} {value}" for name, value in known.items() if value)

    def add_gpu(
        self, quote: Quote, *, index: int | None = None, bus_id: str | None = None, uuid: str | None = None
    ) -> Gpu:
        """Return the GPU with this PCI address, else this UUID, else this index. Add a new one if none matches."""
        wanted = {"bus_id": bus_id, "uuid": uuid, "index": index}

        def is_same(gpu: Gpu) -> bool:
            comparable = [key for key, value in wanted.items() if None not in (value, getattr(gpu, key))]
            return bool(comparable) and getattr(gpu, comparable[0]) == wanted[comparable[0]]

        gpu = next(filter(is_same, self.gpus), None)
        if gpu is None:
            from nodetriage.facts.gpu import Gpu

            self.gpus.append(gpu := Gpu(quote))
        fill(gpu, **wanted)
        return gpu

    def add_port(self, device: str, port: int, quote: Quote) -> RdmaPort:
        from nodetriage.facts.network import RdmaPort

        found = next((known for known in self.rdma_ports if (known.device, known.port) == (device, port)), None)
        if found is None:
            self.rdma_ports.append(found := RdmaPort(device, port, quote))
        return found

    def add_interface(self, name: str, quote: Quote) -> Interface:
        from nodetriage.facts.network import Interface

        return self.interfaces.setdefault(name, Interface(name, quote))

    def bond(self, name: str | None) -> Bond | None:
        return next((bond for bond in self.bonds if name and bond.label == name), None)

    @property
    def nvswitches(self) -> list[Quote]:
        """One line of evidence for each NVSwitch that this host drives."""
        on_bus = [device.quote for device in self.pci.values() if device.is_nvswitch and not device.passed_through]
        return on_bus or self.driver.switches


def job_table(nodes: Sequence[Node]) -> RankTable:
    """Return the job's ranks from all inputs. Every node of a report holds the same table."""
    return nodes[0].runs.ranks
