"""Finds the rank in a file's name, since neither a Flight Recorder dump nor a stack names its rank."""

from nodetriage.base.patterns import lazy

_NAMED = lazy(r"(?i)(?<![a-z])(?<!local[_-])(?<!node[_-])rank[_=-]?(\d{1,6})(?!\d)")
_ENDING = lazy(
    r"(?i)(?<![\d ])(?<!node)(?<!host)(?<!pid)(?<!node[_-])(?<!host[_-])(?<!pid[_-])(\d{1,6})(?:\.[A-Za-z]\w*)*$"
)


def rank_in(path: str, *, bare: bool = True) -> int | None:
    """Return the number after `rank` or, with `bare`, the number that ends the name, as PyTorch writes it."""
    name = path.rpartition("/")[2]
    numbers = _NAMED.findall(name) or _ENDING.findall(name) * bare or _NAMED.findall(path)
    return int(numbers[-1]) if numbers else None
