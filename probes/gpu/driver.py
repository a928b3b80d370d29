"""Is the NVIDIA driver loaded and answering, and does its version match the library's?"""

from collections.abc import Iterator

from msgspec import structs

from nodetriage.base.language import tr, translatable
from nodetriage.base.retold import retold
from nodetriage.base.text import count, series
from nodetriage.capture.model import INPUT_PREFIX
from nodetriage.diagnose.finding import Code, Finding
from nodetriage.diagnose.probe import Probe, Result, Skipped, Unreadable
from nodetriage.facts.document import Quote
from nodetriage.facts.node import Node
from nodetriage.knowledge.signature import Cause
from nodetriage.probes.absence import gaps, not_here
from nodetriage.probes.gpu.unanswered import HUNG, SLOW, unanswered
from nodetriage.probes.logged import ends, recent

NOT_LOADED = Code(
    name="driver-not-loaded",
    summary="The NVIDIA kernel driver is not loaded",
    explanation="No program can use a GPU without the nvidia kernel module. The usual cause is a kernel "
    "update for which the module was not rebuilt, or Secure Boot refusing an unsigned module.",
    advice="Run `sudo modprobe nvidia` and read its error. If the module is not found, compare `dkms status` "
    "with `uname -r`, install this kernel's headers and run `sudo dkms autoinstall`. If its key is rejected, enrol "
    "the key with mokutil or disable Secure Boot. `dmesg | grep -iE 'NVRM|nouveau'` shows other causes.",
    source="nvidia-smi manual, exit code 9",
    severity="critical",
    owner="node-software",
    drain=True,
)
NOT_LOADED_CAUSES = (
    Cause(
        translatable("the kernel was updated, and the module was not built for it"),
        confirmed_by=("driver-not-built-for-kernel", "driver-build-failed"),
        check="dkms status; uname -r",
        cure=translatable(
            "Install the headers of the running kernel and run `sudo dkms autoinstall`, or reinstall the driver."
        ),
    ),
    Cause(
        translatable("Secure Boot refuses the module's signature"),
        confirmed_by=("driver-signature-rejected", "module-signature-rejected"),
        check="mokutil --sb-state",
        cure=translatable(
            "Enrol the module's key with `sudo mokutil --import`, install signed modules, or disable Secure Boot."
        ),
    ),
    Cause(
        translatable("nouveau or vfio-pci holds the GPU, or this driver does not support it"),
        check="lspci -nnk -d 10de:; sudo dmesg | grep NVRM",
        cure=translatable(
            "Blacklist the other driver and rebuild the initramfs, or install the driver that the log asks for."
        ),
    ),
)
MISMATCH = Code(
    name="driver-version-mismatch",
    summary="The loaded driver and its libraries differ in version",
    explanation="The driver package was upgraded while the old kernel module stayed loaded, or a container "
    "image carries driver libraries of its own. Running jobs go on, but every new one fails.",
    advice="Drain the node and reboot, so that the new module loads. Hold the driver packages so that automatic "
    "upgrades leave them alone. If it happens only in a container, remove libnvidia-ml from the image.",
    source="nvml.h, NVML_ERROR_LIB_RM_VERSION_MISMATCH",
    severity="critical",
    owner="node-software",
    drain=True,
    fix="reboot",
)
NO_DEVICES = Code(
    name="driver-no-devices",
    summary="The driver is loaded but offers no GPU",
    explanation="The driver answered, but no GPU came up. On a host that means that they failed to initialise. "
    "In a container or a Slurm job it can also mean that none was assigned.",
    advice="On the host, read `dmesg | grep NVRM` for RmInitAdapter or Xid lines, then power-cycle the node. "
    "If it never worked, check that a Blackwell GPU has the open kernel module, and that Above 4G Decoding is on.",
    source="public nvidia-smi output and NVIDIA's bug reports",
    severity="critical",
    owner="node-hardware",
    drain=True,
    fix="reboot",
)
INIT_FAILED = Code(
    name="driver-init-failed",
    summary="NVML could not start",
    explanation="The driver's management library failed to start, so CUDA programs will probably fail too. If this "
    "container worked before, it has usually lost its access to the GPU device files.",
    advice="If nvidia-smi works on the host, restart the container. Otherwise read `dmesg | grep NVRM`.",
    source="nvml.h; NVIDIA Container Toolkit troubleshooting guide",
    severity="warning",
    owner="node-software",
)
# Source: NVIDIA Container Toolkit troubleshooting guide
NO_LIBRARY = Code(
    name="nvml-library-missing",
    summary="A program cannot find the NVIDIA driver's management library (NVML)",
    explanation="The library comes with the driver. A container gets it from the host, through the container toolkit.",
    advice="Run `ldconfig -p | grep libnvidia-ml` where the program runs, and nvidia-smi on the host.",
    source="NVIDIA's container toolkit, troubleshooting guide",
    severity="warning",
    owner="node-software",
)
NO_LIBRARY_CAUSES = (
    Cause(
        translatable("the container did not get the driver's libraries"),
        check="docker inspect -f '{{.HostConfig.Runtime}} {{.Config.Env}}' CONTAINER",
        cure=translatable(
            "Start it with `--gpus all` or the nvidia runtime (runtimeClassName: nvidia in a pod), and with "
            "`utility` in NVIDIA_DRIVER_CAPABILITIES."
        ),
    ),
    Cause(
        translatable("the library is there, but not in the linker's cache or path"),
        check="find /usr -name 'libnvidia-ml.so*'",
        cure=translatable(
            "Run `ldconfig`, or add its folder to LD_LIBRARY_PATH. For containers, correct the ldconfig path in "
            "/etc/nvidia-container-runtime/config.toml."
        ),
    ),
    Cause(
        translatable("the driver's libraries are not installed on the host"),
        check="nvidia-smi",
        cure=translatable("Install the driver with its utilities. A node without a GPU should not run this program."),
    ),
)
DENIED_CAUSES = (
    Cause(
        translatable("SELinux keeps the container from the devices"),
        check="sudo ausearch -m avc -ts recent",
        cure=translatable(
            "Run `sudo setsebool -P container_use_devices 1`, or start it with `--security-opt label=disable`."
        ),
    ),
    Cause(
        translatable("the user is not in the group that owns /dev/nvidia*"),
        check="id; ls -l /dev/nvidia*",
        cure=translatable("Add the user to that group (often video or vglusers), or set NVreg_DeviceFileMode=0666."),
    ),
    Cause(
        translatable("the job's device cgroup allows no GPU"),
        check="printenv SLURM_JOB_GPUS NVIDIA_VISIBLE_DEVICES",
        cure=translatable("Ask the scheduler or the container engine for GPUs."),
    ),
)
UNKNOWN_ERROR_CAUSES = (
    Cause(
        translatable(
            "a running container lost its GPUs, because `systemctl daemon-reload` or an update of the container "
            "rewrote its device cgroup"
        ),
        confirmed_by=("systemd-reloaded",),
        cure=translatable(
            "Restart the container. To prevent this in future, give it its GPUs through CDI or with `--device`, "
            "create the /dev/char links with nvidia-ctk, or use the cgroupfs driver. The node needs no drain."
        ),
    ),
    Cause(
        translatable(
            "the container never had access to /dev/nvidia*, as with `no-cgroups = true` in the toolkit's config.toml"
        ),
        check="grep no-cgroups /etc/nvidia-container-runtime/config.toml",
        cure=translatable("Set `no-cgroups = false` and restart the container engine, unless it runs rootless."),
    ),
    Cause(
        translatable("a GPU or the driver has failed on the host"),
        confirmed_by=("gpu",),
        ruled_out_by=("gpus-listed",),
    ),
)


