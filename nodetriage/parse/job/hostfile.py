"""Open MPI's hostfile, which DeepSpeed shares."""

import re

from nodetriage.base.language import tr, translatable
from nodetriage.base.patterns import lazy
from nodetriage.facts.document import Document
from nodetriage.facts.job import HostLine, Job
from nodetriage.facts.node import Node
from nodetriage.parse.parser import Parser

HOST = r"[\w.@:\[\]-]+"
_LINE = lazy(rf"\s*({HOST})((?:\s+[\w-]+\s*=\s*\S*)*)")
_KEYS = ("slots", "max_slots", "max-slots", "count", "cpu", "port", "username", "user-name", "user_name")
_DECLARATIONS = ("auto", "const", "def", "export", "final", "int", "let", "local", "readonly", "set", "val", "var")
_SETTINGS = lazy(r"(?:\s+[\w-]+(?:=[\w.@-]*|\s*=\s*\d+))+")


def _is_host_line(row: re.Match[str]) -> bool:
    """Whether this is a hostfile line. In a file of unknown kind, `size_t slots = n;` has the same shape."""
    is_about_slots = bool(re.search(r"\s(?:max[_-])?slots?\s*=", row[2]))
    return is_about_slots and bool(_SETTINGS.fullmatch(row[2])) and row[1] not in _DECLARATIONS


def host_lines(document: Document) -> list[HostLine]:
    found = []
    for index, line in enumerate(document.lines):
        row = _LINE.fullmatch(line.partition("#")[0].rstrip()) if len(line) < 500 else None
        if not row or (document.pasted and not _is_host_line(row)):
            continue
        settings = dict(re.findall(r"([\w-]+)\s*=\s*(\S*)", row[2]))
        slots = settings.get("slots")
        number = int(slots) if slots and re.fullmatch(r"[0-9]{1,6}", slots) else None
        problem = next(
            (tr("`{key}` is not a key of a hostfile", key=key) for key in settings if key not in _KEYS), None
        )
        if slots is not None and number is None:
            problem = tr("slots={slots} is not a number", slots=slots)
        found.append(HostLine(row[1], number, document.quote(index), problem))
    # A bare host name looks like any other word, so a file that has some gives no slot count.
    others = [line for line in document.lines if re.fullmatch(HOST, line.strip())] if document.pasted and found else []
    return [*found, *(HostLine(line.strip(), None, found[0].quote) for line in others)]


def _parse(document: Document, node: Node) -> bool:
    if hosts := host_lines(document):
        node.jobs.append(Job(document.source, "file", hosts[0].quote, hostfile=hosts))
    return bool(hosts)


HOSTFILE = Parser(
    "mpi-hostfile",
    _parse,
    marker=rf"^[ \t]*{HOST}[ \t]+slots?[ \t]*=",
    title=translatable("an MPI hostfile"),
    words=(" slots=",),
)
