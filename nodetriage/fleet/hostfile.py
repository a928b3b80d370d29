"""Chooses the nodes of a host file, and says which were left out and what the order is based on."""

from contextlib import suppress

from nodetriage.base.errors import UsageError
from nodetriage.base.language import tr
from nodetriage.base.text import count
from nodetriage.fleet import switches
from nodetriage.fleet.member import Member
from nodetriage.fleet.survey import Survey
from nodetriage.fleet.traits import trait_in_words
from nodetriage.inputs.hosts import folded, is_host


def routes_found(survey: Survey, may_read_here: bool) -> tuple[switches.Routes, str]:
    """Return the switches from LLDP, or from this machine's topology.conf if that covers more of the nodes."""
    found = [(switches.from_lldp(survey.members), "LLDP")]
    if may_read_here and (path := switches.slurm_topology_here()):
        with suppress(UsageError):  # a site without a topology plugin may keep an empty one
            found.append((switches.from_slurm(path), str(path)))
    return max(found, key=lambda each: sum(bool(switches.route_of(member, each[0])) for member in survey.members))


def arrange(
    survey: Survey, routes: switches.Routes, origin: str, master: str | None, allow_warnings: bool
) -> tuple[list[str], list[str]]:
    """Return the hosts in order, and notes for the user. Return no hosts if none is healthy, or the master is not."""

    def is_healthy(member: Member) -> bool:
        return member.verdict == "ok" or (allow_warnings and member.verdict == "warning" and not member.drain)

    notes = [
        tr(
            "Left out, {verdict}: {folded}: {headline}",
            verdict=tr(same[0].verdict),
            folded=folded(member.name for member in same),
            headline=same[0].headline,
        )
        for same in survey.results
        if not is_healthy(same[0])
    ]
    healthy = [member for member in survey.members if is_healthy(member)]
    if odd := [member.name for member in healthy if not is_host(member.name)]:
        notes.append(tr("Left out, as these are not host names: {folded}", folded=folded(odd)))
    healthy = [member for member in healthy if is_host(member.name)]
    first = _called(master, survey) if master else next(iter(healthy), None)
    if first is None or first not in healthy:
        return [], [
            *notes,
            tr("Nothing was written: the master {master} is not healthy.", master=master)
            if first
            else tr("Nothing was written: no node is healthy."),
        ]
    ordered = switches.in_order(healthy, first, routes)
    notes += [
        tr(
            "Warning: the {trait} differs among these nodes; `fleet compare` or `fleet check` shows where.",
            trait=trait_in_words(each.trait),
        )
        for each in survey.differences
        if each.severity != "info" and not each.usual
    ]
    if len(kinds := [kind for kind, names in survey.groups if {each.name for each in healthy} & set(names)]) > 1:
        notes.append(tr("Warning: the list mixes hardware: {kinds}.", kinds="; ".join(kinds)))
    return [member.name for member in ordered], [*notes, *_about_order(ordered, routes, origin)]


def _called(name: str, survey: Survey) -> Member:
    exact = [member for member in survey.members if member.name == name]
    if found := exact or [member for member in survey.members if name in switches.names_for(member)]:
        return found[0]
    raise UsageError(tr("--master {name} is not one of the nodes", name=name))


def _about_order(ordered: list[Member], routes: switches.Routes, origin: str) -> list[str]:
    placed = {member.name: switches.route_of(member, routes) for member in ordered}
    start = tr("{hosts}, master {name}", hosts=count(len(ordered), "host"), name=ordered[0].name)
    if not any(placed.values()):
        why = (
            tr("{origin} names none of them", origin=origin)
            if routes
            else tr("no LLDP neighbour was recorded on their rails")
        )
        return [
            tr(
                "{start}, in the given order. No switch is known: {why}. Give --topology or --map.",
                start=start,
                why=why,
            )
        ]
    number = count(len(set(filter(None, placed.values()))), "switch", "switches")
    unplaced = [name for name, route in placed.items() if not route]
    return [tr("{start}, ordered by {switches} from {origin}.", start=start, switches=number, origin=origin)] + [
        tr("No switch is known for {folded}.", folded=folded(unplaced))
    ] * bool(unplaced)
