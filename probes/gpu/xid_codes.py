"""The finding codes for Xids."""

from nodetriage.diagnose.finding import Code

_CATALOG = "NVIDIA's Xid catalog"

FAULT = Code(
    name="xid-fault",
    summary="The driver logged a fault of the GPU (Xid)",
    explanation="If the line names a program, that program was using the GPU. It is the victim, and not the cause.",
    advice="Follow `nodetriage explain xid N`: most faults call for a GPU reset.",
    source=_CATALOG,
    severity="critical",
    owner="node-hardware",
    drain=True,
    fix="gpu-reset",
)
OFF_THE_BUS = Code(
    name="gpu-fallen-off-bus",
    summary="A GPU has fallen off the PCIe bus",
    explanation="The host can no longer reach it. The cause is nearly always physical: its seating, a riser, its "
    "power or heat.",
    advice="Drain the node and power-cycle it; a GPU reset cannot reach a lost GPU. If it happens again, have the "
    "card and its power cables reseated, then replaced.",
    source=f"{_CATALOG}, Xid 79; NVIDIA/NVSentinel issue 155",
    severity="critical",
    owner="node-hardware",
    drain=True,
    fix="reboot",
)
RECURRING = Code(
    name="xid-recurring",
    summary="A GPU's fault has come back after a reset or reboot",
    explanation="A fault that keeps returning on one GPU points to its hardware, and another reset will help only for "
    "a while.",
    advice="Keep the node drained. Have the GPU reseated, run the vendor's field diagnostics, and ask for a "
    "replacement (RMA) if it fails again.",
    source="leptonai/gpud escalates at the second reboot",
    severity="critical",
    owner="node-hardware",
    drain=True,
    fix="rma",
)
APPLICATION = Code(
    name="xid-application",
    summary="A program crashed on a GPU because of its own bug",
    explanation="This is an application bug, such as a bad pointer in a kernel, and not a hardware fault.",
    advice="Leave the node in service. Run the program under compute-sanitizer, or with CUDA_LAUNCH_BLOCKING=1.",
    source=_CATALOG,
    severity="info",
    owner="application",
)
APPLICATION_RECURRING = Code(
    name="xid-application-recurring",
    summary="Different programs keep crashing on one GPU",
    explanation="A bug follows its program from GPU to GPU. Errors that stay with one GPU across programs suggest "
    "its hardware.",
    advice="Run `dcgmi diag -r 3` on it, or run the same job on another GPU.",
    source="NVIDIA/NVSentinel's health events analyzer",
    severity="warning",
    owner="node-hardware",
)
NOTICE = Code(
    name="xid-notice",
    summary="An Xid that needs no action by itself",
    explanation="It follows from another error or from a killed process, or reports something that was corrected.",
    advice="No action is needed.",
    needs_no_action=True,
    source=_CATALOG,
    severity="info",
    owner="node-software",
)
HISTORY = Code(
    name="xid-history",
    summary="An earlier GPU fault that is no longer present",
    explanation="It is history, not a present fault.",
    advice="No action is needed now. If it comes back on this GPU, have the GPU examined.",
    needs_no_action=True,
    source="dsx-ai-factory/health-validation issue 133",
    severity="info",
    owner="node-hardware",
)
