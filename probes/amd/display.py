"""Recognises amdgpu errors from a display card or integrated graphics, which stop no job."""

from collections.abc import Sequence

from msgspec import structs

from nodetriage.base.language import tr
from nodetriage.diagnose.finding import Finding
from nodetriage.facts.document import Quote
from nodetriage.facts.node import Node
from nodetriage.facts.pci import AMD
from nodetriage.facts.vendors.amd import SOURCE


def is_about_a_display(lines: Sequence[Quote], node: Node) -> bool:
    """Whether these amdgpu lines concern a display GPU.

    Never true for a paste, whose author is asking about that GPU.
    """
    if not (node.whole and node.source(SOURCE) and node.has_read("pci")):
        return False
    others = [address for address, each in node.pci.items() if each.vendor == AMD and not each.is_instinct]
    named = all(any(address in line.text for address in others) for line in lines)
    return bool(others) and (named or not node.amd.instincts)


def unless_about_a_display(finding: Finding, node: Node) -> Finding:
    if not (finding.code.startswith("amdgpu-") and is_about_a_display(finding.evidence, node)):
        return finding
    return structs.replace(
        finding,
        severity="info",
        drain=False,
        breaks=(),
        title=tr("{title} (a desktop or integrated GPU, not an Instinct)", title=finding.title),
        advice=tr("No action is needed unless jobs use this GPU. If they do: {advice}", advice=finding.advice),
        needs_no_action=True,
    )
