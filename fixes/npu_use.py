"""Finds who uses Ascend chips or a vNPU, from npu-smi's process table and from open device files.

Neither is enough alone. The table can miss a process, and a job holds the driver's shared files, which name no chip.
"""

from collections.abc import Iterator, Sequence

from msgspec import Struct

from nodetriage.base.language import tr
from nodetriage.base.text import series
from nodetriage.facts.host import Holder
from nodetriage.facts.node import Node
from nodetriage.facts.npu import Npu
from nodetriage.facts.vnpu import Partition
from nodetriage.fixes.engine.conditions import why_unread
from nodetriage.fixes.engine.plan import Condition

PLUGIN_PROCESS = "device-plugin"
# Monitors keep the driver open to watch every chip, but run no work. Source: the manifests of Ascend/mind-cluster.
_MONITORS = (PLUGIN_PROCESS, "npu-exporter", "noded")


class Use(Struct, frozen=True):
    jobs: list[Holder]
    containers: list[str]  # containers that were given the device, even if idle
    doubts: list[str]  # why there may be other users

    def known(self, what: str) -> Condition:
        return Condition(
            tr("Every process that uses {what} is known", what=what), None if self.doubts else True, self._why
        )

    def idle(self, what: str) -> Condition:
        text = tr("Nothing uses {what}", what=what)
        users = [tr("{job} uses it", job=job) for job in self.jobs] + [
            tr("container {name} has it", name=name) for name in self.containers
        ]
        if users:
            return Condition(text, False, f"{'; '.join(users)}.")
        return Condition(text, None if self.doubts else True, self._why)

    @property
    def _why(self) -> str:
        return "; ".join(self.doubts)


def partition_of(node: Node, chip: Npu) -> Partition | None:
    return next((each for each in node.partitions if (each.card, each.chip) == (chip.card, chip.chip)), None)


def chips_on_card(node: Node, card: int | None) -> list[Npu]:
    return [chip for chip in node.npus if chip.card == card]


def use_of_chips(node: Node, chips: Sequence[Npu]) -> Use:
    files = {f"davinci{chip.physical_id}" for chip in chips}
    use = _use(node, chips, files, working=_listed_on(chips))
    if nameless := [chip.label for chip in chips if chip.physical_id is None]:
        use.doubts.append(tr("the device file of {nameless} is not known", nameless=series(nameless)))
    return use


def use_of_vnpu(node: Node, chip: Npu, vnpu: int) -> Use:
    """Find a vNPU's users by device file. npu-smi lists processes by chip, so it cannot tell vNPUs apart."""
    return _use(node, [chip], {f"vdavinci{vnpu}", f"davinci{vnpu}"}, working=set())


def _listed_on(chips: Sequence[Npu]) -> set[int]:
    return {pid for chip in chips for pid, _ in chip.processes or ()}


def _use(node: Node, chips: Sequence[Npu], files: set[str], working: set[int]) -> Use:
    holders = [each for each in node.host.npu_holders if each.name not in _MONITORS or each.pid in working]
    jobs = [each for each in holders if each.pid in working or files.intersection(each.npu_files)]
    given = [each.container for each in holders if each.npus_given and files.intersection(each.npus_in_reach or ())]
    doubts = list(_doubts(node, chips, files, [each for each in holders if each not in jobs]))
    return Use(jobs, list(dict.fromkeys(filter(None, given))), doubts)


def _doubts(node: Node, chips: Sequence[Npu], files: set[str], others: Sequence[Holder]) -> Iterator[str]:
    if unread := why_unread(node, "holders", "npu"):
        yield unread
        return
    for pid in sorted(_listed_on(chips) - {holder.pid for holder in node.host.npu_holders}):
        yield tr("npu-smi lists pid {pid}, which was not found with the driver open", pid=pid)
    elsewhere = _listed_on(node.npus) - _listed_on(chips)
    for holder in others:
        shared = any(not name[-1].isdigit() for name in holder.npu_files if name)
        in_reach = not holder.npus_in_reach or files.intersection(holder.npus_in_reach)
        if shared and in_reach and holder.pid not in elsewhere:
            yield tr(
                "{holder} has the driver open, for a device that npu-smi does not name: stop it, or wait for it",
                holder=holder,
            )
