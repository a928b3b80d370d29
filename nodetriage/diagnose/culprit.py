"""Links the finding that names a job's culprit to the job's other errors and to the faults on the culprit's node."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from msgspec import structs

from nodetriage.base.language import tr, translatable
from nodetriage.diagnose.finding import SEVERITIES, Finding
from nodetriage.facts.document import Quote
from nodetriage.facts.node import Node, job_table

if TYPE_CHECKING:
    from nodetriage.facts.ranks import Rank

PROBE = "run.ranks"
# In a catalogue row's advice, the culprit's host replaces this phrase. A test checks that translations keep one wording
# for it.
ITS_NODE = translatable("that rank's node")
_FOLLOW = {"job.symptom", "job.ending"}
_BETWEEN_RANKS = {"peer", "rdma", "tcp"}


def culprit_in(findings: Sequence[Finding]) -> Finding | None:
    """Return the finding that names the culprit. A straggler counts only if no rank stopped the job."""
    blaming = [each for each in findings if each.probe == PROBE]
    blaming += [each for each in findings if each.probe == "run.speed" and each.suspects]
    named = (each for each in blaming if each.ranks or each.hosts)
    return next((each for each in named if each.is_fault and not each.silenced), None)


class Culprit:
    def __init__(self, finding: Finding, nodes: Sequence[Node]) -> None:
        table = job_table(nodes)
        self.key, self._finding, self._nodes = finding.key, finding, nodes
        self.stops_the_job = "peer" in finding.breaks  # a rank that is only slow explains no error
        self._ranks = [table.ranks[number] for number in finding.ranks if number in table.ranks]
        self._blamed = {_name(host) for host in finding.hosts}
        # RAS knows a host only by its address, and a pod on the host's network has a name of its own.
        self._by_address = {host: host for host in self._blamed}
        self._by_address |= {rank.address: _name(rank.host) for rank in self._ranks if rank.address and rank.host}
        self._hosts = {_name(rank.host) for rank in table.ranks.values() if rank.host} | self._blamed

    def with_symptoms(self, findings: list[Finding]) -> list[Finding]:
        """Group the job's errors under the culprit, which takes the owner, causes and advice of its own error."""
        culprit = self._finding
        if not self.stops_the_job:
            return findings
        own = [each for each in findings if each.key != self.key and self._is_its_error(each)]
        follow = {each.key for each in findings if each.key != self.key and _follows(each)} | {each.key for each in own}
        if error := next((each for each in own if each.is_fault and self._failed_with(each.code)), None):
            culprit = structs.replace(
                culprit,
                severity=min(culprit.severity, error.severity, key=SEVERITIES.index),
                owner=error.owner,
                drain=error.drain,
                advice=error.advice.replace(tr(ITS_NODE), culprit.hosts[0]) if culprit.hosts else error.advice,
                causes=error.causes,
                suspects=tuple(name for name in error.suspects if name != "peer" and not name.startswith("job.")),
            )
        return [
            culprit
            if each is self._finding
            else structs.replace(each, caused_by=self.key)
            if each.key in follow
            else each
            for each in findings
        ]

    def _failed_with(self, code: str) -> bool:
        return any(rank.failure and rank.failure.is_own and rank.failure.code == code for rank in self._ranks)

    def _is_its_error(self, finding: Finding) -> bool:
        """Whether this is the culprit's own error. A finding quotes only its first few lines, so compare codes too."""
        if "job.error" not in finding.breaks and finding.probe != "run.errors":
            return False
        failures = [rank.failure for rank in self._ranks if rank.failure and rank.failure.is_own]
        quotes = [each.quote for each in failures] or self._finding.evidence
        lines = {(quote.source, quote.line) for quote in quotes}
        is_quoted = any((quote.source, quote.line) in lines for quote in finding.evidence)
        return is_quoted or any(finding.code == each.code for each in failures)

    def is_elsewhere(self, fault: Finding) -> bool:
        """Whether the fault is on another host, or on a GPU of the culprit's host that the culprit does not use."""
        if fault.probe.startswith("run.") or "job.error" in fault.breaks:
            return False
        node, host = self._node_of(fault), self._host_of(fault)
        if host is None:
            # Output with no host name is attributed to the culprit's host only if there is no other candidate.
            if fault.node is not None:
                return True
        elif host not in self._blamed and (self._hosts or len(self._nodes) > 1):
            return True
        ranks = [rank for rank in self._ranks if host is None or not rank.host or _name(rank.host) == host]
        return node is not None and bool(ranks) and all(_has_another_gpu(rank, fault, node) for rank in ranks)

    def _node_of(self, fault: Finding) -> Node | None:
        return next((each for each in self._nodes if fault.node == each.name), None)

    def _host_of(self, fault: Finding) -> str | None:
        """Return the fault's host: the node's own name, or else a host of the job that appears in the file's name."""
        node = self._node_of(fault)
        addresses = (
            {each.partition("/")[0] for link in node.interfaces.values() for each in link.addresses or ()}
            if node
            else set()
        )
        if by_address := addresses & self._by_address.keys():
            return self._by_address[min(by_address)]
        if node and node.kubernetes.host:
            return _name(node.kubernetes.host)
        named = {host for quote in fault.evidence[:1] for host in _names_in(quote.source) & self._hosts}
        return named.pop() if len(named) == 1 else None

    def passed_up(self, findings: list[Finding]) -> list[Finding]:
        """Copy the blamed ranks and hosts to each fault that explains the culprit, if they are on its node."""
        by_key = {each.key: each for each in findings}
        key = by_key[self.key].caused_by
        while key:
            fault = by_key[key]
            host = self._host_of(fault)
            hosts = tuple(each for each in self._finding.hosts if host in (None, _name(each)))
            ranks = tuple(rank.number for rank in self._ranks if not (hosts and rank.host) or rank.host in hosts)
            by_key[key] = structs.replace(fault, ranks=ranks, hosts=hosts or fault.hosts)
            key = fault.caused_by
        return list(by_key.values())


