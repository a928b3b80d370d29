"""A row for each GPU or NPU: heat, power, clocks, memory, ECC, its processes, and what only its vendor has."""

from functools import partial

from nodetriage.base.language import in_sense, tr, translatable
from nodetriage.base.text import count
from nodetriage.facts.accelerator import Accelerator, Kind
from nodetriage.facts.readings import Number
from nodetriage.facts.topology import placement
from nodetriage.facts.vendors import VENDORS
from nodetriage.tui.pictures import gauges
from nodetriage.tui.pictures.model import Cell, Picture, Row, Scene, Spot, View, joined, known, state, width_of
from nodetriage.tui.pictures.table import Entry, table

_HEALTH_TONES = {"OK": "ok", "WARNING": "warning", "UNKNOWN": "unknown"}
_ROOM_FOR_BARS = 118
_SHORT_TREND = 6


def _reading(device: Accelerator, form: str, *metrics: Number, scale: float = 1) -> str:
    values = [device.readings.number(metric) for metric in metrics]
    return "" if None in values else form.format(*((value or 0) / scale for value in values))


def _processes(device: Accelerator, scene: Scene) -> tuple[str, str]:
    """Describe a device's processes, in short and in full."""
    seen_all, whole = device.all_processes_seen, scene.node.whole
    hidden = (
        tr("other users' processes need root")
        if not scene.node.capture.origin.privileged
        else tr("others may be hidden")
    )
    listed = [each.description for each in sorted(device.processes, key=lambda each: each.is_service)]
    listed += [hidden] * (not seen_all and whole)
    jobs = [each.name for each in device.processes if not each.is_service]
    short = jobs[0] + f" +{len(jobs) - 1}" * (len(jobs) > 1) if jobs else tr("none") if seen_all else "?" * whole
    short = count(len(device.processes), "service") if device.processes and not jobs and seen_all else short
    return short, "\n".join(listed) or (tr("none") if seen_all else tr("not read from saved output"))


def _details(device: Accelerator, scene: Scene) -> list[Row]:
    place = placement(device, scene.node)
    heat = (
        _reading(device, "{:.0f} C", "temperature"),
        _reading(device, tr("{:.0f} C below its limit"), "temperature_margin"),
        _reading(
            device,
            tr(in_sense("NPU", "memory {:.0f} C") if device.kind == "NPU" else translatable("memory {:.0f} C")),
            "memory_temperature",
        ),
        _reading(device, tr("{:.0f} of {:.0f} W"), "power_draw", "power_limit")
        or _reading(device, "{:.0f} W", "power_draw"),
    )
    work = (
        _reading(device, tr("{:.0f}% busy"), "utilization"),
        _reading(device, "{:.0f} MHz", "sm_clock"),
        _reading(device, "P{:.0f}", "pstate"),
        _reading(device, tr("{:.0f} of {:.0f} MiB"), "memory_used", "memory_total"),
    )
    errors = (
        tr("off") * (device.readings.flag("ecc_mode") is False),
        _reading(
            device,
            tr("{:.0f} uncorrectable and {:.0f} corrected since the reset"),
            "ecc_uncorrectable",
            "ecc_correctable",
        ),
        _reading(device, tr("{:.0f} rows remapped"), "rows_remapped"),
    )
    where = (
        _reading(device, "Gen{:.0f} x{:.0f}", "pcie_generation", "pcie_width"),
        f"NUMA {place.numa_node}" * (place.numa_node is not None),
        place.nics and tr("beside {nics}", nics=tr(" and ").join(place.nics)),
    )
    return known(
        (tr("Heat"), joined(heat)),
        (tr("Work"), joined(work)),
        ("ECC", joined(errors)),
        ("PCIe", joined(where)),
        *((tr(label), text) for label, text in device.details.items()),
        (tr("Used by"), _processes(device, scene)[1]),
        (tr("Part"), device.part),
    )


def accelerator_spot(device: Accelerator, scene: Scene) -> Spot:
    quotes = [*device.readings.evidence("temperature"), device.quote]
    findings = scene.about(device.label, device.bus_id, *device.aliases)
    return Spot(device.label, joined((device.label, device.name), ": "), _details(device, scene), findings, quotes)


