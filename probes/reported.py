"""Reports the lines that match the catalogue: one finding per code, and the most informative unexplained error."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from msgspec import structs

from nodetriage.base.language import ENGLISH, current, in_sense, speaking, tr
from nodetriage.base.text import count, one_line, series, shape
from nodetriage.diagnose.finding import Code, Finding, command_in
from nodetriage.diagnose.probe import Result, Unreadable
from nodetriage.facts.node import Node
from nodetriage.facts.runs import Sighting
from nodetriage.facts.vendors import accelerator
from nodetriage.knowledge import resources
from nodetriage.knowledge.catalogue import error_code
from nodetriage.knowledge.reports import SHOWN, reports_of
from nodetriage.knowledge.signature import LEFTOVER, Cause, ErrorCode
from nodetriage.probes.logged import gpu_label

FIELD = "field of a log line"  # the sense in which the name of a pattern's group is translated


def as_code(code: ErrorCode) -> Code:
    return Code(**{name: value for name, value in structs.asdict(code).items() if name != "probe"})


def code_called(name: str) -> Code:
    return as_code(error_code(name))


def sightings(node: Node) -> list[Sighting]:
    return [seen for file in node.runs.errors for seen in file]


def _formatted(text: str, seen: Sighting) -> str:
    """Fill in a row's text from the matched fields. `{who}` is the program that printed the line."""
    values = {"who": who(seen)} | {name: each[0] for name, each in seen.fields.items()}
    return text.format_map(defaultdict(str, values))


def filled(text: str, seen: Sighting) -> str:
    """Fill in a row's text, translated if there is a translation."""
    return _formatted(tr(text), seen)


def _title(code: Code, seen: Sighting) -> str:
    """Return the row's title. If it has no translation, put the code's translated summary before it."""
    row = seen.signature.title
    if current() != ENGLISH and tr(row) == row and tr(code.summary) != code.summary:
        return tr("{summary} ({title})", summary=tr(code.summary), title=_formatted(row, seen))
    return filled(row, seen)


def _fact(name: str, found: list[Sighting]) -> str:
    words = name.replace("_", " ")
    return f"{tr(in_sense(FIELD, words))} {series(_values(found, name), 4)}"


def who(seen: Sighting) -> str:
    return tr((seen.emitter or seen.signature).who) or seen.fields.get("_tag", [tr("the program")])[0]


def _values(found: list[Sighting], name: str) -> list[str]:
    return list(dict.fromkeys(value for seen in found for value in seen.fields.get(name, [])))


def _devices(found: list[Sighting], node: Node) -> list[str]:
    """Return the devices under all their names, since another finding may know only one."""
    names = _values(found, "device")
    ports = [port for port in node.rdma_ports if port.bus_id in names or port.device in names]
    gpus = [gpu_label(name, node) for name in names if accelerator(node, name)]
    return list(dict.fromkeys([*names, *gpus, *filter(None, (each for p in ports for each in (p.device, p.bus_id)))]))


def finding_of(code: Code, found: list[Sighting], node: Node) -> Finding:
    """Make one finding from all sightings of a code. The first sighting gives the wording."""
    first, signature = found[0], found[0].signature
    names = dict.fromkeys(name for seen in found for name in seen.fields if not name.startswith("_"))
    facts = [tr("Seen in {lines}", lines=count(sum(seen.count for seen in found), "line"))]
    facts += [_fact(name, found) for name in names]
    with speaking(ENGLISH):  # it is part of the key
        component = _formatted(signature.component, first)
    own = first.fields.get("device" if first.of_the_system else "host", [first.quotes[0].source])[0]
    finding = code.finding(
        component or own,
        _title(code, first),
        [quote for seen in found for quote in seen.quotes],
        detail=tr("{sentence}.", sentence=tr("; ").join(facts)),
        advice=f"{tr(signature.test)} {tr(signature.cure or code.advice)}",
        needs_no_action=code.needs_no_action and not (signature.test or signature.cure),
        devices=_devices(found, node),
    )
    hosts = tuple(sorted(_values(found, "failed_host")))
    suspected = (name for cause in signature.ranked_causes[:1] for name in cause.confirmed_by)
    named = [signature.concerns, first.emitter.concerns if first.emitter else "", *suspected]
    resource = next((name for name in named if name in resources.table().resource), None)
    seen_in = reports_of(signature.title)[:SHOWN]
    command = command_in(f"{signature.test} {signature.cure or code.advice}")
    return structs.replace(
        finding, causes=signature.ranked_causes, command=command, hosts=hosts, resource=resource, seen_in=seen_in
    )


