"""Does the container engine start containers through the Ascend Docker runtime, which mounts their vNPUs?"""

from collections.abc import Iterator

from nodetriage.base.language import tr
from nodetriage.capture.model import Status
from nodetriage.diagnose.finding import Code
from nodetriage.diagnose.probe import Probe, Result, Skipped, Unreadable
from nodetriage.facts.kubernetes import Engine
from nodetriage.facts.node import Node
from nodetriage.parse.ascend.vnpu.engines import CONTAINERD_KEY, DOCKER_KEY
from nodetriage.probes.absence import gaps, not_here
from nodetriage.probes.ascend.vnpu.scope import GUIDE, has_vnpus, serves_vnpus_to_pods

_INSTALL = "Run the Ascend-docker-runtime installer for this engine, then restart the engine."
UNUSED = Code(
    name="ascend-runtime-unused",
    summary="The container engine does not use the Ascend Docker runtime",
    explanation="That runtime mounts the device files and the driver's libraries. Without it a pod is granted a vNPU "
    "but cannot open it. `docker run` can still name the runtime, or mount the devices by hand.",
    advice=_INSTALL,
    source=GUIDE,
    severity="warning",
    owner="node-software",
)
GONE = Code(
    name="ascend-runtime-gone",
    summary="The container engine names an Ascend Docker runtime that is not installed",
    explanation="No container that uses this runtime can start.",
    advice=_INSTALL,
    source="the engine's configuration against the file system",
    severity="warning",
    owner="node-software",
)


def check(node: Node) -> Iterator[Result]:
    cluster, here = node.kubernetes, node.kubernetes.here
    in_use = here.engine.partition(":")[0] if here and here.engine else None
    # k3s and RKE2 keep their containerd's configuration elsewhere.
    if here and "k3s" in (here.engine or ""):
        yield Skipped(tr("the configuration of {engine} is not read", engine=here.engine))
        return
    engines = [engine for engine in cluster.engines if in_use in (None, engine.name)]
    needed = _pods_need_it(node)
    if needed:
        yield from gaps(node, "container-engines")
    for name, key in (("docker", DOCKER_KEY), ("containerd", CONTAINERD_KEY)):
        if (seen := node.capture.get(key)) and seen.reason and in_use in (None, name):
            yield (Unreadable if needed and seen.status is not Status.DENIED else Skipped)(seen.reason)
    if not engines:
        yield (
            Skipped(tr("no configuration of {in_use} was found", in_use=in_use))
            if in_use and node.whole
            else not_here(node, tr("container engine beside an NPU"), tr("daemon.json or config.toml"))
        )
    for engine in engines:
        missing = [each.quote for each in cluster.missing_programs if engine.ascend and each.text == engine.ascend.text]
        if engine.ascend and missing and not node.host.in_container:
            title = tr("{engine} names {ascend}, which does not exist", engine=engine.name, ascend=engine.ascend.text)
            matters = engine.is_default and (in_use or len(engines) == 1)
            yield GONE.finding(
                engine.name, title, [engine.ascend.quote, *missing], severity=None if matters else "info"
            )
        elif not engine.is_default:
            # If the node's engine is unknown, the pods may use the other engine.
            yield _not_default(node, engine, needed and bool(in_use or (not node.whole and len(engines) == 1)))


def _pods_need_it(node: Node) -> bool:
    cluster = node.kubernetes
    mounts_itself = any(each.flags and each.flags.uses_runtime is False for each in cluster.plugins_here)
    return serves_vnpus_to_pods(node) and not mounts_itself


def _not_default(node: Node, engine: Engine, needed: bool) -> Result:
    if engine.is_default is None:
        return Skipped(
            tr("what was read of {engine}'s configuration does not name its default runtime", engine=engine.name)
        )
    if not (engine.ascend or needed or has_vnpus(node)):
        return Skipped(tr("{engine} has no Ascend runtime, and nothing shows that it needs one", engine=engine.name))
    chosen_by_pods = engine.ascend and any(each.runtime_class for each in node.kubernetes.workloads if each.asks)
    return UNUSED.finding(
        engine.name,
        tr("The Ascend Docker runtime is not {engine}'s default runtime", engine=engine.name),
        [engine.quote, engine.ascend.quote if engine.ascend else None],
        advice=tr("For Kubernetes, make it the default runtime and restart the engine.") if engine.ascend else None,
        severity=None if needed and not chosen_by_pods else "info",
    )


PROBE = Probe("ascend.runtime", "Ascend runtime", check, (UNUSED, GONE))
