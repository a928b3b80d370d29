"""`bench`: the load tests and their options."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from nodetriage.base.errors import UsageError
from nodetriage.base.language import tr
from nodetriage.bench.nccl import PROGRAM
from nodetriage.bench.plan import ENGINES, Container, Request
from nodetriage.cli.load_test import load_test
from nodetriage.cli.options import F, comma_separated, inputs_argument
from nodetriage.inputs.hosts import chosen

Fields = dict[str, Any]
_DEFAULT = Request("rdma")
_ssh_config = click.option(
    "--ssh-config",
    type=click.Path(exists=True, dir_okay=False, resolve_path=True),
    help="The ssh config to use in place of ~/.ssh/config.",
)


def _hosts(nodes: tuple[str, ...], hostfile: Path | None) -> tuple[str, ...]:
    """Return the hosts in the order given: the first is the master, and neighbours are paired first."""
    return tuple(chosen(nodes, [hostfile] if hostfile else [])) if nodes or hostfile else ()


def _number(name: str, most: int, description: str, least: int = 1) -> Callable[[F], F]:
    default = getattr(_DEFAULT, name.replace("-", "_"))
    kind = click.IntRange(least, most)
    return click.option(f"--{name}", type=kind, default=default, show_default=True, metavar="N", help=description)


def _host_options(command: F) -> F:
    nodes = click.option(
        "-w", "--nodes", multiple=True, metavar="HOSTS", help="The hosts, such as node[01-04]. By default this node."
    )
    hostfile = click.option(
        "-f", "--hostfile", type=click.Path(path_type=Path), help="A file with a host on each line."
    )
    return nodes(hostfile(_ssh_config(command)))


@click.group()
def bench() -> None:
    """Put load on this node, or on several, and judge the result.

    Exits as check does, and with 3 if it refuses a busy node.
    """


@bench.command()
@inputs_argument
@click.option("--peer", metavar="HOST", help="The other node. Without it, this node's rails send to each other.")
@click.option("--server", "serve", is_flag=True, help="Wait for another node's `--peer HOST --no-ssh`.")
@click.option("--no-ssh", "peer_serves", is_flag=True, help="The peer already runs `bench rdma --server`.")
@_ssh_config
@click.option("--rail", multiple=True, callback=comma_separated, metavar="DEVICE", help="Test only these rails.")
@click.option("--path", type=click.Choice(["same-switch", "cross-switch"]), help="Which latency to expect.")
@_number("seconds", 3600, "How long each wave of tests runs.", least=2)
@_number("queue-pairs", 1024, "The number of queue pairs. By default 8 for each member of a bond, and otherwise 1.")
@_number("gid", 255, "The GID index. By default each rail's RoCE v2 address.", least=0)
@_number("port", 65000, "The first of perftest's TCP ports, in place of 18500.", least=1024)
@load_test
def rdma(peer: str | None, rail: list[str], **fields: Any) -> Fields:
    """Measure each rail's bandwidth and latency with perftest."""
    if peer and fields["serve"]:
        raise UsageError(tr("--server waits for the other node, so it takes no --peer"))
    if fields["peer_serves"] and not peer:
        raise UsageError(tr("--no-ssh needs --peer"))
    return fields | {"test": "rdma", "hosts": () if peer is None else (peer,), "rails": tuple(rail)}


def _launch_options(command: F) -> F:
    bisect = click.option("--bisect", is_flag=True, help="Run pairs in rounds, to find the slow or failing node.")
    launchers = click.Choice(["mpirun", "srun"])
    launcher = click.option("--launcher", type=launchers, default=_DEFAULT.launcher, show_default=True)
    mpi = click.option(
        "--mpi", metavar="TYPE", help="srun's MPI plug-in. By default the site's choice, or pmix if srun has it."
    )
    return _host_options(bisect(launcher(mpi(command))))


def _container_options(command: F) -> F:
    name = click.option("--container", metavar="NAME", help="Run in this container, which runs on every host.")
    engine = click.option("--engine", type=click.Choice(ENGINES), help="The container engine. By default docker.")
    return name(engine(command))


def _with_container(fields: Fields) -> Fields:
    name, engine, port = fields.pop("container"), fields.pop("engine"), fields.pop("container_ssh_port", None)
    if name is None and (engine or port):
        raise UsageError(tr("--engine and --container-ssh-port need --container"))
    return fields | {"container": None if name is None else Container(name, engine or ENGINES[0], port)}


