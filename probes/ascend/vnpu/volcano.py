"""Do Volcano and the controllers beside it run, and do they agree with the device plugin?"""

from collections.abc import Iterator

from nodetriage.base.language import tr
from nodetriage.base.text import count
from nodetriage.diagnose.finding import Code, Finding
from nodetriage.diagnose.probe import Probe, Result, Unreadable
from nodetriage.facts.kubernetes import DEPLOYMENTS, VOLCANO_CONFIG, PluginFlags, Role, VolcanoConfig
from nodetriage.facts.node import Node
from nodetriage.probes.ascend.vnpu.scope import GUIDE, has_static_vnpus, nothing_to_judge, unread, was_listed

DOWN = Code(
    name="volcano-down",
    summary="Volcano's scheduler is gone or not running",
    explanation="With -volcanoType=true the device plugin leaves the choice of chips to Volcano. Its pods stay Pending "
    "without it, and uninstalling it while jobs run is not supported.",
    advice="Bring volcano-scheduler back. To do without Volcano, end its jobs and run the plugin with "
    "-volcanoType=false.",
    source=GUIDE,
    severity="warning",
    owner="node-software",
)
NO_NPU_PLUGIN = Code(
    name="volcano-lacks-npu-plugin",
    summary="Volcano's configuration has no NPU plugin",
    explanation="The device plugin waits for Volcano to name the chips of each pod, and only the volcano-npu plugin "
    "does that.",
    advice="Deploy the Volcano that comes with the device plugin's release, and list its volcano-npu plugin under "
    "`tiers`; or run the device plugin with -volcanoType=false.",
    source=GUIDE,
    severity="warning",
    owner="node-software",
)
PRESET = Code(
    name="volcano-preset-mismatch",
    summary="Volcano and the device plugin disagree on presetVirtualDevice",
    explanation="true means static vNPUs, made by hand, and false means dynamic ones. The two cannot be mixed, and "
    "Volcano refuses dynamic jobs while its own setting is true.",
    advice="Give presetVirtualDevice the same value in the plugin's arguments and in Volcano's init-params, where it "
    "is a quoted string.",
    source="Ascend/mind-cluster, dynamic vNPU guide and the volcano-npu plugin's factory.go",
    severity="warning",
    owner="node-software",
)
NO_RANK_TABLES = Code(
    name="rank-table-controller-down",
    summary="Neither HCCL-Controller nor Ascend Operator is running",
    explanation="One of them writes the rank table that a training job under Volcano waits for. Inference needs "
    "neither.",
    advice="Deploy Ascend Operator, or HCCL-Controller on older releases, or fix its pod.",
    source=GUIDE,
    severity="warning",
    owner="node-software",
)


def check(node: Node) -> Iterator[Result]:
    cluster = node.kubernetes
    yield from unread(node, DEPLOYMENTS, VOLCANO_CONFIG)
    flags = [each.flags for each in cluster.plugins_here if each.flags and each.flags.volcano]
    jobs = [each for each in cluster.workloads if each.scheduler == "volcano" and each.node and not each.is_over]
    yield from _not_running(node, "volcano", DOWN)
    if _is_absent(node, "volcano") and (flags or jobs):
        need = (
            tr("{pods} placed by it", pods=count(len(jobs), "pod"))
            if jobs
            else tr("a device plugin with -volcanoType=true")
        )
        evidence = [*(job.quote for job in jobs), *(each.quote for each in flags)]
        yield DOWN.finding("Volcano", tr("Volcano is not installed, but this node has {need}", need=need), evidence)
    training = [job for job in jobs if job.needs_rank_table or job.owner_kind == "AscendJob"]
    if training or not node.whole:
        yield from _not_running(node, "rank-tables", NO_RANK_TABLES)
    if training and _is_absent(node, "rank-tables"):
        title = tr(
            "{label} needs a rank table, and neither HCCL-Controller nor Ascend Operator is installed",
            label=training[0].label,
        )
        yield NO_RANK_TABLES.finding("rank tables", title, [job.quote for job in training])
    for config in cluster.volcano[-1:]:
        yield from _against_the_plugin(node, config, flags)
    if not (cluster.volcano or cluster.with_role("volcano", "rank-tables")):
        yield nothing_to_judge(node, tr("Volcano scheduler or configuration"))


def _is_absent(node: Node, role: Role) -> bool:
    return was_listed(node, DEPLOYMENTS) and not node.kubernetes.with_role(role)


def _not_running(node: Node, role: Role, code: Code) -> Iterator[Result]:
    """Report a component that has no ready replica."""
    found = node.kubernetes.with_role(role)
    if not any(each.ready for each in found):
        if failing := [(each, each.state) for each in found if each.is_failing and each.state]:
            first, state = failing[0]
            how = tr("is not ready") if state.text == "Running" else tr("is not running: {state}", state=state.text)
            yield code.finding(first.label, f"{first.name} {how}", [each.quote for _, each in failing])
        elif starting := [each for each in found if each.is_starting]:
            yield Unreadable(tr("{name} has not started yet, or is ending", name=starting[0].name))


def _against_the_plugin(node: Node, config: VolcanoConfig, flags: list[PluginFlags]) -> Iterator[Finding]:
    if flags and config.complete and not config.npu_plugin:
        title = tr("The device plugin has -volcanoType=true, but Volcano has no NPU plugin")
        yield NO_NPU_PLUGIN.finding("Volcano", title, [flags[0].quote, config.quote])
    presets = {each.preset for each in flags}
    if config.preset and presets == {config.preset.text != "true"}:
        dynamic = presets == {False}
        # Volcano reads it only for dynamic jobs, which other nodes may serve.
        harmless = not dynamic and node.whole and not has_static_vnpus(node)
        yield PRESET.finding(
            "Volcano",
            tr(
                "presetVirtualDevice is {own} in the device plugin, but {preset} in Volcano",
                own="false" if dynamic else "true",
                preset=config.preset.text,
            ),
            [flags[0].quote, config.preset.quote],
            detail=tr("This node has no vNPUs, so it is not affected.") if harmless else "",
            severity="info" if harmless else None,
        )


PROBE = Probe("ascend.volcano", "Volcano", check, (DOWN, NO_NPU_PLUGIN, PRESET, NO_RANK_TABLES))
