"""Has an AMD GPU had ECC errors, and does it have bad memory pages?"""

from collections.abc import Iterator

from nodetriage.base.language import tr, translatable
from nodetriage.base.text import count, series
from nodetriage.diagnose.finding import Code, Finding
from nodetriage.diagnose.probe import Probe, Result
from nodetriage.facts.amd import AmdGpu
from nodetriage.facts.node import Node
from nodetriage.facts.vendors.amd import SOURCE, view
from nodetriage.probes.amd.absence import nothing_to_judge

_RDC = "ROCm Data Center Tool, its memory health check"
_BLOCKS = {
    "UMC": translatable("its memory (UMC)"),
    "XGMI_WAFL": translatable("its XGMI links (XGMI_WAFL)"),
    "PCIE_BIF": translatable("its PCIe port (PCIE_BIF)"),
}
_ANY_BLOCK = translatable("its {block} block")

UNCORRECTABLE = Code(
    name="amd-ecc-uncorrectable",
    summary="An AMD GPU has counted an uncorrectable error",
    explanation="Data was lost, and the job that used it has failed or computed a wrong result. The driver retires a "
    "bad page of memory, but an error in another block may return.",
    advice="Drain the node, save `amd-smi metric --ecc-blocks` and `amd-smi bad-pages`, and power-cycle it. If the "
    "same GPU fails again, have it replaced (RMA).",
    source=_RDC,
    severity="critical",
    owner="node-hardware",
    drain=True,
    fix="reboot",
    breaks=("gpu.memory",),
    suspects=("gpu.worn", "gpu.memory"),
)
WORN = Code(
    name="amd-bad-pages-limit",
    summary="An AMD GPU has retired the maximum number of memory pages",
    explanation="Beyond this limit the driver may refuse to start the GPU. The list is kept on the board, so a reboot "
    "does not clear it.",
    advice="Drain the node, and have the GPU replaced (RMA).",
    source=f"{_RDC}; Linux, amdgpu_ras_eeprom.c",
    severity="critical",
    owner="node-hardware",
    drain=True,
    fix="rma",
    breaks=("gpu.worn",),
)
PENDING = Code(
    name="amd-bad-pages-pending",
    summary="An AMD GPU has bad pages of memory that are not retired yet",
    explanation="A job can still be given such a page, and then fails. The driver takes it out of use when it next "
    "starts the GPU.",
    advice="Reboot the node when its jobs have ended. If the pages stay in this state, have the GPU replaced (RMA).",
    source=f"{_RDC}; Linux, amdgpu_ras.c",
    severity="warning",
    owner="node-hardware",
    fix="reboot",
    suspects=("gpu.worn", "gpu.memory"),
)
CORRECTED = Code(
    name="amd-ecc-corrected",
    summary="An AMD GPU has corrected errors, or has retired bad pages",
    explanation="ECC repaired the corrected errors. No job has read the data that a deferred error affects, and a "
    "retired page is never used again.",
    advice="No action is needed unless the numbers keep growing. Compare `amd-smi metric --ecc` a day later.",
    needs_no_action=True,
    source=f"{_RDC}, which passes these",
    severity="info",
    owner="node-hardware",
)


def check(node: Node) -> Iterator[Result]:
    read = [gpu for gpu in node.amd.gpus if gpu.pages or gpu.readings.has("ecc_uncorrectable", "memory_unrepairable")]
    if not read:
        yield nothing_to_judge(node, tr("ECC counters"), "amd-smi metric --ecc")
    for gpu in read:
        yield from list(_faults(gpu, node)) or _harmless(gpu)


def _faults(gpu: AmdGpu, node: Node) -> Iterator[Finding]:
    readings, label, names = gpu.readings, gpu.label, list(filter(None, (gpu.label, gpu.bus_id)))
    retired, limit = gpu.pages.get("retired", []), readings.number("pages_retired_limit")
    if (exceeded := readings.raised("memory_unrepairable")) or (limit and len(retired) >= limit):
        numbers = (
            tr(": {number}, against a limit of {limit:.0f}", number=len(retired), limit=limit)
            if retired and limit
            else ""
        )
        yield WORN.finding(
            label,
            tr("{gpu} has retired the maximum number of memory pages{numbers}", gpu=label, numbers=numbers),
            [*exceeded, *readings.evidence("pages_retired_limit"), *retired[-1:]],
            detail=tr("The part: {part}.", part=view(gpu, node).part),
            devices=names,
        )
    if errors := int(readings.number("ecc_uncorrectable") or 0):
        blocks = series(tr(_BLOCKS.get(block, _ANY_BLOCK), block=block) for block in gpu.failed_blocks if block)
        counted = count(errors, "uncorrectable error")
        if blocks:
            title = tr("{gpu} has counted {errors} in {blocks}", gpu=label, errors=counted, blocks=blocks)
        else:
            title = tr("{gpu} has counted {errors}", gpu=label, errors=counted)
        evidence = [*readings.evidence("ecc_uncorrectable"), *gpu.failed_blocks.values()]
        yield UNCORRECTABLE.finding(label, title, evidence, devices=names)
    if waiting := [*gpu.pages.get("pending", []), *gpu.pages.get("un_res", [])]:
        title = tr(
            "{gpu} has {pages} of memory that the driver has not retired",
            gpu=label,
            pages=count(len(waiting), "bad page"),
        )
        yield PENDING.finding(label, title, waiting[:4], devices=names)


def _harmless(gpu: AmdGpu) -> Iterator[Finding]:
    readings, retired = gpu.readings, gpu.pages.get("retired", [])
    corrected, deferred = int(readings.number("ecc_correctable") or 0), int(readings.number("ecc_deferred") or 0)
    numbers = (
        (corrected, count(corrected, "corrected error"), readings.evidence("ecc_correctable")),
        (deferred, count(deferred, "deferred error"), readings.evidence("ecc_deferred")),
        (len(retired), count(len(retired), "retired page"), retired[:2]),
    )
    if found := {words: quotes for number, words, quotes in numbers if number}:
        evidence = [quote for quotes in found.values() for quote in quotes]
        yield CORRECTED.finding(
            gpu.label, tr("{gpu} has {counts}, and no job is harmed", gpu=gpu.label, counts=series(found)), evidence
        )


PROBE = Probe("amd.memory", "AMD ECC and bad pages", check, (WORN, UNCORRECTABLE, PENDING, CORRECTED), (SOURCE,))
