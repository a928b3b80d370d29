"""Nodes and workloads in YAML or JSON: manifests, `kubectl get -o yaml|json`, and what the live source keeps."""

from collections.abc import Iterator

from nodetriage.base.errors import MalformedError
from nodetriage.base.language import tr, translatable
from nodetriage.base.patterns import lazy
from nodetriage.facts import kubernetes
from nodetriage.facts.document import Document
from nodetriage.facts.kubernetes import ClusterNode, Container, Value, Workload, role_of
from nodetriage.facts.node import Node
from nodetriage.knowledge.vnpu_resources import is_npu
from nodetriage.parse.ascend.vnpu.flags import read_flags
from nodetriage.parse.parser import Parser
from nodetriage.parse.structured import Tree, is_elided, trees
from nodetriage.parse.values import integer

CONCERNS_NPUS = r"(?i)huawei\.com/|ascend|(volcano|vc)-scheduler|hccl-controller"
HAMI_ANNOTATION = "hami.io/node-register-Ascend"
RANK_TABLE_VOLUME = "rings-config-"
_NAMES_NPU = lazy(r"huawei\.com/|[Aa]scend-?\d|NPU|\bv?npu\b")
ADMISSION_ERROR = "UnexpectedAdmissionError"


def objects_in(document: Document) -> Iterator[Tree]:
    """Yield each object, including the items of lists."""
    for root in trees(document, past_elisions=True):
        yield from (*root, *root["items"]) or (root,)


def readable_objects(document: Document) -> list[Tree]:
    """Return the objects before any syntax error, for parsers that can fall back on plain lines."""
    found: list[Tree] = []
    try:
        for tree in objects_in(document):
            found.append(tree)
    except MalformedError:
        if not document.pasted:
            raise
    return found


def value_of(tree: Tree) -> Value:
    return Value(tree.text, tree.quote)


def npu_amounts(listing: Tree) -> dict[str, Value]:
    return {name: value_of(amount) for name, amount in listing.fields.items() if is_npu(name)}


def concerns_npus(node: ClusterNode) -> bool:
    accelerator = node.labels.get("accelerator")
    return bool(node.live or node.capacity or node.allocatable or (accelerator and "huawei" in accelerator.text))


def _parse(document: Document, node: Node) -> bool:
    nodes, workloads = [], []
    elided = is_elided(document)
    for tree in readable_objects(document):
        if tree["kind"].text == "Node" or tree["status"]["allocatable"]:
            nodes.append(_node(tree, elided))
        elif tree["kind"].text == "Event":
            workloads += _event(tree)
        else:
            workloads += [each for path in _pod_specs(tree) if (each := _workload(path, elided)).role or each.asks]
    nodes = list(filter(concerns_npus, nodes))
    node.kubernetes.nodes += nodes
    node.kubernetes.workloads += workloads
    return bool(nodes or workloads) or not document.pasted


def _node(tree: Tree, elided: bool) -> ClusterNode:
    metadata, status = tree["metadata"], tree["status"]
    return ClusterNode(
        metadata["name"].text,
        (metadata["name"] or tree).quote,
        live=not tree.document.pasted,
        labels={name: value_of(label) for name, label in metadata["labels"].fields.items()},
        capacity=npu_amounts(status["capacity"]),
        allocatable=npu_amounts(status["allocatable"]),
        lists_all=not elided and all(status["allocatable"][name] for name in ("cpu", "pods")),
        engine=status["nodeInfo"]["containerRuntimeVersion"].text or None,
        reporting=_condition(status, "Ready")["status"].text != "Unknown",
        has_hami=any(name.startswith(HAMI_ANNOTATION) for name in metadata["annotations"].fields),
    )


def _condition(status: Tree, name: str) -> Tree:
    return next((each for each in status["conditions"] if each["type"].text == name), status["conditions"][name])


def _event(tree: Tree) -> list[Workload]:
    subject = tree["involvedObject"] or tree["regarding"]
    return from_event(subject["name"].text, tree["reason"].text, value_of(tree["message"] or tree["note"]))


def from_event(pod: str, reason: str, message: Value) -> list[Workload]:
    """Make a pod from an event. An event shows no requests, so it counts only if its message names an NPU."""
    if not _NAMES_NPU.search(message.text):
        return []
    if reason == "FailedScheduling":
        return [Workload("Pod", pod, message.quote, fragment=True, unschedulable=message)]
    return [Workload("Pod", pod, message.quote, fragment=True, rejected=message)] * (reason == ADMISSION_ERROR)


