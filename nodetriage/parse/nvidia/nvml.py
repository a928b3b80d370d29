"""Reads recorded NVML calls into facts, for the system (`nvml`) or one GPU (`nvml GPU3`)."""

from nodetriage.base.language import tr
from nodetriage.base.text import one_line
from nodetriage.facts.document import Document
from nodetriage.facts.gpu import Cell, Clique, DriverError, DriverErrorKind, Fabric, Gpu, LinkReport, Matrix, NvLink
from nodetriage.facts.node import Node, fill
from nodetriage.facts.pci import pci_address
from nodetriage.parse.nvidia.nvml_calls import Calls
from nodetriage.parse.nvidia.nvml_health import read_health
from nodetriage.parse.nvidia.nvml_usage import read_usage
from nodetriage.parse.parser import Parser
from nodetriage.parse.values import cluster_uuid, gpu_uuid

LINK_SPEED = "NVML_FI_DEV_NVLINK_GET_SPEED"
LINK_STATE = "NVML_FI_DEV_NVLINK_GET_STATE"
P2P_CAPABILITIES = ("read", "write")

# The numbers below are the enumerations of nvml.h.
GENERATIONS = dict(enumerate(("Kepler", "Maxwell", "Pascal", "Volta", "Turing", "Ampere", "Ada", "Hopper"), 2))
GENERATIONS |= {10: "Blackwell", 13: "Rubin"}
_LINK_ASLEEP, _LINK_WITHOUT_TRAFFIC = 2, 3
_FAR_END_IS_SWITCH = 2
_PASS_THROUGH, _VGPU = 1, 2

_INIT_ERRORS: dict[str, DriverErrorKind] = {
    "NVML_ERROR_DRIVER_NOT_LOADED": "not-loaded",
    "NVML_ERROR_LIB_RM_VERSION_MISMATCH": "mismatch",
    "NVML_ERROR_LIBRARY_NOT_FOUND": "no-library",
    "NVML_ERROR_FUNCTION_NOT_FOUND": "no-library",
    "NVML_ERROR_GPU_IS_LOST": "gpu-failed",
    "NVML_ERROR_RESET_REQUIRED": "gpu-failed",
    "NVML_ERROR_NO_PERMISSION": "denied",
    "NVML_ERROR_OPERATING_SYSTEM": "denied",
}


def _parse(document: Document, node: Node) -> bool:
    calls = Calls(document)
    if document.source == "nvml":
        _read_system(calls, node)
    elif calls.all:
        _read_gpu(calls, int(document.source.removeprefix("nvml GPU")), node)
    return True


def _read_system(calls: Calls, node: Node) -> None:
    driver = node.driver
    driver.queried = True
    for call, quote in calls.named("nvmlInit") + calls.named("nvmlDeviceGetCount"):
        if call.error:
            driver.errors.append(DriverError(_INIT_ERRORS.get(call.error, "other"), quote))
        elif call.value == 0:
            driver.errors.append(DriverError("no-devices", quote))
    driver.answered = bool(calls.value("nvmlDeviceGetCount"))
    version = "nvmlSystemGetDriverVersion"
    fill(driver, version=calls.value(version), quote=calls.quote(version))


def _read_gpu(calls: Calls, index: int, node: Node) -> None:
    gpu = node.add_gpu(
        calls.quote("nvmlDeviceGetName") or calls.all[0][1],
        index=index,
        bus_id=pci_address(calls.value("nvmlDeviceGetPciInfo") or ""),
        uuid=gpu_uuid(calls.value("nvmlDeviceGetUUID")),
    )
    persistence, mig = calls.value("nvmlDeviceGetPersistenceMode"), calls.value("nvmlDeviceGetMigMode")
    virtualization = calls.value("nvmlDeviceGetVirtualizationMode")
    fill(
        gpu,
        name=calls.value("nvmlDeviceGetName"),
        serial=calls.value("nvmlDeviceGetSerial"),
        minor=calls.value("nvmlDeviceGetMinorNumber"),
        generation=GENERATIONS.get(calls.value("nvmlDeviceGetArchitecture")),
        persistence=None if persistence is None else bool(persistence),
        persistence_quote=calls.quote("nvmlDeviceGetPersistenceMode"),
        mig=bool(mig[0]) if mig else None,
        in_guest=None if virtualization is None else virtualization in (_PASS_THROUGH, _VGPU),
        is_vgpu=None if virtualization is None else virtualization == _VGPU,
    )
    _read_errors(calls, gpu)
    read_health(calls, gpu)
    read_usage(calls, gpu)
    _read_fabric(calls, gpu)
    _read_links(calls, gpu)
    _read_p2p(calls, gpu, node)


