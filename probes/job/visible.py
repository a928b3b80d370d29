"""Do the lists of visible GPUs and of driver capabilities name things that exist?"""

import re
from collections.abc import Iterator

from nodetriage.base.language import tr
from nodetriage.base.patterns import lazy
from nodetriage.base.text import count, series
from nodetriage.diagnose.finding import Code, Finding, Severity
from nodetriage.diagnose.probe import Result, Skipped
from nodetriage.facts.job import Job, Variable
from nodetriage.facts.node import Node
from nodetriage.probes.job.scope import gpu_count, is_distributed, job_probe, node_gpu_count

_CUDA, _RUNTIME, _CAPABILITIES = "CUDA_VISIBLE_DEVICES", "NVIDIA_VISIBLE_DEVICES", "NVIDIA_DRIVER_CAPABILITIES"
_KNOWN_CAPABILITIES = ("all", "none", "compute", "compat32", "graphics", "utility", "video", "display", "ngx")
_DEVICE = lazy(r"[0-9]{1,4}|(GPU|MIG)-[\w/-]+")
# Also a MIG instance by index, a CDI name, and the device plugin's mount point.
_RUNTIME_DEVICE = lazy(rf"{_DEVICE.pattern}|all|none|void|[0-9]+:[0-9]+|[\w.-]+/[\w.-]+=\S+|/\S+")

BAD_LIST = Code(
    name="visible-devices-invalid",
    summary="A list of visible GPUs names one that is not there",
    explanation="CUDA ignores the list from the first bad entry on, and its indices count only the container's own "
    "GPUs. The container runtime refuses to start.",
    advice="List the indices or UUIDs that `nvidia-smi -L` shows, each once, separated by plain commas.",
    source="CUDA programming guide; NVIDIA/nvidia-container-toolkit",
    severity="critical",
    owner="job-config",
)
NO_GPU = Code(
    name="job-sees-no-gpu",
    summary="A setting hides every GPU from the job",
    explanation="The job finds no CUDA device, and fails or runs on the CPU.",
    advice="Unset the variable, or list the GPUs, unless the job is meant for the CPU.",
    source="CUDA programming guide; NVIDIA/nvidia-container-toolkit",
    severity="warning",
    owner="job-config",
)
BAD_CAPABILITIES = Code(
    name="driver-capabilities-invalid",
    summary="NVIDIA_DRIVER_CAPABILITIES is misspelt, or lacks what a job needs",
    explanation="An unknown capability keeps the container from starting. Without compute it has no CUDA, and without "
    "utility no NVML, which NCCL needs.",
    advice="Set NVIDIA_DRIVER_CAPABILITIES=compute,utility, with a plain comma.",
    source="NVIDIA/nvidia-container-toolkit, capabilities.go",
    severity="critical",
    owner="job-config",
)


def check(job: Job, node: Node) -> Iterator[Result]:
    if not job.variables.keys() & {_CUDA, _RUNTIME, _CAPABILITIES}:
        yield Skipped(tr("no list of visible GPUs or of driver capabilities is set"))
    if (variable := job.variables.get(_CUDA)) and variable.value is not None:
        if variable.value.strip() in ("", "-1", "NoDevFiles"):
            yield _hidden(variable, job, node)
        else:
            yield from _entries(variable, _DEVICE, gpu_count(job, node), node)
    for option in variable.candidates if variable else ():
        if (option.value or "").strip() not in ("-1", "NoDevFiles", "all"):
            yield from _entries(option, _DEVICE, None, node)
    # Inside a running container, the runtime's own variable no longer has any effect.
    if (variable := job.known(_RUNTIME)) and job.kind != "process":
        described = job.container and not job.container.gpus
        # This is the usual way to keep a CPU-only pod off the node's GPUs.
        if job.container and job.container.engine == "kubernetes":
            described = described and any(name.startswith("NCCL_") for name in job.variables)
        if variable.value in ("none", "void") and described:
            yield _hidden(variable, job, node)
        yield from _entries(
            variable, _RUNTIME_DEVICE, node_gpu_count(node) if job.container or job.complete else None, node
        )
    if variable := job.known(_CAPABILITIES):
        yield from _capabilities(variable, job, node)


def _hidden(variable: Variable, job: Job, node: Node) -> Finding:
    severity: Severity | None = None if is_distributed(job, node) else "info"
    return NO_GPU.finding(
        variable.name, tr("{variable} hides every GPU", variable=variable), [variable.quote], severity=severity
    )


def _entries(variable: Variable, valid: re.Pattern[str], gpus: int | None, node: Node) -> Iterator[Finding]:
    entries = [entry.strip() for entry in (variable.value or "").split(",") if entry.strip()]
    uuids = [gpu.uuid or "" for gpu in node.gpus]
    all_listed = len(uuids) == node_gpu_count(node) and all(uuids)
    # A container numbers its GPUs from 0, whichever the host gave it.
    by_host_index = variable.name == _RUNTIME and node.host.in_container
    for entry in entries:
        if not valid.fullmatch(entry):
            what = tr("holds `{entry}`, which is not an index or UUID", entry=entry) + (
                "" if entry.isascii() else tr(": use a plain comma")
            )
        elif entry.isdecimal() and gpus is not None and int(entry) >= gpus and not by_host_index:
            what = tr(
                "names GPU {entry}, but the job has {gpus}, numbered from 0", entry=entry, gpus=count(gpus, "GPU")
            )
        elif entry.startswith("GPU-") and all_listed and not any(uuid.startswith(entry) for uuid in uuids):
            what = tr("names {entry}, which is not on this node", entry=entry)
        elif variable.name == _CUDA and entries.count(entry) > 1:
            what = tr("names GPU {entry} twice", entry=entry)
        else:
            continue
        yield BAD_LIST.finding(variable.name, f"{variable.name} {what}", [variable.quote])
        return


def _capabilities(variable: Variable, job: Job, node: Node) -> Iterator[Finding]:
    listed = [entry.strip() for entry in (variable.value or "").split(",") if entry.strip()]
    if unknown := [entry for entry in listed if entry not in _KNOWN_CAPABILITIES]:
        why = "" if unknown[0].isascii() else tr(": it is written with a full-width comma, or another such character")
        yield BAD_CAPABILITIES.finding(
            variable.name,
            tr("{variable} holds the unknown `{unknown}`{why}", variable=variable.name, unknown=unknown[0], why=why),
            [variable.quote],
        )
    elif "all" not in listed and (lacking := [name for name in ("compute", "utility") if name not in listed]):
        is_fault = "compute" in lacking or is_distributed(job, node)
        title = tr("{variable} lacks {lacking}", variable=variable, lacking=series(lacking))
        yield BAD_CAPABILITIES.finding(
            variable.name, title, [variable.quote], severity="warning" if is_fault else "info"
        )


PROBE = job_probe("visible", "Visible GPUs and capabilities", check, (BAD_LIST, NO_GPU, BAD_CAPABILITIES))
