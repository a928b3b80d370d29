"""Helm and Jinja templates of YAML, read without their values."""

import re

from msgspec import structs

from nodetriage.base.patterns import lazy
from nodetriage.facts.job import Job
from nodetriage.knowledge.variables import WITHHELD

_ACTION = lazy(r"(?s)\{\{-? */\*.{0,5000}?\*/ *-?\}\}|\$?\{\{.{0,1000}?\}\}|\{%.{0,1000}?%\}|\{#.{0,1000}?#\}")
_ONLY_ACTIONS = lazy(rf"\s*(?:{WITHHELD}\s*)+")
_OPENS_BLOCK = lazy(r"(\s*(?:-|[\w./-]+:))\s+\{[{%]-? *(?:if|range|with|for) [^{}]*[}%]\}\s*")
_JOINS_ABOVE = lazy(r"\s*\{\{- *(?:if|range|with) [^{}]*\}\} *--")
_WRITES_LINES = lazy(r"nindent|toYaml")


def blanked(lines: list[str]) -> list[str]:
    """Replace template values with UNKNOWN, and empty the lines that hold only control statements."""
    text = _ACTION.sub(_blank, "\n".join(lines))
    pairs = zip(text.split("\n"), lines, strict=True)
    return [new if new == old else _without_steering(new, old) for new, old in pairs]


def _without_steering(new: str, old: str) -> str:
    if opened := _OPENS_BLOCK.fullmatch(old):
        return opened[1]
    return "" if _ONLY_ACTIONS.fullmatch(new) or _JOINS_ABOVE.match(old) else new


def _blank(action: re.Match[str]) -> str:
    ends_key = action.string[max(0, action.start() - 4) : action.start()].rstrip().endswith(":")
    return WITHHELD * (not (ends_key and _WRITES_LINES.search(action[0]))) + "\n" * action[0].count("\n")


def optional(jobs: list[Job]) -> list[Job]:
    """Make every value uncertain. Any template line may be conditional, so only a value's form is checked."""
    for job in jobs:
        job.variables = {
            name: structs.replace(each, value=None, candidates=each.options, is_one_of_them=False)
            for name, each in job.variables.items()
        }
    return jobs
