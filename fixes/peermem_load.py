"""peermem-load: loads nvidia_peermem and, only if that works, makes it load at boot."""

from collections.abc import Sequence

from nodetriage.base.language import tr, translatable
from nodetriage.diagnose.finding import Finding
from nodetriage.facts.node import Node
from nodetriage.fixes.engine.conditions import on_the_host
from nodetriage.fixes.engine.plan import Condition, Fix, Plan, Step, write_file
from nodetriage.probes.rdma.gpudirect import loads_at_boot, peer_memory

_FILE = "/etc/modules-load.d/nodetriage-peermem.conf"
_REBUILD = translatable(
    "The module was built without the peer-memory symbols of MLNX_OFED or DOCA-OFED, or against "
    "another version of them, so trying again cannot help. Install OFED first, then rebuild the NVIDIA "
    "driver."
)


def _hints() -> dict[str, str]:
    return {
        "invalid argument": tr('"Invalid argument": {advice}', advice=tr(_REBUILD)),
        "unknown symbol": tr(_REBUILD),
        "not found": tr(
            "The driver installed for this kernel lacks the module, which ships with driver 470 and later."
        ),
    }


def plan(node: Node, findings: Sequence[Finding]) -> Plan:
    modules = node.host.modules
    module = "nv_peer_mem" if modules and modules.find("nv_peer_mem") else "nvidia_peermem"
    steps, undo = [], []
    if not peer_memory(node):
        steps.append(Step(tr("Load {module}", module=module), ("modprobe", module), hints=_hints()))
        undo.append(Step(tr("Unload it"), ("modprobe", "-r", module)))
    if not loads_at_boot(node):
        steps.append(write_file(tr("Load it at every boot"), _FILE, [module]))
        undo.append(Step(tr("Stop loading it at boot"), ("rm", "-f", _FILE)))
    conditions = list(on_the_host(node))
    if node.host.driver_in_container:
        remedy = tr("It runs in a container: set driver.rdma.enabled in the GPU Operator instead.")
        conditions.append(Condition(tr("The driver is installed on the host"), False, remedy))
    if banned := [quote.text for quote in node.host.peermem_at_boot or [] if ": blacklist " in quote.text]:
        conditions.append(
            Condition(
                tr("The module is not blacklisted"), False, tr("Find out why, then remove {banned}", banned=banned[0])
            )
        )
    return Plan(
        why=tr("The module lets the RDMA cards read and write GPU memory directly."),
        steps=tuple(steps),
        conditions=tuple(conditions),
        interrupts=tr("Nothing. Running jobs use it only after they restart."),
        undo=tuple(undo),
        undo_note=tr("`nodetriage fix --undo` undoes it."),
        after_reboot=tr("The change stays."),
        verify=("rdma.gpudirect",),
        if_still_broken=tr(
            "Read `dmesg | grep peermem`. With the open kernel module on Linux 5.12 or later, DMA-BUF replaces it."
        ),
    )


FIX = Fix("peermem-load", translatable("Load nvidia_peermem, now and at boot"), plan)
