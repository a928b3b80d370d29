"""Follows a script from top to bottom without running it. A command with its own settings becomes its own job."""

import re
from collections.abc import Hashable

from nodetriage.base.errors import MalformedError
from nodetriage.base.language import tr
from nodetriage.base.patterns import lazy
from nodetriage.facts.document import Document, Quote
from nodetriage.facts.job import UNLIMITED, Amount, Job
from nodetriage.parse.job import docker_run, launchers
from nodetriage.parse.job.arguments import Argument
from nodetriage.parse.job.choices import UNKNOWN, choice, lists_in, picked, without_choices
from nodetriage.parse.job.flow import ASSIGNMENT, Block, Setting, Statement, statements
from nodetriage.parse.job.launches import Launches
from nodetriage.parse.job.quoting import expand
from nodetriage.parse.job.scope import Scope
from nodetriage.parse.job.shell_words import Command, HereDocument, Scanner, Word, elements
from nodetriage.parse.structured import MANIFEST

_DECLARATIONS = ("export", "declare", "typeset", "local", "readonly", "ENV")
_COUNTED = lazy(r"""(?:\(\(\s*|^let\s+["']?)(\w+)\s*(?:\+\+|--|[-+*/]?=(?!=))""")
_SPLIT = lazy(r"""(?:[^"']*\$|"\$\{[^"{}]*\[@\][^"{}]*\}"|"\$@").*""", re.DOTALL)
_FIELD = lazy(r"""(?:"[^"]*"|'[^']*'|\S)+""")
_LAUNCHER = lazy(r"\s*(?:torchrun|mpirun|python3? (?:-u )?-m torch\.distributed\.\w+)\s")
_CAUGHT_LAUNCH = lazy(r'"?\$\((?=[^|]*?\b(?:torchrun|mpirun|mpiexec|srun|sbatch|docker run)\s)(.*)\)"?', re.DOTALL)
_MAX_NESTING = 8
_MAX_STEPS = 20_000  # inside functions and inner shells, which can multiply


