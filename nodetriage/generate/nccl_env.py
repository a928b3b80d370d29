"""Works out the settings that fit a node, for `nodetriage env`."""

import re
from collections.abc import Iterator

from msgspec import Struct, structs

from nodetriage.base.language import FULL_STOPS, tr, translatable
from nodetriage.base.text import Version, dotted, series
from nodetriage.diagnose.probe import run_probe
from nodetriage.facts.accelerator import Vendor
from nodetriage.facts.document import Quote
from nodetriage.facts.efa import LIBFABRIC, NAMED_PLUGIN, PLUGIN, efa_ports, is_verbs_setting
from nodetriage.facts.job import Job, Variable
from nodetriage.facts.nccl_choice import (
    PICKS_GID_SINCE,
    NameList,
    automatic_gid,
    chosen_interfaces,
    is_roce,
    is_usable,
    likely_version,
    routable_gids,
    visible_interfaces,
)
from nodetriage.facts.network import RdmaPort
from nodetriage.facts.node import Node
from nodetriage.facts.rails import rails
from nodetriage.facts.vendors import accelerators, nvidia
from nodetriage.knowledge.variables import meanings
from nodetriage.probes.job.builtin import PROBES
from nodetriage.probes.job.devices import exact_list
from nodetriage.probes.job.gid import INDEX, shared_index
from nodetriage.probes.job.sockets import IFNAME, best_interface
from nodetriage.probes.job.traffic import QUEUE_PAIRS, lossless_setting, qos_of, spreading_members

NOTHING_TO_SET = translatable("Nothing needs to be set: NCCL's defaults fit what is known of this node.")
_QUEUE_PAIRS_PER_MEMBER = 2  # Source: Tencent Cloud's H800 test guide, which sets 4 for two members


class Setting(Struct, frozen=True):
    name: str
    value: str
    reason: str


class Advice(Struct, frozen=True):
    settings: list[Setting]
    notes: list[str]
    gpus: int
    rdma: bool
    efa: int = 0  # the number of EFA devices
    vendor: Vendor = nvidia.VENDOR


def advise(node: Node, version: Version | None = None) -> Advice:
    """Return the profile's settings where they fit, and whatever else NCCL would get wrong by itself."""
    given = [job for job in node.jobs if job.kind != "shell"]
    version = version or next(filter(None, map(likely_version, given)), None)
    interfaces = next((job.interfaces for job in node.jobs if job.interfaces), None)
    job = Job("env", "file", Quote("env", 1, ""), complete=True, nccl_version=version, interfaces=interfaces)
    notes = [tr("Not read, so not taken into account: {gap}", gap=gap) for gap in node.gaps("rdma", "network")]
    derived = {}
    for each in _derive(job, node):
        if isinstance(each, Setting):
            derived[each.name] = each
        else:
            notes.append(each)
    settings = dict(from_profile(job, node, derived, notes, can_check=bool(node.rdma_ports)))
    settings |= {name: setting for name, setting in derived.items() if name not in settings}
    if not settings:
        notes.append(tr(NOTHING_TO_SET))
    own = [gpu for gpu in accelerators(node, "GPU") if gpu.vendor is nvidia.VENDOR or not node.gpus]
    gpus, vendor = len(own) or node.profile.expect.gpus or 0, own[0].vendor if own else nvidia.VENDOR
    return Advice(
        list(settings.values()),
        notes,
        gpus,
        bool(node.rdma_ports or node.profile.expect.rdma_ports),
        len(efa_ports(node)),
        vendor,
    )


def from_profile(
    job: Job, node: Node, derived: dict[str, Setting], notes: list[str], *, can_check: bool
) -> Iterator[tuple[str, Setting]]:
    wanted = {name: str(value) for name, value in node.profile.job.variables.items()}
    misfits = _misfits(wanted, job, node) if can_check else {}
    misfits |= {name: tr("it has no effect on EFA") for name in wanted if is_verbs_setting(name) and efa_ports(node)}
    if wanted and not can_check:
        notes.append(tr("No RDMA port is known here, so the profile's settings were not checked against a node."))
    for name, value in wanted.items():
        own, meaning = derived.get(name), meanings().get(name)
        if name not in misfits:
            reason = (
                own.reason
                if own and own.value.lstrip("=") == value
                else re.split(r"\. |\N{IDEOGRAPHIC FULL STOP}", tr(meaning.means))[0]
                if meaning
                else ""
            )
            yield (
                name,
                Setting(
                    name,
                    value,
                    tr("From the profile. {reason}.", reason=reason.rstrip(FULL_STOPS))
                    if reason
                    else tr("From the profile."),
                ),
            )
        elif own:
            yield (
                name,
                structs.replace(
                    own,
                    reason=tr(
                        "{reason} The profile's value does not fit: {misfits}.",
                        reason=own.reason,
                        misfits=misfits[name],
                    ),
                ),
            )
        else:
            notes.append(tr("The profile's {name} is left out: {misfits}.", name=name, misfits=misfits[name]))


