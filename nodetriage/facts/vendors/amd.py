"""AMD's GPUs as accelerators."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from nodetriage.base.language import in_sense, tr, translatable
from nodetriage.facts.accelerator import Accelerator, Process, Traffic, Trait, Vendor
from nodetriage.facts.node import Node

if TYPE_CHECKING:
    from nodetriage.facts.amd import AmdGpu

SOURCE = "amd"


def _links(gpu: AmdGpu) -> tuple[int, int] | None:
    """Count the XGMI links that are up and those that are down."""
    row = next((row for row in (gpu.ports, gpu.peers) if row and (row.count("U") or row.count("D"))), None)
    return (row.count("U"), row.count("D")) if row else None


def view(gpu: AmdGpu, node: Node) -> Accelerator:
    readings, links = gpu.readings, _links(gpu)
    model = f"AMD Instinct {gpu.model.name}" + " VF" * gpu.is_virtual if gpu.model else gpu.name or "AMD GPU"
    vbios, serial = readings.word("vbios"), gpu.serial or gpu.chip_serial
    states = {
        "retired": tr("retired"),
        "pending": tr(in_sense("memory page", "pending")),
        "un_res": tr("that could not be retired"),
    }
    pages = ", ".join(f"{len(found)} {states[state]}" for state, found in gpu.pages.items() if found)
    return Accelerator(
        vendor=VENDOR,
        label=gpu.label,
        quote=gpu.quote,
        part=node.identify(
            model, serial, gpu.bus_id, OAM=None if gpu.module is None else str(gpu.module), UUID=gpu.uuid
        ),
        readings=readings,
        index=gpu.index,
        short_label=gpu.bus_id if gpu.index is None else None,
        name=gpu.name or model,
        model=model,
        bus_id=gpu.bus_id,
        numa_node=gpu.numa_node,
        uuid=gpu.uuid,
        serial=serial,
        module=None if gpu.module is None else str(gpu.module),
        other_serials=[gpu.chip_serial.removeprefix("0x")] if gpu.chip_serial else [],
        driver=node.amd.driver[0] if node.amd.driver else None,
        firmware=(vbios, readings.quotes["vbios"]) if vbios else None,
        listed=gpu.listed,
        lost=gpu.lost,
        usable=not (gpu.lost or gpu.driverless),
        busy=(readings.number("utilization") or 0) >= node.profile.threshold("busy_percent"),
        consumer=gpu.is_desktop,
        on_baseboard=bool(gpu.baseboard),
        processes=[
            Process(pid, name, memory=gpu.process_memory.get(pid)) for pid, name in (gpu.processes or {}).items()
        ],
        all_processes_seen=gpu.processes is not None and bool(node.capture.origin.privileged),
        traffic=Traffic("XGMI", gpu.link_traffic, None) if gpu.link_traffic else None,
        columns={"XGMI": f"{links[0]}/{sum(links)}" if links else ""},
        details={
            "XGMI": tr("{links} up, {other_links} down", links=links[0], other_links=links[1]) if links else "",
            translatable("Bad pages"): pages or tr("none") * bool(gpu.pages),
            translatable("Partition"): gpu.partition_mode or "",
        },
        report_fields={"active_xgmi_links": links[0] if links else None},
    )


def _traits(node: Node) -> Iterator[Trait]:
    for gpu in node.amd.instincts:
        yield translatable("compute partition"), gpu.label, gpu.partition_mode
        yield translatable("XGMI links per GPU"), gpu.label, links[0] if (links := _links(gpu)) else None
    if node.amd.instincts and node.amd.numa_balancing:
        yield translatable("NUMA balancing"), "", node.amd.numa_balancing[0]


VENDOR: Vendor = Vendor(
    name="AMD",
    kind="GPU",
    source=SOURCE,
    firmware_name="VBIOS",
    for_a_ticket=translatable(
        "For an AMD GPU, also save `amd-smi static`, `amd-smi metric --ecc-blocks` and `amd-smi bad-pages`."
    ),
    serial_from="amd-smi static",
    docker_flags="--device=/dev/kfd --device=/dev/dri --group-add video",
    kubernetes_resource="amd.com/gpu",
    probes=tuple(f"amd.{name}" for name in ("inventory", "memory", "xgmi", "pcie", "heat")),
    owns=lambda device: device.is_instinct,
    devices=lambda node: (view(gpu, node) for gpu in node.amd.gpus if gpu.is_identified),
    driver=lambda node: node.amd.driver,
    traits=_traits,
)
