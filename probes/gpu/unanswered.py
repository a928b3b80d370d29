"""A call into the NVIDIA driver that missed the deadline: is the driver hung, or only slow?"""

from nodetriage.base.language import tr
from nodetriage.capture.model import StuckCall
from nodetriage.diagnose.finding import Code, Finding
from nodetriage.facts.document import Quote
from nodetriage.facts.host import PERSISTENCE_PROCESS, PERSISTENCE_UNIT
from nodetriage.facts.node import Node
from nodetriage.probes.gpu.xid_weight import weight
from nodetriage.probes.logged import ends

# Without persistence mode, one call can wait in D state while every GPU starts (NVIDIA/nvidia-container-toolkit
# issue 202). So the wait must be long, or something else must show a fault. The seconds are our own margins.
_HUNG_BY_ITSELF, _HUNG_AT_A_LATER_RUN, _HUNG_BESIDE_A_FAULT = 55, 20, 5
_STARTING_CALLS = ("nvmlInit", "nvmlDeviceGetCount", "nvmlDeviceGetHandleByIndex", "nvidia-smi")

HUNG = Code(
    name="driver-hung",
    summary="A call into the driver hangs and cannot be killed",
    explanation="The caller is in uninterruptible sleep (D state) and KILL did not end it, so the driver is waiting "
    "on a GPU that does not respond. Every further nvidia-smi will hang too.",
    advice="Do not run nvidia-smi again. Save `dmesg` for its Xid lines, drain the node and reboot it; "
    "if the reboot hangs, power-cycle it.",
    source="leptonai/gpud issue 117; NVIDIA/open-gpu-kernel-modules issue 446",
    severity="critical",
    owner="node-hardware",
    drain=True,
    fix="reboot",
)
SLOW = Code(
    name="driver-not-answering",
    summary="The driver did not answer before the deadline",
    explanation="That alone does not prove a fault: without persistence mode, or under heavy load, the driver "
    "can take many seconds. Until it answers, the state of the GPUs is unknown.",
    advice="Check again with `--deadline 60`. If it still does not answer, read `dmesg | grep -E 'NVRM|Xid'`.",
    source="NVIDIA/go-nvml issue 152; NVIDIA/DCGM issue 313",
    severity="info",
    owner="node-software",
)


def unanswered(stuck: StuckCall, reason: str, node: Node) -> Finding:
    evidence = [Quote("source:gpu", 1, reason)]
    logged = [event for event in node.events_of("xid", "off-the-bus") if weight(event) == "critical"]
    logged += [event for event in node.events_of("hung-task") if event.fields.get("in_driver")]
    faults = [event for event in logged if event.current]
    enough = _HUNG_BESIDE_A_FAULT if faults else _HUNG_AT_A_LATER_RUN if stuck.from_earlier_run else _HUNG_BY_ITSELF
    if stuck.uninterruptible and stuck.seconds >= enough:
        title, detail = (
            tr("The NVIDIA driver hangs in {call}", call=stuck.call),
            tr("Process {pid} has waited {seconds:.0f} s.", pid=stuck.pid, seconds=stuck.seconds),
        )
        return HUNG.finding("driver", title, [*evidence, *ends(faults)], detail=detail)
    title = tr("The NVIDIA driver did not answer {call}", call=stuck.call)
    if stuck.call.startswith(_STARTING_CALLS) and _lacks_persistence(node):
        return SLOW.finding(
            "driver",
            tr("{title}, probably because nvidia-persistenced is not running", title=title),
            evidence,
            detail=tr("Without that daemon, every program waits while the driver starts each GPU."),
            advice=tr("Run `sudo systemctl enable --now nvidia-persistenced`.") + " " + tr(SLOW.advice),
        )
    return SLOW.finding("driver", title, evidence)


def _lacks_persistence(node: Node) -> bool:
    """Whether nvidia-persistenced is known not to run. A container cannot see the host's daemons."""
    unit = node.host.units.get(PERSISTENCE_UNIT)
    is_running = PERSISTENCE_PROCESS in node.host.daemons or bool(unit and unit.active)
    return node.has_read("processes") and not node.host.in_container and not is_running
