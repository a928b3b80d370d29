"""If a profile asks for bonds that send ARP on all members, can that setting be read?

A setting that is off is reported with the profile's other unmet expectations.
"""

from collections.abc import Iterator
from fnmatch import fnmatchcase

from nodetriage.base.language import tr
from nodetriage.diagnose.probe import Probe, Result, Skipped, Unreadable
from nodetriage.facts.network import Setting
from nodetriage.facts.node import Node


def switches(node: Node) -> dict[str, Setting]:
    """Return each RDMA bond's setting, or else the kernel-wide setting."""
    names = [bond.label for bond in node.bonds if bond.rdma_device]
    return {name: switch for name in names if (switch := node.arp_broadcast.get(name) or node.arp_broadcast.get("all"))}


def check(node: Node) -> Iterator[Result]:
    expect, kernel = node.profile.expect, node.host.kernel
    if not expect.bond_arp_broadcast:
        yield Skipped(tr("no profile asks for it"))
    elif not node.whole or not any(bond.rdma_device for bond in node.bonds):
        yield Skipped(tr("no RDMA bond was found") if node.whole else tr("needs a live node or a recording"))
    elif found := switches(node):
        if not all(switch.value for switch in found.values()):
            yield Skipped(tr("it is switched off; see the profile's finding"))
    elif not (kernel and fnmatchcase(kernel, expect.arp_broadcast_kernel or "")):
        which = tr("kernel {version}", version=kernel) if kernel else tr("kernel of unknown version")
        yield Unreadable(
            tr(
                "{kernel} does not show whether its bonds send ARP on all members; if it has the vendor's patch, name "
                "it as arp_broadcast_kernel in the profile",
                kernel=which,
            )
        )


PROBE = Probe("rdma.arp-broadcast", "ARP on all bond members", check, ())
