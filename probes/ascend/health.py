"""Each chip's health, from npu-smi's overview, and what its error codes mean."""

from collections.abc import Iterator

from nodetriage.base.language import tr
from nodetriage.base.text import series
from nodetriage.diagnose.finding import Code, Finding, Severity
from nodetriage.diagnose.probe import Result, Unreadable
from nodetriage.facts.node import Node
from nodetriage.facts.npu import HealthReport, Npu, label_of
from nodetriage.facts.vendors.ascend import part_of
from nodetriage.knowledge.npu_errors import ADVICE, gravest_action, npu_errors
from nodetriage.probes.ascend.ports import is_unused
from nodetriage.probes.ascend.wording import chip_name

UNHEALTHY = Code(
    name="npu-unhealthy",
    summary="An Ascend chip reports an alarm",
    explanation="npu-smi shows the worst active alarm: Warning is a minor one, Alarm a major one, and Critical "
    "means that the chip cannot work.",
    advice="Read its error codes with `npu-smi info -t health -i CARD -c CHIP`.",
    source="hicann/driver, dcmi_get_device_health; Ascend/mind-cluster, faultCode.json",
    severity="critical",
    owner="node-hardware",
    drain=True,
    fix="npu-reset",
)
_ALARMS = ("Warning", "Alarm", "Critical")


def _reports_by_chip(node: Node) -> dict[Npu | int, list[HealthReport]]:
    """Group health reports by chip. A report that matches no listed chip is keyed by its position."""
    ailing = [npu for npu in node.npus if npu.health.capitalize() in _ALARMS]
    grouped: dict[Npu | int, list[HealthReport]] = {npu: [] for npu in node.npus}
    for position, report in enumerate(node.ascend.health):
        fitting = [npu for npu in node.npus if npu.card == report.card and report.chip in (npu.chip, None)]
        if report.card is None and report.health.capitalize() in _ALARMS:
            fitting = ailing
        grouped.setdefault(fitting[0] if len(fitting) == 1 else position, []).append(report)
    return grouped


def _meanings(reports: list[HealthReport]) -> str:
    meanings = {}
    for report in reports:
        told = report.descriptions if len(report.descriptions) == len(report.codes) else []
        for at, code in enumerate(report.codes):
            known = npu_errors().health.get(code)
            meanings[code] = (
                tr(known.meaning)
                if known
                else tr('npu-smi says "{told}"', told=told[at])
                if told
                else tr("not known to nodetriage")
            )
    return " ".join(tr("{name}: {value}.", name=code, value=meaning) for code, meaning in meanings.items())


def _finding(node: Node, npu: Npu | None, reports: list[HealthReport], state: str) -> Finding:
    card, chip = (npu.card, npu.chip) if npu else (reports[0].card, reports[0].chip)
    label, codes = label_of(card, chip), list(dict.fromkeys(code for report in reports for code in report.codes))
    action, all_known = gravest_action(codes), all(code in npu_errors().health for code in codes)
    detail, ask = _meanings(reports), tr(UNHEALTHY.advice)
    if card is not None:
        ask = ask.replace("CARD", str(card)).replace("CHIP", str(chip or 0))
    severity: Severity = "warning" if state == "Warning" else "critical"
    if action in ("isolate", "reset"):
        severity = "critical"
    elif state != "Critical" and all_known and action in ("degraded", "link", "none"):
        severity = "warning"
        if action == "link" and len(codes) == 1 and npu and is_unused(node, npu.physical_id):
            severity, detail = (
                "info",
                tr("{detail} That port has no address, so no job can be using it.", detail=detail),
            )
    elif state == "Alarm" and npu and npu.family == "310B":
        # 310B boards often read Alarm in public output, and nothing confirms what that means.
        severity, detail = "warning", tr("{detail} 310B boards often show this while they work.", detail=detail)
    if action and (all_known or action in ("isolate", "reset")):
        advice = tr(ADVICE[action])
    else:
        advice = tr("Look the codes up in Huawei's health fault reference for this product.") if codes else ask
    who = chip_name(card, chip) + (f" ({npu.name})" if npu else "")
    return UNHEALTHY.finding(
        label,
        tr("{who} reports {state} with {codes}", who=who, state=state, codes=series(codes, 4))
        if codes
        else tr("{who} reports {state}", who=who, state=state),
        [npu.quote if npu else None, *(quote for report in reports for quote in report.quotes)],
        detail=tr("{detail} The part: {part}.", detail=detail, part=part_of(npu, node))
        if npu and action == "isolate"
        else detail,
        advice=advice,
        severity=severity,
        drain=severity == "critical",
        fix=None if action in ("reset", "reset-when-idle", "retry") else False,
    )


def check(node: Node) -> Iterator[Result]:
    for subject, reports in _reports_by_chip(node).items():
        npu = subject if isinstance(subject, Npu) else None
        # The detailed output prints OK for an alarm without a code, so it never overrules the overview.
        states = [each.health.capitalize() for each in (npu, *reports) if each and each.health]
        if alarms := [state for state in _ALARMS if state in states]:
            yield _finding(node, npu, reports, alarms[-1])
        elif odd := next((each for each in (npu, *reports) if each and each.health.upper() not in ("OK", "")), None):
            yield Unreadable(
                tr("the health of {chip} reads {health}", chip=chip_name(odd.card, odd.chip), health=odd.health)
            )
        elif npu and not states and node.whole:
            yield Unreadable(tr("npu-smi's overview leaves out {chip}", chip=chip_name(npu.card, npu.chip)))
