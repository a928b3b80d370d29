"""Checks and repairs ATC's --cluster_config file, or writes one for the node."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from rich.console import RenderableType

from nodetriage.base.errors import UsageError
from nodetriage.base.language import tr, translatable
from nodetriage.engine.workbench import examine
from nodetriage.facts.node import Node
from nodetriage.fixtures.examples import EXAMPLE
from nodetriage.generate import cluster_config
from nodetriage.generate.cluster_config_file import USUAL_NAME, addresses_in, checked, summary, with_chips
from nodetriage.inputs.load import load_inputs, load_pastes
from nodetriage.tui.look import plain
from nodetriage.tui.tasks import given, pages
from nodetriage.tui.tasks.desk import Desk
from nodetriage.tui.tasks.sheet import Field, File, Outcome, Page, Sheet, Tell, Values

_ABOUT = translatable(
    "This checks a file for atc's --cluster_config, or a rank table, against its schema and this node's chips. "
    "Comments, trailing commas and a placeholder for the chip are corrected in a copy. Your own file is never changed."
)
_CHIP = Field(
    "chip",
    translatable("Chip"),
    translatable("Such as Ascend910B3. Leave it empty to take the name of this node's chips."),
)


def _result(
    desk: Desk, content: Any, nodes: Sequence[Node], name: str, before: Sequence[RenderableType] = ()
) -> tuple[Page, Outcome]:
    """Return the page of a new file, and the result of checking that file against the node."""
    text, alone = checked(content)
    fares = given.beside_the_node(desk, load_pastes([text])).outcome

    def saved(path: Path) -> Page:
        lines = pages.notes(summary(alone, str(path), nodes))
        if fares.tone == "ok":
            return Page(
                [*lines, pages.code(text)], Outcome(tr("Saved to {path}. It passes the check.", path=path), "ok")
            )
        return Page(
            [*lines, pages.code(text)],
            Outcome(tr("Saved to {path}. Still to correct: {fault}", path=path, fault=fares.text), fares.tone),
        )

    body = [*before, *pages.notes(summary(alone, name, nodes)), pages.code(text)]
    return Page(body, fares, File(name, text, saved)), fares


def check(desk: Desk) -> Sheet:
    def work(values: Values, _tell: Tell) -> Page:
        if typed := values["file"]:
            judged = given.beside_the_node(desk, given.files(desk, typed, "cluster-config"))
            configs = [each for node in judged.report.nodes for each in node.cluster_configs]
            opened = {each.quote.source for node in desk.report.nodes for each in node.cluster_configs}
            configs = [each for each in configs if each.quote.source not in opened - set(given.paths(typed))]
        else:
            found = [each for each in desk.report.findings if each.probe == "ascend.cluster-config"]
            judged = given.Judged(desk.report, found, [])
            configs = [each for node in desk.report.nodes for each in node.cluster_configs]
        if len(sources := {each.quote.source: each for each in configs}) != 1:
            if judged.doubts and not sources:
                raise UsageError(judged.doubts[0])
            raise UsageError(tr("Name one file that is a cluster config or a rank table."))
        (config,), nodes = sources.values(), [desk.node] * bool(desk.node.npus)
        if not any(each.is_fault for each in judged.findings):
            return Page(judged.body, judged.outcome)
        try:
            content = cluster_config.corrected(config, values["chip"] or None, nodes)
        except UsageError as error:
            return Page(
                [*judged.body, plain(tr("It cannot be corrected: {error}", error=error), "warning")], judged.outcome
            )
        name = f"{Path(config.quote.source).stem}-corrected.json"
        page, fares = _result(desk, content, nodes, name, [*judged.body, plain(tr("The corrected copy"), "heading")])
        if fares.tone == "ok":
            outcome = Outcome(tr("The file has faults. Its corrected copy has none."), judged.outcome.tone)
        else:
            outcome = Outcome(tr("Even its corrected copy has a fault: {fault}", fault=fares.text), judged.outcome.tone)
        return Page(page.body, outcome, page.file)

    hint = translatable("The cluster config or rank table. Leave it empty for the one in the inputs.")
    if desk.is_bundled:
        hint = tr("The cluster config or rank table. The word {example} stands for a made-up one.", example=EXAMPLE)
    return Sheet(
        tr("Check and correct a cluster config"),
        [Field("file", translatable("File"), hint, EXAMPLE * desk.is_bundled), _CHIP],
        work,
        _ABOUT,
    )


def write(desk: Desk) -> Sheet:
    def work(values: Values, _tell: Tell) -> Page:
        names = given.paths(values["others"]) if values["others"] else []
        others = with_chips([examine(load_inputs([name]), ()).node for name in names], names)
        nodes = [node for node in (desk.node, *desk.node.peers, *others) if node.npus]
        if not (values["port"].isdecimal() and len(values["port"]) < 6 and 0 < int(values["port"]) < 2**16):
            raise UsageError(tr("The port must be a number from 1 to 65535."))
        chip = values["chip"] or cluster_config.soc_version(nodes)
        addresses = addresses_in(values["addresses"].replace(",", " ").split())
        return _result(desk, cluster_config.for_nodes(nodes, chip, addresses, int(values["port"])), nodes, USUAL_NAME)[
            0
        ]

    fields = [
        Field(
            "others",
            translatable("Other nodes"),
            translatable("A recording, or the saved `npu-smi info`, of each further node."),
        ),
        Field(
            "addresses",
            translatable("Addresses"),
            translatable("The host address of each node, this one first, if they were not read."),
        ),
        Field(
            "port",
            translatable("Port"),
            translatable("The TCP port of each training node."),
            str(cluster_config.DEFAULT_PORT),
        ),
        _CHIP,
    ]
    about = translatable(
        "This writes the file for atc's --cluster_config. This node becomes node 0, and no field needs a change."
    )
    return Sheet(tr("Write a cluster config"), fields, work, about)
