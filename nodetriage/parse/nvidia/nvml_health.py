"""A GPU's health readings and error counters, from its recorded NVML calls."""

from collections.abc import Callable
from typing import Any

from nodetriage.base.text import one_line
from nodetriage.facts.gpu import Gpu
from nodetriage.facts.readings import Metric
from nodetriage.parse.nvidia.nvml_calls import Call, Calls
from nodetriage.parse.nvidia.smi_fields import CLOCK_REASON_BITS

# The NVML fields that count a link's errors, mapped to the names that we also use for `nvlink -e`.
LINK_COUNTERS = {
    "NVML_FI_DEV_NVLINK_ERROR_DL_REPLAY": "replay",
    "NVML_FI_DEV_NVLINK_ERROR_DL_RECOVERY": "recovery",
    "NVML_FI_DEV_NVLINK_ERROR_DL_CRC": "crc",
    "NVML_FI_DEV_NVLINK_COUNT_LINK_RECOVERY_FAILED_EVENTS": "failed-recovery",
    "NVML_FI_DEV_NVLINK_COUNT_LINK_RECOVERY_SUCCESSFUL_EVENTS": "retraining",
    "NVML_FI_DEV_NVLINK_COUNT_LINK_RECOVERY_EVENTS": "retraining",  # counts every attempt, whatever its result
    "NVML_FI_DEV_NVLINK_COUNT_SYMBOL_ERRORS": "symbol",
    "NVML_FI_DEV_NVLINK_COUNT_EFFECTIVE_ERRORS": "effective",
    "NVML_FI_DEV_NVLINK_COUNT_RCV_ERRORS": "receive",
    "NVML_FI_DEV_NVLINK_COUNT_LOCAL_LINK_INTEGRITY_ERRORS": "integrity",
}

# The numbers below are the enumerations of nvml.h, with the words that nvidia-smi prints for them.
_RECOVERY_ACTIONS = (
    "None",
    "Reset",
    "Reboot",
    "Drain P2P",
    "Drain and Reset",
    "Recover IMEX Domain",
    "Bus Reset",
    "System Reboot",
)
_HEALTH_SUMMARIES = {1: "Healthy", 2: "Unhealthy", 3: "Limited Capacity"}
_MISCONFIGURATIONS = dict(
    enumerate(
        (
            "None",
            "Incorrect SysGUID",
            "Incorrect Chassis SN",
            "No Partition",
            "Insufficient Nvlinks",
            "Incompatible GPU FW",
            "Invalid Location",
            "GPU State Invalid",
            "Fabric Out of Sync",
        ),
        1,
    )
)
_UNKNOWN_PSTATE = 32


def _same(value: Any) -> Any:
    return value


def _item(key: int | str, convert: Callable[[Any], Any] = _same) -> Callable[[Any], Any]:
    return lambda value: convert(value[key])


def _health_bit(shift: int) -> Callable[[Any], bool | None]:
    return lambda info: {1: True, 2: False}.get(info.get("healthMask", 0) >> shift & 0b11)


def _misconfiguration(info: Any) -> str | None:
    number = info.get("healthMask", 0) >> 8 & 0xF
    return _MISCONFIGURATIONS.get(number, f"number {number}") if number else None


