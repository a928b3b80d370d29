"""Turns the fields of one GPU, from any of nvidia-smi's formats, into facts."""

import re
from functools import cache
from typing import Literal, get_args

from msgspec import Struct

from nodetriage.base.patterns import lazy
from nodetriage.facts.document import Quote
from nodetriage.facts.gpu import Clique, Fabric, Gpu
from nodetriage.facts.node import Node, fill
from nodetriage.facts.pci import pci_address
from nodetriage.facts.readings import Flag, Number, Word
from nodetriage.knowledge import load
from nodetriage.knowledge.gpu_models import GENERATIONS
from nodetriage.parse.values import cluster_uuid, decimal, enabled, gpu_uuid, integer

Form = Literal["text", "xml", "csv"]
# nvmlClocksEventReasons. Source: nvml.h
CLOCK_REASON_BITS = {
    "sw_power_cap": 0x4,
    "hw_slowdown": 0x8,
    "sw_thermal_slowdown": 0x20,
    "hw_thermal_slowdown": 0x40,
    "hw_power_brake": 0x80,
}
_RAISED = {"yes", "active", "true", "enabled", "degraded", "corrupted", "1"}
_LOWERED = {"no", "not active", "false", "disabled", "full", "valid", "0"}
_NOT_OFFERED = lazy(
    r"N/A|Not Supported|.*deprecated.*|Insufficient Permissions|Function Not Found|Not Found|", re.IGNORECASE
)
_FAILED = lazy(r"Unknown Error|ERR!|Timeout|.*\berror\b.*", re.IGNORECASE)
_FABRIC_STATES: dict[str, Literal["Not Started", "In Progress", "Completed"]] = {
    "not started": "Not Started",
    "in progress": "In Progress",
    "completed": "Completed",
}


class _Field(Struct, forbid_unknown_fields=True):
    text: list[str] = []
    xml: list[str] = []
    csv: list[str] = []
    sum: bool = False


class _Table(Struct):
    source: str
    field: dict[str, _Field]


@cache
def _fields() -> dict[str, _Field]:
    return load("smi_fields.toml", _Table).field


@cache
def field_at(form: Form, place: str) -> str | None:
    return next((name for name, field in _fields().items() if place in getattr(field, form)), None)


class Entry(Struct, frozen=True):
    place: str
    text: str
    quote: Quote


class Fields(Struct):
    """What was found for one GPU, by field name."""

    quote: Quote
    bus_id: str | None = None
    entries: dict[str, list[Entry]] = {}

    def add(self, name: str, place: str, text: str, quote: Quote) -> None:
        self.entries.setdefault(name, []).append(Entry(place, text.strip().strip("[]"), quote))

    def has_seen(self, name: str, place: str) -> bool:
        return any(entry.place == place for entry in self.entries.get(name, ()))

    def usable(self, name: str) -> list[Entry]:
        return [entry for entry in self.entries.get(name, ()) if not _problem(entry.text)]

    def text(self, name: str) -> str | None:
        return next((entry.text for entry in self.usable(name)), None)


def _problem(text: str) -> Literal["not offered", "lost", "needs reset", "failed"] | None:
    if "gpu is lost" in text.lower():
        return "lost"
    if "requires reset" in text.lower():
        return "needs reset"
    return "not offered" if _NOT_OFFERED.fullmatch(text) else "failed" if _FAILED.fullmatch(text) else None


def add_gpus(found: list[Fields], node: Node, numbered: bool) -> list[Gpu]:
    """Add the GPUs to the node. `numbered` means that these are all of its GPUs, in index order."""
    uuids = [fields.text("uuid") for fields in found]
    indexes = [integer(fields.text("index")) for fields in found]
    gpus = []
    for position, fields in enumerate(found):
        bus_id = fields.bus_id or pci_address(fields.text("bus_id") or "")
        owners = {
            (index, other.bus_id, other.text("bus_id"))
            for index, other, uuid in zip(indexes, found, uuids, strict=True)
            if uuid == uuids[position]
        }
        uuid = gpu_uuid(uuids[position]) if len(owners) == 1 else None
        index = indexes[position]
        if index is None and (numbered or not (bus_id or uuid)):
            index = position
        gpus.append(gpu := node.add_gpu(fields.quote, index=index, bus_id=bus_id, uuid=uuid))
        _identity(fields, gpu, node)
        _readings(fields, gpu)
        _fabric(fields, gpu)
        _clique(fields, gpu)
    node.driver.answered |= bool(found)
    return gpus


