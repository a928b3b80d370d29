"""Asks NCCL's RAS for its status, twice. Source of the protocol: NCCL, src/ras/client.cc"""

import ipaddress
import socket
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from nodetriage.base.language import tr
from nodetriage.capture.model import Observation, Status
from nodetriage.collect.reader import Reader
from nodetriage.collect.sources.job.interfaces import enter_network
from nodetriage.collect.sources.job.process import Subject
from nodetriage.collect.sources.ranks.processes import Process
from nodetriage.parse.ranks.listing import RAS

_DEFAULT_PORT = 28028
_LISTENING = "0A"
_GREETING_SECONDS = 1.0  # a stopped rank accepts a connection, and never answers
_ANSWER_SECONDS = 12.0  # RAS itself waits up to 10 s for ranks that do not answer
_ATTEMPTS = 8
_MAX_BYTES = 16 * 2**20


class _NoAnswerError(Exception):
    pass


def _listeners(process: Process, port: int) -> Iterator[tuple[str, str]]:
    """Yield the address and name of each socket that listens on this port and is reachable over loopback."""
    for table in ("tcp", "tcp6"):
        with suppress(OSError, ValueError, IndexError):
            for fields in map(str.split, (process.folder / "net" / table).read_text().splitlines()[1:]):
                packed, _, own_port = fields[1].partition(":")
                if fields[3] != _LISTENING or int(own_port, 16) != port:
                    continue
                words = (int(packed[at : at + 8], 16).to_bytes(4, sys.byteorder) for at in range(0, len(packed), 8))
                address = ipaddress.ip_address(b"".join(words))
                if address.is_loopback:
                    yield str(address), f"socket:[{fields[9]}]"
                elif address.is_unspecified:
                    yield "127.0.0.1" if address.version == 4 else "::1", f"socket:[{fields[9]}]"


def _address(ranks: list[Process]) -> tuple[str, int]:
    """Return RAS's address, only if this job's ranks listen there.

    Jobs on a node share the port, and any may answer.
    """
    named = ranks[0].variables.get("NCCL_RAS_ADDR", "").rpartition(":")[2]
    port = int(named) if named.isascii() and named.isdecimal() and len(named) < 6 else _DEFAULT_PORT
    listeners = list(_listeners(ranks[0], port))
    own = {name for each in ranks for name in each.descriptors()}
    if not any(name in own for _, name in listeners):
        raise _NoAnswerError(tr("no rank listens on port {port} of loopback; RAS needs NCCL 2.24 or later", port=port))
    if not all(name in own for _, name in listeners):
        raise _NoAnswerError(
            tr("another job listens on port {port} too; give each job its own NCCL_RAS_ADDR", port=port)
        )
    return listeners[0][0], port


def _receive(connection: socket.socket, until: float, one_line: bool = False) -> bytes:
    data = bytearray()
    while not (one_line and data.endswith(b"\n")):
        connection.settimeout(max(0.001, until - time.monotonic()))
        if not (chunk := connection.recv(2**16)):
            break
        data += chunk
        if len(data) > _MAX_BYTES or time.monotonic() > until + 1:
            raise _NoAnswerError(tr("its answer did not end"))
    return bytes(data)


def _status(address: tuple[str, int], until: float) -> str:
    for _ in range(_ATTEMPTS):  # each connection goes to any of the ranks
        with socket.create_connection(address, _GREETING_SECONDS) as connection:
            connection.sendall(b"CLIENT PROTOCOL 2\n")
            try:
                greeting = _receive(connection, min(until, time.monotonic() + _GREETING_SECONDS), one_line=True)
            except TimeoutError:
                if time.monotonic() < until:
                    continue
                raise
            if not greeting.upper().startswith(b"SERVER PROTOCOL "):
                raise _NoAnswerError(tr("what listens there is not NCCL's RAS"))
            connection.sendall(b"SET FORMAT json\n")  # before NCCL 2.28.7 it refuses, and answers in text
            _receive(connection, until, one_line=True)
            connection.sendall(b"VERBOSE STATUS\n")
            return _receive(connection, until).decode(errors="replace")
    raise TimeoutError


def ask_twice(reader: Reader, ranks: list[Process], seconds: float) -> None:
    """Query RAS twice: counts that differ between ranks mean a hang only if they are unchanged seconds later.

    Call this in its own thread, which may move into the job's network namespace.
    """
    key = f"{RAS} 1"
    try:
        address = _address(ranks)
        if not enter_network(Subject(ranks[0].folder, Path("/"), is_shell=False)):
            raise _NoAnswerError(tr("the job has a network of its own, which only root can enter"))
        for number in (1, 2):
            key = f"{RAS} {number}"
            time.sleep(max(0.0, min(seconds, reader.seconds_left / 2)) if number > 1 else 0)
            with reader.step("asking NCCL's RAS"):
                text = _status(address, time.monotonic() + min(_ANSWER_SECONDS, reader.seconds_left - 1))
            reader.record(Observation(key, text=text))
    except _NoAnswerError as error:
        reader.record(Observation(key, Status.ABSENT, reason=str(error)))
    except TimeoutError:
        reader.record(Observation(key, Status.TIMED_OUT, reason=tr("it gave no answer in time")))
    except OSError as error:
        reader.record(Observation(key, Status.FAILED, reason=error.strerror))
