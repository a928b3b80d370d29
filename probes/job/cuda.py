"""Do the image's CUDA, and the libcuda that the job finds, fit the driver?"""

import re
from collections.abc import Iterator

from nodetriage.base.language import tr
from nodetriage.base.text import Version, dotted, version_of
from nodetriage.diagnose.finding import Code, Finding, Severity
from nodetriage.diagnose.probe import Result, Skipped
from nodetriage.facts.job import Job
from nodetriage.facts.node import Node
from nodetriage.knowledge.cuda import cuda_table, newest_cuda
from nodetriage.probes.job.scope import job_probe

_COMPAT, _PATH = "NV_CUDA_COMPAT_PACKAGE", "LD_LIBRARY_PATH"
_MACHINES = {"x86_64": "x86_64", "sbsa": "aarch64", "aarch64": "aarch64", "arm64": "aarch64", "ppc64le": "ppc64le"}

TOO_NEW = Code(
    name="cuda-newer-than-driver",
    summary="The job's CUDA is newer than the driver",
    explanation="A newer minor version runs, except for PTX that is compiled at run time. A newer major version needs "
    "the compat package, which works on data-centre GPUs only.",
    advice="Upgrade the driver, or use an image with an older CUDA.",
    source="CUDA Compatibility guide",
    severity="critical",
    owner="job-config",
)
WRONG_LIBCUDA = Code(
    name="libcuda-wrong",
    summary="The job finds a libcuda that cannot work with this driver",
    explanation="One that is older than the kernel driver gives error 803. A newer one gives error 804 outside "
    "data-centre GPUs, and the toolkit's stub gives error 34.",
    advice="Take its folder out of LD_LIBRARY_PATH and /etc/ld.so.conf.d, so that the driver's own is found.",
    source="CUDA Compatibility guide; cuda.h; vllm-project/vllm pull 34821",
    severity="critical",
    owner="job-config",
)
INCONSISTENT = Code(
    name="image-variables-disagree",
    summary="The variables that describe the image disagree with each other or with the node",
    explanation="They are set when the image is built. It was made for another machine, or they were overridden.",
    advice="Use an image built for this node, and leave these variables as the image sets them.",
    source="NVIDIA's CUDA images",
    severity="warning",
    owner="job-config",
)


def check(job: Job, node: Node) -> Iterator[Result]:
    driver, library = version_of(node.driver.version), job.libraries.get("libcuda.so.1")
    if not (job.variables.keys() & {"CUDA_VERSION", "NVARCH", _PATH} or (library and library.path and driver)):
        yield Skipped(tr("the job's CUDA version is not known"))
    yield from _description(job, node)
    yield from _libcuda(job, driver, node) if library else _library_path(job, driver, node)
    if driver and (cuda := version_of(job.value("CUDA_VERSION"))):
        yield from _toolkit(job, cuda[:2], driver, node)


def _is_consumer(node: Node) -> bool:
    return any(gpu.model and gpu.model.consumer for gpu in node.gpus)


def _description(job: Job, node: Node) -> Iterator[Finding]:
    cuda = version_of(job.value("CUDA_VERSION"))
    for name in ("NV_CUDA_CUDART_VERSION", _COMPAT):
        own = version_of((job.value(name) or "").removeprefix("cuda-compat-").replace("-", "."))
        if cuda and own and len(cuda) > 1 and own[:2] != cuda[:2]:
            title = tr(
                "{variable} does not match {cuda}", variable=job.variables[name], cuda=job.variables["CUDA_VERSION"]
            )
            # Images that add a toolkit to another image keep the old variables, and work.
            yield INCONSISTENT.finding(name, title, job.quotes(name, "CUDA_VERSION"), severity="info")
    in_driver = re.search(r"x86_64|aarch64|ppc64le", node.driver.quote.text if node.driver.quote else "")
    machine, built_for = in_driver[0] if in_driver else job.machine, job.known("NVARCH")
    if built_for and machine and _MACHINES.get(built_for.value or "", machine) != machine:
        yield INCONSISTENT.finding(
            "NVARCH",
            tr("{built_for}, but the node is {machine}", built_for=built_for, machine=machine),
            [built_for.quote, node.driver.quote],
        )


