"""Is every chip of an HCCS mesh connected to the others?"""

from collections.abc import Iterator

from nodetriage.base.language import tr
from nodetriage.base.text import series
from nodetriage.diagnose.finding import Code
from nodetriage.diagnose.probe import Probe, Result, Skipped, Unreadable
from nodetriage.facts.node import Node
from nodetriage.facts.npu import HCCS_LINKS, HccsTopology
from nodetriage.probes.absence import gaps, not_here

INCOMPLETE = Code(
    name="hccs-incomplete",
    summary="Some Ascend chips lack the HCCS connection that their neighbours have",
    explanation="Within a group, every chip reaches every other over HCCS. Collectives that include these chips fail "
    "or are slow.",
    advice="Read `npu-smi info -t hccs -i CARD -c 0` for both ends. If a power cycle does not help, call the vendor.",
    source="the chips' siblings in `npu-smi info -t topo`; group sizes from Ascend/mind-cluster's device plugin",
    severity="warning",
    owner="node-hardware",
)
# A 910 server has two groups of 4, and bridged cards have fewer. A larger group is a board of 8.
_SMALL_GROUP, _BOARD = 4, 8


def _unconnected(table: HccsTopology) -> Iterator[tuple[int, int]]:
    for one, (links, _) in table.rows.items():
        own = table.peers(one)
        for other, link in links.items():
            if other == one or link in (*HCCS_LINKS, "NA") or other not in table.rows:
                continue
            theirs = table.peers(other)
            cut_off = not own and len(theirs) >= _SMALL_GROUP and one // _BOARD == other // _BOARD
            # No source says that every A3 model is a full mesh.
            if cut_off or (own & theirs and not table.by_physical_id):
                yield min(one, other), max(one, other)


def check(node: Node) -> Iterator[Result]:
    if not node.ascend.topologies:
        if node.whole and node.npus:
            yield from gaps(node, "npu")
            yield Skipped(tr("npu-smi gave no HCCS topology for these chips"))
        else:
            yield not_here(node, tr("Ascend NPU"), "`npu-smi info -t topo`")
    for table in node.ascend.topologies:
        if pairs := sorted(set(_unconnected(table))):
            common = set(pairs[0]).intersection(*pairs)
            names = [table.label(number) for number in sorted(common or {end for pair in pairs for end in pair})]
            others = series(table.label(end) for pair in pairs for end in pair if end not in common)
            title = (
                tr("{names} has no HCCS connection to {others}", names=names[0], others=others)
                if len(common) == 1
                else tr(
                    "No HCCS between {pairs}", pairs=series((f"{table.label(a)}-{table.label(b)}" for a, b in pairs))
                )
            )
            yield INCOMPLETE.finding("-".join(names), title, [table.rows[end][1] for pair in pairs for end in pair])
        if any(map(table.peers, table.rows)) and any("NA" in links.values() for links, _ in table.rows.values()):
            yield Unreadable(tr("npu-smi could not tell how some chips are connected"))
        if cut := set(table.columns) - table.rows.keys():
            yield Unreadable(
                tr("the topology has no complete row for {cut}", cut=series(map(table.label, sorted(cut))))
            )


PROBE = Probe("ascend.hccs", "HCCS topology", check, (INCOMPLETE,))
