"""The extra NVML readings of a watch: the traffic on a GPU's NVLinks, and the memory of each of its processes."""

from nodetriage.facts.gpu import Gpu
from nodetriage.parse.nvidia.nvml_calls import Calls

# Source: nvml.h. The fields count KiB of payload, and this scope gives the sum over all links.
LINK_TRAFFIC = {"NVML_FI_DEV_NVLINK_THROUGHPUT_DATA_TX": "sent", "NVML_FI_DEV_NVLINK_THROUGHPUT_DATA_RX": "received"}
ALL_LINKS = 2**32 - 1
RUNNING_PROCESSES = "nvmlDeviceGetComputeRunningProcesses"


def read_usage(calls: Calls, gpu: Gpu) -> None:
    for field, way in LINK_TRAFFIC.items():
        if (total := calls.value(field, ALL_LINKS)) is not None:
            gpu.link_traffic[way] = 1024 * int(total)
    for pid, used in calls.value(RUNNING_PROCESSES) or ():
        if used is not None:  # a process on several MIG devices is listed for each
            gpu.process_memory[int(pid)] = gpu.process_memory.get(int(pid), 0) + used / 2**20
