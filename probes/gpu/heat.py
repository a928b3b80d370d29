"""Is a GPU slowed by heat or by its power supply? The card's own limits are used if it reports them."""

from collections.abc import Iterator

from nodetriage.base.language import tr, translatable
from nodetriage.base.text import series
from nodetriage.diagnose.finding import Code, Finding
from nodetriage.diagnose.probe import Probe, Result
from nodetriage.facts.document import Quote
from nodetriage.facts.gpu import Gpu
from nodetriage.facts.node import Node
from nodetriage.facts.readings import Metric
from nodetriage.probes.absence import without_readings

_REASONS = "nvml.h, nvmlClocksEventReasons"
_COOLING = (
    "Check the fans, the airflow or coolant, and the inlet temperature. If one GPU alone is hot, have its heat sink "
    "examined."
)
_SENSORS: dict[Metric, str] = {
    "fan": translatable("fan speed"),
    "temperature": translatable("temperature"),
    "power_draw": translatable("power draw"),
    "pstate": translatable("performance state"),
}
# Idle GPUs can raise the software thermal flag while cold, so it counts only this near a limit. Our own margin.
_NEAR_LIMIT = 20

POWER_BRAKE = Code(
    name="gpu-power-brake",
    summary="The power brake is slowing a GPU",
    explanation="The chassis applies the power brake when a power supply has failed or is overloaded. The brake cuts "
    "the GPU's clocks to half or less.",
    advice="Check the power supplies and their feeds in the BMC's log. If they are fine, power-cycle the node.",
    source=_REASONS,
    severity="critical",
    owner="node-hardware",
    drain=True,
)
THERMAL_SLOWDOWN = Code(
    name="gpu-thermal-slowdown",
    summary="A GPU's hardware is slowing it to prevent overheating",
    explanation="It has reached its slowdown temperature, and runs at half its clock or less. The next step is a "
    "shutdown.",
    advice=_COOLING,
    source=_REASONS,
    severity="critical",
    owner="node-hardware",
    drain=True,
)
HW_SLOWDOWN = Code(
    name="gpu-hw-slowdown",
    summary="A GPU's hardware is slowing it, without naming heat or the power brake",
    explanation="A surge in power draw causes this. A change of clocks can also cause it briefly.",
    advice="Check again. If it stays, check the card's power cables and the power supply.",
    source=_REASONS,
    severity="warning",
    owner="node-hardware",
)
HOT = Code(
    name="gpu-hot",
    summary="A GPU or its memory is at its temperature limit",
    explanation="At that temperature the driver lowers the clocks, and a job runs at the pace of its slowest GPU.",
    advice=_COOLING,
    source=f"{_REASONS}; the card's own limits; gpumedic for cards that tell none",
    severity="warning",
    owner="node-hardware",
)
SENSOR = Code(
    name="gpu-sensor-error",
    summary="A GPU's sensors answer with an error (ERR!)",
    explanation="One such reading can mean a failed fan. When several readings fail, the GPU's firmware has usually "
    "stopped answering.",
    advice="Look for Xids in `dmesg`, and check that the fan turns. Then power-cycle the node.",
    source="public nvidia-smi output",
    severity="warning",
    owner="node-hardware",
)


def check(node: Node) -> Iterator[Result]:
    metrics: tuple[Metric, ...] = (
        "temperature",
        "temperature_margin",
        "hw_slowdown",
        "hw_power_brake",
        "hw_thermal_slowdown",
        "sw_thermal_slowdown",
        "fan",
    )
    yield from without_readings(node, metrics, tr("temperature"))
    braked = [gpu for gpu in node.gpus if gpu.readings.flag("hw_power_brake")]
    if braked:
        labels = [gpu.label for gpu in braked]
        title = (
            tr("The power brake is slowing every GPU")
            if len(braked) == len(node.gpus) > 1
            else tr("The power brake is slowing {gpus}", gpus=series(labels))
        )
        yield POWER_BRAKE.finding(
            ",".join(labels), title, [gpu.readings.quotes["hw_power_brake"] for gpu in braked], devices=labels
        )
    for gpu in node.gpus:
        yield from _one_gpu(gpu, node)


