"""The rows and the panels of the fleet screen."""

from collections.abc import Iterator

from nodetriage.base.language import tr, translatable
from nodetriage.base.text import natural_order, one_line, series
from nodetriage.fleet.member import WORST_FIRST
from nodetriage.fleet.survey import Survey
from nodetriage.fleet.traits import trait_in_words
from nodetriage.inputs.hosts import folded
from nodetriage.render.fleet import nodes
from nodetriage.tui.pictures.gauges import bar
from nodetriage.tui.pictures.model import Cell, Sketch, Spot, known, rated
from nodetriage.tui.pictures.table import Entry, table

Rows = list[tuple[Spot, list[Entry]]]
NODE_COLUMNS, OUTLIER_COLUMNS = (
    (translatable("node"), translatable("verdict"), translatable("result")),
    (translatable("trait"), translatable("kind"), translatable("nodes"), translatable("value")),
)
_KINDS = {"outlier": translatable("outlier"), "tie": translatable("tie"), "no majority": translatable("no majority")}
_BAR_WIDTH = 24


def node_rows(survey: Survey) -> Rows:
    """Return the nodes' rows, worst first, with outliers first among equals."""
    odd: dict[str, dict[str, str]] = {}
    for each in survey.differences:
        for share in each.others if each.usual else ():
            for name in share.nodes:
                odd.setdefault(name, {})[trait_in_words(each.trait)] = tr(
                    "{value}; most have {usual}", value=share.value, usual=each.usual and each.usual.value
                )
    rows: Rows = []
    for member in sorted(
        survey.members, key=lambda m: (WORST_FIRST.index(m.verdict), m.name not in odd, natural_order(m.name))
    ):
        own = odd.get(member.name, {})
        details = known(
            (tr("Node"), f"{member.name}: {tr(member.verdict)}" + tr(", to be drained") * member.drain),
            (tr("Result"), "\n".join(fault.title for fault in member.faults) or member.headline),
            (tr("Outlier"), "\n".join(f"{trait}: {value}" for trait, value in own.items())),
            (tr("Next"), member.faults[0].advice if member.faults else None),
            (tr("Hardware"), member.hardware),
        )
        result = tr("Outlier in {traits}", traits=series(own, 3)) if own and member.verdict == "ok" else member.headline
        cells: list[Entry] = [member.name, rated(member.verdict), result]
        rows.append((Spot(member.name, member.name, details), cells))
    return rows


def outlier_rows(survey: Survey) -> Rows:
    """Return the outliers' rows, each keyed by its place among the survey's differences."""
    rows: Rows = []
    for at, each in enumerate(survey.differences):
        details = known(
            (tr("Trait"), tr("{trait}, on {hardware}", trait=trait_in_words(each.trait), hardware=each.hardware)),
            (tr("Most"), each.usual and f"{each.usual.value}: {nodes(each.usual.nodes)}"),
            (
                tr(_KINDS[each.kind]).capitalize(),
                "\n".join(f"{share.value}: {nodes(share.nodes)}" for share in each.others),
            ),
            (tr("Next"), each.advice),
        )
        names = one_line(folded(name for share in each.others for name in share.nodes), 24)
        values = " | ".join(share.value for share in each.others)
        rows.append(
            (
                Spot(str(at), trait_in_words(each.trait), details),
                [trait_in_words(each.trait), Cell(tr(_KINDS[each.kind]), each.severity), names, values],
            )
        )
    return rows


def sketches(survey: Survey, outliers: Rows, width: int) -> Iterator[Sketch]:
    """Yield the fleet's panels: the share of each verdict, groups of equal results, outliers and hardware."""
    shares: list[tuple[None, list[Entry]]] = [
        (None, [rated(verdict), f"{number:,}", bar(number / len(survey.members), _BAR_WIDTH, verdict)])
        for verdict, number in survey.counts.items()
        if number
    ]
    yield Sketch(tr("Verdicts"), table(("", "", ""), shares, width))
    if shared := [same for same in survey.results if len(same) > 1 and same[0].verdict != "ok"]:
        alike: list[tuple[None, list[Entry]]] = [
            (None, [Cell(one_line(nodes([each.name for each in same]), 32), same[0].verdict), same[0].headline])
            for same in shared
        ]
        yield Sketch(tr("The same result on several nodes"), table(("", ""), alike, width))
    if outliers:
        yield Sketch(tr("Outliers"), table(OUTLIER_COLUMNS, outliers, width), "Outliers")
    if kinds := [(None, [one_line(nodes(names), 32), hardware]) for hardware, names in survey.groups]:
        yield Sketch(tr("Hardware"), table(("", ""), kinds, width))
