"""The values that should be the same on similar nodes. Addresses, serials and temperatures are never traits."""

from collections.abc import Iterable, Iterator, Mapping

from nodetriage.base.language import tr, translatable
from nodetriage.base.patterns import lazy
from nodetriage.base.retold import retold_name
from nodetriage.base.text import dotted, is_address, natural_order, one_line, series, size
from nodetriage.facts.accelerator import Trait
from nodetriage.facts.job import UNLIMITED
from nodetriage.facts.network import RdmaPort
from nodetriage.facts.node import Node
from nodetriage.facts.rails import interfaces_of, rails
from nodetriage.facts.topology import placement
from nodetriage.facts.vendors import VENDORS, accelerators, sources
from nodetriage.probes.host.compare import AMOUNTS, smallest_mtu, tls_switch
from nodetriage.probes.host.expectations import as_shown, observed

Traits = dict[str, str]

RDMA_MTU, TLS = "RDMA MTU", "NPU TLS"
_OBSERVED = {
    "kernel": translatable("kernel"),
    "ofed": "OFED",
    "gpu_model": translatable("GPU model"),
    "rdma_firmware": translatable("RDMA firmware"),
    "nvlinks": translatable("NVLinks per GPU"),
    "pcie_generation": translatable("GPU PCIe generation"),
    "pcie_width": translatable("GPU PCIe width"),
    "power_limit": translatable("power limit"),
    "ecc": "ECC",
    "bond_members": translatable("members per bond"),
    "bond_arp_broadcast": translatable("bond ARP broadcast"),
    "pfc": translatable("PFC priorities"),
    "trust": translatable("QoS trust"),
}
# A count means something only if these sources were read.
_COUNTED_FROM = {
    "GPUs": sources("GPU"),
    "NPUs": sources("NPU"),
    "rails": ("rdma", "network"),
    "Gb/s a rail": ("rdma", "network"),
}
# Other modules, such as nvidia_uvm and ib_umad, are loaded on first use, so they only show what has run.
_TELLING_MODULE = lazy(
    r"nvidia(_peermem|_fs)?|nv_peer_mem|nouveau|amdgpu|gdrdrv|mlx5_(core|ib)|ib_uverbs|bonding|knem|xpmem"
)
_SETTING = lazy(r"(NCCL|TORCH_NCCL|HCCL|UCX|GLOO|OMPI_MCA|FI)_(?!.*(HOSTID|COMM_ID|_IP$|_ADDR$|RANK)).*")
# Names that are put together, or that other tables use as keys.
_NAMES = (
    translatable("{vendor} driver"),
    translatable("module {name}"),
    translatable("service {name}"),
    translatable("variable {name}"),
    translatable("setting {name}"),
    translatable("{kind} health"),
    translatable("{library} version"),
    translatable("serial at {address}"),
    translatable("rails"),
    translatable("Gb/s a rail"),
)


def trait_in_words(name: str) -> str:
    return retold_name(name, _NAMES)


def value_of(traits: Mapping[str, str], name: str) -> str | None:
    """Return a trait, or None if it was not read. `module *` holds the value of every module that is not named."""
    return traits.get(name) or traits.get(f"{name.partition(' ')[0]} *")


def names_in(all_traits: Iterable[Mapping[str, str]]) -> list[str]:
    return list(dict.fromkeys(name for traits in all_traits for name in traits if not name.endswith(" *")))


def traits_of(node: Node, in_detail: bool = False) -> Traits:
    """Collect a node's traits. `in_detail` adds some that help between two nodes, but would be noise among many."""
    ports = rails(node)
    readings = [*_versions(node), *_counts(node), *_accelerators(node), *_fabric(node, ports), *_job(node)]
    readings += [*_modules(node, in_detail), *(_states(node) if in_detail else ())]
    devices: dict[str, dict[str, list[str]]] = {}
    for name, device, value in readings:
        if value is not None:
            devices.setdefault(name, {}).setdefault(as_shown(value) or tr("empty"), []).append(device)
    return {one_line(name, 100): one_line(_with_exceptions(values)) for name, values in devices.items()}


def _with_exceptions(devices: dict[str, list[str]]) -> str:
    """Give the usual value and its exceptions. A count would let one missing device change every trait."""
    usual, *others = sorted(devices, key=lambda value: (-len(devices[value]), value))
    return "; ".join(
        [usual, *(tr("{value} on {devices}", value=value, devices=series(devices[value], 4)) for value in others)]
    )


def _versions(node: Node) -> Iterator[Trait]:
    for vendor in VENDORS:
        yield f"{vendor.name} driver", "", driver[0] if (driver := vendor.driver(node)) else None
    found = observed(node)
    for key, name in _OBSERVED.items():
        yield from ((name, each.component, each.value) for each in found.get(key, []))
    if node.has_read("rdma") and node.rdma_ports and not node.capture.get("OFED version"):
        yield "OFED", "", tr("not installed")
    yield TLS, "", str(switch) if (switch := tls_switch(node)[0]) else None


