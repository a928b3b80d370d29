"""`nvidia-smi -L` and `nvidia-smi nvlink -s`, which both put lines under a heading for each GPU."""

import re
from collections import Counter

from msgspec import Struct

from nodetriage.base.patterns import lazy
from nodetriage.facts.document import Document, Quote
from nodetriage.facts.gpu import Gpu, LinkReport, NvLink
from nodetriage.facts.node import Node, fill
from nodetriage.parse.parser import Parser
from nodetriage.parse.values import decimal, gpu_uuid

_HEADING = lazy(r"\s*GPU\s+(\d{1,4}):\s+([A-Za-z][^():]{1,80}?)\s*(?:\(UUID:\s*([^)\s]*)[^)]*\)?.*)?$")
_LINK = lazy(r"\s*Link\s+(\d{1,2}):\s+(?:(\d+(?:\.\d+)?)\s*GB/s|<?(inactive|sleep\w*)>?)", re.IGNORECASE)
_OTHER_LINK_REPORT = lazy(r"\s*Link\s+\d+[:,]\s*[A-Za-z].*:")  # nvlink -e, -c and the like
_ALL_INACTIVE = lazy(r"all links are inactive", re.IGNORECASE)
_NO_NVLINK = lazy(r"does not have or support nvlink", re.IGNORECASE)
_REFUSED_FOR_MIG = lazy(r"not supported for devices in MIG mode", re.IGNORECASE)
_MIG_DEVICE = lazy(r"\s*MIG\s.*Device\s+\d+:")
_ELISION = lazy(r"\s*[\[(<]?(\.{2,}|\u2026)")


class Block(Struct):
    index: int
    name: str
    uuid: str | None
    quote: Quote
    body: list[Quote] = []
    at_end: bool = False

    def line(self, pattern: re.Pattern[str]) -> Quote | None:
        return next((quote for quote in self.body if pattern.search(quote.text)), None)

    def starts_with(self, *patterns: re.Pattern[str]) -> bool:
        texts = [quote.text for quote in self.body if not _ELISION.match(quote.text)]
        return bool(texts) and any(pattern.search(texts[0]) for pattern in patterns)

    @property
    def is_link_status(self) -> bool:
        return self.starts_with(_LINK, _ALL_INACTIVE, _NO_NVLINK, _REFUSED_FOR_MIG)


def blocks_of(document: Document) -> list[Block]:
    blocks: list[Block] = []
    for index, line in enumerate(document.lines):
        if heading := _HEADING.match(line):
            blocks.append(Block(int(heading[1]), heading[2], heading[3], document.quote(index)))
        elif blocks and line.strip():
            blocks[-1].body.append(document.quote(index))
    for block, following in zip(blocks, [*blocks[1:], None], strict=False):
        block.at_end = following is None or following.index <= block.index
    return blocks


def add_listed_gpu(block: Block, blocks: list[Block], node: Node) -> Gpu:
    # People mask every UUID with the same text.
    owners = Counter(uuid for uuid, _ in {(other.uuid, other.index) for other in blocks})
    gpu = node.add_gpu(block.quote, index=block.index, uuid=gpu_uuid(block.uuid) if owners[block.uuid] == 1 else None)
    fill(gpu, name=block.name)
    node.driver.answered = True
    return gpu


def _parse_list(document: Document, node: Node) -> bool:
    blocks = blocks_of(document)
    listed = [
        block
        for block in blocks
        if block.uuid is not None and not block.is_link_status and not block.starts_with(_OTHER_LINK_REPORT)
    ]
    for block in listed:
        gpu = add_listed_gpu(block, blocks, node)
        if block.starts_with(_MIG_DEVICE):
            gpu.mig = True
    return bool(listed)


def _parse_link_status(document: Document, node: Node) -> bool:
    blocks = blocks_of(document)
    found = False
    for position, block in enumerate(blocks):
        previous = blocks[position - 1] if position else None
        # A heading with nothing under it: the output was cut there, or grep kept only inactive links.
        bare = not block.body and previous is not None and previous.is_link_status and not previous.at_end
        if block.is_link_status or bare:
            found = True
            gpu = add_listed_gpu(block, blocks, node)
            report = _link_report(block, document, blocks)
            if block.line(_REFUSED_FOR_MIG):
                gpu.mig = True
            # If one GPU is pasted twice, a healthy paste must not hide the other's fault.
            if gpu.nvlink is None or (document.pasted and (report.inactive or report.all_inactive)):
                gpu.nvlink = report
    return found


def _link_report(block: Block, document: Document, blocks: list[Block]) -> LinkReport:
    report = LinkReport(block.quote, all_inactive=block.line(_ALL_INACTIVE))
    report.unsupported = block.starts_with(_NO_NVLINK, _REFUSED_FOR_MIG)
    for quote in block.body:
        if link := _LINK.match(quote.text):
            active = (link[3] or "").lower() != "inactive"
            report.links[int(link[1])] = NvLink(int(link[1]), active, quote, decimal(link[2]))
    if document.pasted:
        # A short list is trusted only in the middle of an output in which another GPU lists more links.
        longest = max(sum(bool(_LINK.match(quote.text)) for quote in other.body) for other in blocks)
        believable = not block.at_end and bool(report.active) and len(report.links) < longest
        report.complete = bool(report.all_inactive) or (believable and not block.line(_ELISION))
    return report


LIST = Parser(
    "nvidia-smi-list", _parse_list, ("nvidia-smi -L",), r"GPU\s+\d+: .*\(UUID:", "nvidia-smi -L", words=("(UUID: GPU-",)
)
NVLINK_STATUS = Parser(
    "nvidia-smi-nvlink-status",
    _parse_link_status,
    ("nvidia-smi nvlink -s",),
    r"GPU\s+\d+:",
    "nvidia-smi nvlink -s",
    words=("(UUID: GPU-",),
)
