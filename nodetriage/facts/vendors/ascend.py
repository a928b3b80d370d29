"""Ascend's chips as accelerators."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from nodetriage.base.language import tr, translatable
from nodetriage.base.text import count
from nodetriage.facts.accelerator import Accelerator, Process, Trait, Vendor
from nodetriage.facts.node import Node

if TYPE_CHECKING:
    from nodetriage.facts.npu import Npu
    from nodetriage.facts.readings import Readings

_REPORTED = ("card", "chip", "logic_id", "physical_id", "health", "family", "device_ip")


def _readings(npu: Npu) -> Readings:
    from nodetriage.facts.readings import Readings

    readings = Readings(dict(npu.readings.values), dict(npu.readings.quotes))
    if npu.memory_total and npu.memory_used is not None:
        readings.add("memory_used", npu.memory_used, npu.quote)
        readings.add("memory_total", npu.memory_total, npu.quote)
    return readings


def _model(npu: Npu) -> str:
    return f"Ascend {npu.name.removeprefix('Ascend').strip()}"


def part_of(npu: Npu, node: Node) -> str:
    return node.identify(_model(npu), npu.serial, npu.bus_id)


def _processes(npu: Npu, node: Node) -> list[Process]:
    """Add the host's details to each process, since npu-smi truncates names and shows no user or container."""
    holders = {holder.pid: holder for holder in node.host.npu_holders}
    return [Process(pid, name, holders.get(pid), npu.process_memory.get(pid)) for pid, name in npu.processes or ()]


def _sees_all_processes(npu: Npu, node: Node) -> bool:
    """Whether the process list is complete. A container sees only its own, and a split chip may serve VMs."""
    is_split = any(each.vnpus for each in node.partitions if (each.card, each.chip) == (npu.card, npu.chip))
    on_host = node.has_read("host") and not node.host.in_container and bool(node.capture.origin.privileged)
    return npu.processes is not None and on_host and not is_split


def _links(npu: Npu, node: Node) -> tuple[str, str]:
    """Describe the chip's HCCS links, in short for a table and in full."""
    from nodetriage.facts.npu import HCCS_LANES, chip_of

    answers = (each for each in node.ascend.hccs if chip_of(node.npus, each.card, each.chip) is npu)
    links = next(answers, None)
    lanes, errors = (links.by_port(links.lanes), links.by_port(links.errors)) if links else ({}, {})
    told = [tr("lanes {values}", values=" ".join(map(str, lanes.values())))] * bool(lanes)
    told += [count(sum(errors.values()), "error")] * bool(errors)
    whole = sum(width == HCCS_LANES for width in lanes.values())
    return f"{whole}/{len(lanes)}" * any(lanes.values()), ", ".join(told)


def view(npu: Npu, node: Node) -> Accelerator:
    host = node.ascend
    ports = [port for port in host.ports if npu.physical_id is not None and port.physical_id == npu.physical_id]
    link = next((tr("up") if port.link[0] else tr("DOWN") for port in ports if port.link), "")
    codes = [code for each in host.health if (each.card, each.chip or 0) == (npu.card, npu.chip) for code in each.codes]
    ids = {tr("logic id"): npu.logic_id, tr("physical id"): npu.physical_id}
    boards = (board for board in host.boards if board.card == npu.card and board.chip in (None, npu.chip))
    firmware = next((board.firmware for board in boards if board.firmware and board.firmware[0][:1].isdigit()), None)
    versions = {tr("driver"): host.driver, tr("firmware"): firmware}
    whole_links, links = _links(npu, node)
    return Accelerator(
        vendor=VENDOR,
        label=npu.label,
        quote=npu.quote,
        part=part_of(npu, node),
        readings=_readings(npu),
        index=npu.logic_id,
        short_label=f"NPU{npu.card}" + f"/{npu.chip}" * any(other.chip for other in node.npus),
        aliases=(f"NPU {npu.card}", *(port.label for port in ports)),
        name=npu.name,
        model=_model(npu),
        bus_id=npu.bus_id,
        serial=npu.serial,
        driver=host.driver[0] if host.driver else None,
        firmware=firmware,
        health=npu.health or None,
        busy=bool(npu.processes) or (npu.readings.number("utilization") or 0) >= node.profile.threshold("busy_percent"),
        processes=_processes(npu, node),
        all_processes_seen=_sees_all_processes(npu, node),
        columns={"HCCS": whole_links, "link": link, "address": npu.device_ip or ""},
        details={
            translatable("Health"): ", ".join(filter(None, (npu.health, *codes))),
            translatable("Ids"): tr(", ").join(f"{name} {value}" for name, value in ids.items() if value is not None),
            translatable("Port"): ", ".join(filter(None, (link, npu.device_ip))),
            "HCCS": ", ".join(f"{peer.card}/{peer.chip}" for peer in npu.hccs_peers or ()),
            translatable("Links"): links,
            translatable("Versions"): tr(", ").join(f"{name} {known[0]}" for name, known in versions.items() if known),
        },
        report_fields={name: getattr(npu, name) for name in _REPORTED},
    )


def _traits(node: Node) -> Iterator[Trait]:
    """Yield the firmware of boards whose details were saved without the list of chips."""
    cards = {npu.card for npu in node.npus}
    for board in node.ascend.boards:
        if board.firmware and board.card not in cards:
            yield VENDOR.firmware_name, f"NPU {board.card}", board.firmware[0]


VENDOR: Vendor = Vendor(
    name="Ascend",
    kind="NPU",
    source="npu",
    firmware_name=translatable("Ascend firmware"),
    serial_from="npu-smi info -t board -i CARD",
    probes=tuple(f"ascend.{name}" for name in ("chips", "memory", "hccs", "lanes", "ports", "optics")),
    owns=lambda device: device.is_npu,
    devices=lambda node: (view(npu, node) for npu in node.npus),
    driver=lambda node: node.ascend.driver,
    traits=_traits,
)