class Shell:
    """Follows one script. `files` are the files that it may `source`."""

    def __init__(self, document: Document, files: tuple[Document, ...] = ()) -> None:
        self.document, self.files = document, files
        self.launches = Launches()
        self.functions: dict[str, tuple[Block, Document]] = {}
        self.called: set[str] = set()
        self.sourced: set[str] = set()
        self.entered: list[Hashable] = []
        self.kept: dict[str, Argument] = {}  # launchers' command lines, by the variable that holds each
        self.steps = 0

    def read(self, scope: Scope, scanner: Scanner, as_printed: bool = False) -> None:
        """Follow the statements. A function with no visible call is followed too, as an optional branch."""
        before = set(self.functions)
        self._follow(scope, statements(scanner, as_printed))
        for name in [name for name in self.functions if name not in before]:
            if name not in self.called:
                self._call(arm := scope.arm(set()), name, None)
                scope.meet([arm], has_default=False)

    def start_kept_commands(self, scope: Scope) -> None:
        """Follow launch commands stored in variables. If no launch is seen, another program may run them."""
        for command in () if self.launches.count else list(self.kept.values()):
            self.start(scope.inner(is_optional=True), [command], scope)

    def _follow(self, scope: Scope, body: list[Statement]) -> None:
        self.steps += len(body) if self.entered else 0
        if self.steps > _MAX_STEPS:
            raise MalformedError(
                tr("it takes more than the limit of {max_steps:,} steps to follow", max_steps=_MAX_STEPS)
            )
        for statement in body:
            if isinstance(statement, Setting):
                scope.assign(statement.name, statement.value, self.document.quote(statement.index), exported=True)
            elif isinstance(statement, Block):
                self._block(scope, statement)
            else:
                self._command(scope, statement)

    def _block(self, scope: Scope, block: Block) -> None:
        if block.kind == "function":
            self.functions[block.name] = block, self.document
        elif block.kind in ("if", "case"):
            arms = [scope.arm(block.tested) for _ in block.arms]
            for arm, body in zip(arms, block.arms, strict=True):
                self._follow(arm, body)
            scope.meet(arms, block.has_default)
        elif block.kind == "subshell":
            self._follow(inner := scope.inner(), block.arms[0])
            self.launches.add(inner.job, scope.job)
        else:
            before = dict(scope.known.maps[0]) if block.kind == "loop" else None
            self._follow(scope, block.arms[0])
            for name, value in scope.known.maps[0].items() if before is not None else ():
                if before and before.get(name, value) != value:  # a later round may change it again
                    scope.known[name] = choice([value, UNKNOWN])

    def _command(self, scope: Scope, command: Command) -> None:
        leading = next((at for at, word in enumerate(command.words) if not ASSIGNMENT.match(word.raw)), None)
        assignments, words = command.words[:leading], command.words[leading:] if leading is not None else []
        program = words[0].raw if words else ""
        scope.known.update(dict.fromkeys(_COUNTED.findall(" ".join(word.raw for word in words[:2])), UNKNOWN))
        if not words or program in _DECLARATIONS:
            exported = program in ("export", "ENV") or any(re.fullmatch(r"-\w*x\w*", word.raw) for word in words)
            for word in [*assignments, *words[1:]]:
                self._assign(scope, word, exported)
        elif program in self.functions:
            self._call(scope, program, [expand(word.raw, scope.known) for word in words[1:]])
        elif not self._builtin(scope, program, words, command.here):
            inner = scope.inner()
            for word in assignments:
                self._assign(inner, word, exported=True)
            self.start(
                inner,
                [
                    Argument(expand(word.raw, scope.known), self.document.quote(word.index), _splits(word))
                    for word in words
                ],
                scope,
            )
            if command.here and (command.is_kept or program not in ("cat", ":")):
                self._here_script(scope, command.here)

    def _builtin(self, scope: Scope, program: str, words: list[Word], here: HereDocument | None) -> bool:
        texts = [expand(word.raw, scope.known) for word in words[1:]]  # also for `: ${NAME:=default}`
        if program == "unset":
            for name in texts:
                scope.unset(name)
        elif program == "for" and texts:
            literals = [text for text in texts[2:] if re.fullmatch(r"[\w.,:=^-]+", text)]
            scope.known[texts[0]] = choice([*literals, UNKNOWN])
        elif program in ("read", "mapfile", "readarray", "getopts"):
            scope.known.update(dict.fromkeys(texts, _text_of(here, scope) if here and "-d" in texts else UNKNOWN))
        elif program == "shift":
            scope.known.update(dict.fromkeys("123456789@*", UNKNOWN))
        elif program == "set":
            scope.exports_all |= any(re.fullmatch(r"-[a-z]*a[a-z]*|allexport", text) for text in texts)
        elif program in ("exit", "return"):
            scope.has_left = True
        elif program == "ulimit":
            _limit(scope.job, texts, self.document.quote(words[0].index))
        elif program in ("source", ".") and texts:
            self._source(scope, texts[0])
        elif program == "eval" and not lists_in(text := " ".join(texts)):
            self._nested(scope, text.split("\n"), words[0].index)
        else:
            # A Dockerfile's RUN sets variables only for that step of the build.
            return program in ("RUN", "echo", "printf") or program.startswith(("[", "(("))
        return True

    def _assign(self, scope: Scope, word: Word, exported: bool) -> None:
        quote, found = self.document.quote(word.index), ASSIGNMENT.fullmatch(word.raw)
        if found and found[3].startswith("("):
            items = [expand(each.raw, scope.known) for each in elements(found[3], word.index)]
            value = " " * len(found[2]) + " ".join(map(_as_one_field, items))
        elif found:
            value = expand(f"={found[3]}", scope.known)[1:]
            if caught := _CAUGHT_LAUNCH.fullmatch(found[3]):
                self._nested(inner := scope.inner(), caught[1].split("\n"), word.index)
                self.launches.add(inner.job, scope.job)
        elif found := ASSIGNMENT.fullmatch(name := expand(word.raw, scope.known)):
            value = found[3]
        else:
            if exported and name in scope.known:
                scope.assign(name, scope.known[name], scope.local.get(name, quote), exported=True)
            return
        if _LAUNCHER.match(value):
            self.kept[found[1]] = Argument(value, quote, splits=True)
        scope.assign(found[1], scope.known.get(found[1], UNKNOWN) + value if found[2] else value, quote, exported)

    def _call(self, scope: Scope, name: str, given: list[str] | None) -> None:
        block, document = self.functions[name]
        self.called.add(name)
        is_counted = given is not None and UNKNOWN not in given  # an unknown argument may be several words, or none
        places = {str(at): (given[at - 1 : at] or [""])[0] if given and is_counted else UNKNOWN for at in range(1, 10)}
        places |= dict(zip(places, given or (), strict=False)) if given and UNKNOWN not in given[:-1] else {}
        places["@"] = places["*"] = UNKNOWN if given is None else " ".join(map(_as_one_field, given))
        outer, has_left = {place: scope.known.get(place, UNKNOWN) for place in places}, scope.has_left
        scope.known.update(places)
        self._within(scope, name, document, block.arms[0])
        scope.known.update(outer)
        scope.has_left = has_left

    def _source(self, scope: Scope, path: str) -> None:
        name = without_choices(path).rpartition("/")[2]
        named = [each for each in self.files if each.source.rpartition("/")[2] == name and each is not self.document]
        tail = path.rpartition(UNKNOWN)[2].lstrip(".")
        named = named if len(named) < 2 else [each for each in named if f"/{each.source}".endswith(tail)]
        if len(named) == 1:
            self.sourced.add(named[0].source)
            self._within(scope, named[0].source, named[0], statements(Scanner(named[0].lines, is_script=True)))

    def _within(self, scope: Scope, what: Hashable, document: Document, body: list[Statement]) -> None:
        if what not in self.entered and len(self.entered) < _MAX_NESTING:
            outer, self.document = self.document, document
            self.entered.append(what)
            self._follow(scope, body)
            self.entered.pop()
            self.document = outer

    def _nested(self, scope: Scope, lines: list[str], index: int, is_script: bool = True) -> None:
        if len(self.entered) < _MAX_NESTING:
            self.entered.append(None)
            self.read(scope, Scanner(lines, index, is_script))
            self.entered.pop()

    def _here_script(self, scope: Scope, here: HereDocument) -> None:
        """Read a here-document, since it may be a script that runs later."""
        if any(map(MANIFEST.search, here.lines)):
            return
        inner = scope.inner()
        inner.known, inner.local = Scope(inner.job).known, {}
        self._nested(inner, _text_of(here, scope).split("\n"), here.index, is_script=False)
        self.launches.add(inner.job, scope.job)

    def start(self, scope: Scope, arguments: list[Argument], outer: Scope | None = None) -> None:
        """Follow a command. One that was assembled in branches is followed once per branch."""
        ways = max((lists_in(each.text) for each in arguments), default=0)
        for number in range(ways or 1):
            way, before = scope.inner(is_optional=bool(ways)), len(self.launches.containers)
            if self._run(way, [part for each in arguments for part in _fields(each, number)]):
                self.launches.add(way.job, outer.job if outer else None)
            for job in self.launches.containers[before:] if ways else ():
                docker_run.forget_defaults(job)

    def _run(self, scope: Scope, arguments: list[Argument]) -> bool:
        """Follow one command and those that it starts. Return whether the scope's job still needs to be counted."""
        for _ in range(_MAX_NESTING if len(self.entered) < _MAX_NESTING else 0):
            if not arguments:
                break
            program = arguments[0].text.rpartition("/")[2]
            if script := launchers.script_in(program, arguments):
                scope.local, before = {}, self.launches.count
                self._nested(scope, script.text.split("\n"), self.document.index_of(script.quote))
                return self.launches.count == before or not self.launches.has_taken(scope.job)
            if started := docker_run.read(program, arguments, scope.known):
                inside = Shell(self.document)
                inside.entered = [*self.entered, None]
                inside.start(Scope(started[0]), started[1])
                self.launches.containers += [*inside.launches.jobs(), *inside.launches.containers] or [started[0]]
                return False
            arguments = launchers.read(program, arguments, scope.job, scope.known)
        return True


