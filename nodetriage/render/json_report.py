"""The JSON report. Fields may be added, but never removed or retyped."""

import json
from typing import Any

import msgspec

from nodetriage.diagnose.finding import Finding
from nodetriage.diagnose.report import Report
from nodetriage.diagnose.timeline import Moment
from nodetriage.engine.workbench import Triage
from nodetriage.facts.accelerator import Accelerator
from nodetriage.facts.document import Quote
from nodetriage.facts.node import Node
from nodetriage.facts.rails import mtus_of, rails
from nodetriage.facts.topology import placement
from nodetriage.facts.vendors import accelerators
from nodetriage.facts.vnpu_supply import supplies
from nodetriage.parse.evidence import reading
from nodetriage.render import wording

SCHEMA = 1
_OF_EVERY_GPU = ("minor", "mig", "active_nvlinks", "active_xgmi_links")  # null if the vendor has none
# The ranker's tags are left out, since the parts of a resource may be renamed.
_RANKER_TAGS = ("breaks", "suspects", "command", "needs_no_action")
FINDING_FIELDS = [name for name in Finding.__struct_fields__ if name not in _RANKER_TAGS]


def render_json(triage: Triage) -> str:
    report, origin = triage.report, triage.report.node.capture.origin
    document = {
        "schema": SCHEMA,
        "verdict": report.verdict,
        "headline": report.headline,
        "drain": report.drain,
        "next": report.next_step,
        "origin": {
            "label": origin.label,
            "host": report.node.host.name,
            "taken": origin.taken,
            "whole_node": origin.whole_node,
        },
        "inputs": report.inputs,
        "nodes": [node.name for node in report.nodes if node.name],
        "inventory": _inventories(report.nodes),
        "probes": [_pick(each, "id", "outcome", "reason", *["missed"] * bool(each.missed)) for each in report.probes],
        "unused_silences": report.unused_silences,
        "findings": [_finding(finding) for finding in report.findings],
        "timeline": [_moment(moment, report) for moment in report.timeline],
        "fixes": [
            {
                "id": proposal.fix.id,
                "title": proposal.fix.title,
                "disruptive": proposal.plan.disruptive,
                "commands": proposal.plan.commands,
                "danger": wording.danger(proposal.plan),
            }
            for proposal in triage.proposals
        ],
    }
    return json.dumps(msgspec.to_builtins(document), indent=2) + "\n"


def _finding(finding: Finding) -> dict[str, Any]:
    return _pick(finding, *FINDING_FIELDS) | {"evidence": [*map(_evidence, finding.evidence)]}


def _evidence(quote: Quote) -> dict[str, Any]:
    said = reading(quote.source, quote.text)
    in_words = {"reading": said.words, "command": said.command} if said else {}
    return {"source": quote.source, "line": quote.shown_line, "text": quote.text, **in_words}


def _moment(moment: Moment, report: Report) -> Moment:
    document = next(filter(None, (node.documents.get(moment.source) for node in report.nodes)), None)
    return msgspec.structs.replace(moment, line=(document and document.file_line(moment.line)) or moment.line)


def _pick(fact: object, *names: str) -> dict[str, Any]:
    return {name: getattr(fact, name) for name in names}


def _inventories(nodes: list[Node]) -> dict[str, list[dict[str, Any]]]:
    each = [(node.name, _inventory(node)) for node in nodes]
    return {kind: [entry | {"node": name} for name, own in each for entry in own[kind]] for kind in each[0][1]}


def _accelerator(device: Accelerator, node: Node) -> dict[str, Any]:
    return {
        "vendor": device.vendor.name,
        **_pick(device, "label", "index", "name", "model", "uuid", "bus_id", "serial", "driver"),
        "firmware": device.firmware[0] if device.firmware else None,
        **device.report_fields,
        "readings": device.readings.values,
        **msgspec.structs.asdict(placement(device, node)),
    }


def _inventory(node: Node) -> dict[str, list[dict[str, Any]]]:
    training_ports = rails(node)
    advertised = {supply.resource: supply.allocatable for supply in supplies(node)}
    return {
        "gpus": [dict.fromkeys(_OF_EVERY_GPU) | _accelerator(each, node) for each in accelerators(node, "GPU")],
        "npus": [_accelerator(each, node) for each in accelerators(node, "NPU")],
        "vnpus": [
            _pick(vnpu, "id", "in_use")
            | _pick(partition, "card", "chip")
            | {
                "template": vnpu.template_name,
                "resource": partition.resource_of(vnpu),
                "allocatable": advertised.get(partition.resource_of(vnpu) or ""),
                "chip_free_cores": cores.free if (cores := partition.resources.get("AICORE")) else None,
                "chip_still_fits": [template.name for template in partition.still_fits()],
            }
            for partition in node.partitions
            for vnpu in partition.vnpus
        ],
        "rdma_ports": [
            _pick(port, "device", "port", "state", "link_layer", "rate", "netdev", "bus_id", "firmware", "addresses")
            | {"rail": port in training_ports, "mtu": min(mtus_of(port, node), default=None)}
            for port in node.rdma_ports
        ],
        "bonds": [
            _pick(bond, "name", "mode", "up", "rdma_device", "hash_policy")
            | {
                "addresses": node.interfaces[bond.label].addresses if bond.label in node.interfaces else None,
                "members": [
                    _pick(member, "name", "up", "speed", "aggregator", "link_failures") for member in bond.members
                ],
            }
            for bond in node.bonds
        ],
    }
