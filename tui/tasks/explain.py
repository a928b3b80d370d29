"""`nodetriage explain`, with the terms that match while one is typed."""

from nodetriage.base.errors import UsageError
from nodetriage.base.language import tr, translatable
from nodetriage.engine.workbench import Triage
from nodetriage.explain.terms import known_terms, look_up
from nodetriage.tui.look import labelled, plain
from nodetriage.tui.tasks import pages
from nodetriage.tui.tasks.desk import Desk
from nodetriage.tui.tasks.sheet import Field, Outcome, Page, Sheet, Tell, Values

_EXAMPLES = {
    "NCCL_IB_HCA": translatable("a variable of NCCL, HCCL, PyTorch, MPI or a container"),
    "xid 79": translatable("an Xid; also `sxid 12028` and `cuda 802`"),
    "80E01801": translatable("an error code of an Ascend chip or of CANN"),
    "vir02": translatable("a vNPU template; `vnpu` lists them all"),
    "volcanoType": translatable("an option of the Ascend device plugin; `device-plugin` lists them"),
    "gid": translatable("a part of a name lists the names that contain it"),
    translatable("any line"): translatable("an error from a log; you can paste it"),
}
_MOST_LISTED = 200


def _work(values: Values, _tell: Tell) -> Page:
    if not (term := values["term"]):
        return Page([labelled([(tr(example), plain(tr(meaning))) for example, meaning in _EXAMPLES.items()])])
    try:
        found = look_up(term.split())
    except UsageError:
        if not (matching := [name for name in known_terms() if term.lower() in name.lower()]):
            raise
        if len(matching) > 1:
            heading = plain(tr("{number} names contain {term}:", number=len(matching), term=term), "heading")
            return Page([heading, plain("\n".join(matching[:_MOST_LISTED]))])
        found = look_up(matching)
    body = pages.findings(found.report.findings) if isinstance(found, Triage) else pages.entries(found)
    return Page(list(body), Outcome(tr("Type another term, or press Esc to go back.")))


def sheet(desk: Desk) -> Sheet:
    """Return the task's form, filled in with what is selected on the node's screen."""
    spot, known = desk.screen.selected, set(known_terms())
    named = (
        [spot.title, *(text.partition(",")[0] for _, text in spot.rows), *(f.code for f in spot.findings)]
        if spot
        else []
    )
    term = next((name for name in named if name in known), "")
    return Sheet(
        tr("Explain"),
        [Field("term", translatable("Term"), translatable("Ctrl+U empties the line."), term, is_fresh=True)],
        _work,
    )
