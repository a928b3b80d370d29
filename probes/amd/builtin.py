"""The probes of this folder, in order."""

from nodetriage.probes.amd import heat, inventory, kernel, memory, pcie, xgmi

PROBES = (inventory.PROBE, memory.PROBE, xgmi.PROBE, pcie.PROBE, heat.PROBE, kernel.PROBE)
