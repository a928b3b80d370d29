"""The public reports in which a message or a cause was seen. `make generated` writes reports.toml from the casebook."""

from functools import cache

from nodetriage.knowledge import load

SHOWN = 3


@cache
def _table() -> dict[str, tuple[str, ...]]:
    return load("reports.toml", dict[str, tuple[str, ...]])


def reports_of(text: str) -> tuple[str, ...]:
    """Return the reports for a signature's title, or for the text of a cause."""
    return _table().get(text, ())