def own_lines(findings: Sequence[Finding], nodes: Sequence[Node]) -> list[Quote] | None:
    """Return the culprit's first error line and the evidence for its causes, or None if no rank is blamed."""
    culprit = culprit_in(findings)
    if not (culprit and culprit.ranks and "peer" in culprit.breaks):
        return None
    ranks = job_table(nodes).ranks
    logged = {
        quote
        for rank in (ranks[number] for number in culprit.ranks if number in ranks)
        for quote in (
            rank.first_error,
            *rank.last_lines,
            *(call.quote for at in rank.positions.values() for call in at.pending),
        )
        if quote != rank.silent  # a silent rank's last line is not an error
    }
    lines, by_key = [quote for quote in culprit.evidence if quote in logged][:1], {each.key: each for each in findings}
    while culprit.caused_by:
        culprit = by_key[culprit.caused_by]
        lines += culprit.evidence
    return lines


def _follows(finding: Finding) -> bool:
    """Whether this only follows from another rank's failure, like a timeout, a lost peer or a launcher's summary."""
    is_between_ranks = "job.error" in finding.breaks and any(name in _BETWEEN_RANKS for name in finding.suspects[:1])
    return "peer" not in finding.breaks and (is_between_ranks or not _FOLLOW.isdisjoint(finding.breaks))


def _has_another_gpu(rank: Rank, fault: Finding, node: Node) -> bool:
    """Whether the rank uses another GPU than the faulty one. Prefer addresses: a container's index can differ."""
    gpus = [gpu for gpu in node.gpus if gpu.label in fault.devices]
    if not gpus or not fault.probe.startswith("gpu."):
        return False
    if rank.bus_id and all(gpu.bus_id for gpu in gpus):
        return all(gpu.bus_id != rank.bus_id for gpu in gpus)
    return rank.device is not None and all(gpu.index not in (None, rank.device) for gpu in gpus)


def _name(host: str) -> str:
    return host if host.replace(".", "").isdecimal() else host.partition(".")[0].lower()


def _names_in(path: str) -> set[str]:
    """Return every sequence of adjacent words in a path, since a host name can contain dashes too."""
    parts = re.split(r"([/_. -])", path.lower())[-61:]
    return {
        "".join(parts[start:end]) for start in range(0, len(parts), 2) for end in range(start + 1, len(parts) + 1, 2)
    }
