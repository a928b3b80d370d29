"""Reads launch scripts, pasted commands and `printenv` output. A script is never run."""

import re
from itertools import takewhile

from nodetriage.base.language import translatable
from nodetriage.base.patterns import lazy
from nodetriage.facts.document import Document
from nodetriage.facts.job import Job, Variable
from nodetriage.facts.log_time import STAMPED
from nodetriage.facts.node import Node
from nodetriage.knowledge.variables import nccl_names
from nodetriage.parse.job import nccl_conf
from nodetriage.parse.job.arguments import Argument
from nodetriage.parse.logs.reader import KERNEL_LINE
from nodetriage.parse.parser import Parser
from nodetriage.parse.structured import MANIFEST

MARKER = lazy(
    r"(?i:\bN[CL]{2,4}_\w+)(=|[\"']\])|\b(NVIDIA|CUDA|NV_CUDA|PET|MASTER|OMPI_MCA|GLOO|FI|TORCH|HCCL|ASCEND)"
    r"_\w+(=|[\"']\])|\b(RANK|RANK_TABLE_FILE|WORLD_SIZE|TF_CONFIG|NVARCH|MOFED_VERSION|TENSORBOARD_LOG_PATH)="
    r"|^[ \t]*(ENV \w+ |setenv \w+ |source |\. )|runtime.env.json|^[ \t]*#!.*sh\b|CCL_\w+:="
    r"|docker|podman|nerdctl|torchrun|torch\.distributed\.(run|launch)|mpirun|mpiexec|ulimit -"
)
_SHEBANG = lazy(r"\s*#!.*sh\b|\s*#SBATCH ")
_SLURM_NODES = lazy(r"\s(?:--nodes[= ]|-N ?)\s*(?:\d{1,6}-)?(\d{1,6})(?:\s|$)")


def is_telling(job: Job) -> bool:
    return bool(set(job.variables) - {"LD_LIBRARY_PATH"} or job.mpirun or job.unexported or job.memlock)


def jobs_of_command(document: Document, job: Job, command: list[Argument]) -> list[Job]:
    """Return the jobs that a container's command starts."""
    from nodetriage.parse.job.scope import Scope
    from nodetriage.parse.job.shell import Shell

    shell = Shell(document)
    shell.start(Scope(job), command)
    return shell.launches.jobs() or [job]


def jobs_of_lines(
    document: Document, lines: list[str], offset: int = 0, is_script: bool = False, files: tuple[Document, ...] = ()
) -> list[Job]:
    """Return the jobs in these lines. `files` are the files that the script may `source`."""
    from nodetriage.parse.job.launchers import slurm_options
    from nodetriage.parse.job.scope import Scope
    from nodetriage.parse.job.shell import Shell
    from nodetriage.parse.job.shell_words import Scanner

    is_whole = bool(_SHEBANG.match(next((line for line in lines if line.strip()), "")))
    scanner = Scanner(lines, offset, is_script or is_whole)
    shell, scope = Shell(document, files), Scope(job := Job(document.source, "file", document.quote(offset)))
    # Only in a whole script does a plain assignment stay in the shell.
    scope.exports_all = not is_whole
    # sbatch reads its options down to the first command.
    head = takewhile(lambda line: line.strip()[:1] in ("", "#"), lines) if is_whole else lines
    options = [(offset + at, line) for at, line in enumerate(head) if line.lstrip().startswith("#SBATCH ")]
    for index, line in options:
        words = re.sub(r"""["']|\s#.*""", "", line.strip()).split()
        slurm_options([Argument(word, document.quote(index)) for word in words if "$" not in word], job)
    scope.known.update(Scope(job).known)
    as_printed = not (scanner.is_script or any(re.match(r"\s*export\s", line) for line in scanner.lines))
    shell.read(scope, scanner, as_printed)
    shell.start_kept_commands(scope)
    # A script's settings after a launch do not affect it, but a paste's lines are in no order.
    job.is_launch = is_whole and bool(shell.launches.count)
    jobs = shell.launches.jobs(job)
    text = "\n".join([*lines, *(line for each in files if each.source in shell.sourced for line in each.lines)])
    local = [Variable(name, None, quote) for name, quote in scope.local.items() if name.startswith("NCCL_")]
    # A name that NCCL does not know is the script's own variable, and so is a name that the script uses later.
    jobs[0].unexported = [
        each for each in local if each.name in nccl_names() and not re.search(rf"\b{each.name}\b(?!=)", text)
    ]
    nodes = [int(found[1]) for _, line in options if (found := _SLURM_NODES.search(line))]
    for each in jobs:
        each.includes, each.is_recipe = tuple(shell.sourced), is_whole
        each.nodes_asked = nodes[-1] if nodes else None
    return [*(each for each in jobs if is_telling(each) or local), *shell.launches.containers]


def _is_the_kernels(line: str) -> bool:
    """Whether this is a kernel log line, which may have been pasted above a script."""
    return bool(STAMPED.match(line) and KERNEL_LINE.search(line, 0, 160))


def _parse(document: Document, node: Node) -> bool:
    is_read = "job-recipe" in node.kinds.get(document.observation.key, ())
    is_manifest = any(document.matches(MANIFEST)) and not _SHEBANG.match(document.lines[0])
    if is_read or is_manifest or nccl_conf.is_whole_file(document):
        return False
    in_conf = {index for block in nccl_conf.blocks(document) for index in block}
    lines = ["" if index in in_conf or _is_the_kernels(line) else line for index, line in enumerate(document.lines)]
    jobs = jobs_of_lines(document, lines, files=tuple(each for each in node.documents.values() if each.pasted))
    node.jobs += jobs
    return bool(jobs)


SCRIPT = Parser(
    "job-settings",
    _parse,
    marker=MARKER.pattern,
    title=translatable("printenv, a launch script, a `docker run` line"),
    words=(
        "NCCL_",
        "FI_PROVIDER=",
        "PET_N",
        "WORLD_SIZE=",
        "export ",
        "NVIDIA_",
        "ENV ",
        "mpiexec ",
        "podman run",
        "HCCL_",
        "VISIBLE_DEVICES=",
        "MASTER_ADDR=",
        "TF_CONFIG=",
        "docker run",
        "torchrun ",
        "mpirun ",
    ),
)
