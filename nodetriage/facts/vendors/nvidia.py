"""NVIDIA's GPUs as accelerators."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from nodetriage.base.language import in_sense, tr, translatable
from nodetriage.facts.accelerator import Accelerator, Process, Traffic, Trait, Vendor
from nodetriage.facts.node import Node

if TYPE_CHECKING:
    from nodetriage.facts.gpu import Gpu


def _traffic(gpu: Gpu) -> Traffic | None:
    if not gpu.link_traffic:
        return None
    speeds = [link.speed or 0 for link in gpu.nvlink.active] if gpu.nvlink else []
    return Traffic("NVLink", gpu.link_traffic, 1e9 * sum(speeds) if speeds and all(speeds) else None)


def view(gpu: Gpu, node: Node) -> Accelerator:
    readings = gpu.readings
    vbios = readings.word("vbios")
    return Accelerator(
        vendor=VENDOR,
        label=gpu.label,
        quote=gpu.quote,
        part=node.part(gpu),
        readings=readings,
        index=gpu.index,
        name=gpu.name,
        model=gpu.name,
        bus_id=gpu.bus_id,
        numa_node=gpu.numa_node,
        uuid=gpu.uuid,
        serial=gpu.serial,
        module=f"{module:g}" if gpu.is_sxm and (module := readings.number("module_id")) else None,
        driver=node.driver.version,
        firmware=(vbios, readings.quotes["vbios"]) if vbios else None,
        listed=gpu.known_to_driver,
        lost=gpu.unreachable,
        usable=not gpu.unreachable and (gpu.known_to_driver or not node.driver.answered),
        busy=node.is_busy(gpu),
        consumer=bool(gpu.model and gpu.model.consumer),
        on_baseboard=gpu.is_sxm,
        processes=[
            Process(holder.pid, holder.name, holder, gpu.process_memory.get(holder.pid))
            for holder in node.host.holders
            if gpu.minor in holder.minors
        ],
        all_processes_seen=node.has_read("holders") and gpu.minor is not None,
        traffic=_traffic(gpu),
        report_fields={
            "minor": gpu.minor,
            "mig": gpu.mig,
            "active_nvlinks": len(gpu.nvlink.active) if gpu.nvlink else None,
        },
    )


def _traits(node: Node) -> Iterator[Trait]:
    if (is_open := node.driver.open_module) is not None:
        yield translatable("NVIDIA kernel module"), "", tr(in_sense("source", "open")) if is_open else tr("proprietary")
    yield "Fabric Manager", "", node.host.fabric_manager_version
    if node.whole and node.gpus and not any(node.gaps("pci", "driver")):
        yield "NVSwitches", "", len(node.nvswitches)
    for gpu in node.gpus:
        yield translatable("persistence mode"), gpu.label, gpu.persistence
        yield "MIG", gpu.label, gpu.mig


VENDOR: Vendor = Vendor(
    name="NVIDIA",
    kind="GPU",
    source="gpu",
    firmware_name="VBIOS",
    for_a_ticket=translatable("For an NVIDIA GPU, also run `nvidia-bug-report.sh`: the vendor will ask for it."),
    serial_from="nvidia-smi -q",
    docker_flags="--gpus all",
    kubernetes_resource="nvidia.com/gpu",
    probes=("gpu.inventory", "gpu.xid", "gpu.memory", "gpu.recovery", "gpu.heat", "gpu.siblings"),
    owns=lambda device: device.is_gpu,
    devices=lambda node: (view(gpu, node) for gpu in node.gpus),
    driver=lambda node: (node.driver.version, node.driver.quote) if node.driver.version else None,
    traits=_traits,
)
