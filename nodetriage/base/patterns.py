"""Regular expressions that compile on first use. A run needs few of them, and compiling all would double its time."""

import re
from functools import partial
from typing import Any, cast

_FINDERS = ("search", "match", "fullmatch")
_FEW_TEXTS = 100  # for more, the compiled pattern is quicker than looking for its signs


class _Lazy:
    def __init__(self, pattern: str, flags: int, signs: tuple[str, ...]) -> None:
        self.pattern, self.signs, self._flags = pattern, signs, flags
        self._texts_left = _FEW_TEXTS if signs else 0

    def __getattr__(self, name: str) -> Any:
        if self._texts_left > 0 and name in _FINDERS:
            return partial(self._find, name)
        value = getattr(re.compile(self.pattern, self._flags), name)
        setattr(self, name, value)
        return value

    def _find(self, name: str, text: str, *span: int) -> Any:
        if self._texts_left > 0 and not any(map(text.__contains__, self.signs)):
            self._texts_left -= 1
            return None
        self._texts_left = 0
        return getattr(self, name)(text, *span)


def lazy(pattern: str, flags: int = 0, signs: tuple[str, ...] = ()) -> re.Pattern[str]:
    """Make a pattern for a module's constant. Call its own methods, since the functions of `re` do not accept it.

    If every match contains one of the `signs`, a text without them does not compile the pattern. A test proves that
    the signs are right. They are worth giving for a long pattern that every input meets.
    """
    return cast("re.Pattern[str]", _Lazy(pattern, flags, signs))
