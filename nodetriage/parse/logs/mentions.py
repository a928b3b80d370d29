"""Distinguishes a program's output from a script, source file or manual that merely contains an error's text."""

import re
from collections.abc import Iterator
from functools import cached_property

from nodetriage.base.patterns import lazy
from nodetriage.facts.document import Document, Quote

_REACH = 400  # how many characters of a line are examined
_SAMPLE = 400  # how many lines decide what kind of file it is
_CODE_SHARE = 0.4
_EXAMPLE_LINES = 12

_COMMENT = lazy(r"\s*(?:#+\s|//|/\*|\* {3})")
_RANK_HEADER = lazy(r":\d{1,9}:\d{1,9} +\[-?\d{1,4}\] ")
_DIAGNOSTIC = lazy(r"\w(?:Error|Warning): ")
_LOG_LINE = lazy(r"[\[IWE]?(?:time=\W)?(?:\d{4}|\w{3} [ \d]\d)[\d/-]{0,6}[ T]\d\d:\d\d:\d\d|\[ *\d+\.\d{6}\] ")
# The text before an error's words, if those are an argument, a value or a label.
_STATEMENT = lazy(
    r"""(?:^|[|;&$\#+]\ |\$\(|COMMAND=\S*/|\b(?:if|then|do|while|until|sudo|RUN)\ )
        \s*(?:!\ )?(?:z?[ef]?grep|rg|awk|sed|echo|printf)\s
    | ^\s*(?:(?:el(?:se\ )?)?if|while|assert|return|throw|case|except|const|let|var|local|export|readonly|\#define)
        \ (?:[^"']{0,200}["']|[^:]{0,80}(?:==|!=)\ ?\w*$|(?:\w+(?:\.|::))*\w*$)
    | ^\s*(?:raise\ )?[\w.:]*(?:(?<=raise\ )[\w.]+|\b[a-z_]\w*)\([^"')]{0,80}["']
    | ^\s*(?:[\w.]+(?::\ [\w\[\], ]+)?\ \+?=\ [(\[{]?(?:[\w.]+\(){0,3}[rfb]?|[A-Z_]+=\(?)["']
    | ^\s*\*["']""",
    re.VERBOSE,
)
_CODE_LINE = lazy(
    r"[;{}(\\]$|^\s*(?:#\s?(?:include|define|ifn?def|endif)\b|//|/\*|\*[ /]|import [\w.(]|from \S+ import |package \w+$"
    r"|(?:def|class|func|if|elif|else|for|while|try|except|with|return|raise|case|fi|done|esac|echo|export|set)\b"
    r"|[\w.]+ :?= |[A-Z_]+ *= *\d+,|[\])}],?$|[\"'].*[\"'],$|\[\[?[\w.]+\]\]?$)"
)
_QUOTED = lazy(r"""[^"']*(?:(?:"[^"]*"|'[^']*')[^"']*)*(?:"[^"]*|'[^']*|\s(?:#|//) .*)""")
_BLOCK_START = lazy(r"""(\"\"\"|''')|(/\*)(?:\*|\s|$)|<<-?\s?["']?([A-Za-z_]+)""")
_SUPPOSING = lazy(
    r"\b(?:[Ii]f|[Ww]hen) you (?:see|get|hit|encounter|receive|observe)\b"
    r"|\b[Yy]ou (?:may|might|could) (?:also )?(?:see|get|hit|encounter|receive|observe)\b",
    signs=("ou ",),
)
_DEFINING = lazy(r"""[`"'] (?:\w+ )?(?:means|indicates)\b""", signs=("means", "indicates"))
_TABLE_ROW = lazy(
    r"\s*\|.*\|$|\s*(?:(?!ERROR  |FATAL  )[A-Z][\w ]{2,40}|\s{8})  : ", signs=("|", "  : ")
)  # or with aligned colons
_DCGM_JSON = lazy(r'"DCGM (?:GPU )?Diagnostic"\s*:|"Overall Health"\s*:')
_YAML_LINE = lazy(r"$|[ #]|- |---|\{\{|(?:[a-z][\w.-]*|[A-Z_]+):(?: |$)")
_YAML_SETTING = lazy(r" |\w+: \S+(?: +#.*)?$")
_YAML_NESTING = lazy(r"^(?:- | {2})?[a-zA-Z_]+:\n +(?:- )?[a-z][\w-]*:(?: |$)", re.MULTILINE)
_YAML_OUTCOME = lazy(
    r"^ {0,4}(?:- )?(?:status:\n|(?:reason|errors?|message|msg|std(?:out|err)\w*|output|logs?|traceback): *\S)"
    r"|Traceback \(",
    re.MULTILINE,
)
_FENCE = lazy(r"\s*(?:```|~~~)")


def _is_inline_example(line: str, position: int) -> bool:
    """Whether this is inline code in a help table, or at the start of a sentence that explains it."""
    start, end = line.rfind("`", 0, position + 1), line.find("`", position)
    if line.count("`", 0, position) % 2 == 0 or end < 0:
        return False
    return line.lstrip().startswith("| ") or (not line[:start].strip(" -*") and len(line[end + 1 :].strip()) > 10)


