"""Which addresses and interfaces carry ssh sessions, so that a network fix does not cut one."""

import ipaddress
import os
import re
from contextlib import suppress

from nodetriage.base.language import tr
from nodetriage.capture.model import Status
from nodetriage.collect.reader import Reader, SourceError


def read(reader: Reader) -> None:
    with reader.step("looking for ssh sessions"):
        sessions = sorted({(_plain(ours), _plain(theirs)) for ours, theirs in _sessions()})
    reader.append("logins", (ours for ours, _ in sessions))
    for ours, theirs in sessions:
        route = reader.command(["ip", "route", "get", theirs, "from", ours])
        # The variable outlives its connection in tmux, and may name an address that is gone.
        if route.status is Status.ABSENT:
            raise SourceError(route.reason or tr("ip is not installed"))


def _plain(address: str) -> str:
    parsed = ipaddress.ip_address(address.partition("%")[0])
    return str(getattr(parsed, "ipv4_mapped", None) or parsed)


def _sessions() -> list[tuple[str, str]]:
    """Find ssh sessions. sudo drops SSH_CONNECTION and tmux keeps a stale one, so check our ancestors and sshd too."""
    import psutil

    variables = [os.environ.get("SSH_CONNECTION", "")]
    for ancestor in psutil.Process().parents():
        with suppress(psutil.Error):
            variables.append(ancestor.environ().get("SSH_CONNECTION", ""))
    found = [(fields[2], fields[0]) for variable in variables if len(fields := variable.split()) == 4]
    sockets = psutil.net_connections("tcp")
    servers = {
        process.pid
        for process in psutil.process_iter(["name"])
        if re.match("sshd|dropbear", process.info["name"] or "")
    }
    ports = {22} | {s.laddr.port for s in sockets if s.laddr and s.pid in servers and s.status == psutil.CONN_LISTEN}
    return found + [
        (s.laddr.ip, s.raddr.ip)
        for s in sockets
        if s.laddr and s.raddr and s.status == psutil.CONN_ESTABLISHED and s.laddr.port in ports
    ]
