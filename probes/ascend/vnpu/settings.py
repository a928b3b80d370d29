"""Are the vNPUs set up for containers, and will they survive a reboot?"""

from collections.abc import Iterator

from nodetriage.base.language import tr
from nodetriage.diagnose.finding import Code
from nodetriage.diagnose.probe import Probe, Result, Skipped
from nodetriage.facts.node import Node
from nodetriage.probes.absence import not_here
from nodetriage.probes.ascend.vnpu.scope import has_static_vnpus, serves_vnpus_to_pods

VM_MODE = Code(
    name="vnpu-mode-vm",
    summary="vNPUs are made for virtual machines",
    explanation="Containers need vNPUs that were created in container mode. On a host of virtual machines this "
    "is right.",
    advice="For containers: destroy the vNPUs, run `npu-smi set -t vnpu-mode -d 0`, and create them again.",
    source="Ascend/mind-cluster, creating vNPUs",
    severity="warning",
    owner="node-software",
)
NOT_PERSISTENT = Code(
    name="vnpu-not-persistent",
    summary="vNPUs will not survive a reboot",
    explanation="The driver creates them again at boot only while recovery is on, and pods that ask for them would "
    "stay Pending. It does not matter where a scheduler creates vNPUs on demand.",
    advice="Run `npu-smi set -t vnpu-cfg-recover -d 1`, unless a script creates the vNPUs at boot.",
    source="Ascend/mind-cluster, creating vNPUs",
    severity="warning",
    owner="node-software",
)


def check(node: Node) -> Iterator[Result]:
    mode, recovery = node.vnpu_settings.mode, node.vnpu_settings.recovery
    if mode and mode.text == "vm":
        title = tr("The vNPU mode is VM, so containers cannot use this node's vNPUs")
        yield VM_MODE.finding("vNPUs", title, [mode.quote], severity=None if serves_vnpus_to_pods(node) else "info")
    if recovery and recovery.text == "disable":
        yield NOT_PERSISTENT.finding(
            "vNPUs", tr(NOT_PERSISTENT.summary), [recovery.quote], severity=None if has_static_vnpus(node) else "info"
        )
    if not (mode or recovery):
        asked = node.capture.get("npu-smi info -t vnpu-mode")
        yield (
            Skipped(tr("npu-smi did not tell the mode"))
            if asked
            else not_here(node, "vNPU", "`npu-smi info -t vnpu-mode`")
        )


PROBE = Probe("ascend.vnpu-settings", "vNPU mode", check, (VM_MODE, NOT_PERSISTENT))
