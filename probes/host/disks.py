"""Is a local file system full?"""

from collections.abc import Iterator

from nodetriage.base.language import tr
from nodetriage.diagnose.finding import Code
from nodetriage.diagnose.probe import Probe, Result
from nodetriage.facts.node import Node
from nodetriage.probes.absence import not_here

_PLENTY_BYTES = 10 * 2**30  # 1% of a large scratch disk still holds a checkpoint's logs. Our own margin.

FULL = Code(
    name="disk-full",
    summary="A local file system is full",
    explanation="Checkpoints, logs, kernel caches and image pulls fail there, and a kubelet evicts its pods.",
    advice="Find what fills it with `du -xh --max-depth=2`. Old images, core dumps and logs are the usual causes.",
    source="ByteRobust (arXiv 2509.16293) counts full disks among the causes of failed jobs",
    severity="warning",
    owner="node-software",
)


def check(node: Node) -> Iterator[Result]:
    disks = [disk for disk in node.host.disks if not disk.path.startswith("/boot")]
    if not disks:
        yield not_here(node, tr("local file system"), "`df`")
    share = node.profile.threshold("disk_free_percent") / 100
    for disk in disks:
        if disk.free < min(share * disk.size, _PLENTY_BYTES):
            yield FULL.finding(
                disk.path,
                tr("{path} is full: {megabytes} MB are left", path=disk.path, megabytes=disk.free // 2**20),
                [disk.quote],
            )
        elif disk.free_inodes < share * disk.inodes:
            yield FULL.finding(
                disk.path,
                tr("{path} has run out of inodes: {inodes} are left", path=disk.path, inodes=disk.free_inodes),
                [disk.quote],
            )


PROBE = Probe("host.disks", "Disks", check, (FULL,), ("disks",))
