"""Joins what several inputs say about a job. Inputs that contradict each other stay separate jobs."""

from nodetriage.facts.job import LIVE_CONF, Job, Variable
from nodetriage.facts.node import Node, fill

_SINGLE = (
    "memlock",
    "stack",
    "shm",
    "ipc_lock",
    "container",
    "mpirun",
    "hostfile",
    "nodes",
    "nodes_asked",
    "nccl_version",
)
_OF_THE_HOST = ("machine", "docker_runtimes")


def join_jobs(node: Node) -> None:
    # A file that a script reads with `source` is a part of that script, unless each reads the other.
    included = {source for job in node.jobs if job.name not in job.includes for source in job.includes}
    parts = [*(job for job in node.jobs if job.kind != "file" or job.name not in included), *_logged(node)]
    live = next((part for part in parts if part.kind in ("shell", "process")), None)
    given = [part for part in parts if part is not live and not part.quote.source.startswith(LIVE_CONF)]
    # A login shell is not the job that a file describes.
    replaced = live if live and live.kind == "shell" and given else None
    jobs: list[Job] = []
    for part in sorted((part for part in parts if part is not replaced), key=_precedence):
        only_fills = part.kind in ("nccl.conf", "log")
        fitting = [job for job in jobs if only_fills or not _contradict(job, part)]
        for job in fitting:
            if not (replaced and job.container and part.quote.source.startswith(LIVE_CONF)):
                _absorb(job, part)
        jobs += [] if fitting else [part]
    for job in jobs if replaced else ():
        fill(job, **{name: getattr(replaced, name) for name in _OF_THE_HOST})
        if replaced and not job.has_own_network:
            fill(job, interfaces=replaced.interfaces)
    node.jobs = jobs


def _precedence(part: Job) -> tuple[int, bool]:
    """Order the parts by precedence. NCCL reads the user's nccl.conf before the system's."""
    order = ("process", "shell", "file", "log", "nccl.conf").index(part.kind)
    return order, part.name.endswith("/etc/nccl.conf")


def _logged(node: Node) -> list[Job]:
    return [
        Job(
            log.quote.source,
            "log",
            log.quote,
            {name: Variable(name, value, quote) for name, (value, quote) in log.settings.items()},
            nodes=log.nodes,
            nccl_version=log.version,
            rdma_in_use=log.rdma_connection,
        )
        for log in node.runs.nccl_logs
    ]


def _contradict(job: Job, part: Job) -> bool:
    if (job.container and part.container) or (job.hostfile and part.hostfile):
        return True
    if job.is_launch and part.is_launch and job.quote.source == part.quote.source:
        return True
    shared = job.variables.keys() & part.variables.keys()
    return any(len({job.variables[name].value, part.variables[name].value} - {None}) > 1 for name in shared)


def _absorb(job: Job, part: Job) -> None:
    for name, variable in part.variables.items():
        if name not in job.variables or (job.variables[name].value is None and part.kind != "nccl.conf"):
            job.variables[name] = variable
    job.unexported = [*job.unexported, *part.unexported]
    job.ignored_lines = [*job.ignored_lines, *part.ignored_lines]
    # What was measured in a container beats what its description implies.
    measured = {name: value for name in ("memlock", "stack", "shm") if (value := getattr(part, name))}
    for name, value in measured.items() if job.container and job.kind == "file" else ():
        setattr(job, name, value)
    fill(job, rdma_in_use=part.rdma_in_use, **{name: getattr(part, name) for name in _SINGLE})
