"""What `dcgmi diag` and `dcgmi health` found, without their known false alarms."""

import re
from collections.abc import Iterator

from nodetriage.base.language import tr
from nodetriage.base.patterns import lazy
from nodetriage.base.text import series
from nodetriage.diagnose.finding import Code
from nodetriage.diagnose.probe import Probe, Result, Skipped, Unreadable
from nodetriage.facts.document import Quote
from nodetriage.facts.node import Node
from nodetriage.facts.runs import DcgmResult
from nodetriage.knowledge.catalogue import bundled, compiled
from nodetriage.knowledge.signature import Signature

_SOURCE = "NVIDIA/DCGM, dcgm_errors.h"
BROKEN = Code(
    name="dcgm-hardware-fault",
    summary="DCGM found broken hardware",
    explanation="Jobs on this GPU will fail or compute wrong results.",
    advice="Drain the node, save `nvidia-bug-report.sh`'s output and reset the GPU. If `dcgmi diag -r 3` fails again, "
    "report it to the vendor.",
    source=_SOURCE,
    severity="critical",
    owner="node-hardware",
    drain=True,
)
DEGRADED = Code(
    name="dcgm-degraded",
    summary="DCGM found a GPU degraded",
    explanation="The GPU works, but slowly or with errors.",
    advice="Run `nodetriage check` on the node.",
    source=_SOURCE,
    severity="warning",
    owner="node-hardware",
)
SOFTWARE = Code(
    name="dcgm-software-fault",
    summary="DCGM found the node's software unfit for CUDA",
    explanation="This says nothing about the hardware, even where a hardware test is the one that failed.",
    advice="Run `nodetriage check` on the node.",
    source=_SOURCE,
    severity="critical",
    owner="node-software",
    drain=True,
)
NOTICE = Code(
    name="dcgm-notice",
    summary="A failure in DCGM that does not show a fault",
    explanation="DCGM also fails a node for its settings, for NVLinks that are unconnected by design, and for tests "
    "that it could not run.",
    advice="Do not drain the node for this alone.",
    source=_SOURCE + "; NVIDIA/NVSentinel pull 1481",
    severity="info",
    owner="node-software",
)
_CODES = {code.name: code for code in (BROKEN, DEGRADED, SOFTWARE, NOTICE)}
_LINK_OWNER = lazy(r"GPU(\d{1,3}).sNvLink")


def meanings(message: str) -> list[Signature]:
    """Match a message against the signatures, ignoring spaces, because DCGM breaks its lines within words."""
    listed = (each for each in bundled("dcgm").signature if each.log == "dcgmi")
    return [each for each in listed if re.search(compiled(each).pattern.replace(" ", ""), message, re.IGNORECASE)]


def check(node: Node) -> Iterator[Result]:
    if node.runs.dcgm is None:
        yield Skipped(tr("no output of dcgmi was given"))
        return
    by_meaning: dict[Signature | None, list[DcgmResult]] = {}
    for result in node.runs.dcgm:
        for meaning in meanings(result.message) or (None,):
            by_meaning.setdefault(meaning, []).append(result)
    for meaning, results in by_meaning.items():
        checks = series(dict.fromkeys(result.check for result in results), 4)
        evidence = [quote for result in results for quote in result.quotes]
        if meaning is None:
            if any(each.failed for each in results):
                title = tr("Unexplained DCGM failure in {checks}", checks=checks)
            else:
                title = tr("Unexplained DCGM warning in {checks}", checks=checks)
            advice = tr("Run `dcgmi diag -r 3 -v` again on the idle node, and `nodetriage check` at the same time.")
            yield NOTICE.finding("DCGM", title, evidence, advice=advice)
            yield Unreadable(title)
        elif meaning.kind == "links-down":
            yield from _links_down(results, evidence, node)
        else:
            title = tr("DCGM ({checks}): {title}", checks=checks, title=tr(meaning.title))
            yield _CODES[meaning.code].finding("DCGM", title, evidence, advice=tr(meaning.cure))
            if meaning.kind == "not-tested":
                yield Unreadable(title)


def _links_down(results: list[DcgmResult], evidence: list[Quote], node: Node) -> Iterator[Result]:
    """Report links that DCGM calls down. It does not know which should be up, so the NVLink probe decides if it can."""
    named = {int(index) for result in results for index in _LINK_OWNER.findall(result.message)}
    gpus = [gpu for gpu in node.gpus if gpu.index in named]
    known = bool(named) and len(gpus) == len(named)
    if known and all(gpu.model and not gpu.is_sxm and not (gpu.nvlink and gpu.nvlink.active) for gpu in gpus):
        title = tr("DCGM reports NVLinks down, which is normal on a card without a bridge")
        yield NOTICE.finding("DCGM", title, evidence)
        return
    advice = tr("Give `nvidia-smi nvlink -s` of the same moment too: it shows the model and which links are up.")
    yield NOTICE.finding("DCGM", tr("DCGM reports NVLinks down"), evidence, advice=advice)
    if not (known and all(gpu.nvlink for gpu in gpus)):
        yield Unreadable(tr("DCGM reports NVLinks down: normal on a card without a bridge, a fault on an SXM board"))


PROBE = Probe("run.dcgm", "DCGM's results", check, (BROKEN, DEGRADED, SOFTWARE, NOTICE))
