"""Mounted file systems: what a live node said of them, and the tables of `mount` and /proc/mounts."""

from nodetriage.base.patterns import lazy
from nodetriage.facts.document import Document
from nodetriage.facts.hardware import LOCAL_FILE_SYSTEMS, Mount, MountAnswer
from nodetriage.facts.node import Node
from nodetriage.parse.parser import Parser

_LIVE = lazy(r"^(\S+) on (\S+), mount (\w+), superblock (\w+), device (\w+), fstab (\w+): (.*)")
_ANSWER = lazy(r"^(?:answered|failed \((.*?)\)|no answer in ([\d.]+) s): (.*)")
_MOUNT = lazy(r"^\s*(\S+) on (/.*?) type (\S+) \((r[ow]\b.*)\)")
# /etc/fstab has the same columns, but does not say what is mounted. Only the kernel always names the access times.
_PROC_MOUNTS = lazy(r"^\s*(\S+) (/\S*) (\S+) (r[ow],\S*(?:relatime|noatime)\S*) 0 0$")


def _parse_live(document: Document, node: Node) -> bool:
    for line, quote in document.matches(_LIVE):
        kind, device, own, superblock, medium, fstab, path = line.groups()
        node.hardware.mounts.append(mount := Mount(path, kind, device, quote))
        if superblock == "rw":  # containers and services often get read-only mounts of writable file systems
            continue
        # `mount -o remount,ro` marks the mount too. The kernel marks only the superblock.
        if superblock != "ro" or (own, medium) == ("rw", "rw"):
            mount.read_only = "forced"
        elif fstab == "rw" or (path, fstab, medium) == ("/", "none", "rw"):
            mount.read_only = "unexpected"
    return True


def _parse_answers(document: Document, node: Node) -> bool:
    for line, quote in document.matches(_ANSWER):
        node.hardware.mount_answers.append(
            MountAnswer(line[3], quote, line[1] or "", float(line[2]) if line[2] else None)
        )
    return True


def _parse_table(document: Document, node: Node) -> bool:
    """Read a mount table, which does not show who made a mount read-only."""
    rows = [*document.matches(_MOUNT), *document.matches(_PROC_MOUNTS)]
    in_container = any(row[2] == "/" and row[3] not in LOCAL_FILE_SYSTEMS for row, _ in rows)
    writable = {row[1] for row, _ in rows if row[4].startswith("rw")}
    mounts: dict[str, Mount] = {}
    for row, quote in (each for each in rows if each[0][3] in LOCAL_FILE_SYSTEMS):
        mount = mounts.setdefault(row[1], Mount(row[2], row[3], row[1].rpartition("/")[2], quote))
        if {"emergency_ro", "shutdown"} & set(row[4].split(",")):
            mount.read_only = "forced"
        elif row[1] not in writable and not in_container and not row[1].startswith(("/dev/loop", "/dev/root")):
            mount.read_only = "unexpected" if mount.path == "/" else "meant"
    node.hardware.mounts += mounts.values()
    node.judged_lines |= {(quote.source, quote.line) for _, quote in rows}
    return bool(rows)


PARSERS = (
    Parser("mounts", _parse_live, ("mounts",)),
    Parser("mount-answers", _parse_answers, ("answers of mounts",)),
    Parser(
        "mount-table",
        _parse_table,
        marker=r" type \S+ \(r[ow]|atime\S* 0 0$",
        title="mount, /proc/mounts",
        words=(" type ext4 (", " type xfs (", " ext4 r", " xfs r"),
        keeps="rows",
    ),
)
