"""Works out HCCL's settings for an Ascend node. Source: hicann/hccl, the user guide's pages on its variables."""

from collections.abc import Iterator

from msgspec import structs

from nodetriage.base.language import tr, translatable
from nodetriage.base.text import series
from nodetriage.facts.document import Quote
from nodetriage.facts.job import Job, JobInterface
from nodetriage.facts.nccl_choice import NameList, visible_interfaces
from nodetriage.facts.node import Node
from nodetriage.facts.vendors import accelerators, ascend
from nodetriage.generate.nccl_env import Advice, Setting, from_profile
from nodetriage.knowledge.vnpu_resources import series_of
from nodetriage.probes.job.sockets import best_interface

IFNAME = "HCCL_SOCKET_IFNAME"
# Source: vllm-project/vllm-ascend, the installation guide.
_SHARED_DEVICES = ("davinci_manager", "devmm_svm", "hisi_hdc")
_DRIVER_FILES = ("/usr/local/Ascend/driver", "/usr/local/dcmi", "/usr/local/bin/npu-smi", "/etc/ascend_install.info")
_FOR_THE_SWITCHES = translatable(
    "The chips' RoCE traffic has DSCP 33 and priority 4. If the switches give PFC to another priority, "
    "set HCCL_RDMA_SL to it, and HCCL_RDMA_TC to four times its DSCP."
)
_FOR_LATE_RANKS = translatable("If ranks can start more than 120 s apart, raise HCCL_CONNECT_TIMEOUT.")


def uses_hccl(node: Node) -> bool:
    on_the_bus = any(device.is_npu and not device.passed_through for device in node.pci.values())
    has_npus = node.npus or node.ascend.ports or node.ascend.device_files or node.profile.expect.npus or on_the_bus
    return bool(has_npus) and not accelerators(node, "GPU")


def advise(node: Node) -> Advice:
    interfaces = next((job.interfaces for job in node.jobs if job.interfaces), None)
    job = Job("env", "file", Quote("env", 1, ""), complete=True, interfaces=interfaces)
    notes = [
        tr("Not read, so not taken into account: {gap}", gap=gap) for gap in node.gaps("npu", "npu-ports", "network")
    ]
    found = [*_interface(job, node), *_ports(node), tr(_FOR_LATE_RANKS)]
    notes += [each for each in found if isinstance(each, str)]
    derived = {each.name: each for each in found if isinstance(each, Setting)}
    settings = dict(from_profile(job, node, derived, notes, can_check=True))
    if foreign := [name for name in settings if name.startswith("NCCL_")]:
        notes.append(tr("HCCL does not read {foreign} of the profile.", foreign=series(foreign)))
    settings = {name: each for name, each in (settings | derived | settings).items() if name not in foreign}
    vendor = structs.replace(ascend.VENDOR, docker_flags=_docker_flags(node), kubernetes_resource=_resource(node))
    return Advice(list(settings.values()), notes, _chips(node), rdma=False, vendor=vendor)


def _chips(node: Node) -> int:
    return len(node.npus) or node.profile.expect.npus or len(node.ascend.device_files or ())


def _own_choice(interfaces: list[JobInterface]) -> JobInterface | None:
    with_address = (each for each in interfaces if each.addresses is None or any("." in a for a in each.addresses))
    others = (each for each in with_address if not each.name.startswith(("docker", "lo")))
    return min(others, key=lambda each: each.name, default=None)


def _interface(job: Job, node: Node) -> Iterator[Setting | str]:
    """Always name the interface, since HCCL picks alphabetically and a bridge that is added later may sort first."""
    interfaces = visible_interfaces(job, node) or []
    if not (best := best_interface(interfaces, node)):
        yield tr(
            "No interface is known that leads to other nodes. For a job on several, name one in {ifname}.",
            ifname=IFNAME,
        )
        return
    own = _own_choice(interfaces)
    ambiguous = sum(NameList.of(best.name).selects(each.name) for each in interfaces) > 1
    instead = own.name if own and own is not best else tr("the first by name, which a new bridge can change")
    reason = tr(
        "The host's interface that leads to other nodes. Without this setting, HCCL would use {instead}.",
        instead=instead,
    )
    yield Setting(IFNAME, "=" * ambiguous + best.name, reason)
    if best.addresses and all(":" in address for address in best.addresses):
        yield Setting("HCCL_SOCKET_FAMILY", "AF_INET6", tr("{best} has only IPv6 addresses.", best=best.name))


def _ports(node: Node) -> Iterator[str]:
    """Yield notes on port problems, which need hccn_tool and cannot be fixed by a variable."""
    ports = node.ascend.ports
    if down := [port.label for port in ports if port.link and not port.link[0]]:
        yield tr("The link is down on {down}. `nodetriage check` shows more.", down=series(down))
    if bare := [port.label for port in ports if port.address and not port.address[0]]:
        yield tr("There is no address on {bare}, so RoCE cannot reach other nodes from there.", bare=series(bare))
    switches = {port.tls[0] for port in ports if port.tls}
    if len(switches) > 1:
        yield tr("The ports differ in their TLS switch, so HCCL cannot connect them. `nodetriage check` shows more.")
    elif True in switches:
        yield tr("TLS is enabled on the chips' ports. Every node of a job must agree.")
    elif switches:
        yield tr("TLS is disabled on the chips' ports. Every node of a job must agree.")
    if ports or any(npu.family in ("910", "A2", "A3") for npu in node.npus):
        yield tr(_FOR_THE_SWITCHES)


def _docker_flags(node: Node) -> str:
    known = [npu.physical_id for npu in node.npus if npu.physical_id is not None]
    numbers = node.ascend.device_files or known or range(_chips(node) or 1)
    devices = [*(f"davinci{number}" for number in numbers), *_SHARED_DEVICES]
    files = [*_DRIVER_FILES, *["/etc/hccn.conf"] * bool(node.ascend.configured)]
    return "\n".join([*(f"--device=/dev/{name}" for name in devices), *(f"-v {path}:{path}:ro" for path in files)])


def _resource(node: Node) -> str:
    """Return the resource name for whole chips, as Huawei's device plugin spells it."""
    if not node.npus:
        return ascend.VENDOR.kubernetes_resource
    first = node.npus[0]
    return f"huawei.com/{'Ascend310B' if first.family == '310B' else series_of(first.name) or 'npu'}"
