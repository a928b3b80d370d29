"""Chooses between NCCL's settings and HCCL's, for `nodetriage env` and the TUI."""

from nodetriage.base.errors import UsageError
from nodetriage.base.language import tr
from nodetriage.base.text import Version, version_of
from nodetriage.facts.node import Node
from nodetriage.generate import hccl_env, nccl_env
from nodetriage.generate.for_hangs import with_hangs, with_hccl_hangs


def nccl_version(text: str | None) -> Version | None:
    version = version_of(text)
    if text and len(version or ()) < 2:
        raise UsageError(tr("--nccl-version {text}: give a version such as 2.21 or 2.18.3", text=text))
    return version


def recommended(node: Node, form: str, version: Version | None, for_hangs: bool) -> tuple[nccl_env.Advice, bool]:
    """Return the recommended settings, and whether everything that they depend on was read."""
    if hccl_env.uses_hccl(node):
        if form == "nccl.conf":
            raise UsageError(tr("this is an Ascend node, and HCCL reads no nccl.conf: use --format shell"))
        return with_hccl_hangs(hccl_env.advise(node), for_hangs), not any(node.gaps("npu", "network"))
    if not (node.whole or node.rdma_ports or node.interfaces or node.profile.job.variables):
        raise UsageError(tr("the inputs show no RDMA port or interface: give a recording, or `ibstat` and `show_gids`"))
    advice = with_hangs(nccl_env.advise(node, version), for_hangs, form == "nccl.conf")
    return advice, not any(node.gaps("rdma", "network"))
