"""A pod that asks for one static vNPU. Source: Ascend/mind-cluster, static vNPU guide."""

import json
import re
from collections import Counter

from nodetriage.base.errors import UsageError
from nodetriage.base.language import tr
from nodetriage.base.text import one_line, series
from nodetriage.facts.node import Node
from nodetriage.facts.vnpu_supply import supplies
from nodetriage.knowledge.vnpu import Template, can_split, templates
from nodetriage.knowledge.vnpu_resources import series_of

IMAGE = "IMAGE"


def templates_of(node: Node) -> list[Template]:
    """Return the templates that the node's chips offer or, if no chip was queried, those of their series."""
    kinds = {series_of(npu.name) for npu in node.npus if can_split(npu.name)}
    offered = [each for table in node.partitions for each in table.templates]
    known = offered or [each for each in templates() if series_of(each.resource) in kinds]
    return list({each.name: each for each in known}.values())


def made(node: Node) -> Counter[str]:
    """How many vNPUs there are of each template."""
    return Counter(vnpu.template_name for table in node.partitions for vnpu in table.vnpus)


def manifest(node: Node, name: str, image: str = IMAGE) -> tuple[str, list[str]]:
    """Return the pod's manifest, and notes on what would keep it from starting."""
    cluster, known = node.kubernetes, {each.name: each for each in templates_of(node)}
    if not known:
        raise UsageError(tr("No Ascend chip that can be split into vNPUs is known here."))
    if (template := known.get(name)) is None:
        raise UsageError(
            tr("These chips have no template {name}. They have {known}.", name=name, known=series(known, 20))
        )
    if not template.resource:
        raise UsageError(
            tr("The Kubernetes resource of {name} is not known. `kubectl describe node` lists it.", name=name)
        )
    if cluster.manager(cluster.here):
        raise UsageError(tr("The vNPUs of this node are made on demand, so a pod cannot ask for a static one."))
    if not re.fullmatch(r"\w[\w.:/@-]*", image, re.ASCII):
        raise UsageError(tr("{image} is not the name of an image.", image=repr(image)))
    uses_volcano = {each.flags.volcano for each in cluster.plugins_here if each.flags}
    lines = ["apiVersion: v1", "kind: Pod", "metadata:", f"  name: vnpu-{re.sub('[^a-z0-9]+', '-', name)}", "spec:"]
    lines += ["  restartPolicy: Never"]
    lines += ["  schedulerName: volcano # " + tr("the device plugin has -volcanoType=true")] * (True in uses_volcano)
    lines += ["  containers:", "    - name: main", f"      image: {json.dumps(image)}"]
    lines += ["      # " + tr("Do not set ASCEND_VISIBLE_DEVICES: the device plugin does."), "      resources:"]
    for kind in ("requests", "limits"):
        lines += [f"        {kind}:", f"          {template.resource}: 1"]
    notes = [tr("Replace IMAGE with an image that has CANN.")] * (image == IMAGE)
    if not uses_volcano or None in uses_volcano:
        notes.append(tr("Add `schedulerName: volcano` if the device plugin has -volcanoType=true. That was not read."))
    if not made(node)[name]:
        notes.append(
            tr("No {name} vNPU is known on this node. The pod stays Pending until some node has one.", name=name)
        )
    elif any(each.is_stale and each.resource == template.resource for each in supplies(node)):
        notes.append(tr("Kubernetes has an old count of these vNPUs. Restart the device plugin first."))
    return "".join(f"{line}\n" for line in lines), list(map(one_line, notes))
