"""Which network and paths did a job use, and were they the fast ones?"""

from collections.abc import Iterator

from nodetriage.base.language import tr
from nodetriage.base.text import count, natural_order, series
from nodetriage.diagnose.finding import Code, Finding
from nodetriage.diagnose.probe import Probe, Result, Skipped, Unreadable
from nodetriage.facts.node import Node
from nodetriage.facts.runs import NcclLog
from nodetriage.knowledge.gpu_models import at_least
from nodetriage.probes.runs.errors import has_failed
from nodetriage.probes.runs.hardware import gpu_models, nvlinks_between_all

_GPUS_IN_LARGEST_NODE = 16

USED = Code(
    name="nccl-transport",
    summary="What a job used, by its NCCL log",
    explanation="This is what NCCL's log says, as far as it was given.",
    advice="No action is needed if that is what you meant it to use.",
    needs_no_action=True,
    source="NCCL's source, transport/",
    severity="info",
    owner="job-config",
)
ON_SOCKETS = Code(
    name="nccl-on-sockets",
    summary="A job across nodes runs over TCP",
    explanation="NCCL falls back to TCP sockets without an error when it finds no RDMA, and is then several times "
    "slower. That is expected only on nodes without InfiniBand, RoCE or a similar fabric.",
    advice="Run `ibv_devinfo` inside the job's container: it needs /dev/infiniband, rdma-core and an active port that "
    "NCCL_IB_HCA matches. EFA and Slingshot need their NCCL plugin. NCCL_NET=IB turns the fallback into an error.",
    source="NCCL's source, plugin/net.cc and transport/net_ib/init.cc",
    severity="warning",
    owner="job-config",
)
WITHOUT_GPUDIRECT = Code(
    name="nccl-without-gpudirect",
    summary="A job uses RDMA without GPUDirect",
    explanation="Its channels lack the mark GDRDMA, so traffic between nodes is copied through host memory. On "
    "NVLink servers that often costs half of the bandwidth or more. It is normal with GeForce cards, and where no "
    "network card shares a PCIe switch with the GPU.",
    advice="Load nvidia_peermem on every node, or use the open kernel module for DMA-BUF. If that is in place, check "
    "NCCL_NET_GDR_LEVEL, and that `nvidia-smi topo -m` shows PIX or PXB between each GPU and a card in NCCL_IB_HCA.",
    source="NCCL's GPU troubleshooting guide; NCCL's source, graph/paths.cc",
    severity="warning",
    owner="node-software",
)
CALLS_DIFFER = Code(
    name="nccl-calls-differ",
    summary="The ranks of one communicator called different collectives",
    explanation="Each then waits for the others in a collective that they never start, so the job hangs.",
    advice="Make every rank call the same collectives in the same order. Look for a branch that only some ranks take, "
    "such as logging or a skipped batch. TORCH_DISTRIBUTED_DEBUG=DETAIL names the call.",
    source="NCCL's user guide, collective operations",
    severity="warning",
    owner="application",
    breaks=("peer",),
)
WITHOUT_NVLINK = Code(
    name="nccl-without-nvlink",
    summary="A job bypasses NVLink",
    explanation="Its GPUs talk through shared memory on the host instead of peer-to-peer, at a small part of "
    "NVLink's speed.",
    advice="Unset NCCL_P2P_DISABLE and NCCL_P2P_LEVEL, in /etc/nccl.conf too. Let each rank's container see all GPUs "
    "of the job. If neither applies, check `nvidia-smi topo -p2p n`.",
    source="NCCL's GPU troubleshooting guide",
    severity="warning",
    owner="job-config",
)


def _setting(log: NcclLog, name: str) -> str:
    return log.settings[name][0] if name in log.settings else ""


def _spans_nodes(log: NcclLog) -> bool:
    if log.nodes is not None:
        return log.nodes > 1
    # One node's file from an older version. Inside a node, NCCL uses the network only if told to.
    forced = _setting(log, "NCCL_SHM_DISABLE") == "1"
    return (log.ranks or 0) > _GPUS_IN_LARGEST_NODE or (bool(log.paths.keys() & {"Socket", "RDMA"}) and not forced)


