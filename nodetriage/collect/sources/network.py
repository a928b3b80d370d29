"""RDMA devices, network interfaces and bonds, from sysfs and procfs: no OFED tool is needed."""

import socket
from functools import partial
from importlib import import_module

from nodetriage.base.language import tr
from nodetriage.capture.model import Status
from nodetriage.collect.reader import Reader, Source, SourceError
from nodetriage.collect.sources import port_counters, port_tools

_RDMA = "/sys/class/infiniband"
_NET = "/sys/class/net"
_DEVICE_ATTRIBUTES = ("device", "device/physfn", "device/p2p", "hca_type", "fw_ver", "board_id", "parent")
_PORT_ATTRIBUTES = ("state", "phys_state", "rate", "link_layer", "lid")
_NET_ATTRIBUTES = (
    "operstate",
    "flags",
    "mtu",
    "address",
    "master",
    "device",
    "device/sriov_numvfs",
    "carrier_down_count",
    "bonding/broadcast_neighbor",
)
_ARP_BROADCAST = "/proc/sys/net/bonding/broadcast_arp_or_nd"


def proc_net(reader: Reader, name: str) -> str:
    """Return a path in /proc/net. That follows the reader, so under --root use the node's first process instead."""
    host_view = str(reader.root) != "/" and reader.exists(f"/proc/1/net/{name}")
    return f"/proc/1/net/{name}" if host_view else f"/proc/net/{name}"


def _read_rdma(reader: Reader) -> None:
    reader.append(_RDMA, [])
    for device in reader.names(_RDMA):
        with reader.step(f"reading {_RDMA}/{device}"):
            names = list(_DEVICE_ATTRIBUTES)
            for port in reader.names(f"{_RDMA}/{device}/ports"):
                names += [f"ports/{port}/{name}" for name in _PORT_ATTRIBUTES]
                names += [f"tc/{port}/traffic_class", *_used_gids(reader, device, port)]
        reader.attributes(_RDMA, device, names)
        # A pod sees every device in sysfs, but has the files only of those that it was given.
        verbs = reader.names(f"{_RDMA}/{device}/device/infiniband_verbs")
        files = [name for name in verbs if reader.exists(f"/dev/infiniband/{name}")]
        reader.append(_RDMA, [f"{device}/device_file = {name}" for name in files[:1]])
    # Only the vendor's stack has mlx_compat; the kernel's own mlx5_core once had a version too.
    if reader.exists("/sys/module/mlx_compat"):
        reader.file("/sys/module/mlx5_core/version", key="OFED version")


def _used_gids(reader: Reader, device: str, port: str) -> list[str]:
    """Return the attributes of used GID slots.

    An empty slot is zeros or a bare prefix, and its attributes raise EINVAL.
    """
    folder = f"{_RDMA}/{device}/ports/{port}/gids"
    return [
        f"ports/{port}/{name}/{index}"
        for index in reader.names(folder)
        if (reader.peek(f"{folder}/{index}") or "").removeprefix("fe80").strip("0:")
        for name in ("gids", "gid_attrs/types", "gid_attrs/ndevs")
    ]


def _read_network(reader: Reader) -> None:
    interfaces = []
    reader.append(_NET, [])
    for name in reader.names(_NET):
        entries = reader.names(f"{_NET}/{name}")
        stacked = [entry for entry in entries if entry.startswith(("upper_", "lower_"))]
        # A Kubernetes node has hundreds of veths, which say nothing about the fabric.
        if {"device", "bonding", "bonding_slave"} & set(entries) or any("lower_" in e for e in stacked):
            interfaces.append(name)
            reader.attributes(_NET, name, [*_NET_ATTRIBUTES, *stacked])
    if reader.exists(_ARP_BROADCAST):
        reader.file(_ARP_BROADCAST)
    _read_addresses(reader, interfaces)
    _read_bonds(reader, [name for name in interfaces if reader.exists(f"{_NET}/{name}/bonding")])


def _read_addresses(reader: Reader, interfaces: list[str]) -> None:
    import psutil

    with reader.step("listing addresses"):
        addresses = psutil.net_if_addrs()
    lines = []
    for name in interfaces:
        own = [entry for label, found in addresses.items() if label.split(":")[0] == name for entry in found]
        macs = {entry.address for entry in own if entry.family == psutil.AF_LINK}
        # psutil sees our network namespace, which under --root may not be the node's.
        if reader.peek(f"{_NET}/{name}/address") in macs:
            ips = [f"{e.address}/{e.netmask}" for e in own if e.family == socket.AF_INET]
            ips += [e.address.partition("%")[0] for e in own if e.family == socket.AF_INET6]
            lines.append(f"{name}/addresses = {' '.join(ips)}")
    reader.append("addresses", lines)


def _read_bonds(reader: Reader, in_sysfs: list[str]) -> None:
    folder = proc_net(reader, "bonding")
    names = dict.fromkeys([*reader.names(folder), *in_sysfs])
    results = [reader.file(f"{folder}/{name}", key=f"/proc/net/bonding/{name}") for name in names]
    if failed := [seen for seen in results if seen.status is not Status.OK]:
        raise SourceError(tr("{key} could not be read: {reason}", key=failed[0].key, reason=failed[0].reason))


RDMA = Source("rdma", _read_rdma, pace="medium")
NETWORK = Source("network", _read_network, pace="fast", prepare=partial(import_module, "psutil"))
SOURCES = (RDMA, NETWORK, port_counters.COUNTERS, port_tools.STATISTICS, port_tools.QOS, port_tools.OPTICS)
