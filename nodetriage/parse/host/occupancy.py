"""Who is using the node: holders of GPUs and NPUs, its schedulers and ssh sessions."""

import re

import msgspec

from nodetriage.base.text import one_line
from nodetriage.facts.document import Document
from nodetriage.facts.host import Holder
from nodetriage.facts.node import Node
from nodetriage.parse.parser import Parser


def _parse_holders(document: Document, node: Node) -> bool:
    for line in filter(None, document.lines):
        holder = msgspec.json.decode(line, type=Holder)
        # JSON escapes can smuggle control characters past the cleaning of the line.
        texts = {name: value for name, value in msgspec.structs.asdict(holder).items() if isinstance(value, str)}
        holder = msgspec.structs.replace(holder, **{name: one_line(text) for name, text in texts.items()})
        node.host.holders += [holder] * bool(holder.minors)
        node.host.npu_holders += [holder] * bool(holder.npu_files or holder.npus_given)
    return True


def _parse_slurm(document: Document, node: Node) -> bool:
    if document.source == "squeue":
        node.host.schedulers.slurm_jobs = [line.strip() for line in document.lines if line.strip()]
        return True
    fields = {found[1]: found[2] for found, _ in document.matches(re.compile(r"^\s*(NodeName|State)=(\S+)"))}
    node.host.schedulers.slurm_node, node.host.schedulers.slurm_state = (
        fields.get("NodeName"),
        fields.get("State"),
    )
    # Further lines of a reason are indented more deeply. Slurm adds who set it, and when, to the first.
    if found := re.search(
        r"^ *Reason=(.*?)(?: \[[^\[\n]*@[^\[\n]*\])?$((?:\n {10}.*)*)", "\n".join(document.lines), re.M
    ):
        node.host.schedulers.slurm_reason = one_line(found[1] + found[2], 2000)
    return True


def _parse_kubernetes(document: Document, node: Node) -> bool:
    for row, _ in document.matches(re.compile(r"^(\S+)\s+(true|false|<none>)$")):
        node.host.schedulers.kubernetes_node, node.host.schedulers.cordoned = row[1], row[2] == "true"
    return True


def _parse_cordon(document: Document, node: Node) -> bool:
    if document.source.endswith("options"):
        node.host.schedulers.kubectl_options = [line for line in document.lines if line.startswith("--kubeconfig=")]
        return True
    fields = {name: value for name, _, value in (line.partition("=") for line in document.lines)}
    # The annotation survives a manual uncordon, and must not make someone else's later cordon look like ours.
    if '"f:unschedulable"' in fields.get("owns", ""):
        node.host.schedulers.cordon_reason = fields.get("reason") or None
    return True


def _parse_logins(document: Document, node: Node) -> bool:
    if document.source == "logins":
        node.host.login_addresses += filter(None, document.lines)
    node.host.login_interfaces += [found[1] for found, _ in document.matches(re.compile(r"\bdev (\S+)"))]
    return True


HOLDERS = Parser("gpu-holders", _parse_holders, ("GPU holders",))
SLURM = Parser("slurm-node", _parse_slurm, ("scontrol show node", "squeue"))
KUBERNETES = Parser("kubernetes-node", _parse_kubernetes, ("kubectl get node",))
CORDON = Parser("kubernetes-cordon", _parse_cordon, ("kubectl get node: *",))
LOGINS = Parser("logins", _parse_logins, ("logins", "ip route get *"))
