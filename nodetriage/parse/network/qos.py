"""PFC and the map from DSCP to priority: `mlnx_qos`, and `dcb pfc show` with `dcb app show`."""

import re

from nodetriage.base.patterns import lazy
from nodetriage.facts.document import Document
from nodetriage.facts.network import Qos
from nodetriage.facts.node import Node
from nodetriage.parse.network.subject import subject
from nodetriage.parse.parser import Parser

_START = lazy(r"\s*(DCBX\s+mode|Priority\s+trust\s+state|PFC\s+configuration):")
_TRUST = lazy(r"\s*Priority\s+trust\s+state:\s*(dscp|pcp)")
_MAPPING = lazy(r"\s*prio:([0-7])\s+dscp:([\d,]+)")
_ENABLED = lazy(r"\s*enabled((?:\s+[01]){8})$")
_DCB_PFC = lazy(r"^\s*(?:pfc-cap .*)?prio-pfc((?:\s+[0-7]:o(?:n|ff)){8})$")
_DCB_MAPPING = lazy(r"^\s*dscp-prio((?:\s+\w+:[0-7])+)$")


def _parse_mlnx_qos(document: Document, node: Node) -> bool:
    qos: Qos | None = None
    before = len(node.qos)
    for index, line in enumerate(document.lines):
        if qos is None and _START.match(line):
            qos = Qos(subject(document, index), document.quote(index))
        if qos is None:
            continue
        if trust := _TRUST.match(line):
            qos.trust, qos.trust_quote = trust[1], document.quote(index)
        elif mapping := _MAPPING.match(line):
            qos.priorities |= {int(dscp): int(mapping[1]) for dscp in re.findall(r"\d\d?", mapping[2])}
        elif enabled := _ENABLED.match(line):
            qos.pfc = {priority for priority, flag in enumerate(enabled[1].split()) if flag == "1"}
            qos.quote = document.quote(index)
            node.qos.append(qos)
            qos = None
    return len(node.qos) > before


def _dscp(name: str) -> int | None:
    """Parse a DSCP, which dcb prints by name if it has one. Source: iproute2, rt_dsfield."""
    if found := re.fullmatch(r"CS([0-7])|AF([1-4])([1-3])", name):
        return 8 * int(found[1] or found[2]) + 2 * int(found[3] or 0)
    return int(name) if re.fullmatch(r"[0-9]{1,2}", name) else {"default": 0, "EF": 46}.get(name)


def _parse_dcb(document: Document, node: Node) -> bool:
    found = [
        Qos(
            subject(document, document.index_of(quote)),
            quote,
            pfc={int(each) for each in re.findall(r"(\d):on", line[1])},
        )
        for line, quote in document.matches(_DCB_PFC)
    ]
    node.qos += found
    for line, quote in document.matches(_DCB_MAPPING):
        name = subject(document, document.index_of(quote))
        for qos in [each for each in node.qos if each.interface == name][-1:]:
            pairs = ((_dscp(pair[:-2]), int(pair[-1])) for pair in line[1].split())
            qos.priorities |= {dscp: priority for dscp, priority in pairs if dscp is not None}
            qos.trust, qos.trust_quote = "dscp", quote
    return bool(found)


MLNX_QOS = Parser(
    "mlnx-qos", _parse_mlnx_qos, ("mlnx_qos *",), r"PFC\s+configuration:", "mlnx_qos", words=("PFC configuration:",)
)
DCB = Parser("dcb", _parse_dcb, ("dcb *",), r"prio-pfc|dscp-prio", "dcb pfc show", words=("prio-pfc", "dscp-prio"))
