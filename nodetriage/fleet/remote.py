"""The script that runs on a node, and the reader that separates its answer from banners and shell start-up noise."""

import binascii
import re
import secrets
import shlex
from collections.abc import Sequence
from pathlib import Path

from nodetriage.base.language import tr
from nodetriage.base.text import one_line, size

MAX_RECORDING_BYTES = 32 * 2**20
NOT_FOUND = 127  # a shell's exit code for a missing command
_SSH_FAILED = 255
_NOISE_BYTES = 4096  # how much a wrapper may print before the zip


class Script:
    """One line for `sh -c`, without a `!`, so that csh and fish pass it on too.

    ClusterShell carries lines, so the recording travels as base64, each line behind a random mark.
    """

    def __init__(self, arguments: Sequence[str]) -> None:
        self.mark = secrets.token_hex(4)
        self._arguments = shlex.join(["record", "-o", "-", *arguments])

    def _record(self, program: str) -> str:
        run = f'{program} {self._arguments} </dev/null; echo "{self.mark}=$?" >&2'
        return f'echo; {{ {run}; }} | head -c {MAX_RECORDING_BYTES + 1} | base64 -w 4000 | sed "s/^/{self.mark}:/"'

    def installed(self, command: Sequence[str]) -> str:
        words = ('"$HOME"/' + shlex.quote(word[2:]) if word.startswith("~/") else shlex.quote(word) for word in command)
        return shlex.join(["sh", "-c", self._record(" ".join(words))])

    def pushed(self, length: int) -> str:
        """Return the script that reads the executable from standard input.

        It cleans up even if the connection is lost.
        """
        steps = [
            "umask 077; d=",
            """trap 'rm -rf "$d"' EXIT; trap 'exit 1' HUP INT TERM PIPE""",
            # A file on a noexec mount fails `test -x`.
            'for place in "${TMPDIR:-/tmp}" /var/tmp "$HOME"; do d=$(mktemp -d "$place/nodetriage.XXXXXXXXXX") '
            '&& f=$d/nodetriage && touch "$f" && chmod 700 "$f" && test -x "$f" && break; rm -rf "$d"; d=; done',
            'test -n "$d" || { echo "no temporary folder lets a program run" >&2; exit 1; }',
            'cat >"$f" || exit 1',
            f'test $(wc -c <"$f") -eq {length} || {{ echo "the copy was cut short" >&2; exit 1; }}',
            self._record('TMPDIR="$d" "$f"'),
        ]
        return shlex.join(["sh", "-c", "; ".join(steps)])


class Answer:
    """One node's answer, written to `path` as it arrives. Nothing in it is trusted."""

    def __init__(self, host: str, mark: str, path: Path) -> None:
        self.host, self.path = host, path
        self.exit_code: int | None = None  # nodetriage's own
        self.ssh_code: int | None = None
        self.problem: str | None = None
        self._data_mark, self._exit = f"{mark}:".encode(), re.compile(mark.encode() + rb"=(\d{1,3})$")
        self._pending, self._length = bytearray(), 0
        self._last_words = {True: "", False: ""}  # the last line, keyed by whether it was an error

    def take(self, line: bytes, is_error: bool) -> None:
        if line.startswith(self._data_mark):
            self._add(line[len(self._data_mark) :])
        elif found := self._exit.search(line[-32:]):
            self.exit_code = int(found[1])
        elif self.exit_code is None and line.strip():
            self._last_words[is_error] = line[:1000].decode(errors="replace")

    def _add(self, encoded: bytes) -> None:
        if self.problem:
            return
        try:
            self._pending += (data := binascii.a2b_base64(encoded))
        except binascii.Error:
            self.problem = tr("its answer was garbled")
            return
        self._length += len(data)
        if self._length > MAX_RECORDING_BYTES:
            self.too_much()
        elif len(self._pending) > 2**20:
            self.flush()

    def too_much(self) -> None:
        self.problem = tr("its answer exceeds the limit of {size}", size=size(MAX_RECORDING_BYTES))
        self._pending.clear()

    def flush(self) -> None:
        if not self._pending:
            return
        is_first = len(self._pending) == self._length
        start = max(0, self._pending.find(b"PK\x03\x04", 0, _NOISE_BYTES)) if is_first else 0
        with self.path.open("wb" if is_first else "ab") as file:
            file.write(self._pending[start:])
        self._pending.clear()

    @property
    def failure(self) -> str | None:
        """Return why the node failed, without its name, so that nodes with the same failure are grouped."""
        said = self._last_words[True] or self._last_words[False]
        said = one_line(re.sub(rf"(?<=[ @]){re.escape(self.host)}(?=[ :])", "HOST", said), 200) or tr("it said nothing")
        if self.problem:
            return self.problem
        if self.ssh_code is None:
            return tr("no answer")
        if self.ssh_code == _SSH_FAILED and self.exit_code != 0:
            return tr("unreachable: {said}", said=said)
        if self.exit_code == NOT_FOUND:
            return tr("nodetriage was not found there; give its path with --command, or use --push")
        if self.exit_code is None:
            return tr("nodetriage was not started: {said}", said=said)
        if self.exit_code:
            return tr("nodetriage exited with {exit_code}: {said}", exit_code=self.exit_code, said=said)
        return None if self._length else tr("it sent no recording: {said}", said=said)
