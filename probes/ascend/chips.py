"""Does npu-smi answer, and does it list every Ascend chip that the PCI bus has?"""

import re
from collections.abc import Iterator

from nodetriage.base.language import tr
from nodetriage.base.retold import retold
from nodetriage.base.text import count, series
from nodetriage.diagnose.finding import Code
from nodetriage.diagnose.probe import Probe, Result, Unreadable
from nodetriage.facts.node import Node
from nodetriage.facts.pci import HUAWEI, PciDevice
from nodetriage.knowledge.npu_errors import npu_errors
from nodetriage.probes.absence import gaps, not_here
from nodetriage.probes.ascend import health

MISSING = Code(
    name="npu-missing",
    summary="An Ascend device is on the PCI bus, but npu-smi does not list it",
    explanation="The driver failed to bring it up, so jobs that ask for the whole node will not start.",
    advice="Read `dmesg | grep -i ascend` for its address, drain the node and power-cycle it.",
    source="the PCI bus against npu-smi's list",
    severity="critical",
    owner="node-hardware",
    drain=True,
    fix="reboot",
)


def _errors(node: Node) -> Iterator[Unreadable]:
    for quote in node.npu_errors[:1]:
        code = re.search(r"ret is (-\d+)", quote.text)
        meaning = npu_errors().dcmi.get(code[1]) if code else None
        hint = (
            tr("That code means: {meaning}", meaning=tr(meaning))
            if meaning
            else tr("Try as root, and check that the driver is loaded")
        )
        yield Unreadable(tr('npu-smi could not reach the driver: "{quote}". {hint}', quote=quote.text, hint=hint))


def _missing(node: Node, on_bus: list[PciDevice]) -> Iterator[Result]:
    if gone := [device for device in on_bus if device.gone]:
        title = tr(
            "The Ascend device at {address} no longer answers on the PCI bus",
            address=series(device.address for device in gone),
        )
        yield MISSING.finding("NPUs", title, [device.quote for device in gone], variant="gone")
    addresses = {npu.bus_id for npu in node.npus}
    absent = [device for device in on_bus if device.address not in addresses and not device.gone]
    # A container is given only some chips, and some models print no address.
    if not (absent and addresses and addresses <= node.pci.keys()) or node.host.in_container:
        return
    title = tr("npu-smi does not list {address}", address=series(device.address for device in absent))
    evidence = [device.quote for device in absent]
    if node.has_read("host"):
        yield MISSING.finding("NPUs", title, evidence)
    elif not node.whole and any(npu.processes is not None for npu in node.npus):  # the table was not cut short
        # Containers get 1, 2, 4 or 8 chips, so they rarely have more than half without having all.
        likely_lost = len(absent) < len(addresses)
        yield MISSING.finding(
            "NPUs",
            title,
            evidence,
            detail=tr("This is harmless if npu-smi ran in a container, which sees only its own chips. On a host:"),
            advice=tr("Run `nodetriage check` on the host itself."),
            severity="warning" if likely_lost else "info",
            drain=False,
            fix=False,
        )


def check(node: Node) -> Iterator[Result]:
    on_bus = [device for device in node.pci_of(HUAWEI) if device.is_npu and not device.passed_through]
    if not any(npu.health for npu in node.npus):
        summary = node.source("npu")
        if node.npu_errors:
            yield from _errors(node)
        elif on_bus and summary and not any(node.gaps("npu")):
            yield Unreadable(
                tr(
                    "the PCI bus has {devices}, but {reason}",
                    devices=count(len(on_bus), "Ascend device"),
                    reason=retold(summary.reason or ""),
                )
            )
        elif not node.ascend.health:
            yield from gaps(node, "npu")
            yield not_here(node, tr("Ascend NPU"), "`npu-smi info`")
    yield from _missing(node, on_bus)
    yield from health.check(node)


PROBE = Probe("ascend.chips", "Ascend chips", check, (health.UNHEALTHY, MISSING))
