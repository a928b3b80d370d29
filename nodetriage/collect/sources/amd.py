"""AMD's Instinct GPUs through amd-smi, or through the driver's files where that tool is missing.

`metric --xgmi-err` is never asked for, nor a plain `metric`, which includes it: reading that counter clears it.
"""

import shlex

from nodetriage.base.language import tr
from nodetriage.base.process import find_command
from nodetriage.capture.model import Observation, Status
from nodetriage.collect.reader import Reader, SourceError
from nodetriage.collect.sources import presence
from nodetriage.facts.document import Quote
from nodetriage.facts.pci import AMD, PciDevice
from nodetriage.parse.amd import files, traffic
from nodetriage.parse.values import integer

_DEVICES = "/sys/bus/pci/devices"
_SPARE_SECONDS = 0.5
_READINGS = ("metric", "--usage", "--power", "--clock", "--temperature", "--mem-usage")
# ROCm 6.0 calls the second --ecc-block, which later releases accept as an abbreviation. A guest may lack both.
_ERRORS = ("--ecc", "--ecc-block")
# Older releases lack some of these options. On an MI200, --pcie takes a second per GPU, so it comes last.
_FURTHER = (
    "bad-pages",
    "xgmi --link-status",
    "list",
    "process",
    "topology --link-type",
    "metric --throttle",
    "metric --pcie",
)


def _instincts(reader: Reader) -> list[str]:
    """Return the addresses of the Instincts that are not passed to a guest."""
    found = []
    for address in presence.of_amd(reader):
        folder = f"{_DEVICES}/{address}"
        model, kind = (integer(reader.peek(f"{folder}/{name}"), 16) or 0 for name in ("device", "class"))
        driver = reader.link(f"{folder}/driver").rpartition("/")[2]
        device = PciDevice(address, Quote(folder, 1, ""), AMD, model, kind >> 8, driver)
        if device.is_instinct and not device.passed_through:
            found.append(address)
    return found


def read(reader: Reader) -> None:
    if not (addresses := _instincts(reader)):
        raise SourceError(presence.NO_INSTINCT, Status.ABSENT)
    reader.file(files.BALANCING_PATH)
    driven = [address for address in addresses if reader.link(f"{_DEVICES}/{address}/driver").endswith("/amdgpu")]
    if not driven:
        return
    static = reader.command(["amd-smi", "static"]) if find_command("amd-smi") else None
    if static and "BDF:" in static.text:
        _query(reader)
        return
    reader.file(files.VERSION_PATH)
    for address in driven:
        _read_files(reader, address)
    # A user outside the group `render`, or a container without the devices, is refused. The node is not at fault.
    if static and reader.exists("/dev/kfd") and "ermission" not in static.text:
        raise SourceError(static.reason or tr("amd-smi static listed no GPU"))


def _query(reader: Reader) -> None:
    for arguments in ((*_READINGS, *_ERRORS), _READINGS):
        if (readings := reader.command(["amd-smi", *arguments], "amd-smi metric")).status is Status.OK:
            break
    for question in _FURTHER:
        argv, seconds = ["amd-smi", *question.split()], reader.seconds_left - _SPARE_SECONDS
        if seconds > 0 and (text := reader.output(argv, seconds)) is not None:
            reader.record(Observation(shlex.join(argv), text=text, exit_code=0))
    if reader.is_watching and (seconds := reader.seconds_left - _SPARE_SECONDS) > 0:  # no verdict depends on it
        text = reader.output(["amd-smi", "xgmi", "--metric", "--json"], seconds)
        reader.record(Observation(traffic.KEY, text=text or ""))
    if readings.status is not Status.OK:
        raise SourceError(readings.reason or tr("amd-smi metric failed"))


def _read_files(reader: Reader, address: str) -> None:
    folder = f"{_DEVICES}/{address}"
    counts = [f"ras/{name}" for name in reader.names(f"{folder}/ras") if name.endswith("_err_count")]
    sensors = [*files.POWER_FILES, *(f"temp{n}_{name}" for n in (1, 2, 3) for name in ("label", "input", "crit"))]
    monitors = [f"hwmon/{monitor}/{name}" for monitor in reader.names(f"{folder}/hwmon") for name in sensors]
    reader.attributes(_DEVICES, address, [*files.NAMED_FILES, *files.MEMORY_FILES, *counts, *monitors], files.FILES_KEY)
    with reader.step(f"reading {folder}/{files.PAGES_FILE}"):
        pages = (reader.peek(f"{folder}/{files.PAGES_FILE}") or "").splitlines()
    reader.append(files.FILES_KEY, (f"{address}/{files.PAGES_FILE} = {page}" for page in pages))
