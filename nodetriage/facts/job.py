"""A job: its variables, limits, container and launcher."""

import re
from typing import Literal

from msgspec import Struct

from nodetriage.base.patterns import lazy
from nodetriage.base.text import Version
from nodetriage.facts.document import Quote

UNLIMITED = 2**64 - 1
ALL_GPUS = -1
LIVE_CONF = "nccl.conf at "  # the key prefix of a settings file that was read on the node
DEFAULT_SHM = 64 * 2**20  # the default in Docker, containerd and CRI-O

# A settings file or a log only fills in what the others leave unset.
Kind = Literal["process", "shell", "file", "nccl.conf", "log"]
PathState = Literal["missing", "present", "writable", "read-only", "executable", "not executable"]
_LEADING_NUMBER = lazy(r"\s*([+-]?)(0[xX][0-9a-fA-F]{1,16}|0[0-7]{0,22}|\d{1,19})")


def as_nccl_reads(text: str) -> int:
    """Parse like strtoll with base 0: stop at the first invalid character, and read 010 as 8."""
    if not (found := _LEADING_NUMBER.match(text)):
        return 0
    digits = found[2].lower()
    return int(found[1] + digits, 16 if digits.startswith("0x") else 8 if digits.startswith("0") else 10)


class Variable(Struct, frozen=True):
    name: str
    value: str | None  # None if only a shell or the cluster could resolve it
    quote: Quote
    candidates: "tuple[Variable, ...]" = ()  # for an unknown value: its default, or its value in each branch
    flag: str | None = None  # the launcher option that sets this value
    is_one_of_them: bool = False  # the value must be one of the candidates
    is_optional: bool = False  # it is set in a branch, for the commands of that branch

    @property
    def label(self) -> str:
        return self.flag or self.name

    @property
    def options(self) -> "tuple[Variable, ...]":
        return self.candidates if self.value is None else (self,)

    @property
    def values(self) -> tuple[str, ...]:
        return tuple(option.value or "" for option in self.options)

    @property
    def is_open(self) -> bool:
        return self.value is None and not self.is_one_of_them

    def __str__(self) -> str:
        return f"{self.label}={'?' if self.value is None else self.value}"


class Amount(Struct, frozen=True):
    bytes: int
    quote: Quote


class Container(Struct):
    """What a container is given. None in a field means unknown."""

    engine: Literal["docker", "kubernetes", "running"]
    quote: Quote
    image: str = ""
    command: str = ""
    privileged: Quote | None = None
    host_network: bool | None = None
    extra_network: bool = False  # a macvlan or a virtual function, which has GIDs of its own
    gpus: int | None = None
    gpu_runtime: bool | None = None
    shows_no_ranks: bool = False  # only the pod's GPU count suggests a parallel job
    rdma_devices: bool | None = None
    efa: bool = False  # it asks for EFA devices
    rdma_mount: Quote | None = None  # /dev/infiniband as a volume, which alone gives no access
    volumes: dict[str, bool] = {}  # path in the container -> whether it is writable


class Library(Struct, frozen=True):
    path: str | None  # None if it was searched for and not found
    loaded: bool
    version: Version | None
    quote: Quote


class JobInterface(Struct, frozen=True):
    name: str
    running: bool | None
    addresses: tuple[str, ...] | None  # link-local ones too
    quote: Quote


class HostLine(Struct, frozen=True):
    host: str
    slots: int | None
    quote: Quote
    problem: str | None = None


class MpiRun(Struct):
    quote: Quote
    processes: int | None = None
    hosts: list[HostLine] | None = None  # from --host
    oversubscribe: bool = False


class Job(Struct, eq=False):
    name: str
    kind: Kind
    quote: Quote
    variables: dict[str, Variable] = {}
    complete: bool = False  # variables that are not listed are really unset
    is_launch: bool = False  # one command of a script, whose other commands are other jobs
    unexported: list[Variable] = []
    ignored_lines: list[tuple[str, Quote]] = []  # lines of nccl.conf that NCCL misreads or ignores, with the reason
    memlock: Amount | None = None
    stack: Amount | None = None
    shm: Amount | None = None
    ipc_lock: bool | None = None
    container: Container | None = None
    mpirun: MpiRun | None = None
    hostfile: list[HostLine] | None = None
    nodes: int | None = None
    nodes_asked: int | None = None  # from #SBATCH, which the command line may override, or the minimum for its kind
    is_recipe: bool = False  # a whole script or YAML file, so it should show all that the job does
    includes: tuple[str, ...] = ()  # the given files that its script has read with `source`
    nccl_version: Version | None = None  # the one that runs, not one that is merely installed
    rdma_in_use: Quote | None = None
    # The rest is known only on a live node.
    machine: str | None = None
    ofed: Library | None = None
    libraries: dict[str, Library] = {}
    paths: dict[str, tuple[PathState, Quote]] = {}  # by the variable that names it
    interfaces: list[JobInterface] | None = None
    device_files: dict[str, tuple[list[str], Quote]] = {}  # "gpu" and "rdma": those that it may open
    docker_runtimes: list[str] | None = None  # the host's runtimes, default first

    def get(self, name: str) -> Variable | None:
        """An empty value counts as unset, as it does for NCCL."""
        variable = self.variables.get(name)
        return variable if variable and variable.value != "" else None

    def known(self, name: str) -> Variable | None:
        return variable if (variable := self.get(name)) and variable.value is not None else None

    def value(self, name: str) -> str | None:
        return variable.value if (variable := self.get(name)) else None

    def number(self, name: str) -> int | None:
        return None if (value := self.value(name)) is None else as_nccl_reads(value)

    def count(self, name: str) -> int | None:
        """Parse the variable as an integer, as a Python program would."""
        value = (self.value(name) or "").strip()
        return int(value) if re.fullmatch(r"-?[0-9]{1,9}", value) else None

    def quotes(self, *names: str) -> list[Quote]:
        return [self.variables[name].quote for name in names if name in self.variables]

    @property
    def has_own_network(self) -> bool:
        return self.container is not None and self.container.host_network is False
