"""A recorded NVML call in words, with the nvidia-smi command that shows the same reading.

The numbers are the enumerations of nvml.h. The commands are those of `nvidia-smi -h` and its manual.
"""

from collections.abc import Callable
from typing import Any

import msgspec

from nodetriage.base.language import tr, translatable
from nodetriage.base.text import one_line
from nodetriage.parse.nvidia.nvml import GENERATIONS
from nodetriage.parse.nvidia.nvml_calls import Call
from nodetriage.parse.nvidia.nvml_health import readings_of
from nodetriage.parse.nvidia.nvml_phrases import (
    CLOCK_REASONS,
    ERRORS,
    FLAGS,
    LINK_COUNTS,
    LINK_STATES,
    P2P,
    P2P_REASONS,
    PLAIN,
    VALUES,
    VIRTUALIZATION,
)
from nodetriage.parse.nvidia.smi_fields import CLOCK_REASON_BITS

# Options by a part of the call's name. The first match wins, and `-q` shows everything else.
_OPTIONS = (
    ("NVLINK_ERROR", "nvlink -e"),
    ("NVLINK_COUNT", "nvlink -e"),
    ("NVLINK_THROUGHPUT", "nvlink -gt d"),
    ("RunningProcesses", "-q -d PIDS"),
    ("NVLINK", "nvlink -s"),
    ("NvLink", "nvlink -s"),
    ("Ecc", "-q -d ECC"),
    ("RemappedRows", "-q -d ROW_REMAPPER"),
    ("RETIRED", "-q -d PAGE_RETIREMENT"),
    ("Temperature", "-q -d TEMPERATURE"),
    ("MEMORY_TEMP", "-q -d TEMPERATURE"),
    ("Power", "-q -d POWER"),
    ("Throttle", "-q -d PERFORMANCE"),
    ("PerformanceState", "-q -d PERFORMANCE"),
    ("ClockInfo", "-q -d CLOCK"),
    ("MemoryInfo", "-q -d MEMORY"),
    ("Utilization", "-q -d UTILIZATION"),
)
_NO_SUCH_LINK = ("NVML_ERROR_NOT_SUPPORTED", "NVML_ERROR_INVALID_ARGUMENT")


def in_words(line: str, index: int | None) -> tuple[str, str] | None:
    """Return a call in words and its command, for the GPU with this index or for the system.

    None if it is not a call.
    """
    try:
        call = msgspec.json.decode(line, type=Call)
    except (msgspec.MsgspecError, RecursionError):
        return None
    try:
        words = _failure(call) if call.error else _answer(call)
    except (LookupError, TypeError, ValueError, AttributeError):  # an edited recording, or one of a later release
        words = None
    return one_line(words or _as_recorded(call)), _command(call, index)


def _command(call: Call, index: int | None) -> str:
    if call.call == "nvmlDeviceGetP2PStatus":
        return "nvidia-smi topo -p2p " + ("w" if "write" in call.args else "r")
    if index is None:
        return "nvidia-smi"
    options = next((options for part, options in _OPTIONS if part in call.call), "-q")
    return f"nvidia-smi {options} -i {index}"


def _as_recorded(call: Call) -> str:
    value = call.value
    if isinstance(value, dict):
        value = ", ".join(f"{name} {each}" for name, each in value.items())
    return (
        tr("The query {named} succeeded.", named=_named(call))
        if value is None
        else tr("The query {named} gave {value}.", named=_named(call), value=value)
    )


def _named(call: Call) -> str:
    return f"{call.call}({', '.join(map(str, call.args))})" if call.args else call.call


def _failure(call: Call) -> str:
    if call.call == "nvmlDeviceGetNvLinkState" and call.error in _NO_SUCH_LINK:
        return tr("The GPU has no NVLink {link}.", link=call.args[0])
    sentence = ERRORS.get(call.error or "", translatable("The query {query} failed with {error}."))
    return tr(sentence).format(query=_named(call), error=call.error)


def _answer(call: Call) -> str | None:
    if call.call in _SPECIAL:
        return _SPECIAL[call.call](call)
    if call.call in LINK_COUNTS:
        return tr(LINK_COUNTS[call.call]).format(link=call.args[0], value=call.value)
    if call.call in PLAIN:
        return tr(PLAIN[call.call]).format(*call.args, value=call.value)
    return _sentences(readings_of(call))


