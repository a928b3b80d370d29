"""The options that srun and mpirun need for their ranks to form one MPI job, unless the site has set them."""

import math
import os
import re
import subprocess

from msgspec import structs

from nodetriage.base.errors import UsageError
from nodetriage.base.language import tr
from nodetriage.base.process import command_environment, find_command
from nodetriage.bench.plan import Command, Request
from nodetriage.facts.document import Quote
from nodetriage.facts.job import Job
from nodetriage.facts.load import Purpose
from nodetriage.facts.nccl_choice import is_roce, visible_interfaces
from nodetriage.facts.node import Node
from nodetriage.facts.rails import interfaces_of, rails
from nodetriage.probes.job.sockets import best_interface, is_local

TIMEOUT = 300
_WAIT_FOR_SLURM = 30  # seconds
_SECONDS = 15
_PLUGINS = ("pmix", "pmi2")  # the best first. Source: Slurm's MPI guide
# Every host has the same address on these bridges. Other hosts may have them even if this one does not.
_USUAL_BRIDGES = ("docker0", "virbr0")


def _ask(*argv: str) -> str:
    """Return a command's output, or "" if it cannot run. Older releases of srun print their list to stderr."""
    if (program := find_command(argv[0])) is None:
        return ""
    try:
        done = subprocess.run(
            [program, *argv[1:]],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            env=command_environment(),
            timeout=_SECONDS,
        )
    except (OSError, subprocess.TimeoutExpired):
        return ""
    return (done.stdout + done.stderr).decode(errors="replace")


def with_site_choices(request: Request) -> Request:
    """Complete the request by querying this machine's launcher, so it works for a live node only."""
    if request.test == "hccl" and request.launcher == "mpirun" and "HYDRA" in _ask("mpirun", "--version"):
        if request.ssh_config:
            raise UsageError(tr("this mpirun is MPICH's, which takes no --ssh-config: use ~/.ssh/config"))
        return structs.replace(request, is_mpich=True)
    if request.test not in ("nccl", "hccl") or not request.hosts:
        return request
    if request.launcher == "srun":
        return structs.replace(request, mpi=request.mpi or _slurm_plugin())
    # Open MPI refuses an exclude list together with an include list, wherever either was set.
    entrance = request.container.entrance if request.container else ()
    listed = _ask(*entrance, "ompi_info", "--all", "--parsable") if len(request.hosts) > 1 else ""
    in_a_file = re.search(r"tcp_if_(?:in|ex)clude:source:(?!default)", listed)
    exported = any(re.fullmatch(r"(?:OMPI|PRTE)_MCA_\w*if_(?:in|ex)clude", name) for name in os.environ)
    return structs.replace(request, site_names_interfaces=bool(in_a_file) or (exported and not entrance))


def _slurm_plugin() -> str | None:
    """Choose srun's MPI plugin, without which each rank starts as its own job. None leaves the choice to srun."""
    if os.environ.get("SLURM_MPI_TYPE"):
        return None
    if re.search(r"^MpiDefault\s*=\s*(?!none|\(null\))\w", _ask("scontrol", "show", "config"), re.MULTILINE):
        return None
    offered = re.findall(r"^(?:srun:)?\s+(\w+)$", _ask("srun", "--mpi=list"), re.MULTILINE)
    return next((name for name in _PLUGINS if name in offered), None)


def launched(node: Node, request: Request, purpose: Purpose, per_host: int, test: list[str]) -> Command:
    """Return the command that starts one rank of `test` per device, on the hosts under test or else on this node."""
    hosts, timeout = purpose.hosts, request.timeout or TIMEOUT
    ranks, slots = str(per_host * max(1, len(hosts))), ",".join(f"{host}:{per_host}" for host in hosts)
    if request.launcher == "srun":
        launcher = ["srun", f"--nodelist={','.join(hosts)}", f"--nodes={len(hosts)}", f"--ntasks-per-node={per_host}"]
        launcher += [f"--gpus-per-node={per_host}"] * (request.test == "nccl")  # sites name their NPUs as they like
        launcher += ["--kill-on-bad-exit=1", f"--immediate={_WAIT_FOR_SLURM}"]
        launcher += [f"--time={math.ceil(timeout / 60) + 1}", *["--exclusive"] * (not request.force)]
        launcher += [f"--mpi={request.mpi}"] * bool(request.mpi)
    elif request.is_mpich:
        launcher = ["mpirun", "-n", ranks, *["-hosts", slots] * bool(hosts)]
    else:
        launcher = ["mpirun", "--allow-run-as-root", "--bind-to", "none", "-np", ranks]
        launcher += ["--host", slots or f"localhost:{per_host}", "-x", "PATH"]
        launcher += _login_options(request)
        launcher += mpirun_interfaces(node, request)
    # The launcher ends its ranks. Their own limit is for a host that has lost touch with it.
    return Command(
        purpose, (*launcher, "timeout", "-k", "5", f"{timeout + 30:.0f}", *test), timeout, container=request.container
    )


def _login_options(request: Request) -> list[str]:
    """Return mpirun's ssh options.

    A login to a container gets neither its image's variables nor the host's ssh config.
    """
    if container := request.container:
        port = ["--mca", "plm_rsh_args", f"-p {container.ssh_port}"] if container.ssh_port else []
        return ["-x", "LD_LIBRARY_PATH", *port]
    return ["--mca", "plm_rsh_args", f"-F {request.ssh_config}"] if request.ssh_config else []


def mpirun_interfaces(node: Node, request: Request) -> list[str]:
    """Exclude interfaces that lead nowhere, since Open MPI tries every interface for its own traffic and would hang.

    An include list is avoided, because its names might not exist on the other hosts. Source: Open MPI's TCP guide.
    """
    if request.site_names_interfaces or len(request.hosts) < 2:
        return []
    shell = next((job for job in node.jobs if job.interfaces), None) or Job("bench", "file", Quote("bench", 1, ""))
    interfaces = visible_interfaces(shell, node) or []
    # Open MPI looks only at interfaces with an IPv4 address, which spares the hundreds of veths.
    local = [each.name for each in interfaces if is_local(each) and any("." in a for a in each.addresses or ())]
    roce = [each.name for port in rails(node) if is_roce(port) for each in interfaces_of(port, node) if each.addresses]
    best = best_interface(interfaces, node)
    names = [*_USUAL_BRIDGES, *local, *(roce if best and best.name not in roce else ())]
    unused = ",".join(name for name in dict.fromkeys(names) if name != "lo")
    # The first list replaces a default that holds the loopback.
    return ["--mca", "btl_tcp_if_exclude", f"lo,{unused}", "--mca", "oob_tcp_if_exclude", unused]