def _collective(test: str, hosts: tuple[str, ...], fields: Fields) -> Fields:
    if not re.fullmatch(r"[1-9]\d{0,4}[MG]", fields["largest"]):
        raise UsageError(tr("--largest {size}: give a size such as 512M or 8G", size=fields["largest"]))
    if fields["mpi"] and fields["launcher"] != "srun":
        raise UsageError(tr("--mpi names a plug-in of srun, so it needs --launcher srun"))
    return fields | {"test": test, "hosts": hosts}


@bench.command()
@inputs_argument
@_launch_options
@click.option("--program", default=PROGRAM, show_default=True, metavar="PATH", help="The program of nccl-tests.")
@click.option(
    "--gpus",
    "per_host",
    type=click.IntRange(1, 256),
    metavar="N",
    help="The number of GPUs on each host. By default as many as on this node.",
)
@click.option(
    "--largest", default=_DEFAULT.largest, show_default=True, metavar="SIZE", help="The size of the largest message."
)
@_container_options
@click.option(
    "--container-ssh-port", type=click.IntRange(1, 65535), metavar="N", help="The port of the containers' sshd."
)
@load_test
def nccl(nodes: tuple[str, ...], hostfile: Path | None, **fields: Any) -> Fields:
    """Measure bus bandwidth with nccl-tests, using the settings of `nodetriage env`."""
    return _collective("nccl", _hosts(nodes, hostfile), _with_container(fields))


@bench.command()
@inputs_argument
@_launch_options
@click.option(
    "--program",
    metavar="PATH",
    help="The program of hccl_test. By default all_reduce_test, on the PATH or in CANN's folder.",
)
@click.option(
    "--npus",
    "per_host",
    type=click.IntRange(1, 256),
    metavar="N",
    help="The number of chips on each host. By default as many as on this node.",
)
@click.option(
    "--largest", default=_DEFAULT.largest, show_default=True, metavar="SIZE", help="The size of the largest message."
)
@load_test
def hccl(nodes: tuple[str, ...], hostfile: Path | None, **fields: Any) -> Fields:
    """Measure the bus bandwidth of Ascend chips with hccl_test, using the settings of `nodetriage env`."""
    hosts = _hosts(nodes, hostfile)
    if fields["launcher"] == "srun" and not hosts:
        raise UsageError(tr("--launcher srun needs hosts: name them with -w"))
    return _collective("hccl", hosts, fields)


class _TakesCommand(click.Command):
    """Treats what follows `--` as the operator's command rather than as an INPUT."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        at = args.index("--") if "--" in args else len(args)
        rest = super().parse_args(ctx, args[:at])
        if args[at:] == ["--"]:
            raise UsageError(tr("no command follows --"))
        ctx.params["command"] = tuple(args[at + 1 :])
        return rest

    def collect_usage_pieces(self, ctx: click.Context) -> list[str]:
        return [*super().collect_usage_pieces(ctx), "[-- COMMAND...]"]


@bench.command(cls=_TakesCommand)
@inputs_argument
@_host_options
@click.option(
    "--python", default=_DEFAULT.python, show_default=True, metavar="PATH", help="The Python that has PyTorch."
)
@click.option(
    "--backend",
    type=click.Choice(["nccl", "hccl", "gloo"]),
    help="PyTorch's backend. By default the one for the accelerators.",
)
@click.option(
    "--ranks",
    "per_host",
    type=click.IntRange(1, 256),
    metavar="N",
    help="The number of ranks on each host. By default one for each device.",
)
@_number("steps", 10**7, "The number of training steps.")
@_number("port", 65535, "The port of the rendezvous, in place of 29517.", least=1024)
@_container_options
@load_test
def train(nodes: tuple[str, ...], hostfile: Path | None, **fields: Any) -> Fields:
    """Train a tiny model under torchrun, or run COMMAND on each host.

    In COMMAND, {master}, {nodes} and {rank} stand for the first host, the number of hosts and this host's place.
    """
    return _with_container(fields) | {"test": "train", "hosts": _hosts(nodes, hostfile)}


@bench.command()
@inputs_argument
@_number("level", 4, "The level, as in `dcgmi diag -r`.")
@load_test
def dcgm(level: int) -> Fields:
    """Run `dcgmi diag` on this node, and read its results."""
    return {"test": "dcgm", "level": level}
