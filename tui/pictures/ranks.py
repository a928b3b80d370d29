"""A job's hosts by their local ranks. Similar ranks share a letter and similar hosts a row, so any job fits."""

from collections.abc import Iterator, Sequence
from string import ascii_lowercase

from msgspec import Struct
from rich.cells import cell_len

from nodetriage.base.language import tr, translatable
from nodetriage.base.text import count, natural_order, one_line
from nodetriage.diagnose.finding import Finding
from nodetriage.facts.ranks import Rank
from nodetriage.facts.sections import RankTable
from nodetriage.render.blame import host_set, rank_set
from nodetriage.tui.pictures.model import Cell, Line, Picture, Row, Scene, Spot, View, known, width_of
from nodetriage.tui.pictures.rank_states import Paces, facts_of, paces_of, quotes_of, state_of, table_of, title_of
from nodetriage.tui.pictures.table import cut, table

_BLAMED, _OTHER, _UNHEARD = "!", "+", "?"
_LETTERS = ascii_lowercase[:4]  # more would push the hosts off a small screen
_WIDEST, _WITHOUT_A_HOST = 16, 8  # ranks per row
_NO_HOST = translatable("(host not known)")


class _Host(Struct):
    name: str | None
    slots: dict[int, Rank]  # by local rank


class _Job(Struct):
    table: RankTable
    findings: list[Finding]  # the findings that blame a rank or a host
    blamed: set[int]
    paces: Paces
    marks: dict[int, str] = {}  # by rank
    states: dict[int, str] = {}

    def against(self, ranks: Sequence[Rank]) -> list[Finding]:
        numbers = {rank.number for rank in ranks} & self.blamed
        return [finding for finding in self.findings if not numbers.isdisjoint(finding.ranks)]


def _draw(scene: Scene) -> Picture:
    findings = [each for each in scene.report.findings if each.ranks or (each.hosts and each.is_fault)]
    blamed = {number for finding in findings for number in finding.ranks}
    job = _Job(table_of(scene.report), findings, blamed, paces_of(scene.report))
    job.states = {number: state_of(rank, job.table, job.paces) for number, rank in job.table.ranks.items()}
    legend = table(("", "", "", ""), list(_kinds(job)), scene.width, gap=1)
    grid = _grid(job, scene.width)
    return Picture([*legend.lines, *[[Cell("")]] * scene.is_wide, grid.heading or [], *grid.lines])


def _kinds(job: _Job) -> Iterator[tuple[Spot, list[str | Cell]]]:
    """Yield a legend line for the culprits and for each set of similar ranks, and give each rank its mark."""
    alike: dict[str, list[Rank]] = {}
    for number, rank in sorted(job.table.ranks.items()):
        if number not in job.blamed:
            alike.setdefault(job.states[number], []).append(rank)
    largest = sorted(alike.values(), key=len, reverse=True)
    kinds = {_BLAMED: [job.table.ranks[number] for number in sorted(job.blamed) if number in job.table.ranks]}
    kinds |= dict(zip(_LETTERS, largest, strict=False))
    kinds[_OTHER] = sorted((rank for ranks in largest[len(_LETTERS) :] for rank in ranks), key=lambda r: r.number)
    for mark, ranks in kinds.items():
        job.marks |= dict.fromkeys((rank.number for rank in ranks), mark)
        if ranks:
            spot, states = _spot(f"kind {mark}", ranks, job), {job.states[rank.number] for rank in ranks}
            words = states.pop() if len(states) == 1 else tr("in {number} different states", number=len(states))
            yield (
                spot,
                _legend(mark, [rank.number for rank in ranks], tr("TO BLAME: ") * (mark == _BLAMED) + words, spot),
            )
    yield from _unheard(job)


def _unheard(job: _Job) -> Iterator[tuple[Spot, list[str | Cell]]]:
    absent = sorted(job.blamed - job.table.ranks.keys())
    rest = [number for number in range(job.table.size or 0) if number not in job.marks and number not in job.blamed]
    for mark, numbers in ((_BLAMED, absent), (_UNHEARD, rest)):
        if numbers:
            findings = [each for each in job.findings if not set(numbers).isdisjoint(each.ranks)]
            rows = [
                (tr("Ranks"), rank_set(numbers, 40)),
                (tr("State"), tr("No log, dump or stack of these ranks was given.")),
            ]
            spot = Spot(
                f"unheard {mark}", tr("{ranks} not heard from", ranks=count(len(numbers), "rank")), rows, findings
            )
            yield spot, _legend(mark, numbers, tr("TO BLAME: ") * (mark == _BLAMED) + tr("not heard from"), spot)


def _legend(mark: str, numbers: list[int], words: str, spot: Spot) -> list[str | Cell]:
    tone = _tone(mark, spot)
    return [Cell(mark, tone or "heading"), count(len(numbers), "rank"), _short(numbers), Cell(words, tone)]


def _tone(mark: str, spot: Spot) -> str | None:
    return (spot.tone or "info") if mark == _BLAMED else "unknown" if mark == _UNHEARD else None


def _short(numbers: list[int]) -> str:
    words = rank_set(numbers, 4 if numbers[-1] < 100 else 2)
    rest = words.lstrip("0123456789,-")
    return words.removesuffix(rest) + "…" * bool(rest)


