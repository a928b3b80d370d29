"""Load, heat, power and processes from npu-smi's pages: `-t usages`, `common`, `temp`, `power` and `proc-mem`."""

from nodetriage.base.language import translatable
from nodetriage.facts.document import Document
from nodetriage.facts.node import Node
from nodetriage.facts.npu import Usage
from nodetriage.facts.readings import Number
from nodetriage.parse.ascend.pages import pages
from nodetriage.parse.parser import Parser
from nodetriage.parse.values import decimal

# Labels without spaces, which differ among releases. "Power Dissipation" is a rating, not a reading.
_METRICS: dict[str, Number] = {
    "aicoreusagerate(%)": "utilization",
    "npureal-timepower(w)": "power_draw",
    "temperature(c)": "temperature",
    "nputemperature(c)": "temperature",
    "hbmtemperature(c)": "memory_temperature",
}


def _parse(document: Document, node: Node) -> bool:
    before = len(node.ascend.usage)
    for page in pages(document):
        if page.lists_chips and page.chip is None:  # the card's controller
            continue
        usage = Usage(page.card, page.chip, processes=page.processes)
        for label, (text, quote) in page.fields.items():
            if (metric := _METRICS.get(label.replace(" ", ""))) and (value := decimal(text)) is not None:
                usage.readings.add(metric, value, quote)
        # Any tool may print a temperature.
        if usage.processes is not None or usage.readings.has("utilization", "power_draw") or page.card is not None:
            node.ascend.usage += [usage] * bool(usage.readings.values or usage.processes is not None)
    return len(node.ascend.usage) > before


USAGE = Parser(
    "npu-smi-usage",
    _parse,
    marker=r"^\s*(Aicore Usage Rate|NPU Real-time Power|(NPU |HBM )?Temperature ?\(C\)\s+:"
    r"|Process id:\s*\d+\s+Process name:|No process in device)",
    title=translatable("npu-smi info -t usages, common, temp, power and proc-mem"),
    words=("Aicore Usage Rate", "NPU Real-time Power", "NPU Temperature", "Process name:", "No process in device"),
)
