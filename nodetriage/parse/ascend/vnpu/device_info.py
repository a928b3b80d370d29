"""The ConfigMap mindx-dl-deviceinfo-NODE. Source: Ascend/mind-cluster, the device plugin's API reference."""

import json
from typing import Any

from nodetriage.base.errors import MalformedError
from nodetriage.base.language import tr, translatable
from nodetriage.base.patterns import lazy
from nodetriage.facts import kubernetes
from nodetriage.facts.document import Document, Quote
from nodetriage.facts.kubernetes import ChipFault, DeviceInfo, Value
from nodetriage.facts.node import Node
from nodetriage.parse.ascend.vnpu.objects import readable_objects, value_of
from nodetriage.parse.parser import Parser

NAME_PREFIX = "mindx-dl-deviceinfo-"
_START = lazy(r'"DeviceList"\s*:\s*(?=\{\s*"[\w.-]+/)')
_NAME = lazy(NAME_PREFIX + r"([\w.-]+)")
_SEPARATED = lazy(r"ManuallySeparateNPU:\s*(?:-{4}\s*)?[\"']?((?:(?:Ascend\w+|npu)-\d+,?)+)")


def _parse(document: Document, node: Node) -> bool:
    found = []
    for tree in readable_objects(document):
        if config := tree["data"]["DeviceInfoCfg"]:
            info = _read(config.text, config.quote)
            info.node, info.live = tree["metadata"]["name"].text.removeprefix(NAME_PREFIX), not document.pasted
            separated = tree["data"]["ManuallySeparateNPU"]
            info.separated = value_of(separated) if separated.text.strip() else None
            found.append(info)
    found = found or _from_text(document)
    node.kubernetes.device_info += found
    return bool(found)


def _from_text(document: Document) -> list[DeviceInfo]:
    """Read the value from `kubectl describe`, or by itself."""
    text, found = "\n".join(document.lines), []
    starts = [start.start() for start in _START.finditer(text)]
    for before, start, end in zip([0, *starts], starts, [*starts[1:], len(text)], strict=False):
        info = _read(text[start:end], document.quote(text.count("\n", 0, start)))
        info.node = next(reversed(_NAME.findall(text, before, start)), "")
        # Older kubectl prints the keys in any order.
        own = max(text.rfind(NAME_PREFIX, before, start), start if before else 0)
        following = text.find(NAME_PREFIX, start, end)
        if separated := _SEPARATED.search(text, own, end if following < 0 else following):
            info.separated = Value(separated[1], document.quote(text.count("\n", 0, separated.start(1))))
        found.append(info)
    return found


def _read(text: str, quote: Quote) -> DeviceInfo:
    info = DeviceInfo(quote)
    try:
        start = _START.search(text)
        lists = json.JSONDecoder().raw_decode(text, start.end())[0] if start else json.loads(text)["DeviceInfo"]
        for key, value in lists.items():
            if key.endswith("-Unhealthy"):
                info.unhealthy += filter(None, value.split(","))
            elif key.endswith("-NetworkUnhealthy"):
                info.network_unhealthy += filter(None, value.split(","))
            elif key.endswith("-Fault"):
                info.faults += map(_fault, json.loads(value or "[]") or ())
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise MalformedError(
            tr("DeviceInfoCfg at line {line} is cut short or is not the plugin's JSON", line=quote.line)
        ) from error
    return info


def _fault(entry: dict[str, Any]) -> ChipFault:
    level = entry.get("fault_handling") or entry.get("fault_level") or ""
    of_network = "Network" in entry.get("fault_type", "")
    return ChipFault(str(entry["npu_name"]), str(level), str(entry.get("fault_code", "")), of_network)


DEVICE_INFO = Parser(
    "ascend-device-info",
    _parse,
    (kubernetes.DEVICE_INFO,),
    rf"DeviceInfoCfg|{_START.pattern}",
    translatable("the device plugin's device-info ConfigMap"),
    words=("DeviceInfoCfg",),
)
