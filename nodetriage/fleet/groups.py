"""Groups nodes by hardware. A node that has lost a device stays with the nodes that were built like it."""

from collections import Counter
from collections.abc import Sequence

from msgspec import structs

from nodetriage.fleet.member import Hardware, Member


def like_hardware(members: Sequence[Member]) -> dict[Hardware, list[Member]]:
    """Return the groups, largest first. A node whose hardware is unknown is in no group."""
    kinds = Counter(member.hardware for member in members if member.hardware)
    builds: list[Hardware] = []
    homes: dict[Hardware, Hardware] = {}
    for kind in sorted(
        kinds, key=lambda kind: (kind.model is None, -kinds[kind], -kind.accelerators, -(kind.rails or 0))
    ):
        fuller = [build for build in builds if _is_part_of(kind, build)]
        if not fuller or (kinds[kind] > 1 and _could_be_built(kind) and not any(_is_same(kind, b) for b in fuller)):
            builds.append(kind)
            homes[kind] = kind
        else:
            homes[kind] = min(fuller, key=lambda build: not _is_same(kind, build))
    groups: dict[Hardware, list[Member]] = {}
    for member in members:
        if member.hardware:
            groups.setdefault(homes[member.hardware], []).append(member)
    return dict(sorted(groups.items(), key=lambda group: -len(group[1])))


def _is_part_of(kind: Hardware, build: Hardware) -> bool:
    same_model = kind.model == build.model if kind.model and build.model else kind.pci_id == build.pci_id
    return (
        same_model
        and bool(kind.accelerators) == bool(build.accelerators)
        and kind.card in (None, build.card)
        and kind.virtual == build.virtual
        and kind.accelerators <= build.accelerators
        and (kind.rails or 0) <= (build.rails or 0)
    )


def _is_same(kind: Hardware, build: Hardware) -> bool:
    """Whether two kinds of hardware are equal, apart from a name or an id that one of them did not show."""
    return structs.replace(kind, model=build.model, pci_id=build.pci_id) == build


def _could_be_built(kind: Hardware) -> bool:
    """Whether a machine could be sold like this: with 1, 2, 4, 8 or 16 of each. Nodes with 7 have each lost one."""
    return kind.rails is not None and kind.accelerators.bit_count() <= 1 and kind.rails.bit_count() <= 1
