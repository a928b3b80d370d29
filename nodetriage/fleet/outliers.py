"""Finds where similar nodes differ. The `nodes.compare` probe decides which differences are faults."""

from collections.abc import Iterator, Sequence

from msgspec import Struct

from nodetriage.base.language import tr
from nodetriage.diagnose.finding import Code, Severity
from nodetriage.fleet.member import Fault, Member
from nodetriage.fleet.traits import RDMA_MTU, TLS, names_in, trait_in_words, value_of
from nodetriage.knowledge.profile import Profile
from nodetriage.probes.host import compare, pace

_MUST_AGREE = {RDMA_MTU: compare.MTU, TLS: compare.TLS}


class Share(Struct, frozen=True):
    value: str
    nodes: list[str]
    fault: Fault | None = None  # what having this value means for those nodes


class Difference(Struct, frozen=True):
    trait: str
    hardware: str
    usual: Share | None  # the value of over half the nodes; without one, no node is an outlier
    others: list[Share]
    severity: Severity
    advice: str

    @property
    def kind(self) -> str:
        if self.usual:
            return "outlier"
        return "tie" if len(self.others[0].nodes) == len(self.others[1].nodes) else "no majority"


def differences(hardware: str, group: Sequence[Member]) -> Iterator[Difference]:
    """Yield the traits that differ. A node on which a trait was not read is ignored for that trait."""
    for trait in names_in(member.traits for member in group):
        nodes: dict[str, list[str]] = {}
        for member in group:
            if (value := value_of(member.traits, trait)) is not None:
                nodes.setdefault(value, []).append(member.name)
        known = sum(map(len, nodes.values()))
        is_per_node = trait.startswith("variable ") and len(nodes) == known >= compare.MAJORITY_FROM
        if len(nodes) < 2 or is_per_node:
            continue
        shares = [Share(*each) for each in sorted(nodes.items(), key=lambda each: (-len(each[1]), each[0]))]
        usual = shares.pop(0) if 2 * len(shares[0].nodes) > known else None
        if usual:
            shares = [Share(each.value, each.nodes, _fault(trait, each.value, usual.value)) for each in shares]
        code = _MUST_AGREE.get(trait) or (compare.WEAKER if any(each.fault for each in shares) else compare.VERSIONS)
        yield Difference(trait, hardware, usual, shares, code.severity, tr(code.advice))


def paces(hardware: str, group: Sequence[Member], profile: Profile) -> Iterator[Difference]:
    """Yield differences under load. Such readings never agree exactly, so only those beyond a margin count."""
    loaded = {member.name: member.pace for member in group if member.pace}
    by_trait: dict[str, dict[str, list[pace.Outlier]]] = {}
    for each in pace.outliers(loaded, profile):
        by_trait.setdefault(each.trait, {}).setdefault(each.own, []).append(each)
    for trait, by_value in by_trait.items():
        first = next(iter(by_value.values()))[0]
        code, odd = first.code, {each.node for alike in by_value.values() for each in alike}
        shares = [
            Share(value, [each.node for each in alike], _of(code, alike[0].title) if code.severity != "info" else None)
            for value, alike in by_value.items()
        ]
        usual = Share(tr("about {usual}", usual=first.usual), [name for name in loaded if name not in odd])
        yield Difference(trait, hardware, usual, shares, code.severity, tr(code.advice))


def _fault(trait: str, value: str, usual: str) -> Fault | None:
    if trait in compare.AMOUNTS and float(value) < float(usual):
        return _of(
            compare.WEAKER,
            tr(
                "It has {value} {trait}, while most similar nodes have {usual}",
                value=value,
                trait=trait_in_words(trait),
                usual=usual,
            ),
        )
    if trait in _MUST_AGREE:
        return _of(
            _MUST_AGREE[trait],
            tr(
                "Its {trait} is {value}, while most similar nodes have {usual}",
                trait=trait_in_words(trait),
                value=value,
                usual=usual,
            ),
        )
    return None


def _of(code: Code, title: str) -> Fault:
    return Fault.of(code.finding("node", title, []))


def shared_addresses(group: Sequence[Member]) -> dict[str, Fault]:
    """Return faults for shared addresses, by node. Two recordings with one host name or serial are not two nodes."""
    owners: dict[str, list[Member]] = {}
    for member in (member for member in group if member.host):
        for address in member.addresses:
            owners.setdefault(address, []).append(member)
    faults: dict[str, Fault] = {}
    for address, sharing in owners.items():
        if len({each.host for each in sharing}) > 1 and len({each.serial or each.host for each in sharing}) > 1:
            fault = _of(compare.SAME_ADDRESS, tr("These nodes have the same fabric address {address}", address=address))
            faults = {member.name: fault for member in sharing} | faults
    return faults
