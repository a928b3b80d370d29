"""Earlier attempts to fix a fault. They are added to the Capture, so recordings and tickets hold them too."""

from collections.abc import Sequence
from contextlib import suppress

import msgspec
from msgspec import Struct, structs

from nodetriage.base.process import boot_id
from nodetriage.base.text import one_line
from nodetriage.capture.model import Observation
from nodetriage.diagnose.finding import Finding
from nodetriage.facts.document import Document
from nodetriage.facts.host import FIXES_TRIED
from nodetriage.facts.node import Node
from nodetriage.facts.vendors import accelerators
from nodetriage.fixes.engine.journal import Fault, Outcome, Run, StepRecord
from nodetriage.fixes.engine.wording import Translations, as_told
from nodetriage.parse.parser import Parser

_MOST = 30
_OUTPUT = 300


class Command(Struct, frozen=True, omit_defaults=True):
    line: str
    exit_code: int | None = None
    timed_out: bool = False
    output: str = ""


class Attempt(Struct, frozen=True, omit_defaults=True):
    run: str
    fix: str
    at: str
    this_boot: bool
    faults: list[Fault]
    outcome: Outcome | None = None  # None if the run was cut short
    reason: str = ""
    next_step: str = ""
    stopped_at: str = ""
    uncured: list[Fault] = []
    commands: list[Command] = []
    translations: Translations = {}

    def without_free_text(self) -> "Attempt":
        """Drop errors and step titles, which can name users, jobs and their arguments."""
        commands = [structs.replace(command, output="") for command in self.commands]
        return structs.replace(self, reason="", next_step="", stopped_at="", commands=commands, translations={})

    def as_told(self) -> "Attempt":
        texts = ("reason", "next_step", "stopped_at")
        return structs.replace(self, **{name: as_told(getattr(self, name), self.translations) for name in texts})


def faults_in(findings: Sequence[Finding], node: Node) -> list[Fault]:
    """Identify each fault by its code and its part.

    The serial number is preferred: it survives a change of index, and a replacement part does not inherit it.
    """
    parts = {each.label: each.serial or each.uuid or each.bus_id for each in accelerators(node)}
    return [(each.code, parts.get(device) or device) for each in findings if each.is_fault for device in each.devices]


def _command(record: StepRecord) -> Command:
    if (ended := record.ended) is None:
        return Command(record.started.step.command)
    output = one_line(ended.output[-_OUTPUT:], _OUTPUT)
    return Command(record.started.step.command, ended.exit_code, ended.timed_out, output)


def _attempt(run: Run) -> Attempt:
    began, ended = run.began, run.ended
    this_boot = began.executor is not None and began.executor.boot == boot_id()
    attempt = Attempt(run.began.run, began.fix, began.at, this_boot, began.faults, commands=[*map(_command, run.steps)])
    attempt = structs.replace(attempt, translations=run.translations)
    told = ("outcome", "reason", "next_step", "stopped_at", "uncured")
    return structs.replace(attempt, **{name: getattr(ended, name) for name in told}) if ended else attempt


def as_observation(found: Sequence[Attempt]) -> Observation:
    return Observation(FIXES_TRIED, text="".join(f"{msgspec.json.encode(each).decode()}\n" for each in found))


def observed(runs: Sequence[Run]) -> list[Observation]:
    found = [run for run in runs if run.began.faults and (run.ended or not run.in_progress)][-_MOST:]
    return [as_observation([*map(_attempt, found)])] if found else []


def decoded(lines: Sequence[str]) -> list[Attempt]:
    """Decode the attempts, skipping lines that a later version wrote in another form."""
    found = []
    for line in filter(None, lines):
        with suppress(msgspec.DecodeError):
            found.append(msgspec.json.decode(line, type=Attempt))
    return found


def _parse(document: Document, node: Node) -> bool:
    node.extra[FIXES_TRIED] = decoded(document.lines)
    return True


def attempts(node: Node) -> list[Attempt]:
    """Return the node's attempts, oldest first, in the current language."""
    return [each.as_told() for each in node.extra.get(FIXES_TRIED, [])]


PARSER = Parser("fixes-tried", _parse, (FIXES_TRIED,))
