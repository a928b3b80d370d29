"""Can each pair of GPUs read and write each other's memory, where the hardware allows it?"""

from collections.abc import Iterator
from itertools import combinations

from msgspec import Struct

from nodetriage.base.language import tr, translatable
from nodetriage.base.text import count, series
from nodetriage.diagnose.finding import Code, Finding
from nodetriage.diagnose.probe import Probe, Result, Skipped, Unreadable
from nodetriage.facts.gpu import Cell, Matrix
from nodetriage.facts.node import Node
from nodetriage.probes.absence import lost_gpus, without_gpu_data
from nodetriage.probes.gpu.mesh import Pair
from nodetriage.probes.gpu.peer_access import against_the_pattern, against_the_wiring, under_mig

_RESET_ADVICE = (
    "Drain the node, reset the GPUs and check again. If the fault stays after a reset and a reboot, report it to the "
    "hardware vendor with this evidence."
)
_MEANINGS = {
    "CNS": translatable("CNS means that the chipset does not carry peer traffic."),
    "GNS": translatable("GNS means that this GPU model has no PCIe peer access."),
    "TNS": translatable("TNS means that the path between the cards does not carry peer traffic."),
    "DR": translatable("DR means that a driver option turned peer access off."),
    "NS": translatable("NS between PCIe cards means that they share no PCIe switch or bridge that carries it."),
}
_CANNOT = {  # by (reading fails, writing fails)
    (True, True): translatable("{first} and {second} cannot read or write each other's memory"),
    (True, False): translatable("{first} and {second} cannot read each other's memory"),
    (False, True): translatable("{first} and {second} cannot write each other's memory"),
    (False, False): translatable("{first} and {second} cannot access each other's memory"),
}
# Boards with NVSwitch have eight GPUs, so a smaller matrix of nothing but NS is taken for PCIe cards.
_SWITCHED_BOARD = 8

PAIR_UNSUPPORTED = Code(
    name="p2p-pair-unsupported",
    summary="Peer access fails between GPUs that should have it",
    explanation="NCCL aborts when GPUs joined by NVLink have no peer access, and otherwise falls back to a much "
    "slower path. A known driver bug leaves a pair like this after the driver first loads; a GPU reset usually fixes "
    "it.",
    advice=_RESET_ADVICE,
    source="NVIDIA/nccl issue 2329; NVIDIA/open-gpu-kernel-modules, p2p_caps.c; Tencent Cloud's H800 test guide",
    severity="critical",
    owner="node-software",
    drain=True,
    fix="gpu-reset",
)
GPU_ISOLATED = Code(
    name="p2p-gpu-isolated",
    summary="One GPU has peer access to no other",
    explanation="The other GPUs reach each other, so this one's links have failed to train or it has dropped out of "
    "the fabric. Jobs that include it abort or run very slowly.",
    advice=_RESET_ADVICE,
    source="NVIDIA/open-gpu-kernel-modules, p2p_caps.c",
    severity="critical",
    owner="node-hardware",
    drain=True,
    fix="gpu-reset",
)
NOT_OFFERED = Code(
    name="p2p-not-offered",
    summary="This hardware has no peer access on some pairs, which is normal",
    explanation="It is a limit of the platform, not a fault: NCCL falls back to shared memory on the host for "
    "those pairs.",
    advice="No action is needed. A GPU reset would change nothing.",
    needs_no_action=True,
    source="nvml.h, nvmlGpuP2PStatus_t; public nvidia-smi output of GeForce, L4 and cloud machines",
    severity="info",
    owner="node-hardware",
)


class _Broken(Struct):
    """A pair that is not OK, with its cells from all matrices."""

    cells: list[Cell] = []
    capabilities: list[str] = []
    why_faulty: str | None = None

    @property
    def statuses(self) -> set[str]:
        return {cell.value for cell in self.cells}


def check(node: Node) -> Iterator[Result]:
    yield from lost_gpus(node)
    if not node.p2p:
        if (
            node.whole
            and node.driver.answered
            and sum(gpu.known_to_driver and not gpu.unreachable for gpu in node.gpus) < 2
        ):
            yield Skipped(tr("fewer than two GPUs answer"))
        else:
            yield from without_gpu_data(node, "nvidia-smi topo -p2p r")
        return
    broken: dict[Pair, _Broken] = {}
    for matrix in node.p2p:
        yield from _examine(matrix, node, broken)
    everyone = list(dict.fromkeys(gpu for matrix in node.p2p for gpu in matrix.gpus))
    yield from _faults({pair: entry for pair, entry in broken.items() if entry.why_faulty}, everyone)
    normal = {pair: entry for pair, entry in broken.items() if not entry.why_faulty and entry.statuses != {"U"}}
    if normal:
        yield _normal(normal, node)


