"""The Kubernetes objects that hand NPUs to pods."""

import re
from typing import Literal

from msgspec import Struct

from nodetriage.base.patterns import lazy
from nodetriage.facts.document import Quote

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
