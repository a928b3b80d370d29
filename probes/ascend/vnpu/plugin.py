"""Does the Ascend device plugin run here, in the variant for this chip, with flags that it accepts?"""

from collections.abc import Iterator

from nodetriage.base.language import tr
from nodetriage.base.text import series
from nodetriage.diagnose.finding import Code, Finding
from nodetriage.diagnose.probe import Probe, Result, Unreadable
from nodetriage.facts.kubernetes import DAEMON_SETS, PODS, ClusterNode, PluginFlags, Value, Workload
from nodetriage.facts.node import Node
from nodetriage.knowledge.vnpu_resources import series_of
from nodetriage.probes.ascend.vnpu.scope import GUIDE, has_static_vnpus, nothing_to_judge, unread, was_listed
from nodetriage.probes.ascend.wording import on_node

MISSING = Code(
    name="device-plugin-missing",
    summary="No Ascend device plugin runs on this node",
    explanation="Kubernetes learns of NPUs and vNPUs only from a device plugin, so no pod that asks for one is "
    "sent here.",
    advice="Apply the plugin's manifest, and give the node the labels that its DaemonSet selects.",
    source=GUIDE,
    severity="warning",
    owner="node-software",
)
DOWN = Code(
    name="device-plugin-down",
    summary="The Ascend device plugin is not running",
    explanation="While it is down, the node offers no NPU to new pods. Running pods keep their devices.",
    advice="`kubectl describe` the pod, and read /var/log/mindx-dl/devicePlugin/devicePlugin.log on its node. A "
    "restart does not help: the kubelet already retries.",
    source=GUIDE,
    severity="warning",
    owner="node-software",
)
WRONG_VARIANT = Code(
    name="device-plugin-wrong-variant",
    summary="The device plugin's manifest is for another chip",
    explanation="Older releases have a manifest for each series of chips, which selects nodes by their "
    "`accelerator` label.",
    advice="Apply the manifest for this series, and set the node's `accelerator` label to match.",
    source="Ascend/mind-cluster, the device plugin's manifests",
    severity="warning",
    owner="node-software",
)
FLAGS = Code(
    name="device-plugin-flags",
    summary="The device plugin's flags contradict each other",
    explanation="The plugin refuses to start with them.",
    advice="Correct the arguments in its DaemonSet.",
    source="Ascend/mind-cluster, the device plugin's main.go",
    severity="warning",
    owner="node-software",
)


def check(node: Node) -> Iterator[Result]:
    cluster, here = node.kubernetes, node.kubernetes.here
    yield from unread(node, PODS, DAEMON_SETS)
    plugins = [each for each in cluster.with_role("plugin", "hami") if each.kind == "Pod" or not each.live]
    for plugin in plugins:
        if plugin.is_failing and plugin.state:
            yield _down(plugin, plugin.state)
        elif plugin.is_starting and plugin.state and not any(p.ready and p.node == plugin.node for p in plugins):
            yield Unreadable(
                tr(
                    "the device plugin {plugin} is {state}: look again in a minute",
                    plugin=plugin.name,
                    state=plugin.state.text,
                )
            )
        if plugin.flags and (problems := list(_flag_problems(plugin.flags, node))):
            yield FLAGS.finding(
                plugin.label, tr("The device plugin {problems}", problems=series(problems)), [plugin.flags.quote]
            )
    if not plugins:  # no pod has replaced one that ended
        ended = [each for each in cluster.workloads if each.role == "plugin" and each.is_over]
        yield from (_down(each, each.state) for each in ended[-1:] if each.state)
    yield from _variant(node)
    # A plugin that runs as a service, or under another name, still shows in the resources that it advertises.
    if here and was_listed(node, PODS) and not (here.offered or any(each.live for each in plugins)):
        yield _missing(node, here)
    elif not plugins:
        yield nothing_to_judge(node, tr("pod or manifest of the Ascend device plugin"))


def _down(plugin: Workload, state: Value) -> Finding:
    name = on_node(plugin.name, plugin.node)
    how = tr("is not ready") if state.text == "Running" else tr("is not running: {state}", state=state.text)
    return DOWN.finding(plugin.label, tr("The device plugin {name} {how}", name=name, how=how), [state.quote])


def _flag_problems(flags: PluginFlags, node: Node) -> Iterator[str]:
    shared = (flags.shares or 1) > 1
    if flags.preset is False and flags.volcano is False:
        yield tr("has -presetVirtualDevice=false, which needs -volcanoType=true")
    if flags.preset is False and shared:
        yield tr("has -presetVirtualDevice=false, which needs -shareDevCount=1")
    if flags.mixed_cards and flags.volcano:
        yield tr("has -use310PMixedInsert=true, which needs -volcanoType=false")
    if flags.mixed_cards and shared:
        yield tr("has -use310PMixedInsert=true, which needs -shareDevCount=1")
    if flags.preset and shared and has_static_vnpus(node) and any("310P" in npu.name for npu in node.npus):
        yield tr("needs -shareDevCount=1 on a node with vNPUs")


def _variant(node: Node) -> Iterator[Finding]:
    cluster, here = node.kubernetes, node.kubernetes.here
    chips = {series_of(npu.name) for npu in node.npus}
    plugins = cluster.plugins_here or [each for each in cluster.with_role("plugin") if each.kind != "Pod"]
    labels = [each.selector.get("accelerator") for each in plugins]
    wanted = {series_of(label.text) if label else None for label in labels}
    if chips and wanted and None not in chips | wanted and chips.isdisjoint(wanted):
        # Every variant has the same program, which detects the chip itself.
        works = bool(here and here.offered)
        yield WRONG_VARIANT.finding(
            "device plugin",
            tr(
                "The device plugin's manifest is for {wanted}, and this node has {chips}",
                wanted=series(sorted(map(str, wanted))),
                chips=series(sorted(map(str, chips))),
            ),
            [*(label.quote for label in labels if label), node.npus[0].quote],
            detail=tr("It advertises this node's chips anyway.") if works else "",
            severity="info" if works else None,
        )


def _missing(node: Node, here: ClusterNode) -> Finding:
    own = {name: label.text for name, label in here.labels.items()}
    chips = {None, *(series_of(npu.name) for npu in node.npus)}
    lacking = [
        {f"{name}={label.text}": label.quote for name, label in each.selector.items() if own.get(name) != label.text}
        for each in node.kubernetes.with_role("plugin")
        if "accelerator" not in each.selector or series_of(each.selector["accelerator"].text) in chips
    ]
    nearest = min(lacking, key=len, default={})
    command = f"kubectl label --overwrite node {here.name} {' '.join(nearest)}"
    return MISSING.finding(
        here.label,
        tr("No Ascend device plugin runs on {here}", here=here.label),
        [here.quote, *nearest.values()],
        detail=tr("Its DaemonSet selects {nearest}, which the node lacks.", nearest=series(nearest)) if nearest else "",
        advice=tr("If this node should serve NPUs, run `{command}`.", command=command) if nearest else None,
    )


PROBE = Probe("ascend.plugin", "Device plugin", check, (MISSING, DOWN, WRONG_VARIANT, FLAGS))
