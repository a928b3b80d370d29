"""Does the GID that NCCL sends from, on each RoCE port, reach other nodes?"""

from collections.abc import Iterator

from nodetriage.base.language import tr
from nodetriage.base.text import dotted, series
from nodetriage.diagnose.finding import Code, Finding
from nodetriage.diagnose.probe import Result, Skipped
from nodetriage.facts.job import Job
from nodetriage.facts.nccl_choice import (
    PICKS_GID_SINCE,
    automatic_gid,
    chosen_ports,
    is_link_local,
    is_roce,
    likely_version,
    routable_gids,
)
from nodetriage.facts.network import RdmaPort
from nodetriage.facts.node import Node
from nodetriage.facts.rails import rails
from nodetriage.probes.job.scope import job_probe, leaves_unset, needs_shell, node_count, rdma_is_off

INDEX = "NCCL_IB_GID_INDEX"

EMPTY = Code(
    name="nccl-gid-empty",
    summary="NCCL_IB_GID_INDEX points at an empty slot",
    explanation="NCCL uses the index unchecked on every RoCE device, and connecting fails with ibv_modify_qp errors.",
    advice="Use the index of the RoCE v2 entry with the port's IP address, as `show_gids` lists it.",
    source="NCCL, transport/net_ib/connect.cc",
    severity="critical",
    owner="job-config",
)
UNROUTABLE = Code(
    name="nccl-gid-unroutable",
    summary="NCCL would send from a GID that cannot be routed",
    explanation="A link-local or RoCE v1 GID reaches only its own segment. Across a router, connecting times out "
    "or transfers fail with error 12.",
    advice="Use the index of the RoCE v2 entry with the port's IP address, as `show_gids` lists it.",
    source="NCCL, transport/net_ib/connect.cc; NVIDIA/nccl issue 769",
    severity="warning",
    owner="job-config",
)


def shared_index(ports: list[RdmaPort]) -> int | None:
    """Return the first GID index that is routable on all of these ports."""
    usable = [[gid.index for gid in routable_gids(port)] for port in ports]
    return next((index for index in (usable[0] if usable else []) if all(index in each for each in usable)), None)


def check(job: Job, node: Node) -> Iterator[Result]:
    variable, index = job.get(INDEX), job.number(INDEX)
    chosen = chosen_ports(job, node)
    # Without NCCL_IB_HCA, NCCL prefers the rails and seldom uses another port.
    ports = [port for port in chosen or [] if job.get("NCCL_IB_HCA") or port in rails(node)]
    ports = [port for port in (rails(node) if chosen is None else ports) if is_roce(port) and port.gids]
    if rdma_is_off(job, node) or node_count(job) == 1 or not ports:
        yield Skipped(tr("the job uses no RoCE port whose GID table is known"))
    elif job.has_own_network:
        yield Skipped(tr("a container with its own network has another GID table: run nodetriage inside it"))
    elif variable and index is None:
        yield needs_shell(variable)
    elif index is not None and index >= 0:
        yield from _judge(dict.fromkeys(ports, index), f"{variable}", job)
    elif not (variable or leaves_unset(job, INDEX, node)):
        yield Skipped(tr("{index} is not set", index=INDEX))
    elif (version := likely_version(job)) and version < PICKS_GID_SINCE:
        yield from _judge(
            dict.fromkeys(ports, 0), tr("Index 0, the default of NCCL {version},", version=dotted(version)), job
        )
    else:
        yield from _judge(
            {port: automatic_gid(port, job) for port in ports}, tr("The GID that NCCL finds by itself"), job
        )


def _judge(indices: dict[RdmaPort, int], subject: str, job: Job) -> Iterator[Finding]:
    settings = job.quotes(INDEX, "NCCL_IB_ADDR_FAMILY", "NCCL_IB_ADDR_RANGE", "NCCL_IB_ROCE_VERSION_NUM")
    advice = _advice(list(indices))
    if empty := [port for port, index in indices.items() if index not in port.gids and port.gids_listed]:
        title = tr("{subject} is an empty slot on {port}", subject=subject, port=series(port.label for port in empty))
        evidence = [*settings, *(gid.quote for gid in empty[0].gids.values())]
        yield EMPTY.finding(INDEX, title, evidence, advice=advice)
    picked = {port: port.gids[index] for port, index in indices.items() if index in port.gids}
    # A port without a routable entry is the fabric's fault, or on a flat network by design.
    poor = {
        port: gid for port, gid in picked.items() if (is_link_local(gid) or gid.version == 1) and routable_gids(port)
    }
    if poor:
        port, gid = next(iter(poor.items()))
        kind = tr("a link-local GID") if is_link_local(gid) else tr("a RoCE v1 GID")
        title = tr(
            "{subject} is {kind} on {port}, which cannot be routed",
            subject=subject,
            kind=kind,
            port=series(port.label for port in poor),
        )
        yield UNROUTABLE.finding(INDEX, title, [*settings, gid.quote, routable_gids(port)[0].quote], advice=advice)


def _advice(ports: list[RdmaPort]) -> str | None:
    found = [gids[0] for port in ports if (gids := routable_gids(port))]
    if not found:
        return tr("These ports have no IP address, and so no routable GID. Give them one.")
    family = tr(" and set NCCL_IB_ADDR_FAMILY=AF_INET6") * all(":" in (gid.address or "") for gid in found)
    automatic = tr(
        "unset {index}{family}: from 2.21 on, NCCL finds the RoCE v2 address by itself", index=INDEX, family=family
    )
    if (index := shared_index(ports)) is None:
        return tr("No single index fits all these ports, so {automatic}.", automatic=automatic)
    return tr("Set {name}={index}, or {automatic}.", name=INDEX, index=index, automatic=automatic)


PROBE = job_probe("gid", "NCCL's GID index", check, (EMPTY, UNROUTABLE))
