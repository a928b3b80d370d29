"""Does this node meet an image's NVIDIA_REQUIRE_ conditions? Source: NVIDIA/libnvidia-container, dsl.c"""

import operator
import re
from collections.abc import Iterator
from itertools import product

from nodetriage.base.language import tr
from nodetriage.base.patterns import lazy
from nodetriage.base.text import Version, dotted, version_of
from nodetriage.diagnose.finding import Code, Severity
from nodetriage.diagnose.probe import Result, Skipped, Unreadable
from nodetriage.facts.gpu import Gpu
from nodetriage.facts.job import Job, Variable
from nodetriage.facts.node import Node
from nodetriage.knowledge.cuda import cuda_table, newest_cuda
from nodetriage.probes.job.scope import job_probe

_OPERATORS = {
    "=": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_CONDITION = lazy(r"(cuda|driver|arch)(!=|<=|>=|=|<|>)([0-9][0-9.]*)|(brand)(!=|=)(.+)", re.IGNORECASE)
# The driver's brand is not in the product's name and has changed between drivers, so these are all the possible brands.
_BRANDS = (
    ("GeForce", ("geforce", "geforcertx")),
    ("TITAN", ("titan", "titanrtx")),
    ("GRID|-\\d+[ABCQ]$", ("grid", "vapps", "vpc", "vcs", "vws", "cloudgaming")),
    ("Quadro|RTX", ("quadro", "quadrortx", "nvidiartx")),
    ("", ("tesla", "nvidia")),
)

UNMET = Code(
    name="image-requirement-unmet",
    summary="The node does not meet the image's NVIDIA_REQUIRE_CUDA",
    explanation="The NVIDIA container runtime refuses to start the image, with `unsatisfied condition`.",
    advice="Upgrade the driver, or use an image with an older CUDA. Within one major CUDA version, "
    "NVIDIA_DISABLE_REQUIRE=1 often works too.",
    source="NVIDIA/libnvidia-container, dsl.c",
    severity="critical",
    owner="job-config",
)
MALFORMED = Code(
    name="image-requirement-invalid",
    summary="An NVIDIA_REQUIRE_ variable cannot be read",
    explanation="The NVIDIA container runtime stops at a condition that it cannot read, with `invalid expression`.",
    advice="Write conditions such as cuda>=12.4 or brand=tesla, with commas for AND and spaces for OR.",
    source="NVIDIA/libnvidia-container, dsl.c",
    severity="warning",
    owner="job-config",
)

Condition = tuple[str, str, str]


def check(job: Job, node: Node) -> Iterator[Result]:
    required = [each for name, each in job.variables.items() if name.startswith("NVIDIA_REQUIRE_") and each.value]
    if not required or (job.value("NVIDIA_DISABLE_REQUIRE") or "").lower() in ("1", "t", "true"):
        yield Skipped(tr("no NVIDIA_REQUIRE_ variable applies"))
        return
    for variable in required:
        yield from _judge(variable, job, node)


def _judge(variable: Variable, job: Job, node: Node) -> Iterator[Result]:
    terms = [[text for text in term.split(",") if text] for term in (variable.value or "").split()]
    if odd := [text for term in terms for text in term if not _CONDITION.fullmatch(text)]:
        yield MALFORMED.finding(
            variable.name,
            tr("{variable} holds `{odd}`, which is not a condition", variable=variable.name, odd=odd[0]),
            [variable.quote],
        )
        return
    if (driver := version_of(node.driver.version)) is None:
        yield Skipped(tr("the driver's version was not given"))
        return
    conditions = [[_split(text) for text in term] for term in terms]
    outcomes = {
        any(all(_holds(condition, world) for condition in term) for term in conditions)
        for world in _possible_nodes(driver, node)
    }
    if outcomes == {False}:
        cuda = newest_cuda(driver)
        offered = (
            tr("driver {driver} offers CUDA {cuda}", driver=dotted(driver), cuda=dotted(cuda))
            if cuda
            else tr("driver {driver}", driver=dotted(driver))
        )
        title = tr(
            "{variable} asks for {terms}, but {offered}",
            variable=variable.name,
            terms=",".join(terms[0]),
            offered=offered,
        )
        # A running process has evidently passed the runtime's check.
        severity: Severity | None = "info" if job.kind == "process" else None
        yield UNMET.finding(variable.name, title, [variable.quote, node.driver.quote], severity=severity)
    elif False in outcomes and not any(gpu.name for gpu in node.gpus):
        yield Unreadable(tr("{variable} depends on the GPU's model, which was not given", variable=variable.name))


def _split(text: str) -> Condition:
    found = _CONDITION.fullmatch(text)
    assert found
    key, sign, value = filter(None, found.groups())
    return key.lower(), sign, value.lower()


def _padded(version: Version | None) -> Version:
    return (*(version or ()), 0, 0, 0, 0, 0)[:5]


def _holds(condition: Condition, world: dict[str, str]) -> bool:
    key, sign, value = condition
    if key == "brand":
        return bool(_OPERATORS[sign](world[key], value))
    return bool(_OPERATORS[sign](_padded(version_of(world[key])), _padded(version_of(value))))


def _brands(gpu: Gpu) -> tuple[str, ...]:
    return next(brands for pattern, brands in _BRANDS if re.search(pattern, gpu.name or ""))


def _possible_nodes(driver: Version, node: Node) -> Iterator[dict[str, str]]:
    """Yield every combination of values that this node could have. A condition fails only if it fails for all."""
    table, named = cuda_table(), [gpu for gpu in node.gpus if gpu.name]
    newest = newest_cuda(driver)
    cudas = [dotted(newest)] if newest else [table.branches[max(table.branches)], "99"]
    brands = {brand for gpu in named for brand in _brands(gpu)} or {b for _, listed in _BRANDS for b in listed}
    archs = {arch for gpu in named for arch in table.capabilities.get(gpu.generation or "", ["0", "99"])} or {"0", "99"}
    for cuda, brand, arch in product(cudas, brands, archs):
        yield {"driver": dotted(driver), "cuda": cuda, "brand": brand, "arch": arch}


PROBE = job_probe("requirement", "The image's requirements", check, (UNMET, MALFORMED))
