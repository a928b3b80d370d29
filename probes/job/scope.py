"""Shared by the job probes: which jobs to check, and what kind of job each is."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial

from msgspec import structs

from nodetriage.base.language import tr
from nodetriage.diagnose.finding import Code, Finding
from nodetriage.diagnose.probe import Probe, Result, Skipped
from nodetriage.facts.efa import is_on_efa
from nodetriage.facts.job import ALL_GPUS, Job, Variable
from nodetriage.facts.node import Node
from nodetriage.probes.absence import gaps

JobCheck = Callable[[Job, Node], Iterable[Result]]


def job_probe(name: str, title: str, check: JobCheck, codes: tuple[Code, ...]) -> Probe:
    return Probe(f"job.{name}", title, partial(_each_job, check), codes)


def _each_job(check: JobCheck, node: Node) -> Iterator[Result]:
    asked_for = node.profile.shell_is_job or any(job.kind == "process" for job in node.jobs)
    if asked_for and (unread := list(gaps(node, "job"))):
        yield from unread
        return
    runs = [[_weighed(result, job, node) for result in _in_each_branch(check, job, node)] for job in node.jobs]
    if not runs:
        yield Skipped(tr("no job's settings were given"))
    judged = [run for run in runs if not any(isinstance(result, Skipped) for result in run)]
    seen: list[Result] = []
    for result in (result for run in runs for result in run):
        # The containers of one manifest often share a mistake.
        same = structs.replace(result, evidence=[]) if isinstance(result, Finding) else result
        if same not in seen and not (judged and isinstance(result, Skipped)):
            seen.append(same)
            yield result


def _in_each_branch(check: JobCheck, job: Job, node: Node) -> list[Result]:
    """Check every branch of a script. It may have one per kind of node, so a value is a fault only if none fits."""
    results = list(check(job, node))
    for name, variable in job.variables.items():
        if not variable.is_one_of_them:
            continue
        tried = [
            [
                result
                for result in check(structs.replace(job, variables=job.variables | {name: option}), node)
                if isinstance(result, Finding) and result.severity != "info" and result not in results
            ]
            for option in variable.candidates
        ]
        if all(tried):
            results = [*(result for result in results if not isinstance(result, Skipped)), *tried[0]]
    return results


def _weighed(result: Result, job: Job, node: Node) -> Result:
    if not is_bystander(job, node):
        return result
    if isinstance(result, Finding):
        explanation = tr(
            "{explanation} A login shell is not the job: `check --only job` judges it as one.",
            explanation=result.explanation,
        )
        return structs.replace(
            result,
            severity="info",
            drain=False,
            title=tr("In this shell: {title}", title=result.title),
            explanation=explanation,
        )
    return Skipped(tr("this shell is not a job; name one with --pid or --job"))


def is_bystander(job: Job, node: Node) -> bool:
    """Whether this is just the shell from which a plain node check was run."""
    return job.kind == "shell" and not node.profile.shell_is_job


def needs_shell(variable: Variable) -> Skipped:
    return Skipped(
        tr(
            "{variable} has a value that is known only when the script runs ({source}:{line})",
            variable=variable.label,
            source=variable.quote.source,
            line=variable.quote.line,
        ),
        tr("the value of {variable}", variable=variable.label),
    )


def has_logged(node: Node, code: str) -> bool:
    return any(seen.code == code for sightings in node.runs.errors for seen in sightings)


def sets_rdma(job: Job) -> bool:
    return any(name.startswith("NCCL_IB_") and name != "NCCL_IB_DISABLE" for name in job.variables) or (
        job.number("NCCL_IB_DISABLE") == 0
    )


def leaves_unset(job: Job, name: str, node: Node) -> bool:
    """Whether the job is known not to set this variable.

    A fragment proves nothing, but a block of RDMA settings, or a run that connected, counts as complete.
    """
    whole = (job.complete and not is_bystander(job, node)) or job.rdma_in_use is not None
    return job.get(name) is None and (whole or (job.kind != "log" and sets_rdma(job)))


def node_count(job: Job) -> int | None:
    """Return the largest number of nodes that the job may have."""
    if job.nodes:
        return job.nodes
    if found := re.fullmatch(r"(?:[0-9]{1,6}:)?([0-9]{1,6})", job.value("PET_NNODES") or ""):
        return int(found[1])
    hosts = (job.mpirun and job.mpirun.hosts) or job.hostfile
    return len({line.host for line in hosts}) if hosts and hosts[0].slots else None


def spans_nodes(job: Job) -> bool:
    return (node_count(job) or 0) > 1


def seems_one_node(job: Job) -> bool:
    """Whether the job's files show no second node. Whoever launches it may still choose more."""
    nodes, container = set(each.values if (each := job.get("PET_NNODES")) else ()), job.container
    if spans_nodes(job) or (job.nodes_asked or 0) > 1 or nodes - {"1"}:
        return False
    if nodes or job.nodes_asked == 1:
        return True
    is_given_rdma = container and container.rdma_devices and not container.privileged
    is_cut_off = container and container.engine == "docker" and job.has_own_network
    return bool(job.is_recipe or is_cut_off) and not (sets_rdma(job) or is_given_rdma)


