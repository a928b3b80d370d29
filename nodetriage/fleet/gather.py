"""Gathers one recording from each host into a folder."""

import itertools
import zipfile
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct

from nodetriage.base.errors import UsageError
from nodetriage.base.language import ENGLISH, speaking, tr, translatable
from nodetriage.capture import recording
from nodetriage.capture.model import SOURCE_PREFIX, Capture, Observation, Origin, Status
from nodetriage.fleet import ssh
from nodetriage.fleet.judge import Progress
from nodetriage.fleet.member import NOT_GATHERED
from nodetriage.fleet.remote import NOT_FOUND, Answer, Script

_MAX_UNPACKED_BYTES = 256 * 2**20


class Errand(Struct, frozen=True):
    connection: ssh.Connection
    command: Sequence[str]  # how nodetriage is started on a node
    arguments: Sequence[str] = ()  # arguments for its `record` command
    push: Path | None = None  # the executable for nodes that lack it


@speaking(ENGLISH)  # the result may be stored
def gather(hosts: Sequence[str], errand: Errand, folder: Path, progress: Progress | None = None) -> list[str]:
    """Return one file per host. A failed host's file says why, so that it counts as unknown in a later comparison."""
    paths = {host: folder / f"{host}.zip" for host in hosts}
    if taken := next((path for path in paths.values() if path.exists() or path.is_symlink()), None):
        raise UsageError(tr("{taken} exists already; keep each set of recordings in a folder of its own", taken=taken))
    script = Script(errand.arguments)

    def ask(names: Sequence[str], command: str, doing: str, source: Path | None = None) -> dict[str, Answer]:
        answers, done = {name: Answer(name, script.mark, paths[name]) for name in names}, itertools.count(1)
        ssh.run(
            command, answers, errand.connection, lambda: progress and progress(doing, next(done), len(names)), source
        )
        return answers

    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        for path in paths.values():  # if this is interrupted, no node is missing from the folder
            path.touch(mode=0o600, exist_ok=False)
        answers = ask(hosts, script.installed(errand.command), translatable("Asked"))
        lacking = [host for host, answer in answers.items() if answer.exit_code == NOT_FOUND]
        if errand.push and lacking:
            answers |= ask(lacking, script.pushed(errand.push.stat().st_size), translatable("Pushed to"), errand.push)
        for answer in answers.values():
            if reason := answer.failure or _unsound(answer.path):
                failure = Observation(SOURCE_PREFIX + NOT_GATHERED, Status.FAILED, reason=reason)
                collector = Observation(SOURCE_PREFIX + "collector", Status.FAILED, reason=reason)
                recording.save(Capture(Origin("recorded", whole_node=True), (failure, collector)), answer.path)
    except UsageError:  # so that the corrected command can use the same folder
        for path in (path for path in paths.values() if not path.stat().st_size):
            path.unlink()
        raise
    except OSError as error:
        raise UsageError(f"{error.filename or folder}: {error.strerror}") from error
    return [str(path) for path in paths.values()]


def _unsound(path: Path) -> str | None:
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > _MAX_UNPACKED_BYTES:
                return tr("its recording exceeds the limit of 256 MB unpacked")
        with path.open("rb") as file:
            return None if recording.load_zip(file, "what it sent") else tr("what it sent is not a recording")
    except UsageError as error:
        return str(error)
    except (zipfile.BadZipFile, ValueError, NotImplementedError):
        return tr("what it sent is not a recording, or was cut short")
