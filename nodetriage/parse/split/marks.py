"""Finds the identifiers and settings in an output that distinguish one machine from another."""

from collections.abc import Iterator

from nodetriage.facts.node import Node
from nodetriage.facts.vendors import accelerators

# Each of these is about one machine, although it shows no device. Inside a job's log, it stays with the job.
_OF_A_MACHINE = {"npu-smi-error", "npu-smi-vnpu-settings", "docker-runtimes", "containerd-runtimes"}

Marks = dict[tuple[str, object], object]


def share(first: Marks, second: Marks) -> bool:
    return any(key[0] != "model" and first[key] == second[key] for key in first.keys() & second.keys())


def differ(first: Marks, second: Marks) -> bool:
    return any(first[key] != second[key] for key in first.keys() & second.keys())


def is_about_a_machine(node: Node) -> bool:
    driver, host = node.driver, node.host
    hardware = (
        accelerators(node)
        or node.amd.numa_balancing
        or node.rdma_ports
        or node.interfaces
        or node.bonds
        or node.pci
        or node.qos
    )
    software = (
        driver.version or driver.errors or host.modules or host.units or host.ofed or node.ascend != type(node.ascend)()
    )
    return bool(
        hardware
        or software
        or node.partitions
        or node.imex
        or node.hardware != type(node.hardware)()
        or any(set(kinds) <= _OF_A_MACHINE for kinds in node.kinds.values())
        or any(kinds & {"kernel-log", "fabric-manager-log"} for kinds in node.logs_read.values())
    )


def identity_of(node: Node) -> Iterator[tuple[tuple[str, object], object]]:
    """Yield identifiers that distinguish machines, such as GPU UUIDs.

    Each key has one value per machine. An index alone is no key, since it means another GPU inside a container.
    """
    for device in (each for each in accelerators(node) if each.bus_id):
        yield from [(("uuid at", device.bus_id), device.uuid)] * bool(device.uuid)
        yield from ((("serial at", device.bus_id), serial) for serial in device.other_serials[:1])
    for gpu in node.gpus:
        whole_list = gpu.index is not None and (len(node.gpus) > 1 or node.driver.count)
        yield from [(("uuid", (gpu.index, len(node.gpus))), gpu.uuid)] * bool(gpu.uuid and whole_list)
        model = gpu.model.pattern if gpu.model else None
        yield from [(("model", gpu.index), model)] * bool(model and whole_list)
    for port in node.rdma_ports:
        yield from [(("guid", port.label), port.system_guid)] * bool(port.system_guid)
        yield from ((("address", port.label), address) for address in port.addresses[:1])
        # A link-local GID comes from the port's MAC address, so a pod on the host's network is not taken for a clone.
        local = next((gid.value for gid in port.gids.values() if gid.value.startswith("fe80") and gid.netdev), None)
        yield from ((("address and guid", port.label), (address, local)) for address in port.addresses[:1] if local)
    # Only the overview has the memory size, which tells an A3 from a 910.
    yield from ((("model", "npu"), npu.family) for npu in node.npus[:1] if npu.family and npu.memory_total)
    for own in node.ascend.ports:
        if own.address and own.address[0] and own.physical_id is not None:
            yield ("address", own.physical_id), own.address[0]
    for bond in node.bonds:
        yield from ((("mac", (bond.name, each.name)), each.mac) for each in bond.members if each.mac and bond.name)


def settings_of(node: Node) -> Iterator[tuple[tuple[str, object], object]]:
    for port in node.rdma_ports:
        yield from [(("mtu", port.label), min(port.mtus, default=0))] * bool(port.mtus)
        yield from [(("firmware", port.label), port.firmware)] * bool(port.firmware)
    yield from (
        (("tls", own.physical_id), own.tls[0]) for own in node.ascend.ports if own.tls and own.physical_id is not None
    )
