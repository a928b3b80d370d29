"""The operating system around the accelerators."""

import re

from msgspec import Struct, field

from nodetriage.base.language import tr, translatable
from nodetriage.facts.document import Quote

FABRIC_MANAGER_UNIT = "nvidia-fabricmanager.service"
# Process names as the kernel keeps them, cut to 15 characters.
FABRIC_MANAGER_PROCESS = "nv-fabricmanage"
PERSISTENCE_PROCESS = "nvidia-persiste"
KUBELETS = frozenset({"kubelet", "k3s-server", "k3s-agent", "kubelite"})
DAEMONS = frozenset({FABRIC_MANAGER_PROCESS, PERSISTENCE_PROCESS, "slurmd", *KUBELETS})

FIXES_TRIED = "fixes tried"  # the observation that holds the journal's attempts

# A cordon is ours while this manager owns the node's `unschedulable` field. The annotation holds its reason.
CORDON_MANAGER, CORDON_ANNOTATION = "nodetriage", "nodetriage/drain"

# This name sorts after 99-sysctl.conf, so its settings win.
SYSCTL_FILE = "/etc/sysctl.d/99-zz-nodetriage.conf"

PERSISTENCE_UNIT = "nvidia-persistenced.service"
IMEX_UNIT = "nvidia-imex.service"
# General agents, which hold a GPU only if they are set up to watch it.
AGENT_UNITS = ("telegraf.service", "netdata.service", "datadog-agent.service", "zabbix-agent2.service")
# Monitors that open every GPU. Clients come before the engine that they read from.
MONITOR_UNITS = (
    "nvidia-dcgm-exporter.service",
    "dcgm-exporter.service",
    "nvidia_gpu_exporter.service",
    "gpud.service",
    "nvsm.service",
    "nvidia-dcgm.service",
    "dcgm.service",
)


class Unit(Struct):
    """A systemd unit."""

    name: str
    installed: bool
    state: str
    quote: Quote
    file_state: str = ""
    file_quote: Quote | None = None
    main_pid: int = 0
    ran_this_boot: bool = False
    dependents: list[str] = []  # units that stop with it

    @property
    def active(self) -> bool:
        return self.state in ("active", "reloading")


class Holder(Struct, frozen=True, omit_defaults=True):
    """A process that has device files of GPUs or NPUs open, or whose container was given an NPU."""

    pid: int
    started: int
    name: str
    user: str
    command: str
    minors: tuple[int, ...]
    unit: str | None = None
    container: str | None = None
    slurm_job: str | None = None
    npu_files: tuple[str, ...] = ()  # open device files, named as in the host's /dev
    # Chips and vNPUs in the process's /dev, by their host names; None if unreadable.
    npus_in_reach: tuple[str, ...] | None = None
    npus_given: bool = False  # its container was given only those, rather than all host devices

    def __str__(self) -> str:
        places = {
            translatable("user {value}"): self.user,
            translatable("container {value}"): self.container,
            translatable("Slurm job {value}"): self.slurm_job,
            translatable("unit {value}"): self.unit,
        }
        where = ", ".join(tr(wording, value=value) for wording, value in places.items() if value)
        return f"pid {self.pid}: {self.command} ({where})"


class Disk(Struct, frozen=True):
    path: str
    quote: Quote
    size: int  # bytes
    free: int
    inodes: int
    free_inodes: int


class Waiter(Struct, frozen=True):
    """A process in uninterruptible sleep inside the NVIDIA driver."""

    pid: int
    started: int  # clock ticks after boot
    name: str
    quote: Quote

    @property
    def key(self) -> str:
        return f"pid {self.pid} of {self.started}"


class Schedulers(Struct):
    slurm_node: str | None = None
    slurm_state: str | None = None
    slurm_jobs: list[str] = []
    kubernetes_node: str | None = None
    cordoned: bool | None = None
    slurm_reason: str | None = None
    cordon_reason: str | None = None  # set only for a cordon of ours
    kubectl_options: list[str] = []  # the options with which kubectl could read the node

    @property
    def slurm_flags(self) -> set[str]:
        return set(re.findall("[A-Z_]+", self.slurm_state or ""))

    @property
    def slurm_closed(self) -> bool:
        return bool(self.slurm_flags & {"DRAIN", "DRAINED", "DRAINING", "DOWN", "FAIL"})


class Modules(Struct):
    loaded: dict[str, Quote] = {}
    sizes: dict[str, int] = {}
    users: dict[str, list[str]] = {}
    # The grep pattern that each paste was filtered by, or "" for an unfiltered paste.
    filters: list[str] = []

    def find(self, module: str) -> Quote | None:
        """Return the module's own line, or the line of a module that it uses."""
        used = (self.loaded[name] for name, users in self.users.items() if module in users)
        return self.loaded.get(module) or next(used, None)

    def would_show(self, module: str) -> bool:
        return any(word in module for word in self.filters)


class Host(Struct):
    name: str | None = None
    kernel: str | None = None
    uptime: float | None = None
    in_vm: bool | None = None
    instance_type: str | None = None  # on EC2, from the firmware's product name
    instance_quote: Quote | None = None
    iommu_translates: bool | None = None
    command_line: Quote | None = None  # the kernel command line, if it was pasted whole
    iommu_quote: Quote | None = None
    cores: dict[int, list[int]] = {}  # the cores that we may run on, by NUMA node
    disks: list[Disk] = []
    waiters: list[Waiter] = []
    in_container: bool = False
    driver_in_container: bool = False  # as with NVIDIA's GPU Operator
    modules: Modules | None = None
    ofed: str | None = None  # such as 5.8-2.0.3.0
    ofed_quote: Quote | None = None
    peer_memory: Quote | None = None
    peermem_at_boot: list[Quote] | None = None
    units: dict[str, Unit] = {}
    daemons: dict[str, Quote] = {}
    fabric_manager_version: str | None = None
    fabric_manager_quote: Quote | None = None
    stored_sysctls: list[str] = []
    drm_modeset: bool | None = None
    holders: list[Holder] = []
    npu_holders: list[Holder] = []
    schedulers: Schedulers = field(default_factory=Schedulers)
    login_addresses: list[str] = []  # the local address of each ssh connection
    login_interfaces: list[str] = []  # the interfaces through which those connections reply
