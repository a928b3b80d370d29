"""Reads the nodes of a cluster, to compare them or to list the healthy ones by switch."""

import os
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from msgspec import structs
from rich.console import RenderableType

from nodetriage.base.errors import UsageError
from nodetriage.base.language import tr, translatable
from nodetriage.collect.live import DEFAULT_DEADLINE
from nodetriage.engine.workbench import examine
from nodetriage.fixtures import examples
from nodetriage.fleet import switches
from nodetriage.fleet.hostfile import arrange, routes_found
from nodetriage.fleet.judge import SECONDS_BESIDES_READING, judge, named_by_host, sources_in
from nodetriage.fleet.member import Member, summarise
from nodetriage.fleet.survey import Survey, survey
from nodetriage.inputs.hosts import chosen, folded, lines_of
from nodetriage.render.fleet import fleet_text, headline, origins
from nodetriage.tui.look import badge, labelled, plain
from nodetriage.tui.pictures.fleet import outlier_rows
from nodetriage.tui.tasks import given, pages
from nodetriage.tui.tasks.desk import Desk
from nodetriage.tui.tasks.sheet import NO, YES, Field, File, Outcome, Page, Sheet, Tell, Values

_HOSTS, _EXAMPLE, _RECORDINGS = translatable("hosts"), translatable("example"), translatable("recordings")
_MOST_SHOWN = 500
_ABOUT_THE_LIST = translatable(
    "This checks every node, and lists the healthy ones so that those on one switch are neighbours. "
    "The first is the master. Nothing on the nodes is changed."
)
_ABOUT_COMPARING = translatable(
    "This checks every node, and shows where one differs from the others in its drivers, firmware or settings. "
    "Nothing on the nodes is changed."
)
_ORDER_FIELDS = (
    Field(
        "switches",
        translatable("Switches"),
        translatable("Slurm's topology.conf, or lines such as `node[01-08] leaf1`. Leave it empty to use LLDP."),
    ),
    Field(
        "master",
        translatable("Master"),
        translatable("The node that comes first. By default it is the first healthy one."),
    ),
    Field("slots", translatable("Slots"), translatable("A number adds slots=N to each line, for mpirun.")),
    Field(
        "warnings",
        translatable("Warnings"),
        translatable("Whether to keep the nodes whose verdict is warning."),
        choices=(NO, YES),
    ),
)


def hosts_in(typed: str) -> list[str]:
    """A host file, or names and node sets."""
    path = os.path.expanduser(typed)
    is_file = os.path.isfile(path) or typed.startswith(("/", ".", "~"))
    return chosen([], [Path(path)]) if is_file else chosen([typed], [])


def _source_fields(desk: Desk) -> list[Field]:
    sources = [_HOSTS] * bool(desk.live) + [_EXAMPLE] * desk.is_bundled + [_RECORDINGS]
    hints = {
        _HOSTS: (
            translatable("Hosts"),
            translatable("Such as node[01-64], or a file of them. Each needs nodetriage, and ssh without a password."),
        ),
        _RECORDINGS: (
            translatable("Folder"),
            translatable("A folder with a recording of each node, or the recordings themselves."),
        ),
    }

    def is_from(source: str) -> Callable[[Values], bool]:
        return lambda values: values["from"] == source

    return [
        Field("from", translatable("Nodes from"), translatable("Where the nodes are read from."), choices=sources),
        *(Field(source, label, hint, when=is_from(source)) for source, (label, hint) in hints.items()),
    ]


def _members(desk: Desk, source: str, typed: str, tell: Tell) -> list[Member]:
    profile = desk.settings.profile

    def progress(_doing: str, done: int, total: int) -> None:
        tell(tr("Judged {done} of {total} nodes.", done=done, total=total))

    def asked(_doing: str, done: int, total: int) -> None:
        tell(tr("Asked {done} of {total} hosts.", done=done, total=total))

    if source == _EXAMPLE:
        return [summarise(examine(each, profile=profile), name, name) for name, each in examples.cluster().items()]
    if not typed:
        raise UsageError(tr("Name the nodes first."))
    if source == _RECORDINGS:
        return named_by_host(judge(sources_in(given.paths(typed)), profile, progress))
    from nodetriage.fleet.gather import Errand, gather
    from nodetriage.fleet.ssh import Connection

    names, deadline = hosts_in(typed), desk.live.deadline if desk.live else DEFAULT_DEADLINE
    errand = Errand(Connection(deadline + SECONDS_BESIDES_READING), ["nodetriage"], ["--deadline", f"{deadline:g}"])
    with tempfile.TemporaryDirectory(prefix="nodetriage-fleet-") as folder:
        files = gather(names, errand, Path(folder), asked)
        by_file = dict(zip(files, names, strict=True))
        return [structs.replace(each, name=by_file[each.source]) for each in judge(files, profile, progress)]


