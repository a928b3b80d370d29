"""Uses the catalogue to separate a rank's own errors from those that only echo another rank's."""

from typing import Literal

from msgspec import Struct

from nodetriage.base.alike import traits
from nodetriage.base.patterns import lazy
from nodetriage.knowledge import catalogue
from nodetriage.knowledge.signature import Signature

Sort = Literal["hardware", "own", "exception", "echo", "traceback", "step"]

_MAY_BE_AN_ERROR = lazy(r"rror|WARN|xception|ailed|ailure|atal|Traceback|terminate called|Assertion|ignal|what\(\)")
# A rank meets these errors while talking to others, although the catalogue suspects no peer for them.
_BETWEEN_RANKS = frozenset((
    "nccl-cannot-connect", "gloo-cannot-connect", "mpi-cannot-connect", "ray-cannot-connect", "rendezvous-failed",
    "nccl-ranks-disagree", "torch-ranks-disagree", "nccl-duplicate-gpu", "nccl-queue-pair-setup",
))  # fmt: skip
# These only say that something failed or was stopped.
_VAGUE = ("nccl-job-failed", "npu-job-failed", "job-stopped-by-signal", "mpi-job-aborted")
_ABOUT_OTHERS = lazy(
    r"Dist(?:Backend|Network|Store)Error|gloo/|[NH]CCL|[Hh]ccl|TCPStore|[Bb]arrier|Ray\w+Error|Actor\w+Error"
    r"|Connection (?:reset|closed)|Broken pipe|\b[Pp]eer\b"
)
_OF_A_LAUNCHER = lazy(r"elastic|ChildFailedError|ProcessExitedException|CalledProcessError|^\s*(?:srun|slurmstepd): ")
_RETRIES_EXCEEDED = "12"  # the completion status of a peer that does not answer
_MAX_REMEMBERED, _MAX_TEXT = 20_000, 2000


class Error(Struct, frozen=True):
    sort: Sort
    code: str = ""
    unreached: str | None = None  # the address or the name that did not answer


class ErrorReader:
    """Classifies error lines. Thousands of ranks print the same error, so each wording is looked up once."""

    def __init__(self) -> None:
        self._known: dict[tuple[bytes, ...], Error | None] = {}

    def read(self, text: str, wants_steps: bool) -> Error | None:
        text = text[:_MAX_TEXT]
        if not (wants_steps or _MAY_BE_AN_ERROR.search(text)):
            return None
        if (key := traits(text.encode(errors="replace"))) in self._known:
            return self._known[key]
        error = _identified(text)
        if len(self._known) < _MAX_REMEMBERED and not (error and error.unreached):
            self._known[key] = error
        return error


def _identified(text: str) -> Error | None:
    if "Traceback (most recent call last)" in text or "terminate called " in text:
        return Error("traceback")
    meaning = catalogue.identify(text, catalogue.search().all_in(text), list)
    if not meaning.match or _OF_A_LAUNCHER.search(text):
        return None
    signature, fields = meaning.match.signature, meaning.match.fields
    code = meaning.emitter.signature.codes.get(signature.code, signature.code) if meaning.emitter else signature.code
    if code in _VAGUE:
        return Error("echo", code) if _ABOUT_OTHERS.search(text) and "Error: " in text else None
    if code and _is_between_ranks(code):
        is_unreached = fields.get("number") == _RETRIES_EXCEEDED or (
            code == "nccl-cannot-connect" and "_error" in fields
        )
        return Error("echo", code, fields.get("peer") if is_unreached else None)
    sort = _sort(signature, code, text)
    return sort and Error(sort, code)


def _is_between_ranks(code: str) -> bool:
    known = catalogue.error_code(code)
    return code in _BETWEEN_RANKS or known.owner == "network" or "peer" in known.suspects


def _sort(signature: Signature, code: str, text: str) -> Sort | None:
    if signature.role in ("step", "success"):
        return "step"
    if "peer GPU memory" in text:  # as when a rank of the same host has gone
        return "echo"
    if signature.role == "other" and not code:
        return None if "NCCL WARN" in text else "echo" if _ABOUT_OTHERS.search(text) else "exception"
    if not code or not (signature.role in ("cause", "suspect", "symptom") or signature.fatal):
        return None
    known = catalogue.error_code(code)
    if "peer" in known.breaks:  # a scheduler's message, which may appear in any rank's output
        return None
    if known.owner == "node-hardware":
        return "hardware"
    return "exception" if signature.survivable or signature.role == "suspect" else "own"
