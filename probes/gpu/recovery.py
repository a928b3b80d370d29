"""Does the driver ask for a recovery action on a GPU?"""

from collections.abc import Iterator

from nodetriage.base.language import tr, translatable
from nodetriage.diagnose.finding import Code
from nodetriage.diagnose.probe import Probe, Result
from nodetriage.facts.node import Node
from nodetriage.probes.absence import without_readings
from nodetriage.probes.gpu.inventory import NEEDS_RESET

_ADVICE = {
    "p2p": translatable(
        "End every job that uses peer access on this node. The driver then says whether a reset is needed too."
    ),
    "imex": translatable("Stop the jobs of this NVLink domain, and restart nvidia-imex on all of its nodes."),
}

RECOVERY = Code(
    name="gpu-recovery-required",
    summary="The driver asks for more than a GPU reset",
    explanation="After an error, the driver names the action that will recover the GPU. Until then, the GPU must not "
    "run jobs.",
    advice="Drain the node and reboot it.",
    source="nvml.h, nvmlDeviceGpuRecoveryAction_t; NVIDIA's Xid catalog, Xid 154",
    severity="critical",
    owner="node-hardware",
    drain=True,
    fix="reboot",
)


def check(node: Node) -> Iterator[Result]:
    yield from without_readings(node, ("recovery_action", "reset_required", "drain_and_reset"), tr("recovery action"))
    for gpu in node.gpus:
        action, label = gpu.readings.word("recovery_action") or "None", gpu.label
        evidence, words = gpu.readings.evidence("recovery_action"), action.lower()
        if words != "none" and ("reset" not in words or "bus" in words):
            advice = next((tr(advice) for word, advice in _ADVICE.items() if word in words), None)
            yield RECOVERY.finding(
                label,
                tr("The driver asks for {action} to recover {gpu}", action=action, gpu=label),
                evidence,
                advice=advice,
                fix=False if advice else None,
            )
        elif gpu.needs_reset:
            continue  # the inventory probe reports it
        elif words != "none":
            yield NEEDS_RESET.finding(
                label,
                tr("{gpu} needs a reset: the driver's recovery action is {action}", gpu=label, action=action),
                evidence,
            )
        elif flags := gpu.readings.raised("reset_required", "drain_and_reset"):
            yield NEEDS_RESET.finding(label, tr("{gpu} needs a reset", gpu=label), flags)


PROBE = Probe("gpu.recovery", "Recovery action", check, (RECOVERY,), ("gpu",))
