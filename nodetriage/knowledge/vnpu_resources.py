"""The names under which Kubernetes hands out NPUs.

Sources: Ascend/mind-cluster, the device plugin and its manifests; Project-HAMi/ascend-device-plugin, its device config.
"""

import re

from nodetriage.base.patterns import lazy
from nodetriage.knowledge.vnpu import templates

DYNAMIC = "huawei.com/npu-core"
# Clouds and other plugins choose names of their own.
_ANY = lazy(r"[\w.-]+/.*(ascend|(?<![a-z])v?npu(?![a-z]))|[\w.-]*ascend[\w.-]*/", re.IGNORECASE)
_WHOLE = lazy(r"huawei\.com/(Ascend(310|310B|310P|910)|Ascend310P-(V|VPro|IPro)|npu)")
_HAMI = lazy(r"huawei\.com/Ascend(\w+(-\d)?-(memory|core)|910(A|B(\d(-\d)?)?|C))")
_SLICE = lazy(r"huawei\.com/Ascend\d{3}[a-z0-9]*[-_][\w.-]+", re.IGNORECASE)


def is_npu(resource: str) -> bool:
    return bool(_ANY.match(resource))


def is_whole_chip(resource: str) -> bool:
    return bool(_WHOLE.fullmatch(resource))


def is_hami(resource: str) -> bool:
    return bool(_HAMI.fullmatch(resource))


def is_static_vnpu(resource: str) -> bool:
    """Whether the name has the form of a static vNPU, even if its type is misspelt."""
    return bool(_SLICE.fullmatch(resource)) and not (is_whole_chip(resource) or is_hami(resource))


def vnpu_types() -> set[str]:
    """Return all vNPU resource names. The plugin also knows vir03_1c_8g, which the guide lists for no chip."""
    return {known.resource for known in templates()} | {"huawei.com/Ascend910-3c.1cpu.8g"}


def series_of(name: str) -> str | None:
    """The series in a chip's name, a resource or an `accelerator` label, as the plugin spells it."""
    found = re.search(r"310P|310|910", name, re.IGNORECASE)
    return f"Ascend{found[0].upper()}" if found else None


def short(resource: str) -> str:
    return resource.removeprefix("huawei.com/")