class Mentions:
    def __init__(self, document: Document) -> None:
        self._document = document
        self._lines = document.lines

    def at(self, index: int, position: int, only_by_shape: bool = False) -> bool:
        """Whether the text here only mentions an error. Any prose has words such as "failed"."""
        if not self._document.pasted:
            return False
        line = self._lines[index]
        before = line[: min(position, _REACH)]
        is_printed = not only_by_shape and self._document.host(index) in self._with_only_comments
        if _COMMENT.match(before) and not (is_printed or self._is_output_in_comment(before)):
            return True
        if _STATEMENT.search(before) or _SUPPOSING.search(before) or _DEFINING.search(line, position, position + 120):
            return True
        if _YAML_SETTING.match(line) and self._is_configuration:
            return True
        if self._is_source and (
            index in self._in_blocks or _QUOTED.fullmatch(before) or _CODE_LINE.search(line[:_REACH])
        ):
            return True
        is_text = self._is_source or _TABLE_ROW.match(line) or (self._is_markdown and index not in self._in_fences)
        is_prose = only_by_shape and bool(is_text or (line.lstrip().startswith(('"', "{")) and self._is_dcgm_json))
        return is_prose or _is_inline_example(line, position) or index in self._in_examples

    def reports(self, pattern: re.Pattern[str]) -> Iterator[tuple[re.Match[str], Quote]]:
        for index, line in enumerate(self._lines):
            if (found := pattern.search(line)) and not self.at(index, found.start()):
                yield found, self._document.quote(index)

    def _is_output_in_comment(self, before: str) -> bool:
        """Whether a comment holds real output: a rank's message inside a line of nccl-tests, or a report's example."""
        if _RANK_HEADER.search(before):
            return not self._is_source
        return self._is_markdown and bool(_DIAGNOSTIC.search(before))

    @cached_property
    def _with_only_comments(self) -> set[str | None]:
        """The hosts whose lines are all comments. Those are output: notebooks and Java's crash reports print `# `."""
        marked: dict[str | None, list[bool]] = {}
        for index, line in enumerate(self._lines[:_SAMPLE]):
            if line.strip() and not _LOG_LINE.match(line):
                marked.setdefault(self._document.host(index), []).append(line.startswith("# "))
        return {host for host, own in marked.items() if len(own) > 2 and all(own)}

    @cached_property
    def _is_markdown(self) -> bool:
        return any(map(_FENCE.match, (self._document.whole or self._document).lines[:_SAMPLE]))

    @cached_property
    def _is_configuration(self) -> bool:
        """Whether this is hand-written YAML. YAML from a cluster or a tool has a key for the outcome."""
        if not all(_YAML_LINE.match(line) for line in self._lines) or any(map(_LOG_LINE.search, self._sample)):
            return False
        text = "\n".join(self._lines)
        return bool(_YAML_NESTING.search(text)) and not _YAML_OUTCOME.search(text)

    @cached_property
    def _is_dcgm_json(self) -> bool:
        """Whether this is DCGM's JSON, whose own parser separates results from remarks that only sound like errors."""
        return any(map(_DCGM_JSON.search, self._lines[:_SAMPLE]))

    @cached_property
    def _sample(self) -> list[str]:
        return [line[:_REACH] for line in self._lines[:_SAMPLE] if line.strip()]

    @cached_property
    def _is_source(self) -> bool:
        if self._is_markdown or any(line.startswith("Traceback (") or _LOG_LINE.match(line) for line in self._sample):
            return False
        if self._sample and self._sample[0].lstrip().startswith("#!/"):
            return True
        # A log in JSON has braces too.
        statements = [line for line in self._sample if not line.lstrip().startswith(("# ", "{"))]
        code = sum(bool(_CODE_LINE.search(line)) for line in statements) if len(statements) > 2 else 0
        is_json = bool(self._sample) and self._sample[0].lstrip()[:2].strip() in ("{", "[", '{"', "[{")
        return code > 2 and code >= _CODE_SHARE * len(statements) and not is_json

    @cached_property
    def _in_fences(self) -> set[int]:
        fences = [index for index, line in enumerate(self._lines) if "```" in line or _FENCE.match(line)]
        ends = [*fences[1::2], len(self._lines)]
        return {index for start, end in zip(fences[::2], ends, strict=False) for index in range(start, end + 1)}

    @cached_property
    def _in_blocks(self) -> set[int]:
        """The lines inside here-documents, docstrings and block comments."""
        inside, end = set(), None
        for index, line in enumerate(self._lines):
            if end:
                inside.add(index)
                end = None if end in line else end
            elif start := _BLOCK_START.search(line):
                closing = start[1] or start[3] or "*/"
                end = None if closing in line[start.end() :] else closing
        return inside

    @cached_property
    def _in_examples(self) -> set[int]:
        """The lines of a paragraph or code block that follows a sentence such as "you may see:"."""
        inside = set()
        for index, line in enumerate(self._lines):
            if line.endswith(":") and _SUPPOSING.search(line[-_REACH:]):
                begun = False
                for below in range(index + 1, min(index + _EXAMPLE_LINES, len(self._lines))):
                    is_gap = not self._lines[below].strip() or bool(_FENCE.match(self._lines[below]))
                    if is_gap and begun:
                        break
                    begun |= not is_gap
                    inside.add(below)
        return inside
