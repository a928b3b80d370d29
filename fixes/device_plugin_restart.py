"""device-plugin-restart: replaces the plugin's pod on this node, because it lists the vNPUs only when it starts."""

from collections.abc import Sequence
from functools import partial

from nodetriage.base.language import tr, translatable
from nodetriage.base.patterns import lazy
from nodetriage.base.retold import retold
from nodetriage.base.text import count, series
from nodetriage.diagnose.finding import Finding
from nodetriage.facts.kubernetes import PODS, Workload
from nodetriage.facts.node import Node
from nodetriage.facts.vnpu_supply import knows_every_vnpu, supplies
from nodetriage.fixes.engine.plan import Condition, Fix, Plan, Step, Wait

# The old pod has 30 s to end by default, and the kubelet reports every 10 s. The rest is for the new pod to start.
_WAIT_SECONDS = 180
_PLAIN_NAME = lazy(r"[a-z0-9][a-z0-9.-]*")
_READ_THE_LOG = translatable(
    "Read /var/log/mindx-dl/devicePlugin/devicePlugin.log on this node, and `kubectl describe` the new pod."
)


def restart(node: Node) -> Plan:
    """Plan the restart. The fixes that create or destroy a vNPU reuse these steps, conditions and waits."""
    here, pods = node.kubernetes.here, _own_pods(node)
    conditions = _conditions(node, pods)
    targets = pods if len(pods) == 1 and _is_plain(pods[0]) else []
    wait = Wait(
        tr("the node's allocatable resources match its vNPUs"),
        partial(_still_missing, {pod.name for pod in pods}),
        _WAIT_SECONDS,
        tr(_READ_THE_LOG),
    )
    return Plan(
        why=tr(
            "The device plugin tells the kubelet which vNPUs exist only when it starts. Its DaemonSet replaces "
            "a deleted pod at once."
        ),
        steps=tuple(_delete(pod, node.kubernetes.options) for pod in targets),
        waits=(wait,),
        conditions=conditions,
        interrupts=tr(
            "No new NPU pod starts on {here} until the plugin is back. Running pods keep their devices.",
            here=here.label if here else tr("this node"),
        ),
        undo_note=tr("There is nothing to undo."),
        after_reboot=tr("The change stays."),
        cures_symptoms=False,  # a Pending pod may also wait for something else
        verify=("ascend.plugin", "ascend.allocatable"),
        if_still_broken=tr(_READ_THE_LOG),
    )


def _own_pods(node: Node) -> list[Workload]:
    here = node.kubernetes.here
    return [pod for pod in node.kubernetes.plugins_here if here and pod.kind == "Pod" and pod.node == here.name != ""]


def _is_plain(pod: Workload) -> bool:
    return all(map(_PLAIN_NAME.fullmatch, (pod.name, pod.namespace)))


def _why_unlisted(node: Node) -> str | None:
    listing, summary = node.capture.get(PODS), node.source("kubernetes")
    if listing:
        return listing.reason and retold(listing.reason)
    return (summary and retold(summary.reason or "")) or tr("this is read on the node itself, when the fix runs")


def _conditions(node: Node, pods: list[Workload]) -> tuple[Condition, ...]:
    one_pod = tr("This node has one pod of the Ascend device plugin")
    if unread := _why_unlisted(node):
        return (Condition(one_pod, None, unread),)
    if len(pods) != 1 or not _is_plain(pods[0]):
        elsewise = "" if pods else " " + tr("If the plugin runs as a service, restart that.")
        return (Condition(one_pod, False, tr("It has {pods}.", pods=count(len(pods), "such pod")) + elsewise),)
    owned, counted = pods[0].owner_kind == "DaemonSet", knows_every_vnpu(node) or not node.partitions
    return (
        Condition(one_pod, True),
        Condition(
            tr("A DaemonSet will replace that pod"),
            owned,
            "" if owned else tr("If that pod is deleted, it might not come back."),
        ),
        Condition(
            tr("The vNPUs of every chip are known"), counted or None, "" if counted else tr("Run the fix on the host.")
        ),
    )


def _delete(pod: Workload, options: list[str]) -> Step:
    return Step(
        tr("Delete this node's device plugin pod"),
        ("kubectl", *options, "delete", "pod", "-n", pod.namespace, pod.name, "--wait=false"),
        timeout=30,
        hints={
            "Forbidden": tr(
                "Set KUBECONFIG to an account that may delete pods in {namespace}.", namespace=pod.namespace
            )
        },
    )


def _still_missing(old_pods: set[str], node: Node) -> str | None:
    here = node.kubernetes.here
    if (unread := _why_unlisted(node)) or here is None:
        return unread or tr("the node could not be read")
    new = [pod for pod in _own_pods(node) if pod.name not in old_pods]
    if not any(pod.ready for pod in new):
        return (
            tr("the new pod is {text}", text=new[0].state.text)
            if new and new[0].state
            else tr("there is no new pod yet")
        )
    if not here.offered:
        return tr("no NPU is allocatable yet")
    if unread := next(node.gaps("npu"), None):
        return unread
    return series(supply for supply in supplies(node) if supply.is_stale) or None


def plan(node: Node, findings: Sequence[Finding]) -> Plan:
    return restart(node)


FIX = Fix("device-plugin-restart", translatable("Restart this node's Ascend device plugin"), plan)
