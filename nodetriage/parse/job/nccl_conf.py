"""nccl.conf, read as NCCL does: split at the first =, nothing stripped, and the first assignment wins."""

from collections.abc import Iterator

from nodetriage.base.language import tr
from nodetriage.base.patterns import lazy
from nodetriage.facts.document import Document
from nodetriage.facts.job import LIVE_CONF, Job
from nodetriage.facts.node import Node
from nodetriage.knowledge.variables import concerns_job
from nodetriage.parse.job.arguments import set_variable
from nodetriage.parse.parser import Parser

SETTING = lazy(r"(?P<before>\s*(?:export\s+)?)(?P<name>\w+)(?P<gap>\s*)=(?P<value>.*)")
_SHOWN = lazy(r"\b(?:cat|more|less|tee)\b[^|;]*nccl\.conf\b")


def is_whole_file(document: Document) -> bool:
    """Whether this is nccl.conf.

    It looks like printenv, so only its name shows that quotes and `export` are mistakes.
    """
    return document.source.endswith("nccl.conf")


def blocks(document: Document) -> Iterator[range]:
    lines = document.lines
    if not document.pasted or is_whole_file(document):
        yield range(len(lines))
        return
    for _, quote in document.matches(_SHOWN):
        rest = range(document.index_of(quote) + 1, len(lines))
        ends = (at for at in rest if lines[at].strip()[:1] not in ("", "#") and not SETTING.fullmatch(lines[at]))
        yield range(rest.start, next(ends, len(lines)))


def _parse(document: Document, node: Node) -> bool:
    job = Job(document.source.removeprefix(LIVE_CONF), "nccl.conf", document.quote(0))
    for block in blocks(document):
        found = [(at, line) for at in block if (line := SETTING.fullmatch(document.lines[at]))]
        # A paste may be indented as a whole.
        margin = min((len(line[0]) - len(line[0].lstrip()) for _, line in found), default=0) * document.pasted
        for at, line in ((at, line) for at, line in found if concerns_job(line["name"])):
            name, value, quote = line["name"], line["value"], document.quote(at)
            if line["before"][margin:] or line["gap"]:
                job.ignored_lines.append(
                    (tr("{name} is not set: `export` or a space becomes part of its name", name=name), quote)
                )
            elif value[:1] in ("'", '"') and value:
                job.ignored_lines.append((tr("The quotes become part of {name}'s value", name=name), quote))
            elif name not in job.variables:
                set_variable(job, name, value, quote)
            elif job.variables[name].value not in (value, None):
                job.ignored_lines.append((tr("{name} is set twice, and the first line wins", name=name), quote))
    if job.variables or job.ignored_lines:
        node.jobs.append(job)
    return bool(job.variables or job.ignored_lines)


CONF = Parser("nccl-conf", _parse, (LIVE_CONF + "*",), r"NCCL_\w+\s*=", "nccl.conf", words=("NCCL_",))
