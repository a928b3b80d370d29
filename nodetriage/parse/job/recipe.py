"""A job's settings in any other YAML or JSON, such as Compose, Helm values, Ray's runtime_env or a ConfigMap."""

import re
from collections.abc import Iterator

from nodetriage.base.errors import MalformedError
from nodetriage.base.language import translatable
from nodetriage.base.patterns import lazy
from nodetriage.facts.document import Document
from nodetriage.facts.job import Job
from nodetriage.facts.node import Node
from nodetriage.knowledge.variables import concerns_job
from nodetriage.parse.job import compose, script, templates
from nodetriage.parse.job.arguments import Argument, set_variable
from nodetriage.parse.job.choices import UNKNOWN
from nodetriage.parse.job.quoting import expand
from nodetriage.parse.job.shell_words import without_prompt
from nodetriage.parse.parser import Parser
from nodetriage.parse.structured import Tree, is_elided, trees

_START = lazy(r"""\s*(?:- )?["']?[\w./-]+["']?:(?:\s|$)|\s*\{\s*(?:"|$)""")
_BEFORE = lazy(r"\s*(?:#.*|---.*)?$")
_OPENS_PASTE = lazy(r"\s*(?:```|~~~)")
_OF_SETTINGS = lazy(r"env|var|data|export|nccl|hccl", re.IGNORECASE)
_OF_COMMANDS = lazy(r"command|cmd|script|entrypoint|^(?:run|args|setup)$", re.IGNORECASE)
_SURE_NAME = lazy(r"(?:TORCH_)?[NH]CCL_[A-Z0-9_]+")
_SETTING = lazy(r"([A-Z][A-Za-z0-9_]*)=(\S*|\"[^\"]*\"|'[^']*')")
_TITLE_LINES = 2
_FIELD = lazy(r"\{\w+\}")  # a field of Python's str.format


def _parse(document: Document, node: Node) -> bool:
    kinds, lines = node.kinds.get(document.observation.key, []), templates.blanked(document.lines)
    first = _first_line(lines)
    if "docker-inspect" in kinds or first is None or document.lines[0].startswith("#!/bin/"):
        return False
    try:
        roots = list(trees(document, past_elisions=True, lines=[""] * first + lines[first:], start=_START))
    except MalformedError:
        if any(line.strip() == "services:" for line in lines):
            raise
        return False  # much text that begins with `name:` is not YAML
    jobs, is_template = [], lines != document.lines
    for root in roots:
        if compose.is_compose(root):
            jobs += compose.jobs(root, is_whole=not (is_template or is_elided(document)))
        else:
            jobs += _jobs(root, "", set())
    for job in jobs:
        job.is_launch = job.is_recipe = True
    if not (jobs or any(map(compose.is_compose, roots))):
        return False
    node.jobs += templates.optional(jobs) if is_template else jobs
    node.jobs += script.jobs_of_lines(document, _beside(roots, lines))
    return True


def _beside(roots: list[Tree], lines: list[str]) -> list[str]:
    """Return the lines outside the YAML, since a paste may have commands around it."""
    rest = list(lines)
    for root in roots:
        last = max(tree.index for tree in root.walk())
        end = next((at for at in range(last + 1, len(lines)) if lines[at][:1].strip()), len(lines))
        rest[root.index : end] = [""] * (end - root.index)
    return rest


def _first_line(lines: list[str]) -> int | None:
    """Find where the YAML starts: at the top of the file, or after a title, a prompt or a code fence."""
    may_begin, title_lines = True, 0
    for index, line in enumerate(lines):
        if may_begin and _START.match(line):
            return index
        if not _BEFORE.match(line):
            title_lines += 1
            may_begin = title_lines <= _TITLE_LINES or bool(_OPENS_PASTE.match(line)) or without_prompt(line) != line
    return None


def _jobs(tree: Tree, key: str, seen: set[Tree]) -> Iterator[Job]:
    """Yield a job for each group of settings and each script. A pod's containers have their own parser."""
    if tree in seen or (key in ("containers", "initContainers") and isinstance(tree.value, list)):
        return
    seen.add(tree)
    job = Job(tree.document.source, "file", tree.quote)
    for name, value in _settings(tree):
        if concerns_job(name) and name.upper() != name.lower() and (_SURE_NAME.fullmatch(name) or _holds(key, name)):
            # Whatever reads the file may fill in $NAME.
            text = UNKNOWN if re.search(r"\$|\{\w*\}", value.text) or value.text == "???" else value.text
            set_variable(job, name, expand(text, {}, quoted=True), value.quote)
    if script.is_telling(job):
        yield job
    if _OF_COMMANDS.search(key) or "\n" in tree.text.strip():
        yield from _commands(tree, key)
    for name, inner in [*tree.fields.items(), *((key, item) for item in tree if not item.text)]:
        yield from _jobs(inner, name, seen)


def _holds(key: str, name: str) -> bool:
    """Whether `key` holds environment variables. Elsewhere, nccl_ub or RANK is the program's own option."""
    return bool(_OF_SETTINGS.search(key)) and not name.islower()


def _settings(tree: Tree) -> Iterator[tuple[str, Argument]]:
    """Yield a mapping's or a list's settings. A null only removes a chart's default, so it is skipped."""
    for name, item in tree.fields.items():
        if isinstance(item.value, str):
            yield name, Argument(item.text, item.quote)
    for item in tree:
        if item["name"] and (item["value"] or item["valueFrom"]):
            yield item["name"].text, Argument(UNKNOWN if item["valueFrom"] else item["value"].text, item["value"].quote)
        elif found := _SETTING.fullmatch(item.text):
            yield found[1], Argument(found[2].strip("\"'"), item.quote)


def _commands(tree: Tree, key: str) -> list[Job]:
    job = Job(tree.document.source, "file", tree.quote)
    items = [tree] if tree.text else [item for item in tree if item.text]
    if not any(script.MARKER.search(item.text) for item in items):
        return []
    if any(item.text.startswith("-") for item in items):
        words = [Argument(item.text, item.quote) for item in items]
        words = [Argument("sh", tree.quote), *words] if words[0].text == "-c" else words
        return list(filter(script.is_telling, script.jobs_of_command(tree.document, job, words)))
    lines: list[str] = []
    for item in items:
        lines += [""] * (item.index - items[0].index - len(lines)) + _FIELD.sub(_blank, item.text).split("\n")
    is_script = bool(_OF_COMMANDS.search(key)) or key.endswith(".sh")
    return script.jobs_of_lines(tree.document, lines, items[0].index, is_script)


def _blank(field: re.Match[str]) -> str:
    return field[0] if field.string[: field.start()].endswith("$") else UNKNOWN


RECIPE = Parser(
    "job-recipe",
    _parse,
    marker=rf"{script.MARKER.pattern}|^[ \t]*services:$"
    r"""|\b(?:N[CL]{2,4}|HCCL|CUDA|NVIDIA|ASCEND|GLOO|FI|TORCH|MASTER|PET)_[A-Z_\d]+["']?(?::|$)""",
    title=translatable("Compose, Helm values, Ray's runtime_env"),
    words=("NCCL_", "HCCL_"),
    keeps="line",
)
