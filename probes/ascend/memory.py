"""ECC errors in an Ascend chip's memory."""

from collections.abc import Iterator

from nodetriage.base.language import tr
from nodetriage.base.text import count
from nodetriage.diagnose.finding import Code
from nodetriage.diagnose.probe import Probe, Result, Skipped
from nodetriage.facts.document import Quote
from nodetriage.facts.node import Node
from nodetriage.facts.npu import EccReport, label_of
from nodetriage.probes.absence import not_here
from nodetriage.probes.ascend.wording import chip_name

UNCORRECTABLE = Code(
    name="npu-ecc-uncorrectable",
    summary="An Ascend chip's memory had an uncorrectable error",
    explanation="A double-bit error ends the job that reads it. The chip then retires the page, so a single error is "
    "not a reason to replace the chip.",
    advice="Restart the job, and reset the chip once it is idle. After two such errors in a day, take it out of "
    "service.",
    source="hicann/driver, dcmi_get_device_ecc_info; Ascend/mind-cluster, faultCustomization.json, for code 80E01801",
    severity="warning",
    owner="node-hardware",
)
WORN_OUT = Code(
    name="npu-memory-worn-out",
    summary="An Ascend chip has retired too much of its memory",
    explanation="Huawei's device plugin takes a chip out of service at this count. A reset does not lower it.",
    advice="Drain the node, and ask the vendor to replace the module.",
    source="Ascend/mind-cluster, code 80E18402",
    severity="critical",
    owner="node-hardware",
    drain=True,
)
HISTORY = Code(
    name="npu-ecc-history",
    summary="An Ascend chip has counted memory errors that need no action",
    explanation="Single-bit errors are corrected. The aggregate counts and the retired pages cover the chip's whole "
    "life, and it shows no uncorrectable error now.",
    advice="No action is needed.",
    needs_no_action=True,
    source="hicann/driver, dcmi_get_device_ecc_info",
    severity="info",
    owner="node-hardware",
)


def _counted(report: EccReport, *endings: str) -> list[tuple[int, Quote]]:
    return [reading for label, reading in report.counts.items() if label.endswith(endings) and reading[0]]


def check(node: Node) -> Iterator[Result]:
    if not node.ascend.ecc:
        if node.whole and node.npus:
            yield Skipped(tr("ECC counts are read only for a chip that reports an alarm"))
        else:
            yield not_here(node, tr("Ascend NPU"), "`npu-smi info -t ecc`")
    for report in node.ascend.ecc:
        label, chip = label_of(report.card, report.chip), chip_name(report.card, report.chip)
        retired = _counted(report, "hbm double bit isolated pages count")
        if retired and retired[0][0] >= node.profile.threshold("npu_retired_pages"):
            yield WORN_OUT.finding(
                label,
                tr("{chip} has retired {retired} pages of HBM", chip=chip, retired=retired[0][0]),
                [retired[0][1]],
            )
        elif errors := _counted(report, "double bit error count"):
            title = tr(
                "{chip} has counted {errors}",
                chip=chip,
                errors=count(sum((number for number, _ in errors)), "uncorrectable memory error"),
            )
            yield UNCORRECTABLE.finding(label, title, [quote for _, quote in errors + retired])
        elif pending := _counted(report, "double bit next-isolated pages count"):
            title = tr(
                "{chip} has yet to retire {pages} with an uncorrectable error",
                chip=chip,
                pages=count(pending[0][0], "page"),
            )
            yield UNCORRECTABLE.finding(label, title, [quote for _, quote in pending])
        elif others := _counted(report, ""):
            yield HISTORY.finding(
                label, tr("{chip} has only corrected or past memory errors", chip=chip), [q for _, q in others]
            )


PROBE = Probe("ascend.memory", "Ascend memory errors", check, (UNCORRECTABLE, WORN_OUT, HISTORY))
