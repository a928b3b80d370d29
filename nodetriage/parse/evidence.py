"""Formats evidence for people. A tool's output is quoted unchanged, and an NVML call is put into words."""

from collections.abc import Iterable

from msgspec import Struct

from nodetriage.base.language import tr, translatable
from nodetriage.base.patterns import lazy
from nodetriage.facts.document import Quote

_NVML_SOURCE = lazy(r"nvml(?: GPU([0-9]{1,4}))?")
# Observations that are neither a file nor a command, and so have a name of ours.
_OUR_SOURCES = (
    translatable("kernel log"),
    translatable("Ascend runtime programs"),
    translatable("GPU holders"),
    translatable("IMEX set-up"),
    translatable("IOMMU options"),
    translatable("OFED version"),
    translatable("PCIe links"),
    translatable("RDMA counters"),
    translatable("answers of mounts"),
    translatable("container marks"),
    translatable("CPU frequencies"),
    translatable("driver utilities"),
    translatable("earlier samples"),
    translatable("fixes tried"),
    translatable("interface counters"),
    translatable("kubectl: pods on this node"),
    translatable("kubectl: pods without a node"),
    translatable("kubectl: this node"),
    translatable("labels of parts"),
    translatable("module marks"),
    translatable("mounts"),
    translatable("peermem at boot"),
    translatable("unfinished fixes"),
    translatable("waiting in the driver"),
)


class Reading(Struct, frozen=True):
    device: str
    words: str
    command: str  # the vendor's command that shows the same value


def reading(source: str, line: str) -> Reading | None:
    """Put an NVML call into words. Return None for a line that is already readable."""
    if not (source.startswith("nvml") and (named := _NVML_SOURCE.fullmatch(source))):
        return None
    from nodetriage.parse.nvidia.nvml_words import in_words

    said = in_words(line, int(named[1]) if named[1] else None)
    return said and Reading(f"GPU{named[1]}" if named[1] else "NVML", *said)


def readable(source: str, line: str) -> str:
    return f"{said.device}: {said.words}" if (said := reading(source, line)) else line


def source_name(source: str) -> str:
    return tr(source) if source in _OUR_SOURCES else source


def quoted(quote: Quote) -> str:
    """Format a quote with its device, or else with its source and line number."""
    if reading(quote.source, quote.text):
        return readable(quote.source, quote.text)
    return f"{source_name(quote.source)}:{quote.shown_line}: {quote.text.expandtabs(5)}"


def commands(quotes: Iterable[Quote]) -> list[str]:
    """Return the commands that reproduce the readings. One needed for several GPUs is given once, for all GPUs."""
    by_start: dict[str, set[str]] = {}
    for said in filter(None, (reading(quote.source, quote.text) for quote in quotes)):
        by_start.setdefault(said.command.partition(" -i ")[0], set()).add(said.command)
    return [start if len(own) > 1 else own.pop() for start, own in by_start.items()]