_FABRIC = "nvmlDeviceGetGpuFabricInfoV"
# Each reading: the call, the arguments that it was recorded with, and how to get the value from its result.
_READINGS: dict[Metric, tuple[str, tuple[str, ...], Callable[[Any], Any]]] = {
    "vbios": ("nvmlDeviceGetVbiosVersion", (), one_line),
    "module_id": ("nvmlDeviceGetModuleId", (), _same),
    "utilization": ("nvmlDeviceGetUtilizationRates", (), _item("gpu")),
    "memory_used": ("nvmlDeviceGetMemoryInfo", (), _item("used", lambda size: size >> 20)),
    "memory_total": ("nvmlDeviceGetMemoryInfo", (), _item("total", lambda size: size >> 20)),
    "pstate": ("nvmlDeviceGetPerformanceState", (), lambda state: None if state == _UNKNOWN_PSTATE else state),
    "fan": ("nvmlDeviceGetFanSpeed", (), _same),
    "sm_clock": ("nvmlDeviceGetClockInfo", ("SM",), _same),
    "temperature": ("nvmlDeviceGetTemperature", ("GPU",), _same),
    "temperature_margin": ("nvmlDeviceGetMarginTemperature", (), _same),
    "temperature_limit": ("nvmlDeviceGetTemperatureThreshold", ("GPU_MAX",), _same),
    "temperature_slowdown": ("nvmlDeviceGetTemperatureThreshold", ("SLOWDOWN",), _same),
    "memory_temperature": ("NVML_FI_DEV_MEMORY_TEMP", (), lambda degrees: degrees or None),
    "memory_temperature_limit": ("nvmlDeviceGetTemperatureThreshold", ("MEM_MAX",), _same),
    "power_draw": ("nvmlDeviceGetPowerUsage", (), lambda milliwatts: milliwatts / 1000),
    "power_limit": ("nvmlDeviceGetEnforcedPowerLimit", (), lambda milliwatts: milliwatts / 1000),
    "ecc_mode": ("nvmlDeviceGetEccMode", (), _item(0, bool)),
    "ecc_correctable": ("nvmlDeviceGetTotalEccErrors", ("CORRECTED", "VOLATILE"), _same),
    "ecc_uncorrectable": ("nvmlDeviceGetTotalEccErrors", ("UNCORRECTED", "VOLATILE"), _same),
    "ecc_uncorrectable_lifetime": ("nvmlDeviceGetTotalEccErrors", ("UNCORRECTED", "AGGREGATE"), _same),
    "sram_threshold_exceeded": ("nvmlDeviceGetSramEccErrorStatus", (), _item("bThresholdExceeded", bool)),
    "channel_repair_pending": ("nvmlDeviceGetRepairStatus", (), _item(0, bool)),
    "tpc_repair_pending": ("nvmlDeviceGetRepairStatus", (), _item(1, bool)),
    "memory_unrepairable": ("nvmlDeviceGetUnrepairableMemoryFlag_v1", (), bool),
    "rows_remapped": ("nvmlDeviceGetRemappedRows", (), _item("uncorrectable")),
    "rows_pending": ("nvmlDeviceGetRemappedRows", (), _item("pending", bool)),
    "rows_failed": ("nvmlDeviceGetRemappedRows", (), _item("failure", bool)),
    "pages_retired_single": ("NVML_FI_DEV_RETIRED_SBE", (), _same),
    "pages_retired_double": ("NVML_FI_DEV_RETIRED_DBE", (), _same),
    "pages_pending": ("NVML_FI_DEV_RETIRED_PENDING", (), bool),
    "reset_required": ("NVML_FI_DEV_RESET_STATUS", (), bool),
    "drain_and_reset": ("NVML_FI_DEV_DRAIN_AND_RESET_STATUS", (), bool),
    "recovery_action": (
        "NVML_FI_DEV_GET_GPU_RECOVERY_ACTION",
        (),
        lambda n: dict(enumerate(_RECOVERY_ACTIONS)).get(n, f"number {n}"),
    ),
    "pcie_generation": ("nvmlDeviceGetCurrPcieLinkGeneration", (), _same),
    "pcie_generation_max": ("nvmlDeviceGetMaxPcieLinkGeneration", (), _same),
    "pcie_width": ("nvmlDeviceGetCurrPcieLinkWidth", (), _same),
    "pcie_width_max": ("nvmlDeviceGetMaxPcieLinkWidth", (), _same),
    "pcie_replays": ("nvmlDeviceGetPcieReplayCounter", (), _same),
    "fabric_health": (_FABRIC, (), lambda info: _HEALTH_SUMMARIES.get(info.get("healthSummary"))),
    "fabric_bandwidth_degraded": (_FABRIC, (), _health_bit(0)),
    "fabric_route_recovering": (_FABRIC, (), _health_bit(2)),
    "fabric_route_unhealthy": (_FABRIC, (), _health_bit(4)),
    "fabric_access_timeout": (_FABRIC, (), _health_bit(6)),
    "fabric_misconfiguration": (_FABRIC, (), _misconfiguration),
}


def readings_of(call: Call) -> dict[str, Any]:
    """Return the readings in one call's result."""
    fitting = {metric: row[2] for metric, row in _READINGS.items() if row[:2] == (call.call, tuple(call.args))}
    return {metric: value for metric, convert in fitting.items() if (value := convert(call.value)) is not None}


def read_health(calls: Calls, gpu: Gpu) -> None:
    for metric, (name, arguments, convert) in _READINGS.items():
        for call, quote in calls.named(name):
            if tuple(call.args) != arguments:
                continue
            if call.failed:
                gpu.readings.failures[metric] = quote
            elif call.error is None and (value := convert(call.value)) is not None:
                gpu.readings.add(metric, value, quote)
    for call, quote in calls.named("nvmlDeviceGetCurrentClocksThrottleReasons"):
        for reason, bit in CLOCK_REASON_BITS.items():
            if call.failed:
                gpu.readings.failures[reason] = quote
            elif call.error is None:
                gpu.readings.add(reason, bool(int(call.value, 16) & bit), quote)
    for call, quote in calls.all:
        if call.error == "NVML_ERROR_CORRUPTED_INFOROM":
            gpu.readings.add("inforom_corrupt", True, quote)
    for field, kind in LINK_COUNTERS.items():
        for call, quote in calls.answers(field):
            gpu.link_errors.setdefault((int(call.args[0]), kind), (call.value, quote))
