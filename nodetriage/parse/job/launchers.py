"""The options of torchrun, accelerate, mpirun and srun, and of the programs that only start another."""

import re
from collections.abc import Iterator, Mapping

from nodetriage.base.patterns import lazy
from nodetriage.facts.job import HostLine, Job, MpiRun
from nodetriage.parse.job.arguments import Argument, options, set_variable
from nodetriage.parse.job.choices import UNKNOWN

_TORCH_MODULES = ("torch.distributed.run", "torch.distributed.launch")
_TORCH_SWITCH = lazy(r"-m|--(module|standalone|no.python|run.path|use.env)")
# accelerate passes these options to torchrun. Source: huggingface/accelerate, utils/launch.py
_OF_ACCELERATE = {"num_machines": "PET_NNODES", "machine_rank": "PET_NODE_RANK", "main_process_port": "PET_MASTER_PORT"}
_MPI_SWITCH = lazy(
    r"-[qvd]|--?(allow-run-as-root|oversubscribe|tag-output|timestamp-output|report-bindings|display-[\w-]+|verbose"
    r"|quiet|use-hwthread-cpus|nooversubscribe|pernode|merge-stderr-to-stdout|enable-recovery|genvall|nolocal)"
)
_WRAPPERS = ("sudo", "env", "exec", "nohup", "time", "setsid", "command")
# These have too many options to list, so the command that they start is recognised by its name.
_STARTERS = (
    *("srun", "sbatch", "salloc", "timeout", "numactl", "taskset", "stdbuf", "nice", "nsys", "rocprof", "uv", "conda"),
    *("singularity", "apptainer", "enroot", "shifter", "docker", "podman", "kubectl", "ssh", "pdsh", "ray", "xargs"),
)
_STARTED = lazy(r"(?:.*/)?(?:torchrun|accelerate|python[\d.]*|(?:ba)?sh|env|mpirun|mpiexec|srun|docker)")
_MPI_OWN = r"-x|--?(mca|np|n|host|H|hostfile|bind-to|map-by|genv|allow-run-as-root)"
_JSON_PAIR = lazy(r'''"(\w+)"\s*:\s*"([^"]*)"''')
_OVERRIDE = lazy(r"\+{0,2}(?:\w+\.)*env_vars\.([A-Z]\w*)=(?!null$)(.*)")  # a configuration override of Ray or NeMo
_HYDRA_OPTIONS = ("ppn", "perhost", "genv", "genvall", "f")  # options of MPICH and Intel MPI, whose hosts have no slots
_TWO_VALUES = ("mca", "gmca", "prtemca", "genv", "env")


def read(program: str, arguments: list[Argument], job: Job, known: Mapping[str, str]) -> list[Argument]:
    """Adds what a launcher's options say to the job, and returns the command that it starts."""
    texts = [argument.text for argument in arguments]
    if program in _WRAPPERS or re.match(r"\w+=", texts[0]):
        return _wrapped(arguments[program in _WRAPPERS :], job)
    for argument in arguments:
        if found := _OVERRIDE.fullmatch(argument.text):
            set_variable(job, found[1], UNKNOWN if "$" in found[2] else found[2].strip("\"'"), argument.quote)
    if program == "torchrun":
        _torchrun(arguments[1:], job)
    elif program.startswith("python") and (module := next((text for text in texts if text in _TORCH_MODULES), None)):
        _torchrun(arguments[texts.index(module) + 1 :], job)
    elif [program, *texts[1:2]] == ["accelerate", "launch"] or "accelerate.commands.launch" in texts[:4]:
        _accelerate(arguments, job)
    elif program in ("mpirun", "mpiexec", "orterun") and len(texts) > 1 and texts[1].startswith(("-", UNKNOWN)):
        return _mpirun(arguments, job, known)
    elif program in _STARTERS or program[:1] == UNKNOWN or _wraps(program, texts):
        start = next((at for at, text in enumerate(texts) if at and _STARTED.fullmatch(text)), len(texts))
        _environment_options(program, arguments[:start], job)
        if start == len(texts) and (module := next((text for text in texts if text in _TORCH_MODULES), None)):
            _torchrun(arguments[texts.index(module) + 1 :], job)  # the Python before it may be an unknown variable
        return arguments[start:]
    return []


def _wraps(program: str, texts: list[str]) -> bool:
    """Whether this is a site's own wrapper. Unlike a word of prose, its name has an underscore, a dot or a dash."""
    starts_ranks = any(text in ("torchrun", *_TORCH_MODULES) for text in texts)
    return "--" in texts or (starts_ranks and bool(re.fullmatch(r"\w+[_.-][\w.-]*\w", program)))


