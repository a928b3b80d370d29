"""A row for each RDMA port or bond, with its GID table, LACP state and counters in the details."""

from collections.abc import Iterator, Sequence

from nodetriage.base.language import tr, translatable
from nodetriage.facts.counters import Counter, growth
from nodetriage.facts.nccl_choice import address_of
from nodetriage.facts.network import Bond, BondMember, RdmaPort
from nodetriage.facts.node import Node
from nodetriage.facts.rails import is_up, mtus_of, names_of, rails
from nodetriage.tui.pictures import gauges
from nodetriage.tui.pictures.model import Cell, Line, Picture, Row, Scene, Spot, View, joined, known, width_of
from nodetriage.tui.pictures.table import Entry, table

_COLUMNS = (
    translatable("device"),
    translatable("state"),
    "Gb/s",
    translatable("interface"),
    translatable("address"),
    translatable("members"),
    translatable("errors/min"),
    translatable("sent Gb/s"),
)
_GIGABIT = 1e9 / 8  # in bytes
_ROOM_FOR_BARS = 118
_SHORT_TREND = 6

Path = tuple[RdmaPort | None, Bond | None]


def paths(node: Node) -> list[Path]:
    """Return each port with its bond, then bonds with no port. Idle virtual functions, often hundreds, are left out."""
    in_use = rails(node)
    ports = [port for port in node.rdma_ports if not port.virtual_function or port in in_use]
    paired: list[Path] = [(port, next((b for b in node.bonds if b.rdma_device == port.device), None)) for port in ports]
    return paired + [(None, bond) for bond in node.bonds if all(bond is not other for _, other in paired)]


def member_trouble(member: BondMember, bond: Bond) -> str | None:
    if member.up is False:
        return tr("DOWN")
    if None not in (bond.active_aggregator, member.aggregator) and member.aggregator != bond.active_aggregator:
        return tr("SPLIT")
    return tr("NO LACP") if member.up and (member.no_partner or member.in_step is False) else None


def member_state(member: BondMember, bond: Bond) -> str:
    lacp = {True: tr("LACP in sync"), False: tr("LACP not in sync"), None: tr("LACP state not read") * bond.is_lacp}
    return joined(
        (
            {True: tr("up"), False: tr("down"), None: tr("state not read")}[member.up],
            member.speed and f"{member.speed / 1000:g} Gb/s",
            member.aggregator is not None and tr("aggregator {aggregator}", aggregator=member.aggregator),
            tr("no partner") if member.no_partner else lacp[member.in_step] * bool(member.up),
            member.link_failures and tr("failures: {number}", number=member.link_failures),
        )
    )


def _per_minute(counter: Counter, scene: Scene) -> float | None:
    """Return a counter's growth per minute, since the last round of a watch or else since earlier runs."""
    if (rate := scene.trends.latest(counter.device, counter.name)) is not None:
        return 60 * rate
    node = scene.node
    grown = None if node.now is None else growth(counter, node.earlier_samples, node.now, node.profile.window)
    return grown.increase / max(grown.minutes, 1) if grown else None


def _names(path: Path, node: Node) -> set[str]:
    port, bond = path
    own = {bond.label, *(member.name for member in bond.members)} if bond else set()
    return own | names_of([port] if port else [], node)


def _counters(path: Path, scene: Scene) -> list[Counter]:
    names = _names(path, scene.node)
    return [each for each in scene.node.counters if each.device in names and not each.name.startswith("aer")]


def _details(path: Path, scene: Scene) -> Iterator[tuple[str, object]]:
    port, bond = path
    if port:
        mtu = min(mtus_of(port, scene.node), default=None)
        link = (port.state, port.link_layer, port.rate and f"{port.rate:g} Gb/s", mtu and f"MTU {mtu}")
        yield (
            tr("Port"),
            joined((*link, port.hca_type, port.firmware and tr("firmware {firmware}", firmware=port.firmware))),
        )
        gids = [
            joined((str(gid.index), address_of(gid) or gid.value, gid.kind, gid.netdev), "  ")
            for gid in port.gids.values()
        ]
        yield tr("GIDs"), "\n".join(gids)
    if bond:
        members = [f"{member.name}: {member_state(member, bond)}" for member in bond.members]
        yield tr("Bond"), joined((joined((bond.label, bond.mode, bond.hash_policy)), *members), "\n")
    counters = _counters(path, scene)
    rates = {each: _per_minute(each, scene) for each in counters if each.value}
    lines = [
        f"{each.name.partition('.')[2]} {each.value}"
        + (tr(", {rate:.3g} a minute", rate=rate) if rate is not None else "")
        for each, rate in rates.items()
    ]
    yield tr("Counters"), "\n".join(lines) or tr("all {number} are zero", number=len(counters)) * bool(counters)


