"""The drain reason that marks a drain as ours. It needs no file, so it survives the reboot of a diskless node."""

import re
from collections.abc import Sequence

from nodetriage.base.patterns import lazy
from nodetriage.diagnose.finding import Finding
from nodetriage.facts.node import Node

# deploy/slurm/nodetriage-health-check writes the form without "fix", and lifts only drains of that form.
_SEALED = lazy(r"(nodetriage(?: fix)?: .*\[([^\[\]]*)) (\d+)\]")
_NO_PROBE = "-"
_POLYNOMIAL = 0x104C11DB7  # the polynomial of POSIX cksum, which the health check calls


def _cksum(text: str) -> int:
    data, crc = text.encode(errors="replace"), 0
    for byte in data + len(data).to_bytes((len(data).bit_length() + 7) // 8, "little"):
        crc ^= byte << 24
        for _ in range(8):
            crc = (crc << 1) ^ (_POLYNOMIAL if crc >> 31 else 0)
    return crc ^ 0xFFFFFFFF


def _plain(text: str) -> str:
    return re.sub(r"[^\w.:/+-]", "_", text, flags=re.ASCII)[:60]


def reason_for(faults: Sequence[Finding]) -> str:
    """Build the drain reason from a finding's code, because a title can hold a count that grows before the fix runs.

    The scheduler stores the reason, so it is never translated.
    """
    cause = f"{_plain(faults[0].code)} on {_plain(faults[0].component)}" if faults else "drained by an operator"
    probes = " ".join(dict.fromkeys(_plain(fault.probe) for fault in faults)) or _NO_PROBE
    text = f"nodetriage fix: {cause} [{probes}"
    return f"{text} {_cksum(text)}]"


def probes_owed(reason: str | None) -> list[str] | None:
    """Return the probes that the node was drained for, or None if the reason is not ours or has been edited."""
    found = _SEALED.fullmatch(reason or "")
    if found is None or str(_cksum(found[1])) != found[3]:
        return None
    return [probe for probe in found[2].split() if probe != _NO_PROBE]


def is_drained_by_us(node: Node) -> bool:
    facts = node.host.schedulers
    return any(probes_owed(reason) is not None for reason in (facts.slurm_reason, facts.cordon_reason))
