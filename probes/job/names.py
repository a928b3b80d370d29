"""Does anything read the NCCL variables that the job sets?"""

import re
from collections.abc import Iterator

from nodetriage.base.language import tr
from nodetriage.base.patterns import lazy
from nodetriage.base.text import dotted, series, version_of
from nodetriage.diagnose.finding import Code, Finding
from nodetriage.diagnose.probe import Result, Skipped
from nodetriage.facts.job import Job, Variable
from nodetriage.facts.nccl_choice import likely_version
from nodetriage.facts.node import Node
from nodetriage.knowledge.variables import NCCL_LIKE, nccl_names
from nodetriage.probes.job.scope import job_probe

_TYPO_SIMILARITY = 0.85  # our own margin: NCCL_IB_GID_IDX is above it, and the vendors' own names are below
_OF_THE_BUILD = lazy(r"NCCL_(VERSION|HOME|ROOT|\w*(DIR|PATH|LIB|LIBRARY|INCLUDE|PACKAGE|_VERSION))")

TYPO = Code(
    name="nccl-variable-misspelt",
    summary="A variable is almost one of NCCL's names",
    explanation="NCCL silently ignores names that it does not know, so the setting has no effect.",
    advice="Correct the name.",
    source="the names in NCCL's source",
    severity="warning",
    owner="job-config",
)
UNREAD = Code(
    name="nccl-variable-unread",
    summary="NCCL does not read some of the variables that are set",
    explanation="They do no harm. A vendor's build, a plugin or a framework may read names that NCCL does not.",
    advice="No action is needed. Remove those that nothing else reads.",
    needs_no_action=True,
    source="the names in NCCL's source, at each release",
    severity="info",
    owner="job-config",
)
NOT_APPLIED = Code(
    name="nccl-setting-not-applied",
    summary="A setting is written so that it never reaches NCCL",
    explanation="A script must export a variable. nccl.conf is not a script: it takes NAME=value literally, without "
    "`export`, quotes or spaces, and the first line for a name wins.",
    advice="Write `export NAME=value` in a script, and a single plain NAME=value in nccl.conf.",
    source="NCCL, misc/param.cc",
    severity="warning",
    owner="job-config",
)


def check(job: Job, node: Node) -> Iterator[Result]:
    own = [each for name, each in job.variables.items() if NCCL_LIKE.fullmatch(name)]
    if not (own or job.unexported or job.ignored_lines):
        yield Skipped(tr("no NCCL variable is set"))
    for variable in job.unexported:
        yield NOT_APPLIED.finding(
            variable.name, tr("{variable} is assigned, but never exported", variable=variable.name), [variable.quote]
        )
    for title, quote in job.ignored_lines:
        yield NOT_APPLIED.finding("nccl.conf", title, [quote], variant=str(quote.line))
    # If a log says that NCCL read a variable, the name is valid.
    logged = {name for log in node.runs.nccl_logs for name in log.settings}
    unread: dict[Variable, str] = {}
    for variable in (variable for variable in own if variable.name not in logged):
        if meant := _meant(variable.name, job):
            title = tr("{variable} is not read by NCCL: you probably mean {meant}", variable=variable.name, meant=meant)
            yield TYPO.finding(variable.name, title, [variable.quote], advice=tr("Rename it to {meant}.", meant=meant))
        elif why := _why_unread(variable.name, job):
            unread[variable] = why
    if unread:
        yield _unread(unread)


def _meant(name: str, job: Job) -> str | None:
    known = nccl_names()
    if name in known or _OF_THE_BUILD.fullmatch(name):
        return None
    prefix = "TORCH_NCCL_" if name.upper().startswith("TORCH_") else "NCCL_"
    stem = re.sub(r"^(TORCH_)?N[CL]+_", "", name.upper())
    # NCCL_NVLS_DISABLE is not a typo: renaming it to the known variable would reverse or change its meaning.
    opposite = re.sub("(EN|DIS)ABLE", lambda found: "DISABLE" if found[1] == "EN" else "ENABLE", stem)
    if opposite != stem and prefix + opposite in known:
        return None
    stems = [
        each.removeprefix(prefix)
        for each, entry in known.items()
        if each.startswith(prefix) and not (entry.hidden or entry.until or entry.reader == "nothing")
    ]
    reordered = [each for each in stems if sorted(each.split("_")) == sorted(stem.split("_"))]
    import difflib

    close = reordered or difflib.get_close_matches(stem, stems, 1, _TYPO_SIMILARITY)
    # PyTorch's names change with each release, so for them only a misspelt prefix is certain.
    sure = close and (prefix == "NCCL_" or reordered)
    return prefix + close[0] if sure and prefix + close[0] not in job.variables else None


def _why_unread(name: str, job: Job) -> str | None:
    entry, version = nccl_names().get(name), likely_version(job)
    if entry is None:
        return None if _OF_THE_BUILD.fullmatch(name) or name.startswith("TORCH_") else tr("is not one of NCCL's names")
    if entry.reader == "nothing":
        return tr("is not read by any release")
    if entry.replaced_by:
        return tr("is PyTorch's old name for {replaced_by}", replaced_by=entry.replaced_by)
    if (until := version_of(entry.until)) and not (version and version[:2] <= until[:2]):
        return tr("was last read by {until}", until=entry.until)
    if version and (since := version_of(entry.since)) and version[:2] < since[:2]:
        return tr(
            "is read from {since} on, and this job seems to have {version}", since=entry.since, version=dotted(version)
        )
    return None


def _unread(reasons: dict[Variable, str]) -> Finding:
    title = tr("NCCL does not read {variable}", variable=series((variable.name for variable in reasons), 4))
    detail = " ".join(tr("{name} {why}.", name=variable.name, why=why) for variable, why in reasons.items())
    return UNREAD.finding("NCCL", title, [variable.quote for variable in reasons], detail=detail)


PROBE = job_probe("names", "NCCL variables' names", check, (TYPO, UNREAD, NOT_APPLIED))
