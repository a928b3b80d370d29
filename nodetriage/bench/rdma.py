"""Plans `bench rdma`: which rails meet, on which cores, and in which waves."""

from collections.abc import Callable, Iterator, Sequence

from msgspec import Struct

from nodetriage.base.errors import UsageError
from nodetriage.base.language import ENGLISH, speaking, tr, translatable
from nodetriage.base.text import count, natural_order, series
from nodetriage.bench.plan import Command, Plan, Request, Stage
from nodetriage.facts.efa import efa_ports
from nodetriage.facts.load import Load, Purpose, Record, Role, key_of
from nodetriage.facts.nccl_choice import is_roce, is_usable, routable_gids
from nodetriage.facts.network import RdmaPort
from nodetriage.facts.node import Node
from nodetriage.facts.rails import interfaces_of, rails
from nodetriage.facts.topology import switch_above
from nodetriage.generate.nccl_env import advise
from nodetriage.probes.job.traffic import CLASS, spreading_members
from nodetriage.probes.load.rails import line_rate, rate_text
from nodetriage.probes.runs.wording import size_text

# Source of the next three: Tencent Cloud's H800 test guide, which uses 16 queue pairs for two members.
_FIRST_PORT = 18500
_QUEUE_PAIRS_PER_MEMBER = 8
_CORES_PER_RAIL = 2
_LATENCY_SIZES = (64, 4096, 65536)
_LATENCY_SECONDS = 2  # a fixed count of messages could take very long on a slow path
# perftest fills its queues before it counts anything. With its own depth of 128, software RDMA can take the whole run
# for that, and then reports 0 Gb/s on a healthy link.
_SOFTWARE_DEPTH = 1
_TIMEOUT = 30  # beyond the test's own seconds
_SERVES_FOR = 600
_NO_SERVER = "Couldn't connect to"


class _End(Struct, frozen=True):
    port: RdmaPort
    position: int  # its index among its node's rails, so that both ends derive the same TCP port
    options: tuple[str, ...]
    cores: list[int]
    bottleneck: str  # the PCIe switch, or else the card
    subnets: set[str]
    problem: str | None


class _Gap(Struct, frozen=True):
    """Why a rail is left out."""

    rail: str
    problem: str
    peer: str | None = None

    def __str__(self) -> str:
        if self.peer is None:
            return tr("{rail} was not tested: it {problem}", rail=self.rail, problem=tr(self.problem))
        return tr(
            "{rail} was not tested: on {peer}, it {problem}", rail=self.rail, peer=self.peer, problem=tr(self.problem)
        )


_Pair = tuple[_End, _End]  # the sender, and the receiver


def _ends(node: Node, request: Request) -> list[_End]:
    ends = []
    # The first cores take most of the interrupts and housekeeping.
    free = {numa: cores[_CORES_PER_RAIL:] for numa, cores in node.host.cores.items()}
    traffic_class = next((each.value for each in advise(node).settings if each.name == CLASS), None)
    for position, port in enumerate(sorted(rails(node), key=lambda port: natural_order(port.label))):
        card = node.pci.get(port.bus_id or "")
        numa = card.numa_node if card and card.numa_node is not None else -1
        spare = free.get(numa, [])
        cores, free[numa] = spare[:_CORES_PER_RAIL] or node.host.cores.get(numa, []), spare[_CORES_PER_RAIL:]
        options, problem = ["-d", port.device, *["-i", str(port.port)] * (port.port != 1)], None
        gid = request.gid if request.gid is not None else next((gid.index for gid in routable_gids(port)), None)
        if not is_usable(port, node):
            problem = translatable("is down")
        elif is_roce(port) and gid is None:
            problem = translatable("has no RoCE v2 address")
        elif is_roce(port) or request.gid is not None:
            options += ["-x", str(gid), *[f"--tclass={traffic_class}"] * bool(traffic_class)]
        bottleneck = (card and switch_above(card, node)) or (port.bus_id or port.device).rpartition(".")[0]
        subnets = {subnet for each in interfaces_of(port, node) for subnet in each.subnets}
        ends.append(_End(port, position, tuple(options), cores, bottleneck or port.device, subnets, problem))
    return ends


