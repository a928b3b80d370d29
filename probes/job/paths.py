"""Can the job use the files and folders that its variables name?"""

from collections.abc import Iterator

from nodetriage.base.language import tr, translatable
from nodetriage.diagnose.finding import Code
from nodetriage.diagnose.probe import Result, Skipped
from nodetriage.facts.job import Job
from nodetriage.facts.node import Node
from nodetriage.knowledge.variables import meanings
from nodetriage.probes.job.scope import job_probe

_LOGS = "TENSORBOARD_LOG_PATH"
_TROUBLE = {
    "missing": translatable("does not exist"),
    "read-only": translatable("cannot be written"),
    "not executable": translatable("is not executable"),
}

UNUSABLE = Code(
    name="job-path-unusable",
    summary="A file or folder that the job names is missing or cannot be used",
    explanation="It was looked up as the job's user, inside the job's container.",
    advice="Create or mount it, give the job's user access, or correct the path.",
    source="Open MPI's and NCCL's manuals; a training platform's manual",
    severity="warning",
    owner="job-config",
)


def check(job: Job, node: Node) -> Iterator[Result]:
    container, logs = job.container, job.known(_LOGS)
    mounts = (
        [path for path in container.volumes if f"{logs.value}/".startswith(f"{path}/")] if container and logs else []
    )
    if container and logs and mounts and not container.volumes[max(mounts, key=len)]:
        title = tr("{logs} is on a read-only volume", logs=logs)
        yield UNUSABLE.finding(_LOGS, title, [logs.quote], detail=tr(meanings()[_LOGS].means))
    elif not (job.paths or mounts):
        yield Skipped(tr("no path that the job names could be looked up"))
    for name, (state, quote) in job.paths.items():
        if state in _TROUBLE and (variable := job.get(name)):
            meaning = meanings().get(name)
            lacks_folder = name == "NCCL_DEBUG_FILE" and state == "missing"
            what = tr("is in a folder that does not exist") if lacks_folder else tr(_TROUBLE[state])
            yield UNUSABLE.finding(
                name,
                f"{variable} {what}",
                [variable.quote, quote],
                detail=tr(meaning.means) if meaning else "",
                severity="critical" if name.startswith("OMPI_") else None,
            )


PROBE = job_probe("paths", "The job's files and folders", check, (UNUSABLE,))