def _counts(node: Node) -> Iterator[Trait]:
    """Yield device counts, for recordings only, since saved output may have been cut."""
    for name, amount in AMOUNTS.items():
        if node.whole and not any(node.gaps(*_COUNTED_FROM[name])):
            yield name, "", amount(node) or (0 if name == "rails" else None)


def _accelerators(node: Node) -> Iterator[Trait]:
    for device in accelerators(node):
        yield device.vendor.firmware_name, device.label, device.firmware[0] if device.firmware else None
    yield from (trait for vendor in VENDORS for trait in vendor.traits(node))
    places = [placement(gpu, node) for gpu in accelerators(node, "GPU")]
    if places and all(place.numa_node is not None for place in places):
        yield translatable("topology: NUMA node of each GPU"), "", " ".join(str(place.numa_node) for place in places)
    if places and all(place.nics is not None for place in places):
        yield (
            translatable("topology: NICs beside each GPU"),
            "",
            " ".join(str(len(place.nics or ())) for place in places),
        )
    yield translatable("IOMMU translation"), "", node.host.iommu_translates


def _fabric(node: Node, ports: list[RdmaPort]) -> Iterator[Trait]:
    yield RDMA_MTU, "", str(mtu) if (mtu := smallest_mtu(node)[0]) else None
    yield translatable("rail names"), "", " ".join(sorted((port.label for port in ports), key=natural_order)) or None
    for port in (port for port in ports if port.state != "DOWN"):
        yield translatable("GID layout"), port.label, _gid_layout(port)
        yield translatable("forced traffic class"), port.label, port.forced_traffic_class
        for interface in (each for each in interfaces_of(port, node) if not each.is_member):
            yield translatable("interface MTU"), interface.name, interface.mtu
            yield from ((f"sysctl {name}", interface.name, each.value) for name, each in interface.sysctls.items())
    if node.whole and ports and all(port.forced_traffic_class is None for port in ports):
        yield translatable("forced traffic class"), "", tr("none")
    for bond in (bond for bond in node.bonds if bond.rdma_device):
        yield translatable("bond mode"), bond.label, bond.mode
        yield translatable("bond hash policy"), bond.label, bond.hash_policy


def _gid_layout(port: RdmaPort) -> str | None:
    """Describe only the GID index that a job would name, since containers add and remove later ones."""
    if port.link_layer == "InfiniBand" or not port.gids_listed:
        return None
    routable = [(":" in gid.address, gid.index) for gid in port.gids.values() if gid.version == 2 and gid.address]
    if not routable:
        return tr("no routable RoCE v2 GID")
    is_ipv6, index = min(routable)
    return tr("RoCE v2 {value} at index {index}", value="IPv6" if is_ipv6 else "IPv4", index=index)


def _job(node: Node) -> Iterator[Trait]:
    """Yield the settings of nccl.conf and of the shell that made the recording, which overrides it."""
    variables: dict[str, str | None] = {}
    for job in sorted(node.jobs, key=lambda job: job.kind != "nccl.conf"):
        variables |= {name: each.value for name, each in job.variables.items() if _SETTING.fullmatch(name)}
        if nccl := job.libraries.get("libnccl.so.2"):
            yield "NCCL", job.name, dotted(nccl.version) if nccl.version else None if nccl.path else tr("not found")
        elif job.nccl_version:
            yield "NCCL", job.name, dotted(job.nccl_version)
        if plugin := job.libraries.get("libnccl-net.so"):
            yield translatable("NCCL network plugin"), job.name, plugin.path or tr("not found")
        if job.memlock:
            yield "memlock", job.name, tr("unlimited") if job.memlock.bytes == UNLIMITED else size(job.memlock.bytes)
        if job.complete:
            yield "variable *", "", tr("unset")
    for name, value in sorted(variables.items()):
        is_own = value and (is_address(value) or (node.host.name and node.host.name in value))
        yield f"variable {name}", "", tr("set") if value is None or is_own else value


def _modules(node: Node, every_one: bool) -> Iterator[Trait]:
    if modules := node.host.modules:
        named = (name for name in sorted(modules.loaded) if every_one or _TELLING_MODULE.fullmatch(name))
        yield from ((f"module {name}", "", tr("loaded")) for name in named)
        yield "module *", "", tr("not loaded") if "" in modules.filters else None


def _states(node: Node) -> Iterator[Trait]:
    yield from ((translatable("RDMA port state"), port.label, port.state) for port in node.rdma_ports)
    yield from ((translatable("RDMA port rate"), port.label, port.rate) for port in node.rdma_ports if port.active)
    for member in (member for bond in node.bonds for member in bond.members if member.up is not None):
        yield translatable("bond member link"), member.name, tr("up") if member.up else tr("down")
    for unit in node.host.units.values():
        yield f"service {unit.name}", "", unit.state if unit.installed else tr("not installed")
    for device in accelerators(node):
        yield f"{device.kind} health", device.label, device.health
    yield from ((translatable("NPU model"), npu.label, npu.name) for npu in accelerators(node, "NPU"))
