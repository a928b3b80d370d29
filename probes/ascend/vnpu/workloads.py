"""Can a workload get the NPUs that it asks for, and why does a pod wait?"""

import re
from collections.abc import Iterator

from msgspec import structs

from nodetriage.base.language import tr
from nodetriage.base.patterns import lazy
from nodetriage.base.text import series, suggestion
from nodetriage.diagnose.finding import Code, Finding
from nodetriage.diagnose.probe import Probe, Result
from nodetriage.facts.kubernetes import WAITING_PODS, Value, Workload
from nodetriage.facts.node import Node
from nodetriage.facts.vnpu_supply import existing, knows_every_vnpu
from nodetriage.knowledge import vnpu_resources as resources
from nodetriage.probes.ascend.vnpu.scope import GUIDE, nothing_to_judge, unread

_SHOWN_LIVE = 5
_INSUFFICIENT = lazy(r"(?i)insufficient ([\w.-]+/[\w.-]*\w)")

TOO_MANY = Code(
    name="vnpu-more-than-one",
    summary="A pod asks for more than one vNPU",
    explanation="A pod can hold only one vNPU, in one container.",
    advice="Ask for exactly one vNPU, of a larger template if need be, or for whole chips.",
    source=GUIDE,
    severity="critical",
    owner="job-config",
)
REPLICAS = Code(
    name="vnpu-replicas",
    summary="A workload with a static vNPU has several replicas",
    explanation="The MindX DL guide supports a static vNPU only for a job of one container and one replica. The "
    "newest MindCluster guide no longer lists that limit, and dynamic vNPUs allow replicas.",
    advice="Use one replica for each workload, or check that your release supports more.",
    source="MindX DL, static virtualization: restrictions",
    severity="warning",
    owner="job-config",
)
INVALID = Code(
    name="npu-request-invalid",
    summary="Kubernetes will refuse this request for NPUs",
    explanation="A device is asked for in whole numbers and needs a limit. A request, if given, must equal the limit.",
    advice="Put the same whole number under `requests` and `limits`.",
    source=f"{GUIDE}; the validation of kube-apiserver 1.34",
    severity="critical",
    owner="job-config",
)
NO_SUCH_TYPE = Code(
    name="vnpu-type-unavailable",
    summary="A workload asks for a type of vNPU that does not exist",
    explanation="A static vNPU must be created before a pod can have it, and its resource name must match exactly. "
    "The pod stays Pending unless another node has that type.",
    advice="Ask for a type that exists, or create such a vNPU and restart the device plugin.",
    source=GUIDE,
    severity="warning",
    owner="job-config",
)
VISIBLE_DEVICES = Code(
    name="vnpu-visible-devices-set",
    summary="A pod with a static vNPU sets ASCEND_VISIBLE_DEVICES",
    explanation="The device plugin sets that variable for a static vNPU, and the pod's own value replaces it.",
    advice="Delete ASCEND_VISIBLE_DEVICES from the container's `env`.",
    source=GUIDE,
    severity="warning",
    owner="job-config",
)
NEEDS_VOLCANO = Code(
    name="vnpu-needs-volcano",
    summary="A pod asks for a dynamic vNPU without Volcano",
    explanation="Only Volcano turns a request for huawei.com/npu-core into a vNPU.",
    advice="Set `schedulerName: volcano`.",
    source="Ascend/mind-cluster, dynamic vNPU guide",
    severity="warning",
    owner="job-config",
)
PENDING = Code(
    name="npu-pod-pending",
    summary="A pod that asks for NPUs finds no node",
    explanation="The scheduler's message counts the nodes that failed each of its tests.",
    advice="Compare the pod's requests, selectors and tolerations with `kubectl describe node`.",
    source="the scheduler's PodScheduled condition and FailedScheduling events",
    severity="warning",
    owner="job-config",
)
REJECTED = Code(
    name="npu-pod-rejected",
    summary="The kubelet could not give a pod its NPUs",
    explanation="The pod was sent to a node whose device plugin then had no healthy device for it, or refused it. A "
    "plugin with -volcanoType=true expects its pods to come from Volcano.",
    advice="Read the device plugin's log on that node, check the pod's schedulerName, and create the pod again.",
    source="the kubelet's UnexpectedAdmissionError",
    severity="warning",
    owner="node-software",
)


def check(node: Node) -> Iterator[Result]:
    yield from unread(node, WAITING_PODS)
    workloads = [each for each in node.kubernetes.workloads if each.asks or each.unschedulable or each.rejected]
    if not workloads:
        yield nothing_to_judge(node, tr("workload that asks for NPUs"))
    for workload in workloads:
        if not workload.live:
            yield from _judge(node, workload)
    # A user's pod says nothing about this node's health, and a busy cluster has many pending pods.
    chips = {resources.series_of(npu.name) for npu in node.npus}
    waiting = [each for each in workloads if each.live and (each.unschedulable or each.rejected)]
    for workload in [each for each in waiting if chips & set(map(resources.series_of, each.asks))][:_SHOWN_LIVE]:
        yield from (structs.replace(finding, severity="info") for finding in _judge(node, workload))