def _why_sockets(log: NcclLog) -> tuple[str, str | None]:
    if _setting(log, "NCCL_IB_DISABLE") not in ("", "0") or _setting(log, "NCCL_NET").lower() == "socket":
        return tr("A setting turns RDMA off."), tr("If the nodes have RDMA, unset NCCL_IB_DISABLE and NCCL_NET.")
    if "plugin-failed" in log.notes:
        return (
            tr("The libfabric plugin failed to start."),
            tr("Run `fi_info` inside the job's container; it needs the devices."),
        )
    if "no-verbs" in log.notes:
        return tr("NCCL could not load libibverbs."), tr(
            "Install rdma-core (libibverbs1 and ibverbs-providers) in the image."
        )
    if "no-device" in log.notes:
        wanted = _setting(log, "NCCL_IB_HCA")
        if wanted:
            return tr("NCCL found no active RDMA device that matches NCCL_IB_HCA={wanted}.", wanted=wanted), None
        return tr("NCCL found no active RDMA device."), None
    return "", None


def _sockets(node: Node, log: NcclLog) -> Iterator[Finding]:
    chosen = log.networks.get("Socket") if log.paths.keys() <= {"P2P", "SHM"} else None
    if not (_spans_nodes(log) and (line := log.paths.get("Socket") or chosen)):
        return
    ipoib = [name for name in log.interfaces if name.startswith("ib")]
    has_rdma = bool(ipoib or log.devices or any(port.state == "ACTIVE" for port in node.rdma_ports))
    models = gpu_models(node, log.quote.source)
    lacks_rdma = (node.whole and node.has_read("rdma") and not node.rdma_ports) or any(m.consumer for m in models)
    why, advice = _why_sockets(log)
    if ipoib:
        why += tr(" {ipoib} is IPoIB, so the node has InfiniBand.", ipoib=ipoib[0])
    evidence = [log.notes.get(name) for name in ("no-verbs", "no-device", "plugin-failed")]
    yield ON_SOCKETS.finding(
        log.quote.source,
        tr("The job runs over TCP sockets between nodes instead of RDMA")
        if has_rdma
        else tr("The job runs over TCP sockets between nodes"),
        [*evidence, log.networks.get("Socket"), line, log.nodes_quote],
        detail=why,
        advice=advice,
        severity="info" if lacks_rdma and not has_rdma else None,
    )


def _gpudirect(node: Node, log: NcclLog) -> Iterator[Finding]:
    # Require two lines, since one may be cut short.
    staged = {host: each for host, each in log.receivers.items() if each.staged > 1 and not each.direct}
    if not staged or not _spans_nodes(log):
        return
    models = gpu_models(node, log.quote.source)
    others_have_it = any(each.direct for each in log.receivers.values())
    if models:
        built_for_it = all(model.form == "sxm" for model in models)
    else:
        built_for_it = "nvswitch" in log.notes or sum(name.startswith("mlx5") for name in log.devices) > 2
    no_module = "no-peer-memory" in log.notes and not any(model.consumer for model in models)
    if others_have_it:
        title = tr("The job uses RDMA without GPUDirect on {hosts}, unlike the other nodes", hosts=series(staged, 4))
    else:
        title = tr("The job uses RDMA without GPUDirect")
    yield WITHOUT_GPUDIRECT.finding(
        log.quote.source,
        title,
        [log.notes.get("no-peer-memory"), log.notes.get("nic-too-far"), *(e.first_staged for e in staged.values())],
        detail=tr("NCCL found the card too far from the GPU.") if "nic-too-far" in log.notes else "",
        severity=None if built_for_it or others_have_it or no_module else "info",
    )


def _nvlink(node: Node, log: NcclLog) -> Iterator[Finding]:
    if "SHM" not in log.paths or "P2P" in log.paths:
        return
    links, models = nvlinks_between_all(node), gpu_models(node, log.quote.source)
    # Before Ampere, not every pair on a board has a link.
    all_joined = bool(models) and all(m.form == "sxm" and at_least(m.generation, "Ampere") for m in models)
    if links or (links is None and all_joined):
        setting = log.settings.get("NCCL_P2P_LEVEL") or log.settings.get("NCCL_P2P_DISABLE")
        title = tr("The job goes through shared memory although NVLink joins its GPUs")
        yield WITHOUT_NVLINK.finding(log.quote.source, title, [setting[1] if setting else None, log.paths["SHM"]])