def _is_doubtful(seen: Sighting, node: Node) -> bool:
    """Whether this line alone must not drain a live node, because the device itself is queried there."""
    return seen.signature.live == "doubtful" and node.whole and not node.documents[seen.quotes[0].source].pasted


def _is_open_suspect(seen: Sighting) -> bool:
    return seen.signature.role == "suspect" and not (seen.signature.application_bug or seen.outlived)


def known(node: Node, probe: str) -> Iterator[Finding]:
    """Yield the current faults whose codes belong to this probe, one finding per device."""
    groups: dict[tuple[str, str], list[Sighting]] = {}
    for seen in sightings(node):
        stands = seen.signature.role in ("cause", "symptom", "ending") and not (
            seen.past or seen.survived or _is_doubtful(seen, node)
        )
        if stands and error_code(seen.code).probe == probe:
            groups.setdefault((seen.code, seen.variant), []).append(seen)
    return (finding_of(code_called(code), found, node) for (code, _), found in groups.items())


def unexplained(found: list[Sighting], node: Node, earlier: Sequence[Finding]) -> list[Sighting]:
    """Return the unexplained errors that still apply and that no finding quotes, most informative first."""
    if not found:
        return []
    quoted = {shape(quote.text) for finding in earlier for quote in finding.evidence}
    left = [seen for seen in found if seen.is_leftover or _is_doubtful(seen, node) or _is_open_suspect(seen)]
    at_fault = {shape(quote.text) for finding in earlier if finding.is_fault for quote in finding.evidence}

    def is_quoted(seen: Sighting) -> bool:
        """Whether a finding quotes the line. A notice does not count if the catalogue knows the line as a fault."""
        return shape(seen.quotes[0].text) in (at_fault if seen.signature.code and seen.signature.fatal else quoted)

    left = [seen for seen in left if not (seen.past or seen.survived or is_quoted(seen))]

    def vagueness(seen: Sighting) -> tuple[bool, bool, int, int]:
        role = seen.signature.role
        return (
            role == "wrapper",
            not seen.emitter,
            LEFTOVER.index(role) if seen.is_leftover else -1,
            seen.quotes[0].line,
        )

    return sorted(left, key=vagueness)


def _causes_of_a_like_error(text: str) -> tuple[Cause, ...]:
    """Borrow the causes of a similar known error, as a hint only.

    No finding can support these causes, and a similar harmless line does not excuse the error.
    """
    from nodetriage.knowledge.resemblance import resembling

    row = resembling(text)
    if row is None or row.role != "cause" or row.log == "kernel-log":
        return ()
    known = tr(row.title).format_map(defaultdict(lambda: "..."))
    first = next(iter(row.ranked_causes), Cause(""))
    cure = row.cure or first.cure or error_code(row.code).advice
    return (
        Cause(tr("probably a known error, worded differently: {known}", known=known), check=first.check, cure=cure),
    )


def leftover(name: str, found: list[Sighting], node: Node, *, ended: bool) -> Iterator[Result]:
    """Report the first unexplained error, with who printed it, what it concerns and the next command. Never drains."""
    first, emitter = found[0], found[0].emitter
    concerns = first.signature.concerns or (emitter.concerns if emitter else "application")
    about, text = resources.described(concerns, "about"), first.fields.get("_text", [first.quotes[0].text])[0]
    if first.signature.code:
        finding = finding_of(code_called(first.code if first.is_leftover else name), [first], node)
    else:
        check = (emitter and emitter.test) or resources.described(concerns, "check")
        cure = (emitter and emitter.cure) or resources.described(concerns, "remedy")
        finding = code_called(name).finding(
            first.fields.get("device", first.fields.get("host", [first.quotes[0].source]))[0],
            tr("Unexplained error from {who}: {text}", who=who(first), text=one_line(text, 200)),
            [*first.quotes[:2], *(seen.quotes[0] for seen in found[1:4])],
            detail=tr("It concerns {subject}.", subject=tr(about)),
            advice=tr("Run `{check}`. {cure}", check=check, cure=tr(cure)),
            devices=_devices([first], node),
            variant=concerns * first.of_the_system,
        )
        cause = Cause(resources.described(concerns, "cause"), (concerns,), check=check)
        alike = () if first.of_the_system else _causes_of_a_like_error(text)
        finding = structs.replace(
            finding, command=check, causes=(*alike, *((emitter and emitter.ranked_causes) or (cause,)))
        )
        ended = ended or bool(alike)
    # A library's error may only echo a fault elsewhere. A driver's error is about its own device.
    breaks = (concerns,) * first.of_the_system
    yield structs.replace(
        finding,
        breaks=breaks,
        resource=resources.whole_of(concerns),
        severity=finding.severity if ended else "info",
        drain=False,
    )
    if not ended:
        yield Unreadable(finding.title)
