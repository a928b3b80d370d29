"""The tables of `kubectl get pods|daemonsets|deployments`, with or without their header, as grep leaves them."""

import re

from nodetriage.base.language import tr, translatable
from nodetriage.base.patterns import lazy
from nodetriage.facts.document import Document, Quote
from nodetriage.facts.kubernetes import Value, Workload, role_of
from nodetriage.facts.node import Node
from nodetriage.parse.ascend.vnpu.objects import CONCERNS_NPUS
from nodetriage.parse.parser import Parser

_NAME = r"^\s*(?:(?P<namespace>[a-z0-9-]+)\s+)?(?:[a-z.]+/)?(?P<name>[a-z][a-z0-9.-]*)\s+"
_AGE = r"(?:\d+[smhdy]\w*|<\w+>)"
_POD = lazy(
    rf"{_NAME}(?P<ready>\d{{1,4}})/(?P<all>\d{{1,4}})\s+(?P<state>[A-Z]\S+)\s+\d+(?:\s+\([^)]*\))?"
    rf"(?:\s+{_AGE}(?:\s+(?:[\da-f.:]+|<none>)\s+(?P<node>\S+))?)?"
)
_DEPLOYMENT = lazy(rf"{_NAME}(?P<ready>\d{{1,6}})/(?P<all>\d{{1,6}})\s+\d+\s+\d+\s+{_AGE}")
_DAEMON_SET = lazy(rf"{_NAME}(?P<all>\d{{1,6}})\s+\d+\s+(?P<ready>\d{{1,6}})\s+\d+\s+\d+\s+(?P<selector>\S+)\s+{_AGE}")


def _parse(document: Document, node: Node) -> bool:
    # `get -w` and a repeated command show an object again, and its last row counts.
    found: dict[tuple[str, str], Workload] = {}
    for kind, pattern in (("Pod", _POD), ("Deployment", _DEPLOYMENT), ("DaemonSet", _DAEMON_SET)):
        for row, quote in document.matches(pattern):
            if role_of(row["name"]):
                found[kind, row["name"]] = _workload(kind, row, quote)
    node.kubernetes.workloads += found.values()
    return bool(found)


def _workload(kind: str, row: re.Match[str], quote: Quote) -> Workload:
    ready, wanted = int(row["ready"]), int(row["all"])
    workload = Workload(kind, row["name"], quote, row["namespace"] or "", fragment=True, role=role_of(row["name"]))
    workload.state = Value(
        row["state"] if kind == "Pod" else tr("{ready} of {wanted} ready", ready=ready, wanted=wanted), quote
    )
    if kind == "Pod":
        workload.ready = row["state"] == "Running" and ready == wanted
        workload.node = (row["node"] or "").removeprefix("<none>")
    elif kind == "Deployment":
        workload.ready = ready > 0
    else:
        # A variant for chips that the cluster lacks has no pods, which is not a fault.
        workload.ready = ready >= wanted if wanted else None
        pairs = (pair.partition("=") for pair in row["selector"].split(","))
        workload.selector = {name: Value(value, quote) for name, equals, value in pairs if equals}
    return workload


TABLES = Parser(
    "kubectl-get",
    _parse,
    marker=CONCERNS_NPUS,
    title=translatable("kubectl get pods, daemonsets or deployments"),
    words=("ascend-device-plugin", "volcano-scheduler"),
)
