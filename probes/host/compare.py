"""Do several nodes agree on the settings and versions that a job across them depends on?"""

from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from functools import partial

from nodetriage.base.language import tr, translatable
from nodetriage.base.patterns import lazy
from nodetriage.base.text import series
from nodetriage.diagnose.finding import Code, Finding
from nodetriage.diagnose.probe import Probe, Result, Skipped
from nodetriage.facts.accelerator import Vendor
from nodetriage.facts.document import Quote
from nodetriage.facts.node import Node
from nodetriage.facts.rails import mtus_of, rails, usual_rate
from nodetriage.facts.vendors import VENDORS, accelerators

Reading = tuple[Hashable, Quote | None]
_PROMPT = lazy(r"[#$] (.*)")
_NARROWED = lazy(r"\|.*| (?:-i|--id)[ =]\S+|\bmlx5_\w+")
MAJORITY_FROM = 3  # with only two nodes, neither is the outlier

MTU = Code(
    name="nodes-mtu-differs",
    summary="The RDMA MTU differs between nodes",
    explanation="A port drops RDMA packets larger than its own MTU, so connections between these nodes fail with retry "
    "or access errors, or run at the smaller size.",
    advice="Set the same MTU on every rail of all nodes, with `ip link set dev INTERFACE mtu N` and in the network "
    "configuration. The switches must allow it too.",
    source="NVIDIA/nccl issue 1524",
    severity="warning",
    owner="node-software",
)
TLS = Code(
    name="nodes-tls-differs",
    summary="The TLS switch of the Ascend chips differs between nodes",
    explanation="HCCL cannot connect a chip that uses TLS to one that does not: link setup times out, or fails with "
    "EI0016.",
    advice="Give every device on every node the same setting: `hccn_tool -i N -tls -s enable 0`, or 1 where all have "
    "certificates.",
    source="HCCL's user guide, cluster_info_verify_fail",
    severity="critical",
    owner="node-software",
)
SAME_ADDRESS = Code(
    name="nodes-share-an-address",
    summary="Two nodes have the same address on their fabric",
    explanation="Peers reach whichever answered last, so connections to both fail at random.",
    advice="Give each port an address of its own. A cloned image often carries the old one.",
    source="RFC 5227",
    severity="critical",
    owner="network",
)
WEAKER = Code(
    name="node-unlike-others",
    summary="A node has fewer GPUs or rails, or slower ones, than most others",
    explanation="A job runs at the pace of its weakest node.",
    advice="Run `nodetriage check` on that node, with --baseline and a recording of one of the others.",
    source="the other nodes in the input",
    severity="warning",
    owner="node-hardware",
)
VERSIONS = Code(
    name="nodes-versions-differ",
    summary="Nodes run different versions",
    explanation="That mostly works, and is the first thing to rule out when only some nodes fail.",
    advice="No action is needed unless the failing nodes are exactly one of these groups.",
    needs_no_action=True,
    source="Tencent Cloud's H800 test guide, its consistency check",
    severity="info",
    owner="node-software",
)


def check(first: Node) -> Iterator[Result]:
    nodes = [node for node in (first, *first.peers) if node.name]
    if len(nodes) < 2:
        yield Skipped(tr("the inputs show only one node"))
        return
    yield from _differing(nodes, smallest_mtu, MTU, translatable("The RDMA MTU"))
    yield from _differing(nodes, tls_switch, TLS, translatable("The TLS switch"))
    yield from _addresses(nodes)
    for what, amount in AMOUNTS.items():
        yield from _weaker(nodes, amount, what)
    for vendor in VENDORS:
        what = translatable("The {vendor} driver")
        yield from _differing(nodes, partial(_driver, vendor), VERSIONS, what, vendor=vendor.name)
    for what, version in _VERSIONS.items():
        yield from _differing(nodes, version, VERSIONS, what)


def smallest_mtu(node: Node) -> Reading:
    sizes = {size: quote for port in rails(node) if port.state != "DOWN" for size, quote in mtus_of(port, node).items()}
    return (min(sizes), sizes[min(sizes)]) if sizes else (None, None)


def tls_switch(node: Node) -> Reading:
    """Return the node's TLS setting. A node whose own ports disagree is reported by another probe."""
    switches = dict(port.tls for port in node.ascend.ports if port.tls)
    return next(
        (
            (translatable("enabled") if on else translatable("disabled"), quote)
            for on, quote in switches.items()
            if len(switches) == 1
        ),
        (None, None),
    )


def _firmware(node: Node) -> Reading:
    return next(((port.firmware, port.firmware_quote) for port in rails(node) if port.firmware), (None, None))


def _driver(vendor: Vendor, node: Node) -> Reading:
    return vendor.driver(node) or (None, None)


