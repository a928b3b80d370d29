"""`kubectl describe` of nodes, pods and their controllers, and the pieces that people cut from it or from YAML."""

import re
from collections.abc import Iterator

from nodetriage.base.language import translatable
from nodetriage.base.patterns import lazy
from nodetriage.facts.document import Document
from nodetriage.facts.kubernetes import ClusterNode, Container, Value, Workload, role_of
from nodetriage.facts.node import Node
from nodetriage.knowledge.vnpu_resources import is_hami, is_npu
from nodetriage.parse.ascend.vnpu.flags import FLAG, read_flags
from nodetriage.parse.ascend.vnpu.objects import (
    ADMISSION_ERROR,
    CONCERNS_NPUS,
    HAMI_ANNOTATION,
    RANK_TABLE_VOLUME,
    concerns_npus,
    from_event,
)
from nodetriage.parse.ascend.vnpu.outline import Entry, outline
from nodetriage.parse.parser import Parser

_EVENT = lazy(rf"\bWarning\s+(FailedScheduling|{ADMISSION_ERROR})\s+(.*)")
# After the reason come the age and the sender in `describe`, and the object in `get events`.
_BEFORE_MESSAGE = lazy(r"(?:pod/(\S+)|(?:\d\w*|<\w+>)(?: \(x\d+ over \S+\))?\s+[\w-]+(?:, \S+)?)\s+")
# The command, a label, or a row of "Allocated resources".
_OF_A_NODE = lazy(r"describe\s+no(des?)?\b|accelerator=huawei|^\s*huawei\.com/\S+\s+\d+\s+\d+$")
_PAIR = lazy(r"([\w./-]+)=([\w.-]*)")


def _parse(document: Document, node: Node) -> bool:
    cluster, root = node.kubernetes, outline(document)
    # Skip what the YAML parser has already read.
    has_nodes = any(each.quote.source == document.source for each in cluster.nodes)
    has_workloads = any(each.quote.source == document.source for each in cluster.workloads)
    nodes: list[ClusterNode] = []
    workloads: list[Workload] = []
    for described in _descriptions(root):
        if described.get("Containers") or described.get("Pod Template"):
            workload = _workload(described)
            workloads += [workload] if workload.role or workload.asks else _events(described)
        else:
            nodes += _nodes(described, also_yaml=not has_nodes)
            workloads += _events(described) + ([] if has_workloads else list(_fragments(described)))
    if not (nodes or workloads or has_nodes or has_workloads):
        nodes = _grepped(document, root)
    cluster.nodes += nodes
    cluster.workloads += workloads
    return bool(nodes or workloads)


def _descriptions(root: Entry) -> Iterator[Entry]:
    """Yield each object's description. It starts at `Name:`, which the first may have lost."""
    current = Entry("", "", root.quote)
    for entry in root.below:
        if entry.key == "Name" or (entry.key == "apiVersion" and current.below):
            yield current
            current = Entry("", "", entry.quote)
        if entry.key != "containers":  # `containers` is a YAML key, and must not be taken for a description
            current.below.append(entry)
        else:
            current.below.append(Entry("spec", "", entry.quote, [entry]))
    yield current


def _amounts(listing: Entry | None) -> dict[str, Value]:
    return {each.key: Value(each.value, each.quote) for each in (listing.below if listing else ()) if is_npu(each.key)}


def _pairs(listing: Entry | None) -> dict[str, Value]:
    entries = listing.walk() if listing else ()
    return {name: Value(value, each.quote) for each in entries for name, value in _PAIR.findall(each.value)}


def _nodes(described: Entry, also_yaml: bool) -> list[ClusterNode]:
    keys = ("Capacity", "Allocatable", *(("capacity", "allocatable") if also_yaml else ()))
    nodes: list[ClusterNode] = []
    seen: set[str] = set()
    for listing in (entry for entry in described.walk() if entry.key in keys):
        if not nodes or listing.key in seen:  # grep leaves the lists of several nodes, and no names
            name = "" if nodes else described.text("Name")
            nodes.append(ClusterNode(name, described.quote if name else listing.quote))
            seen.clear()
        seen.add(listing.key)
        if listing.key.lower() == "capacity":
            nodes[-1].capacity = _amounts(listing)
        else:
            nodes[-1].allocatable = _amounts(listing)
            nodes[-1].lists_all = bool(listing.get("cpu") and listing.get("pods")) and not listing.is_elided
    for first in nodes[:1]:
        first.labels = _pairs(described.get("Labels"))
        system = described.get("System Info")
        first.engine = (system and system.text("Container Runtime Version")) or None
        first.reporting = not any(re.match(r"Ready\s+Unknown", each.line) for each in described.under("Conditions"))
        first.has_hami = any(HAMI_ANNOTATION in each.line for each in described.walk())
    return list(filter(concerns_npus, nodes))


