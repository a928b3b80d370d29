"""Regular expressions that compile on first use. A run needs few of them, and compiling all would double its time."""

import re
from typing import Any, cast


class _Lazy:
    def __init__(self, pattern: str, flags: int) -> None:
        self.pattern, self._flags = pattern, flags

    def __getattr__(self, name: str) -> Any:
        value = getattr(re.compile(self.pattern, self._flags), name)
        setattr(self, name, value)
        return value


def lazy(pattern: str, flags: int = 0) -> re.Pattern[str]:
    """Make a pattern for a module's constant. Call its own methods, since the functions of `re` do not accept it."""
    return cast("re.Pattern[str]", _Lazy(pattern, flags))