def _sentences(readings: dict[str, Any]) -> str:
    """Describe the readings of one call. If there are several, flags that are not set are left out."""
    said = (
        tr(FLAGS[metric][not value]) if metric in FLAGS else tr(VALUES[metric]).format(value=value)
        for metric, value in readings.items()
        if metric not in FLAGS or value or not any(readings.values())
    )
    return " ".join(said)


def _p2p(call: Call) -> str:
    capability, peer = call.args
    access = tr(P2P[str(capability), call.value == "OK"]).format(peer=peer, status=call.value)
    return f"{access} {tr(P2P_REASONS.get(call.value, ''))}"


def _clock_reasons(call: Call) -> str:
    raised = [tr(CLOCK_REASONS[reason]) for reason, bit in CLOCK_REASON_BITS.items() if int(call.value, 16) & bit]
    return " ".join(raised) or tr("Neither heat nor power holds the clocks down.")


def _fabric(call: Call) -> str:
    info = call.value
    if info["status"] == "NVML_SUCCESS":
        said = [tr("The fabric state is {info}.", info=info["state"])]
    else:
        said = [
            tr(
                "The fabric state is {info}, with the error {other_info}.",
                info=info["state"],
                other_info=info["status"],
            )
        ]
    if "cliqueId" in info:
        said.append(
            tr(
                "The GPU is in clique {info} of cluster {other_info}.",
                info=info["cliqueId"],
                other_info=info["clusterUuid"],
            )
        )
    notable = {metric: value for metric, value in readings_of(call).items() if value not in (False, "None")}
    return " ".join([*said, _sentences(notable)])


def _sram(call: Call) -> str:
    total = call.value.get("aggregateUncParity", 0) + call.value.get("aggregateUncSecDed", 0)
    return tr(
        "{sentences} The lifetime count of uncorrectable SRAM errors is {total:,}.",
        sentences=_sentences(readings_of(call)),
        total=total,
    )


def _processes(call: Call) -> str:
    said = (
        tr("Process {pid} uses the GPU.", pid=pid)
        if used is None
        else tr("Process {pid} uses {used:,} MiB of the GPU's memory.", pid=pid, used=used >> 20)
        for pid, used in call.value
    )
    return " ".join(said) or tr("No process computes on the GPU.")


_SPECIAL: dict[str, Callable[[Call], str]] = {
    "nvmlDeviceGetComputeRunningProcesses": _processes,
    "nvmlDeviceGetP2PStatus": _p2p,
    "nvmlDeviceGetCurrentClocksThrottleReasons": _clock_reasons,
    "nvmlDeviceGetGpuFabricInfo": _fabric,
    "nvmlDeviceGetGpuFabricInfoV": _fabric,
    "nvmlDeviceGetSramEccErrorStatus": _sram,
    "nvmlDeviceGetPersistenceMode": lambda call: tr(FLAGS["persistence"][not call.value]),
    "nvmlDeviceGetArchitecture": lambda call: tr(
        "The architecture is {generations}.", generations=GENERATIONS[call.value]
    ),
    "nvmlDeviceGetVirtualizationMode": lambda call: tr(VIRTUALIZATION[call.value]),
    "nvmlDeviceGetMigMode": lambda call: tr(FLAGS["mig"][not call.value[0]]),
    "nvmlDeviceGetNvLinkState": lambda call: tr(LINK_STATES[bool(call.value)]).format(link=call.args[0]),
    "NVML_FI_DEV_NVLINK_GET_STATE": lambda call: tr(LINK_STATES[call.value]).format(link=call.args[0]),
    "NVML_FI_DEV_NVLINK_GET_SPEED": lambda call: tr(
        "NVLink {link} runs at {value:g} GB/s.", link=call.args[0], value=call.value / 1000
    ),
    "nvmlDeviceGetNvLinkRemoteDeviceType": lambda call: (
        tr("NVLink {link} leads to an NVSwitch.", link=call.args[0])
        if call.value == 2
        else tr("NVLink {link} does not lead to an NVSwitch.", link=call.args[0])
    ),
}
