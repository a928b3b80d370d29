"""The `diff` command."""

import click

from nodetriage.base.errors import UsageError
from nodetriage.base.language import tr
from nodetriage.cli.check import show
from nodetriage.cli.options import format_option, open_inputs
from nodetriage.diagnose.report import EXIT_CODES, Report
from nodetriage.engine.workbench import examine
from nodetriage.fleet import diff as engine
from nodetriage.render.diff import diff_json, diff_text

_FORMATS = {"text": diff_text, "json": diff_json}
_INPUT = click.Path(readable=False, allow_dash=True)


def _one_node(name: str) -> Report:
    report = examine(open_inputs([name]))
    if len(report.nodes) > 1:
        raise UsageError(
            tr(
                "{name} holds {number} nodes; `fleet compare` and `check` take several",
                name=name,
                number=len(report.nodes),
            )
        )
    return report


@click.command(short_help="Show what differs between two nodes or two runs, or before and after.")
@click.argument("a", type=_INPUT)
@click.argument("b", type=_INPUT)
@format_option(_FORMATS)
def diff(a: str, b: str, form: str) -> int:
    """Show what differs between a good node and a bad one, or before and after.

    Given the logs of two runs, it compares the step time, versions, transport, settings and hosts.

    A and B are recordings, files, folders or fixture:NAME. One may be - for standard input.

    Exits with 0 if they are alike, 1 if they differ and 3 if too little was read to tell.
    """
    if a == b == "-":
        raise UsageError(tr("only one of A and B can be standard input"))
    result = engine.diff(_one_node(a), _one_node(b))
    show(_FORMATS[form](result, (a, b)))
    return EXIT_CODES["unknown"] if result.is_blind else int(result.differs)
