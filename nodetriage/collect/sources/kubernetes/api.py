"""What Kubernetes knows of this node's NPUs. Only a node with NPUs and a kubelet asks."""

import json
import os
import socket
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from nodetriage.base.language import tr
from nodetriage.base.patterns import lazy
from nodetriage.base.process import find_command
from nodetriage.capture.model import Observation, Status
from nodetriage.collect.reader import Reader, SourceError
from nodetriage.collect.sources import presence
from nodetriage.collect.sources.kubernetes import fields, kubectl
from nodetriage.collect.sources.kubernetes.fields import Object
from nodetriage.facts import kubernetes as keys
from nodetriage.facts.host import KUBELETS
from nodetriage.parse.ascend.vnpu.device_info import NAME_PREFIX

_NODE_NAME = lazy(r"[a-z0-9][a-z0-9.-]*")
# Read from the server's cache, since every node of a cluster may ask once a minute.
_CACHED = "resourceVersion=0"


def _has_kubelet(reader: Reader) -> bool:
    if "NODE_NAME" in os.environ or any(map(reader.exists, kubectl.KUBELET_CONFIGS)):
        return True
    return any(reader.peek(f"/proc/{pid}/comm") in KUBELETS for pid in reader.names("/proc") if pid.isdecimal())


def read(reader: Reader) -> None:
    if not _has_kubelet(reader):
        raise SourceError(presence.NO_KUBERNETES, Status.ABSENT)
    if find_command("kubectl") is None:
        raise SourceError(tr("kubectl is not installed"), Status.UNSUPPORTED)
    options, node = _connect(reader)
    reader.append(keys.ACCESS, options)
    _record(reader, keys.NODE, {"kind": "Node"} | fields.node(node))
    _read_objects(reader, options, node["metadata"]["name"])


def _connect(reader: Reader) -> tuple[list[str], Object]:
    failures = []
    for options in kubectl.configurations(reader):
        try:
            return options, _own_node(reader, options)
        except SourceError as error:
            failures.append(error)
    if not failures:
        raise SourceError(tr("kubectl is not configured for this user: set KUBECONFIG"), Status.UNSUPPORTED)
    raise failures[0]


def _own_node(reader: Reader, options: list[str]) -> Object:
    """Find this node's object. The boot id finds it under any name, and rules out a namesake in another cluster."""
    name = (os.environ.get("NODE_NAME") or reader.peek("/proc/sys/kernel/hostname") or socket.gethostname()).lower()
    boot = reader.peek("/proc/sys/kernel/random/boot_id")

    def boot_of(node: Object) -> str | None:
        return node.get("status", {}).get("nodeInfo", {}).get("bootID") or None

    if not _NODE_NAME.fullmatch(name):
        raise SourceError(tr("this host's name is no node name: set NODE_NAME"))
    try:
        node: Object = kubectl.get(reader, options, f"/api/v1/nodes/{name}")
    except SourceError as error:
        if error.status is not Status.ABSENT:
            raise
        nodes = kubectl.get(reader, options, f"/api/v1/nodes?{_CACHED}")["items"]
        if own := [each for each in nodes if boot and boot_of(each) == boot]:
            return dict(own[0])
        raise SourceError(tr("the cluster has no node {name}: check KUBECONFIG, or set NODE_NAME", name=name)) from None
    if boot and boot_of(node) not in (None, boot):
        raise SourceError(
            tr("the cluster's node {name} is another machine, or its kubelet has not reported since boot", name=name)
        )
    return node


def _read_objects(reader: Reader, options: list[str], name: str) -> None:
    def listing(key: str, kind: str, path: str, wanted: Callable[[Object], Any]) -> list[Object]:
        keep = fields.config_map if kind == "ConfigMap" else fields.workload
        try:
            items = kubectl.get(reader, options, f"{path}{'&' if '?' in path else '?'}{_CACHED}")["items"] or []
        except SourceError as error:
            reader.record(Observation(key, error.status, reason=str(error)))
            return []
        kept = [{"kind": kind} | keep(item) for item in items if wanted(item)]
        _record(reader, key, {"kind": "List", "items": kept})
        return kept

    def pod_matters(pod: Object) -> bool:
        return bool(fields.role(pod)) or fields.asks_for_npus(pod)

    on_node, named = "/api/v1/pods?fieldSelector=spec.nodeName=", "configmaps?fieldSelector=metadata.name="
    with ThreadPoolExecutor() as pool:
        device_info = f"/api/v1/namespaces/kube-system/{named}{NAME_PREFIX}{name}"
        asked = [
            pool.submit(listing, keys.WAITING_PODS, "Pod", f"{on_node},status.phase=Pending", fields.asks_for_npus),
            pool.submit(listing, keys.DEVICE_INFO, "ConfigMap", device_info, bool),
        ]
        pods = listing(keys.PODS, "Pod", on_node + name, pod_matters)
        if not any(fields.role(pod) in ("plugin", "hami") for pod in pods):
            asked.append(pool.submit(listing, keys.DAEMON_SETS, "DaemonSet", "/apis/apps/v1/daemonsets", fields.role))
        if "volcano" in json.dumps(pods):
            volcano = f"/api/v1/{named}volcano-scheduler-configmap"
            asked.append(pool.submit(listing, keys.VOLCANO_CONFIG, "ConfigMap", volcano, bool))
            listing(keys.DEPLOYMENTS, "Deployment", "/apis/apps/v1/deployments", fields.role)
        for answer in asked:
            answer.result()


def _record(reader: Reader, key: str, described: Object) -> None:
    reader.record(Observation(key, text=json.dumps(described, indent=2) + "\n"))
