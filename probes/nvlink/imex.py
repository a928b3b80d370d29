"""Can the nodes of an NVLink rack share GPU memory? On a healthy node, its peers' faults are only notices."""

from collections import Counter
from collections.abc import Iterator, Sequence

from msgspec import structs

from nodetriage.base.language import tr, translatable
from nodetriage.base.text import count, series
from nodetriage.diagnose.finding import Finding
from nodetriage.diagnose.probe import Probe, Result, Skipped, Unreadable
from nodetriage.facts.host import IMEX_UNIT, KUBELETS
from nodetriage.facts.imex import MISMATCHES, STATUS_KEY, ImexDomain, ImexLink, ImexNode, ImexSetup
from nodetriage.facts.node import Node
from nodetriage.probes.absence import gaps, not_here
from nodetriage.probes.nvlink.imex_codes import DISCONNECTED, MISMATCH, NO_CHANNEL, NODE_DOWN, NOT_RUNNING

Pairs = dict[tuple[int, int], ImexLink]
_DIFFERENCES = {
    "version": translatable("versions"),
    "node map": translatable("lists of nodes"),
    "authentication": translatable("credentials"),
}
_DAEMON_STATES = {
    "not running": translatable("not running"),
    "on the host": translatable("on the host"),
    "in a pod": translatable("in a pod"),
}


def check(node: Node) -> Iterator[Result]:
    setup = node.imex_setup
    if node.whole and not node.imex and not any(gpu.rack_clique for gpu in node.gpus):
        yield Skipped(tr("no GPU is part of an NVLink domain of several nodes"))
        return
    yield from gaps(node, "imex")
    if setup:
        yield from _service(setup, node)
    if node.imex:
        yield from _domain(node.imex, node)
        if node.imex.cut_short:
            yield Unreadable(
                tr("the matrix of `{command}` is cut short, or has a cell that is not known", command=STATUS_KEY)
            )
    elif asked := node.capture.get(STATUS_KEY):
        yield Unreadable(asked.reason or tr("`{command}` listed no node", command=STATUS_KEY))
    elif setup:
        yield Skipped(
            tr("the IMEX domain was not asked: its daemon is {state}", state=tr(_DAEMON_STATES[setup.daemon]))
        )
    else:
        yield not_here(node, tr("IMEX service"), f"`{STATUS_KEY}`")


def _service(setup: ImexSetup, node: Node) -> Iterator[Finding]:
    """Check the IMEX service. A prolog or Kubernetes may start it per job, so merely being stopped is not a fault."""
    unit, daemons = node.host.units.get(IMEX_UNIT), node.host.daemons.keys()
    if setup.listed_nodes < 2 or not node.has_read("processes") or KUBELETS & daemons:
        return
    if setup.daemon == "not running" and unit and unit.state == "failed":
        title = tr("nvidia-imex has failed, and is set up for {listed_nodes} nodes", listed_nodes=setup.listed_nodes)
        yield NOT_RUNNING.finding("IMEX", title, [unit.quote, *setup.quotes.values()])
    elif setup.daemon == "on the host" and not setup.channels and "slurmd" not in daemons:
        yield NO_CHANNEL.finding("IMEX", tr("IMEX runs, but there is no IMEX channel"), [setup.quotes["channels"]])


def own_entry(domain: ImexDomain, node: Node) -> ImexNode | None:
    """Find this node's entry in the domain. Older releases of nvidia-imex-ctl do not mark it."""
    addresses = {address for each in node.interfaces.values() for address in each.addresses or ()}
    name = (node.host.name or "").partition(".")[0]
    marked = [each for each in domain.nodes.values() if each.is_local]
    named = [
        each
        for each in domain.nodes.values()
        if each.address in addresses or (name and name in (each.label.partition(".")[0], each.address))
    ]
    return next(iter(marked or named), None)


