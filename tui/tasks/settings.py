"""The settings of `nodetriage env`, in each of its formats."""

from nodetriage.base.language import tr, translatable
from nodetriage.generate.hccl_env import uses_hccl
from nodetriage.generate.settings import nccl_version, recommended
from nodetriage.render.settings import FORMATS, render_settings
from nodetriage.tui.tasks import pages
from nodetriage.tui.tasks.desk import Desk
from nodetriage.tui.tasks.sheet import NO, YES, Field, File, Outcome, Page, Sheet, Tell, Values

_NAMES = {"shell": "job-env.sh", "nccl.conf": "nccl.conf", "docker": "docker-run.sh", "kubernetes": "job-pod.yaml"}
_UNWRAPPED = 1000  # the screen wraps a comment at its own width


def sheet(desk: Desk) -> Sheet:
    node = desk.node
    is_hccl = uses_hccl(node)

    def work(values: Values, _tell: Tell) -> Page:
        form = values["format"]
        advice, is_complete = recommended(node, form, nccl_version(values["version"]), values["hangs"] == YES)
        outcome = (
            Outcome(tr("The reason for each setting is in the comment above it."))
            if is_complete
            else Outcome(tr("The node's network was not read in full, so these settings may not fit."), "unknown")
        )
        shown = pages.code(render_settings(advice, form, _UNWRAPPED))
        return Page([shown], outcome, File(_NAMES[form], render_settings(advice, form)))

    forms = [form for form in FORMATS if not (is_hccl and form == "nccl.conf")]
    old_too = translatable("The job's NCCL version, such as 2.21. Without it, the settings suit old releases too.")
    fields = [
        Field("format", translatable("Format"), translatable("Where the settings will go."), choices=forms),
        Field(
            "hangs",
            translatable("For hangs"),
            translatable("Adds the settings that make the next hang diagnosable."),
            choices=(NO, YES),
        ),
        Field("version", "NCCL", old_too, when=lambda _: not is_hccl),
    ]
    return Sheet(
        tr("The HCCL settings that fit this node") if is_hccl else tr("The NCCL settings that fit this node"),
        fields,
        work,
    )
