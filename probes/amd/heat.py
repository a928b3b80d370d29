"""Is an Instinct slowed by heat? The GPU's own limits are used if it reports them."""

from collections.abc import Iterator

from nodetriage.base.language import tr, translatable
from nodetriage.diagnose.finding import Code, Finding
from nodetriage.diagnose.probe import Probe, Result
from nodetriage.facts.amd import AmdGpu
from nodetriage.facts.node import Node
from nodetriage.facts.readings import Number
from nodetriage.facts.vendors.amd import SOURCE
from nodetriage.probes.amd.absence import nothing_to_judge

_SENSORS: tuple[tuple[str, Number, Number], ...] = (
    (translatable("{gpu} is at {degrees:g} C, against a limit of {limit:g}"), "temperature", "temperature_slowdown"),
    (
        translatable("The memory of {gpu} is at {degrees:g} C, against a limit of {limit:g}"),
        "memory_temperature",
        "memory_temperature_limit",
    ),
    (
        translatable("The edge of {gpu} is at {degrees:g} C, against a limit of {limit:g}"),
        "edge_temperature",
        "edge_temperature_limit",
    ),
)

HOT = Code(
    name="amd-gpu-hot",
    summary="An AMD GPU or its memory is at its temperature limit",
    explanation="At that temperature the firmware lowers the clocks, and a job runs at the pace of its slowest GPU. A "
    "few degrees more shut the GPU down.",
    advice="Check the fans, the airflow or coolant, and the inlet temperature. If one GPU alone is hot, have its heat "
    "sink examined.",
    source="the GPU's own limits, from `amd-smi static --limit`",
    severity="warning",
    owner="node-hardware",
    breaks=("speed.clocks",),
)
HELD_BACK = Code(
    name="amd-gpu-prochot",
    summary="The platform is slowing an AMD GPU (PROCHOT)",
    explanation="The board or the chassis asserts this signal because of heat or a lack of power, and the GPU then "
    "runs at a fraction of its clock.",
    advice="Check the power supplies and the cooling in the BMC's log.",
    source="amd-smi, its violation status",
    severity="warning",
    owner="node-hardware",
    breaks=("speed.clocks",),
)


def check(node: Node) -> Iterator[Result]:
    """Check for heat and platform throttling. Running at the power limit is normal for a busy Instinct."""
    gpus = [gpu for gpu in node.amd.gpus if not gpu.is_desktop]
    gpus = [gpu for gpu in gpus if gpu.readings.has("temperature", "hw_thermal_slowdown", "hw_slowdown")]
    if not gpus:
        yield nothing_to_judge(node, tr("temperature"), "amd-smi metric")
    for gpu in gpus:
        if finding := _too_hot(gpu, node):
            yield finding
        elif raised := gpu.readings.raised("hw_slowdown"):
            yield HELD_BACK.finding(gpu.label, tr("The platform is slowing {gpu} (PROCHOT)", gpu=gpu.label), raised)


def _too_hot(gpu: AmdGpu, node: Node) -> Finding | None:
    readings, label = gpu.readings, gpu.label
    usual = node.profile.threshold("instinct_temperature" if gpu.is_instinct else "amd_temperature")
    for wording, sensor, own_limit in _SENSORS:
        degrees, limit = readings.number(sensor), readings.number(own_limit) or usual
        if degrees and degrees >= limit:
            title = tr(wording, gpu=label, degrees=degrees, limit=limit)
            return HOT.finding(label, title, readings.evidence(sensor, own_limit))
    if raised := readings.raised("hw_thermal_slowdown"):
        return HOT.finding(
            label, tr("{gpu} is being slowed because of heat", gpu=label), [*raised, *readings.evidence("temperature")]
        )
    return None


PROBE = Probe("amd.heat", "Heat of AMD GPUs", check, (HOT, HELD_BACK), (SOURCE,))
