"""acs-disable: clears ACS on the bridges above GPUs and RDMA cards, where nothing relies on it."""

from collections.abc import Iterator, Sequence

from nodetriage.base.language import tr, translatable
from nodetriage.base.text import series
from nodetriage.diagnose.finding import Finding
from nodetriage.facts.node import Node
from nodetriage.facts.pci import PciDevice, pci_address
from nodetriage.fixes.engine.conditions import drained, on_the_host, why_unread
from nodetriage.fixes.engine.plan import Condition, Fix, Plan, Step
from nodetriage.fixes.engine.quiesce import GPU_SOURCES, holders_known, jobs_on
from nodetriage.probes.pcie.acs import isolating_devices, redirecting_bridges


def _set(title: str, bridge: PciDevice, control: int) -> Step:
    return Step(title, ("setpci", "-s", bridge.address, f"ECAP_ACS+0x6.w={control:04x}"))


def _conditions(node: Node, bridges: list[PciDevice]) -> Iterator[Condition]:
    yield from on_the_host(node)
    in_vm = node.host.in_vm
    remedy = {
        True: tr("A virtual machine needs ACS."),
        False: "",
        None: why_unread(node, "host") or tr("neither the CPU's flags nor the firmware show it"),
    }
    yield Condition(tr("This is bare metal"), None if in_vm is None else not in_vm, remedy[in_vm])
    lent, unread = isolating_devices(node), why_unread(node, "pci", "pcie")
    remedy_lent = tr("ACS isolates {names} from the host.", names=series(device.address for device in lent))
    yield Condition(
        tr("No device uses vfio or virtual functions"),
        False if lent else None if unread else True,
        remedy_lent if lent else unread or "",
    )
    if any(pci_address(bridge.address) != bridge.address for bridge in bridges):
        yield Condition(tr("Each bridge has a plain PCI address"), False)


def plan(node: Node, findings: Sequence[Finding]) -> Plan:
    bridges = redirecting_bridges(node)
    gpus = [gpu for gpu in node.gpus if gpu.known_to_driver]
    jobs = jobs_on(node, gpus)
    return Plan(
        why=tr("Without ACS, a PCIe switch passes peer traffic straight from one device to the other."),
        steps=tuple(_set(tr("Clear ACS on {address}", address=bridge.address), bridge, 0) for bridge in bridges),
        conditions=(*_conditions(node, bridges), holders_known(node, gpus), *drained(node, jobs)),
        disruptive=True,
        interrupts=tr(
            "The route of peer traffic changes, so no job may run. Devices are no longer isolated from each other."
        ),
        undo=tuple(
            _set(tr("Set ACS again on {address}", address=bridge.address), bridge, bridge.acs_control or 0)
            for bridge in bridges
        ),
        undo_note=tr("`nodetriage fix --undo` undoes it."),
        lasts=False,
        after_reboot=tr("The change is lost at a reboot. To keep it, disable ACS in the firmware settings."),
        jobs=tuple(jobs),
        verify=("pcie.acs", "pcie.errors"),
        if_still_broken=tr("The firmware may lock the setting: disable ACS there."),
    )


def _guard_undo(node: Node, steps: Sequence[Step]) -> Plan:
    gpus = [gpu for gpu in node.gpus if gpu.known_to_driver]
    jobs = jobs_on(node, gpus)
    return Plan(
        why="",
        conditions=(holders_known(node, gpus), *drained(node, jobs)),
        disruptive=True,
        interrupts=tr("The route of peer traffic changes, so no job may run."),
        jobs=tuple(jobs),
    )


FIX = Fix(
    "acs-disable", translatable("Disable ACS above the GPUs and RDMA cards"), plan, GPU_SOURCES, guard_undo=_guard_undo
)
