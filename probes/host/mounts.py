"""Has a file system turned read-only, or stopped answering?"""

from collections.abc import Iterator

from msgspec import structs

from nodetriage.base.language import tr
from nodetriage.base.text import series
from nodetriage.diagnose.finding import Code, Finding
from nodetriage.diagnose.probe import Probe, Result, Unreadable
from nodetriage.facts.document import Quote
from nodetriage.facts.hardware import ASKING_A_MOUNT, Mount, MountAnswer
from nodetriage.facts.node import Node
from nodetriage.probes.absence import not_here
from nodetriage.probes.reported import code_called

# None of these drains, because a file server that is down affects every node at once.
HUNG = Code(
    name="mount-hung",
    summary="A mounted file system does not answer",
    explanation="Every process that touches it waits, and often cannot be killed. Ranks stall while they load data or "
    "write checkpoints, and the others time out.",
    advice="See whether other nodes have it too. If so, its server is down or overloaded. If not, check this node's "
    "link to the storage network, and `dmesg -T | tail`. Last, unmount it with `umount -f -l`, and mount it again.",
    source="nfs(5), on hard mounts; statvfs(3)",
    severity="warning",
    owner="network",
    breaks=("storage.mount",),
    suspects=("rdma.port", "rdma.flap", "tcp"),
)
BROKEN = Code(
    name="mount-broken",
    summary="A mounted file system returns errors",
    explanation="Its server has dropped the export or this client, or the program that serves it has died. Every "
    "access to it fails.",
    advice="Stop the jobs that use it, unmount it with `umount -l`, and mount it again.",
    source="errno(3): ESTALE, ENOTCONN, ESHUTDOWN and EIO",
    severity="warning",
    owner="node-software",
    breaks=("storage.mount",),
    suspects=("rdma.port", "tcp"),
)
READ_ONLY = Code(
    name="mount-read-only",
    summary="A local file system is mounted read-only",
    explanation="Every write to it fails. The kernel makes a file system read-only after an error, and so does the "
    "boot after a failed file system check. It can also be intended.",
    advice="Look for the reason in `dmesg -T`. If there is none, run `mount -o remount,rw` on it. Otherwise check the "
    "drive with `smartctl -a`, and repair the file system.",
    source="fstab(5), and the option errors=remount-ro in ext4(5)",
    severity="warning",
    owner="node-software",
    breaks=("storage.mount",),
    suspects=("storage.device",),
)


def _failed(mount: Mount, title: str, quote: Quote) -> Finding:
    return code_called("filesystem-failed").finding(mount.device, title, [quote], devices=[mount.device, mount.path])


def _answers(node: Node) -> list[MountAnswer]:
    """Return the mounts' answers. A query that cannot be killed is not repeated, so later checks report the first."""
    answers, source = node.hardware.mount_answers, node.source("mounts")
    if source and source.stuck and source.stuck.call.startswith(ASKING_A_MOUNT) and not answers:
        quote = Quote(source.key, 1, source.reason or source.stuck.call)
        return [MountAnswer(source.stuck.call.removeprefix(ASKING_A_MOUNT), quote, waited=source.stuck.seconds)]
    return answers


def _unanswered(node: Node, answers: list[MountAnswer]) -> Iterator[Result]:
    local = {mount.path: mount for mount in node.hardware.mounts}
    silent = [answer for answer in answers if answer.waited is not None]
    hung = [answer for answer in silent if (answer.waited or 0) >= node.profile.threshold("mount_answer_seconds")]
    for answer in hung:
        # A mount below a hung mount hangs too, so report only the upper one.
        if not any(answer.path.startswith(other.path.rstrip("/") + "/") for other in hung if other is not answer):
            finding = HUNG.finding(
                answer.path,
                tr("{path} has not answered for {seconds:.0f} s", path=answer.path, seconds=answer.waited),
                [answer.quote],
            )
            is_local = answer.path in local
            yield structs.replace(finding, owner="node-hardware", suspects=("storage.device",)) if is_local else finding
    if slow := [answer.path for answer in silent if answer not in hung]:
        yield Unreadable(
            tr("{paths} did not answer in the short time that was left; raise --deadline", paths=series(slow, 3))
        )
    for answer in (answer for answer in answers if answer.error):
        if (mount := local.get(answer.path)) is None:
            yield BROKEN.finding(
                answer.path, tr("{path} cannot be used: {error}", path=answer.path, error=answer.error), [answer.quote]
            )
        elif mount.read_only != "forced":
            title = tr("The file system at {path} cannot be used: {error}", path=mount.path, error=answer.error)
            yield _failed(mount, title, answer.quote)


def check(node: Node) -> Iterator[Result]:
    mounts, answers = node.hardware.mounts, _answers(node)
    if not (mounts or answers):
        yield not_here(node, tr("mounted file system"), "`mount`")
    for mount in mounts:
        if mount.read_only == "forced":
            title = tr("The file system at {path} was made read-only by the kernel, after an error", path=mount.path)
            yield _failed(mount, title, mount.quote)
        elif mount.read_only == "unexpected":
            title = tr("{path} is read-only, but should be writable", path=mount.path)
            yield READ_ONLY.finding(mount.path, title, [mount.quote], devices=[mount.path, mount.device])
    if meant := [mount for mount in mounts if mount.read_only == "meant"]:
        title = tr("Mounted read-only, perhaps on purpose: {paths}", paths=series((mount.path for mount in meant), 4))
        advice = tr("No action is needed if that is intended. Otherwise look for the reason in `dmesg -T`.")
        finding = READ_ONLY.finding(
            meant[0].path, title, [mount.quote for mount in meant], advice=advice, needs_no_action=True, severity="info"
        )
        yield structs.replace(finding, breaks=(), suspects=())
    yield from _unanswered(node, answers)


PROBE = Probe("host.mounts", "Mounts", check, (HUNG, BROKEN, READ_ONLY), ("mounts",))
