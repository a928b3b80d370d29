"""Does NCCL read each value as it was meant?"""

import re
from collections.abc import Iterator
from ipaddress import ip_network

from msgspec import Struct

from nodetriage.base.language import tr
from nodetriage.base.text import series
from nodetriage.diagnose.finding import Code, Severity
from nodetriage.diagnose.probe import Result, Skipped
from nodetriage.facts.job import Job, Variable, as_nccl_reads
from nodetriage.facts.nccl_choice import LEVELS, level_of, likely_version
from nodetriage.facts.node import Node
from nodetriage.knowledge.variables import Meaning, meanings, nccl_names
from nodetriage.probes.job.scope import job_probe

_STRICT_LISTS_SINCE = (2, 24)
_TOKENS = {
    "NCCL_ALGO": ("ring", "tree", "collnetchain", "collnetdirect", "nvls", "nvlstree", "pat"),
    "NCCL_PROTO": ("ll", "ll128", "simple"),
}
_TOKEN_RELEASES = {
    "collnet": ((2, 5), (2, 13)),
    "nvls": ((2, 17), None),
    "nvlstree": ((2, 18), None),
    "pat": ((2, 23), None),
}
_OPERATIONS = ("broadcast", "reduce", "allgather", "reducescatter", "allreduce")
_QUIET = ("ERROR", "NONE", "OFF", "FALSE", "0")  # whoever writes these wants a quiet job, and gets one
_SOCKETS_LIMIT = 64

INVALID = Code(
    name="nccl-value-invalid",
    summary="NCCL does not read a value as intended",
    explanation="NCCL seldom reports a bad value: it falls back to a default, or reads another number.",
    advice="Correct the value, or unset the variable. `nodetriage explain NAME` says what it takes.",
    source="NCCL's source and manual",
    severity="warning",
    owner="job-config",
)
NOT_KNOWN = Code(
    name="job-value-not-known",
    summary="A setting's value cannot be determined from the file",
    explanation="It comes from the caller, a command or a template. Scripts are never run, so it was not checked.",
    advice="No action is needed. To check it, run `nodetriage check --only job` inside the job, or use --pid.",
    needs_no_action=True,
    source="the job's own files",
    severity="info",
    owner="job-config",
)


class Problem(Struct, frozen=True):
    what: str  # follows NAME=value in the title
    severity: Severity = "warning"
    advice: str | None = None


def check(job: Job, node: Node) -> Iterator[Result]:
    names = nccl_names()
    own = [each for name, each in job.variables.items() if name.startswith("NCCL_") and name in names]
    if not own:
        yield Skipped(tr("no NCCL variable is set"))
    unknown = []
    for variable in (variable for variable in own if names[variable.name].type):
        if not variable.values and variable.name in meanings() and not variable.name.endswith("_FILE"):
            unknown.append(variable)
        # RCCL allows 128 channels, twice as many as NCCL. Source: RCCL, MAXCHANNELS
        is_rccl_s = bool(node.amd.instincts) and variable.name.endswith("_NCHANNELS")
        for option in variable.options:
            value = option.value or ""
            is_allowed = is_rccl_s and value.isdecimal() and as_nccl_reads(value) <= 128
            if value and not is_allowed and (problem := _problem(variable.name, value, job)):
                yield _finding(option, f"{option} {problem.what}", problem)
    if unknown:
        title = tr(
            "The value of {name} is known only when the job runs", name=series((each.name for each in unknown), 4)
        )
        yield NOT_KNOWN.finding("NCCL", title, [each.quote for each in unknown])
    for variable, problem in _together(job):
        yield _finding(variable, f"{variable} {problem.what}", problem)


def _finding(variable: Variable, title: str, problem: Problem) -> Result:
    meaning = meanings().get(variable.name)
    return INVALID.finding(
        variable.name,
        title,
        [variable.quote],
        detail=tr(meaning.means) if meaning else "",
        advice=problem.advice or tr(INVALID.advice).replace("NAME", variable.name),
        severity=problem.severity,
    )


def _problem(name: str, value: str, job: Job) -> Problem | None:
    meaning = meanings().get(name, Meaning(""))
    if not value.isascii() and not name.endswith("FILE"):
        odd = next(character for character in value if not character.isascii())
        return Problem(
            tr("holds {odd}, which is not ASCII", odd=odd), advice=tr("Retype it with plain commas, quotes and digits.")
        )
    if nccl_names()[name].type == "int" or name == "NCCL_P2P_DISABLE":
        return _number(name, value, meaning)
    if name == "NCCL_DEBUG" and value.upper() in _QUIET:
        return Problem(
            tr("is not an NCCL log level, so NCCL logs nothing, not even errors"), "info", tr("Use WARN to see errors.")
        )
    if meaning.choices and (value.upper() if meaning.any_case else value) not in meaning.choices:
        *others, last = meaning.choices[:5]
        choices = tr("{first} or {last}", first=tr(", ").join(others), last=last) if others else last
        return Problem(tr("is not one of {choices}, so it is ignored", choices=choices))
    if name in _TOKENS:
        return _token_list(name, value, job)
    match name:
        case "NCCL_P2P_LEVEL" | "NCCL_NET_GDR_LEVEL" if level_of(value) is None:
            return Problem(
                tr("is not a valid level, so it is ignored"),
                advice=tr("Use one of {levels}, in capitals.", levels=", ".join(LEVELS)),
            )
        case "NCCL_IB_HCA" | "NCCL_SOCKET_IFNAME":
            return _name_list(value)
        case "NCCL_IB_ADDR_RANGE":
            return _address_range(value, job)
        case "NCCL_DEBUG_FILE" | "NCCL_TOPO_FILE" | "NCCL_CONF_FILE" if value.startswith("~"):
            return Problem(
                tr("starts with ~, which NCCL does not expand"), advice=tr("Use an absolute path, or $HOME.")
            )
    return None