def check(node: Node) -> Iterator[Result]:
    driver, summary = node.driver, node.source("gpu")
    if summary and summary.stuck:
        yield unanswered(summary.stuck, retold(summary.reason or ""), node)
    elif driver.answered and (node.whole or not driver.errors):
        yield from _stray_libraries(node)
        # A container's output, given beside a recording of its host.
        given = [
            e.quote for e in driver.errors if e.kind == "other" and node.capture.get(INPUT_PREFIX + e.quote.source)
        ]
        if given:
            yield _init_failed(given)
    elif driver.errors:
        yield from _errors(node)
    elif node.whole and not any(node.gaps("gpu")):
        yield from _silent(node)
    elif not driver.version:
        yield not_here(node, "NVIDIA GPU", tr("driver version or nvidia-smi output"))


def _stray_libraries(node: Node) -> Iterator[Result]:
    if refused := recent(node, "api-mismatch") if node.whole else None:
        program, version = refused[-1].fields.get("program", tr("A program")), refused[-1].fields["client"]
        title = tr(
            "{program} was refused because it has driver libraries {version}; the node's own libraries match the "
            "driver",
            program=program,
            version=version,
        )
        why = tr(
            "That program brought driver libraries of another version. Programs that use the node's own still work."
        )
        advice = tr("Find the container or environment that carries its own driver libraries, and remove them.")
        yield MISMATCH.finding(
            "driver", title, ends(refused), explanation=why, advice=advice, severity="info", fix=False
        )


