"""udev's events and new kernel lines, which tell a watch to read sooner. Either may be missing or denied."""

import os
import stat
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from nodetriage.collect.protocol import Pace
from nodetriage.knowledge.catalogue import search

# Consumes the waiting events, and returns the pace of the sources that they concern.
Listener = Callable[[], Pace | None]
_SUBSYSTEMS = ("pci", "infiniband", "net", "module")
_MOST_AT_ONCE = 10_000


def listeners(root: Path) -> dict[int, Listener]:
    """Return the listeners, keyed by the descriptor that becomes readable."""
    found: dict[int, Listener] = {}
    with suppress(ImportError, OSError):
        import pyudev

        # The kernel's own events need no udev daemon.
        monitor = pyudev.Monitor.from_netlink(pyudev.Context(), "kernel")
        monitor.start()
        found[monitor.fileno()] = partial(_device_events, monitor)
    with suppress(OSError):
        if stat.S_ISCHR((root / "dev/kmsg").stat().st_mode):
            log = os.open(root / "dev/kmsg", os.O_RDONLY | os.O_NONBLOCK)
            os.lseek(log, 0, os.SEEK_END)
            found[log] = partial(_kernel_lines, log)
    return found


def _device_events(monitor: Any) -> Pace | None:
    pace: Pace | None = None
    for _ in range(_MOST_AT_ONCE):
        try:
            if (device := monitor.poll(0)) is None:
                break
        except OSError:  # the socket overflowed, so events were lost
            return "slow"
        # Every pod that starts adds a veth.
        is_veth = "/virtual/net/" in device.device_path and device.properties.get("DEVTYPE") not in ("bond", "vlan")
        if device.properties.get("SUBSYSTEM") in _SUBSYSTEMS and not is_veth:
            pace = "slow"
    return pace


def _kernel_lines(log: int) -> Pace | None:
    pace: Pace | None = None
    for _ in range(_MOST_AT_ONCE):
        try:
            record = os.read(log, 2**16).decode(errors="replace")
        except BlockingIOError:
            break
        except OSError:  # records were overwritten before we read them
            return "medium"
        if search().all_in(record.partition(";")[2]):
            pace = "medium"
    return pace