def _one_gpu(gpu: Gpu, node: Node) -> Iterator[Finding]:
    readings, label = gpu.readings, gpu.label
    degrees = readings.number("temperature")
    at = "" if degrees is None else tr(" at {degrees:g} C", degrees=degrees)
    if flags := readings.raised("hw_thermal_slowdown"):
        yield THERMAL_SLOWDOWN.finding(
            label,
            tr("{gpu} is in hardware thermal slowdown{at}", gpu=label, at=at),
            [*flags, *readings.evidence("temperature")],
        )
    elif heat := _too_hot(gpu, node):
        yield HOT.finding(label, *heat)
    if (flags := readings.raised("hw_slowdown")) and not readings.raised("hw_thermal_slowdown", "hw_power_brake"):
        yield HW_SLOWDOWN.finding(label, tr("{gpu} is in hardware slowdown{at}", gpu=label, at=at), flags)
    if failed := [name for metric, name in _SENSORS.items() if readings.failed(metric)]:
        several = len(failed) > 2
        only_power = failed == ["power draw"]
        yield SENSOR.finding(
            label,
            tr("{gpu} cannot report its {readings}", gpu=label, readings=series(map(tr, failed))),
            readings.failed(*_SENSORS),
            # On healthy GPUs, the power reading alone sometimes fails.
            explanation=tr("That does not affect jobs while the other sensors answer.") if only_power else None,
            advice=tr("No action is needed. If other readings fail too, check the node again.") if only_power else None,
            needs_no_action=only_power,
            severity="critical" if several else "info" if only_power else None,
            drain=several,
            fix="reboot" if several else None,
        )


def _limit(gpu: Gpu, node: Node) -> float | None:
    """Return the temperature limit, or None if the card reports a margin. Our default applies if it reports neither."""
    own, slowdown = gpu.readings.number("temperature_limit") or 0, gpu.readings.number("temperature_slowdown") or 0
    if own > 0:
        return min(own, slowdown) if slowdown > 0 else own
    if gpu.readings.has("temperature_margin"):
        return None
    threshold = node.profile.threshold
    return slowdown - threshold("slowdown_margin") if slowdown > 0 else threshold("temperature")


def _too_hot(gpu: Gpu, node: Node) -> tuple[str, list[Quote]] | None:
    readings = gpu.readings
    degrees, margin = readings.number("temperature"), readings.number("temperature_margin")
    memory, memory_limit = readings.number("memory_temperature"), readings.number("memory_temperature_limit")
    limit = _limit(gpu, node)
    evidence = readings.evidence("temperature", "temperature_margin", "temperature_limit", "temperature_slowdown")
    if memory and memory_limit and memory >= memory_limit > 0:
        title = tr(
            "{gpu} has its memory at {memory:g} C, against a limit of {memory_limit:g}",
            gpu=gpu.label,
            memory=memory,
            memory_limit=memory_limit,
        )
        return title, readings.evidence("memory_temperature", "memory_temperature_limit")
    left = [
        each for each in (margin, None if degrees is None or limit is None else limit - degrees) if each is not None
    ]
    if left and min(left) <= 0:
        if degrees is None:
            return tr("{gpu} is at its temperature limit", gpu=gpu.label), evidence
        return tr("{gpu} is at its temperature limit, at {degrees:g} C", gpu=gpu.label, degrees=degrees), evidence
    hot_memory = memory is not None and memory >= (memory_limit or node.profile.threshold("temperature")) - _NEAR_LIMIT
    if (flags := readings.raised("sw_thermal_slowdown")) and (not left or min(left) <= _NEAR_LIMIT or hot_memory):
        return tr("{gpu} is being slowed by the driver because of heat", gpu=gpu.label), [*flags, *evidence]
    return None


PROBE = Probe("gpu.heat", "Heat and power", check, (POWER_BRAKE, THERMAL_SLOWDOWN, HW_SLOWDOWN, HOT, SENSOR), ("gpu",))
