"""Explains why the driver could not initialise a GPU, from the kernel log, the PCI bus and /proc/driver/nvidia."""

from collections.abc import Iterator

from msgspec import structs

from nodetriage.base.language import tr
from nodetriage.base.text import series
from nodetriage.diagnose.finding import Code, Finding, command_in
from nodetriage.diagnose.probe import Probe, Result, Unreadable
from nodetriage.facts.events import Event
from nodetriage.facts.node import Node
from nodetriage.probes.absence import not_here
from nodetriage.probes.logged import ends, gpu_label, grouped, in_words, without_kernel_log
from nodetriage.probes.reported import known

_DRIVER_SOURCE = "NVIDIA/open-gpu-kernel-modules"
_NOT_LOADED = ("driver-signature-rejected", "driver-not-built-for-kernel", "driver-load-refused")
INIT_FAILED = Code(
    name="gpu-init-failed",
    summary="The driver could not initialise a GPU",
    explanation="The GPU is on the PCI bus, but nvidia-smi and CUDA do not see it.",
    advice="Drain the node and power-cycle it. If the GPU fails again, try another driver version, then have it "
    "reseated or replaced.",
    source=f"{_DRIVER_SOURCE}: osinit.c, nv-pci.c and osapi.c",
    severity="critical",
    owner="node-hardware",
    drain=True,
    fix="reboot",
)
NOUVEAU = Code(
    name="nouveau-holds-gpu",
    summary="Another driver, usually nouveau, holds a GPU",
    explanation="The NVIDIA driver cannot use a GPU that nouveau holds, and nouveau cannot run CUDA.",
    advice="Write `blacklist nouveau` into a file in /etc/modprobe.d, rebuild the initramfs and reboot. `lspci -k` "
    "shows who holds each GPU.",
    source=f"{_DRIVER_SOURCE}, nv.c; NVIDIA's driver installation guide",
    severity="critical",
    owner="node-software",
    drain=True,
)
MODULE_NOT_LOADED = Code(
    name="gpu-module-not-loaded",
    summary="The log shows that a kernel module of the GPU stack did not load",
    explanation="Without nvidia or nvidia_uvm CUDA cannot start; without nvidia_fs or "
    "gdrdrv, only GPUDirect Storage or GDRCopy is lost.",
    advice="Run `sudo modprobe` on it and read the end of `dmesg`. If symbols are unknown, rebuild it against the "
    "running kernel and driver; nvidia_fs needs the open kernel module.",
    source="NVIDIA/gds-nvidia-fs issue 34; the messages of udev and nvidia-persistenced",
    severity="warning",
    owner="node-software",
)


def check(node: Node) -> Iterator[Result]:
    found = [*_failures(node), *_nouveau(node), *known(node, "gpu.startup")]
    found = [finding for finding in found if not _is_overtaken(finding, node)]
    if not node.whole:  # a live driver is asked for its present state instead
        found += _refused_modules(node)
    yield from found
    if node.whole and not (node.gpus or node.driver.version):
        yield not_here(node, "NVIDIA GPU", tr("kernel log"))
        return
    yield from without_kernel_log(node)
    for gpu in node.gpus:
        if gpu.never_initialised and not (found or node.driver.answered or node.driver.errors):
            yield Unreadable(
                tr("{gpu} shows no VBIOS: it failed to initialise, or nothing has opened it yet", gpu=gpu.label)
            )


def _is_overtaken(finding: Finding, node: Node) -> bool:
    """Whether the driver has loaded since this error, as a GPU list shows.

    Bug reports also hold old installers' logs.
    """
    if not node.driver.answered or not finding.code.startswith("driver-"):
        return False
    if node.has_kind("nvidia-gpu-information"):
        return True
    return finding.code in _NOT_LOADED and not any("nvidia_" in quote.text for quote in finding.evidence)


def _current(node: Node, code: Code) -> list[Event]:
    return [event for event in node.events if event.current and event.signature.code == code.name]


def _vagueness(event: Event) -> tuple[bool, bool, bool]:
    is_general, signature = event.kind == "init-failed", event.signature
    return not signature.cure, is_general == bool(signature.cure), not signature.causes


def _failures(node: Node) -> Iterator[Finding]:
    current = _current(node, INIT_FAILED)
    # Many lines that give the reason name no GPU, so they are attached to each GPU that failed.
    reasons = [event for event in current if not event.device and event.kind != "init-failed"]
    if any(event.device or event.kind == "init-failed" for event in current):
        current = [event for event in current if event.device or event.kind == "init-failed"]
    for address, own in grouped(current, lambda event: event.device).items():
        gpu = node.gpu_at(address)
        came_up = (
            gpu.known_to_driver and not gpu.unreachable if gpu else all(each.known_to_driver for each in node.gpus)
        )
        if node.whole and came_up and (node.driver.answered or not node.has_read("gpu")):
            continue
        # A line that comes with its own remedy says more than the failure that follows it.
        own = [*own, *(event for event in reasons if event.signature.cure)]
        first = min(own, key=_vagueness)
        kind, advice, label = first.kind, first.signature.cure, gpu_label(address, node)
        name = in_words(label)
        title = tr(first.signature.title).format_map(first.fields | {"gpu": name[0].upper() + name[1:]})
        evidence = ends([event for event in own if event.kind == kind])
        finding = INIT_FAILED.finding(label, title, evidence, advice=tr(advice), fix=False if advice else None)
        finding = structs.replace(
            finding, causes=first.signature.ranked_causes, command=command_in(advice) or finding.command
        )
        if kind == "wrong-setup":
            finding = structs.replace(finding, owner="node-software", drain=False)
        if kind == "firmware-missing":
            finding = structs.replace(finding, owner="node-software")
            if all(event.kind == kind for event in own):  # the proprietary module can run without it
                finding = structs.replace(finding, severity="warning", drain=False)
        yield finding


def _refused_modules(node: Node) -> Iterator[Finding]:
    current = _current(node, MODULE_NOT_LOADED)
    for module, own in grouped(current, lambda event: event.fields.get("module", "nvidia").replace("-", "_")).items():
        if not (module == "nvidia" and node.driver.answered):
            yield MODULE_NOT_LOADED.finding(module, tr(own[0].signature.title, module=module), ends(own))


def _nouveau(node: Node) -> Iterator[Finding]:
    held = [device for device in node.pci.values() if device.is_gpu and device.driver == "nouveau"]
    refused = [event for event in node.events_of("other-driver") if event.current]
    module = node.host.modules.loaded.get("nouveau") if node.host.modules and not node.pci else None
    # A lone display card on nouveau is how many machines without CUDA are meant to run.
    if held and (len(held) > 1 or held[0].device_class != 0x0300 or refused):
        evidence = [device.driver_quote or device.quote for device in held]
        yield NOUVEAU.finding(
            "driver",
            tr("nouveau holds {addresses}", addresses=series(device.address for device in held)),
            [*evidence, *ends(refused)],
        )
    elif not node.whole and (refused or module) and not node.driver.answered:
        title = tr("nouveau is loaded") if module else tr("Another driver, usually nouveau, took a GPU first")
        yield NOUVEAU.finding(
            "driver", title, [module, *ends(refused)], severity=None if refused else "warning", drain=bool(refused)
        )


PROBE = Probe("gpu.startup", "GPU start-up", check, (INIT_FAILED, NOUVEAU, MODULE_NOT_LOADED))