def _errors(node: Node) -> Iterator[Result]:
    driver = node.driver

    def quotes(kind: str) -> list[Quote]:
        return [error.quote for error in driver.errors if error.kind == kind]

    bus_is_empty = node.has_read("pci") and not any(device.is_gpu for device in node.pci.values())
    if found := quotes("mismatch"):
        versions = [tr("the kernel module is {version}", version=driver.version)] * bool(driver.version)
        versions += [tr("the library is {version}", version=driver.library_version)] * bool(driver.library_version)
        title = (
            tr("Driver and library versions differ: {versions}", versions=series(versions))
            if versions
            else tr("Driver and library versions differ")
        )
        yield MISMATCH.finding("driver", title, [*found[:2], driver.quote])
    elif found := quotes("not-loaded"):
        if bus_is_empty and not driver.version:
            yield Skipped(tr("no NVIDIA GPU was found; /dev/nvidiactl is a leftover"))
        else:
            finding = NOT_LOADED.finding("driver", tr("The NVIDIA driver is not loaded"), found)
            # modprobe says this on a login node too, where the driver is installed and no GPU is.
            may_have_no_gpu = not (node.whole or node.pci) and all("No such device" in quote.text for quote in found)
            yield structs.replace(finding, causes=NOT_LOADED_CAUSES, drain=finding.drain and not may_have_no_gpu)
    elif found := quotes("no-devices"):
        files = driver.device_files
        if files is not None and not any(files.values()) and (files or node.host.in_container):
            yield Unreadable(tr("no GPU is assigned to this container or job; run on the host to see them"))
        else:
            yield NO_DEVICES.finding("driver", tr("The NVIDIA driver finds no GPU"), found)
    elif found := quotes("gpu-failed"):
        title = tr("A failed GPU keeps the driver's management library (NVML) from starting")
        advice = tr("Drain the node. Read `dmesg | grep NVRM` for the GPU and its Xid, then power-cycle the node.")
        yield INIT_FAILED.finding("driver", title, found, advice=advice, severity="critical", drain=True, fix="reboot")
    elif (found := quotes("denied")) and not node.whole:
        finding = INIT_FAILED.finding("driver", tr("A program may not open the GPUs' device files"), found)
        yield structs.replace(finding, causes=DENIED_CAUSES)
    elif found:
        yield Unreadable(tr("this user may not open /dev/nvidia*; root would add the GPU, P2P and NVLink checks"))
    elif found := quotes("other"):
        yield _init_failed(found)
    # In a paste, a user's program failed, not just our reading.
    elif (found := quotes("no-library")) and not node.whole:
        finding = NO_LIBRARY.finding(
            "driver", tr("A program cannot find the driver's library libnvidia-ml.so.1"), found
        )
        yield structs.replace(finding, causes=NO_LIBRARY_CAUSES)
    else:
        yield Unreadable(
            tr("libnvidia-ml.so.1 was not found; install the driver's utilities or correct LD_LIBRARY_PATH")
        )


def _init_failed(quotes: list[Quote]) -> Finding:
    finding = INIT_FAILED.finding("driver", tr("The NVIDIA management library (NVML) fails to start"), quotes)
    is_unknown_error = any("unknown" in quote.text.lower() for quote in quotes)
    return structs.replace(finding, causes=UNKNOWN_ERROR_CAUSES) if is_unknown_error else finding


def _silent(node: Node) -> Iterator[Result]:
    """Report a driver that gave neither an answer nor an error."""
    on_bus = [device for device in node.pci.values() if device.is_gpu and not device.passed_through]
    if node.driver.queried or node.driver.version:
        yield Unreadable(tr("neither NVML nor nvidia-smi listed the GPUs"))
    elif any(device.driver == "nvidia" for device in on_bus):
        yield Unreadable(tr("the GPUs are bound to the driver, but it is hidden here; run on the host or use --root"))
    elif on_bus:
        others = sorted({device.driver for device in on_bus if device.driver})
        detail = tr("The driver in use is {drivers}, which cannot run CUDA.", drivers=series(others)) if others else ""
        title = tr("The NVIDIA driver is not loaded, with {gpus} on the PCI bus", gpus=count(len(on_bus), "GPU"))
        evidence, utilities = [device.quote for device in on_bus], node.capture.get("driver utilities")
        if len(on_bus) == 1 and on_bus[0].device_class == 0x0300 and others and utilities and not utilities.text:
            detail += " " + tr("With one display card and no NVIDIA software installed, that is probably intended.")
            why = tr("Only programs that use CUDA need NVIDIA's driver.")
            advice = tr("No action is needed, unless this card should run CUDA. Then install NVIDIA's driver.")
            yield NOT_LOADED.finding(
                "driver",
                title,
                evidence,
                detail=detail,
                explanation=why,
                advice=advice,
                severity="info",
                needs_no_action=True,
            )
        else:
            yield NOT_LOADED.finding("driver", title, evidence, detail=detail)
    else:
        yield from gaps(node, "pci")
        passed = any(device.is_gpu for device in node.pci.values())
        yield Skipped(
            tr("the GPUs are passed through to virtual machines") if passed else tr("no NVIDIA GPU was found")
        )


PROBE = Probe(
    "gpu.driver",
    "NVIDIA driver",
    check,
    (NO_LIBRARY, NOT_LOADED, MISMATCH, NO_DEVICES, INIT_FAILED, HUNG, SLOW),
    ("gpu",),
)
