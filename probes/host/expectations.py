"""Does the node have what a profile or a baseline recording expects?"""

from collections.abc import Iterator
from fnmatch import fnmatchcase

from msgspec import Struct

from nodetriage.base.language import tr, translatable
from nodetriage.base.text import series
from nodetriage.diagnose.finding import Code
from nodetriage.diagnose.probe import Probe, Result, Skipped
from nodetriage.facts.document import Quote
from nodetriage.facts.node import Node
from nodetriage.facts.rails import mtus_of, rail_qos, rails
from nodetriage.facts.vendors import VENDORS, accelerators, sources
from nodetriage.knowledge.profile import Expect
from nodetriage.probes.absence import gaps
from nodetriage.probes.rdma.arp_broadcast import switches

Value = str | float | bool
# Each count, with its name and the sources that must have been read to know it.
_COUNTS = {
    "gpus": ("GPUs", sources("GPU")),
    "nvswitches": ("NVSwitches", ("pci", "driver")),
    "npus": ("NPUs", sources("NPU")),
    "rdma_ports": ("active RDMA ports", ("rdma",)),
    "rails": ("active rails", ("rdma", "network")),
    "bonds": ("RDMA bonds", ("rdma", "network")),
}
_AMOUNTS = {
    "gpus": translatable("{number} GPUs"),
    "nvswitches": translatable("{number} NVSwitches"),
    "npus": translatable("{number} NPUs"),
    "rdma_ports": translatable("{number} active RDMA ports"),
    "rails": translatable("{number} active rails"),
    "bonds": translatable("{number} RDMA bonds"),
}
_AT_LEAST = ("nvlinks", "nvlink_speed", "pcie_generation", "pcie_width", "rdma_rate", "bond_members")
_TOLERANCE = 0.93  # drivers print one link as 25 or 26.562 GB/s

MISSING = Code(
    name="expected-hardware-missing",
    summary="The node has fewer devices than its profile or baseline",
    explanation="Jobs that ask for the whole node will fail or never start.",
    advice="Compare `lspci` with a good node, and read `dmesg` for the missing device. Then power-cycle the node.",
    source="the profile or the baseline recording",
    severity="critical",
    owner="node-hardware",
    drain=True,
)
DIFFERS = Code(
    name="expectation-not-met",
    summary="A version, speed or setting differs from the profile or baseline",
    explanation="Nodes that differ make jobs fail or lag in ways that are hard to trace.",
    advice="Change the node to match, or update the profile if the change is intended.",
    source="the profile or the baseline recording",
    severity="warning",
    owner="node-software",
)


class Observed(Struct, frozen=True):
    value: Value
    component: str
    quote: Quote | None


def observed(node: Node) -> dict[str, list[Observed]]:
    """Return the node's values for each key of `Expect`: one value, or one per device that reports it."""
    found: dict[str, list[Observed]] = {}

    def add(key: str, value: Value | None, component: str = "node", quote: Quote | None = None) -> None:
        if value is not None:
            found.setdefault(key, []).append(Observed(value, component, quote))

    gpus = [gpu for gpu in accelerators(node, "GPU") if gpu.usable]
    active = [port for port in node.rdma_ports if port.active or port.state is None]
    active_rails = [port for port in rails(node) if port in active]
    ports = [port for port in active if port in active_rails or not port.virtual_function]
    bonds = [bond for bond in node.bonds if bond.rdma_device]
    for key, number in (
        ("gpus", gpus),
        ("nvswitches", node.nvswitches),
        ("npus", accelerators(node, "NPU")),
        ("rdma_ports", ports),
        ("rails", active_rails),
        ("bonds", bonds),
    ):
        add(key, len(number))
    for version, quote in filter(None, (vendor.driver(node) for vendor in VENDORS if vendor.kind == "GPU")):
        add("driver", version, "driver", quote)
    add("kernel", node.host.kernel, "kernel")
    usable = {gpu.label for gpu in gpus}
    for own in node.gpus:
        if own.label in usable and own.nvlink and (own.nvlink.complete or own.nvlink.all_inactive):
            links = own.nvlink.active if own.nvlink.complete else []
            add("nvlinks", len(links), own.label, own.quote)
            add("nvlink_speed", min((link.speed for link in links if link.speed), default=None), own.label, own.quote)
    for gpu in gpus:
        readings, label = gpu.readings, gpu.label
        add("gpu_model", gpu.name if gpu.listed and not (gpu.name or "").endswith("...") else None, label, gpu.quote)
        # The link's maximum, since its present speed depends on the load.
        for key, metric in (
            ("vbios", "vbios"),
            ("power_limit", "power_limit"),
            ("ecc", "ecc_mode"),
            ("pcie_generation", "pcie_generation_max"),
            ("pcie_width", "pcie_width_max"),
        ):
            value = readings.values.get(metric)
            add(key, int(value) if value and key.startswith("pcie") else value, label, readings.quotes.get(metric))
    add("ofed", node.host.ofed, "ofed", node.host.ofed_quote)
    for port in active_rails:
        add("rdma_rate", port.rate, port.label, port.rate_quote or port.quote)
        add("rdma_firmware", port.firmware, port.label, port.firmware_quote)
        for mtu, quote in mtus_of(port, node).items():
            add("rdma_mtu", mtu, port.label, quote)
    for name, switch in switches(node).items():
        add("bond_arp_broadcast", bool(switch.value), name, switch.quote)
    for qos in rail_qos(node):
        add("pfc", qos.lossless, qos.label, qos.quote)
        add("trust", qos.trust, qos.label, qos.trust_quote)
    for bond in bonds:
        add("bond_members", len(bond.members) if bond.members_known else None, bond.label, bond.quote)
    return found


