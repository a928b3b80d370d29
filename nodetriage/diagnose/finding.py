"""Findings, and the codes that classify them."""

from collections.abc import Iterable
from typing import Literal

from msgspec import Struct

from nodetriage.base.language import tr
from nodetriage.base.patterns import lazy
from nodetriage.base.text import one_line
from nodetriage.facts.document import Quote
from nodetriage.knowledge.signature import Cause, Owner, Severity

__all__ = ["SEVERITIES", "Candidate", "Code", "Finding", "Owner", "Severity"]

Standing = Literal["supported", "unchecked", "unlikely"]
SEVERITIES: tuple[Severity, ...] = ("critical", "warning", "info")
_MAX_EVIDENCE = 12
_COMMAND = lazy(r"\b[Rr]un `([^`]+)`")


def command_in(english_advice: str) -> str:
    """Return the first command that the advice tells the reader to run."""
    found = _COMMAND.search(english_advice) if "un `" in english_advice else None
    return found[1] if found else ""


class Candidate(Struct, frozen=True):
    """A possible cause, weighed against all the other evidence."""

    cause: str
    standing: Standing
    because: str
    check: str  # the command that confirms it or rules it out
    remedy: str
    seen_in: tuple[str, ...] = ()  # public reports in which this was the cause


class Finding(Struct, frozen=True):
    key: str
    code: str
    severity: Severity
    component: str
    title: str
    explanation: str
    advice: str
    evidence: list[Quote]
    owner: Owner
    drain: bool
    caused_by: str | None = None
    fix: str | None = None
    probe: str = ""
    silenced: bool = False
    node: str | None = None  # set if the inputs show several nodes; None means the job, or all nodes
    devices: list[str] = []  # the GPUs, bonds or interfaces concerned, for grouping and for fixes
    causes: tuple[Cause, ...] = ()  # likeliest first; the ranker turns them into candidates
    candidates: tuple[Candidate, ...] = ()
    resource: str | None = None  # what it concerns, such as gpu, rdma or storage
    breaks: tuple[str, ...] = ()  # the resources that this fault can break
    suspects: tuple[str, ...] = ()  # the resources whose faults can cause it
    ranks: tuple[int, ...] = ()  # the ranks to blame, never those that only waited or reported
    hosts: tuple[str, ...] = ()
    seen_in: tuple[str, ...] = ()  # public reports with the same message
    tried: tuple[str, ...] = ()  # the fixes that failed to clear it, mildest first
    command: str = ""  # the command in the advice, used for a candidate that has no check
    needs_no_action: bool = False  # the advice says so, and is replaced if the finding explains a failure

    @property
    def may_need_a_drain(self) -> bool:
        """Whether the finding asks for no drain, but only a check of the node can rule one out."""
        is_grave = self.severity == "critical" and self.owner == "node-hardware"
        return not (self.drain or self.silenced) and (is_grave or self.code == "kernel-error-unexplained")

    @property
    def is_fault(self) -> bool:
        return self.severity != "info"


class Code(Struct, frozen=True, kw_only=True):
    """A kind of finding. `explain`, the TUI and the reference show its texts. A name is never reused."""

    name: str
    summary: str
    explanation: str
    advice: str
    source: str
    severity: Severity
    owner: Owner
    drain: bool = False
    fix: str | None = None
    breaks: tuple[str, ...] = ()  # names from knowledge/resources.toml
    suspects: tuple[str, ...] = ()
    needs_no_action: bool = False  # its advice says so

    def finding(
        self,
        component: str,
        title: str,
        evidence: Iterable[Quote | None],
        *,
        detail: str = "",
        explanation: str | None = None,
        advice: str | None = None,
        devices: Iterable[str] = (),
        severity: Severity | None = None,
        drain: bool | None = None,
        fix: str | Literal[False] | None = None,
        variant: str = "",
        needs_no_action: bool | None = None,
    ) -> Finding:
        """Make a finding with this code.

        `detail` goes before the code's explanation. `variant` distinguishes findings on the same component. The other
        optional arguments override the code's defaults.
        """
        severity = severity or self.severity
        component = one_line(component)
        return Finding(
            key=":".join(filter(None, (self.name, component, variant))),
            code=self.name,
            severity=severity,
            component=component,
            title=one_line(title),
            explanation=one_line(f"{detail} {explanation or tr(self.explanation)}", 2000),
            advice=one_line(advice or tr(self.advice), 2000),
            evidence=list(dict.fromkeys(filter(None, evidence)))[:_MAX_EVIDENCE],
            owner=self.owner,
            drain=severity != "info" and (self.drain if drain is None else drain),
            fix=self.fix if fix is None else fix or None,
            devices=list(devices) or [component],
            breaks=self.breaks,
            suspects=self.suspects,
            command=command_in(advice or "") or command_in(self.advice),
            needs_no_action=needs_no_action or (needs_no_action is None and self.needs_no_action and not advice),
        )
