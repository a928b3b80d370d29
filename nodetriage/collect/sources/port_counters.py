"""The error and traffic counters of the RDMA ports that can be rails."""

import re

from nodetriage.collect.reader import Reader, Source
from nodetriage.knowledge.port_counters import port_counters

_RDMA = "/sys/class/infiniband"
_NET = "/sys/class/net"
_MOST_VIRTUAL_RAILS = 16


def fast_ports(reader: Reader) -> list[tuple[str, str]]:
    """Return the active ports at least half as fast as the fastest. Skip virtual functions if there are many."""
    rates: dict[tuple[str, str], float] = {}
    devices = reader.names(_RDMA)
    virtual = [device for device in devices if reader.exists(f"{_RDMA}/{device}/device/physfn")]
    for device in devices:
        if len(virtual) > _MOST_VIRTUAL_RAILS and device in virtual:
            continue
        with reader.step(f"reading {_RDMA}/{device}"):
            for port in reader.names(f"{_RDMA}/{device}/ports"):
                folder = f"{_RDMA}/{device}/ports/{port}"
                if "ACTIVE" in (reader.peek(f"{folder}/state") or ""):
                    rate = re.match(r"\d+", reader.peek(f"{folder}/rate") or "")
                    rates[device, port] = int(rate[0]) if rate else 0
    return [port for port, rate in rates.items() if 2 * rate >= max(rates.values())]


def _read_frame_errors(reader: Reader) -> None:
    """Read the interfaces' CRC errors. An Ethernet port's own counters miss them, and a bond's second member too."""
    for name in reader.names(_NET):
        folder = f"{_NET}/{name}"
        is_cabled = reader.exists(f"{folder}/device") or reader.exists(f"{folder}/bonding_slave")
        if is_cabled and not reader.exists(f"{folder}/device/physfn"):
            reader.attributes(_NET, name, ["statistics/rx_crc_errors"], key="interface counters")


def _read(reader: Reader) -> None:
    ports = fast_ports(reader)
    if any(reader.peek(f"{_RDMA}/{device}/ports/{port}/link_layer") == "Ethernet" for device, port in ports):
        _read_frame_errors(reader)
    for device, port in ports:
        for folder in ("counters", "hw_counters"):
            names = [f"ports/{port}/{folder}/{name}" for name, each in port_counters().items() if each.folder == folder]
            present = [name for name in names if reader.exists(f"{_RDMA}/{device}/{name}")]
            # A restricted function logs an ACCESS_REG error for every read, so one refusal ends them.
            with reader.step(f"reading the counters of {device}"):
                readable = present and reader.peek(f"{_RDMA}/{device}/{present[0]}") is not None
            if readable:
                reader.attributes(_RDMA, device, present, key="RDMA counters")
            if readable and folder == "counters":
                traffic = [f"ports/{port}/counters/port_{way}_data" for way in ("xmit", "rcv")]
                reader.attributes(_RDMA, device, traffic, key="RDMA traffic")
            elif readable and not reader.exists(f"{_RDMA}/{device}/ports/{port}/counters"):  # as on EFA
                traffic = [f"ports/{port}/hw_counters/{way}_bytes" for way in ("tx", "rx")]
                reader.attributes(_RDMA, device, traffic, key="RDMA traffic")


COUNTERS = Source("rdma-counters", _read, pace="medium", prepare=port_counters)
