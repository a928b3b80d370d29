"""Asks other hosts for the facts that a plan needs before it puts load on them."""

import base64
import binascii
import io
import threading
from collections.abc import Iterator

from msgspec import Struct

from nodetriage.base.errors import UsageError
from nodetriage.base.language import tr
from nodetriage.base.retold import retold
from nodetriage.base.text import is_address
from nodetriage.bench.plan import Command, Request, Stage
from nodetriage.bench.runner import run_stage
from nodetriage.capture import recording
from nodetriage.capture.model import Capture, Observation, Status
from nodetriage.facts.load import Purpose

_ADDRESS, _RECORDING = "nodetriage-address ", "nodetriage-recording "
# The host's name may be an alias that only ssh knows, so it is asked which address it was reached at.
_READ = f"""
echo "{_ADDRESS}$SSH_CONNECTION"
command -v nodetriage >/dev/null && folder=$(mktemp -d) || exit 0
trap 'rm -rf "$folder"' EXIT; trap exit TERM
nodetriage record --deadline "$0" -o "$folder/r.zip" && echo "{_RECORDING}$(base64 -w0 "$folder/r.zip")"
"""
_GPU_PROCESSES = "! command -v nvidia-smi >/dev/null || nvidia-smi --query-compute-apps=pid --format=csv,noheader"
_TIMEOUT = 30


class Peer(Struct, frozen=True):
    address: str | None
    capture: Capture | None  # None if nodetriage is not installed there


def _ask(request: Request, argv: tuple[str, ...], timeout: float, stop: threading.Event) -> list[Observation]:
    commands = [Command(Purpose(host, "command"), argv, timeout, host) for host in request.hosts]
    return run_stage(Stage(tr("Reading"), commands), request.ssh_config, stop)


def _why(seen: Observation) -> str:
    said = seen.text.strip().rpartition("\n")[2] if seen.status is Status.FAILED else ""
    return said or retold(seen.reason or "")


def read_peer(request: Request, deadline: float, stop: threading.Event) -> Peer:
    (seen,) = _ask(request, ("sh", "-c", _READ, str(deadline)), deadline + _TIMEOUT, stop)
    if seen.status is not Status.OK:
        raise UsageError(tr("--peer {key} could not be read: {why}", key=seen.key, why=_why(seen)))
    address = capture = None
    for line in seen.text.splitlines():
        if line.startswith(_ADDRESS):
            # Older perftest connects over IPv4 only.
            address = next((word for word in line.split()[3:4] if is_address(word) and ":" not in word), None)
        elif line.startswith(_RECORDING):
            try:
                capture = recording.load_zip(io.BytesIO(base64.b64decode(line.removeprefix(_RECORDING))), seen.key)
            except binascii.Error as error:
                raise UsageError(tr("--peer {key} sent a damaged recording", key=seen.key)) from error
    return Peer(address, capture)


def work_on_hosts(request: Request, stop: threading.Event) -> Iterator[str]:
    """Yield the hosts that are or may be busy. This does not need nodetriage on them."""
    for seen in _ask(request, ("sh", "-c", _GPU_PROCESSES), _TIMEOUT, stop):
        if seen.status is not Status.OK:
            yield tr("{key} may be busy: {why}", key=seen.key, why=_why(seen))
        elif pids := [line for line in seen.text.splitlines() if line.strip().isdecimal()]:
            yield tr("{key} is busy: its GPUs are held by pid {pid}", key=seen.key, pid=pids[0].strip())
