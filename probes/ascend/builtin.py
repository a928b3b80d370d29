"""The probes of this folder, in order."""

from nodetriage.probes.ascend import chips, driver, hccs, lanes, memory, optics, ports, settings

PROBES = (chips.PROBE, memory.PROBE, driver.PROBE, hccs.PROBE, lanes.PROBE, ports.PROBE, optics.PROBE, settings.PROBE)
