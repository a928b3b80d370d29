"""GPU memory: uncorrectable errors, repairs that wait for a reset, and the criteria for a replacement."""

from collections.abc import Iterator

from nodetriage.base.language import tr, translatable
from nodetriage.base.text import count, series
from nodetriage.diagnose.finding import Code, Finding
from nodetriage.diagnose.probe import Probe, Result
from nodetriage.facts.document import Quote
from nodetriage.facts.gpu import Gpu
from nodetriage.facts.node import Node
from nodetriage.facts.readings import Flag, Metric
from nodetriage.probes.absence import without_readings

_POLICY = "NVIDIA's GPU memory error management guide and RMA policy"
_PENDING: tuple[Flag, ...] = ("rows_pending", "pages_pending", "channel_repair_pending", "tpc_repair_pending")
_METRICS: tuple[Metric, ...] = (
    *_PENDING,
    "ecc_uncorrectable",
    "ecc_uncorrectable_lifetime",
    "ecc_correctable",
    "rows_failed",
    "rows_remapped",
    "sram_threshold_exceeded",
    "pages_retired_double",
    "pages_retired_single",
    "inforom_corrupt",
)
_BEYOND_REPAIR: dict[Flag, str] = {
    "rows_failed": translatable("row remapping has failed"),
    "sram_threshold_exceeded": translatable("its SRAM errors have passed the threshold"),
    "memory_unrepairable": translatable("its memory cannot be repaired"),
}

RMA = Code(
    name="gpu-rma-criteria",
    summary="A GPU's memory meets the criteria for a replacement",
    explanation="The flag is permanent: no reset or reboot clears it, and further errors cannot be repaired.",
    advice="Keep the node drained. Run the vendor's field diagnostics and ask for a replacement (RMA); the guide "
    "writes the ticket.",
    source=f"{_POLICY}; NVIDIA/DCGM",
    severity="critical",
    owner="node-hardware",
    drain=True,
    fix="rma",
)
UNCORRECTABLE = Code(
    name="gpu-ecc-uncorrectable",
    summary="A GPU has had uncorrectable memory errors since its last reset",
    explanation="Data was lost and the program that held it has failed. The faulty memory stays in use until a reset.",
    advice="Drain the node and reset the GPU. If errors happen again, have the GPU examined.",
    source=_POLICY,
    severity="critical",
    owner="node-hardware",
    drain=True,
    fix="gpu-reset",
)
REPAIR_PENDING = Code(
    name="gpu-memory-repair-pending",
    summary="A repair of GPU memory waits for a reset",
    explanation="The driver has marked a bad row, page or channel, and takes it out of use at the next reset. Until "
    "then, the error is contained.",
    advice="Let running jobs end, then reset the GPU.",
    source=f"{_POLICY}; nvml.h",
    severity="warning",
    owner="node-hardware",
    drain=True,
    fix="gpu-reset",
)
MANY_CORRECTED = Code(
    name="gpu-ecc-many-corrected",
    summary="A GPU corrects millions of memory errors",
    explanation="No data was lost, but correcting at this rate slows the GPU and often comes before an uncorrectable "
    "error.",
    advice="Reset the GPU when it is free, so that weak rows are remapped. If the count climbs again, report it to "
    "the vendor.",
    source="Azure/azurehpc-health-checks",
    severity="warning",
    owner="node-hardware",
    fix="gpu-reset",
)
HISTORY = Code(
    name="gpu-memory-history",
    summary="Past memory errors that have been repaired",
    explanation="Lifetime counts and remapped rows are normal on GPUs in service, and a count alone is not a reason "
    "for a replacement.",
    advice="No action is needed.",
    needs_no_action=True,
    source=f"{_POLICY}; public nvidia-smi output of cloud GPUs",
    severity="info",
    owner="node-hardware",
)
INFOROM = Code(
    name="gpu-inforom-corrupt",
    summary="A GPU's infoROM is corrupt",
    explanation="The infoROM keeps the record of bad memory. While it is corrupt, repairs and error counts cannot be "
    "trusted.",
    advice="Power-cycle the node. If the warning stays, ask the vendor to reflash or replace the GPU.",
    source="nvidia-smi manual, exit code 14; nvml.h",
    severity="warning",
    owner="node-hardware",
    fix="rma",
)


