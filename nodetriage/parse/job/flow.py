"""Parses a script into a tree of branches, loops, functions and subshells. A paste may lack either end of a block."""

import re
from typing import Literal

from msgspec import Struct

from nodetriage.base.patterns import lazy
from nodetriage.parse.job.choices import UNKNOWN
from nodetriage.parse.job.quoting import expand
from nodetriage.parse.job.shell_words import Command, Scanner

ASSIGNMENT = lazy(r"([A-Za-z_]\w*)(\+?)=(.*)", re.DOTALL)
_PYTHON = lazy(r"""\s*os\.environ\[["'](\w+)["']\]\s*=\s*(?:["']([^"']*)["']\s*(?:#.*)?$)?""")
_DOCKERFILE = lazy(r"\s*(?:ENV|setenv)\s+(\w+)\s+([^=\s].*)")
_FREE_TEXT = lazy(r"NVIDIA_REQUIRE_|TF_CONFIG")
# Outside a script, only such lines are split into words: most of a large file is a log.
_TELLING = lazy(
    r"\b(?:run|create|torchrun|mpirun|mpiexec|orterun|srun|sbatch|ulimit|unset|export|declare|typeset|set|distributed"
    r"|if|then|else|elif|fi|case|esac|do|done|env|sudo|eval|exec|nohup|bash|sh|source)\b"
    r"|(?:[;{)]|&&|\|\|) *\w+\+?=|\\$|;;|<<"
)
_TELLING_START = lazy(
    r"""\s*(?:[{}()$]|"\$|[.:]\s|\[\[?\s|\w+\+?=|os\.environ|(?:ENV|setenv|for|while|read|let|function|test|time)\s"""
    r"""|[\w:-]+\s*\(\s*\)|[\w*"'|-]+\)|\w+$)"""
)
_TEST = lazy(r"\[|\(\(|(?:test|grep|command|which|type)$|\$")
_NAMED = lazy(r"\$\{?(\w+)")
_LONGEST_LINE = 2**14
_MAX_DEPTH = 30

Kind = Literal["if", "case", "loop", "group", "function", "subshell"]
_ENDS: dict[str, tuple[Kind, ...]] = {"fi": ("if",), "esac": ("case",), "done": ("loop",), "}": ("group", "function")}


class Setting(Struct, frozen=True):
    """A variable that shell quoting does not apply to: a line of printenv, Python or an old Dockerfile."""

    name: str
    value: str
    index: int


class Block(Struct):
    kind: Kind
    arms: "list[list[Statement]]"
    name: str = ""
    has_default: bool = False  # one of its arms always runs
    tested: set[str] = set()  # the variables that choose the arm


Statement = Command | Setting | Block


def statements(scanner: Scanner, as_printed: bool = False) -> list[Statement]:
    """Parse the lines into statements. With `as_printed`, NAME=value may be the output of printenv."""
    lines, index, tree = scanner.lines, 0, _Tree()
    is_printenv = as_printed and {"PATH", "PWD"} <= {line.strip().partition("=")[0] for line in lines}
    while index < len(lines):
        line = lines[index]
        if len(line) > _LONGEST_LINE or not (scanner.is_script or _TELLING.search(line) or _TELLING_START.match(line)):
            index += 1
        elif plain := _plain_setting(line, as_printed, is_printenv):
            tree.body.append(Setting(*plain, scanner.offset + index))
            index += 1
        else:
            commands, index = scanner.commands(index)
            for command in commands:
                tree.add(command)
    return tree.open[0].arms[0]


