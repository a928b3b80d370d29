"""A profile: what a node should have, the thresholds to judge it by, and the findings to silence."""

from datetime import date
from functools import cache
from typing import Annotated

from msgspec import Meta, Struct, field

from nodetriage.knowledge import load

Count = Annotated[int, Meta(ge=0)]
Amount = Annotated[float, Meta(gt=0)]


class Expect(Struct, frozen=True, forbid_unknown_fields=True):
    """What a node should have. Text values are shell patterns."""

    gpus: Count | None = None
    gpu_model: str | None = None
    driver: str | None = None
    vbios: str | None = None
    kernel: str | None = None
    power_limit: Amount | None = None  # W
    ecc: bool | None = None
    nvswitches: Count | None = None
    nvlinks: Count | None = None  # active, on each GPU
    nvlink_speed: Amount | None = None  # GB/s
    pcie_generation: Count | None = None
    pcie_width: Count | None = None
    npus: Count | None = None
    rdma_ports: Count | None = None  # active
    rdma_rate: Amount | None = None  # Gb/s
    bonds: Count | None = None  # with an RDMA device
    bond_members: Count | None = None
    rails: Count | None = None  # active
    rdma_mtu: Count | None = None
    rdma_firmware: str | None = None
    ofed: str | None = None
    pfc: str | None = None  # lossless priorities, such as "3" or "3,5"; or "none"
    trust: str | None = None
    bond_arp_broadcast: bool | None = None
    arp_broadcast_kernel: str | None = None  # a kernel that is known to broadcast ARP, but has no setting that shows it


class JobProfile(Struct, frozen=True, forbid_unknown_fields=True):
    plugin: bool = False  # jobs should load an NCCL network plugin
    variables: dict[str, str | int] = {}  # for `nodetriage env`


class LoadProfile(Struct, frozen=True, forbid_unknown_fields=True):
    """What load tests should reach."""

    rail_rate: Amount | None = None  # Gb/s of each rail, in place of its line rate
    latency_same_switch: Amount | None = None  # microseconds, at 64 bytes
    latency_cross_switch: Amount | None = None
    bus_bandwidth_node: Amount | None = None  # GB/s of all_reduce over all GPUs of one node
    bus_bandwidth_network: Amount | None = None  # the same over several nodes


class Silence(Struct, frozen=True, forbid_unknown_fields=True):
    code: str
    reason: Annotated[str, Meta(min_length=1)]
    until: date  # the last day on which it applies
    component: str = "*"


class HostSilence(Silence, frozen=True):
    """A silence for some hosts only."""

    hosts: frozenset[str] = frozenset()  # in lower case
    patterns: tuple[str, ...] = ()  # shell patterns of further hosts


class Threshold(Struct, frozen=True):
    value: float
    means: str
    source: str


@cache
def default_thresholds() -> dict[str, Threshold]:
    return load("thresholds.toml", dict[str, Threshold])


class Profile(Struct, frozen=True):
    expect: Expect = field(default_factory=Expect)
    origins: dict[str, str] = {}  # for each expectation, where it comes from
    thresholds: dict[str, float] = {}
    silences: list[Silence] = []
    job: JobProfile = field(default_factory=JobProfile)
    load: LoadProfile = field(default_factory=LoadProfile)
    shell_is_job: bool = False  # treat the shell's settings as a job's

    def threshold(self, name: str) -> float:
        return self.thresholds[name] if name in self.thresholds else default_thresholds()[name].value

    @property
    def window(self) -> float:
        """The time window in seconds."""
        return 60 * self.threshold("window_minutes")
