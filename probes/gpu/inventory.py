"""Are all the GPUs there, and does each one answer?"""

from collections.abc import Iterator

from nodetriage.base.language import tr
from nodetriage.base.text import count, series
from nodetriage.diagnose.finding import Code
from nodetriage.diagnose.probe import Probe, Result, Unreadable
from nodetriage.facts.node import Node
from nodetriage.probes.absence import gaps, without_gpu_data

# NVSwitch boards carry eight GPUs, and are only ever divided into 1, 2 or 4. Source: Fabric Manager user guide.
_GPUS_ON_A_BOARD = 8
_SWITCHES_ON_A_BOARD = {0x1AC2: 6, 0x1AF1: 6, 0x22A3: 4}  # by PCI device: V100, A100, H100
_IMPOSSIBLE_COUNTS = (3, 5, 6, 7)

UNREACHABLE = Code(
    name="gpu-unreachable",
    summary="The driver cannot reach a GPU",
    explanation="The GPU has usually fallen off the PCIe bus, because of poor seating, a power fault or heat. Jobs on "
    "it have failed, and nvidia-smi may fail for all GPUs.",
    advice="Save `dmesg` (look for Xid 79), drain the node and power-cycle it; a GPU reset cannot reach a lost "
    "GPU. If it happens again, check its cooling and power, and have it reseated or replaced.",
    source="nvml.h, NVML_ERROR_GPU_IS_LOST; NVIDIA's Xid catalog",
    severity="critical",
    owner="node-hardware",
    drain=True,
    fix="reboot",
)
NEEDS_RESET = Code(
    name="gpu-reset-required",
    summary="The driver demands a GPU reset",
    explanation="After an error, the driver refuses new work on this GPU until it has been reset.",
    advice="Drain the node and reset the GPU. `dmesg | grep Xid` shows the error behind it.",
    source="nvml.h, NVML_ERROR_RESET_REQUIRED",
    severity="critical",
    owner="node-hardware",
    drain=True,
    fix="gpu-reset",
)
MISSING = Code(
    name="gpu-missing",
    summary="A GPU that should be there is missing",
    explanation="Jobs that ask for the whole node will fail or never start.",
    advice="Read `dmesg | grep NVRM` for the GPU's address, drain the node and power-cycle it. If the GPU is still "
    "missing, have it reseated or replaced.",
    source="the PCI bus against the driver's list; Fabric Manager user guide for the board's shape",
    severity="critical",
    owner="node-hardware",
    drain=True,
    fix="reboot",
)
PARTIAL_VIEW = Code(
    name="gpu-partial-view",
    summary="Only some of the node's GPUs are visible",
    explanation="That is normal in a container or a job that was given only some GPUs. The others were not checked.",
    advice="If this was read on the host itself, a GPU is missing: compare with `lspci -d 10de:`.",
    source="Linux device cgroups; Fabric Manager user guide for the board's shape",
    severity="info",
    owner="job-config",
)


def check(node: Node) -> Iterator[Result]:
    for gpu in node.gpus:
        where = f" ({gpu.bus_id})" if gpu.bus_id and gpu.index is not None else ""
        if gpu.unreachable:
            yield UNREACHABLE.finding(
                gpu.label,
                tr("{gpu}{where} is lost: the driver cannot reach it", gpu=gpu.label, where=where),
                [gpu.unreachable],
            )
        elif gpu.needs_reset:
            yield NEEDS_RESET.finding(
                gpu.label, tr("{gpu}{where} needs a reset", gpu=gpu.label, where=where), [gpu.needs_reset]
            )
        elif gpu.unread:
            yield Unreadable(gpu.unread)
    if not any(gpu.known_to_driver for gpu in node.gpus):
        yield from _against_the_board(node) if node.pci and not node.whole else without_gpu_data(node, "nvidia-smi -L")
    elif not node.whole:
        yield from _count_in_a_paste(node)
        yield from _against_the_board(node)
    elif node.driver.answered and node.has_read("gpu"):
        yield from gaps(node, "pci")
        yield from _against_the_bus(node)
        yield from _against_the_board(node)


