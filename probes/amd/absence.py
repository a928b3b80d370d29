"""Explains why an AMD probe has nothing to check."""

from nodetriage.base.language import tr
from nodetriage.diagnose.probe import Skipped
from nodetriage.facts.node import Node


def nothing_to_judge(node: Node, what: str, command: str) -> Skipped:
    """Skip an AMD probe. Without an AMD GPU all give the same reason, so the report needs only one line."""
    if not (node.amd.instincts if node.whole else node.amd.gpus):
        return Skipped(tr("no AMD Instinct was found") if node.whole else tr("no `amd-smi` or `rocm-smi` was given"))
    if all(gpu.is_desktop for gpu in node.amd.gpus):
        return Skipped(tr("these AMD GPUs are not Instinct accelerators"))
    return Skipped(
        tr("the AMD GPUs did not report their {what}", what=what)
        if node.whole
        else tr("no `{command}` was given", command=command)
    )
