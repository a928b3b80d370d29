"""The format of a catalogue file, bundled or a site's own. docs/reference/signatures.md describes each key."""

from typing import Literal

from msgspec import Struct

# A line gets the first signature that matches, in this order of roles. Events and emitters are looked up separately.
Role = Literal[
    "ignored",
    "clue",
    "start",
    "progress",
    "success",
    "harmless",
    "cause",
    "carrier",
    "suspect",
    "symptom",
    "ending",
    "wrapper",
    "other",
    "error",
    "failure",
    "step",
    "event",
    "emitter",
]
KNOWN: tuple[Role, ...] = ("cause", "suspect", "symptom", "ending")
LEFTOVER: tuple[Role, ...] = ("other", "error", "failure", "wrapper")  # most informative first
Log = Literal["job-messages", "kernel-log", "fabric-manager-log", "cuda-error", "nvidia-smi-error", "dcgmi"]
Severity = Literal["critical", "warning", "info"]
Owner = Literal["application", "job-config", "node-software", "node-hardware", "network"]


class Cause(Struct, frozen=True, forbid_unknown_fields=True):
    """One possible cause. The names are resources, finding codes or clues."""

    text: str
    confirmed_by: tuple[str, ...] = ()
    ruled_out_by: tuple[str, ...] = ()
    cure: str = ""  # the whole advice, once it is confirmed
    check: str = ""  # the command that confirms it or rules it out


class ErrorCode(Struct, frozen=True, forbid_unknown_fields=True):
    name: str
    summary: str
    explanation: str
    advice: str
    source: str
    severity: Severity
    owner: Owner
    drain: bool = False
    fix: str | None = None
    breaks: tuple[str, ...] = ()
    suspects: tuple[str, ...] = ()
    needs_no_action: bool = False
    probe: str = "run.errors"


class Signature(Struct, frozen=True, eq=False, forbid_unknown_fields=True):
    words: tuple[str, ...]  # every matching line holds one of these
    source: str
    pattern: str = ""
    unless: tuple[str, ...] = ()  # a matching line holds none of these
    lines: int = 1  # how many lines the pattern sees, joined by spaces
    example: str | tuple[str, ...] = ()
    role: Role = "cause"
    log: Log = "job-messages"  # the kind of input that it shows
    # What is reported
    code: str = ""
    title: str = ""  # {name} stands for a named group
    component: str = ""
    causes: tuple[str | Cause, ...] = ()  # likeliest first
    test: str = ""  # how to tell the causes apart
    cure: str = ""
    clue: str = ""  # the name by which causes refer to a clue
    # How long it counts
    survivable: bool = False
    stops_the_start: bool = False  # a survivable error that later training steps excuse, whoever printed it
    at_the_end: bool = False  # counts only as the last thing in a log, where a program waits for ever
    fatal: bool = False  # an unexplained error that clearly ended a job, a daemon or a driver's start
    application_bug: bool = False  # a suspect that is reported, as a notice, even if nothing failed after it
    ended_by: tuple[str, ...] = ()  # the kinds of later events that make it history
    during_load: bool = False  # printed while the driver loads, so the loading line just after it does not end it
    live: Literal["recent", "lasting", "doubtful", "never"] = "recent"
    # A part that many programs quote. The quoting pattern's group `number` selects a row of this table.
    table: str = ""
    numbers: tuple[str, ...] = ()
    # An event, which a probe judges beside other facts
    kind: str = ""
    fields: dict[str, str] = {}
    device_from: str | None = None  # the kind of the earlier line, in the same message, that names the device
    detail_of: str | None = None  # the kind of the message just above, to which it adds its fields
    # An emitter
    who: str = ""
    concerns: str = ""  # a resource
    codes: dict[str, str] = {}  # this emitter's own finding codes, in place of those of shared parts

    @property
    def ranked_causes(self) -> tuple[Cause, ...]:
        return tuple(Cause(cause) if isinstance(cause, str) else cause for cause in self.causes)


class SignatureFile(Struct, eq=False, forbid_unknown_fields=True):
    code: list[ErrorCode] = []
    signature: list[Signature] = []