def _identity(fields: Fields, gpu: Gpu, node: Node) -> None:
    generation, mode = (fields.text("generation") or "").partition(" ")[0], fields.text("virtualization")
    fill(
        gpu,
        name=fields.text("name"),
        serial=fields.text("serial"),
        minor=integer(fields.text("minor")),
        generation=generation if generation in GENERATIONS else None,
        persistence=enabled(fields.text("persistence")),
        persistence_quote=next((entry.quote for entry in fields.usable("persistence")), None),
        mig=enabled(fields.text("mig")),
        in_guest=None if mode is None else mode.lower() in ("pass-through", "vgpu"),
        is_vgpu=None if mode is None else mode.lower() == "vgpu",
    )
    for entry in fields.usable("driver"):
        fill(node.driver, version=entry.text, quote=entry.quote)


def _readings(fields: Fields, gpu: Gpu) -> None:
    for name, entries in fields.entries.items():
        for entry in entries:
            problem = _problem(entry.text)
            if problem in ("lost", "needs reset"):
                fill(gpu, **{"unreachable" if problem == "lost" else "needs_reset": entry.quote})
            elif problem == "failed":
                gpu.readings.failures.setdefault(name, entry.quote)
        usable = fields.usable(name)
        if name in get_args(Number):
            _add_number(name, usable, gpu)
        for entry in usable:
            word = entry.text.lower()
            if name in get_args(Flag) and word in _RAISED | _LOWERED:
                gpu.readings.add(name, word in _RAISED, entry.quote)
            elif name in get_args(Word):
                gpu.readings.add(name, entry.text, entry.quote)
            elif name == "clock_reasons" and (bits := integer(entry.text, 16)) is not None:
                for reason, bit in CLOCK_REASON_BITS.items():
                    gpu.readings.add(reason, bool(bits & bit), entry.quote)


def _add_number(name: str, entries: list[Entry], gpu: Gpu) -> None:
    numbers = [(value, entry) for entry in entries if (value := decimal(entry.text.removeprefix("P"))) is not None]
    totals = [pair for pair in numbers if pair[1].place.endswith("total")]
    if numbers and _fields()[name].sum and not totals:
        gpu.readings.add(name, sum(value for value, _ in numbers), max(numbers, key=lambda pair: pair[0])[1].quote)
    elif numbers:
        value, entry = (totals or numbers)[0]
        gpu.readings.add(name, value, entry.quote)


def _fabric(fields: Fields, gpu: Gpu) -> None:
    states = [
        (_FABRIC_STATES[entry.text.lower()], entry.quote)
        for entry in fields.usable("fabric_state")
        if entry.text.lower() in _FABRIC_STATES
    ]
    # A status such as "Unknown Error" is the registration's result, not a failed query.
    statuses = [entry for entry in fields.entries.get("fabric_status", ()) if _problem(entry.text) in (None, "failed")]
    failure = next((entry for entry in statuses if entry.text.lower() != "success"), None)
    if states and gpu.fabric is None:
        state, quote = states[0]
        gpu.fabric = Fabric(
            state, failure.text if failure else None, failure.quote if failure and state == "Completed" else quote
        )
    elif failed := gpu.readings.failures.get("fabric_state"):
        gpu.fabric_error = failed.text


def _clique(fields: Fields, gpu: Gpu) -> None:
    cluster, number = cluster_uuid(fields.text("cluster_uuid")), integer(fields.text("clique_id"))
    if cluster and number is not None:
        fill(gpu, clique=Clique(cluster, number), clique_quote=fields.usable("clique_id")[0].quote)
