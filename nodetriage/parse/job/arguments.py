"""A command's expanded arguments, and the variables that they set."""

import re
from collections.abc import Callable, Iterator

from msgspec import Struct

from nodetriage.base.patterns import lazy
from nodetriage.facts.document import Quote
from nodetriage.facts.job import Job, Variable
from nodetriage.knowledge.variables import WITHHELD, concerns_job
from nodetriage.parse.job.choices import MAX_OPTIONS, UNKNOWN, alternatives

# Left for a template engine or for the reader to fill in.
_PLACEHOLDER = lazy(r"\{\{.*\}\}|<[^<>=\d][^<>=]*>|^\{\w+\}$|^(?i:your|todo|replace|change.?me)|\b[xX]{2,}\b|\.\.\.|…")
_UNITS = {"": 1, "b": 1, "k": 2**10, "m": 2**20, "g": 2**30, "t": 2**40}


class Argument(Struct, frozen=True):
    text: str
    quote: Quote
    splits: bool = False  # unquoted, so it may expand to several words


def options(
    arguments: list[Argument], is_switch: Callable[[str], bool], own: str = "$^"
) -> Iterator[tuple[str, Argument]]:
    """Remove the leading options from `arguments`, and yield each with its value.

    Unknown words before an option that matches the pattern `own` count as options too, and are yielded as UNKNOWN.
    """
    while arguments:
        if arguments[0].text.startswith(UNKNOWN):
            later = next((each.text for each in arguments if not each.text.startswith(UNKNOWN)), "")
            if not (later and re.fullmatch(own, later.partition("=")[0])):
                return
            yield UNKNOWN, arguments.pop(0)
            continue
        if not arguments[0].text.startswith("-"):
            return
        option = arguments.pop(0)
        name, equals, value = option.text.partition("=")
        if equals or is_switch(name) or not arguments or arguments[0].text.startswith("--"):
            yield name, Argument(value, option.quote)
        else:
            yield name, arguments.pop(0)


def set_variable(job: Job, name: str, text: str, quote: Quote, flag: str | None = None) -> None:
    if not concerns_job(name):
        return
    if name == "LD_LIBRARY_PATH":  # the folders before the first unknown one are searched first in any case
        text = text.partition(UNKNOWN)[0].rpartition(":")[0] if UNKNOWN in text else text
    texts = alternatives(text)
    given = [Variable(name, each, quote, flag=flag) for each in texts[:MAX_OPTIONS] if _is_certain(name, each)]
    is_closed = len(given) == len(texts)
    job.variables[name] = (
        given[0] if is_closed and len(given) == 1 else Variable(name, None, quote, tuple(given), flag, is_closed)
    )


def _is_certain(name: str, text: str) -> bool:
    return not (UNKNOWN in text or WITHHELD in text or (name != "TF_CONFIG" and _PLACEHOLDER.search(text)))


def byte_count(text: str) -> int | None:
    """Parse a size such as Docker's 8g, df's 64M or Kubernetes's 16Gi."""
    found = re.fullmatch(r"(\d{1,20}(?:\.\d+)?) ?([bkmgt]?)i?b?", text.strip().lower())
    return int(float(found[1]) * _UNITS[found[2]]) if found else None
