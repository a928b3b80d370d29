"""The different jobs that one script starts."""

from collections.abc import Hashable

from nodetriage.base.errors import MalformedError
from nodetriage.base.language import tr
from nodetriage.facts.job import Job

_MAX_LAUNCHES = 500


class Launches:
    def __init__(self) -> None:
        self.containers: list[Job] = []
        self.count = 0
        self._started: dict[Hashable, Job] = {}
        self._taken: set[Hashable] = set()

    def add(self, job: Job, shell: Job | None) -> None:
        """Add a launch, unless it has only its shell's settings, or a command inside it already used its settings."""
        if shell and (_settings(job) == _settings(shell) or self.has_taken(job)):
            return
        job.is_launch = True
        self.count += 1
        self._started.setdefault(_settings(job), job)
        self._taken |= {_settings(shell)} if shell else set()
        if len(self._started) + len(self.containers) > _MAX_LAUNCHES:
            raise MalformedError(
                tr("it starts more than the limit of {max_launches} different jobs", max_launches=_MAX_LAUNCHES)
            )

    def has_taken(self, shell: Job) -> bool:
        return _settings(shell) in self._taken

    def jobs(self, shell: Job | None = None) -> list[Job]:
        """Return the launched jobs, and the shell's own settings if no launch has used them."""
        started = list(self._started.values())
        # Hiding the GPUs from one step, while other steps use them, is intended.
        started = [job for job in started if not _is_cpu_step(job)] or started
        return [*started, shell] if shell and not self.has_taken(shell) else started


def _settings(job: Job) -> Hashable:
    values = frozenset((name, each.value, each.values) for name, each in job.variables.items())
    run = job.mpirun and (job.mpirun.processes, *((line.host, line.slots) for line in job.mpirun.hosts or ()))
    return values, job.memlock, job.stack, run


def _is_cpu_step(job: Job) -> bool:
    visible = job.variables.get("CUDA_VISIBLE_DEVICES")
    has_launcher = job.mpirun or any(each.flag for each in job.variables.values())
    return visible is not None and visible.value in ("", "-1") and not has_launcher
