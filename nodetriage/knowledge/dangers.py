"""Adds a warning beside each harmful command that a text quotes."""

import re
from functools import cache, lru_cache

from msgspec import Struct

from nodetriage.base.language import tr
from nodetriage.knowledge import load


class _Danger(Struct, frozen=True, forbid_unknown_fields=True):
    pattern: str
    warning: str
    source: str


@cache
def _table() -> list[_Danger]:
    return load("dangers.toml", dict[str, list[_Danger]])["danger"]


@lru_cache(maxsize=1024)
def danger_of(command: str) -> str | None:
    return next((each.warning for each in _table() if re.search(each.pattern, command)), None)


def with_dangers(text: str) -> str:
    """Put each warning in brackets right after its command, so that no view can show the command without it."""

    def warned(quoted: re.Match[str]) -> str:
        warning = danger_of(quoted[1])
        return tr("{command} ({warning})", command=quoted[0], warning=tr(warning)) if warning else quoted[0]

    return re.sub(r"`([^`]+)`", warned, text)
