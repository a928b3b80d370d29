"""NVLink domains of several nodes, such as an NVL72 rack: which nodes form each, and a verdict for the whole."""

from collections.abc import Iterator, Sequence

from msgspec import Struct

from nodetriage.base.language import tr
from nodetriage.base.text import series
from nodetriage.diagnose.report import Verdict
from nodetriage.fleet.member import Member, worst
from nodetriage.fleet.seat import Seat


class Domain(Struct, frozen=True):
    name: str  # the cluster's UUID and the clique's id
    nodes: list[str]
    verdict: Verdict
    gpus: int
    usable_gpus: int  # on nodes that are ok, or have a warning that asks for no drain
    listed: int | None  # how many nodes IMEX lists, if it was read
    problems: list[str]


def domains(members: Sequence[Member]) -> list[Domain]:
    seated = [(member, member.seat) for member in members if member.seat]
    homes = {address: seat.clique for _, seat in seated if seat.clique for address in seat.imex_nodes}
    groups: dict[str, list[tuple[Member, Seat]]] = {}
    for member, seat in seated:
        # GPUs that have not registered report no clique, but their peers' IMEX still lists the node.
        if clique := seat.clique or homes.get(seat.imex_address or ""):
            groups.setdefault(clique, []).append((member, seat))
    return [_judged(name, group) for name, group in groups.items()]


def _judged(name: str, group: list[tuple[Member, Seat]]) -> Domain:
    shared = list(_shared_problems(group))
    unwell = [f"{member.name}: {member.headline}" for member, _ in group if member.verdict != "ok"]
    usable = [seat for member, seat in group if member.verdict in ("ok", "warning") and not member.drain]
    verdicts: list[Verdict] = [member.verdict for member, _ in group]
    return Domain(
        name,
        [member.name for member, _ in group],
        worst([*verdicts, "warning"] if shared else verdicts),
        sum(seat.gpus for _, seat in group),
        sum(seat.gpus for seat in usable),
        len({address for _, seat in group for address in seat.imex_nodes}) or None,
        [*unwell, *shared],
    )


def _shared_problems(group: list[tuple[Member, Seat]]) -> Iterator[str]:
    """Yield the domain's problems that belong to no node that was read, and so appear in no node's verdict."""
    told = {seat.imex_address for member, seat in group if member.verdict != "ok"}
    if absent := sorted({address for _, seat in group for address in seat.imex_down} - told):
        yield tr("IMEX is not ready on {absent}", absent=series(absent, 4))
    if any(seat.imex_split for _, seat in group) and not any(
        fault.code.startswith("imex-") for member, _ in group for fault in member.faults
    ):
        yield tr("Some IMEX daemons are not connected to the others")
    if len(drivers := sorted({seat.driver for _, seat in group if seat.driver})) > 1:
        yield tr(
            "The nodes run different drivers ({drivers}), whose IMEX daemons may refuse each other",
            drivers=series(drivers),
        )