def _state(device: Accelerator, spot: Spot) -> Cell:
    """Show the vendor's health status, unless that is OK and a finding says otherwise."""
    if device.lost:
        return Cell(tr("LOST"), "critical")
    if device.health and (tone := _HEALTH_TONES.get(device.health.upper(), "critical")) != "ok":
        return Cell(device.health, tone)
    return state(spot, bool(device.readings.values or device.health))


def _of_kind(kind: Kind, scene: Scene) -> list[Accelerator]:
    return [device for device in scene.devices if device.kind == kind]


def _entries(device: Accelerator, spot: Spot, own_columns: list[str], scene: Scene) -> dict[str, Entry]:
    """Return a device's cells by column, for a narrow terminal."""
    own, uncorrectable = gauges.of_device(device, scene), device.readings.number("ecc_uncorrectable")
    return {
        "": device.short_label or device.label,
        translatable("state"): _state(device, spot),
        translatable("temp"): own["heat"].text,
        translatable("heat"): gauges.trend(own["heat"], _SHORT_TREND),
        translatable("power W"): own["power W"].text,
        translatable("draw"): gauges.trend(own["power W"], _SHORT_TREND),
        translatable("load"): own["load"].text,
        "MHz": _reading(device, "{:.0f}", "sm_clock"),
        gauges.MEMORY[device.kind]: own["memory GB"].text,
        "ECC": Cell(count(int(uncorrectable), "error"), "critical") if uncorrectable else "0" * (uncorrectable == 0),
        "PCIe": _reading(device, "Gen{:.0f} x{:.0f}", "pcie_generation", "pcie_width"),
        **{name: device.columns.get(name, "") for name in own_columns},
        translatable("processes"): _processes(device, scene)[0],
    }


def _draw(kind: Kind, scene: Scene) -> Picture:
    devices = _of_kind(kind, scene)
    own_columns = list(dict.fromkeys(name for device in devices for name in device.columns))
    spots = [accelerator_spot(device, scene) for device in devices]
    rows = [_entries(device, spot, own_columns, scene) for device, spot in zip(devices, spots, strict=True)]
    if scene.width >= _ROOM_FOR_BARS:
        return _with_gauges(devices, spots, rows, ("MHz", "ECC", "PCIe", *own_columns, "processes"), scene)
    spare = ("PCIe", "draw", "processes", "heat", *reversed(own_columns))
    listed = [(spot, list(row.values())) for spot, row in zip(spots, rows, strict=True)]
    return table(list(rows[0]), listed, scene.width, spare=spare)


def overview(kind: Kind, scene: Scene) -> Picture:
    devices = _of_kind(kind, scene)
    spots = [
        Spot(each.label, each.label, findings=scene.about(each.label, each.bus_id, *each.aliases)) for each in devices
    ]
    rows = [_entries(device, spot, [], scene) for device, spot in zip(devices, spots, strict=True)]
    return _with_gauges(devices, spots, rows, (), scene)


def _with_gauges(
    devices: list[Accelerator], spots: list[Spot], rows: list[dict[str, Entry]], after: tuple[str, ...], scene: Scene
) -> Picture:
    """Lay out the table with gauges in the room left by the name, the state and the columns in `after`."""
    before = ("", "state")
    texts = table((*before, *after), [(None, [row[name] for name in (*before, *after)]) for row in rows], scene.width)
    own = [gauges.of_device(device, scene) for device in devices]
    drawn = gauges.columns([list(each.values()) for each in own], scene.width - width_of(texts.heading or []))
    listed = [
        (spot, [*(row[name] for name in before), *figures, *(row[name] for name in after)])
        for spot, row, figures in zip(spots, rows, drawn, strict=True)
    ]
    return table((*before, *own[0], *after), listed, scene.width)


def _applies(kind: Kind, scene: Scene) -> bool:
    return any(each.readings.values or each.lost or each.details for each in _of_kind(kind, scene))


def _view(name: str, kind: Kind) -> View:
    probes = tuple(probe for vendor in VENDORS if vendor.kind == kind for probe in vendor.probes)
    return View(name, partial(_applies, kind), partial(_draw, kind), probes, across=True)


GPUS, NPUS = _view(translatable("GPUs"), "GPU"), _view(translatable("NPUs"), "NPU")
