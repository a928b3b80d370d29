"""`npu-smi info -t hccs`: the lanes and error counts of a chip's links, with a value for each link in brackets."""

from nodetriage.base.patterns import lazy
from nodetriage.facts.document import Document, Quote
from nodetriage.facts.node import Node
from nodetriage.facts.npu import HccsLinks
from nodetriage.parse.ascend.pages import Page, pages
from nodetriage.parse.parser import Parser
from nodetriage.parse.values import integer

_LIST = lazy(r"\[\s*((?:\d{1,20}\s+){0,15}\d{1,20})\s*\]")


def _numbers(page: Page, label: str) -> tuple[list[int], Quote] | None:
    """Read a list of numbers, or return None if it was cut or wrapped."""
    text, quote = page.fields.get(label, ("", None))
    found = _LIST.match(text)
    return ([int(number) for number in found[1].split()], quote) if found and quote else None


def _parse(document: Document, node: Node) -> bool:
    position = 0
    for page in pages(document):
        health = page.fields.get("hccs health status")
        lanes, errors = _numbers(page, "hccs lane mode"), _numbers(page, "hccs error count")
        if health or lanes or errors:
            position += 1
            first_faulty = integer(page.fields.get("hccs first error lane", ("",))[0])
            place = f"answer {position} in {document.source}"
            node.ascend.hccs.append(HccsLinks(page.card, page.chip, place, health, lanes, errors, first_faulty))
    return position > 0


HCCS = Parser(
    "npu-smi-hccs",
    _parse,
    ("npu-smi info -t hccs *",),
    r"(?i)^\s*hccs (health status|lane mode|error count)\s*:",
    "npu-smi info -t hccs",
    words=("hccs health status", "hccs lane mode", "hccs error count"),
)
