"""Can the job lock enough memory, and does it have enough stack and shared memory?"""

from collections.abc import Iterator

from nodetriage.base.language import tr
from nodetriage.base.text import size
from nodetriage.diagnose.finding import Code, Finding
from nodetriage.diagnose.probe import Result, Skipped
from nodetriage.facts.job import UNLIMITED, Job
from nodetriage.facts.nccl_choice import likely_version
from nodetriage.facts.node import Node
from nodetriage.probes.job.scope import (
    has_logged,
    is_bystander,
    is_distributed,
    job_probe,
    rdma_is_off,
    visible_gpu_count,
    wants_rdma,
)

_ENOUGH_MEMLOCK = 2**30  # our own margin: NCCL asks for no limit, and registers some hundred MB for each rank
_ENOUGH_SHM = 2**30  # Source: NCCL's troubleshooting guide
_TINY_SHM = 2**27  # our own margin: the runtimes' 64 MB is known to fail, and a few hundred often do not
_SAFE_STACK = 2**23  # Source: NCCL's troubleshooting guide
_SETS_OWN_STACK_SINCE = (2, 28)

MEMLOCK = Code(
    name="job-memlock-low",
    summary="The job may lock too little memory for RDMA",
    explanation="RDMA buffers are pinned, and count against the memlock limit unless the process has CAP_IPC_LOCK. "
    "Registering them then fails with `Cannot allocate memory`.",
    advice="Raise memlock to unlimited: in /etc/security/limits.conf, or with LimitMEMLOCK=infinity for slurmd and "
    "sshd. Confirm it with `ulimit -l` under the launcher.",
    source="NCCL's troubleshooting guide; Linux, infiniband/core/umem.c",
    severity="warning",
    owner="job-config",
)
STACK = Code(
    name="job-stack-small",
    summary="NCCL's threads get a small stack",
    explanation="With an unlimited stack, glibc gives threads only 2 MB. Before 2.28, NCCL's topology search can "
    "overflow that, especially with NVLink across nodes.",
    advice="Set `ulimit -s 8192`, or --ulimit stack=67108864 for Docker.",
    source="NCCL's troubleshooting guide",
    severity="warning",
    owner="job-config",
)
SHM = Code(
    name="job-shm-small",
    summary="The job's /dev/shm is too small",
    explanation="NCCL and PyTorch's data loaders keep buffers there, and fail with `No space left on device` or a bus "
    "error. A container or pod gets only 64 MB by default.",
    advice="Enlarge it: --shm-size=1g or more, or --ipc=host, for Docker; in Kubernetes, mount an emptyDir with "
    "`medium: Memory` at /dev/shm.",
    source="NCCL's troubleshooting guide",
    severity="warning",
    owner="job-config",
)


def check(job: Job, node: Node) -> Iterator[Result]:
    if not (job.memlock or job.stack or job.shm or job.container):
        yield Skipped(tr("the job's limits were not given"))
    elif node.whole and not (node.gpus or is_distributed(job, node) or node.rdma_ports):
        yield Skipped(tr("the node has no GPU or RDMA port"))
    else:
        yield from _memlock(job, node)
        yield from _stack(job, node)
        yield from _shm(job, node)


def _memlock(job: Job, node: Node) -> Iterator[Finding]:
    container, limit = job.container, job.memlock
    if job.ipc_lock or rdma_is_off(job, node) or (node.has_read("rdma") and not node.rdma_ports):
        return
    advice = None
    if container and container.engine != "running":
        advice = {
            "docker": tr("Add --ulimit memlock=-1, or --cap-add=IPC_LOCK."),
            "kubernetes": tr("Add IPC_LOCK under securityContext.capabilities.add."),
        }[container.engine]
    elif container:
        advice = tr("Start the container with --ulimit memlock=-1, or with the capability IPC_LOCK.")
    if limit and limit.bytes < _ENOUGH_MEMLOCK:
        title = tr("memlock is {bytes}, too little for RDMA", bytes=size(limit.bytes))
        harmless = "" if wants_rdma(job, node) else tr("That matters only to a job that uses RDMA.")
        yield MEMLOCK.finding(
            "memlock", title, [limit.quote], detail=harmless, advice=advice, severity="info" if harmless else None
        )
    elif not limit and container and job.ipc_lock is False and wants_rdma(job, node):
        title = tr("The container has neither IPC_LOCK nor a memlock limit of its own")
        detail = tr("It inherits its runtime's limit, which is usually 64 KB or 8 MB.")
        # CoreWeave's and AWS's own manifests rely on their nodes' runtime.
        unsure = container.engine == "kubernetes" and not has_logged(node, "nccl-memory-registration")
        detail += tr(" Clusters made for RDMA often lift it: see `ulimit -l` in the pod.") * unsure
        yield MEMLOCK.finding(
            "memlock", title, [container.quote], detail=detail, advice=advice, severity="info" if unsure else None
        )


def _stack(job: Job, node: Node) -> Iterator[Finding]:
    stack, version = job.stack, likely_version(job)
    if not stack or _SAFE_STACK <= stack.bytes < UNLIMITED or (version and version >= _SETS_OWN_STACK_SINCE):
        return
    if is_bystander(job, node):
        return
    # Many sites set no limit and never notice: the search is deep only over many NVLink peers.
    at_risk = stack.bytes != UNLIMITED or any(gpu.model and gpu.model.form == "superchip" for gpu in node.gpus)
    title = (
        tr("The stack limit is unlimited")
        if stack.bytes == UNLIMITED
        else tr("The stack limit is {size}", size=size(stack.bytes))
    )
    yield STACK.finding("stack", title, [stack.quote], severity=None if at_risk else "info")


def _shm(job: Job, node: Node) -> Iterator[Finding]:
    # On a host, /dev/shm gets half of the memory, which is too little only on a small machine.
    if job.shm and job.shm.bytes < (_ENOUGH_SHM if job.kind == "file" or job.container else _TINY_SHM):
        several = is_distributed(job, node) or (not job.container and len(node.gpus) > 1)
        # NCCL shares memory only between the ranks of one container.
        several = several and not (job.container and visible_gpu_count(job, node) == 1)
        # A pod that only waits for a user, or burns its GPUs in, has no ranks.
        several = several and not (job.container and job.container.shows_no_ranks and not node.runs.nccl_logs)
        detail = "" if several else tr("That matters to a job on several GPUs, or with data loader workers.")
        is_fault = (several and job.shm.bytes <= _TINY_SHM) or has_logged(node, "nccl-shm-too-small")
        yield SHM.finding(
            "/dev/shm",
            tr("/dev/shm has only {bytes}", bytes=size(job.shm.bytes)),
            [job.shm.quote],
            detail=detail,
            severity=None if is_fault else "info",
        )


PROBE = job_probe("limits", "The job's limits", check, (MEMLOCK, STACK, SHM))
