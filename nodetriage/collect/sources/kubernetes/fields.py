"""The fields of Kubernetes objects that the probes need. No other field is recorded, since any may hold a secret."""

from collections.abc import Callable
from typing import Any

from nodetriage.base.patterns import lazy
from nodetriage.facts.kubernetes import Role, role_of
from nodetriage.knowledge.vnpu_resources import is_npu
from nodetriage.parse.ascend.vnpu.flags import FLAG, starts_plugin
from nodetriage.parse.ascend.vnpu.objects import HAMI_ANNOTATION, RANK_TABLE_VOLUME
from nodetriage.parse.ascend.vnpu.volcano import CONFIG_KEY

Object = dict[str, Any]
_VOLCANO_LINE = lazy(r"^[^#\n]*?(tiers:|name:\s*\S+|Ascend\w+VNPUEnable\W+\w+|\"?presetVirtualDevice\W+\w+\"?)")


def _keep(value: Any, shape: Any) -> Any:
    """Filter a value by a shape: a dict of shapes, a function, or None to keep it. Lists are filtered item by item."""
    if callable(shape):
        return shape(value)
    if shape is None:
        return value
    if isinstance(value, list):
        return [kept for item in value if (kept := _keep(item, shape))]
    kept = {key: _keep(value[key], inner) for key, inner in shape.items() if value.get(key) is not None}
    return {key: inner for key, inner in kept.items() if inner not in ({}, [])}


def _keys(wanted: Callable[[str], bool]) -> Callable[[Object], Object]:
    return lambda mapping: {key: value for key, value in mapping.items() if wanted(key)}


def _condition(name: str, *fields: str) -> Callable[[list[Object]], Any]:
    shape = dict.fromkeys(("type", "status", *fields))
    return lambda conditions: _keep([each for each in conditions if each.get("type") == name], shape)


def _pod_spec(described: Object) -> Object:
    spec: Object = described.get("spec", {})
    return dict(spec["template"]["spec"]) if "template" in spec else spec


def role(described: Object) -> Role | None:
    images = [each.get("image", "") for each in _pod_spec(described).get("containers", ())]
    return role_of(*images, described["metadata"]["name"])


def asks_for_npus(pod: Object) -> bool:
    containers = [each for key in ("containers", "initContainers") for each in _pod_spec(pod).get(key, ())]
    return any(is_npu(name) for each in containers for name in each.get("resources", {}).get("limits", ()))


def _plugin_words(words: list[str]) -> list[str]:
    line = " ".join(words)
    kept = ["device-plugin"] * starts_plugin(line) + [found[0] for found in FLAG.finditer(line)]
    return [" ".join(kept)] if kept else []


def workload(described: Object) -> Object:
    container: Object = {
        "name": None,
        "resources": {"requests": _keys(is_npu), "limits": _keys(is_npu)},
        "env": lambda entries: [{"name": e["name"]} for e in entries if e["name"] == "ASCEND_VISIBLE_DEVICES"],
    }
    if found := role(described):
        container["image"] = None
    if found == "plugin":
        container |= {"command": _plugin_words, "args": _plugin_words}
    spec = dict.fromkeys(("nodeName", "schedulerName", "runtimeClassName", "nodeSelector")) | {
        "initContainers": container,
        "containers": container,
        "volumes": {"configMap": lambda source: {"name": RANK_TABLE_VOLUME} if _is_rank_table(source) else {}},
    }
    state = {"ready": None, "state": {"waiting": {"reason": None}}}
    status = dict.fromkeys(("phase", "reason", "observedGeneration", "readyReplicas")) | {
        "conditions": _condition("PodScheduled", "reason", "message"),
        "initContainerStatuses": state,
        "containerStatuses": state,
    }
    metadata = dict.fromkeys(("name", "namespace", "deletionTimestamp")) | {"ownerReferences": {"kind": None}}
    shape = {"metadata": metadata, "spec": spec | {"replicas": None, "template": {"spec": spec}}, "status": status}
    return dict(_keep(described, shape))


def _is_rank_table(source: Object) -> bool:
    return str(source.get("name")).startswith(RANK_TABLE_VOLUME)


def node(described: Object) -> Object:
    amounts = _keys(lambda name: is_npu(name) or name in ("cpu", "pods"))
    metadata = {
        "name": None,
        "labels": None,  # a DaemonSet may select by any of them
        "annotations": lambda notes: {name: "" for name in notes if name.startswith(HAMI_ANNOTATION)},
    }
    status = {
        "capacity": amounts,
        "allocatable": amounts,
        "conditions": _condition("Ready"),
        "nodeInfo": {"containerRuntimeVersion": None},
    }
    return dict(_keep(described, {"metadata": metadata, "status": status}))


def config_map(described: Object) -> Object:
    def plugins_and_preset(text: str) -> str:
        """Keep only the plugins' names and the preset, since other plugins' arguments hold addresses and passwords."""
        return "".join(f"{found[1]}\n" for line in text.splitlines() if (found := _VOLCANO_LINE.match(line)))

    data = {CONFIG_KEY: plugins_and_preset, "DeviceInfoCfg": None, "ManuallySeparateNPU": None}
    return dict(_keep(described, {"metadata": {"name": None, "namespace": None}, "data": data}))
