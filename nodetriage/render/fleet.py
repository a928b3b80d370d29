"""A fleet's report, as text and as JSON."""

import json
from collections import Counter
from collections.abc import Iterator

from msgspec import structs

from nodetriage.base.cells import padded
from nodetriage.base.language import in_sense, tr
from nodetriage.base.text import count
from nodetriage.fleet.domains import Domain
from nodetriage.fleet.member import Member
from nodetriage.fleet.outliers import Difference, Share
from nodetriage.fleet.survey import Survey
from nodetriage.fleet.traits import trait_in_words
from nodetriage.inputs.hosts import folded
from nodetriage.render.text import field, listing
from nodetriage.render.wording import LABELS

_MAX_FAULTS = 3
_MAX_VALUES = 8


def headline(survey: Survey) -> str:
    counts = tr(", ").join(
        tr("{number} {kind}", number=number, kind=tr(verdict)) for verdict, number in survey.counts.items() if number
    )
    between = next((each for each in survey.differences if each.severity != "info" and not each.usual), None)
    notes = [tr("the {trait} differs", trait=trait_in_words(between.trait))] if between else []
    if unwell := sum(each.verdict != "ok" for each in survey.domains):
        notes.append(
            tr("{number} of {domains} not ok", number=unwell, domains=count(len(survey.domains), "NVLink domain"))
        )
    return tr("; ").join([tr("{name}: {value}", name=count(len(survey.members), "node"), value=counts), *notes])


def origins(survey: Survey) -> str:
    labels = Counter(tr(LABELS[member.label]) if member.label else tr("not read") for member in survey.members)
    counted = in_sense("nodes of an origin", "{number} {kind}")
    return tr("; ").join(tr(counted, number=number, kind=label) for label, number in labels.items())


def nodes(names: list[str]) -> str:
    return folded(names) + f" ({len(names)})" * (len(names) > 1)


def fleet_text(survey: Survey) -> str:
    to_drain = [member.name for member in survey.members if member.drain]
    lines = [
        field(tr("Verdict"), f"{tr(survey.verdict).upper()} - {headline(survey)}"),
        field(tr("Drain"), nodes(to_drain) if to_drain else tr("no finding asks for it")),
        field(tr("Source"), origins(survey)),
    ]
    if survey.groups:
        alone = tr(" (compared with no other)")
        lines.append(
            listing(tr("Hardware"), [f"{nodes(n)}: {kind}{alone * (len(n) == 1)}" for kind, n in survey.groups])
        )
    for same in survey.results:
        lines += ["", *_result(same)]
    if survey.domains:
        lines += ["", tr("NVLink domains:"), *(line for domain in survey.domains for line in _domain(domain))]
    if survey.differences:
        lines += ["", tr("Outliers and other differences among similar nodes:")]
        for difference in survey.differences:
            lines += _difference(difference, len(survey.groups) > 1)
    elif any(len(names) > 1 for _, names in survey.groups):
        lines += ["", tr("No outliers: similar nodes agree in all that was read.")]
    return "\n".join(lines) + "\n"


def _result(same: list[Member]) -> Iterator[str]:
    first = same[0]
    yield f"{padded(tr(first.verdict).upper(), 9)}{nodes([member.name for member in same])}"
    yield from (f"  {fault.title} [{fault.code}]" for fault in first.faults[:_MAX_FAULTS])
    if len(first.faults) > _MAX_FAULTS:
        yield "  " + tr("and {rest}", rest=count(len(first.faults) - _MAX_FAULTS, "other fault"))
    yield field(tr("Next"), first.faults[0].advice, 2) if first.faults else f"  {first.headline}"


def _domain(domain: Domain) -> Iterator[str]:
    yield f"  {padded(tr(domain.verdict).upper(), 9)}{nodes(domain.nodes)}: {domain.name}"
    unread = (domain.listed or 0) - len(domain.nodes)
    yield (
        "    "
        + tr("{number} of {gpus} can take jobs.", number=domain.usable_gpus, gpus=count(domain.gpus, "GPU"))
        + (
            tr(" IMEX lists {nodes}, which this report does not place here.", nodes=count(unread, "more node"))
            * (unread > 0)
        )
    )
    yield from (f"    {problem}" for problem in domain.problems[:_MAX_VALUES])
    if len(domain.problems) > _MAX_VALUES:
        yield "    " + tr("and {rest}", rest=count(len(domain.problems) - _MAX_VALUES, "other problem"))


def _difference(difference: Difference, name_hardware: bool) -> Iterator[str]:
    notes = [tr("tie") if difference.kind == "tie" else tr("no majority")] * (not difference.usual) + [
        tr(difference.severity)
    ] * (difference.severity != "info")
    yield (
        f"  {trait_in_words(difference.trait)}"
        + f" ({', '.join(notes)})" * bool(notes)
        + tr(", on {hardware}", hardware=difference.hardware) * name_hardware
    )
    yield from (f"    {nodes(share.nodes)}: {share.value}" for share in difference.others[:_MAX_VALUES])
    if len(difference.others) > _MAX_VALUES:
        yield "    " + tr("and {rest}", rest=count(len(difference.others) - _MAX_VALUES, "other value"))
    if usual := difference.usual:
        yield "    " + tr("the other {number}: {value}", number=len(usual.nodes), value=usual.value)


def fleet_json(survey: Survey, with_files: bool = True) -> str:
    """Write the fleet's JSON. Fields may be added, but never removed or retyped."""

    def named(names: list[str]) -> dict[str, object]:
        return {"nodeset": folded(names), "nodes": names}

    def share(each: Share) -> dict[str, object]:
        return {"value": each.value, **named(each.nodes)}

    report = {
        "schema": 1,
        "verdict": survey.verdict,
        "counts": survey.counts,
        "nodes": [
            {
                "name": member.name,
                "verdict": member.verdict,
                "headline": member.headline,
                "drain": member.drain,
                "host": member.host,
                "label": member.label,
                "input": member.source if with_files else None,
            }
            for member in survey.members
        ],
        "results": [
            {
                **named([member.name for member in same]),
                "verdict": same[0].verdict,
                "headline": same[0].headline,
                "drain": same[0].drain,
                "findings": [structs.asdict(fault) for fault in same[0].faults],
            }
            for same in survey.results
        ],
        "groups": [{"hardware": hardware, **named(names)} for hardware, names in survey.groups],
        "domains": [structs.asdict(each) | named(each.nodes) for each in survey.domains],
        "outliers": [
            {
                "trait": each.trait,
                "hardware": each.hardware,
                "kind": each.kind,
                "severity": each.severity,
                "usual": share(each.usual) if each.usual else None,
                "others": [share(other) for other in each.others],
            }
            for each in survey.differences
        ],
    }
    return json.dumps(report, indent=1) + "\n"
