"""Which chips does the device plugin consider faulty?"""

from collections.abc import Iterator

from nodetriage.base.language import ENGLISH, speaking, tr
from nodetriage.base.text import series
from nodetriage.diagnose.finding import Code, Finding
from nodetriage.diagnose.probe import Probe, Result, Skipped
from nodetriage.facts.kubernetes import DEVICE_INFO, PODS, DeviceInfo
from nodetriage.facts.node import Node
from nodetriage.probes.ascend.vnpu.scope import nothing_to_judge, unread, was_listed
from nodetriage.probes.ascend.wording import on_node

_SOURCE = "Ascend/mind-cluster, the device plugin's API reference and its isHealthy"
# The other levels ask for a retry, a restart or a reset, which may fix the chip.
_ISOLATING = {"SeparateNPU", "ManuallySeparateNPU"}
_HARMLESS = {"NotHandleFault", "NormalNPU"}

FAULT = Code(
    name="device-plugin-chip-fault",
    summary="The device plugin reports a fault on a chip",
    explanation="The plugin gives each error code a handling level. It gives no pod a chip that it lists as "
    "unhealthy, and SeparateNPU means that neither a retry nor a reset is expected to help. The number in the chip's "
    "name is its physical id.",
    advice="Look the codes up with `nodetriage explain`, and read `npu-smi info -t health` on the node.",
    source=_SOURCE,
    severity="critical",
    owner="node-hardware",
    drain=True,
)
NETWORK = Code(
    name="device-plugin-network-fault",
    summary="The device plugin reports a fault on a chip's network port",
    explanation="Training across nodes cannot use this chip. Jobs within one node still can.",
    advice="Read `hccn_tool -i ID -link -g` and `-optical -g`, and check the cable and the switch port.",
    source=_SOURCE,
    severity="warning",
    owner="network",
)
SEPARATED = Code(
    name="device-plugin-chip-held",
    summary="A chip stays isolated until somebody releases it",
    explanation="The plugin isolates a chip whose fault keeps coming back, and can keep it isolated after it has "
    "recovered.",
    advice="Once the chip is repaired, take its name out of ManuallySeparateNPU in the ConfigMap "
    "kube-system/mindx-dl-deviceinfo-NODE.",
    source=_SOURCE,
    severity="warning",
    owner="node-hardware",
)


def check(node: Node) -> Iterator[Result]:
    cluster = node.kubernetes
    yield from unread(node, DEVICE_INFO)
    if not cluster.device_info:
        yield nothing_to_judge(node, tr("device-info ConfigMap"))
    serving = cluster.here and cluster.here.offered and cluster.manager(cluster.here) != "HAMi"
    for info in cluster.device_info:
        if info.live and was_listed(node, PODS) and not (serving or any(pod.ready for pod in cluster.plugins_here)):
            yield Skipped(
                tr("the plugin that wrote the device-info ConfigMap is not running, so it may be out of date")
            )
        else:
            yield from _findings(info)


def _component(chips: list[str], info: DeviceInfo) -> str:
    with speaking(ENGLISH):  # it is part of the key
        return on_node(series(chips), info.node)


def _state(chip: str, isolated: bool, harmless: bool, of_network: bool) -> str:
    if isolated:
        return tr("{chip} is isolated", chip=chip)
    if harmless:
        return tr("{chip} has an event that needs no action", chip=chip)
    return tr("{chip} has a network fault", chip=chip) if of_network else tr("{chip} has a fault", chip=chip)


def _findings(info: DeviceInfo) -> Iterator[Finding]:
    for code, of_network, listed in ((FAULT, False, info.unhealthy), (NETWORK, True, info.network_unhealthy)):
        faults = [fault for fault in info.faults if fault.of_network == of_network]
        for chip in dict.fromkeys([*listed, *(fault.chip for fault in faults)]):
            levels = {fault.level for fault in faults if fault.chip == chip}
            codes = [each for fault in faults if fault.chip == chip for each in fault.codes.split(",") if each]
            isolated, harmless = (
                bool(levels & _ISOLATING) and not of_network,
                chip not in listed and levels <= _HARMLESS,
            )
            title = _state(on_node(chip, info.node), isolated, harmless, of_network)
            yield code.finding(
                _component([chip], info),
                tr("{name}: {value}", name=title, value=series(codes)) if codes else title,
                [info.quote],
                detail=tr("Its handling level is {levels}.", levels=series(sorted(levels))) if levels else "",
                advice=tr("No action is needed.") if harmless and not isolated else None,
                needs_no_action=bool(harmless) and not isolated,
                severity="critical" if isolated else "info" if harmless else "warning",
                drain=isolated,
            )
    if info.separated:
        chips = list(filter(None, info.separated.text.strip().split(",")))
        yield SEPARATED.finding(
            _component(chips, info),
            tr("Isolated until released by hand: {chips}", chips=on_node(series(chips), info.node)),
            [info.separated.quote],
        )


PROBE = Probe("ascend.device-info", "Plugin's chip faults", check, (FAULT, NETWORK, SEPARATED))
