"""Does the job have the RDMA user-space libraries and the NCCL network plugin that it needs?"""

import re
from collections.abc import Iterator

from nodetriage.base.language import tr
from nodetriage.base.text import dotted, version_of
from nodetriage.diagnose.finding import Code, Finding, Severity
from nodetriage.diagnose.probe import Result, Skipped
from nodetriage.facts.efa import PROVIDER, efa_ports
from nodetriage.facts.job import Job
from nodetriage.facts.node import Node
from nodetriage.probes.job.scope import is_bystander, job_probe, wants_rdma

_RDMA_CORE_SINCE = (5,)  # earlier MLNX_OFED had its own verbs libraries, tied to its kernel modules

NO_VERBS = Code(
    name="verbs-missing",
    summary="The job lacks the RDMA user-space libraries",
    explanation="Without libibverbs and the card's provider, NCCL finds no RDMA device and falls back to TCP.",
    advice="Install libibverbs1 and ibverbs-providers (rdma-core) in the image, or OFED with --user-space-only.",
    source="NCCL, misc/ibvsymbols.cc; Tencent Cloud's H800 test guide",
    severity="warning",
    owner="job-config",
)
OFED_DIFFERS = Code(
    name="ofed-differs-from-host",
    summary="The job's OFED user space is not the host's version",
    explanation="From OFED 5.0 on, user space and kernel modules both build on rdma-core and work together, though an "
    "old library may not know a new card. The libraries of 4.x need their own kernel modules.",
    advice="Install the host's version in the image, with `mlnxofedinstall --user-space-only`.",
    source="Tencent Cloud's H800 test guide; MLNX_OFED's release notes",
    severity="warning",
    owner="job-config",
)
NO_PLUGIN = Code(
    name="nccl-plugin-missing",
    summary="The NCCL network plugin that is asked for is not installed, or not loaded",
    explanation="NCCL goes on with its built-in transports, and says so only at NCCL_DEBUG=INFO. What the plugin adds, "
    "such as SHARP or a cloud's own fabric, is lost.",
    advice="Install the plugin, put its folder in LD_LIBRARY_PATH, and look for `Loaded net plugin` in the job's log.",
    source="NCCL, plugin/plugin_open.cc; the profile",
    severity="warning",
    owner="job-config",
)


def check(job: Job, node: Node) -> Iterator[Result]:
    own_ofed = list(_ofed(job, node))
    yield from own_ofed
    if is_bystander(job, node) or not (job.libraries or node.runs.nccl_logs):
        yield from [Skipped(tr("a job's libraries are read with --pid or --only job"))] * (not own_ofed)
        return
    if node.rdma_ports and wants_rdma(job, node):
        yield from _verbs(job, node)
    yield from _plugin(job, node)


def _verbs(job: Job, node: Node) -> Iterator[Finding]:
    has_mlx5 = any(node.pci[port.bus_id].driver == "mlx5_core" for port in node.rdma_ports if port.bus_id in node.pci)
    providers = [PROVIDER] if efa_ports(node) else ["libmlx5.so.1"] * has_mlx5
    for name in ("libibverbs.so.1", *providers):
        if (library := job.libraries.get(name)) and library.path is None:
            yield NO_VERBS.finding("verbs", tr("The job finds no {name}", name=name), [library.quote])
            return


def _ofed(job: Job, node: Node) -> Iterator[Finding]:
    tag = re.search(r"ofed-?(\d[\d.]*)", job.container.image) if job.container else None
    own = job.ofed.version if job.ofed else version_of(job.value("MOFED_VERSION") or (tag and tag[1]))
    host = version_of(node.host.ofed)
    if own and host and own[:2] != host[:2]:
        evidence = [job.ofed.quote] if job.ofed else job.quotes("MOFED_VERSION") or [job.quote]
        severity: Severity | None = None if min(own, host) < _RDMA_CORE_SINCE else "info"
        title = tr("The job has OFED {own}, and the host {ofed}", own=dotted(own), ofed=node.host.ofed)
        yield OFED_DIFFERS.finding("OFED", title, [*evidence, node.host.ofed_quote], severity=severity)


def _plugin(job: Job, node: Node) -> Iterator[Finding]:
    named = job.known("NCCL_NET_PLUGIN")
    if (named and (named.value or "").lower() == "none") or not (named or node.profile.job.plugin):
        return
    who, library = str(named or tr("the profile")), job.libraries.get("libnccl-net.so")
    logs = [log for log in node.runs.nccl_logs if log.networks]
    if library and library.path is None:
        yield NO_PLUGIN.finding(
            "plugin", tr("No NCCL network plugin is found, though {who} asks for one", who=who), [library.quote]
        )
    elif library and not library.loaded and job.rdma_in_use:
        title = tr("The job uses RDMA without having loaded {path}", path=library.path)
        yield NO_PLUGIN.finding("plugin", title, [library.quote, job.rdma_in_use])
    elif logs and not any(log.plugin for log in logs) and job.nodes != 1:
        title = tr("The job's log shows no network plugin, though {who} asks for one", who=who)
        yield NO_PLUGIN.finding("plugin", title, [*job.quotes("NCCL_NET_PLUGIN"), *logs[0].networks.values()])


PROBE = job_probe("libraries", "RDMA libraries and NCCL's plugin", check, (NO_VERBS, OFED_DIFFERS, NO_PLUGIN))