_VERSIONS: dict[str, Callable[[Node], Reading]] = {
    translatable("The kernel"): lambda node: (node.host.kernel, None),
    "OFED": lambda node: (node.host.ofed, node.host.ofed_quote),
    translatable("The rails' firmware"): _firmware,
}
AMOUNTS: dict[str, Callable[[Node], float | None]] = {
    "GPUs": lambda node: sum(gpu.index is not None for gpu in accelerators(node, "GPU")) or None,
    "NPUs": lambda node: len(accelerators(node, "NPU")) or None,
    "rails": lambda node: len(rails(node)) or None,
    "Gb/s a rail": lambda node: usual_rate(rails(node)),
}
_HAS_LESS = {
    "GPUs": translatable("{node} has {own:g} GPUs, and most other nodes {usual:g}"),
    "NPUs": translatable("{node} has {own:g} NPUs, and most other nodes {usual:g}"),
    "rails": translatable("{node} has {own:g} rails, and most other nodes {usual:g}"),
    "Gb/s a rail": translatable("{node} has {own:g} Gb/s per rail, and most other nodes {usual:g}"),
}


def _differing(
    nodes: list[Node], read: Callable[[Node], Reading], code: Code, what: str, **fields: str
) -> Iterator[Finding]:
    """Report nodes that differ in one value. `what` is in English, since it is part of the key."""
    groups: dict[Hashable, dict[str | None, Quote | None]] = {}
    for node in nodes:
        value, quote = read(node)
        if value is not None:
            groups.setdefault(value, {})[node.name] = quote
    if len(groups) > 1:
        odd_first = sorted(groups.items(), key=lambda group: len(group[1]))
        values = tr("; ").join(
            tr("{value} on {places}", value=tr(str(value)) if code is TLS else value, places=series(named, 4))
            for value, named in odd_first
        )
        title = tr("{what} differs: {values}", what=tr(what, **fields), values=values)
        evidence = [next(iter(named.values())) for _, named in odd_first]
        yield code.finding("nodes", title, evidence, variant=what.format(**fields))


def fabric_addresses(node: Node) -> dict[str, Quote]:
    own = [(gid.address, gid.quote) for port in rails(node) for gid in port.gids.values() if gid.netdev]
    return {address: quote for address, quote in (*own, *node.ascend.addresses.values()) if address}


def _addresses(nodes: list[Node]) -> Iterator[Finding]:
    owners: dict[str, dict[str | None, Quote]] = {}
    for node in nodes:
        for address, quote in fabric_addresses(node).items():
            owners.setdefault(address, {})[node.name] = quote
    # Two recordings of one machine are not two nodes.
    hosts = Counter(node.host.name for node in nodes if node.host.name)
    shared = {address: named for address, named in owners.items() if len(named) > 1}
    if shared and max(hosts.values(), default=1) == 1:
        address, named = next(iter(shared.items()))
        title = tr("{nodes} have the same address {addresses}", nodes=series(named, 4), addresses=series(shared, 3))
        yield SAME_ADDRESS.finding(address, title, named.values())


def _quotes(node: Node, what: str) -> list[Quote]:
    if what in ("GPUs", "NPUs"):
        return [each.quote for each in accelerators(node) if what == f"{each.kind}s"]
    return [port.quote for port in rails(node) if port.quote]


def _filter(node: Node, quotes: list[Quote]) -> str | None:
    """Return the filter of the listing command, so that a partial list is not compared with a full one."""
    document = node.documents.get(quotes[0].source) if quotes else None
    prompt = document.command_above(document.index_of(quotes[0]), _PROMPT, reach=20) if document else None
    narrowed = _NARROWED.search(prompt[1]) if prompt else None
    return narrowed[0] if narrowed else None


def _weaker(nodes: list[Node], amount: Callable[[Node], float | None], what: str) -> Iterator[Finding]:
    """Report nodes that have less than others with the same accelerator. A cluster may mix kinds of machine."""
    kinds: dict[Hashable, dict[Node, float]] = {}
    for node in nodes:
        if (own := amount(node)) is not None:
            models = [each.name for each in accelerators(node)]
            kinds.setdefault((next(iter(models), None), _filter(node, _quotes(node, what))), {})[node] = own
    for amounts in kinds.values():
        usual, times = Counter(amounts.values()).most_common(1)[0]
        for node, own in amounts.items() if len(amounts) >= MAJORITY_FROM and 2 * times > len(amounts) else ():
            if own < usual:
                title = tr(_HAS_LESS[what], node=node.name, own=own, usual=usual)
                yield WEAKER.finding(str(node.name), title, _quotes(node, what)[-3:], variant=what)


PROBE = Probe(
    "nodes.compare", "Comparison between nodes", check, (MTU, TLS, SAME_ADDRESS, WEAKER, VERSIONS), compares_nodes=True
)