def _surveyor(desk: Desk) -> Callable[[Values, Tell], Survey]:
    """Return a function that reads the nodes only once per open form, so that its other fields are quick to try."""
    read: dict[tuple[str, str], Survey] = {}

    def surveyed(values: Values, tell: Tell) -> Survey:
        asked = values["from"], values.get(values["from"], "")
        if asked not in read:
            read[asked] = survey(_members(desk, *asked, tell), desk.settings.profile)
            for other in ("cluster.hostfile", "cluster.compare"):
                desk.typed.setdefault(other, {}).update({"from": asked[0], asked[0]: asked[1]})
        return read[asked]

    return surveyed


def _routes(values: Values, nodes: Survey) -> tuple[switches.Routes, str]:
    if typed := values["switches"]:
        path = Path(os.path.expanduser(typed))
        is_slurms = any("=" in line for _, line in lines_of(path))
        return (switches.from_slurm if is_slurms else switches.from_map)(path), typed
    if values.get("from") == _EXAMPLE:
        return {name: (switch,) for name, _, switch in examples.CLUSTER}, tr("the example's map")
    return routes_found(nodes, may_read_here=values.get("from") == _HOSTS)


def _listed(values: Values, nodes: Survey, saved: Callable[[Path], None] | None = None) -> Page:
    slots = values["slots"]
    if slots and not (slots.isascii() and slots.isdecimal() and slots.strip("0")):
        raise UsageError(tr("Slots must be a number above 0."))
    routes, origin = _routes(values, nodes)
    names, notes = arrange(nodes, routes, origin, values["master"] or None, values["warnings"] == YES)
    if not names:
        return Page(pages.notes(notes[:-1], "warning"), Outcome(notes[-1], "critical"))
    lines = {name: f"{name} slots={slots}" if slots else name for name in names}
    above = {each.name: " > ".join(switches.route_of(each, routes)) for each in nodes.members}
    table = labelled([(lines[name], plain(above[name], "muted")) for name in names[:_MOST_SHOWN]])
    rest = [tr("Only the first {number} hosts are shown. The file has them all.", number=_MOST_SHOWN)] * (
        len(names) > _MOST_SHOWN
    )
    outcome = Outcome(
        tr(
            "{number} of {total} nodes are listed, and {master} is the master.",
            number=len(names),
            total=len(nodes.members),
            master=names[0],
        )
    )
    file = File("hostfile.txt", "".join(f"{line}\n" for line in lines.values()), saved)
    return Page([*pages.notes([*notes, *rest]), table], outcome, file)


def hostfile(desk: Desk) -> Sheet:
    surveyed = _surveyor(desk)

    def offer_to_load_tests(path: Path) -> None:
        desk.typed.setdefault("load.sheet", {})["hosts"] = str(path)

    def work(values: Values, tell: Tell) -> Page:
        return _listed(values, surveyed(values, tell), offer_to_load_tests)

    return Sheet(tr("A host file, sorted by switch"), [*_source_fields(desk), *_ORDER_FIELDS], work, _ABOUT_THE_LIST)


def hostfile_of(nodes: Survey) -> Sheet:
    """Return the host file task for the fleet screen, which has already read the nodes."""
    return Sheet(tr("A host file, sorted by switch"), _ORDER_FIELDS, lambda values, _: _listed(values, nodes))


def _compared(nodes: Survey) -> Iterator[RenderableType]:
    yield from pages.notes([origins(nodes)], "muted")
    for same in nodes.results[:_MOST_SHOWN]:
        first = same[0]
        yield badge(tr(first.verdict).upper(), first.verdict) + plain(
            f" {folded(each.name for each in same)}", "heading"
        )
        yield from pages.notes([first.headline, *(fault.advice for fault in first.faults[:1])])
    for domain in (each for each in nodes.domains if each.verdict != "ok"):
        yield badge(tr(domain.verdict).upper(), domain.verdict) + plain(f" {domain.name}: {folded(domain.nodes)}")
    for spot, _ in outlier_rows(nodes)[:_MOST_SHOWN]:
        yield from (labelled([(label, plain(text)) for label, text in spot.rows]), pages.GAP)
    if not nodes.differences:
        yield plain(tr("No difference was found among the similar nodes that could be read."))


def compare(desk: Desk) -> Sheet:
    surveyed = _surveyor(desk)

    def work(values: Values, tell: Tell) -> Page:
        nodes = surveyed(values, tell)
        return Page(
            list(_compared(nodes)), Outcome(headline(nodes), nodes.verdict), File("cluster.txt", fleet_text(nodes))
        )

    return Sheet(tr("Compare the nodes of a cluster"), _source_fields(desk), work, _ABOUT_COMPARING)
