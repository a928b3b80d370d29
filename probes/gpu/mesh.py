"""Analyses a P2P matrix, to tell pairs that are missing by design from those that are faulty."""

from collections.abc import Iterable, Sequence
from itertools import combinations

Pair = tuple[str, str]


def groups(gpus: Sequence[str], working: set[Pair]) -> list[list[str]]:
    """Return the sets of GPUs that reach each other, directly or not, largest first."""
    found: list[list[str]] = []
    for gpu in gpus:
        joined = [group for group in found if any((member, gpu) in working for member in group)]
        found = [group for group in found if group not in joined]
        found.append([member for member in gpus if member == gpu or any(member in group for group in joined)])
    return sorted(found, key=len, reverse=True)


def holes(group: Sequence[str], broken: Iterable[Pair]) -> list[Pair]:
    """Missing pairs inside a group, unless they follow a design such as the DGX-1's cube mesh.

    A design leaves out the same number of peers for every GPU, and over a quarter of all pairs (the cube
    mesh leaves out 12 of 28).
    """
    pairs = set(combinations(group, 2))
    missing = [pair for pair in broken if pair in pairs]
    regular = len({sum(gpu in pair for pair in missing) for gpu in group}) == 1
    return [] if regular and len(missing) > len(pairs) / 4 else missing


def cut_off(found: list[list[str]]) -> list[str]:
    """Return lone GPUs beside a group that holds most of the node. A third card beside a pair does not count."""
    main, *others = found
    lone = [group[0] for group in others if len(group) == 1]
    return lone if len(main) >= 3 and len(lone) == len(others) < len(main) else []
