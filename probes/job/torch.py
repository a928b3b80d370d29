"""Do torchrun's and PyTorch's variables describe a job that can start?"""

import re
from collections.abc import Iterator

from nodetriage.base.language import tr, translatable
from nodetriage.base.text import count
from nodetriage.diagnose.finding import Code, Finding, Severity
from nodetriage.diagnose.probe import Result, Skipped
from nodetriage.facts.job import Job
from nodetriage.facts.nccl_choice import is_loopback
from nodetriage.facts.node import Node
from nodetriage.probes.job.scope import job_probe, node_count, visible_gpu_count

_NODES, _NODE_RANK, _PER_NODE = "PET_NNODES", "PET_NODE_RANK", "PET_NPROC_PER_NODE"
_POSITIVE, _PORT = r"0*[1-9][0-9]{0,8}", r"[0-9]{1,5}"
# The valid values of each variable, as a pattern and in words.
_FORMS = {
    _NODES: (rf"{_POSITIVE}(:{_POSITIVE})?", translatable("a number of nodes, or MIN:MAX")),
    _NODE_RANK: (r"[0-9]{1,9}", translatable("a number from 0")),
    _PER_NODE: (rf"{_POSITIVE}|auto|gpu|cpu|xpu", translatable("a number, auto, gpu, cpu or xpu")),
    "WORLD_SIZE": (_POSITIVE, translatable("a number from 1")),
    "RANK": (r"[0-9]{1,9}", translatable("a number from 0")),
    "MASTER_PORT": (_PORT, translatable("a port")),
    "PET_MASTER_PORT": (_PORT, translatable("a port")),
    "MASTER_ADDR": (r"[\w.-]+|\[?[0-9a-fA-F]*:[0-9a-fA-F]*:[\w:.%]*\]?", translatable("a host without a port")),
    "PET_MASTER_ADDR": (r"[\w.-]+|\[?[0-9a-fA-F]*:[0-9a-fA-F]*:[\w:.%]*\]?", translatable("a host without a port")),
}

INVALID = Code(
    name="launcher-value-invalid",
    summary="A launcher's setting has a value that it cannot take",
    explanation="The job stops as it starts, and the other nodes wait for it until they time out.",
    advice="Correct the value. `nodetriage explain NAME` says what it takes.",
    source="PyTorch, distributed/run.py",
    severity="critical",
    owner="job-config",
)
RANK_OUTSIDE = Code(
    name="launcher-rank-out-of-range",
    summary="A rank is outside the job's range",
    explanation="Ranks count from 0. If one rank is too high, another rank is missing, and every node waits for it.",
    advice="Number the nodes, and the processes, from 0.",
    source="PyTorch, distributed/run.py",
    severity="critical",
    owner="job-config",
)
TOO_MANY = Code(
    name="launcher-more-ranks-than-gpus",
    summary="The launcher starts more processes than the job has GPUs",
    explanation="The extra ranks fail with `invalid device ordinal`, or share a GPU, which NCCL refuses.",
    advice="Start one process for each visible GPU, or give the job more GPUs.",
    source="PyTorch, distributed/run.py; NCCL, init.cc",
    severity="critical",
    owner="job-config",
)
DISAGREE = Code(
    name="launcher-settings-disagree",
    summary="The launcher's variables contradict each other",
    explanation="torchrun uses its options and the PET_ variables. A program that starts without torchrun uses RANK, "
    "WORLD_SIZE and MASTER_*. If these differ, parts of the job wait for different peers.",
    advice="Leave the variables as the platform sets them, or set them all from one place.",
    source="PyTorch, distributed/run.py; kubeflow/training-operator, pytorch/envvar.go",
    severity="warning",
    owner="job-config",
)
LOCAL_MASTER = Code(
    name="launcher-master-unreachable",
    summary="A job on several nodes uses the loopback address for its master",
    explanation="Each node then looks for rank 0 on itself, and waits until it times out.",
    advice="Set the master's address to a name or address of node 0 that all nodes reach.",
    source="PyTorch, distributed/run.py",
    severity="critical",
    owner="job-config",
)


def check(job: Job, node: Node) -> Iterator[Result]:
    if not job.variables.keys() & _FORMS.keys():
        yield Skipped(tr("no PyTorch launcher's variable is set"))
        return
    invalid = list(_forms(job))
    yield from invalid
    if not invalid:
        yield from _ranks(job)
        yield from _processes(job, node)
        yield from _agreement(job)
        yield from _master(job)


