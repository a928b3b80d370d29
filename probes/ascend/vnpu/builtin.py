"""The probes of this folder, in order."""

from nodetriage.probes.ascend.vnpu import (
    allocatable,
    device_info,
    layout,
    plugin,
    runtime,
    settings,
    volcano,
    workloads,
)

PROBES = (
    layout.PROBE,
    settings.PROBE,
    runtime.PROBE,
    plugin.PROBE,
    allocatable.PROBE,
    device_info.PROBE,
    volcano.PROBE,
    workloads.PROBE,
)