def _judge(node: Node, workload: Workload) -> Iterator[Finding]:
    label = workload.label
    yield from _amounts(workload)
    vnpus = [
        (container, name, value)
        for container in workload.containers
        for name, value in container.asks.items()
        if resources.is_static_vnpu(name)
    ]
    # An init container has ended before the others start.
    held = [value for container, _, value in vnpus if not container.is_init]
    if (total := sum(value.number or 1 for value in held)) > 1:
        title = tr("{label} asks for {total} vNPUs, but a pod can hold only one", label=label, total=total)
        yield TOO_MANY.finding(label, title, [value.quote for value in held])
    if vnpus and workload.replicas and (workload.replicas.number or 1) > 1:
        title = tr(
            "{label} has {replicas} replicas, and a static vNPU supports only one",
            label=label,
            replicas=workload.replicas.text,
        )
        yield REPLICAS.finding(label, title, [workload.replicas.quote, vnpus[0][2].quote])
    if visible := [container.visible_devices for container, _, _ in vnpus if container.visible_devices]:
        yield VISIBLE_DEVICES.finding(
            label, tr("{label} has a static vNPU and sets ASCEND_VISIBLE_DEVICES", label=label), visible
        )
    for name, value in {name: value for _, name, value in vnpus if not workload.node}.items():
        yield from _type(node, workload, name, value)
    if (cores := workload.asks.get(resources.DYNAMIC)) and workload.scheduler == "default-scheduler":
        yield NEEDS_VOLCANO.finding(
            label, tr("{label} asks for npu-core from the default scheduler", label=label), [cores.quote]
        )
    if workload.unschedulable:
        yield _pending(node, workload, workload.unschedulable)
    if workload.rejected:
        yield REJECTED.finding(
            label,
            tr("The kubelet rejected {label}: {rejected}", label=label, rejected=workload.rejected.text),
            [workload.rejected.quote],
        )


def _amounts(workload: Workload) -> Iterator[Finding]:
    for container in workload.containers:
        for name, value in container.asks.items():
            request, limit = container.requests.get(name), container.limits.get(name)
            given = [each for each in (request, limit) if each]
            if re.fullmatch(r"-\d+|\d*\.\d*[1-9]\d*", value.text):
                problem = tr(
                    "asks for {value} of {name}, which is not a number of devices", value=value.text, name=name
                )
            elif request and limit and None not in (request.number, limit.number) and request.number != limit.number:
                problem = tr(
                    "requests {request} of {name} but has a limit of {limit}: they must be equal",
                    request=request.text,
                    name=name,
                    limit=limit.text,
                )
            elif limit is None and container.is_cut and not workload.fragment:
                title = tr(
                    "{workload} requests {name}, and the text ends before any limit for it",
                    workload=workload.label,
                    name=name,
                )
                detail = tr("If the manifest was not cut short, Kubernetes will refuse it.")
                yield INVALID.finding(workload.label, title, [value.quote], detail=detail, severity="warning")
                continue
            elif limit is None and not workload.fragment:
                problem = tr("requests {name} but has no limit for it", name=name)
            else:
                continue
            yield INVALID.finding(workload.label, f"{workload.label} {problem}", [each.quote for each in given])


def _type(node: Node, workload: Workload, name: str, value: Value) -> Iterator[Finding]:
    nodes, counts, label = node.kubernetes.nodes, existing(node), workload.label
    if counts[name] or any(name in each.offered for each in nodes):
        return
    present = sorted(filter(resources.is_static_vnpu, {*+counts, *(known for each in nodes for known in each.offered)}))
    if name not in resources.vnpu_types():
        title = tr("{label} asks for {name}, which is not a type of vNPU", label=label, name=name)
        yield NO_SUCH_TYPE.finding(
            label, title, [value.quote], detail=suggestion(name, present or resources.vnpu_types())
        )
    elif (
        all(each.lists_all for each in nodes)
        if nodes
        else knows_every_vnpu(node) and not node.kubernetes.has_other_hosts
    ):
        if len(nodes) > 1:
            title = tr("{label} asks for {name}, which none of these nodes has", label=label, name=name)
        else:
            title = tr("{label} asks for {name}, which this node does not have", label=label, name=name)
        detail = tr("There are {present}.", present=series(present)) if present else tr("There is no static vNPU.")
        yield NO_SUCH_TYPE.finding(label, title, [value.quote], detail=detail)


def _pending(node: Node, workload: Workload, message: Value) -> Finding:
    short_of = [name for name in dict.fromkeys(_INSUFFICIENT.findall(message.text)) if resources.is_npu(name)]
    reason = tr("no node that fits has enough free {short_of}", short_of=series(short_of)) if short_of else message.text
    return PENDING.finding(
        workload.label,
        tr("{workload} is Pending: {reason}", workload=workload.label, reason=reason),
        [message.quote],
        detail=" ".join(_supply_of(node, name) for name in short_of),
        advice=tr(
            "Wait for a pod that holds one to end, or add more. After creating a vNPU, restart the device plugin."
        )
        if short_of
        else None,
        devices=[workload.label, *workload.asks, *short_of],
    )


def _supply_of(node: Node, name: str) -> str:
    here = node.kubernetes.here
    if here is None or (allocatable := here.amount(here.allocatable, name)) is None:
        return tr("Either all are taken, or no node advertises it.")
    if (made := existing(node)[name]) > allocatable:
        return tr(
            "The chips of {here} have {made}, but it advertises {allocatable}.",
            here=here.label,
            made=made,
            allocatable=allocatable,
        )
    return tr(
        "On {here}, {allocatable} are allocatable, counting those in use.", here=here.label, allocatable=allocatable
    )


PROBE = Probe(
    "ascend.workloads",
    "NPU workloads",
    check,
    (TOO_MANY, REPLICAS, INVALID, NO_SUCH_TYPE, VISIBLE_DEVICES, NEEDS_VOLCANO, PENDING, REJECTED),
)
