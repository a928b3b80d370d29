"""An accelerator's readings, under one set of names whichever tool gave them."""

from typing import Literal

from msgspec import Struct

from nodetriage.facts.document import Quote

Number = Literal[
    "utilization",  # %
    "memory_used",  # MiB
    "memory_total",
    "fan",  # %
    "temperature",  # C
    "temperature_margin",  # degrees left below the operating limit, which nvidia-smi calls T.Limit
    "temperature_limit",
    "temperature_slowdown",
    "edge_temperature",  # AMD only, where "temperature" is the hotspot
    "edge_temperature_limit",
    "memory_temperature",
    "memory_temperature_limit",
    "power_draw",  # W
    "power_limit",
    "sm_clock",  # MHz
    "pstate",
    "ecc_correctable",  # since the last reset
    "ecc_uncorrectable",
    "ecc_deferred",  # uncorrectable, but in data that nothing has read
    "ecc_uncorrectable_lifetime",
    "rows_remapped",  # for uncorrectable errors
    "pages_retired_single",
    "pages_retired_double",
    "pages_retired_limit",
    "pcie_generation",
    "pcie_generation_max",
    "pcie_width",
    "pcie_width_max",
    "pcie_replays",
    "pcie_recoveries",
    "module_id",  # the place on an SXM board
]
Flag = Literal[
    "ecc_mode",
    "hw_slowdown",
    "hw_thermal_slowdown",
    "hw_power_brake",
    "sw_thermal_slowdown",
    "sw_power_cap",
    "rows_pending",
    "rows_failed",
    "pages_pending",
    "channel_repair_pending",
    "tpc_repair_pending",
    "memory_unrepairable",
    "sram_threshold_exceeded",
    "reset_required",
    "drain_and_reset",
    "inforom_corrupt",
    "xgmi_error",
    "fabric_bandwidth_degraded",
    "fabric_route_recovering",
    "fabric_route_unhealthy",
    "fabric_access_timeout",
]
Word = Literal["vbios", "recovery_action", "fabric_health", "fabric_misconfiguration"]
Metric = Number | Flag | Word


class Readings(Struct):
    values: dict[str, float | bool | str] = {}
    quotes: dict[str, Quote] = {}
    failures: dict[str, Quote] = {}  # the query failed, as opposed to being unsupported

    def add(self, metric: str, value: float | bool | str, quote: Quote) -> None:
        """The first source wins, but a flag that any source raised stays raised."""
        if metric not in self.values or (value is True and metric != "ecc_mode"):
            self.values[metric], self.quotes[metric] = value, quote

    def number(self, metric: Number) -> float | None:
        value = self.values.get(metric)
        return None if value is None or isinstance(value, str) else value

    def flag(self, metric: Flag) -> bool | None:
        return bool(self.values[metric]) if metric in self.values else None

    def word(self, metric: Word) -> str | None:
        return str(self.values[metric]) if metric in self.values else None

    def has(self, *metrics: Metric) -> bool:
        return any(metric in self.values for metric in metrics)

    def evidence(self, *metrics: Metric) -> list[Quote]:
        return [self.quotes[metric] for metric in metrics if metric in self.quotes]

    def raised(self, *metrics: Flag) -> list[Quote]:
        return [self.quotes[metric] for metric in metrics if self.values.get(metric)]

    def failed(self, *metrics: Metric) -> list[Quote]:
        return [self.failures[metric] for metric in metrics if metric in self.failures and not self.has(metric)]