def _domain(domain: ImexDomain, node: Node) -> Iterator[Finding]:
    own = own_entry(domain, node)
    down = [each for each in domain.members if not each.ready]
    found = [(_down([each]), [each]) for each in down if each is own]
    if peers := [each for each in down if each is not own]:
        found.append((_down(peers), peers))
    if pairs := domain.pairs(*MISMATCHES):
        found.append(_mismatch(domain, pairs))
    if pairs := domain.pairs("never", "lost", "pending"):
        found.append(_disconnected(domain, pairs))
    for finding, blamed in found:
        if own in blamed:
            yield structs.replace(finding, drain=finding.code == MISMATCH.name)
        elif node.whole and blamed and (own or finding.code == NODE_DOWN.name):
            yield structs.replace(
                finding, severity="info", title=tr("{title}; this node is not at fault", title=finding.title)
            )
        elif node.whole:  # no node stands out, so this one is not called broken
            yield structs.replace(finding, severity="warning")
        else:
            yield finding
    has_empty_places = len(domain.members) < len(domain.nodes)
    if not found and not has_empty_places and domain.state not in (None, "UP"):
        advice = tr("Run `{command}`, and look for the node that is not READY.", command=STATUS_KEY)
        yield NODE_DOWN.finding(
            "IMEX", tr("The IMEX domain is {state}", state=domain.state), [domain.state_quote], advice=advice
        )


def _down(nodes: Sequence[ImexNode]) -> Finding:
    who, states = series((each.label for each in nodes), 4), series(dict.fromkeys(each.state for each in nodes))
    title = tr("IMEX is not ready on {who} ({states})", who=who, states=states)
    return NODE_DOWN.finding("IMEX", title, [each.quote for each in nodes], variant=str(nodes[0].number))


def _odd_ones(domain: ImexDomain, pairs: Pairs) -> list[ImexNode]:
    """Return the nodes cut off from over half of the domain, if they are a minority and account for every bad pair."""
    ready, times = [each for each in domain.nodes.values() if each.ready], Counter(n for pair in pairs for n in pair)
    odd = [each for each in ready if 2 * times[each.number] > len(ready)]
    numbers = {each.number for each in odd}
    return odd if 2 * len(odd) < len(ready) and all(numbers & set(pair) for pair in pairs) else []


def _between(domain: ImexDomain, pairs: Pairs, odd: Sequence[ImexNode]) -> str:
    if odd:
        return tr("between {nodes} and the other nodes", nodes=series((each.label for each in odd), 4))
    first, second = (domain.nodes[number].label for number in min(pairs))
    if len(pairs) > 1:
        return tr(
            "between {first} and {second}, and in {pairs}",
            first=first,
            second=second,
            pairs=count(len(pairs) - 1, "other pair"),
        )
    return tr("between {first} and {second}", first=first, second=second)


def _mismatch(domain: ImexDomain, pairs: Pairs) -> tuple[Finding, list[ImexNode]]:
    odd, states = _odd_ones(domain, pairs), dict.fromkeys(link.state for link in pairs.values())
    versions = sorted({each.version for each in domain.nodes.values() if each.version})
    finding = MISMATCH.finding(
        "IMEX",
        tr(
            "IMEX's {settings} differ {between}",
            settings=series(tr(_DIFFERENCES[state]) for state in states),
            between=_between(domain, pairs, odd),
        ),
        [*(each.quote for each in odd), *(link.quote for link in pairs.values())],
        detail=tr("The versions are {versions}.", versions=series(versions))
        * ("version" in states and len(versions) > 1),
    )
    return finding, odd


def _disconnected(domain: ImexDomain, pairs: Pairs) -> tuple[Finding, list[ImexNode]]:
    odd = _odd_ones(domain, pairs)
    evidence = [*(each.quote for each in odd), *(link.quote for link in pairs.values())]
    return DISCONNECTED.finding(
        "IMEX", tr("IMEX is not connected {between}", between=_between(domain, pairs, odd)), evidence
    ), odd


PROBE = Probe("nvlink.imex", "IMEX", check, (NODE_DOWN, MISMATCH, DISCONNECTED, NOT_RUNNING, NO_CHANNEL))
