"""What NCCL chooses on this node with a job's settings. Source: NVIDIA/nccl 2.30.7, named beside each rule."""

import re
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

from msgspec import Struct

from nodetriage.base.text import Version, version_of
from nodetriage.facts.job import Job, JobInterface, as_nccl_reads
from nodetriage.facts.network import Gid, RdmaPort
from nodetriage.facts.node import Node

PICKS_GID_SINCE = (2, 21)
LEVELS = ("LOC", "NVL", "NVB", "C2C", "PIX", "PXB", "P2C", "PXN", "PHB", "SYS")  # nearest first
_NUMBERED_LEVELS = ("LOC", "PIX", "PXB", "PHB", "SYS")
_DEFAULT_INTERFACES = ("ib", "^docker,lo,virbr", "docker", "lo", "virbr")


class Entry(Struct, frozen=True):
    name: str
    port: int | None
    exact: bool

    def matches(self, name: str, port: int | None = None) -> bool:
        same_port = None in (self.port, port) or self.port == port
        return same_port and (name == self.name if self.exact else name.startswith(self.name))


class NameList(Struct, frozen=True):
    """NCCL_IB_HCA or NCCL_SOCKET_IFNAME. Source: misc/utils.cc"""

    exclude: bool
    entries: list[Entry]

    @classmethod
    def of(cls, text: str) -> "NameList":
        rest = text.removeprefix("^")
        exact = rest.startswith("=")
        parts = (entry.split(":") for entry in rest.removeprefix("=").split(","))
        entries = [
            Entry(name, as_nccl_reads(more[0]) if more and more[0] else None, exact) for name, *more in parts if name
        ]
        return cls(text.startswith("^"), entries)

    def selects(self, name: str, port: int | None = None) -> bool:
        return (not self.entries or any(entry.matches(name, port) for entry in self.entries)) != self.exclude


def level_of(text: str) -> str | None:
    """Return the level that NCCL reads, or None if it ignores the value. Source: graph/paths.cc"""
    if re.match(r"[0-9]", text):
        return _NUMBERED_LEVELS[min(as_nccl_reads(text), len(_NUMBERED_LEVELS) - 1)]
    return text if text in LEVELS else None


def likely_version(job: Job) -> Version | None:
    """Guess NCCL's version. The installed library is only a hint, since PyTorch from pip brings its own."""
    installed = job.libraries.get("libnccl.so.2")
    tag = re.search(r"nccl-?(2\.\d[\d.]*)", job.container.image) if job.container else None
    hints = (installed.version if installed else None, version_of(job.value("NCCL_VERSION") or (tag and tag[1])))
    return job.nccl_version or next(filter(None, hints), None)


def is_usable(port: RdmaPort, node: Node) -> bool:
    """Whether NCCL can use the port. If its state is unknown, only an Ethernet interface that is down rules it out."""
    if port.state:
        return port.state == "ACTIVE"
    interface = node.interfaces.get(port.netdev or "")
    return port.link_layer == "InfiniBand" or interface is None or interface.up is not False


def chosen_ports(job: Job, node: Node) -> list[RdmaPort] | None:
    """Return the ports that NCCL picks, or None if NCCL_IB_HCA's value is unknown. Source: transport/net_ib/init.cc"""
    listed = job.get("NCCL_IB_HCA")
    if listed and listed.value is None:
        return None
    names = NameList.of(job.value("NCCL_IB_HCA") or "")
    used = {device for log in node.runs.nccl_logs for device in log.devices} if not listed else set()
    return [
        port
        for port in node.rdma_ports
        if is_usable(port, node) and names.selects(port.device, port.port) and (not used or port.device in used)
    ]


def is_roce(port: RdmaPort) -> bool:
    return port.link_layer == "Ethernet" or (port.link_layer is None and any(gid.netdev for gid in port.gids.values()))


def address_of(gid: Gid) -> IPv4Address | IPv6Address | None:
    try:
        address = IPv6Address(gid.value)
    except ValueError:
        return None
    return address.ipv4_mapped or address


def is_link_local(gid: Gid) -> bool:
    return gid.value.lower().startswith("fe80")


def routable_gids(port: RdmaPort) -> list[Gid]:
    """RoCE v2 entries with a real address, IPv4 first."""
    found = [gid for _, gid in sorted(port.gids.items()) if gid.version == 2 and not is_link_local(gid)]
    return sorted(found, key=lambda gid: isinstance(address_of(gid), IPv6Address))


def automatic_gid(port: RdmaPort, job: Job) -> int:
    """The index that NCCL finds by itself, from 2.21 on. Source: transport/net_ib/connect.cc"""
    family = 6 if job.value("NCCL_IB_ADDR_FAMILY") == "AF_INET6" else 4
    wanted = job.number("NCCL_IB_ROCE_VERSION_NUM") or 2
    try:
        network = ip_network(job.value("NCCL_IB_ADDR_RANGE") or "", strict=False)
    except ValueError:
        network = None
    fitting = [
        gid
        for _, gid in sorted(port.gids.items())
        if (address := address_of(gid)) and address.version == family and not is_link_local(gid)
        if network is None or network.version != family or address in network
    ]
    return next((gid.index for gid in (*(gid for gid in fitting if gid.version == wanted), *fitting)), 0)


def visible_interfaces(job: Job, node: Node) -> list[JobInterface] | None:
    """Return the job's interfaces, or None if some may be missing. A pasted list is complete if it has `lo`."""
    if job.interfaces is not None or job.has_own_network:
        return job.interfaces
    if not (node.has_read("network") or "lo" in node.interfaces):
        return None
    known = [
        JobInterface(each.name, each.up, None if each.addresses is None else tuple(each.addresses), each.quote)
        for each in node.interfaces.values()
        if not each.is_member
    ]
    return known if "lo" in node.interfaces else [JobInterface("lo", True, ("127.0.0.1",), job.quote), *known]


def _families(interface: JobInterface) -> set[int]:
    if interface.addresses is None:
        return {4, 6}
    return {6 if ":" in address else 4 for address in interface.addresses if address != "::1"}


def chosen_interfaces(job: Job, interfaces: list[JobInterface]) -> list[JobInterface]:
    """Return the interfaces that NCCL picks; it bootstraps over the first. Source: misc/socket.cc and os/linux.cc"""
    allowed = {"AF_INET": {4}, "AF_INET6": {6}}.get(job.value("NCCL_SOCKET_FAMILY") or "", {4, 6})
    usable = [each for each in interfaces if each.running is not False and _families(each) & allowed]
    usable.sort(key=lambda each: min(_families(each) & allowed))  # the kernel lists IPv4 addresses first
    value = job.value("NCCL_SOCKET_IFNAME") or ""
    for names in map(NameList.of, [value] if len(value) > 1 else _DEFAULT_INTERFACES):
        if found := [each for each in usable if names.selects(each.name)]:
            return found
    return []


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host == "localhost"
