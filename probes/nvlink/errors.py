"""Do the error counters of any NVLink grow?"""

from collections.abc import Iterator

from nodetriage.base.language import tr, translatable
from nodetriage.base.text import series
from nodetriage.diagnose.finding import Code
from nodetriage.diagnose.probe import Probe, Result
from nodetriage.facts.counters import Counter
from nodetriage.facts.node import Node
from nodetriage.probes.absence import not_here
from nodetriage.probes.growth import UNJUDGED, growing, unjudged

_NAMES = {
    "crc": "CRC",
    "failed-recovery": translatable("failed recovery"),
    "recovery": translatable("recovery"),
    "replay": translatable("replay"),
    "symbol": translatable("symbol error"),
    "effective": translatable("effective error"),
}
# A link that retrains and comes back gets only a warning, as in DCGM.
_DRAINING = (".recovery", ".failed-recovery")

GROWING = Code(
    name="nvlink-errors",
    summary="An NVLink is counting errors",
    explanation="The link repeats packets or retrains, which slows collectives and often comes before Xid 74.",
    advice="Reset the GPU when it is free. If the errors return, have the GPU or its bridge reseated.",
    source="NVIDIA/DCGM, DcgmHealthWatch.cpp",
    severity="warning",
    owner="node-hardware",
    fix="gpu-reset",
)


def check(node: Node) -> Iterator[Result]:
    counters = [counter for counter in node.counters if counter.name.startswith("nvlink.")]
    if not counters:
        yield not_here(node, tr("NVLink error counter"), "`nvidia-smi nvlink -e`")

    def limit(counter: Counter) -> float:
        return node.profile.threshold("nvlink_crc_per_minute") if counter.name.endswith("crc") else 0

    faulty = list(growing(node, counters, limit))
    for gpu in node.gpus:
        if own := [each for each in faulty if each.counter.device == (gpu.bus_id or gpu.label)]:
            own.sort(key=lambda each: not each.counter.name.endswith(_DRAINING))
            _, link, kind = own[0].counter.name.split(".")
            links = dict.fromkeys(each.counter.name.split(".")[1] for each in own)
            yield GROWING.finding(
                gpu.label,
                tr("NVLink {links} of {gpu} is counting errors", links=series(links), gpu=gpu.label),
                [each.counter.quote for each in own],
                detail=tr(
                    "The {kind} count of link {link} {how}.",
                    kind=tr(_NAMES.get(kind, "")) or kind,
                    link=link,
                    how=own[0].how,
                ),
                drain=node.whole and own[0].counter.name.endswith(_DRAINING),
            )
    yield from unjudged(node, counters, translatable("NVLink errors"), faulty)


PROBE = Probe("nvlink.errors", "NVLink errors", check, (GROWING, UNJUDGED))