def _against_the_bus(node: Node) -> Iterator[Result]:
    on_bus = [device for device in node.pci.values() if device.is_gpu and not device.passed_through]
    listed = [gpu for gpu in node.gpus if gpu.known_to_driver]
    addresses = {gpu.bus_id for gpu in listed}
    absent = [device for device in on_bus if device.address not in addresses]
    # A display card of another model may be too old for the compute driver, so it is not checked.
    models = {node.pci[address].device for address in addresses if address in node.pci}
    absent = [device for device in absent if not models or device.device in models or device.driver == "nvidia"]
    if len(listed) >= len(on_bus) or not absent:
        return
    files = node.driver.device_files or {}
    restricted = (node.host.in_container or not all(files.values())) and sum(files.values()) <= len(listed)
    if restricted and all(device.driver == "nvidia" for device in absent):
        title = tr(
            "Only {listed} of {on_bus} GPUs are visible to this container or job",
            listed=len(listed),
            on_bus=len(on_bus),
        )
        yield PARTIAL_VIEW.finding("GPUs", title, [device.quote for device in absent])
        return
    which = (
        tr(": {addresses} missing", addresses=series(device.address for device in absent))
        if None not in addresses
        else ""
    )
    title = (
        tr("The driver lists {listed} of the {gpus} on the PCI bus", listed=len(listed), gpus=count(len(on_bus), "GPU"))
        + which
    )
    yield MISSING.finding("GPUs", title, [device.quote for device in absent])


def _against_the_board(node: Node) -> Iterator[Result]:
    on_bus = [
        device for device in node.pci.values() if device.is_gpu and device.device_class != 0x0300
    ]  # no display card
    switched = node.nvswitches or any(gpu.model and gpu.model.hidden_switches for gpu in node.gpus)
    bare_metal, left_over = node.whole and node.host.in_vm is False, len(on_bus) % _GPUS_ON_A_BOARD
    switches = [device for device in node.pci.values() if device.is_nvswitch]
    for_a_board = _SWITCHES_ON_A_BOARD.get(switches[0].device or 0) if switches else None
    if bare_metal and for_a_board and len(switches) % for_a_board:
        title = tr(
            "Only {number} NVSwitches are on the PCI bus, but this board carries {full}",
            number=len(switches),
            full=for_a_board,
        )
        yield MISSING.finding("NVSwitches", title, [device.quote for device in switches])
    # A tray has one or two superchips, with two GPUs each. Source: NVIDIA's guide to GPUDirect RDMA on Grace Blackwell
    in_tray = [gpu for gpu in node.gpus if gpu.model and gpu.model.form == "superchip" and gpu.model.links]
    if in_tray and len(on_bus) == 3:
        title = tr("Only 3 GPUs are on the PCI bus, but this tray carries 4")
        yield MISSING.finding("board", title, [device.quote for device in on_bus])
    if switched and (left_over in _IMPOSSIBLE_COUNTS or (bare_metal and left_over)):
        title = tr(
            "Only {on_bus} GPUs are on the PCI bus, but an NVSwitch board carries {full}",
            on_bus=len(on_bus),
            full=_GPUS_ON_A_BOARD,
        )
        yield MISSING.finding("board", title, [*(device.quote for device in on_bus), *node.nvswitches])


def _count_in_a_paste(node: Node) -> Iterator[Result]:
    """Count GPUs in a paste. A list may have been cut, so only a matrix or the driver's own count is trusted."""
    on_bus = [
        device
        for device in node.pci.values()
        if device.is_gpu and not device.passed_through and device.device_class != 0x0300
    ]
    if node.driver.count is not None and node.driver.count < len(on_bus):
        title = tr(
            "nvidia-smi lists {listed} of the {on_bus} GPUs that lspci shows",
            listed=node.driver.count,
            on_bus=len(on_bus),
        )
        absent = [
            device.quote for device in on_bus if not (gpu := node.gpu_at(device.address)) or not gpu.known_to_driver
        ]
        detail = tr("That is normal only if nvidia-smi ran in a container or a job with fewer GPUs.")
        advice = tr(
            "Run `nodetriage check` on the host. If the GPU is missing there too, drain and power-cycle the node."
        )
        yield MISSING.finding("GPUs", title, absent, detail=detail, advice=advice, severity="warning", drain=False)
    for matrix in node.topologies:
        values = [cell.value for (row, column), cell in matrix.cells.items() if column in matrix.gpus and row != column]
        if len(matrix.gpus) in _IMPOSSIBLE_COUNTS[1:] and values and all(value.startswith("NV") for value in values):
            title = tr(
                "{number} GPUs are shown, but an NVSwitch board carries {full}",
                number=len(matrix.gpus),
                full=_GPUS_ON_A_BOARD,
            )
            yield PARTIAL_VIEW.finding("GPUs", title, [cell.quote for cell in matrix.cells.values()][:1])


PROBE = Probe("gpu.inventory", "GPU inventory", check, (UNREACHABLE, NEEDS_RESET, MISSING, PARTIAL_VIEW), ("gpu",))