def _misfits(values: dict[str, str], job: Job, node: Node) -> dict[str, str]:
    """Return the job probes' objections to these settings, by variable."""
    variables = {name: Variable(name, value, job.quote) for name, value in values.items()}
    trial = structs.replace(node, jobs=[structs.replace(job, variables=variables)])
    findings = (finding for probe in PROBES for finding in run_probe(probe, trial)[1])
    found = {
        finding.component: finding.title for finding in findings if finding.is_fault and finding.component in values
    }
    # A wrong list of devices hides what else is wrong on the right ones.
    rest = {name: value for name, value in values.items() if name not in found}
    return _misfits(rest, job, node) | found if found else {}


def _derive(job: Job, node: Node) -> Iterator[Setting | str]:
    """Settings, and notes on what could not be decided."""
    yield from _interface(job, node)
    if efa_ports(node):
        yield from _efa(node)
        return
    wanted = rails(node)
    if down := [port.label for port in wanted if not is_usable(port, node)]:
        yield tr("NCCL skips {down} while the link is down. `nodetriage check` shows more.", down=series(down))
    if others := [port.label for port in node.rdma_ports if port not in wanted and is_usable(port, node)]:
        yield Setting(
            "NCCL_IB_HCA",
            exact_list(wanted),
            tr("Use only the rails. Without this setting, NCCL could also use {others}.", others=series(others)),
        )
    roce = [port for port in wanted if is_usable(port, node) and (is_roce(port) or port.link_layer is None)]
    if not roce:
        return
    yield from _gid(roce, job)
    members = max(spreading_members(port, node) or 2 for port in roce)
    if members > 1:
        reason = tr(
            "A queue pair uses one member of a bond; several spread the traffic over all {members}.",
            members=members,
        )
        yield Setting(QUEUE_PAIRS, str(_QUEUE_PAIRS_PER_MEMBER * members), reason)
    lossless = {lossless_setting(qos) for qos in qos_of(roce, node) if qos.trust} - {None}
    if len(lossless) > 1:
        yield tr("The rails have PFC on different priorities, so no single traffic class fits.")
    elif (setting := next(iter(lossless), None)) and setting[1]:
        yield Setting(setting[0], str(setting[1]), tr("It puts the traffic on the rails' priority with PFC."))
    elif not node.qos and "NCCL_IB_TC" not in node.profile.job.variables:
        yield tr("The rails' PFC settings are not known. A lossless fabric may need NCCL_IB_TC.")


def _efa(node: Node) -> Iterator[Setting | str]:
    """The plug-in tunes NCCL and libfabric for the instance type. Source: aws/aws-ofi-nccl, doc/efa-env-var.md."""
    yield tr("This node has EFA, which NCCL reaches through the aws-ofi-nccl plug-in. No NCCL_IB_ setting applies.")
    libraries = next((job.libraries for job in node.jobs if LIBFABRIC in job.libraries), {})
    plugin, named = libraries.get(PLUGIN), libraries.get(NAMED_PLUGIN)
    if named and named.path and not (plugin and plugin.path == named.path):
        yield Setting(
            "NCCL_NET_PLUGIN", "ofi", tr("NCCL loads {named_plugin} only if it is named.", named_plugin=NAMED_PLUGIN)
        )
    elif plugin and not plugin.path:
        yield tr(
            "The plug-in was not found here. The job's image or its LD_LIBRARY_PATH must bring it, or NCCL uses TCP."
        )


def _interface(job: Job, node: Node) -> Iterator[Setting]:
    interfaces = visible_interfaces(job, node) or []
    best, default = best_interface(interfaces, node), chosen_interfaces(job, interfaces)[:1]
    # NCCL's own first choice, IPoIB, reaches the other nodes too.
    if best and default != [best] and not (default and default[0].name.startswith("ib")):
        ambiguous = sum(NameList.of(best.name).selects(each.name) for each in interfaces) > 1
        if default:
            reason = tr(
                "The interface that leads to other nodes; without this setting, NCCL would use {name}.",
                name=default[0].name,
            )
        else:
            reason = tr("The interface that leads to other nodes.")
        yield Setting(IFNAME, "=" * ambiguous + best.name, reason)


def _gid(ports: list[RdmaPort], job: Job) -> Iterator[Setting | str]:
    version, index = job.nccl_version, shared_index(ports)
    if not all(port.gids for port in ports):
        yield tr(
            "The GID tables are not known. Before NCCL 2.21, RoCE needs {index}: `show_gids` shows it.", index=INDEX
        )
    elif lacking := [port.label for port in ports if not routable_gids(port)]:
        yield tr("{lacking}: no IP address, so no GID that can be routed.", lacking=series(lacking))
    elif index is not None and not (version and version >= PICKS_GID_SINCE):
        whose = (
            tr("NCCL {version} does not find it by itself", version=dotted(version))
            if version
            else tr("From NCCL 2.21 on, leave it out")
        )
        yield Setting(INDEX, str(index), tr("The RoCE v2 address on every rail. {whose}.", whose=whose))
    else:
        if any(port.gids.get(automatic_gid(port, job)) not in routable_gids(port) for port in ports):
            yield Setting("NCCL_IB_ADDR_FAMILY", "AF_INET6", tr("The rails have only IPv6 addresses."))
        if index is None and not (version and version >= PICKS_GID_SINCE):
            yield tr("The rails' RoCE v2 addresses are at different GID indices, which needs NCCL 2.21 or later.")