def _hosts(ranks: RankTable) -> Iterator[_Host]:
    """Yield the hosts' rows. A host with very many ranks takes several."""
    by_host: dict[str | int, list[Rank]] = {}
    for number, rank in sorted(ranks.ranks.items()):
        by_host.setdefault(rank.host or number // _WITHOUT_A_HOST, []).append(rank)
    for name, own in by_host.items():
        if isinstance(name, int):
            yield _Host(None, {rank.number % _WITHOUT_A_HOST: rank for rank in own})
            continue
        for places in ([rank.local_rank for rank in own], [rank.device for rank in own]):
            slots = {at: rank for at, rank in zip(places, own, strict=True) if at is not None and 0 <= at < _WIDEST}
            if len(slots) == len(own):
                yield _Host(name, slots)
                break
        else:
            yield from (_Host(name, dict(enumerate(own[at : at + _WIDEST]))) for at in range(0, len(own), _WIDEST))


def _grid(job: _Job, width: int) -> Picture:
    """Draw the hosts: those to blame first, and then the rarest patterns."""
    at_fault = {host for finding in job.findings for host in finding.hosts}
    alike: dict[tuple[bool, bool, frozenset[tuple[int, str]]], list[_Host]] = {}
    for host in _hosts(job.table):
        pattern = frozenset((at, job.marks[rank.number]) for at, rank in host.slots.items())
        is_blamed = host.name in at_fault or any(mark == _BLAMED for _, mark in pattern)
        alike.setdefault((is_blamed, host.name is None, pattern), []).append(host)
    columns = 1 + max(at for _, _, pattern in alike for at, _ in pattern)
    step = 2 if columns <= 10 else 3 if width >= 100 else 2
    rows = [
        _row(alike[key], key[0], job, range(columns), step)
        for key in sorted(alike, key=lambda key: (not key[0], len(alike[key])))
    ]
    numbers = "".join(f"{at if step > 2 else at % 10:<{step}}" for at in range(columns))
    room = min(max(cell_len(name.text) for name, _, _ in rows), max(12, width - len(numbers) - 24))

    def line(name: Cell, cells: Line, note: Cell) -> Line:
        first = cut([name], room)
        return cut([*first, Cell(" " * (room + 2 - width_of(first))), *cells, Cell(" "), note], width)

    heading = line(Cell(tr("host"), "heading"), [Cell(numbers, "heading")], Cell(tr("ranks"), "heading"))
    return Picture([line(*row) for row in rows], heading)


def _row(hosts: list[_Host], is_blamed: bool, job: _Job, columns: range, step: int) -> tuple[Cell, Line, Cell]:
    names = sorted({host.name for host in hosts if host.name}, key=natural_order)
    ranks = sorted((rank for host in hosts for rank in host.slots.values()), key=lambda rank: rank.number)
    key, label = f"hosts {ranks[0].number}", host_set(names) or tr(_NO_HOST)
    findings = [each for each in job.findings if not set(names).isdisjoint(each.hosts)] if is_blamed else []
    whole = Spot(key, label, _summary(ranks, job), findings, ranks=[rank.number for rank in ranks])
    cells: Line = []
    for at in columns:
        if at in hosts[0].slots:
            spot, mark = (
                _spot(f"{key} {at}", [host.slots[at] for host in hosts], job),
                job.marks[hosts[0].slots[at].number],
            )
            cells += [Cell(mark, _tone(mark, spot), spot), Cell(" " * (step - 1))]
        else:
            cells.append(Cell(".".ljust(step), "muted"))
    culprits = [rank.number for rank in ranks if rank.number in job.blamed]
    tone = (whole.tone or "info") if is_blamed else None
    if culprits:
        note = tr("{ranks} to blame", ranks=_short(culprits))
    else:
        note = tr("host to blame") if is_blamed else _short([rank.number for rank in ranks])
    note = tr("{number} hosts: ", number=len(names)) * (len(names) > 1) + note
    return Cell(label + "!" * bool(findings), tone, whole), cells, Cell(note, tone or "muted")


def _spot(key: str, ranks: list[Rank], job: _Job) -> Spot:
    first, numbers = ranks[0], [rank.number for rank in ranks]
    if len(ranks) == 1:
        return Spot(
            key,
            title_of(first),
            facts_of(first, job.table, job.paces),
            job.against(ranks),
            quotes_of(first),
            ranks=numbers,
        )
    return Spot(
        key, count(len(ranks), "rank"), _summary(ranks, job), job.against(ranks), quotes_of(first), ranks=numbers
    )


def _summary(ranks: list[Rank], job: _Job) -> list[Row]:
    alike: dict[str, list[int]] = {}
    for rank in ranks:
        alike.setdefault(job.states[rank.number], []).append(rank.number)
    states = [f"{rank_set(numbers, 4)}: " * (len(alike) > 1) + one_line(words) for words, numbers in alike.items()]
    return known(
        (tr("Ranks"), rank_set(rank.number for rank in ranks)),
        (tr("Hosts"), host_set(tuple(rank.host for rank in ranks if rank.host))),
        (
            tr("State"),
            "\n".join([*states[:8], *[tr("and {number} other states", number=len(states) - 8)] * (len(states) > 8)]),
        ),
    )


VIEW = View(
    translatable("Ranks"),
    lambda scene: len(table_of(scene.report).ranks) > 1,
    _draw,
    ("run.ranks", "run.speed"),
    share=0.6,
)
