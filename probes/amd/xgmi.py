"""Are the XGMI links between AMD GPUs up, and does traffic use them?"""

from collections.abc import Iterator

from nodetriage.base.language import tr
from nodetriage.base.text import count, series
from nodetriage.diagnose.finding import Code, Finding
from nodetriage.diagnose.probe import Probe, Result
from nodetriage.facts.amd import AmdGpu, LinkRow
from nodetriage.facts.node import Node
from nodetriage.facts.vendors.amd import SOURCE
from nodetriage.probes.amd.absence import nothing_to_judge

_BOARD, _MOST_ON_A_BRIDGE = 8, 4  # cards are bridged in twos or fours, so a larger group is a baseboard
_REPAIR = "Drain the node, and power-cycle it. If the fault stays, have the GPU modules reseated, then replaced."

DOWN = Code(
    name="amd-xgmi-link-down",
    summary="An XGMI link between AMD GPUs is down",
    explanation="There is no switch, so each pair of GPUs has only its own link. Collectives over that pair hang, fail "
    "or take the much slower way over PCIe.",
    advice=_REPAIR,
    source="amd-smi, xgmi.py; amd/node-scraper",
    severity="critical",
    owner="node-hardware",
    drain=True,
    fix="reboot",
    breaks=("gpu.xgmi",),
)
UNUSED = Code(
    name="amd-xgmi-ports-unused",
    summary="XGMI ports read as down on every GPU alike, which is not a fault",
    explanation="Ports that a board does not wire read as down, and so do all ports in a guest with an older amd-smi.",
    advice="No action is needed. To be sure, compare with `amd-smi xgmi --link-status` on a good node of this kind.",
    needs_no_action=True,
    source="amd-smi's changelog; ROCm/rocm-systems pull request 2053",
    severity="info",
    owner="node-hardware",
)
ERRORS = Code(
    name="amd-xgmi-error",
    summary="An AMD GPU reports errors on its XGMI links",
    explanation="Data between GPUs was damaged on its way. Reading this status clears it, so a second reading may "
    "show nothing.",
    advice=_REPAIR,
    source="ROCm Data Center Tool, its XGMI health check",
    severity="critical",
    owner="node-hardware",
    drain=True,
    fix="reboot",
    breaks=("gpu.xgmi",),
)


def check(node: Node) -> Iterator[Result]:
    gpus = [gpu for gpu in node.amd.gpus if not gpu.is_desktop]
    tables = [
        {gpu: row for gpu in gpus if (row := getattr(gpu, form)) and (row.count("U") or row.count("D"))}
        for form in ("peers", "ports")
    ]
    routes = {gpu: gpu.routes for gpu in gpus if gpu.routes}
    if not (any(tables) or routes or any(gpu.readings.has("xgmi_error") for gpu in gpus)):
        yield nothing_to_judge(node, tr("XGMI links"), "amd-smi xgmi --link-status")
    found = [finding for table in tables for finding in _states(table)] + list(_routes(routes, node))
    # The tables describe the same links, so report only one finding.
    yield from sorted(found, key=lambda finding: not finding.is_fault)[:1]
    for gpu in gpus:
        if raised := gpu.readings.raised("xgmi_error"):
            yield ERRORS.finding(gpu.label, tr("{gpu} reports errors on its XGMI links", gpu=gpu.label), raised)


def _states(rows: dict[AmdGpu, LinkRow]) -> Iterator[Finding]:
    down = {gpu: row for gpu, row in rows.items() if row.count("D")}
    if not down:
        return
    best = max(row.count("U") for row in rows.values())
    names_peers = any(row.count("SELF") for row in rows.values())
    # Every GPU of a full baseboard has a link to each of the others.
    full = next((gpu.baseboard - 1 for gpu in rows if gpu.baseboard == len(rows) and not gpu.is_virtual), 0)
    broken = {gpu: row for gpu, row in down.items() if best and (names_peers or row.count("U") < max(best, full))}
    if broken:
        worst = max(broken, key=lambda gpu: broken[gpu].count("D"))
        labels, evidence = [gpu.label for gpu in broken], [row.quote for row in broken.values()]
        if len(broken) == 2 and broken[worst].count("D") == 1:
            yield DOWN.finding(
                "-".join(labels),
                tr("The XGMI link between {gpus} is down", gpus=series(labels)),
                evidence,
                devices=labels,
            )
        elif len(broken) == 1 or sum(row.count("D") > 1 for row in broken.values()) == 1:
            title = tr("{gpu} has {links} down", gpu=worst.label, links=count(broken[worst].count("D"), "XGMI link"))
            yield DOWN.finding(worst.label, title, [broken[worst].quote, *evidence])
        else:
            yield DOWN.finding(
                ",".join(labels), tr("XGMI links are down on {gpus}", gpus=series(labels)), evidence, devices=labels
            )
    elif len(rows) == 1 and 0 < best < _BOARD - 1:
        ((gpu, row),) = down.items()
        yield DOWN.finding(
            gpu.label,
            tr("{gpu} has {links} down", gpu=gpu.label, links=count(row.count("D"), "XGMI link")),
            [row.quote],
            detail=tr(
                "A port that the board does not wire reads the same, and no other GPU was given to compare with."
            ),
            advice=tr(
                "Run `amd-smi xgmi --link-status` for all GPUs. If the others have more links up, drain the node."
            ),
            severity="warning",
            drain=False,
            fix=False,
        )
    else:
        title = tr("Some XGMI ports read as down on every GPU alike, which is normal on some boards and in guests")
        yield UNUSED.finding("AMD GPUs", title, [row.quote for row in down.values()][:2])


def _routes(rows: dict[AmdGpu, LinkRow], node: Node) -> Iterator[Finding]:
    """Check that a baseboard is one hive, that is, one group of GPUs joined by XGMI."""
    if len(rows) != _BOARD or any(len(row.cells) != _BOARD for row in rows.values()):
        return
    hive = max(row.count("XGMI") for row in rows.values()) + 1
    outside = {gpu: row for gpu, row in rows.items() if row.count("PCIE") and row.count("XGMI") + 1 < hive}
    if hive > _MOST_ON_A_BRIDGE and outside:
        labels = [gpu.label for gpu in outside]
        title = tr("The other GPUs reach {gpus} over PCIe instead of XGMI", gpus=series(labels))
        yield DOWN.finding(",".join(labels), title, [row.quote for row in outside.values()], devices=labels)
    elif not node.host.in_vm and all(gpu.baseboard and row.count("PCIE") for gpu, row in rows.items()):
        title = tr("The GPUs of an AMD Instinct baseboard reach each other over PCIe instead of XGMI")
        yield DOWN.finding("AMD GPUs", title, [row.quote for row in rows.values()][:2])


PROBE = Probe("amd.xgmi", "XGMI links", check, (DOWN, ERRORS, UNUSED), (SOURCE,))