def _meets(key: str, value: Value, wanted: Value) -> bool:
    if isinstance(wanted, str) or isinstance(value, str):
        return fnmatchcase(str(value), str(wanted))
    return (
        value >= wanted * (_TOLERANCE if key == "nvlink_speed" else 1) if key in _AT_LEAST else abs(value - wanted) < 1
    )


def in_words(value: Value) -> str:
    return ("on" if value else "off") if isinstance(value, bool) else value if isinstance(value, str) else f"{value:g}"


def as_shown(value: Value) -> str:
    return (tr("on") if value else tr("off")) if isinstance(value, bool) else in_words(value)


def check(node: Node) -> Iterator[Result]:
    expected = {
        key: value for key in Expect.__struct_fields__ if (value := getattr(node.profile.expect, key)) is not None
    }
    if not expected:
        yield Skipped(tr("no --profile or --baseline was given"))
        return
    found = observed(node)
    for key, wanted in expected.items():
        origin = node.profile.origins.get(key, tr("the profile"))
        if key in _COUNTS:
            yield from _count(key, found[key][0].value, wanted, origin, node)
        elif odd := [each for each in found.get(key, []) if not _meets(key, each.value, wanted)]:
            names, values = (
                [each.component for each in odd],
                series(dict.fromkeys(as_shown(each.value) for each in odd)),
            )
            fields = {"key": key, "values": values, "origin": origin, "wanted": as_shown(wanted)}
            if names == [key]:
                title = tr("{key} is {values}, but {origin} expects {wanted}", **fields)
            else:
                title = tr(
                    "{key} is {values} on {places}, but {origin} expects {wanted}", places=series(names, 4), **fields
                )
            yield DIFFERS.finding(",".join(names), title, [each.quote for each in odd], devices=names, variant=key)


def _count(key: str, number: Value, wanted: int, origin: str, node: Node) -> Iterator[Result]:
    name, needed = _COUNTS[key]
    unread = list(gaps(node, *needed))
    yield from unread
    # In saved output, only the driver's own count or the bus shows that the list is whole.
    counted = node.whole or (key == "gpus" and (node.driver.count is not None or bool(node.pci and node.gpus)))
    number = max(int(number), node.driver.count or 0) if key == "gpus" and not node.whole else int(number)
    amount = tr(_AMOUNTS[key], number=number)
    title = tr("The node has {amount}, but {origin} expects {wanted}", amount=amount, origin=origin, wanted=wanted)
    if number > wanted and key in ("gpus", "npus"):
        yield DIFFERS.finding(name, title, [], variant=key)
    elif number < wanted and counted and not unread:
        evidence = (
            [gpu.quote for gpu in accelerators(node, "GPU")]
            if key == "gpus"
            else [port.quote for port in node.rdma_ports]
            if key in ("rdma_ports", "rails", "bonds")
            else []
        )
        yield MISSING.finding(name, title, evidence)


PROBE = Probe("host.profile", "Profile and baseline", check, (MISSING, DIFFERS))
