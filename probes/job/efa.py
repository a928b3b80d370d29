"""Will a job on AWS's EFA really use it?"""

import re
from collections.abc import Iterator

from nodetriage.base.language import tr
from nodetriage.base.text import series
from nodetriage.diagnose.finding import Code, Finding, Severity
from nodetriage.diagnose.probe import Result, Skipped
from nodetriage.facts.efa import LIBFABRIC, NAMED_PLUGIN, PLUGIN, allows_efa, efa_ports, is_on_efa, is_verbs_setting
from nodetriage.facts.job import Job, Variable
from nodetriage.facts.node import Node
from nodetriage.knowledge.efa import instance_type
from nodetriage.probes.job.scope import is_bystander, job_probe, node_count, node_gpu_count, rdma_is_off, spans_nodes

_SOURCE = "aws/aws-ofi-nccl, its source and doc/efa-env-var.md"

NO_PLUGIN = Code(
    name="efa-plugin-missing",
    summary="The job lacks aws-ofi-nccl, through which NCCL uses EFA",
    explanation="NCCL cannot drive EFA by itself. Without the plug-in it falls back to TCP, with no warning and at a "
    "fraction of the speed. Jobs on one node are not affected.",
    advice="Install AWS's EFA software, with libfabric and aws-ofi-nccl, in the job's image. Put the plug-in's folder "
    "first in LD_LIBRARY_PATH, and look for `NET/OFI` in the job's NCCL_DEBUG=INFO log.",
    source=_SOURCE,
    severity="warning",
    owner="job-config",
    breaks=("container.rdma",),
)
KEPT_OFF = Code(
    name="efa-turned-off",
    summary="A setting keeps the job from using EFA fully",
    explanation="On EFA, NCCL needs the aws-ofi-nccl plug-in and libfabric's efa provider, and both choose the right "
    "settings by themselves.",
    advice="Unset it.",
    source=_SOURCE + "; libfabric, fabric(7) and fi_efa(7)",
    severity="warning",
    owner="job-config",
    breaks=("settings.devices",),
)
NOT_ATTACHED = Code(
    name="efa-not-attached",
    summary="The job asks for EFA, but the instance has no EFA device",
    explanation="The plug-in then fails to start, and NCCL falls back to TCP between the nodes.",
    advice="Launch the instances with EFA interfaces, on a type that has them. If `lspci` shows some, load the efa "
    "module.",
    source=_SOURCE,
    severity="warning",
    owner="job-config",
    breaks=("container.rdma",),
)
UNUSED = Code(
    name="efa-verbs-settings-unused",
    summary="Settings for InfiniBand and RoCE have no effect on EFA",
    explanation="They steer NCCL's own verbs transport, which cannot drive EFA. Even NCCL_IB_DISABLE=1 leaves EFA on.",
    advice="No action is needed. Remove them, unless the same script also runs on InfiniBand or RoCE.",
    needs_no_action=True,
    source=_SOURCE + "; NCCL, transport/net_ib",
    severity="info",
    owner="job-config",
)


def check(job: Job, node: Node) -> Iterator[Result]:
    has_none = node.host.instance_type and node.has_read("rdma") and not efa_ports(node)
    if has_none and _word(job, "FI_PROVIDER") == "efa" and spans_nodes(job):
        title = tr(
            "The job sets FI_PROVIDER=efa, but this {instance_type} has no EFA device",
            instance_type=node.host.instance_type,
        )
        yield NOT_ATTACHED.finding("EFA", title, [*job.quotes("FI_PROVIDER"), node.host.instance_quote])
        return
    if not is_on_efa(job, node):
        yield Skipped(tr("the job is not known to run on EFA"))
        return
    if unused := [each for name, each in job.variables.items() if is_verbs_setting(name)]:
        title = tr("EFA does not read {name}", name=series((each.name for each in unused), 4))
        yield UNUSED.finding("EFA", title, [each.quote for each in unused])
    harmless = tr("This job stays on one node, where it makes no difference.") * (node_count(job) == 1)
    for variable, effect in _against_efa(job, node):
        yield KEPT_OFF.finding(
            variable.name,
            f"{variable} {effect}",
            [variable.quote],
            detail=harmless,
            advice=tr("Unset {variable}.", variable=variable.name),
            severity="info" if harmless else None,
        )
    if not (harmless or is_bystander(job, node) or rdma_is_off(job, node) or _word(job, "NCCL_NET_PLUGIN") == "none"):
        yield from _plugin(job, node)


def _word(job: Job, name: str) -> str:
    return (job.value(name) or "").lower()


def _against_efa(job: Job, node: Node) -> Iterator[tuple[Variable, str]]:
    providers, known = _word(job, "FI_PROVIDER"), instance_type(node.host.instance_type)
    copies = _word(job, "FI_EFA_USE_DEVICE_RDMA") in ("0", "false", "no", "off") and known and known.gpudirect
    for name, applies, effect in (
        ("NCCL_NET", _word(job, "NCCL_NET") == "ib", tr("asks for NCCL's own verbs transport, which cannot drive EFA")),
        ("NCCL_NET_PLUGIN", _word(job, "NCCL_NET_PLUGIN") == "none", tr("turns off the plug-in that EFA needs")),
        ("FI_PROVIDER", providers and not allows_efa(providers), tr("hides EFA from libfabric")),
        ("FI_EFA_USE_DEVICE_RDMA", copies, tr("turns off the RDMA reads and writes of this instance's EFA")),
    ):
        if applies:
            yield job.variables[name], effect


def _crosses_nodes(job: Job, node: Node) -> bool:
    """Whether the job shows that it uses the network. A model server on one node needs no plug-in."""
    more_ranks = (job.count("WORLD_SIZE") or 0) > (node_gpu_count(node) or 8)
    return spans_nodes(job) or more_ranks or _word(job, "FI_PROVIDER") == "efa"


def _plugin(job: Job, node: Node) -> Iterator[Finding]:
    plugin, named, libfabric = (job.libraries.get(name) for name in (PLUGIN, NAMED_PLUGIN, LIBFABRIC))
    # The probe for libraries checks NCCL_NET_PLUGIN.
    if plugin is None or libfabric is None or (plugin.path is None and job.get("NCCL_NET_PLUGIN")):
        return
    severity: Severity | None = None if _crosses_nodes(job, node) else "info"
    # NVIDIA's images bring HPC-X's plug-in for InfiniBand under the same name.
    is_another = bool(plugin.path) and not libfabric.loaded and bool(re.search("hpcx|sharp", plugin.path or ""))
    if plugin.path and not is_another:
        return
    title = (
        tr("NCCL finds {path}, which is not a plug-in for EFA", path=plugin.path)
        if is_another
        else tr("NCCL finds no plug-in for EFA")
    )
    advice = tr("Set NCCL_NET_PLUGIN=ofi, which loads {path}.", path=named.path) if named and named.path else None
    evidence = [plugin.quote, named.quote if named else None, libfabric.quote]
    yield NO_PLUGIN.finding("plugin", title, evidence, advice=advice, severity=severity)


PROBE = job_probe("efa", "The job's use of AWS EFA", check, (NO_PLUGIN, KEPT_OFF, NOT_ATTACHED, UNUSED))
