"""Merges an AMD GPU's partitions into one GPU, and matches each GPU to its PCI device."""

from nodetriage.facts.amd import AmdGpu
from nodetriage.facts.node import Node, fill


def _without_partitions(gpus: list[AmdGpu]) -> list[AmdGpu]:
    """Merge partitions. A split GPU is listed once per partition, and the first has the whole GPU's sensors."""
    wholes: dict[object, AmdGpu] = {}
    for gpu in gpus:
        slot = gpu.bus_id.partition(".")[0] if gpu.bus_id else gpu
        if slot in wholes:
            first = wholes[slot]
            first.processes = (first.processes or {}) | gpu.processes if gpu.processes else first.processes
            for pid, used in gpu.process_memory.items():
                first.process_memory[pid] = first.process_memory.get(pid, 0) + used
        elif not (gpu.partition and wholes and not gpu.bus_id):
            wholes[slot] = gpu
    return list(wholes.values())


def join_amd(node: Node) -> None:
    host = node.amd
    host.gpus.sort(key=lambda gpu: (gpu.index is None, gpu.index or 0, gpu.bus_id or ""))
    host.gpus = _without_partitions(host.gpus)
    taken = {gpu.bus_id for gpu in host.gpus}
    spare = [each for _, each in sorted(node.pci.items()) if each.is_instinct and not each.passed_through]
    spare = [device for device in spare if device.address not in taken]
    unplaced = [gpu for gpu in host.gpus if gpu.index is not None and gpu.bus_id is None and not gpu.is_desktop]
    # Both tools number GPUs in bus order, so if as many addresses are left over as GPUs, they pair up.
    if len(unplaced) == len(spare):
        for gpu, device in zip(unplaced, spare, strict=True):
            gpu.bus_id = device.address
    elif not unplaced:
        host.gpus += [AmdGpu(device.quote, bus_id=device.address, listed=False) for device in spare]
    for gpu in host.gpus:
        gpu.beside_nvidia = bool(node.gpus)
        if own := node.pci.get(gpu.bus_id or ""):
            fill(gpu, name=own.model, device_id=own.device, lost=own.gone)
            if node.whole and not gpu.listed and own.driver != "amdgpu":
                gpu.driverless = own.driver_quote if own.driver else own.quote
        if (edge := gpu.readings.number("edge_temperature")) is not None:
            gpu.readings.add("temperature", edge, gpu.readings.quotes["edge_temperature"])
        fill(node.host, in_vm=gpu.is_virtual or None)