def path_spot(path: Path, scene: Scene) -> Spot:
    port, bond = path
    netdev = bond.label if bond else port and port.netdev
    title = joined((port and port.label, netdev))
    if port and netdev:
        title = tr("{port} on {interface}", port=port.label, interface=netdev)
    rows: list[Row] = known(*_details(path, scene))
    quotes = [(port.state_quote or port.quote) if port else None, bond.quote if bond else None]
    return Spot(title, title, rows, scene.about(*_names(path, scene.node)), quotes)


def _state(path: Path, spot: Spot, node: Node) -> Cell:
    port, bond = path
    up = is_up(port, node) if port else None
    if bond and (up is None or bond.up is False):
        up = bond.up
    word = "?" if up is None else tr("up") if up else (port and not port.active and port.state) or tr("DOWN")
    return Cell(word + "!" * bool(spot.tone), spot.tone or {True: "ok", False: "muted", None: "unknown"}[up])


def _members(bond: Bond | None) -> Line:
    line: Line = []
    for member in bond.members if bond else ():
        trouble = bond and member_trouble(member, bond)
        line += [Cell(" " * bool(line)), Cell(joined((member.name, trouble), " "), "critical" if trouble else None)]
    return line


def _traffic(path: Path, scene: Scene) -> list[gauges.Gauge]:
    """Return a path's traffic gauges. A bond's port reports one member's rate, but carries the traffic of all."""
    port, bond = path
    members = sum(member.speed or 0 for member in bond.members if member.up) / 1000 if bond and bond.is_lacp else 0
    rate = max(members, (port and port.rate) or 0)
    return gauges.of_traffic(port.label if port else "", rate * _GIGABIT or None, _GIGABIT, scene)


def _entries(path: Path, spot: Spot, scene: Scene) -> list[Entry]:
    port, bond = path
    netdev = bond.label if bond else (port and port.netdev) or ""
    interface = scene.node.interfaces.get(netdev)
    addresses = (interface and interface.addresses) or (port.addresses if port else [])
    faults = [each for each in _counters(path, scene) if not each.name.startswith("congestion")]
    rates = [rate for each in faults if (rate := _per_minute(each, scene)) is not None]
    sent, _ = _traffic(path, scene)
    return [
        port.label if port else "-",
        _state(path, spot, scene.node),
        f"{port.rate:g}" if port and port.rate and port.active else "",
        netdev,
        next(iter(addresses), ""),
        _members(bond),
        f"{sum(rates):.3g}" * bool(rates),
        [] if sent.value is None else [Cell(f"{sent.value / _GIGABIT:<4.0f}"), gauges.trend(sent, _SHORT_TREND)],
    ]


def _draw(scene: Scene) -> Picture:
    rows = [(spot := path_spot(path, scene), _entries(path, spot, scene)) for path in paths(scene.node)]
    if scene.width >= _ROOM_FOR_BARS:
        return _with_traffic(_COLUMNS[:-1], rows, scene)
    return table(_COLUMNS, rows, scene.width, spare=("address", "Gb/s", "sent Gb/s"))


def overview(scene: Scene) -> Picture:
    """Draw the ports in brief. Traffic needs two readings, and until then the addresses take its room."""
    rows = [(spot := path_spot(path, scene), _entries(path, spot, scene)) for path in paths(scene.node)]
    has_traffic = any(entries[-1] for _, entries in rows)
    return _with_traffic(_COLUMNS[: 2 if has_traffic else -1], rows, scene)


def _with_traffic(names: Sequence[str], rows: list[tuple[Spot, list[Entry]]], scene: Scene) -> Picture:
    """Draw the named columns, with traffic gauges in the room that they leave."""
    texts = [(spot, entries[: len(names)]) for spot, entries in rows]
    room = scene.width - width_of(table(names, texts, scene.width).heading or [])
    drawn = gauges.columns([_traffic(path, scene) for path in paths(scene.node)], room)
    whole = [(spot, [*entries, *own]) for (spot, entries), own in zip(texts, drawn, strict=True)]
    spare = [name for name in ("address", "Gb/s") if name in names]
    return table((*names, "sent Gb/s", translatable("received Gb/s")), whole, scene.width, spare=spare)


VIEW = View("RDMA", lambda scene: paths(scene.node), _draw, ("rdma.",), share=0.6, across=True)
