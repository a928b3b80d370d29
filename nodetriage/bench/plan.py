"""A load test as data. Making one runs nothing."""

from collections.abc import Callable, Iterator

from msgspec import Struct

from nodetriage.base.errors import UsageError
from nodetriage.base.language import tr
from nodetriage.base.patterns import lazy
from nodetriage.facts.load import Load, NetworkPath, Purpose, Record, Test

_HOST = lazy(r"(?a)(?:\w[\w.-]*@)?\w[\w.-]{0,252}")
_CONTAINER = lazy(r"(?a)\w[\w.-]{0,252}")
ENGINES = ("docker", "podman", "nerdctl")


class Container(Struct, frozen=True):
    """A container that is already running, under the same name on every host."""

    name: str
    engine: str = ENGINES[0]
    ssh_port: int | None = None  # of the sshd inside, through which mpirun starts the other hosts' ranks

    def __post_init__(self) -> None:
        if not _CONTAINER.fullmatch(self.name):
            raise UsageError(tr("{name} is not the name of a container", name=repr(self.name)))

    @property
    def entrance(self) -> tuple[str, ...]:
        return self.engine, "exec", "-i", self.name


class Request(Struct, frozen=True):
    """What the operator asked for. Whatever is left out comes from the node's facts."""

    test: Test
    hosts: tuple[str, ...] = ()  # for rdma, the peer
    ssh_config: str | None = None
    force: bool = False
    timeout: float = 0  # for each command
    port: int | None = None
    # rdma
    serve: bool = False
    peer_serves: bool = False
    rails: tuple[str, ...] = ()
    seconds: int = 5
    queue_pairs: int | None = None
    gid: int | None = None
    path: NetworkPath | None = None
    # nccl and hccl
    program: str | None = None
    launcher: str = "mpirun"
    mpi: str | None = None  # srun's plug-in
    site_names_interfaces: bool = False  # the site already chooses the interfaces for Open MPI's own traffic
    is_mpich: bool = False  # else mpirun is Open MPI's
    largest: str = "4G"
    bisect: bool = False
    # nccl, hccl and train
    per_host: int | None = None
    environment: dict[str, str] = {}  # the operator's own, for every rank
    # nccl and train
    container: Container | None = None
    # train
    python: str = "python3"
    backend: str | None = None
    steps: int = 20
    command: tuple[str, ...] = ()
    # dcgm
    level: int = 2

    def __post_init__(self) -> None:
        if odd := [host for host in self.hosts if not _HOST.fullmatch(host)]:
            raise UsageError(tr("{odd} is not a host name", odd=repr(odd[0])))
        if self.container and self.launcher == "srun":
            raise UsageError(
                tr("srun cannot start ranks in a container that already runs: use mpirun with --container")
            )


class Command(Struct, frozen=True):
    purpose: Purpose
    argv: tuple[str, ...]
    timeout: float
    host: str | None = None  # the host to run it on, over ssh
    retry_on: str | None = None  # text that it prints while its server is not listening yet
    container: Container | None = None  # the container to run it in


class Stage(Struct, frozen=True):
    """Commands that run side by side. Servers start first, and are stopped when the others have ended."""

    title: str
    commands: list[Command]
    all_or_none: bool = False  # one failure ends the others


class Plan(Struct, frozen=True):
    """A planned test.

    `stages` takes a function that returns the results so far, since later stages can depend on them.
    """

    title: str
    record: Record
    stages: Callable[[Callable[[], Load]], Iterator[Stage]]
    programs: tuple[str, ...] = ()  # needed on this node
    notes: list[str] = []
    programs_on_hosts: tuple[str, ...] = ()  # looked for only in a container

    def foreseen(self) -> list[Stage]:
        """The stages that are known before any result."""
        return list(self.stages(lambda: Load(self.record)))