def _forms(job: Job) -> Iterator[Finding]:
    for name, variable in ((name, option) for name in _FORMS if (each := job.get(name)) for option in each.options):
        (pattern, words), value = _FORMS[name], (variable.value or "").strip()
        is_certain = job.known(name) is not None
        # Next to other values, these mean "not given".
        if not is_certain and value.lower() in ("", "0", "-1", "none"):
            continue
        fits = bool(re.fullmatch(pattern, value))
        if fits and pattern == _PORT:
            fits = int(value) < 2**16
        elif fits and name == _NODES:
            fits = int(value.partition(":")[0]) <= int(value.rpartition(":")[2])
        if not fits:
            advice = tr(INVALID.advice).replace("NAME", name)
            yield INVALID.finding(
                name,
                tr("{variable} is not {form}", variable=variable, form=tr(words)),
                [variable.quote],
                advice=advice,
                severity=None if is_certain else "warning",
            )


def _ranks(job: Job) -> Iterator[Finding]:
    nodes = node_count(job) if job.known(_NODES) else None
    # With an endpoint, the rendezvous hands out the node ranks.
    if nodes and (job.count(_NODE_RANK) or 0) >= nodes and not job.get("PET_RDZV_ENDPOINT"):
        title = tr(
            "The node rank {rank} is outside a job of {nodes}",
            rank=job.variables[_NODE_RANK],
            nodes=count(nodes, "node"),
        )
        advice = tr("Number the nodes from 0 to {last}, or correct the number of nodes.", last=nodes - 1)
        yield RANK_OUTSIDE.finding(_NODE_RANK, title, job.quotes(_NODE_RANK, _NODES), advice=advice)
    elif (job.count("RANK") or 0) >= (job.count("WORLD_SIZE") or 2**62):
        title = tr(
            "{rank} is outside a job of {world_size}",
            rank=job.variables["RANK"],
            world_size=job.variables["WORLD_SIZE"],
        )
        yield RANK_OUTSIDE.finding("RANK", title, job.quotes("RANK", "WORLD_SIZE"))


def _processes(job: Job, node: Node) -> Iterator[Finding]:
    gpus, wanted = visible_gpu_count(job, node), job.count(_PER_NODE)
    # A worker may narrow its own view down to one GPU.
    if gpus and wanted and wanted > gpus and not job.get("LOCAL_RANK"):
        title = tr("{variable}, but the job sees {gpus}", variable=job.variables[_PER_NODE], gpus=count(gpus, "GPU"))
        yield TOO_MANY.finding(_PER_NODE, title, job.quotes(_PER_NODE, "CUDA_VISIBLE_DEVICES"))


def _agreement(job: Job) -> Iterator[Finding]:
    def differ(first: str, second: str) -> Finding:
        title = tr("{first} does not fit {second}", first=job.variables[first], second=job.variables[second])
        return DISAGREE.finding(first, title, job.quotes(first, second, _PER_NODE))

    def from_environment(*names: str) -> bool:
        """Whether the environment sets these values. torchrun's options override it, and in a worker already have."""
        return all((each := job.known(name)) and not each.flag for name in names) and not job.get("LOCAL_RANK")

    nodes, per_node, world = job.count(_NODES), job.count(_PER_NODE), job.count("WORLD_SIZE")
    # Kubeflow counts `auto` as one process a node, and its older releases count the nodes alone.
    misfit = nodes and world and (world not in (nodes, nodes * per_node) if per_node else world % nodes)
    if misfit and from_environment(_NODES, "WORLD_SIZE"):
        yield differ("WORLD_SIZE", _NODES)
    if from_environment("MASTER_PORT", "PET_MASTER_PORT") and job.count("MASTER_PORT") != job.count("PET_MASTER_PORT"):
        yield differ("MASTER_PORT", "PET_MASTER_PORT")
    if from_environment("RANK", _NODE_RANK) and world == nodes and job.count("RANK") != job.count(_NODE_RANK):
        yield differ("RANK", _NODE_RANK)


def _master(job: Job) -> Iterator[Finding]:
    fewest = (job.value(_NODES) or "0").partition(":")[0]
    rank = job.count(_NODE_RANK)
    # Node 0 can reach itself at any address.
    if int(fewest) < 2 or rank == 0:
        return
    variable = job.get("PET_RDZV_ENDPOINT") or job.get("PET_MASTER_ADDR") or job.get("MASTER_ADDR")
    if variable and is_loopback(re.sub(r"(?<=[^:]):[0-9]+$", "", variable.value or "")):
        title = tr("{variable} in a job of {fewest} nodes", variable=variable, fewest=fewest)
        severity: Severity | None = None if rank else "warning"
        yield LOCAL_MASTER.finding(variable.name, title, [variable.quote, *job.quotes(_NODES)], severity=severity)


PROBE = job_probe("pytorch", "PyTorch's launcher", check, (INVALID, RANK_OUTSIDE, TOO_MANY, DISAGREE, LOCAL_MASTER))
