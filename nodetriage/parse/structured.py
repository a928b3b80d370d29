"""Parses YAML and JSON, also inside pasted terminal output, into trees that keep the line of each value."""

import re
import textwrap
from collections.abc import Iterator

from msgspec import Struct

from nodetriage.base.errors import MalformedError
from nodetriage.base.language import tr
from nodetriage.base.patterns import lazy
from nodetriage.facts.document import Document, Quote
from nodetriage.facts.log_time import STAMPED

MAX_DEPTH = 100
_TOO_DEEP = f"is nested deeper than the limit of {MAX_DEPTH} levels"
MANIFEST = lazy(r'^[ \t]*(- )?containers:\s*(#.*)?$|"containers"\s*:\s*\[')
ELISION = lazy(r"[\s#]*(\.{3,}|…+)")
_JSON_START = lazy(r'\s*(\[\s*$|\[?\s*\{\s*("|$))')
YAML_START = lazy(r"\s*(- )?(apiVersion|kind|metadata|spec|containers|items):(\s|$)")
_NOT_YAML = lazy(r"\s*(```|~~~|EOF$|[\w.-]+@[\w.-]+:\S*[#$] |\[[\w.-]+@[^\]]*\][#$] |\$ )")


class Tree(Struct, eq=False):
    """A parsed value. Every scalar is text. A missing key gives an empty tree, so lookups can be chained."""

    document: Document
    index: int  # its line's index
    value: "str | list[Tree] | dict[str, Tree] | None" = None

    def __getitem__(self, key: str) -> "Tree":
        return self.fields.get(key) or Tree(self.document, self.index)

    def __iter__(self) -> Iterator["Tree"]:
        return iter(self.value if isinstance(self.value, list) else ())

    def __bool__(self) -> bool:
        return self.value is not None

    @property
    def fields(self) -> dict[str, "Tree"]:
        return self.value if isinstance(self.value, dict) else {}

    @property
    def text(self) -> str:
        return self.value if isinstance(self.value, str) else ""

    @property
    def texts(self) -> list[str]:
        return [item.text for item in self]

    @property
    def is_true(self) -> bool:
        return self.text.lower() in ("true", "yes", "on")

    @property
    def quote(self) -> Quote:
        return self.document.quote(self.index)

    @property
    def may_go_on(self) -> bool:
        """Whether the value may have been cut short, since no bracket or later line closes it."""
        last, *later = self.document.lines[max(tree.index for tree in self.walk()) :]
        following = next((line for line in later if line.strip() and not line.lstrip().startswith("#")), None)
        if last.rstrip().endswith("}"):
            return False
        return following is None or (following.strip() != "EOF" and bool(_NOT_YAML.match(following)))

    def walk(self) -> Iterator["Tree"]:
        """Yield each node once, however many aliases point to it."""
        seen, waiting = set(), [self]
        while waiting:
            if (tree := waiting.pop()) not in seen:
                seen.add(tree)
                yield tree
                waiting += reversed([*tree, *tree.fields.values()])


def _is_logged(line: str) -> bool:
    """Whether this is a log line, pasted below the YAML."""
    return bool(STAMPED.match(line)) and not re.match(r"[\w.-]+: |- ", line) and not line.startswith(" ")


def is_elided(document: Document) -> bool:
    return any(map(ELISION.fullmatch, document.lines))


def _without_elisions(lines: list[str]) -> list[str]:
    """Blank the lines of dots, except between two objects, where they are YAML's end-of-document mark."""
    kept = ["" if ELISION.fullmatch(line) else line for line in lines]
    keys, gap = set[str](), None
    for index, line in enumerate(lines):
        if line == "...":
            gap = index
        elif line.startswith("---"):
            keys, gap = set(), None
        elif kept[index].strip():
            key = line.partition(":")[0]
            if gap is not None and key in keys and YAML_START.match(line) and key.isalpha():
                kept[gap], keys = "---", set()
            keys.add(key)
            gap = None
    return kept


def trees(
    document: Document,
    past_elisions: bool = False,
    lines: list[str] | None = None,
    start: re.Pattern[str] = YAML_START,
) -> Iterator[Tree]:
    """Yield each JSON value and YAML document. Those before a syntax error are yielded before it is raised.

    `past_elisions` skips lines of dots; the caller must then not treat missing keys as absent. `lines` replaces the
    document's own lines, and a line that matches `start` begins YAML.
    """
    lines = lines or document.lines
    lines, index = _without_elisions(lines) if past_elisions else lines, 0
    while index < len(lines):
        is_json = bool(_JSON_START.match(lines[index]))
        if not (is_json or start.match(lines[index])):
            index += 1
            continue
        # A fence or a prompt that is indented further belongs to a text inside the YAML.
        deeper = " " * (len(lines[index]) - len(lines[index].lstrip()) + 1)
        ends = (at for at in range(index + 1, len(lines)) if _NOT_YAML.match(lines[at]) or _is_logged(lines[at]))
        end = next((at for at in ends if not lines[at].startswith(deeper)), len(lines))
        if len(document.hosts) == len(lines):  # another host's lines are not part of it
            end = next((at for at in range(index, end) if document.hosts[at] != document.hosts[index]), end)
        text = textwrap.dedent("\n".join(line.expandtabs(4) for line in lines[index:end]))
        for tree, last_line in _read(text, document, index):
            yield tree
            if is_json:  # whatever follows it is other output
                end = last_line + 1
                break
        index = end


def _read(text: str, document: Document, offset: int) -> Iterator[tuple[Tree, int]]:
    import yaml

    open_: list[Tree] = []
    keys: list[str | None] = []
    anchors: dict[str | None, Tree] = {}
    try:
        for event in yaml.parse(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader)):
            index = offset + (event.start_mark.line if event.start_mark else 0)
            if isinstance(event, yaml.CollectionStartEvent):
                if len(open_) == MAX_DEPTH:
                    raise MalformedError(f"line {index + 1} {_TOO_DEEP}")
                open_.append(Tree(document, index, {} if isinstance(event, yaml.MappingStartEvent) else []))
                anchors[event.anchor] = open_[-1]
                keys.append(None)
                continue
            if isinstance(event, yaml.CollectionEndEvent):
                tree, _ = open_.pop(), keys.pop()
            elif isinstance(event, yaml.ScalarEvent):
                is_null = not event.style and event.value in ("", "null", "~")
                starts_below = event.style in ("|", ">")
                tree = anchors[event.anchor] = Tree(document, index + starts_below, None if is_null else event.value)
            elif isinstance(event, yaml.AliasEvent):
                tree = anchors.get(event.anchor) or Tree(document, index)
            else:
                continue
            if open_:
                keys[-1] = _attach(tree, open_[-1], keys[-1])
            else:
                yield tree, index
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        where = f"line {offset + mark.line + 1}" if mark else "it"
        problem = str(getattr(error, "problem", error))
        if "nesting depth" in problem:  # libyaml's scanner looks ahead, and meets its own limit first
            raise MalformedError(f"{where} {_TOO_DEEP}") from error
        raise MalformedError(
            tr("{where} is not valid YAML or JSON: {problem}", where=where, problem=problem)
        ) from error


def _attach(tree: Tree, parent: Tree, key: str | None) -> str | None:
    """Add a tree to its parent, and return the key that still waits for its value, if any."""
    if isinstance(parent.value, list):
        parent.value.append(tree)
    elif key is None:
        return tree.text
    elif key == "<<":
        for merged in (tree, *tree):
            parent.value = merged.fields | parent.fields
    else:
        parent.fields[key] = tree
    return None