def _pod_specs(root: Tree) -> Iterator[list[Tree]]:
    """Yield the path to each pod spec, since a custom resource may keep its replicas and scheduler at any level."""
    seen, waiting = set(), [[root]]
    while waiting:
        path = waiting.pop()
        if path[-1] in seen:
            continue
        seen.add(path[-1])
        if isinstance(path[-1]["containers"].value, list):
            yield path
        else:
            waiting += [[*path, child] for child in reversed([*path[-1], *path[-1].fields.values()])]


def _workload(path: list[Tree], elided: bool) -> Workload:
    root, spec = path[0], path[-1]
    metadata, kind = root["metadata"], root["kind"].text

    def nearest(*keys: str) -> Tree | None:
        return next((tree[key] for tree in reversed(path) for key in keys if tree[key]), None)

    replicas, scheduler = nearest("replicas", "parallelism"), nearest("schedulerName")
    workload = Workload(
        kind or "Pod",
        metadata["name"].text or metadata["generateName"].text,
        (metadata["name"] or spec).quote,
        namespace=metadata["namespace"].text,
        live=not root.document.pasted,
        fragment=not kind or elided,
        role=role_of(*(each["image"].text for each in spec["containers"]), metadata["name"].text),
        containers=[_container(each, key) for key in ("initContainers", "containers") for each in spec[key]],
        replicas=value_of(replicas) if replicas else None,
        scheduler=scheduler.text if scheduler else "default-scheduler" if kind and not elided else None,
        runtime_class=spec["runtimeClassName"].text,
        selector={name: value_of(label) for name, label in spec["nodeSelector"].fields.items()},
        needs_rank_table=any(each["configMap"]["name"].text.startswith(RANK_TABLE_VOLUME) for each in spec["volumes"]),
        owner_kind=next((owner["kind"].text for owner in metadata["ownerReferences"]), ""),
        node=spec["nodeName"].text,
    )
    if workload.role == "plugin":
        words = [word for each in spec["containers"] for word in (*each["command"], *each["args"])]
        workload.flags = read_flags([(word.text, word.quote) for word in words])
    if kind == "Pod" and root["status"]["phase"]:
        _pod_status(root, workload)
    elif kind == "Deployment" and root["status"].fields:
        ready = root["status"]["readyReplicas"]
        workload.ready = bool(integer(ready.text))
        workload.state = Value(tr("{ready} ready", ready=ready.text or 0), (ready or metadata["name"]).quote)
    return workload


def _container(tree: Tree, listed_under: str) -> Container:
    visible = [each["name"].quote for each in tree["env"] if each["name"].text == "ASCEND_VISIBLE_DEVICES"]
    resources = tree["resources"]
    requests, limits = npu_amounts(resources["requests"]), npu_amounts(resources["limits"])
    return Container(
        tree["name"].text,
        requests,
        limits,
        is_cut=bool(requests.keys() - limits.keys()) and (resources["limits"] or resources).may_go_on,
        is_init=listed_under == "initContainers",
        visible_devices=next(iter(visible), None),
    )


def _pod_status(root: Tree, pod: Workload) -> None:
    status, leaving = root["status"], root["metadata"]["deletionTimestamp"]
    containers = [*status["initContainerStatuses"], *status["containerStatuses"]]
    reasons = [each["state"]["waiting"]["reason"] for each in containers]
    pod.state = value_of(status["phase"])
    if leaving:
        pod.state = Value("Terminating", leaving.quote)
    elif not pod.is_over:
        pod.state = value_of(next(filter(None, reasons), status["phase"]))
    all_ready = all(each["ready"].is_true for each in status["containerStatuses"])
    pod.ready = pod.state.text == "Running" and all_ready
    scheduled = _condition(status, "PodScheduled")
    if scheduled["status"].text == "False" and not pod.node:
        pod.unschedulable = value_of(scheduled["message"] or scheduled["reason"] or scheduled["status"])
    if status["reason"].text == ADMISSION_ERROR:
        pod.rejected = value_of(status["message"] or status["reason"])


def _parse_access(document: Document, node: Node) -> bool:
    node.kubernetes.options = [line for line in document.lines if line.startswith("--kubeconfig=")]
    return True


ACCESS = Parser("kubectl-options", _parse_access, (kubernetes.ACCESS,))
OBJECTS = Parser(
    "kubernetes-npu-objects",
    _parse,
    (kubernetes.NODE, kubernetes.PODS, kubernetes.WAITING_PODS, kubernetes.DAEMON_SETS, kubernetes.DEPLOYMENTS),
    CONCERNS_NPUS,
    translatable("manifests and kubectl get -o yaml|json for NPUs"),
    words=("huawei.com/",),
)
