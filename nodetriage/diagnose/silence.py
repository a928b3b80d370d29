"""Applies a profile's silences. A silenced finding stays in the report, as `info`."""

from collections.abc import Sequence
from datetime import date
from fnmatch import fnmatchcase

from msgspec import structs

from nodetriage.base.language import tr
from nodetriage.base.patterns import lazy
from nodetriage.base.text import one_line, series
from nodetriage.diagnose.finding import Finding
from nodetriage.facts.node import Node
from nodetriage.knowledge.profile import HostSilence, Silence

_PAIR = lazy(r"([GN]PU[^-,]+)-([GN]PU[^-,]+)")


def silenced(finding: Finding, node: Node, today: date, compares_nodes: bool = False) -> Finding:
    if not finding.is_fault:
        return finding
    # A finding from a comparison of nodes does not belong to the node that the probe ran on.
    hosts = _hosts(finding, None if compares_nodes and node.peers else node)
    own = [each for each in node.profile.silences if each.code == finding.code and _holds_on(each, hosts)]
    if not (silence := _covering(finding, own)):
        return finding
    reason = one_line(silence.reason)
    if silence.until < today:
        return structs.replace(
            finding,
            explanation=tr(
                "Its silence ({reason}) ended on {until}. {explanation}",
                reason=reason,
                until=silence.until,
                explanation=finding.explanation,
            ),
        )
    return structs.replace(
        finding,
        severity="info",
        drain=False,
        fix=None,
        title=tr("Silenced until {until} ({reason}): {title}", until=silence.until, reason=reason, title=finding.title),
        silenced=True,
    )


def _covering(finding: Finding, silences: list[Silence]) -> Silence | None:
    """Return the silence that decides how long the finding is silent.

    A silence for one device must not hide a fault of another.
    """

    def longest(names: Sequence[str]) -> Silence | None:
        fitting = (each for each in silences if any(fnmatchcase(name, each.component) for name in names))
        return max(fitting, key=lambda each: each.until, default=None)

    found = [longest(_names(finding))]
    for_each_device = list(filter(None, (longest([device]) for device in finding.devices)))
    if len(for_each_device) == len(finding.devices):
        found.append(min(for_each_device, key=lambda each: each.until, default=None))
    return max(filter(None, found), key=lambda each: each.until, default=None)


def _names(finding: Finding) -> list[str]:
    """Return the names that a silence can match. A fault between two devices belongs to both."""
    pair = _PAIR.fullmatch(finding.component)
    return [finding.component, *(pair.groups() if pair else ())]


def _hosts(finding: Finding, node: Node | None) -> Sequence[str]:
    own = node and _host(node)
    return finding.hosts or ([own] if own else [])


def _host(node: Node) -> str | None:
    return node.host.name or node.kubernetes.host or node.name


def _holds_on(silence: Silence, hosts: Sequence[str]) -> bool:
    """Whether the silence applies to all of these hosts. A silence for named hosts never applies to an unknown host."""
    return not isinstance(silence, HostSilence) or (bool(hosts) and all(_is_named(each, silence) for each in hosts))


def _is_named(host: str, silence: HostSilence) -> bool:
    """Whether the silence names this host, with or without its domain."""
    host = host.lower()
    names = {host} if host.replace(".", "").isdigit() else {host, host.partition(".")[0]}
    return (
        not silence.hosts.isdisjoint(names)
        or any(each.startswith(f"{host}.") for each in silence.hosts)
        or any(fnmatchcase(name, pattern) for name in names for pattern in silence.patterns)
    )


def unused(findings: Sequence[Finding], nodes: Sequence[Node], today: date) -> list[str]:
    """Describe the silences that match nothing. A profile serves a whole site, so skip those for other hosts."""
    said = (_why_unused(silence, findings, nodes, today) for silence in nodes[0].profile.silences)
    return [one_line(sentence) for sentence in dict.fromkeys(said) if sentence]


def _why_unused(silence: Silence, findings: Sequence[Finding], nodes: Sequence[Node], today: date) -> str | None:
    code, component = silence.code, silence.component
    alike = [each for each in findings if each.code == code]
    on_its_hosts = [
        each
        for each in alike
        if any(_holds_on(silence, _hosts(each, node)) for node in nodes if each.node in (None, node.name))
    ]
    for each in on_its_hosts:
        if any(fnmatchcase(name, component) for name in _names(each)):
            return None
        if any(fnmatchcase(device, component) for device in each.devices):
            if each.is_fault and not _covering(each, [one for one in nodes[0].profile.silences if one.code == code]):
                return tr(
                    "The silence of {code} on {component} covers only a part of the finding on {other_component}.",
                    code=code,
                    component=component,
                    other_component=each.component,
                )
            return None
    if on_its_hosts:
        found = series(dict.fromkeys(each.component for each in on_its_hosts), 4)
        return tr(
            "The silence of {code} on {component} matches no finding. That code was found on {found}.",
            code=code,
            component=component,
            found=found,
        )
    hosts = list(filter(None, map(_host, nodes)))
    if isinstance(silence, HostSilence) and not any(_is_named(host, silence) for host in hosts):
        is_nameless = not hosts and any(not each.hosts for each in alike)
        return (
            tr("The silence of {code} is for certain hosts, and the input names no host.", code=code)
            if is_nameless
            else None
        )
    if silence.until < today:
        return tr("The silence of {code} ended on {until}, and matches no finding.", code=code, until=silence.until)
    if component == "*":
        return tr("The silence of {code} matches no finding.", code=code)
    return tr("The silence of {code} on {component} matches no finding.", code=code, component=component)
