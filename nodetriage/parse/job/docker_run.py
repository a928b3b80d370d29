"""The options of `docker run`, which podman and nerdctl share."""

import re
from collections.abc import Mapping

from nodetriage.base.patterns import lazy
from nodetriage.facts.document import Quote
from nodetriage.facts.job import ALL_GPUS, DEFAULT_SHM, UNLIMITED, Amount, Container, Job
from nodetriage.parse.job.arguments import Argument, byte_count, options, set_variable
from nodetriage.parse.job.choices import UNKNOWN, without_choices

_ENGINES = ("docker", "podman", "nerdctl", "nvidia-docker")
_SWITCH = lazy(
    r"-[itdPq]+|-[evpuwm][^-=].*|--(rm|privileged|init|detach|interactive|tty|read-only|publish-all|no-healthcheck"
    r"|oom-kill-disable|sig-proxy|quiet|replace|use-api-socket|disable-content-trust)"
)
_OWN = r"-[evw]|-it|--(env|volume|mount|gpus|net|network|ipc|shm-size|ulimit|cap-add|privileged|rm|name|runtime)"
RDMA_FOLDER = "/dev/infiniband"


def new_container(name: str, quote: Quote) -> tuple[Job, Container]:
    """Make a job and its container with Docker's defaults."""
    container = Container("docker", quote, host_network=False, gpus=0, rdma_devices=False)
    return Job(name, "file", quote, shm=Amount(DEFAULT_SHM, quote), ipc_lock=False, container=container), container


def read(program: str, arguments: list[Argument], known: Mapping[str, str]) -> tuple[Job, list[Argument]] | None:
    """Read a `docker run` command into a job, and return the command that runs in the container too."""
    rest = arguments[2:] if [argument.text for argument in arguments[1:2]] == ["container"] else arguments[1:]
    if program not in _ENGINES or not rest or rest.pop(0).text not in ("run", "create"):
        return None
    job, container = new_container(arguments[0].quote.source, arguments[0].quote)
    container.gpu_runtime = program == "nvidia-docker" or None
    more_options = False
    for name, value in options(rest, lambda name: bool(_SWITCH.fullmatch(name)), _OWN):
        more_options |= name == UNKNOWN
        if name in ("-e", "--env"):
            variable, equals, text = value.text.partition("=")
            set_variable(job, variable, text if equals else known.get(variable, UNKNOWN), value.quote)
        else:
            apply_option(job, container, name, value.text, value.quote)
    if not rest or UNKNOWN in rest[0].text:
        # The line is cut short, or a variable may hold further options: nothing is known to be missing.
        more_options |= not rest or any(
            argument.text.startswith("-") or UNKNOWN in argument.text for argument in rest[1:2]
        )
    if more_options:
        forget_defaults(job)
    # Of several unknown words before a command, the last is the image.
    while rest[2:] and rest[0].text == rest[1].text == UNKNOWN and not rest[2].text.startswith("-"):
        rest.pop(0)
    container.image = without_choices(rest[0].text).replace(UNKNOWN, "") if rest else ""
    container.command = rest[1].text if len(rest) > 1 else ""
    return job, rest[1:]


def forget_defaults(job: Job) -> None:
    """Mark Docker's defaults as unknown, because missing settings may be given elsewhere."""
    if not (container := job.container):
        return
    job.ipc_lock = job.ipc_lock or None
    job.shm = None if job.shm and job.shm.bytes == DEFAULT_SHM else job.shm
    container.host_network = container.host_network or None
    container.rdma_devices = container.rdma_devices or None
    container.gpus = container.gpus or None


def apply_option(job: Job, container: Container, name: str, text: str, quote: Quote) -> None:
    match name:
        case "--privileged" if text != "false":
            container.privileged, container.rdma_devices, job.ipc_lock = quote, True, True
        case "--cap-add" if re.search(r"IPC_LOCK|\bALL\b", text.upper()):
            job.ipc_lock = True
        case "--net" | "--network":
            container.host_network = text == "host" or (False if text in ("bridge", "default", "none") else None)
        case "--ipc" if text not in ("", "private", "shareable"):
            job.shm = None
        case "--shm-size" if job.shm:
            job.shm = Amount(size, quote) if (size := byte_count(text)) else None
        case "--ulimit":
            _limit(job, text, quote)
        case "--runtime":
            container.gpu_runtime = container.gpu_runtime or "nvidia" in text
        case "--gpus":
            container.gpus, container.gpu_runtime = _gpu_count(text), True
        case "--device" if "nvidia" in text:
            container.gpus, container.gpu_runtime = ALL_GPUS if text.endswith("=all") else None, True
        case "--device" | "--device-cgroup-rule" if RDMA_FOLDER in text or " 231:" in text:
            container.rdma_devices = True
        case "--device" if re.search(r"/dev/(kfd|davinci)", text):  # AMD's and Ascend's need no NVIDIA runtime
            container.gpus = container.gpus or None
        case "--device" if UNKNOWN in text:
            container.rdma_devices = container.rdma_devices or None
        case "-v" | "--volume" | "--mount" | "--tmpfs":
            _volume(job, container, text, quote)


def _gpu_count(text: str) -> int | None:
    text = text.strip("\"'").removeprefix("count=")
    if text.startswith("device=") and UNKNOWN not in text:
        return ALL_GPUS if "=all" in text else len([part for part in text[7:].split(",") if "=" not in part])
    return ALL_GPUS if text.startswith("all") else int(text) if re.fullmatch(r"[0-9]{1,4}", text) else None


def _limit(job: Job, text: str, quote: Quote) -> None:
    if found := re.match(r"(memlock|stack)=(-1|unlimited|[0-9]{1,20})(:|$)", text):
        setattr(job, found[1], Amount(int(found[2]) if found[2].isdecimal() else UNLIMITED, quote))


def _volume(job: Job, container: Container, text: str, quote: Quote) -> None:
    named = re.search(r"(?:^|,)(?:target|dst|destination)=([^,]+)", text)
    paths = [part for part in text.split(":") if part.startswith("/")]
    target = (named[1] if named else paths[-1] if paths else "").rstrip("/")
    container.volumes[target] = not re.search(r"[:,](ro|readonly(=true)?)(,|$)", text)
    if target in ("/dev/shm", "/dev"):
        job.shm = None
    if target.startswith(RDMA_FOLDER):
        container.rdma_mount = quote
