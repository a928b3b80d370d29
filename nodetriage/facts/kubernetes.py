"""The Kubernetes objects that hand NPUs to pods."""

import re
from typing import Literal

from msgspec import Struct

from nodetriage.base.patterns import lazy
from nodetriage.facts.document import Quote
from nodetriage.knowledge import vnpu_resources as resources

# The keys of the live observations.
ACCESS = "kubectl options"
NODE = "kubectl: this node"
PODS = "kubectl: pods on this node"
WAITING_PODS = "kubectl: pods without a node"
DAEMON_SETS = "kubectl: DaemonSets"
DEPLOYMENTS = "kubectl: Deployments"
VOLCANO_CONFIG = "kubectl: Volcano's ConfigMap"
DEVICE_INFO = "kubectl: device-info ConfigMap"
RUNTIME_PROGRAMS = "Ascend runtime programs"

Role = Literal["plugin", "hami", "volcano", "rank-tables"]
# Roles are recognised by image or name, as in the manifests of Ascend/mind-cluster, Volcano and HAMi. The first match
# wins.
_ROLES: dict[Role, str] = {
    "hami": r"(?=.*hami).*ascend-device-plugin",
    "plugin": r"(.*/)?ascend-(k8s)?device-?plugin",
    "volcano": r"(.*/)?(vc|volcano)-scheduler",
    "rank-tables": r"(.*/)?(hccl-controller|ascend-operator)",
}
_STARTING = lazy(r"Pending|ContainerCreating|PodInitializing|Init:\d+/\d+|Terminating")
# The states of a pod that has ended or been replaced.
_OVER = ("Completed", "Succeeded", "Failed", "Evicted", "ContainerStatusUnknown")


def role_of(*names: str) -> Role | None:
    return next((role for role, pattern in _ROLES.items() for name in names if re.match(pattern, name)), None)


class Value(Struct, frozen=True):
    text: str
    quote: Quote

    @property
    def number(self) -> int | None:
        return int(self.text) if re.fullmatch(r"[0-9]{1,12}", self.text) else None


class ClusterNode(Struct):
    """A Kubernetes node. Capacity counts every device that a plugin lists; allocatable counts the healthy ones."""

    name: str
    quote: Quote
    live: bool = False
    labels: dict[str, Value] = {}
    capacity: dict[str, Value] = {}
    allocatable: dict[str, Value] = {}
    lists_all: bool = False  # the list is complete, so a missing resource is not advertised
    engine: str | None = None  # as in containerd://1.7.2
    reporting: bool = True  # its kubelet reports to the cluster
    has_hami: bool = False

    @property
    def hosts(self) -> set[str]:
        """The host names that this node may have in a shell prompt."""
        label = self.labels.get("kubernetes.io/hostname")
        names = [name.lower() for name in (self.name, label.text if label else "") if name]
        return {name if re.fullmatch(r"[\d.]+", name) else name.partition(".")[0] for name in names}

    @property
    def label(self) -> str:
        return f"node {self.name}" if self.name else "the node"

    @property
    def offered(self) -> dict[str, int]:
        return {name: value.number for name, value in self.allocatable.items() if value.number}

    def amount(self, listing: dict[str, Value], resource: str) -> int | None:
        return listing[resource].number if resource in listing else 0 if self.lists_all else None


class Container(Struct):
    name: str
    requests: dict[str, Value] = {}  # of NPUs only
    limits: dict[str, Value] = {}
    is_init: bool = False
    visible_devices: Quote | None = None  # it sets ASCEND_VISIBLE_DEVICES
    is_cut: bool = False  # the text ends where a limit could still follow

    @property
    def asks(self) -> dict[str, Value]:
        return {name: value for name, value in (self.requests | self.limits).items() if value.number != 0}


class PluginFlags(Struct):
    """The device plugin's flags, with the defaults of its main.go. None means a template or a shell sets the value."""

    quote: Quote
    volcano: bool | None = False
    preset: bool | None = True
    mixed_cards: bool | None = False
    uses_runtime: bool | None = True
    shares: int | None = 1


class Workload(Struct):
    """A pod, or the pod template of any other kind."""

    kind: str
    name: str
    quote: Quote
    namespace: str = ""
    live: bool = False
    fragment: bool = False  # only a fragment, so missing fields may have been cut off
    role: Role | None = None
    flags: PluginFlags | None = None
    containers: list[Container] = []
    replicas: Value | None = None
    scheduler: str | None = None
    runtime_class: str = ""
    selector: dict[str, Value] = {}
    needs_rank_table: bool = False
    owner_kind: str = ""
    node: str = ""
    state: Value | None = None  # as in the STATUS column of `kubectl get pods`, or READY for a Deployment
    ready: bool | None = None
    unschedulable: Value | None = None  # the scheduler's message
    rejected: Value | None = None  # the kubelet's message

    @property
    def label(self) -> str:
        return f"{self.kind} {self.name}" if self.name else "the pod"

    @property
    def asks(self) -> dict[str, Value]:
        return {name: value for container in self.containers for name, value in container.asks.items()}

    @property
    def is_over(self) -> bool:
        return self.state is not None and self.state.text in _OVER

    @property
    def is_starting(self) -> bool:
        return self.state is not None and bool(_STARTING.fullmatch(self.state.text)) and not self.unschedulable

    @property
    def is_failing(self) -> bool:
        return self.ready is False and not (self.is_over or self.is_starting)


class VolcanoConfig(Struct):
    quote: Quote
    npu_plugin: Quote | None = None
    preset: Value | None = None
    complete: bool = False


class ChipFault(Struct, frozen=True):
    chip: str  # the plugin's name for it, which ends in the physical id
    level: str
    codes: str
    of_network: bool


class DeviceInfo(Struct):
    """What the plugin tells Volcano about one node's chips."""

    quote: Quote
    node: str = ""
    live: bool = False
    unhealthy: list[str] = []
    network_unhealthy: list[str] = []
    faults: list[ChipFault] = []
    separated: Value | None = None


class Engine(Struct):
    """The runtimes that a container engine is configured with."""

    name: Literal["docker", "containerd"]
    quote: Quote
    ascend: Value | None = None  # the runtime's program, or only its name
    is_default: bool | None = None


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


def _stem(host: str) -> str:
    return re.sub(r"\d+|(?<=-)[a-z]$", "#", host)
