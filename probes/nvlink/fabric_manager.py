"""Where NVSwitches need fabric manager: does it run, start at boot and match the driver?"""

from collections.abc import Iterator

from msgspec import structs

from nodetriage.base.language import tr
from nodetriage.diagnose.finding import Code, Finding, command_in
from nodetriage.diagnose.probe import Probe, Result, Skipped, Unreadable
from nodetriage.facts.document import Quote
from nodetriage.facts.events import Event
from nodetriage.facts.host import FABRIC_MANAGER_PROCESS, FABRIC_MANAGER_UNIT
from nodetriage.facts.node import Node
from nodetriage.knowledge.gpu_models import at_least
from nodetriage.probes.absence import gaps
from nodetriage.probes.logged import ends

_RENAMED_IN_BRANCH = 580  # Source: NVIDIA/gpu-driver-container's install scripts

NOT_RUNNING = Code(
    name="fabricmanager-not-running",
    summary="Fabric manager is not running on an NVSwitch node",
    explanation="Fabric manager sets up the NVSwitches and registers each GPU. Without it, new CUDA programs fail "
    "with error 802 or lose NVLink, even while the links and the fabric state still look healthy.",
    advice="Read `journalctl -u nvidia-fabricmanager` for why it stopped, then start it with the guided fix. From "
    "Hopper on, a restart alone is not enough once the fabric has been up: the GPUs need a reset too.",
    source="Fabric Manager user guide; NVIDIA/NVSentinel issue 883; NVIDIA/nccl issue 1488",
    severity="critical",
    owner="node-software",
    drain=True,
    fix="fabricmanager-restart",
)
NOT_ENABLED = Code(
    name="fabricmanager-not-enabled",
    summary="Fabric manager will not start at boot",
    explanation="After the next reboot, CUDA programs will fail with error 802 until someone starts it.",
    advice="Run `sudo systemctl enable nvidia-fabricmanager`. That interrupts nothing.",
    source="Fabric Manager user guide",
    severity="warning",
    owner="node-software",
    fix="fabricmanager-restart",
)
VERSION_MISMATCH = Code(
    name="fabricmanager-version-mismatch",
    summary="Fabric manager and the driver differ in version",
    explanation="Fabric manager refuses to start unless its full version equals the loaded driver's, so restarting it "
    "cannot help.",
    advice="Install the fabric manager package of exactly the same version as the driver, and hold both packages.",
    source="Fabric Manager user guide; a public log in which 550.127.05 refuses 550.120",
    severity="critical",
    owner="node-software",
    drain=True,
    fix="fabricmanager-restart",
)
LOGGED_ERROR = Code(
    name="fabricmanager-error",
    summary="Fabric manager logged an error, and no success after it",
    explanation="Its log says why it could not set the fabric up, or could not serve a job's request for multicast.",
    advice="Read the lines around it in /var/log/fabricmanager.log. If jobs fail, restart it with the guided fix.",
    source="public fabric manager logs",
    severity="warning",
    owner="node-software",
    fix="fabricmanager-restart",
)
NOT_NEEDED = Code(
    name="fabricmanager-not-needed",
    summary="Fabric manager is not running on a node that does not need it",
    explanation="Without an NVSwitch on this host it has nothing to do, and says NV_WARN_NOTHING_TO_DO. That is "
    "harmless on PCIe cards, in guests, and on GB200, whose switch trays run it.",
    advice="No action is needed. Disable the unit to silence it. If this is an HGX or DGX board after all, its "
    "NVSwitches are not visible: pass them to the guest too, or on B200 and B300 install nvlsm and load ib_umad.",
    needs_no_action=True,
    source="Fabric Manager user guide; leptonai/gpud pull 1106",
    severity="info",
    owner="node-software",
)
OUT_OF_SIGHT = Code(
    name="fabricmanager-out-of-sight",
    summary="A container cannot see fabric manager, but the fabric that it set up is healthy",
    explanation="The GPUs show that fabric manager has done its work. They would look the same if it had died since.",
    advice="No action is needed. If CUDA fails with error 802, run nodetriage on the host, or mount the host and "
    "give it as `--root`.",
    needs_no_action=True,
    source="Fabric Manager user guide",
    severity="info",
    owner="node-software",
)


