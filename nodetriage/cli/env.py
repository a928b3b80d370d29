"""`env`: the settings that fit a node."""

from pathlib import Path

import click

from nodetriage.base.language import tr
from nodetriage.cli.check import show
from nodetriage.cli.options import inputs_argument, live_options, pid_option, profile_options, subject
from nodetriage.engine.workbench import as_capture, examine
from nodetriage.generate import settings
from nodetriage.knowledge.profile import Profile
from nodetriage.render.settings import FORMATS, render_settings

_OTHER_SPELLINGS = {"sh": "shell", "conf": "nccl.conf", "k8s": "kubernetes", "yaml": "kubernetes"}
_EXIT_UNKNOWN = 3


def _format(_context: click.Context, _option: click.Parameter, value: str) -> str:
    if (form := _OTHER_SPELLINGS.get(value, value)) not in FORMATS:
        raise click.BadParameter(tr("give one of {formats}", formats=", ".join(FORMATS)))
    return form


@click.command(short_help="Print the NCCL or HCCL settings that fit this node.")
@inputs_argument
@click.option("--format", "form", default="shell", show_default=True, callback=_format, metavar="|".join(FORMATS))
@click.option(
    "--nccl-version", metavar="X.Y", help="The job's NCCL version. Without it, the settings suit old releases too."
)
@click.option("--for-hangs", is_flag=True, help="Add the settings that make the next hang diagnosable.")
@pid_option
@profile_options
@live_options
def env(
    inputs: tuple[str, ...],
    form: str,
    nccl_version: str | None,
    for_hangs: bool,
    pid: int | None,
    profile: Profile,
    root: Path | None,
    deadline: float,
) -> int:
    """Print the NCCL settings that fit this node, or the inputs, each with its reason. On Ascend, they are HCCL's.

    Exits with 3 if the node's RDMA devices or interfaces could not be read.
    """
    version = settings.nccl_version(nccl_version)
    node = examine(as_capture(subject(inputs, root, deadline, pid)), (), profile).node
    advice, is_complete = settings.recommended(node, form, version, for_hangs)
    show(render_settings(advice, form))
    return 0 if is_complete else _EXIT_UNKNOWN
