"""Reads nvidia-smi's error messages, and modprobe's refusals, as the driver's state."""

from typing import cast

from nodetriage.base.language import translatable
from nodetriage.facts.document import Document
from nodetriage.facts.node import Node, fill
from nodetriage.parse.logs.events import read
from nodetriage.parse.parser import Parser


def _parse(document: Document, node: Node) -> bool:
    driver = node.driver
    driver.queried |= not document.pasted
    if "nvidia-smi-error" not in read(document, node):
        return False
    from nodetriage.facts.gpu import DriverError, DriverErrorKind

    for event in (event for event in node.events if event.quote.source == document.source and event.current):
        if event.kind == "nvml-error":
            driver.errors.append(DriverError(cast(DriverErrorKind, event.fields["error"]), event.quote))
        elif event.kind == "driver-refused" and not driver.answered:
            driver.errors.append(DriverError("not-loaded", event.quote))
        elif event.kind == "nvml-version":
            fill(driver, library_version=event.fields["version"])
        elif event.kind == "no-handle":
            index = event.number("index") if "index" in event.fields else None
            fill(node.add_gpu(event.quote, index=index, bus_id=event.device), unreachable=event.quote)
        elif event.kind == "inforom-corrupt":
            node.add_gpu(event.quote, bus_id=event.device).readings.add("inforom_corrupt", True, event.quote)
    return True


ERRORS = Parser("nvidia-smi-error", _parse, ("nvidia-smi *",), "", translatable("nvidia-smi's error messages"))