def is_needed(node: Node) -> bool:
    """Whether this node needs fabric manager. B200 and B300 hide their switches from PCI, and their guests run none."""
    unit = node.host.units.get(FABRIC_MANAGER_UNIT)
    hidden = [gpu for gpu in node.gpus if gpu.model and gpu.model.hidden_switches]
    unregistered = any(gpu.fabric and gpu.fabric.state != "Completed" for gpu in hidden)
    on_bare_metal = any(gpu.in_guest is False for gpu in hidden)
    return bool(node.nvswitches) or on_bare_metal or bool(unregistered and unit and unit.installed)


def is_running(node: Node) -> bool:
    unit = node.host.units.get(FABRIC_MANAGER_UNIT)
    return FABRIC_MANAGER_PROCESS in node.host.daemons or bool(unit and unit.active)


def versions_differ(node: Node) -> bool:
    installed, driver = node.host.fabric_manager_version, node.driver.version
    return bool(installed and driver and installed != driver)


def install_command(driver: str) -> str:
    branch = driver.partition(".")[0]
    if branch.isdecimal() and int(branch) >= _RENAMED_IN_BRANCH:
        deb, rpm = "nvidia-fabricmanager", "nvidia-fabricmanager"
    else:
        deb, rpm = f"nvidia-fabricmanager-{branch}", "nvidia-fabric-manager"
    return tr("`apt install '{deb}={version}*'` or `dnf install {rpm}-{version}`", deb=deb, rpm=rpm, version=driver)


def check(node: Node) -> Iterator[Result]:
    if not node.whole:
        yield from _in_saved_output(node)
    elif not is_needed(node):
        if node.gpus or node.driver.version:
            yield from gaps(node, "pci", "driver")
        yield Skipped(tr("not needed: this host drives no NVSwitch"))
    elif node.source("fabric-manager") and not node.capture.get(f"systemctl show {FABRIC_MANAGER_UNIT}"):
        yield from gaps(node, "fabric-manager")
        yield Skipped(tr("the NVIDIA driver is not loaded"))
    else:
        yield from _service(node)
        yield from _logged_errors(node) if not is_running(node) else ()


def _in_saved_output(node: Node) -> Iterator[Result]:
    unit = node.host.units.get(FABRIC_MANAGER_UNIT)
    no_switch = [event for event in node.events_of("fabric-manager-no-switch") if event.current]
    models = [gpu.model for gpu in node.gpus if gpu.model]
    switchless = bool(models) and all(model.form != "sxm" for model in models)
    if not is_needed(node) and (switchless or (no_switch and not any(model.hidden_switches for model in models))):
        if no_switch or (unit and unit.installed and not unit.active):
            evidence = [unit.quote if unit else None, *ends(no_switch)]
            yield NOT_NEEDED.finding(
                "fabric manager", tr("Fabric manager is not running, and is not needed here"), evidence
            )
        else:
            yield Skipped(tr("not needed: these GPUs have no NVSwitch on this host"))
    elif unit and not unit.installed and not is_needed(node):
        yield Skipped(tr("it is not installed, and nothing given shows an NVSwitch"))
    elif unit or versions_differ(node):
        yield from _service(node)
        yield from _logged_errors(node) if not is_running(node) else ()
    elif node.has_kind("fabric-manager-log"):
        yield from _logged_errors(node)
    else:
        yield Skipped(tr("no status or log of fabric manager was given"))


def _is_explained(event: Event) -> bool:
    return event.kind == "fabric-manager-error" and bool(event.signature.cure or event.signature.causes)


def _with_reason(finding: Finding, node: Node) -> Finding:
    """Add the logged reason. An error with its own remedy replaces the restart, since it would only come back."""
    for event in node.events_of("fabric-manager-error"):
        if event.current and _is_explained(event):
            finding = structs.replace(finding, causes=event.signature.ranked_causes)
            if cure := event.signature.cure:
                return structs.replace(finding, advice=tr(cure), command=command_in(cure), fix=None)
            return finding
    return finding


def _logged_errors(node: Node) -> Iterator[Result]:
    kinds = ["fabric-manager-error", "fabric-manager-no-switch"]
    if node.whole:  # in a saved log, it has a finding of its own
        kinds.append("nvlink-fatal")
    if errors := [event for event in node.events_of(*kinds) if event.current]:
        first = next((event for event in errors if _is_explained(event)), errors[0])
        said = first.fields.get("text", tr("it found no NVSwitch; on B200 and B300, check that nvlsm is installed"))
        own_title = tr(first.signature.title, text=said) if _is_explained(first) else ""
        title = own_title or tr("Fabric manager logged: {said}", said=said)
        yield _with_reason(LOGGED_ERROR.finding("fabric manager", title, [first.quote, *ends(errors)]), node)
        return
    failed = [event for event in node.events_of("fabric-manager-failed") if event.current]
    # The unit's state and a wrong version have findings of their own.
    if failed and FABRIC_MANAGER_UNIT not in node.host.units and not versions_differ(node):
        yield LOGGED_ERROR.finding("fabric manager", tr("Fabric manager failed to start, or stopped"), ends(failed))