def _splits(word: Word) -> bool:
    return bool(_SPLIT.fullmatch(word.raw))


def _as_one_field(text: str) -> str:
    return f"'{text}'" if re.search(r"\s", text) and "'" not in text else text


def _fields(argument: Argument, way: int) -> list[Argument]:
    text = picked(argument.text, way)
    if not argument.splits:
        return [Argument(text, argument.quote)]
    # A command that is kept in a variable is mostly expanded once more, by eval or by another shell.
    return [
        Argument(field[1:-1] if re.fullmatch("'[^']*'", field) else expand(field, {}), argument.quote)
        for field in _FIELD.findall(re.sub(r"\\\n|\$\([^()]*\)", lambda found: UNKNOWN * (found[0][0] == "$"), text))
    ]


def _text_of(here: HereDocument, scope: Scope) -> str:
    text = "\n".join(here.lines)
    # Continued lines stay apart, so that each keeps its number.
    return text if here.is_literal else expand(text.replace("\\\n", "\\\\\n"), scope.known, quoted=True)


def _limit(job: Job, texts: list[str], quote: Quote) -> None:
    if len(texts) == 2 and re.fullmatch(r"\d{1,15}|unlimited", texts[1]):
        amount = Amount(UNLIMITED if texts[1] == "unlimited" else int(texts[1]) * 1024, quote)
        if re.fullmatch(r"-[SH]*l", texts[0]):
            job.memlock = amount
        elif re.fullmatch(r"-[SH]*s", texts[0]):
            job.stack = amount
