"""The NVML calls for a GPU's memory, heat, power, PCIe link and fabric."""

import ctypes
import uuid
from functools import partial
from typing import Any

import pynvml

from nodetriage.collect.sources.nvml_log import Log, error_name
from nodetriage.parse.nvidia.nvml_calls import VALIDATE_INFOROM

_FABRIC_STATES = dict(enumerate(("N/A", "Not Started", "In Progress", "Completed")))
_UNREPAIRABLE = "nvmlDeviceGetUnrepairableMemoryFlag_v1"
_SIMPLE_CALLS = (
    "nvmlDeviceGetVbiosVersion",
    "nvmlDeviceGetPerformanceState",
    "nvmlDeviceGetFanSpeed",
    "nvmlDeviceGetMarginTemperature",
    "nvmlDeviceGetPowerUsage",
    "nvmlDeviceGetEnforcedPowerLimit",
    "nvmlDeviceGetEccMode",
    "nvmlDeviceGetRepairStatus",
    VALIDATE_INFOROM,
    "nvmlDeviceGetCurrPcieLinkGeneration",
    "nvmlDeviceGetMaxPcieLinkGeneration",
    "nvmlDeviceGetCurrPcieLinkWidth",
    "nvmlDeviceGetMaxPcieLinkWidth",
    "nvmlDeviceGetPcieReplayCounter",
)
# Calls with arguments, each recorded with the last word of the constants' names.
_CALLS = (
    ("nvmlDeviceGetClockInfo", {"SM": pynvml.NVML_CLOCK_SM}),
    ("nvmlDeviceGetTemperature", {"GPU": pynvml.NVML_TEMPERATURE_GPU}),
    ("nvmlDeviceGetTemperatureThreshold", {"GPU_MAX": pynvml.NVML_TEMPERATURE_THRESHOLD_GPU_MAX}),
    ("nvmlDeviceGetTemperatureThreshold", {"SLOWDOWN": pynvml.NVML_TEMPERATURE_THRESHOLD_SLOWDOWN}),
    ("nvmlDeviceGetTemperatureThreshold", {"MEM_MAX": pynvml.NVML_TEMPERATURE_THRESHOLD_MEM_MAX}),
    (
        "nvmlDeviceGetTotalEccErrors",
        {"CORRECTED": pynvml.NVML_MEMORY_ERROR_TYPE_CORRECTED, "VOLATILE": pynvml.NVML_VOLATILE_ECC},
    ),
    (
        "nvmlDeviceGetTotalEccErrors",
        {"UNCORRECTED": pynvml.NVML_MEMORY_ERROR_TYPE_UNCORRECTED, "VOLATILE": pynvml.NVML_VOLATILE_ECC},
    ),
    (
        "nvmlDeviceGetTotalEccErrors",
        {"UNCORRECTED": pynvml.NVML_MEMORY_ERROR_TYPE_UNCORRECTED, "AGGREGATE": pynvml.NVML_AGGREGATE_ECC},
    ),
)
_FIELDS = (
    "NVML_FI_DEV_GET_GPU_RECOVERY_ACTION",
    "NVML_FI_DEV_RESET_STATUS",
    "NVML_FI_DEV_DRAIN_AND_RESET_STATUS",
    "NVML_FI_DEV_MEMORY_TEMP",
    "NVML_FI_DEV_RETIRED_SBE",
    "NVML_FI_DEV_RETIRED_DBE",
    "NVML_FI_DEV_RETIRED_PENDING",
)


def read_health(log: Log, handle: Any) -> None:
    log.fields(handle, _FIELDS)
    # Read the load just before the link's speed, since the speed is judged by the load.
    log.call("nvmlDeviceGetUtilizationRates", lambda: _members(pynvml.nvmlDeviceGetUtilizationRates(handle), "gpu"))
    for name in _SIMPLE_CALLS:
        log.plain(name, handle)
    # pynvml's default for the result is one object, which our threads would share.
    log.plain("nvmlDeviceGetModuleId", handle, ctypes.c_uint())
    for name, arguments in _CALLS:
        log.plain(name, handle, *arguments.values(), shown=tuple(arguments))
    # The "Throttle" name exists in every driver; the "Event" one only from 535 on.
    log.call(
        "nvmlDeviceGetCurrentClocksThrottleReasons",
        lambda: hex(pynvml.nvmlDeviceGetCurrentClocksThrottleReasons(handle)),
    )
    log.call("nvmlDeviceGetMemoryInfo", lambda: _members(pynvml.nvmlDeviceGetMemoryInfo(handle), "used", "total"))
    log.call("nvmlDeviceGetRemappedRows", partial(_remapped_rows, handle))
    log.call("nvmlDeviceGetSramEccErrorStatus", partial(_sram_status, handle))
    log.call(_UNREPAIRABLE, partial(_unrepairable, handle))
    # Newest first: each version of the structure adds to what it says about health.
    for name, structure in (("InfoV", "_v3"), ("InfoV", "_v2"), ("Info", "")):
        function = f"nvmlDeviceGetGpuFabric{name}"
        if not log.call(function, partial(_fabric, handle, function, f"c_nvmlGpuFabricInfo{structure}_t")).error:
            break


def _members(structure: Any, *names: str) -> dict[str, Any]:
    return {name: getattr(structure, name) for name in names if hasattr(structure, name)}


def _remapped_rows(handle: Any) -> dict[str, int]:
    return dict(
        zip(
            ("correctable", "uncorrectable", "pending", "failure"),
            pynvml.nvmlDeviceGetRemappedRows(handle),
            strict=True,
        )
    )


def _sram_status(handle: Any) -> dict[str, Any]:
    status = pynvml.c_nvmlEccSramErrorStatus_v1_t()
    pynvml.nvmlDeviceGetSramEccErrorStatus(handle, ctypes.byref(status))
    return _members(status, "bThresholdExceeded", "aggregateUncParity", "aggregateUncSecDed")


def _unrepairable(handle: Any) -> int:
    """Call NVML directly. nvml.h has the flag in the first word, but pynvml puts a version there and reads another."""
    words = (ctypes.c_uint * 4)()
    pynvml._nvmlCheckReturn(pynvml._nvmlGetFunctionPointer(_UNREPAIRABLE)(handle, words))
    return int(words[0])


def _fabric(handle: Any, function: str, structure: str) -> dict[str, Any]:
    info = getattr(pynvml, structure)()
    getattr(pynvml, function)(handle, ctypes.byref(info))
    status = error_name(info.status) if info.status else "NVML_SUCCESS"
    answer = {"state": _FABRIC_STATES.get(info.state, info.state), "status": status}
    # From the structure's memory: where pynvml declares it as characters, a zero byte would end it.
    cluster = uuid.UUID(bytes=bytes(info)[type(info).clusterUuid.offset :][:16])
    if cluster.int:
        answer |= {"clusterUuid": str(cluster)} | _members(info, "cliqueId")
    return answer | _members(info, "healthMask", "healthSummary")