def _service(node: Node) -> Iterator[Result]:
    host, driver, running = node.host, node.driver, is_running(node)
    unit = host.units.get(FABRIC_MANAGER_UNIT)
    managed_by_systemd = unit is not None and unit.installed and (unit.active or not running)
    # It may run in the driver container of a Kubernetes node, whose files we cannot see.
    if running and not managed_by_systemd and (unit is not None or host.driver_in_container):
        return
    if driver.version and versions_differ(node):
        yield VERSION_MISMATCH.finding(
            "fabric manager",
            tr(
                "Fabric manager {installed} does not match driver {version}",
                installed=host.fabric_manager_version,
                version=driver.version,
            ),
            [host.fabric_manager_quote, driver.quote],
            detail=tr("The old one still runs, but the next start will fail.") if running else "",
            advice=tr(
                "Install the same version as the driver, with {command}, and hold both. If the driver was upgraded "
                "too and waits for a reboot, reboot instead.",
                command=install_command(driver.version),
            ),
            severity="warning" if running else None,
            drain=not running,
        )
    if unit is None:
        yield from _without_systemd(node) if node.whole else ()
        return
    if unit.state == "activating":
        yield Unreadable(tr("fabric manager is starting; check again in a minute"))
    elif not unit.installed:
        yield from gaps(node, "processes")
        if node.has_read("processes") or not node.whole:
            advice = (
                tr("Install it with {command}, then start it.", command=install_command(driver.version))
                if driver.version
                else None
            )
            title = tr("Fabric manager is not installed, but this node has NVSwitches")
            yield NOT_RUNNING.finding("fabric manager", title, [unit.quote, *node.nvswitches], advice=advice)
    elif not running and "processes" not in node.capture.pending:
        title = tr("Fabric manager is not running ({state})", state=unit.state)
        yield _with_reason(NOT_RUNNING.finding("fabric manager", title, [unit.quote]), node)
    if unit.installed and unit.file_state.startswith(("disabled", "masked")):
        yield NOT_ENABLED.finding("fabric manager", tr("Fabric manager is not enabled at boot"), [unit.file_quote])


def _proof_of_its_work(node: Node) -> list[Quote]:
    """Return evidence that fabric manager worked: registered GPUs from Hopper on, and trained links before that."""
    proof = []
    for gpu in (gpu for gpu in node.gpus if gpu.known_to_driver):
        links, is_older = gpu.nvlink, gpu.generation and not at_least(gpu.generation, "Hopper")
        if gpu.fabric and gpu.fabric.state == "Completed" and not gpu.fabric.failure:
            proof.append(gpu.fabric.quote)
        elif is_older and links and links.active and not links.inactive:
            proof.append(links.active[0].quote)
        else:
            return []
    return proof


def _without_systemd(node: Node) -> Iterator[Result]:
    if is_running(node):
        if not node.host.in_container and not node.host.driver_in_container:
            yield Skipped(tr("it runs, but systemd could not tell whether it starts at boot"))
    elif node.host.in_container and (proof := _proof_of_its_work(node)):
        title = tr("Fabric manager cannot be seen from this container, but the GPUs' fabric is up")
        yield OUT_OF_SIGHT.finding("fabric manager", title, proof[:4])
    elif node.host.in_container:
        yield Unreadable(tr("a container cannot see the host's fabric manager; run on the host or use --root"))
    elif node.has_read("processes") and "fabric-manager" not in node.capture.pending:
        title = tr("Fabric manager is not running (no such process)")
        yield NOT_RUNNING.finding("fabric manager", title, node.nvswitches)
    else:
        yield from gaps(node, "fabric-manager", "processes")


PROBE = Probe(
    "nvlink.fabric-manager",
    "Fabric manager",
    check,
    (NOT_RUNNING, NOT_ENABLED, VERSION_MISMATCH, LOGGED_ERROR, NOT_NEEDED, OUT_OF_SIGHT),
)
