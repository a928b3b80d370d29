"""Splits shell text into commands and words, and runs nothing.

shlex forgets which parts of a word were quoted. tree-sitter-bash loses its place in pasted text, and refuses some
valid scripts: docs/testing.md has the figures.
"""

import re
from bisect import bisect_right
from itertools import accumulate

from msgspec import Struct

from nodetriage.base.patterns import lazy
from nodetriage.knowledge.variables import WITHHELD
from nodetriage.parse.job.choices import UNKNOWN
from nodetriage.parse.job.quoting import BLANK, closing

_MAX_QUOTED_LINES = 1000
_MAX_UNCLOSED = 20  # each unclosed quote costs a search through the lines below it
_PROMPT = lazy(
    r"\s*(?:\([\w./-]+\) ?)?(?:[\w.-]+@[\w.-]+(?::[^#$]{0,200})? ?[#$]|\[[\w.-]+@[^\]]{0,200}\][#$]"
    r"|(?:ba)?sh-[\d.]+[#$]|\$|\++) "
)
_GAP = lazy(r"(?:[^\S\n]|\\\n|#.*)*")
_MARK = lazy(
    rf"(?P<test>\[\[\s.{{0,500}}?\s\]\]|\(\(.{{0,500}}?\)\))|(?={BLANK}|[<>]\()|(?P<function>\(\s*\))"
    r"|(?P<redirect>\d?(?:<<<|<<-?|>>|[<>][&|]?)|&>>?)|(?P<operator>&&|\|[|&]?|;;&?|[;&()\n])"
)
_PIECE = lazy(rf"""{BLANK}|(?P<opener>\$[({{']|["'`]|[<>]\(|(?<==)\()|\\[\s\S]|[^\s'"`\\;|&()<>${{]+|[${{]""")
_OPENS_VALUE = lazy(r"\s*(?:export\s+)?\w+\+?=|.*\s-[a-z]*c\s+$|.*\\\n", re.DOTALL)
_NEW_STATEMENT = lazy(r"\s*(?:#|\}|(?:export|fi|done|esac|then|else|elif|if|for)\b)")
_BLANK_LINES = lazy(r"\n\s*")


class Word(Struct, frozen=True):
    raw: str
    index: int  # its line's index


class HereDocument(Struct, frozen=True):
    lines: list[str]
    index: int  # its first line's index
    is_literal: bool


class Command(Struct):
    words: list[Word]
    after: str  # the operator before it
    here: HereDocument | None = None
    is_kept: bool = False  # its output goes to a file or a pipe


def without_prompt(line: str) -> str:
    return line[prompt.end() :] if (prompt := _PROMPT.match(line)) else line


class Scanner:
    """Splits lines into commands. `is_script` means every line is shell; otherwise a stray quote opens nothing."""

    def __init__(self, lines: list[str], offset: int = 0, is_script: bool = False) -> None:
        self.lines, self.offset, self.is_script = list(map(without_prompt, lines)), offset, is_script
        self.text = "\n".join(self.lines) + "\n"
        self.starts = [0, *accumulate(len(line) + 1 for line in self.lines)]
        self.unclosed = 0

    def commands(self, index: int) -> tuple[list[Command], int]:
        """Return the commands of a line and its continuations, and the next index.

        `(`, `)` and `;;` count as commands.
        """
        text, at = self.text, self.starts[index]
        found, awaited = [Command([], "")], list[tuple[Command, str]]()
        while (at := self._past_gap(at)) < len(text):
            mark, command, line = _MARK.match(text, at), found[-1], self.offset + self._line(at)
            if mark and (operator := mark["operator"]):
                at = mark.end()
                if operator == "\n" and (awaited or command.words or command.after not in ("&&", "||", "|")):
                    break
                command.is_kept |= operator == "|"
                found += [Command([Word(operator[:2], line)], command.after)] * (operator[:2] in ("(", ")", ";;"))
                found += [Command([], operator)] * (operator != "\n")
            elif mark and (redirect := mark["redirect"]):
                target, at = self._word(self._past_gap(mark.end()), index)
                awaited += [(command, target)] * (redirect.lstrip("0") in ("<<", "<<-") and bool(target))
                command.is_kept |= redirect.endswith(">") and not target.startswith("/dev/")
            elif mark and mark["function"]:
                command.words, at = [Word("function", line), *command.words[-1:]], mark.end()
            else:
                raw, at = (mark[0], mark.end()) if mark and mark["test"] else self._word(at, index)
                command.words.append(Word(raw, line))
                # A withheld value may have taken its semicolon with it.
                if raw.endswith(WITHHELD) and _NEW_STATEMENT.match(text, at):
                    found.append(Command([], ";"))
        index = self._line(at)
        for command, delimiter in awaited:
            index = self._here_document(command, delimiter, index)
        return [command for command in found if command.words or command.here], index

    def _line(self, position: int) -> int:
        return bisect_right(self.starts, position) - 1

    def _past_gap(self, at: int) -> int:
        """Skip white space and line continuations. Pasting often puts blank lines between continued lines."""
        while gap := _GAP.match(self.text, at):
            at = gap.end()
            blank = gap[0].endswith("\\\n") and _BLANK_LINES.match(self.text, at)
            if not blank or _NEW_STATEMENT.match(self.text, blank.end()):
                break
            if self.is_script and not self.text.startswith("-", blank.end()):
                break
            at = blank.end()
        return at

    def _word(self, start: int, first_line: int) -> tuple[str, int]:
        at = start
        while piece := _PIECE.match(self.text, at):
            at = piece.end()
            if not piece["opener"]:
                continue
            line = self._line(piece.start())
            spans = self.is_script or _OPENS_VALUE.match(self.text, self.starts[first_line], piece.start())
            reach = _MAX_QUOTED_LINES if spans and self.unclosed < _MAX_UNCLOSED else 1
            end = closing(self.text, piece["opener"], at, self.starts[min(line + reach, len(self.lines))])
            if end is None:
                self.unclosed += reach > 1
                return self.text[start : piece.start()] + UNKNOWN, self.starts[line + 1] - 1
            at = end
        return self.text[start:at], at

    def _here_document(self, command: Command, delimiter: str, start: int) -> int:
        name = re.sub(r"""["'\\]""", "", delimiter)
        rest = range(start, len(self.lines) if self.unclosed < _MAX_UNCLOSED else start)
        end = next((at for at in rest if self.lines[at].strip() == name), None)
        if end is None:
            self.unclosed += 1
            return start
        command.here = HereDocument(self.lines[start:end], self.offset + start, name != delimiter)
        return end + 1


def elements(array: str, index: int) -> list[Word]:
    """The words of `(a b c)`."""
    scanner, line, words = Scanner(array[1:-1].split("\n"), index, is_script=True), 0, []
    while line < len(scanner.lines):
        commands, line = scanner.commands(line)
        words += [word for command in commands for word in command.words]
    return words