def _waves(pairs: Sequence[_Pair]) -> list[list[_Pair]]:
    waves: list[list[_Pair]] = []
    for near, far in pairs:
        fits = (
            w for w in waves if all(near.bottleneck != a.bottleneck and far.bottleneck != b.bottleneck for a, b in w)
        )
        if (wave := next(fits, None)) is None:
            waves.append(wave := [])
        wave.append((near, far))
    return waves


def _rings(ends: list[_End]) -> list[list[_Pair]]:
    """Pair each rail with the next of its wave. A rail that is alone in its wave borrows a receiver."""
    if len(ends) < 2:
        raise UsageError(
            tr("{label} is the only rail to test, so it needs another node: give --peer", label=ends[0].port.label)
        )
    rings = []
    for wave in _waves([(end, end) for end in ends]):
        senders = [near for near, _ in wave]
        others = sorted(
            (end for end in ends if end is not senders[0]), key=lambda e: e.bottleneck == senders[0].bottleneck
        )
        rings.append(list(zip(senders, [*senders[1:], senders[0]] if len(senders) > 1 else others, strict=False)))
    return rings


def _matched(ends: list[_End], own: list[_End], far: list[_End], peer: str, gaps: list[_Gap]) -> list[_Pair]:
    """Pair the two nodes' rails by name or, if they name their rails differently, in order."""
    by_name = {end.port.label: end for end in far}
    if len(far) == len(own) and by_name.keys() != {end.port.label for end in own}:
        by_name = {near.port.label: end for near, end in zip(own, far, strict=True)}
    pairs = []
    for near in ends:
        if (end := by_name.get(near.port.label)) and not end.problem:
            pairs.append((near, end))
        else:
            gaps.append(_Gap(near.port.label, (end and end.problem) or translatable("is missing"), peer))
    return pairs


class _Commands(Struct, frozen=True):
    request: Request
    node: Node
    address: str  # where the servers listen

    def both(self, pair: _Pair, size: int | None = None) -> Iterator[Command]:
        """Yield both ends' commands for the bandwidth test or, given a size, for the latency test."""
        request, (near, far) = self.request, pair
        members = spreading_members(near.port, self.node) or 2
        queue_pairs = request.queue_pairs or (_QUEUE_PAIRS_PER_MEMBER * members if members > 1 else 1)
        role: Role = "latency" if size else "bandwidth"
        turn = _LATENCY_SIZES.index(size) + 1 if size else 0
        port = (request.port or _FIRST_PORT) + 100 * turn + near.position
        mode = (
            ["-s", str(size), "-D", str(_LATENCY_SECONDS)]
            if size
            else ["--report_gbits", "-D", str(request.seconds), "-q", str(queue_pairs)]
        )
        if not size and not near.port.bus_id:
            mode += ["-t", str(_SOFTWARE_DEPTH)]

        def argv(end: _End) -> tuple[str, ...]:
            pin = ["taskset", "-c", ",".join(map(str, end.cores))] if end.cores else []
            # Unbuffered, a run that hangs still shows how far it came.
            program = ["stdbuf", "-oL", "ib_send_lat" if size else "ib_write_bw"]
            return (*pin, *program, *end.options, "-F", "-p", str(port), *mode)

        key = key_of("rdma", f"{role} of {near.port.label}" + (f" at {size} bytes" if size else ""))
        server, peer = f"{key}, server", next(iter(request.hosts), None)
        timeout = request.timeout or (_SERVES_FOR if request.serve else request.seconds + _TIMEOUT)
        if not request.peer_serves:
            yield Command(Purpose(server, "server"), argv(far), timeout + _TIMEOUT * (not request.serve), peer)
        if not request.serve:
            apart = not peer and not near.subnets & far.subnets
            purpose = Purpose(
                key,
                role,
                request.hosts,
                near.port.label,
                far.port.label,
                server,
                apart,
                _LATENCY_SECONDS if size else request.seconds,
            )
            yield Command(purpose, (*argv(near), self.address), timeout, retry_on=_NO_SERVER)

    def stages(self, waves: list[list[_Pair]], so_far: Callable[[], Load]) -> Iterator[Stage]:
        pairs = [pair for wave in waves for pair in wave]
        if self.request.serve:
            servers = [each for size in (None, *_LATENCY_SIZES) for pair in pairs for each in self.both(pair, size)]
            yield Stage(tr("Waiting for the other node"), servers)
            return
        for number, wave in enumerate(waves, 1):
            title = tr(
                "Bandwidth, wave {number} of {total}: {names}",
                number=number,
                total=len(waves),
                names=series((near.port.label for near, _ in wave)),
            )
            yield Stage(title, [command for pair in wave for command in self.both(pair)])
        # Where no data arrives, a latency test would only hang. It measures both ways at once.
        dead = {each.purpose.rail for each in so_far().with_role("bandwidth") if not each.moved_data}
        alive = {frozenset((a.position, b.position)): (a, b) for a, b in pairs if a.port.label not in dead}
        for size in _LATENCY_SIZES if alive else ():
            commands = [command for pair in alive.values() for command in self.both(pair, size)]
            yield Stage(tr("Latency at {size_text}", size_text=size_text(size)), commands)