def check(node: Node) -> Iterator[Result]:
    yield from without_readings(node, _METRICS, "ECC")
    repaired = []
    for gpu in node.gpus:
        faults = list(_faults(gpu, node))
        yield from faults
        if not faults and _scars(gpu):
            repaired.append(gpu)
    if repaired:
        title = tr("{gpus}: past memory errors, with no repair pending", gpus=series(gpu.label for gpu in repaired))
        yield HISTORY.finding("GPUs", title, [quote for gpu in repaired for quote in _scars(gpu)][:4])


def _scars(gpu: Gpu) -> list[Quote]:
    readings = gpu.readings
    counts = ("ecc_uncorrectable_lifetime", "rows_remapped", "pages_retired_double", "pages_retired_single")
    return [readings.quotes[name] for name in counts if readings.values.get(name)]


def _why_replace(gpu: Gpu, node: Node) -> tuple[list[str], list[Quote]]:
    readings = gpu.readings
    reasons = [tr(reason) for flag, reason in _BEYOND_REPAIR.items() if readings.flag(flag)]
    evidence = readings.raised(*_BEYOND_REPAIR)
    pages = (readings.number("pages_retired_single") or 0) + (readings.number("pages_retired_double") or 0)
    if pages >= node.profile.threshold("retired_pages"):
        reasons.append(tr("{pages:g} pages are retired", pages=pages))
        evidence += readings.evidence("pages_retired_single", "pages_retired_double")
    if (rows := readings.number("rows_remapped") or 0) >= node.profile.threshold("remapped_rows"):
        reasons.append(tr("{rows:g} rows are remapped", rows=rows))
        evidence += readings.evidence("rows_remapped")
    return reasons, evidence


def _faults(gpu: Gpu, node: Node) -> Iterator[Finding]:
    readings, label = gpu.readings, gpu.label
    reasons, evidence = _why_replace(gpu, node)
    if reasons:
        yield RMA.finding(
            label,
            tr("{gpu} meets the RMA criteria: {reasons}", gpu=label, reasons=series(reasons)),
            evidence,
            detail=tr("The part: {part}.", part=node.part(gpu)),
        )
    if errors := readings.number("ecc_uncorrectable"):
        title = tr(
            "{gpu} has had {errors} since its last reset",
            gpu=label,
            errors=count(int(errors), "uncorrectable ECC error"),
        )
        yield UNCORRECTABLE.finding(label, title, readings.evidence("ecc_uncorrectable"))
    if pending := readings.raised(*_PENDING):
        if readings.flag("rows_pending"):
            title = tr("{gpu} has a row remap pending, which needs a reset", gpu=label)
        elif readings.flag("pages_pending"):
            title = tr("{gpu} has a page retirement pending, which needs a reset", gpu=label)
        else:
            title = tr("{gpu} has a repair pending, which needs a reset", gpu=label)
        yield REPAIR_PENDING.finding(label, title, [*pending, *_scars(gpu)])
    if (corrected := readings.number("ecc_correctable") or 0) >= node.profile.threshold("correctable_ecc"):
        yield MANY_CORRECTED.finding(
            label,
            tr("{gpu} has corrected {number} ECC errors since its last reset", gpu=label, number=int(corrected)),
            readings.evidence("ecc_correctable"),
        )
    if corrupt := readings.raised("inforom_corrupt"):
        yield INFOROM.finding(
            label,
            tr("The infoROM of {gpu} is corrupt", gpu=label),
            corrupt,
            detail=tr("The part: {part}.", part=node.part(gpu)),
        )


PROBE = Probe(
    "gpu.memory", "GPU memory", check, (RMA, UNCORRECTABLE, REPAIR_PENDING, MANY_CORRECTED, HISTORY, INFOROM), ("gpu",)
)