def _read_errors(calls: Calls, gpu: Gpu) -> None:
    if failure := calls.failure("nvmlDeviceGetPciInfo", "nvmlDeviceGetName", "nvmlDeviceGetUUID"):
        gpu.unread = f"{gpu.label}: {failure}"
    for call, quote in calls.all:
        if call.call == "nvmlDeviceGetP2PStatus" or call.error is None:
            continue
        if call.error == "NVML_ERROR_RESET_REQUIRED":
            fill(gpu, needs_reset=quote)
        elif call.error == "NVML_ERROR_GPU_IS_LOST":
            fill(gpu, unreachable=quote)
        elif call.call == "nvmlDeviceGetHandleByIndex":
            if _INIT_ERRORS.get(call.error) in ("denied", "no-library"):
                gpu.unread = tr("{label} could not be opened: {error}", label=gpu.label, error=call.error)
            else:
                fill(gpu, unreachable=quote)


def _read_fabric(calls: Calls, gpu: Gpu) -> None:
    names = ("nvmlDeviceGetGpuFabricInfo", "nvmlDeviceGetGpuFabricInfoV")
    answers = [answer for name in names for answer in calls.answers(name)]
    if not answers:
        gpu.fabric_error = calls.failure(*names)
    for call, quote in answers:
        if (state := call.value["state"]) in ("Not Started", "In Progress", "Completed"):
            status = one_line(call.value["status"])
            gpu.fabric = Fabric(state, None if status == "NVML_SUCCESS" else status, quote)
        if (cluster := cluster_uuid(call.value.get("clusterUuid"))) and "cliqueId" in call.value:
            fill(gpu, clique=Clique(cluster, int(call.value["cliqueId"])), clique_quote=quote)


def _read_links(calls: Calls, gpu: Gpu) -> None:
    asked = calls.named("nvmlDeviceGetNvLinkState")
    if not asked or asked[0][0].error == "NVML_ERROR_FUNCTION_NOT_FOUND":
        return
    report = gpu.nvlink = LinkReport(gpu.quote, error=calls.failure("nvmlDeviceGetNvLinkState"))
    # The search ends on a link that does not exist, unless the deadline came first.
    report.complete = asked[-1][0].error is not None or asked[-1][0].args == [35]
    for call, quote in calls.answers("nvmlDeviceGetNvLinkState"):
        number = int(call.args[0])
        speed, state = calls.value(LINK_SPEED, number), calls.value(LINK_STATE, number)
        far_end = pci_address(calls.value("nvmlDeviceGetNvLinkRemotePciInfo", number) or "")
        hidden = far_end is not None and ":ff:ff." in far_end  # how a guest sees a switch, as NCCL reads it
        report.links[number] = NvLink(
            number,
            bool(call.value) or state in (_LINK_ASLEEP, _LINK_WITHOUT_TRAFFIC),
            quote,
            speed / 1000 if speed else None,
            hidden or calls.value("nvmlDeviceGetNvLinkRemoteDeviceType", number) == _FAR_END_IS_SWITCH,
            None if hidden else far_end,
            calls.quote(LINK_STATE, number) if state == _LINK_WITHOUT_TRAFFIC else None,
            calls.quote(LINK_SPEED, number),
        )
    report.unsupported = not report.links and report.error is None


def _read_p2p(calls: Calls, gpu: Gpu, node: Node) -> None:
    for call, quote in calls.answers("nvmlDeviceGetP2PStatus"):
        capability, peer = (str(argument) for argument in call.args)
        matrix = next((m for m in node.p2p if (m.source, m.capability) == ("nvml", capability)), None)
        if matrix is None:
            node.p2p.append(matrix := Matrix("nvml", [], capability=capability))
        matrix.labels += [label for label in (gpu.label, peer) if label not in matrix.labels]
        matrix.cells[gpu.label, peer] = Cell(one_line(call.value), quote)


NVML = Parser("nvml", _parse, keys=("nvml", "nvml GPU*"))