def seems_one_gpu(job: Job, node: Node) -> bool:
    """Whether the job's files show no second GPU on a node."""
    if (gpus := visible_gpu_count(job, node) or job.count("PET_NPROC_PER_NODE")) is not None:
        return gpus == 1
    is_parallel = job.get("PET_NPROC_PER_NODE") or job.mpirun or job.container or (job.nodes_asked or 0) > 1
    return job.is_recipe and not is_parallel


def rdma_is_off(job: Job, node: Node) -> bool:
    disabled = (job.number("NCCL_IB_DISABLE") and not is_on_efa(job, node)) or (
        job.value("NCCL_NET") or ""
    ).lower() == "socket"
    return bool(disabled) and not job.rdma_in_use


def wants_rdma(job: Job, node: Node) -> bool:
    """Whether the job asks for RDMA, or runs on a node with RDMA ports and may span nodes."""
    if rdma_is_off(job, node) or node_count(job) == 1 or (node.has_read("rdma") and not node.rdma_ports):
        return False
    container = job.container
    given_devices = container and (container.rdma_mount or (container.rdma_devices and not container.privileged))
    logged = any(log.devices for log in node.runs.nccl_logs) or has_logged(node, "nccl-memory-registration")
    if sets_rdma(job) or job.rdma_in_use or given_devices or logged:
        return True
    return bool(node.rdma_ports) and (container is None or spans_nodes(job) or is_distributed(job, node))


def gpu_count(job: Job, node: Node) -> int | None:
    """Count the GPUs of the job's container, before CUDA_VISIBLE_DEVICES applies. Unknown under MIG."""
    if any(gpu.mig for gpu in node.gpus):
        return None
    if job.container and job.container.engine == "running":
        return len(job.device_files["gpu"][0]) or None if "gpu" in job.device_files else None
    if job.container and job.container.gpus != ALL_GPUS and not job.container.privileged:
        return job.container.gpus or None
    listed = job.value("NVIDIA_VISIBLE_DEVICES") or ""
    if not job.container and job.kind == "file" and re.match(r"[0-9]|GPU-", listed):
        return len(listed.split(","))
    return node_gpu_count(node)


def node_gpu_count(node: Node) -> int | None:
    return (len(node.gpus) if node.whole and node.driver.answered else node.driver.count) or None


def visible_gpu_count(job: Job, node: Node) -> int | None:
    listed = job.get("CUDA_VISIBLE_DEVICES")
    if listed is None:
        return gpu_count(job, node)
    return None if listed.value is None else len(listed.value.strip(",").split(","))


def is_distributed(job: Job, node: Node) -> bool:
    """Whether the job is meant for several GPUs. Running `nvidia-smi` in a container does not count."""
    container = job.container
    if container and container.command.endswith("nvidia-smi"):
        return False
    tuned = any(name.startswith(("NCCL_", "PET_")) and name != "NCCL_VERSION" for name in job.variables)
    prepared = container and container.gpus == ALL_GPUS and (job.memlock or job.ipc_lock)
    several = container and (visible_gpu_count(job, node) or 0) > 1
    return bool(tuned or job.mpirun or prepared or several or node.runs.nccl_logs or (job.count("WORLD_SIZE") or 0) > 1)
