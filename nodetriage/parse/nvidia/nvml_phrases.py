"""A sentence for each result that NVML can return."""

from nodetriage.base.language import translatable
from nodetriage.parse.nvidia.nvml_health import LINK_COUNTERS

# By reading, as in facts/readings.py.
VALUES = {
    "vbios": translatable("The VBIOS version is {value}."),
    "module_id": translatable("The GPU is module {value} of its baseboard."),
    "utilization": translatable("The GPU is {value}% busy."),
    "memory_used": translatable("{value:,} MiB of memory are in use."),
    "memory_total": translatable("The GPU has {value:,} MiB of memory."),
    "pstate": translatable("The performance state is P{value}."),
    "fan": translatable("The fan runs at {value}%."),
    "sm_clock": translatable("The SM clock runs at {value} MHz."),
    "temperature": translatable("The GPU's temperature is {value} C."),
    "temperature_margin": translatable("The margin to the GPU's temperature limit is {value} C."),
    "temperature_limit": translatable("The GPU's highest operating temperature is {value} C."),
    "temperature_slowdown": translatable("The GPU slows down at {value} C."),
    "memory_temperature": translatable("The memory's temperature is {value} C."),
    "memory_temperature_limit": translatable("The memory's highest operating temperature is {value} C."),
    "power_draw": translatable("The GPU draws {value:.0f} W."),
    "power_limit": translatable("The power limit is {value:.0f} W."),
    "ecc_correctable": translatable("The count of corrected memory errors since the driver loaded is {value:,}."),
    "ecc_uncorrectable": translatable("The count of uncorrectable memory errors since the driver loaded is {value:,}."),
    "ecc_uncorrectable_lifetime": translatable("The lifetime count of uncorrectable memory errors is {value:,}."),
    "rows_remapped": translatable("The count of rows remapped for uncorrectable errors is {value:,}."),
    "pages_retired_single": translatable("The count of pages retired for single-bit errors is {value:,}."),
    "pages_retired_double": translatable("The count of pages retired for double-bit errors is {value:,}."),
    "recovery_action": translatable("The driver's recovery action is {value}."),
    "pcie_generation": translatable("The PCIe link runs at Gen{value}."),
    "pcie_generation_max": translatable("The PCIe link can run at Gen{value}."),
    "pcie_width": translatable("The PCIe link's width is x{value}."),
    "pcie_width_max": translatable("The PCIe link's full width is x{value}."),
    "pcie_replays": translatable("The count of PCIe replays since the last reset is {value:,}."),
    "fabric_health": translatable("The fabric's health is {value}."),
    "fabric_misconfiguration": translatable("The fabric's configuration is wrong: {value}."),
}
# The sentence for a flag that is set, and for one that is not.
FLAGS = {
    "persistence": (translatable("Persistence mode is on."), translatable("Persistence mode is off.")),
    "mig": (translatable("MIG is on."), translatable("MIG is off.")),
    "ecc_mode": (translatable("ECC is on."), translatable("ECC is off.")),
    "sram_threshold_exceeded": (
        translatable("SRAM errors are above their threshold."),
        translatable("SRAM errors are below their threshold."),
    ),
    "channel_repair_pending": (
        translatable("A memory channel's repair is pending."),
        translatable("No memory channel's repair is pending."),
    ),
    "tpc_repair_pending": (translatable("A TPC's repair is pending."), translatable("No TPC's repair is pending.")),
    "memory_unrepairable": (
        translatable("Some memory cannot be repaired."),
        translatable("No memory is marked as unrepairable."),
    ),
    "rows_pending": (translatable("A row remapping is pending."), translatable("No row remapping is pending.")),
    "rows_failed": (translatable("A row remapping has failed."), translatable("No row remapping has failed.")),
    "pages_pending": (translatable("A page retirement is pending."), translatable("No page retirement is pending.")),
    "reset_required": (translatable("The driver requires a reset."), translatable("The driver requires no reset.")),
    "drain_and_reset": (
        translatable("The driver recommends a drain and a reset."),
        translatable("The driver recommends no drain and reset."),
    ),
    "fabric_bandwidth_degraded": (
        translatable("The fabric's bandwidth is degraded."),
        translatable("The fabric has its full bandwidth."),
    ),
    "fabric_route_recovering": (
        translatable("A route of the fabric is recovering."),
        translatable("No route of the fabric is recovering."),
    ),
    "fabric_route_unhealthy": (
        translatable("A route of the fabric is unhealthy."),
        translatable("The fabric's routes are healthy."),
    ),
    "fabric_access_timeout": (
        translatable("The GPU is recovering from an access timeout."),
        translatable("No access has timed out."),
    ),
}
CLOCK_REASONS = {
    "sw_power_cap": translatable("The power limit holds the clocks down."),
    "hw_slowdown": translatable("The hardware slowdown is active."),
    "sw_thermal_slowdown": translatable("The driver lowers the clocks because of heat."),
    "hw_thermal_slowdown": translatable("The hardware lowers the clocks because of heat."),
    "hw_power_brake": translatable("The server's power brake lowers the clocks."),
}
# By call. `{0}` is its first argument.
PLAIN = {
    "nvmlInit": translatable("NVML started."),
    "nvmlShutdown": translatable("NVML was closed."),
    "nvmlSystemGetDriverVersion": translatable("The driver's version is {value}."),
    "nvmlDeviceGetCount": translatable("The number of GPUs that the driver lists is {value}."),
    "nvmlDeviceGetHandleByIndex": translatable("The driver opened the GPU."),
    "nvmlDeviceGetPciInfo": translatable("The PCI address is {value}."),
    "nvmlDeviceGetName": translatable("The model is {value}."),
    "nvmlDeviceGetUUID": translatable("The UUID is {value}."),
    "nvmlDeviceGetSerial": translatable("The serial number is {value}."),
    "nvmlDeviceGetMinorNumber": translatable("The device file is /dev/nvidia{value}."),
    "nvmlDeviceValidateInforom": translatable("The infoROM is valid."),
    "nvmlDeviceGetNvLinkRemotePciInfo": translatable("NVLink {0} leads to {value}."),
    "NVML_FI_DEV_NVLINK_THROUGHPUT_DATA_TX": translatable("The GPU has sent {value:,} KiB over its NVLinks."),
    "NVML_FI_DEV_NVLINK_THROUGHPUT_DATA_RX": translatable("The GPU has received {value:,} KiB over its NVLinks."),
}
VIRTUALIZATION = {
    0: translatable("The GPU is not virtualised."),
    1: translatable("The GPU is passed through to a virtual machine."),
    2: translatable("The GPU is a vGPU."),
    3: translatable("The GPU hosts vGPUs."),
}
LINK_STATES = {
    0: translatable("NVLink {link} is inactive."),
    1: translatable("NVLink {link} is active."),
    2: translatable("NVLink {link} sleeps to save power."),
    3: translatable("NVLink {link} is up, but its traffic is disabled."),
}
_COUNTS = {
    "replay": translatable("The count of replays on NVLink {link} is {value:,}."),
    "recovery": translatable("The count of recoveries on NVLink {link} is {value:,}."),
    "crc": translatable("The count of CRC errors on NVLink {link} is {value:,}."),
    "failed-recovery": translatable("The count of failed recoveries on NVLink {link} is {value:,}."),
    "retraining": translatable("The count of retrainings on NVLink {link} is {value:,}."),
    "symbol": translatable("The count of symbol errors on NVLink {link} is {value:,}."),
    "effective": translatable("The count of errors left after correction on NVLink {link} is {value:,}."),
    "receive": translatable("The count of receive errors on NVLink {link} is {value:,}."),
    "integrity": translatable("The count of link integrity errors on NVLink {link} is {value:,}."),
}
LINK_COUNTS = {field: _COUNTS[kind] for field, kind in LINK_COUNTERS.items()}
# By capability, and by whether the status is OK.
P2P = {
    ("read", True): translatable("This GPU can read the memory of {peer}."),
    ("read", False): translatable("This GPU cannot read the memory of {peer} (status {status})."),
    ("write", True): translatable("This GPU can write to the memory of {peer}."),
    ("write", False): translatable("This GPU cannot write to the memory of {peer} (status {status})."),
}
# The legend of `nvidia-smi topo -p2p`. NS gives no reason.
P2P_REASONS = {
    "CNS": translatable("The chipset does not support that."),
    "GNS": translatable("The GPU does not support that."),
    "TNS": translatable("The topology does not support that."),
    "DR": translatable("An option of the driver disables that."),
}
ERRORS = {
    "NVML_ERROR_GPU_IS_LOST": translatable("The driver has lost the GPU ({error})."),
    "NVML_ERROR_RESET_REQUIRED": translatable("The GPU does not answer until it is reset ({error})."),
    "NVML_ERROR_CORRUPTED_INFOROM": translatable("The infoROM is corrupt ({error})."),
    "NVML_ERROR_DRIVER_NOT_LOADED": translatable("The driver is not loaded ({error})."),
    "NVML_ERROR_LIB_RM_VERSION_MISMATCH": translatable(
        "The library's version differs from the kernel module's ({error})."
    ),
    "NVML_ERROR_LIBRARY_NOT_FOUND": translatable("The library libnvidia-ml was not found ({error})."),
    "NVML_ERROR_INSUFFICIENT_POWER": translatable("A power cable of the GPU is not connected properly ({error})."),
    "NVML_ERROR_IRQ_ISSUE": translatable("The GPU's interrupts do not arrive ({error})."),
    "NVML_ERROR_NO_PERMISSION": translatable("This user may not make the query {query} ({error})."),
    "NVML_ERROR_OPERATING_SYSTEM": translatable("The operating system blocks access to the GPU ({error})."),
    "NVML_ERROR_NOT_SUPPORTED": translatable("The GPU does not offer the query {query}."),
    "NVML_ERROR_FUNCTION_NOT_FOUND": translatable("This driver does not have the query {query}."),
    "NVML_ERROR_TIMEOUT": translatable("The query {query} timed out ({error})."),
}
