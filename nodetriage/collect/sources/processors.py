"""How the CPUs choose their frequency, how long heat has slowed them, and whether the clock is in sync."""

from collections import Counter

from nodetriage.collect.reader import Reader, Source

_CPUS = "/sys/devices/system/cpu"
_OF_ITS_KIND = ("scaling_driver", "energy_performance_preference", "scaling_min_freq", "cpuinfo_max_freq")
_THROTTLED = "thermal_throttle/package_throttle_total_time_ms"  # only Intel's CPUs have it
_TIME_SECONDS = 1


def _read_policies(reader: Reader) -> None:
    """Read the frequency policies without waking a core.

    There can be hundreds, so most files are read once per kind.
    """
    kinds: Counter[tuple[str | None, str | None]] = Counter()
    first: dict[tuple[str | None, str | None], str] = {}
    for name in (name for name in reader.names(f"{_CPUS}/cpufreq") if name.startswith("policy")):
        folder = f"{_CPUS}/cpufreq/{name}"
        kind = reader.peek(f"{folder}/scaling_governor"), reader.peek(f"{folder}/scaling_max_freq")
        if all(kind):
            kinds[kind] += 1
            first.setdefault(kind, folder)
    for (governor, limit), number in kinds.items():
        driver, preference, low, high = (reader.peek(f"{first[governor, limit]}/{name}") for name in _OF_ITS_KIND)
        line = f"{number} policies: driver {driver or 'none'}, governor {governor}, preference {preference or 'none'}"
        reader.append("CPU frequencies", [f"{line}, limit {limit} of {low or 0} to {high or 0} kHz"])


def _read_cpus(reader: Reader) -> None:
    with reader.step(f"reading {_CPUS}"):
        _read_policies(reader)
        if not reader.exists(f"{_CPUS}/cpu0/{_THROTTLED}"):
            return
        cpus = [name for name in reader.names(_CPUS) if name[3:].isdecimal()]
        packages = {reader.peek(f"{_CPUS}/{cpu}/topology/physical_package_id"): cpu for cpu in reversed(cpus)}
        for package, cpu in packages.items():
            if package and (spent := reader.peek(f"{_CPUS}/{cpu}/{_THROTTLED}")):
                reader.append("CPU throttling", [f"package {package} was throttled for {spent} ms since boot"])


def _read_clock(reader: Reader) -> None:
    """Query only this node's own time daemon, and drop the lines that name its servers."""
    if reader.exists("/run/chrony"):
        lines = (reader.output(["chronyc", "-n", "tracking"], _TIME_SECONDS) or "").splitlines()
        reader.append("chronyc tracking", [line for line in lines if line.startswith(("System time", "Leap status"))])
    elif any(map(reader.exists, ("/etc/ntp.conf", "/etc/ntpsec/ntp.conf"))):
        lines = (reader.output(["ntpq", "-pn"], _TIME_SECONDS) or "").splitlines()
        rows = [f"{line[0]}server - {' '.join(line[1:].split()[2:])}" for line in lines[2:] if line]
        reader.append("ntpq -pn", [*lines[:1], *rows])


CPUS = Source("cpus", _read_cpus)
CLOCK = Source("clock", _read_clock)