def _examine(matrix: Matrix, node: Node, broken: dict[Pair, _Broken]) -> Iterator[Unreadable]:
    gpus = [label for label in matrix.gpus if not ((gpu := node.gpu(label)) and gpu.unreachable)]
    cells = {pair: matrix.between(*pair) for pair in combinations(gpus, 2)}
    bad = {pair: own for pair, found in cells.items() if (own := [cell for cell in found if cell.value != "OK"])}
    if unread := [pair for pair, found in cells.items() if not found]:
        yield Unreadable(
            tr("the matrix in {source} lacks {pairs}", source=matrix.source, pairs=count(len(unread), "pair"))
        )
    reasons = against_the_pattern(node, gpus, set(cells) - set(bad), bad)
    for pair, found in bad.items():
        entry = broken.setdefault(pair, _Broken())
        entry.cells += found
        entry.capabilities.append(matrix.capability or "")
        if not under_mig(node, pair):
            entry.why_faulty = entry.why_faulty or against_the_wiring(matrix, node, pair, found) or reasons.get(pair)
        if not entry.why_faulty and entry.statuses == {"U"}:
            yield Unreadable(tr("the driver reports U (unknown) in {source}", source=matrix.source))
    known = node.topologies or any((gpu := node.gpu(label)) and gpu.model for label in gpus)
    all_ns = len(bad) == len(cells) and {cell.value for found in bad.values() for cell in found} == {"NS"}
    if all_ns and len(gpus) >= _SWITCHED_BOARD and not known and matrix.capability in (None, "read", "write"):
        for pair in bad:
            del broken[pair]
        yield Unreadable(tr("NS on every pair is normal for PCIe cards and a fault on SXM boards: add `nvidia-smi -L`"))


def _faults(faulty: dict[Pair, _Broken], everyone: list[str]) -> Iterator[Finding]:
    isolated = [gpu for gpu in everyone if sum(gpu in pair for pair in faulty) == len(everyone) - 1 > 1]
    if len(isolated) == len(everyone):
        yield _finding(PAIR_UNSUPPORTED, "GPUs", tr("No pair of GPUs has peer access"), faulty, everyone)
        return
    for gpu in isolated:
        own = {pair: entry for pair, entry in faulty.items() if gpu in pair}
        yield _finding(GPU_ISOLATED, gpu, tr("{gpu} has peer access to no other GPU", gpu=gpu), own, [gpu])
    rest = {pair: entry for pair, entry in faulty.items() if set(pair).isdisjoint(isolated)}
    if len(rest) > len(everyone) / 2:
        devices = [gpu for gpu in everyone if any(gpu in pair for pair in rest)]
        title = tr("No peer access on {pairs}", pairs=series(("-".join(pair) for pair in rest), 4))
        yield _finding(PAIR_UNSUPPORTED, "GPUs", title, rest, devices)
        return
    for pair, entry in rest.items():
        title = tr(_CANNOT["read" in entry.capabilities, "write" in entry.capabilities], first=pair[0], second=pair[1])
        yield _finding(PAIR_UNSUPPORTED, "-".join(pair), title, {pair: entry}, list(pair))


def _finding(code: Code, component: str, title: str, pairs: dict[Pair, _Broken], devices: list[str]) -> Finding:
    statuses = sorted({status for entry in pairs.values() for status in entry.statuses})
    by_option = statuses == ["DR"]
    return code.finding(
        component,
        tr("{title} (P2P {statuses})", title=title, statuses="/".join(statuses)),
        [cell.quote for entry in pairs.values() for cell in entry.cells],
        detail=next(iter(pairs.values())).why_faulty or "",
        advice=tr("A driver option turned it off: look for NVreg_RegistryDwords in /etc/modprobe.d.")
        if by_option
        else None,
        devices=devices,
        fix=False if by_option else None,
    )


def _normal(pairs: dict[Pair, _Broken], node: Node) -> Finding:
    statuses = sorted({status for entry in pairs.values() for status in entry.statuses} & set(_MEANINGS))
    details = [tr(_MEANINGS[status]) for status in statuses]
    if any(under_mig(node, pair) for pair in pairs):
        details = [tr("A GPU in MIG mode has no peer access.")]
    elif any(gpu.model and gpu.model.consumer for gpu in node.gpus):
        details.insert(0, tr("Consumer (GeForce) cards have no PCIe peer access by design."))
    elif "NS" in statuses and not node.topologies and not any(gpu.model for gpu in node.gpus):
        details.append(tr("On an SXM board it would be a fault: add `nvidia-smi -L` to be sure."))
    title = tr(
        "No peer access on {pairs} ({statuses}), which is normal here",
        pairs=count(len(pairs), "pair"),
        statuses="/".join(statuses),
    )
    quotes = [cell.quote for entry in pairs.values() for cell in entry.cells]
    return NOT_OFFERED.finding("GPUs", title, quotes[:4], detail=" ".join(details))


PROBE = Probe("gpu.p2p", "P2P matrix", check, (PAIR_UNSUPPORTED, GPU_ISOLATED, NOT_OFFERED), ("gpu",))
