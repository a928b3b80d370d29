"""Is every Instinct on the bus, and does the driver list it?"""

from collections.abc import Iterator

from nodetriage.base.language import tr
from nodetriage.base.text import count, series
from nodetriage.diagnose.finding import Code, Finding
from nodetriage.diagnose.probe import Probe, Result, Unreadable
from nodetriage.facts.amd import AmdGpu
from nodetriage.facts.node import Node
from nodetriage.facts.vendors.amd import SOURCE
from nodetriage.probes.amd.absence import nothing_to_judge

_GUIDE = "AMD Instinct Customer Acceptance Guide"

MISSING = Code(
    name="amd-gpu-missing",
    summary="An AMD GPU is off the bus, or the driver did not bind to it",
    explanation="Jobs that ask for the whole node will fail or never start.",
    advice="Read `dmesg | grep amdgpu`, and compare `lspci -d 1002:` with a good node. Power-cycle the node. If the "
    "GPU is still missing, have it replaced.",
    source=f"{_GUIDE}, health checks",
    severity="critical",
    owner="node-hardware",
    drain=True,
    fix="reboot",
    breaks=("gpu.answer",),
    suspects=("gpu.start", "gpu.memory", "pcie.link"),
)
NO_DRIVER = Code(
    name="amd-driver-not-loaded",
    summary="No driver is bound to the AMD GPUs",
    explanation="No job can use them. AMD's guide blacklists amdgpu at boot, so something must load it afterwards.",
    advice="Run `sudo modprobe amdgpu`. If that fails, read `dmesg | grep amdgpu` and `dkms status`.",
    source=f"{_GUIDE}, kernel parameters",
    severity="critical",
    owner="node-software",
    drain=True,
    breaks=("driver.module",),
    suspects=("driver.module", "gpu.start"),
)


def check(node: Node) -> Iterator[Result]:
    gpus = node.amd.instincts
    if not gpus:
        yield nothing_to_judge(node, tr("model"), "amd-smi static")
        return
    driverless = [gpu for gpu in gpus if gpu.driverless and not gpu.lost]
    if driverless and all(gpu.driverless for gpu in gpus):
        title = tr("amdgpu has not bound to any of the {gpus} on the bus", gpus=count(len(gpus), "AMD GPU"))
        yield NO_DRIVER.finding("amdgpu", title, [gpu.driverless for gpu in driverless[:3]])
        driverless = []
    for gpu in gpus:
        if gpu.lost or gpu in driverless:
            if gpu.lost:
                title = tr("{gpu} has fallen off the PCIe bus", gpu=gpu.label)
            else:
                title = tr("{gpu} is on the bus, but amdgpu has not bound to it", gpu=gpu.label)
            devices = filter(None, (gpu.label, gpu.bus_id))
            yield MISSING.finding(gpu.label, title, [gpu.lost or gpu.driverless], devices=devices)
    yield from _short_of_a_board(gpus, node)
    # Partitions have no sensors of their own, so only a whole GPU or a chip's first partition counts.
    wholes = [
        gpu for gpu in gpus if gpu.listed and not gpu.lost and (gpu.partition == 0 or gpu.partition_mode == "SPX")
    ]
    silent = [gpu.label for gpu in wholes if not gpu.readings.has("temperature") and _was_asked(gpu, wholes)]
    if silent:
        yield Unreadable(tr("the other AMD GPUs report their temperature, but not {gpus}", gpus=series(silent)))


def _was_asked(gpu: AmdGpu, gpus: list[AmdGpu]) -> bool:
    """Whether this GPU's sensors were queried: they read N/A, or its table shows another GPU's temperature."""
    told = [quote for other in gpus for quote in other.readings.evidence("temperature")]
    return bool(told) and (gpu.has_edge_sensor is False or any(other.quote in told for other in gpus))


def _short_of_a_board(gpus: list[AmdGpu], node: Node) -> Iterator[Finding]:
    """Report an incomplete baseboard. A guest or a job may be given any number of GPUs, but rarely all except one."""
    full, found = gpus[0].baseboard, len(gpus)
    if not full or any(device.is_instinct and device.passed_through for device in node.pci.values()):
        return
    is_certain = node.whole and node.has_read("pci") and not node.host.in_vm
    if found == full - 1 or (is_certain and full // 2 < found < full):
        if node.whole:
            title = tr(
                "Only {found} of the {full} GPUs of an AMD Instinct baseboard are on the bus", found=found, full=full
            )
        else:
            title = tr(
                "Only {found} of the {full} GPUs of an AMD Instinct baseboard are listed", found=found, full=full
            )
        doubt = tr("If this output is complete, and is not from a job that was given fewer GPUs, one has failed.")
        yield MISSING.finding(
            "AMD GPUs",
            title,
            [gpu.quote for gpu in gpus],
            detail="" if node.whole else doubt,
            severity=None if is_certain else "warning",
            drain=is_certain,
        )


PROBE = Probe("amd.inventory", "AMD GPUs and their driver", check, (MISSING, NO_DRIVER), (SOURCE,))