def _toolkit(job: Job, cuda: Version, driver: Version, node: Node) -> Iterator[Finding]:
    offered = newest_cuda(driver)
    if offered is None or cuda <= offered:
        return
    library, floor = job.libraries.get("libcuda.so.1"), cuda_table().floors.get(cuda[0])
    title = tr(
        "CUDA {cuda} is newer than the {offered} that driver {driver} offers",
        cuda=dotted(cuda),
        offered=dotted(offered),
        driver=dotted(driver),
    )
    evidence = [*job.quotes("CUDA_VERSION", _COMPAT), node.driver.quote]
    if library and library.version:
        has_compat = library.version > driver
    else:
        has_compat = job.get(_COMPAT) is not None or "compat" in (job.value(_PATH) or "")
    if floor and driver >= (version_of(floor) or ()):
        harmless = tr("Both have the same major version, so it runs.")
    elif has_compat and not _is_consumer(node):
        harmless = tr("The image's compat package makes up for that, if it supports this driver branch.")
    else:
        # The image's toolkit need not be the one in use: wheels bring their own.
        advice = (
            tr(
                "Upgrade the driver to {floor} or later, or use an image with CUDA {offered}.",
                floor=floor,
                offered=offered[0],
            )
            if floor
            else None
        )
        severity: Severity | None = "warning" if job.kind == "process" else None
        yield TOO_NEW.finding("CUDA_VERSION", title, evidence, advice=advice, severity=severity)
        return
    yield TOO_NEW.finding(
        "CUDA_VERSION",
        title,
        evidence,
        detail=harmless,
        advice=tr("No action is needed."),
        needs_no_action=True,
        severity="info",
    )


def _libcuda(job: Job, driver: Version | None, node: Node) -> Iterator[Finding]:
    library = job.libraries["libcuda.so.1"]
    if library.path and "/stubs/" in library.path:
        what = tr("the toolkit's stub")
    elif not (driver and library.version) or library.version == driver:
        return
    elif library.version < driver:
        what = tr("older than driver {driver}", driver=dotted(driver))
    elif _is_consumer(node):
        what = tr("newer than driver {driver}, on a GPU without forward compatibility", driver=dotted(driver))
    else:
        return
    if library.loaded:
        title = tr("The job has loaded {path}, which is {what}", path=library.path, what=what)
    else:
        title = tr("The job finds {path}, which is {what}", path=library.path, what=what)
    yield WRONG_LIBCUDA.finding("libcuda", title, [library.quote, node.driver.quote, *job.quotes(_PATH)])


def _library_path(job: Job, driver: Version | None, node: Node) -> Iterator[Finding]:
    """Check the library path by folder names, as the files are unknown. NGC's compat/lib exists only where needed."""
    severity: Severity
    for folder in (job.value(_PATH) or "").split(":"):
        in_name = re.search(r"cuda-(\d+\.\d+)/", folder)
        cuda = version_of(in_name[1] if in_name else job.value("CUDA_VERSION"))
        offered = newest_cuda(driver) if driver else None
        if re.search(r"cuda.*/stubs/?$", folder):
            what, severity = tr("whose libcuda is a stub"), "info"
        elif not (re.search(r"/compat/?$", folder) and cuda and offered):
            continue
        elif cuda[:2] < offered:
            what, severity = (
                tr("whose libcuda for CUDA {cuda} is older than the driver's", cuda=dotted(cuda[:2])),
                "warning",
            )
        elif cuda[:2] > offered and _is_consumer(node):
            what, severity = tr("whose newer libcuda does not work on these GPUs"), "warning"
        else:
            continue
        evidence = [*job.quotes(_PATH), node.driver.quote]
        yield WRONG_LIBCUDA.finding(
            "libcuda",
            tr("{path} holds {folder}, {what}", path=_PATH, folder=folder, what=what),
            evidence,
            severity=severity,
        )


PROBE = job_probe("cuda", "The job's CUDA and libcuda", check, (TOO_NEW, WRONG_LIBCUDA, INCONSISTENT))