def script_in(program: str, arguments: list[Argument]) -> Argument | None:
    """Return the script that is passed to another shell, as in `bash -o pipefail -ec STRING`."""
    texts = [argument.text for argument in arguments]
    if program == "eval" and texts[1:]:
        return Argument(" ".join(texts[1:]), arguments[1].quote)
    if program in ("ssh", "pdsh") and " " in texts[-1] and texts[-2:-1] != ["-c"]:
        return arguments[-1]
    for at, text in enumerate(texts[1:-1], 1) if program in ("bash", "sh", "zsh") else ():
        if re.fullmatch(r"-[a-z]*c[a-z]*", text):
            return arguments[at + 2 if texts[at + 1] == "--" and texts[at + 2 :] else at + 1]
        if not (text.startswith("-") or re.fullmatch(r"-[a-z]*o", texts[at - 1])):
            break
    return None


def _valued(arguments: list[Argument], *names: str) -> Iterator[Argument]:
    """Yield the values of these options, wherever they appear."""
    for argument, following in zip(arguments, [*arguments[1:], None], strict=False):
        name, equals, value = argument.text.partition("=")
        if name in names and (given := Argument(value, argument.quote) if equals else following):
            yield given


def slurm_options(arguments: list[Argument], job: Job) -> None:
    for listed in _valued(arguments, "--export"):
        for name, value in re.findall(r"""(?:^|,)(\w+)=("[^"]*"|'[^']*'|[^,]*)""", listed.text):
            set_variable(job, name, value.strip("\"'"), listed.quote)


def _environment_options(program: str, arguments: list[Argument], job: Job) -> None:
    if program in ("srun", "sbatch", "salloc"):
        slurm_options(arguments, job)
    elif program == "ray":
        for given in _valued(arguments, "--runtime-env-json"):
            for name, value in _JSON_PAIR.findall(given.text):
                set_variable(job, name, UNKNOWN if "$" in value else value, given.quote)
    else:
        for given in _valued(arguments, "-e", "--env"):
            if found := re.fullmatch(r"(\w+)=([^=]*|=[^=]*)", given.text):
                set_variable(job, found[1], found[2], given.quote)


def _wrapped(rest: list[Argument], job: Job) -> list[Argument]:
    for flag, value in options(rest, lambda name: name not in ("-u", "--unset", "--user", "-g", "-C")):
        if flag in ("-u", "--unset"):
            job.variables.pop(value.text, None)
    while rest and (found := re.fullmatch(r"(\w+)=(.*)", rest[0].text, re.DOTALL)):
        set_variable(job, found[1], found[2], rest.pop(0).quote)
    return rest


def _torchrun(arguments: list[Argument], job: Job) -> None:
    """Read torchrun's options. Each overrides the PET_ variable of the same name."""
    for flag, value in options(arguments, lambda name: bool(_TORCH_SWITCH.fullmatch(name))):
        set_variable(job, "PET_" + flag.lstrip("-").replace("-", "_").upper(), value.text, value.quote, flag)


def _accelerate(arguments: list[Argument], job: Job) -> None:
    for option, name in _OF_ACCELERATE.items():
        for value in _valued(arguments, f"--{option}", f"--{option.replace('_', '-')}"):
            set_variable(job, name, value.text, value.quote, f"--{option}")


def _mpirun(arguments: list[Argument], job: Job, known: Mapping[str, str]) -> list[Argument]:
    run, rest = MpiRun(arguments[0].quote), arguments[1:]
    slots_unknown = False
    for flag, value in options(rest, lambda name: bool(_MPI_SWITCH.fullmatch(name)), _MPI_OWN):
        name = flag.lstrip("-")
        # Beside a hostfile, --host only picks from it.
        slots_unknown |= name in (*_HYDRA_OPTIONS, "hostfile", "machinefile", UNKNOWN)
        slots_unknown |= name in ("H", "host") and UNKNOWN in value.text
        if name in ("env", "genv") and "=" in value.text:  # as Cray's mpiexec takes it
            set_variable(job, *value.text.partition("=")[::2], value.quote)
        elif name in _TWO_VALUES and rest:
            second = rest.pop(0)
            set_variable(job, value.text if "env" in name else f"OMPI_MCA_{value.text}", second.text, second.quote)
        elif name == "x":
            variable, equals, text = value.text.partition("=")
            if equals or variable not in job.variables:
                set_variable(job, variable, text if equals else known.get(variable, UNKNOWN), value.quote)
        elif name in ("n", "np", "c"):
            run.processes, run.quote = int(value.text) if re.fullmatch(r"[0-9]{1,9}", value.text) else None, value.quote
        elif name in ("H", "host") and UNKNOWN not in value.text:
            hosts = (entry.partition(":") for entry in value.text.split(","))
            added = [HostLine(host, int(n) if n.isdecimal() else 1, value.quote) for host, _, n in hosts]
            run.hosts = [*(run.hosts or ()), *added]
        run.oversubscribe |= "oversubscribe" in f"{name} {value.text}".lower().replace("nooversubscribe", "")
    run.hosts = None if slots_unknown else run.hosts
    job.mpirun = run
    return rest
