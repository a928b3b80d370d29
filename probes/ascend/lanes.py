"""Does each HCCS link have all its lanes, and carry its data without errors?"""

from collections.abc import Iterator

from nodetriage.base.language import tr, translatable
from nodetriage.base.text import count, series
from nodetriage.diagnose.finding import Code, Finding
from nodetriage.diagnose.probe import Probe, Result, Skipped, Unreadable
from nodetriage.facts.node import Node
from nodetriage.facts.npu import HCCS_LANES, HccsLinks, Npu, chip_of
from nodetriage.facts.vendors.ascend import part_of
from nodetriage.probes.absence import gaps, not_here
from nodetriage.probes.growth import growing, unjudged

_DRIVER = "hicann/driver, dms_hccs_feature.c: a link is healthy only with four lanes and a started link layer"
_REPAIR = (
    "When its jobs have ended, power the server off and on. If the link does not recover, give the output of "
    "`npu-smi info -t hccs -i CARD -c CHIP` to the vendor."
)
DEGRADED = Code(
    name="hccs-link-degraded",
    summary="An HCCS link of an Ascend chip runs on fewer than its four lanes, or the driver calls it not OK",
    explanation="Jobs can go on, but every collective waits for its slowest link.",
    advice=_REPAIR,
    source=f"{_DRIVER}; Ascend/mind-cluster, ascend-faultdiag, code 81A38605",
    severity="warning",
    owner="node-hardware",
)
DOWN = Code(
    name="hccs-link-down",
    summary="An HCCS link of an Ascend chip has no working lane",
    explanation="In a mesh of eight chips, each pair has only one link, so collectives over both of its ends fail. "
    "Where chips are joined through switches, or the topology is not known, this is a warning.",
    advice=f"A link is also down while the chip at its other end is reset. {_REPAIR}",
    source=_DRIVER,
    severity="critical",
    owner="node-hardware",
    drain=True,
)
ERRORS = Code(
    name="hccs-link-errors",
    summary="An HCCS link of an Ascend chip damages many packets",
    explanation="Packets with a wrong checksum are sent again, so the data stays right but the link is slower.",
    advice=f"Check again with `--sample 60` under load, to see whether the count still grows. {_REPAIR}",
    source="hicann/driver, crc_err_cnt in the DCMI manual; the thresholds hccs_errors_per_minute and "
    "saved_counter_total",
    severity="warning",
    owner="node-hardware",
)
_MESH_PEERS = 7


def _is_unwired(links: HccsLinks, npu: Npu | None) -> bool | None:
    """Whether the down ports are simply unwired, or None if that is unknown.

    A PCIe card prints its unused ports as faults, which the DCMI manual says to ignore.
    """
    lanes = links.lanes[0] if links.lanes else []
    up = sum(map(bool, lanes))
    if not lanes or 2 * up > len(lanes):
        return False
    return None if npu is None or npu.hccs_peers is None else up >= len(npu.hccs_peers)


def _judge(links: HccsLinks, node: Node) -> Iterator[Result]:
    npu = chip_of(node.npus, links.card, links.chip)
    label, lanes = npu.label if npu else links.label, links.by_port(links.lanes)
    evidence = [each[1] for each in (links.health, links.lanes) if each]
    part = tr("The part: {part}.", part=part_of(npu, node)) if npu else ""
    narrow = {port: width for port, width in lanes.items() if 0 < width < HCCS_LANES}
    if narrow:
        widths = series(tr("link {port} has {width}", port=port, width=width) for port, width in narrow.items())
        yield DEGRADED.finding(
            label,
            tr("{label} lost HCCS lanes: {widths} of {hccs_lanes}", label=label, widths=widths, hccs_lanes=HCCS_LANES),
            evidence,
            detail=part,
        )
    if not links.is_faulty:  # a port without lanes is then not meant for HCCS
        if not links.is_sound:
            yield Unreadable(tr("npu-smi's answer about the HCCS links of {label} is incomplete", label=label))
        return
    unwired = _is_unwired(links, npu)
    dead = [port for port, width in lanes.items() if not width and port >= (links.first_faulty or 0)]
    if unwired is None and not narrow:
        yield Unreadable(
            tr(
                "most HCCS links of {label} are down, which is normal on a PCIe card. `npu-smi info` and "
                "`npu-smi info -t topo` tell which it is",
                label=label,
            )
        )
    elif unwired is False and dead:
        yield _down(label, dead, npu, links, part)
    elif unwired is False and not narrow:
        where = (
            "" if links.first_faulty is None else tr(", first at link {first_faulty}", first_faulty=links.first_faulty)
        )
        yield DEGRADED.finding(
            label, tr("The HCCS links of {label} are not OK{where}", label=label, where=where), evidence, detail=part
        )


def _down(label: str, dead: list[int], npu: Npu | None, links: HccsLinks, part: str) -> Finding:
    in_mesh = bool(npu and npu.family == "A2" and len(npu.hccs_peers or ()) == _MESH_PEERS)
    return DOWN.finding(
        label,
        tr(
            "{label} has {links} down: {dead}",
            label=label,
            links=count(len(dead), "HCCS link"),
            dead=series(tr("link {port}", port=port) for port in dead),
        ),
        [each[1] for each in (links.health, links.lanes) if each],
        detail=part,
        severity=None if in_mesh else "warning",
        drain=in_mesh,
    )


def _errors(node: Node) -> Iterator[Result]:
    counters = node.counters_named("hccs.")
    faulty = list(growing(node, counters, lambda _: node.profile.threshold("hccs_errors_per_minute")))
    for label in dict.fromkeys(each.counter.device for each in faulty):
        worst = max((each for each in faulty if each.counter.device == label), key=lambda each: each.increase)
        title = tr(
            "The error count of HCCS link {link} of {label} {how}",
            link=worst.counter.name.partition(".")[2],
            label=label,
            how=worst.how,
        )
        yield ERRORS.finding(label, title, [worst.counter.quote])
    yield from unjudged(node, counters, translatable("Errors on HCCS links"), faulty)


def check(node: Node) -> Iterator[Result]:
    answers = node.ascend.hccs
    for links in answers:
        yield from _judge(links, node)
    yield from _errors(node)
    if not node.whole or not node.npus:
        yield from [not_here(node, tr("Ascend NPU"), "`npu-smi info -t hccs`")] * (not answers)
        return
    read = [chip_of(node.npus, links.card, links.chip) for links in answers]
    linked = [npu for npu in node.npus if npu.has_hccs_lanes and npu.hccs_peers != [] and len(node.npus) > 1]
    if unread := [npu.label for npu in linked if npu not in read]:
        yield from gaps(node, "npu")
        yield Skipped(
            tr("the HCCS links of {unread} were not read; a longer --deadline may help", unread=series(unread, 3)),
            tr("some HCCS links"),
        )
    elif not answers:
        yield Skipped(tr("no two chips are joined by HCCS links that npu-smi can show"))


PROBE = Probe("ascend.lanes", "HCCS lanes and errors", check, (DEGRADED, DOWN, ERRORS))
