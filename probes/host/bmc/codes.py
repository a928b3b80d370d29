"""The finding codes for the BMC."""

from nodetriage.diagnose.finding import Code

_IPMI = "IPMI 2.0, sensor types and event offsets; the thresholds are the BMC's own"

POWER = Code(
    name="host-power-fault",
    summary="A power supply has failed or has no input, or a voltage is out of range",
    explanation="The other supplies carry the load. Many GPU servers then throttle their GPUs, and the next failure "
    "turns the node off.",
    advice="Check that supply's cable, and its outlet on the power strip. If they are fine, replace the supply; most "
    "can be changed while the node runs. If a voltage of the board stays out of range, call the vendor.",
    source=_IPMI,
    severity="warning",
    owner="node-hardware",
    breaks=("power",),
)
COOLING = Code(
    name="host-cooling-fault",
    summary="A fan has failed, or a part of the server is too hot",
    explanation="Hot CPUs and GPUs slow down, and at the last threshold the server turns itself off.",
    advice="Run `ipmitool sdr elist` and compare the fans and the inlet temperature with another node. Replace a fan "
    "that has stopped. If the inlet is hot, the room or the rack is at fault.",
    source=_IPMI,
    severity="warning",
    owner="node-hardware",
    breaks=("cooling",),
)
PART = Code(
    name="host-part-fault",
    summary="The BMC reports a failed drive, memory module, CPU or slot",
    explanation="The node runs without that part, or the part is about to fail.",
    advice="Find the part by the sensor's name in the server's manual or the BMC's web page, and have it reseated or "
    "replaced. Send the vendor the output of `ipmitool sel elist` and `ipmitool fru`.",
    source=_IPMI,
    severity="warning",
    owner="node-hardware",
)
NOTICE = Code(
    name="bmc-notice",
    summary="The BMC reports something that does not stop jobs",
    explanation="Examples are a reading past its first threshold, lost redundancy, or a single corrected error.",
    advice="Look again with `ipmitool sdr elist` and `ipmitool sel elist` at the next maintenance.",
    source=_IPMI,
    severity="info",
    owner="node-hardware",
)
HISTORY = Code(
    name="bmc-history",
    summary="The BMC's event log has faults that are no longer present",
    explanation="They are old, the BMC has withdrawn (deasserted) them, or the sensor reads normal now.",
    advice="No action is needed. If the same part keeps appearing in the log, have it replaced. `ipmitool sdr elist` "
    "shows the current state.",
    needs_no_action=True,
    source=_IPMI,
    severity="info",
    owner="node-hardware",
)
LOG_FULL = Code(
    name="bmc-log-full",
    summary="The BMC's event log is full",
    explanation="Many BMCs then drop new events, so a new fault may show only in the sensors.",
    advice="Save the log with `ipmitool sel elist`, and then clear it yourself. nodetriage never clears it.",
    source="IPMI 2.0, Get SEL Info",
    severity="info",
    owner="node-hardware",
)
