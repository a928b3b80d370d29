"""`explain`: what a code, a variable, a template, an option or an error line means."""

import click

from nodetriage.base.language import tr
from nodetriage.cli.check import fitting_the_terminal, show
from nodetriage.cli.options import profile_options
from nodetriage.engine.plugins import installed
from nodetriage.engine.workbench import Triage
from nodetriage.explain.terms import look_up
from nodetriage.render.text import findings, render_entry


@click.command(
    short_help="Say what a code, an Xid or an error line means.",
    context_settings={"ignore_unknown_options": True, "help_option_names": ["--help"]},  # -hotReset is a term
)
@click.argument("term", nargs=-1)
@profile_options
def explain(term: tuple[str, ...], **_profile: object) -> int:
    """Say what TERM means and what to do: a finding code, `xid 79`, `sxid 12028`, `cuda 802`, 80E01801 or NCCL_IB_HCA.

    TERM can also be a vNPU template such as vir02, an option of the Ascend device plugin such as volcanoType, or an
    error line from a log, in quotes. Without TERM, list the finding codes.
    """
    if term == ("-h",):
        show(click.get_current_context().get_help() + "\n")
    elif not term:
        codes = installed().codes
        width = max(map(len, codes))
        show("".join(f"{name:<{width}}  {tr(code.summary)}\n" for name, code in codes.items()))
    else:
        with fitting_the_terminal():
            if isinstance(found := look_up(term), Triage):
                show("\n".join(list(findings(found))[1:]) + "\n")
            else:
                show("\n".join(map(render_entry, found)))
    return 0