def _grepped(document: Document, root: Entry) -> list[ClusterNode]:
    """Read `describe node | grep huawei.com`, which leaves capacity and then allocatable, usable for one node only."""
    rows: dict[str, list[Value]] = {}
    for entry in root.walk():
        if is_npu(entry.key) and entry.value.isdecimal() and '"' not in entry.quote.text:
            rows.setdefault(entry.key, []).append(Value(entry.value, entry.quote))
    of_node = any(document.matches(_OF_A_NODE))
    lengths = set(map(len, rows.values()))
    if not rows or lengths not in ({1}, {2}) or not (of_node or any(map(is_hami, rows))):
        return []
    capacity, allocatable = ({name: values[at] for name, values in rows.items()} for at in (0, -1))
    return [ClusterNode("", next(iter(capacity.values())).quote, capacity=capacity, allocatable=allocatable)]


def _workload(described: Entry) -> Workload:
    template = described.get("Pod Template")
    spec, name = template or described, described.text("Name")
    containers, desired = spec.under("Containers"), described.get("Replicas")
    workload = Workload(
        "Pod" if template is None else "Deployment" if desired else "controller",
        name,
        described.quote,
        namespace=described.text("Namespace"),
        fragment=True,
        role=role_of(*(each.text("Image") for each in containers), name),
        containers=[_container(each, False) for each in containers],
        replicas=Value(desired.value.partition(" ")[0], desired.quote) if desired else None,
        runtime_class=spec.text("Runtime Class Name"),
        selector=_pairs(described.get("Node-Selectors") or described.get("Node-Selector")),
        needs_rank_table=any(each.value.startswith(RANK_TABLE_VOLUME) for each in spec.walk()),
        owner_kind=described.text("Controlled By").partition("/")[0],
        node=described.text("Node").partition("/")[0],
    )
    workload.containers += [_container(each, True) for each in spec.under("Init Containers")]
    if workload.role == "plugin":
        words = [word for each in containers for word in (*each.under("Command"), *each.under("Args"))]
        workload.flags = read_flags([(word.line, word.quote) for word in words])
    if template is None:
        _pod_status(described, workload)
    return workload


def _container(entry: Entry, is_init: bool) -> Container:
    visible = [each.quote for each in entry.under("Environment") if each.key == "ASCEND_VISIBLE_DEVICES"]
    requests, limits = _amounts(entry.get("Requests")), _amounts(entry.get("Limits"))
    return Container(entry.key, requests, limits, is_init, next(iter(visible), None))


def _pod_status(described: Entry, pod: Workload) -> None:
    containers = [*described.under("Init Containers"), *described.under("Containers")]
    if status := described.get("Status"):
        pod.state = Value(status.value.partition(" ")[0], status.quote)
        states = [state for each in containers if (state := each.get("State")) and state.value == "Waiting"]
        reasons = [why for state in states if (why := state.get("Reason"))]
        if reasons and pod.state.text in ("Pending", "Running"):
            pod.state = Value(reasons[0].value, reasons[0].quote)
        pod.ready = pod.state.text == "Running" and all(
            each.text("Ready") != "False" for each in described.under("Containers")
        )
    for reason, _, message in _warnings(described):
        # Events outlast their cause.
        if reason == "FailedScheduling" and not pod.node and (status is None or status.value == "Pending"):
            pod.unschedulable = message
        elif reason == ADMISSION_ERROR:
            pod.rejected = message
    if described.text("Reason") == ADMISSION_ERROR and (said := described.get("Message")):
        pod.rejected = Value(said.value, said.quote)


def _warnings(described: Entry) -> Iterator[tuple[str, str, Value]]:
    """Yield each warning event's reason, its pod if named, and its message."""
    for entry in described.walk():
        if found := _EVENT.search(entry.line):
            before = _BEFORE_MESSAGE.match(found[2])
            message = found[2][before.end() :] if before else found[2]
            yield found[1], (before and before[1]) or described.text("Name"), Value(message, entry.quote)


def _events(described: Entry) -> list[Workload]:
    lines = [entry.line for entry in described.walk()]
    placed = {pod for line in lines for pod in re.findall(r"Successfully assigned [\w.-]+/([\w.-]+)", line)}
    latest = {
        (pod, reason): workload
        for reason, pod, message in _warnings(described)
        for workload in from_event(pod, reason, message)
        if workload.rejected or not (pod in placed or (placed and not pod))
    }
    return list(latest.values())


def _fragments(described: Entry) -> Iterator[Workload]:
    for entry in described.walk():
        requests, limits = _amounts(entry.get("requests")), _amounts(entry.get("limits"))
        if amounts := requests | limits:
            quote = next(iter(amounts.values())).quote
            yield Workload("Pod", "", quote, fragment=True, containers=[Container("", requests, limits)])
        elif entry.key.lower() == "args":
            words = [(each.value, each.quote) for each in entry.walk()]
            if any(FLAG.search(text) for text, _ in words):
                yield Workload("DaemonSet", "", entry.quote, fragment=True, role="plugin", flags=read_flags(words))


DESCRIBE = Parser(
    "kubectl-describe",
    _parse,
    marker=CONCERNS_NPUS + "|-volcanoType|-presetVirtualDevice",
    title=translatable("kubectl describe and get events for NPUs"),
    words=("huawei.com/", "ascend-device-plugin"),
)