def _number(name: str, value: str, meaning: Meaning) -> Problem | None:
    number, text = as_nccl_reads(value), value.strip()
    if not re.fullmatch(r"[+-]?(0[xX][0-9a-fA-F]+|[1-9][0-9]*|0+[0-7]?)", text):
        if number == 0 and text.lower() in ("false", "off", "no"):
            return Problem(tr("is read as 0, as intended"), "info")
        return Problem(
            tr("is read as {number}", number=number), advice=tr("Write a plain decimal number; 1 for on and 0 for off.")
        )
    if name == "NCCL_P2P_DISABLE" and number not in (0, 1):
        return Problem(tr("has no effect: only 1 does"))
    if name == "NCCL_IB_TIMEOUT" and number > 31:  # Source: NCCL's manual
        return Problem(tr("is above 31, so NCCL waits forever on a dead link"), "info", tr("Use 20 to 22."))
    if meaning.range and not meaning.range[0] <= number <= meaning.range[1] and text != nccl_names()[name].default:
        return Problem(
            tr("is outside {low} to {high}", low=meaning.range[0], high=meaning.range[1]),
            "info" if meaning.lenient else "warning",
        )
    if name == "NCCL_BUFFSIZE" and number > 0 and number.bit_count() != 1:
        return Problem(tr("is not a power of two"), "info")
    return None


def _token_list(name: str, value: str, job: Job) -> Problem | None:
    version, parts = likely_version(job), [part.rpartition(":") for part in value.lower().split(";") if part]
    is_old = version is not None and version < _STRICT_LISTS_SINCE

    def is_known(token: str) -> bool:
        since, until = _TOKEN_RELEASES.get(token, ((0,), None))
        if token == "collnet" and name == "NCCL_ALGO":
            return version is not None and until is not None and version[:2] <= until
        return token in _TOKENS[name] and (version is None or version >= since)

    unknown = [
        token for *_, listed in parts for token in listed.removeprefix("^").split(",") if token and not is_known(token)
    ]
    unknown += [operation for operation, _, _ in parts if operation and (is_old or operation not in _OPERATIONS)]
    if unknown:
        if is_old:
            return Problem(tr("holds `{unknown}`, which NCCL skips", unknown=unknown[0]))
        if version:
            return Problem(tr("holds `{unknown}`, which NCCL rejects", unknown=unknown[0]), "critical")
        return Problem(tr("holds `{unknown}`, which NCCL rejects since 2.24, and ignored before", unknown=unknown[0]))
    if not all(operation for operation, _, _ in parts[1:]):
        return Problem(tr("names no operation after a semicolon, which NCCL rejects"))
    return None


def _name_list(value: str) -> Problem | None:
    entries = value.removeprefix("^").removeprefix("=").split(",")
    if odd := next((entry for entry in entries if re.search(r"[\s\"'*;]", entry)), None):
        return Problem(
            tr("has the entry `{odd}`, which matches nothing", odd=odd),
            advice=tr("Separate plain names with commas: spaces, quotes and wildcards count as part of a name."),
        )
    if odd := next((entry for entry in entries if entry[:1] in ("^", "=")), None):
        return Problem(
            tr("has the entry `{odd}`, which matches nothing", odd=odd),
            advice=tr("Write ^ and = once, in that order, at the very start: they apply to the whole list."),
        )
    return None


def _address_range(value: str, job: Job) -> Problem | None:
    try:
        network = ip_network(value if "/" in value else "", strict=False)
    except ValueError:
        return Problem(tr("is not ADDRESS/BITS, so it is ignored"))
    family = job.get("NCCL_IB_ADDR_FAMILY")
    if family and family.value and (family.value == "AF_INET6") != (network.version == 6):
        return Problem(tr("does not fit {family}, so it is ignored", family=family))
    if not family and network.version == 6:
        return Problem(tr("is ignored without NCCL_IB_ADDR_FAMILY=AF_INET6"))
    return None


def _together(job: Job) -> Iterator[tuple[Variable, Problem]]:
    """Yield values that are each valid, but conflict with each other."""
    for low, high in (("NCCL_MIN_NCHANNELS", "NCCL_MAX_NCHANNELS"), ("NCCL_MIN_CTAS", "NCCL_MAX_CTAS")):
        if (job.number(low) or 0) > (job.number(high) or 0) > 0:
            yield job.variables[low], Problem(tr("is above {other}", other=job.variables[high]))
    threads, sockets = (job.number(name) or 0 for name in ("NCCL_SOCKET_NTHREADS", "NCCL_NSOCKS_PERTHREAD"))
    if min(threads, sockets) > 0 and threads * sockets > _SOCKETS_LIMIT:
        what = tr(
            "times {threads} threads is above {sockets_limit}, so NCCL reduces it",
            threads=threads,
            sockets_limit=_SOCKETS_LIMIT,
        )
        yield job.variables["NCCL_NSOCKS_PERTHREAD"], Problem(what)
    if (log := job.known("NCCL_DEBUG_FILE")) and not (log.value or "").startswith("/dev/"):
        level = job.get("NCCL_DEBUG")
        if (level.value or "").upper() == "VERSION" if level else job.complete:
            yield log, Problem(tr("is not written unless NCCL_DEBUG is WARN or higher"), "info")
        elif "%p" not in (log.value or ""):
            yield log, Problem(tr("has no %p, so the ranks overwrite each other's lines"), "info")


PROBE = job_probe("values", "NCCL variables' values", check, (INVALID, NOT_KNOWN))
