"""PFC, DSCP, optics and pause counters, which sysfs lacks. Each is optional, and skipped without its tool or root."""

import os
import shlex
import socket
import time
from collections.abc import Callable

from nodetriage.base.language import tr
from nodetriage.base.process import find_command
from nodetriage.capture.model import Observation, Status
from nodetriage.collect.reader import Reader, Source, SourceError
from nodetriage.collect.sources.port_counters import fast_ports
from nodetriage.knowledge.port_counters import port_counter, port_counters

_NET = "/sys/class/net"
_SECONDS = 2  # for all ports together
_AT_ONCE = 8


def is_ours(reader: Reader, name: str) -> bool:
    """Whether the tools can see this interface. They use our network namespace, which under --root may differ."""
    try:
        return str(socket.if_nametoindex(name)) == reader.peek(f"{_NET}/{name}/ifindex")
    except OSError:
        return False


def _interfaces(reader: Reader, link_layers: tuple[str, ...]) -> list[str]:
    """Return the interfaces of the fast ports, and the other members of their bonds."""
    names: list[str] = []
    for device, port in fast_ports(reader):
        folder = f"/sys/class/infiniband/{device}"
        if reader.peek(f"{folder}/ports/{port}/link_layer") in link_layers and not reader.exists(
            f"{folder}/device/physfn"
        ):
            for name in reader.names(f"{folder}/device/net")[:2]:
                names += (reader.peek(f"{_NET}/{name}/master/bonding/slaves") or name).split()
    ours = [name for name in dict.fromkeys(names) if is_ours(reader, name)]
    if not ours:
        raise SourceError(tr("no interface of an active RDMA card is in this network namespace"), Status.UNSUPPORTED)
    return ours


def _ask(
    reader: Reader, names: list[str], commands: Callable[[str], list[list[str]]], kept: Callable[[str], str] = str
) -> None:
    from concurrent.futures import ThreadPoolExecutor

    ends = time.monotonic() + min(_SECONDS, reader.seconds_left / 2)

    def ask(name: str) -> list[Observation]:
        answers = []
        for argv in commands(name):
            if (left := ends - time.monotonic()) <= 0 or (text := reader.output(argv, left)) is None:
                break
            answers.append(Observation(shlex.join(argv), text=kept(text)))
        return answers

    with ThreadPoolExecutor(_AT_ONCE) as pool:
        answers = [reader.record(answer) for answers in pool.map(ask, names) for answer in answers]
    if not answers:
        raise SourceError(
            tr("`{commands}` failed or was slow", commands=shlex.join(commands(names[0])[0])), Status.UNSUPPORTED
        )


def _read_qos(reader: Reader) -> None:
    names = _interfaces(reader, ("Ethernet",))
    if find_command("mlnx_qos"):  # only this tool shows the trust state
        _ask(reader, names, lambda name: [["mlnx_qos", "-i", name]])
    elif find_command("dcb"):
        _ask(reader, names, lambda name: [["dcb", table, "show", "dev", name] for table in ("pfc", "app")])
    else:
        raise SourceError(tr("neither mlnx_qos nor dcb is installed"), Status.UNSUPPORTED)


def _read_optics(reader: Reader) -> None:
    names = _interfaces(reader, ("Ethernet", "InfiniBand"))
    if not find_command("ethtool"):
        raise SourceError(tr("ethtool is not installed"), Status.UNSUPPORTED)
    try:
        _ask(reader, names, lambda name: [["ethtool", "-m", name]])
    except SourceError:
        if os.geteuid() == 0:
            raise
        raise SourceError(tr("reading optics needs root"), Status.UNSUPPORTED) from None


def _beyond_sysfs(statistics: str) -> str:
    """Keep, from thousands of lines, the counters that are judged and that sysfs does not have."""
    counters = ((line, port_counter(line.partition(":")[0].strip())) for line in statistics.splitlines())
    return "".join(f"{line}\n" for line, known in counters if known and known.group in ("symbols", "congestion"))


def _read_statistics(reader: Reader) -> None:
    names = _interfaces(reader, ("Ethernet",))
    if not find_command("ethtool"):
        raise SourceError(tr("ethtool is not installed"), Status.UNSUPPORTED)
    _ask(reader, names, lambda name: [["ethtool", "-S", name]], _beyond_sysfs)


STATISTICS = Source("port-statistics", _read_statistics, prepare=port_counters)
QOS = Source("qos", _read_qos)
OPTICS = Source("optics", _read_optics)
