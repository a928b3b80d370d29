"""One short NVML session: each GPU's identity, health, links and peer access."""

import ctypes
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import pynvml

from nodetriage.collect.reader import Reader
from nodetriage.collect.sources import nvml_library
from nodetriage.collect.sources.nvml_health import read_health
from nodetriage.collect.sources.nvml_log import NO_FUNCTION, Log
from nodetriage.parse.nvidia.nvml import LINK_SPEED, LINK_STATE, P2P_CAPABILITIES
from nodetriage.parse.nvidia.nvml_health import LINK_COUNTERS
from nodetriage.parse.nvidia.nvml_usage import ALL_LINKS, LINK_TRAFFIC, RUNNING_PROCESSES

_MAX_LINKS = 36
_P2P_STATUSES = dict(enumerate(("OK", "CNS", "GNS", "TNS", "DR", "NS")))  # as nvidia-smi names them
_IDENTITY_CALLS = (
    "nvmlDeviceGetName",
    "nvmlDeviceGetUUID",
    "nvmlDeviceGetSerial",
    "nvmlDeviceGetMinorNumber",
    "nvmlDeviceGetArchitecture",
    "nvmlDeviceGetPersistenceMode",
    "nvmlDeviceGetMigMode",
    "nvmlDeviceGetVirtualizationMode",
)


def read_nvml(reader: Reader) -> set[str]:
    """Read all GPUs, and return what NVML could not provide: any of `gpus`, `p2p` and `nvlink`."""
    system = Log(reader)
    if system.call("nvmlInit", partial(_start, reader)).error:
        return {"gpus"}
    try:
        system.plain("nvmlSystemGetDriverVersion")
        counted = system.plain("nvmlDeviceGetCount")
        if counted.error:
            return {"gpus"}
        logs = [Log(reader, index) for index in range(counted.value)]
        handles: dict[int, Any] = {}

        def in_batch(read: Callable[[Log, int, dict[int, Any]], None], known: dict[int, Any], index: int) -> None:
            with reader.batch():
                read(logs[index], index, known)

        # A thread for each GPU, so that one that hangs does not hide the others. P2P comes last because
        # it needs every handle.
        with ThreadPoolExecutor(len(logs) or 1) as pool:
            list(pool.map(partial(in_batch, _read_gpu, handles), range(len(logs))))
            reachable = {index: handles[index] for index in sorted(handles) if not logs[index].lost}
            list(pool.map(partial(in_batch, _read_p2p, reachable), reachable))
            if reader.is_watching:
                list(pool.map(partial(in_batch, _read_usage, reachable), reachable))
    finally:
        system.plain("nvmlShutdown")
    missing = {name for log in logs for name in log.missing_functions}
    needs = {"p2p": "nvmlDeviceGetP2PStatus", "nvlink": "nvmlDeviceGetNvLinkState"}
    return {part for part, function in needs.items() if function in missing}


def _start(reader: Reader) -> None:
    _load(nvml_library.in_driver_tree(reader))
    try:
        pynvml.nvmlInit()
    except pynvml.NVMLError_LibraryNotFound:
        _load(nvml_library.under_root(reader))
        pynvml.nvmlInit()


def _load(library: Path | None) -> None:
    """Load NVML by its full path: its folder has its own libc, and must stay off the linker's search path."""
    if library:
        with suppress(OSError):
            pynvml.nvmlLib = ctypes.CDLL(str(library))


def _read_gpu(log: Log, index: int, handles: dict[int, Any]) -> None:
    def open_gpu() -> None:
        handles[index] = pynvml.nvmlDeviceGetHandleByIndex(index)

    if log.call("nvmlDeviceGetHandleByIndex", open_gpu, index).error:
        return
    handle = handles[index]
    log.call("nvmlDeviceGetPciInfo", lambda: pynvml.nvmlDeviceGetPciInfo(handle).busId)
    for name in _IDENTITY_CALLS:
        log.plain(name, handle)
    read_health(log, handle)
    _read_links(log, handle)


def _read_links(log: Log, handle: Any) -> None:
    for link in range(_MAX_LINKS):
        state = log.plain("nvmlDeviceGetNvLinkState", handle, link, shown=(link,))
        # NOT_SUPPORTED does not end the search: a card can have gaps in its link numbers.
        if state.error in (NO_FUNCTION, "NVML_ERROR_INVALID_ARGUMENT"):
            return
        if not state.error:
            _read_link(log, handle, link, bool(state.value))


def _read_link(log: Log, handle: Any, link: int, active: bool) -> None:
    if not active:
        # A link that sleeps to save power is reported as not active by the older call.
        log.fields(handle, [LINK_STATE], link)
        return
    log.fields(handle, [LINK_STATE, LINK_SPEED, *LINK_COUNTERS], link)
    far_end = log.plain("nvmlDeviceGetNvLinkRemoteDeviceType", handle, link, shown=(link,))
    if far_end.value != pynvml.NVML_NVLINK_DEVICE_TYPE_SWITCH:
        name = "nvmlDeviceGetNvLinkRemotePciInfo"
        log.call(name, lambda: pynvml.nvmlDeviceGetNvLinkRemotePciInfo(handle, link).busId, link)


def _read_p2p(log: Log, index: int, handles: dict[int, Any]) -> None:
    # Plain numbers, because pynvml's NVML_P2P_CAPS_INDEX_READ is a tuple by mistake.
    for number, capability in enumerate(P2P_CAPABILITIES):
        for peer, handle in handles.items():
            if peer != index:
                query = partial(_p2p, handles[index], handle, number)
                if log.call("nvmlDeviceGetP2PStatus", query, capability, f"GPU{peer}").error == NO_FUNCTION:
                    return
                log.lost = False  # either end of the pair may be the one that is lost


def _read_usage(log: Log, index: int, handles: dict[int, Any]) -> None:
    """Read traffic and process memory. No verdict depends on these, so a health check does not wait for them."""
    log.fields(handles[index], LINK_TRAFFIC, ALL_LINKS)
    running = partial(pynvml.nvmlDeviceGetComputeRunningProcesses, handles[index])
    log.call(RUNNING_PROCESSES, lambda: [[each.pid, each.usedGpuMemory] for each in running()])


def _p2p(first: Any, second: Any, capability: int) -> str:
    return _P2P_STATUSES.get(pynvml.nvmlDeviceGetP2PStatus(first, second, capability), "U")