def plan(node: Node, request: Request, peer: Node | None = None, address: str | None = None) -> Plan:
    """Plan the test. Without the peer's facts, the peer is assumed to be built like this node."""
    if efa_ports(node):
        raise UsageError(tr("these are EFA devices, which lack the connections that this test makes: use `bench nccl`"))
    own = _ends(node, request)
    if unknown := set(request.rails) - {end.port.label for end in own}:
        raise UsageError(
            tr(
                "--rail {unknown}: the rails are {names}",
                unknown=min(unknown),
                names=series((e.port.label for e in own), 32) or tr("none"),
            )
        )
    wanted = [end for end in own if end.port.label in request.rails or not request.rails]
    gaps = [_Gap(end.port.label, end.problem) for end in wanted if end.problem]
    ends, host = [end for end in wanted if not end.problem], next(iter(request.hosts), None)
    if ends and (host or request.serve):
        waves = _waves(_matched(ends, own, _ends(peer, request) if peer else own, host or "", gaps))
    else:
        waves = _rings(ends) if ends else []
    if not waves:
        raise UsageError("; ".join([*map(str, gaps), *node.gaps("rdma")]) or tr("found no RDMA port to test"))
    rates = [line_rate(node, near.port.label) or 0 for wave in waves for near, _ in wave]
    notes = [*map(str, gaps), *[tr("Line rate: {rate_text} in all", rate_text=rate_text(sum(rates)))] * all(rates)]
    notes += [tr("Cards that share a PCIe switch run in different waves")] * (len(waves) > 1)
    notes += [tr("Where no cores are named, it is not known which are near the card")] * (
        not all(e.cores for e in ends)
    )
    notes += [tr("{host} was not read, and is assumed to be built like this node", host=host)] * bool(host and not peer)
    commands = _Commands(request, node, address or (host or "127.0.0.1").rpartition("@")[2])
    tested = count(len(rates), "rail")
    if request.serve:
        title = tr("RDMA on {tested}, as a server", tested=tested)
    else:
        title = (
            tr("RDMA on {tested}, against {host}", tested=tested, host=host)
            if host
            else tr("RDMA on {tested}, against each other", tested=tested)
        )
    with speaking(ENGLISH):  # it is stored
        record = Record("rdma", hosts=request.hosts, path=request.path, gaps=[*map(str, gaps)])
    return Plan(title, record, lambda so_far: commands.stages(waves, so_far), ("ib_write_bw", "ib_send_lat"), notes)