class _Tree:
    def __init__(self) -> None:
        self.open = [Block("group", [[]])]
        self.function = ""  # the function whose body comes next
        self.tested: set[str] = set()
        self.in_condition = self.follows_test = self.is_elif = False

    @property
    def body(self) -> list[Statement]:
        return self.open[-1].arms[-1]

    def add(self, command: Command) -> None:
        if command.after not in ("&&", "||", "|"):
            self.follows_test = False
            self.tested = self.tested if self.in_condition else set()
        guarded = command.after == "||" or (command.after == "&&" and self.follows_test)
        while command.words and self._keyword(command, guarded):
            command.words.pop(0)
        if command.words or command.here:
            self._append(command, guarded)
        is_test = bool(command.words and _TEST.match(command.words[0].raw))
        self.follows_test |= is_test or command.after == "||"
        if is_test or self.in_condition:
            self.tested |= {name for word in command.words for name in _NAMED.findall(word.raw)}

    def _append(self, statement: Statement, guarded: bool) -> None:
        self.body.append(Block("if", [[statement]], tested=set(self.tested)) if guarded else statement)

    def _begin(self, block: Block, guarded: bool = False) -> None:
        if len(self.open) < _MAX_DEPTH:
            self._append(block, guarded)
            self.open.append(block)

    def _end(self, *kinds: Kind) -> None:
        if at := max((at for at, block in enumerate(self.open) if block.kind in kinds), default=0):
            del self.open[at:]

    def _keyword(self, command: Command, guarded: bool) -> bool:
        """If the command's first word is a shell keyword, add it to the tree and return True."""
        words, block = command.words, self.open[-1]
        match word := words[0].raw:
            case "if" | "elif":
                self.in_condition, self.is_elif = True, word == "elif" and block.kind == "if"
            case "then":
                if self.is_elif:
                    block.arms.append([])
                    block.tested |= self.tested
                else:
                    self._begin(Block("if", [[]], tested=set(self.tested)))
                self.in_condition = self.is_elif = False
            case "else" if block.kind == "if":
                block.arms.append([])
                block.has_default = True
            case "case" if len(words) > 2 and words[2].raw == "in":
                self._begin(Block("case", [[]], tested=set(_NAMED.findall(words[1].raw))), guarded)
                del words[1:]
            case "do":
                self._begin(Block("loop", [[]]))
            case "function" if len(words) > 1:
                self.function = words.pop(1).raw
            case "{" | "(":
                kind: Kind = "function" if self.function and word == "{" else "group" if word == "{" else "subshell"
                self._begin(Block(kind, [[]], self.function), guarded or (bool(self.function) and word == "("))
                self.function = ""
            case ")" if block.kind == "case":
                block.has_default |= "*" in self._patterns()
                block.arms += [[]] * bool(self.body)
            case ";;" if block.kind == "case":
                block.arms.append([])
            case ")":
                self._end("subshell")
            case "fi" | "esac" | "done" | "}":
                if word == "esac" and block.kind == "case" and len(block.arms) > 1 and not self.body:
                    block.arms.pop()
                self._end(*_ENDS[word])
            case _:
                return word in ("else", "while", "until", "!", ";;")
        return True

    def _patterns(self) -> list[str]:
        """Take back the patterns of a `case` arm, which were first read as commands."""
        patterns = []
        while self.body and isinstance(last := self.body[-1], Command) and len(last.words) == 1:
            self.body.pop()
            patterns.append(last.words[0].raw)
            if last.after != "|":
                break
        return patterns


def _plain_setting(line: str, as_printed: bool, is_printenv: bool) -> tuple[str, str] | None:
    if found := _PYTHON.match(line):
        return found[1], UNKNOWN if found[2] is None else found[2]
    if found := _DOCKERFILE.match(line):
        return found[1], expand(found[2], {})
    found = ASSIGNMENT.fullmatch(line.strip())
    if not found or found[2] or re.search(r"""^["'(]|[$`\\]|\s#""", found[3]):
        return None
    one_value = is_printenv or not re.search(r"(?<![,，])\s|[&|]", found[3])  # noqa: RUF001
    return (found[1], found[3]) if _FREE_TEXT.match(found[1]) or (as_printed and one_value) else None
