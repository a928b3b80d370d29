"""Decides which log lines are alike, so that a flood of them can be thinned."""

import re

VOLATILE = b"0123456789abcdef -/"
# What distinguishes two lines of the same shape: the host, the process, the device, and the error's number.
_IDENTITY = re.compile(
    rb"^<\d>|^\[from [\w.-]+|^[\w.-]+(?:: | kernel|:\d+:)"
    rb"|\b[0-9a-f]{2}:[0-9a-f]{2}(?:\.\d|\): \d+)|(?:mlx5_|nvme)\w+|\bE[A-Z\d]\d{4}"
    rb"|(?i:status|error|errno|code(?: is)?|fail[a-z]*|signal|ret|result|xid)\W{1,4}\d+"
)


def traits(line: bytes) -> tuple[bytes, ...]:
    """Return a key that is equal for messages that are alike."""
    return line.translate(None, VOLATILE), *_IDENTITY.findall(line)
