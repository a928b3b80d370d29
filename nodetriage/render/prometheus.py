"""Metrics in Prometheus's text format, for node_exporter's textfile collector.

A label holds only a probe, a code or the name of a device. Titles and components would make a series for each pid.
"""

import time
from collections import Counter
from collections.abc import Iterable, Iterator

from nodetriage import __version__
from nodetriage.base.text import one_line
from nodetriage.diagnose.report import EXIT_CODES, Report
from nodetriage.engine.workbench import Triage
from nodetriage.facts.node import Node
from nodetriage.facts.vendors import accelerators

Labels = dict[str, str | None]
Series = Iterable[tuple[Labels, int]]
_MAX_LABEL = 100


def render_prometheus(triage: Triage) -> str:
    report = triage.report
    origin = report.node.capture.origin.label
    gauges: dict[str, tuple[str, Series]] = {
        "info": ("The version, and where the report comes from.", [({"version": __version__, "origin": origin}, 1)]),
        "check_timestamp_seconds": (
            "When the node was read. An old value means that checks have stopped.",
            [({}, int(report.node.now or time.time()))],
        ),
        "verdict": (
            "The verdict is 1, and the other three are 0.",
            [({"verdict": verdict}, verdict == report.verdict) for verdict in EXIT_CODES],
        ),
        "drain": ("Whether a finding asks for a drain.", [({}, report.drain)]),
        "unread_probes": (
            "Probes that apply but could not read everything, whatever the verdict.",
            [({}, sum(bool(result.reason) for result in report.with_outcome("unknown", "fail")))],
        ),
        "probe": (
            "The outcome of each probe.",
            [({"probe": result.id, "outcome": result.outcome}, 1) for result in report.probes],
        ),
        "findings": ("Findings by code.", _findings(report)),
        "devices": (
            "Devices found, by kind.",
            [
                ({"kind": kind, "node": node.name}, len(names))
                for node in report.nodes
                for kind, names in _devices(node).items()
            ],
        ),
        "device_faults": ("Warnings and critical findings that name the device.", _device_faults(report)),
    }
    return "".join(f"{line}\n" for name, gauge in gauges.items() for line in _gauge(f"nodetriage_{name}", *gauge))


def _findings(report: Report) -> Series:
    for each in report.findings:
        weight: Labels = {"severity": each.severity, "owner": each.owner, "drain": str(each.drain).lower()}
        yield {"code": each.code, **weight, "node": each.node}, 1


def _devices(node: Node) -> dict[str, list[str]]:
    return {
        "gpu": [gpu.label for gpu in accelerators(node, "GPU")],
        "npu": [npu.label for npu in accelerators(node, "NPU")],
        "rdma_port": [port.label for port in node.rdma_ports],
        "bond": [bond.label for bond in node.bonds],
    }


def _device_faults(report: Report) -> Series:
    for node in report.nodes:
        own = [fault for fault in report.faults if fault.node in (None, node.name)]
        named = Counter(name for fault in own for name in {fault.component, *fault.devices})
        for kind, names in _devices(node).items():
            yield from (
                ({"kind": kind, "device": name, "node": node.name}, named[name]) for name in dict.fromkeys(names)
            )


def _gauge(name: str, meaning: str, series: Series) -> Iterator[str]:
    """Yield one metric. Series with equal labels are added up, since the collector rejects duplicates."""
    totals: Counter[str] = Counter()
    for labels, value in series:
        pairs = ",".join(f'{label}="{escaped}"' for label, text in labels.items() if (escaped := _escaped(text or "")))
        totals[f"{{{pairs}}}" if pairs else ""] += int(value)
    if totals:
        yield from (f"# HELP {name} {meaning}", f"# TYPE {name} gauge")
        yield from (f"{name}{labels} {value}" for labels, value in totals.items())


def _escaped(text: str) -> str:
    return one_line(text, _MAX_LABEL).replace("\\", "\\\\").replace('"', '\\"')
