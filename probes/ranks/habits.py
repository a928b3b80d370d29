"""Tells a rank that skipped a call from one that made a call too many, by the order of its own earlier calls."""

from itertools import pairwise

from nodetriage.facts.ranks import Rank

_STEPS_OF_A_HABIT = 2


def has_skipped(rank: Rank, group: str, waits_in: str) -> bool:
    """Whether the rank usually calls `group` between two calls of `waits_in`, but did not this time."""
    left_out, own = rank.positions.get(group), rank.positions.get(waits_in)
    if not (left_out and left_out.finished and own and own.pending):
        return False
    orders = [call.order for call in (*own.finished, own.pending[0]) if call.order is not None]
    *usual, last = [later - earlier for earlier, later in pairwise(orders)] or [0]
    if len(usual) < _STEPS_OF_A_HABIT or len(set(usual)) > 1:
        return False
    return last < usual[0] and (left_out.finished[-1].order or 0) > orders[-3]