def _used(log: NcclLog) -> Finding:
    names = {
        "P2P": tr("peer-to-peer"),
        "SHM": tr("shared memory"),
        "MNNVL": tr("multi-node NVLink"),
        "Socket": tr("TCP sockets"),
    }
    paths = [names.get(path, path) for path in log.paths]
    if log.gpudirect:
        paths = [name if name in names.values() else tr("{name} with GPUDirect", name=name) for name in paths]
    title = "NCCL " + ".".join(map(str, log.version)) if log.version else "NCCL"
    if log.ranks:
        ranks = count(log.ranks, "rank")
        size = tr("{ranks} on {nodes}", ranks=ranks, nodes=count(log.nodes, "node")) if log.nodes else ranks
        title = tr("{version}, {size}", version=title, size=size)
    title = tr("{name}: {value}", name=title, value=series(paths) or tr("the log does not show which paths it used"))
    facts = {
        tr("Network"): series(log.networks),
        tr("Plugin"): log.plugin[0] if log.plugin else "",
        tr("RDMA devices"): series(sorted(log.devices, key=natural_order), 16),
        tr("IP interfaces"): series(log.interfaces),
    }
    detail = " ".join(tr("{name}: {value}.", name=name, value=value) for name, value in facts.items() if value)
    no_rdma = log.notes.get("no-verbs") or log.notes.get("no-device")
    if no_rdma and not _spans_nodes(log):
        detail += tr(" It found no RDMA, which is harmless for a job on a single node.")
    lines = [*log.networks.values(), *log.devices.values(), *log.paths.values(), log.gpudirect, no_rdma]
    return USED.finding(log.quote.source, title, lines if any(lines) else [log.quote], detail=detail)


def _calls_differ(log: NcclLog) -> Iterator[Finding]:
    """Report ranks in different calls.

    Each process needs exactly one communicator, since addresses differ by process.
    """
    calls = [call for by_communicator in log.last_calls.values() for call in by_communicator.values()]
    if len(calls) != len(log.last_calls) or len({call.ranks for call in calls}) != 1 or len(calls) > calls[0].ranks:
        return
    # Some versions leave the count at 0, and a send or a receive is not called by every rank.
    counted = [call for call in calls if call.number != "0" and call.operation not in ("Send", "Recv")]
    for number in dict.fromkeys(call.number for call in counted):
        if len(alike := {call.operation: call.quote for call in counted if call.number == number}) > 1:
            title = tr(
                "The ranks' last calls are different collectives: {alike} (opCount {number})",
                alike=series(alike),
                number=number,
            )
            yield CALLS_DIFFER.finding(log.quote.source, title, alike.values())


def check(node: Node) -> Iterator[Result]:
    logs = [log for log in node.runs.nccl_logs if log.verbose or log.notes]
    if not logs:
        yield Skipped(tr("no log of a job with NCCL_DEBUG=INFO was given"))
    # Each rank of a job may have its own file, and all of them say the same.
    findings: dict[tuple[str, str, str], Finding] = {}
    for log in logs:
        source = log.quote.source
        ended = has_failed(node, source) or any(
            run.rows and run.quote.source == source for run in node.runs.collectives
        )
        used = [_used(log)] if log.paths or log.networks or log.devices or not ended else []
        for finding in (*_sockets(node, log), *_gpudirect(node, log), *_nvlink(node, log), *_calls_differ(log), *used):
            findings.setdefault((finding.code, finding.title, finding.explanation), finding)
        if not ended and (trace := log.notes.get("backtrace")):
            yield Unreadable(
                tr(
                    "line {line} of {source} traces an error of NCCL, and no known reason precedes it",
                    line=trace.line,
                    source=source,
                )
            )
        elif not ended and "started" in log.notes and "connected" not in log.notes and not log.paths:
            yield Unreadable(
                tr("{source} ends while NCCL is starting: the job hung, or the log is cut short", source=source)
            )
    yield from findings.values()


PROBE = Probe("run.nccl", "What a job used", check, (USED, ON_SOCKETS, WITHOUT_GPUDIRECT, WITHOUT_NVLINK, CALLS_DIFFER))
