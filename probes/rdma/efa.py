"""Does an EC2 instance have all its EFA devices, and can they reach GPU memory? An EFA port always reads ACTIVE."""

from collections.abc import Iterator

from nodetriage.base.language import tr
from nodetriage.base.text import count, series
from nodetriage.diagnose.finding import Code, Finding
from nodetriage.diagnose.probe import Probe, Result, Skipped
from nodetriage.facts.efa import efa_ports
from nodetriage.facts.node import Node
from nodetriage.facts.pci import PciDevice
from nodetriage.knowledge.efa import InstanceType, instance_type
from nodetriage.probes.absence import gaps
from nodetriage.probes.rdma.compare import lost_ports
from nodetriage.probes.rdma.gpudirect import dma_buf_serves

DEAD = Code(
    name="efa-device-dead",
    summary="An EFA device is on the PCI bus, but has no driver",
    explanation="Jobs cannot use it. A node with fewer EFA devices than its peers makes jobs across nodes fail at "
    "their start, or run slower.",
    advice="Read `dmesg | grep efa`, and reboot. If the device fails again, stop and start the instance or replace "
    "it, so that it moves to other hardware.",
    source="amzn/amzn-drivers, efa_main.c; aws/aws-ofi-nccl",
    severity="warning",
    owner="node-hardware",
    drain=True,
    breaks=("rdma.card",),
)
TOO_FEW = Code(
    name="efa-devices-missing",
    summary="The instance has fewer EFA devices than its type supports",
    explanation="EFA interfaces are chosen when an instance is launched. With fewer, jobs across nodes get less "
    "bandwidth, and with none they use TCP. All nodes of a job need the same number.",
    advice="For jobs across nodes, launch the instance with every EFA interface that its type supports. If the launch "
    "template has them all, replace the instance.",
    source="knowledge/efa.toml; aws-samples/awsome-distributed-training, its GPU cluster health check",
    severity="warning",
    owner="node-software",
    breaks=("rdma.card",),
)
NO_GPUDIRECT = Code(
    name="efa-cannot-reach-gpus",
    summary="The EFA driver has no way to reach GPU memory",
    explanation="It finds neither NVIDIA's peer-to-peer interface nor efa_nv_peermem, and DMA-BUF is not available. "
    "On this instance type, NCCL's plug-in does not start without GPUDirect RDMA. nvidia_peermem does not help.",
    advice="Use NVIDIA's open kernel module, run AWS's EFA installer again for this kernel, and reboot.",
    source="amzn/amzn-drivers, efa_sysfs.c and efa_gdr.c; aws/aws-ofi-nccl, platform-aws.cpp",
    severity="warning",
    owner="node-software",
    breaks=("gpudirect",),
)


def check(node: Node) -> Iterator[Result]:
    on_bus = [device for device in node.pci.values() if device.is_efa]
    known = instance_type(node.host.instance_type)
    if not node.whole:
        yield Skipped(tr("only a live node or a recording shows its instance type and its EFA devices"))
    elif not (on_bus or known or efa_ports(node)):
        yield Skipped(tr("no EFA device was found"))
    elif unread := list(gaps(node, "pci", "rdma")):
        yield from unread
    elif not node.pci:
        yield Skipped(tr("the PCI bus is not visible here"))
    else:
        yield from _unbound(on_bus)
        yield from _too_few(on_bus, known, node) if known else ()
        yield from _gpudirect(node) if known and known.gpudirect else ()


def _unbound(on_bus: list[PciDevice]) -> Iterator[Finding]:
    dead = [device for device in on_bus if device.driver is None]
    addresses, quotes = [device.address for device in dead], [device.quote for device in dead]
    if dead and len(dead) == len(on_bus):
        yield DEAD.finding(
            "EFA",
            tr("No EFA device has a driver: {addresses}", addresses=series(addresses, 4)),
            quotes,
            advice=tr(
                "Run `sudo modprobe efa` and read its error. After a kernel update, run AWS's EFA installer again."
            ),
            devices=addresses,
            drain=False,  # without the EFA software, single-node jobs still run
        )
    elif dead:
        title = tr(
            "Only {working} of {total} EFA devices work: no driver on {addresses}",
            working=len(on_bus) - len(dead),
            total=len(on_bus),
            addresses=series(addresses, 4),
        )
        yield DEAD.finding("EFA", title, quotes, devices=addresses)


def _too_few(on_bus: list[PciDevice], known: InstanceType, node: Node) -> Iterator[Finding]:
    """Report missing EFA devices. Zero, or an even share such as 8 of 32, was chosen at launch; 31 of 32 was not."""
    number = len(on_bus)
    if number >= known.devices or (number and node.profile.expect.rails == number):
        return
    lost = lost_ports(node)
    is_chosen = not lost and (number == 0 or known.devices % number == 0)
    yield TOO_FEW.finding(
        "EFA",
        tr(
            "This {type} has {devices}, and its type supports {wanted}",
            type=node.host.instance_type,
            devices=count(number, "EFA device"),
            wanted=known.devices,
        ),
        [node.host.instance_quote, *(device.quote for device in on_bus[:3])],
        detail=tr("An earlier check still found {ports}.", ports=series(lost, 4)) if lost else "",
        severity="info" if is_chosen else None,
        drain=bool(lost),
    )


def _gpudirect(node: Node) -> Iterator[Finding]:
    ports = efa_ports(node)
    unserved = [port.no_peer_memory for port in ports if port.no_peer_memory]
    if ports and len(unserved) == len(ports) and node.driver.version and dma_buf_serves(node) is False:
        title = tr("GPUDirect RDMA is off: the EFA driver cannot reach GPU memory")
        yield NO_GPUDIRECT.finding("EFA", title, [unserved[0], node.driver.quote])


PROBE = Probe("rdma.efa", "AWS EFA devices", check, (DEAD, TOO_FEW, NO_GPUDIRECT))
