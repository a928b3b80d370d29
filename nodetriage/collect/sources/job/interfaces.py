"""Every interface of a job's network namespace, in the order in which NCCL meets them."""

import ctypes
import socket
from contextlib import suppress
from pathlib import Path

from nodetriage.collect.reader import Reader
from nodetriage.collect.sources.job.process import Subject
from nodetriage.parse.job.live import INTERFACES

_CLONE_NEWNET = 0x40000000


def read(reader: Reader, subject: Subject) -> None:
    import psutil

    if not (subject.is_shell or enter_network(subject)):
        return
    with reader.step("listing the job's interfaces"):
        addresses, states = psutil.net_if_addrs(), psutil.net_if_stats()
    lines = []
    for name, entries in addresses.items():
        state = states.get(name.partition(":")[0])
        own = [each.address.partition("%")[0] for each in entries if each.family in (socket.AF_INET, socket.AF_INET6)]
        lines.append(" ".join([f"{name}:", "running" if state and "running" in state.flags else "down", *own]))
    reader.append(INTERFACES, lines)


def enter_network(subject: Subject) -> bool:
    """Enter the job's network namespace, which needs root. Only this short-lived child moves."""
    if subject.shares("net", Path("/proc/self")):
        return True
    with suppress(OSError), (subject.folder / "ns/net").open() as namespace:
        return bool(ctypes.CDLL(None).setns(namespace.fileno(), _CLONE_NEWNET) == 0)
    return False
