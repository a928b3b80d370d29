"""`py-spy dump`, as text or with --json. A rank's stack is that of its main thread."""

from collections.abc import Iterator

import msgspec
from msgspec import Struct

from nodetriage.base.errors import MalformedError
from nodetriage.base.language import tr, translatable
from nodetriage.base.patterns import lazy
from nodetriage.base.text import one_line, series
from nodetriage.facts.document import Document, Quote
from nodetriage.facts.node import Node
from nodetriage.facts.ranks import Frame, Rank, Stack
from nodetriage.parse.parser import Parser
from nodetriage.parse.ranks.file_names import rank_in

_PROCESS = lazy(r"\s*Process (\d{1,9}): ")
_THREAD = lazy(r'\s*Thread (?:0x[0-9A-Fa-f]+|\d+)(?: \([\w+]+\))?(?:: "(.*)")?$')
# With --native there are also frames of C, and with --locals there are values, indented further.
_FRAME = lazy(r"\s+([^\s:]+) \(([^()]+\.py|<[^()]+>):(\d{1,9})\)$")
_PARENT = lazy(r"\s*Parent Process \d+")
_MAX_FRAMES = 200


class _Thread(Struct):
    pid: int
    name: str | None
    frames: list[Frame] = []
    quote: Quote | None = None  # the line of its innermost frame


class _JsonFrame(Struct):
    name: str
    filename: str
    line: int
    short_filename: str | None = None


class _JsonThread(Struct):
    pid: int
    frames: list[_JsonFrame]
    thread_name: str | None = None


def _from_text(document: Document) -> Iterator[list[_Thread]]:
    """The threads of each dump."""
    pid, threads = None, list[_Thread]()
    for index, line in enumerate(document.lines):
        if found := _PROCESS.match(line):
            yield threads
            pid, threads = int(found[1]), []
        elif _PARENT.match(line):
            pid = None  # a child, such as a data loader's worker, from --subprocesses
        elif pid is not None and (found := _THREAD.match(line)):
            threads.append(_Thread(pid, found[1]))
        elif threads and (found := _FRAME.match(line)):
            threads[-1].frames.append(Frame(found[1], found[2], int(found[3])))
            threads[-1].quote = threads[-1].quote or document.quote(index)
    yield threads


def _from_json(document: Document) -> Iterator[list[_Thread]]:
    text = "\n".join(document.lines)
    try:
        listed = msgspec.json.decode(text[text.find("[") : text.rfind("]") + 1], type=list[_JsonThread])
    except (msgspec.DecodeError, RecursionError) as error:
        raise MalformedError(tr("it is damaged or cut short: {error}", error=error)) from error
    starts = [index + 2 for index, line in enumerate(document.lines) if line.strip().startswith('"frames":')]
    processes: dict[int, list[_Thread]] = {}
    for each, start in zip(listed, starts if len(starts) == len(listed) else [0] * len(listed), strict=True):
        frames = [
            Frame(frame.name, frame.short_filename or frame.filename, frame.line)
            for frame in each.frames
            if frame.filename.endswith((".py", ">"))
        ]
        processes.setdefault(each.pid, []).append(_Thread(each.pid, each.thread_name, frames, document.quote(start)))
    yield from processes.values()


def _main(threads: list[_Thread]) -> _Thread | None:
    """Find the main thread. Threads have no names unless the program has imported `threading`."""
    own = [each for each in threads if each.frames and not each.frames[-1].file.endswith("threading.py")]
    scripts = [each for each in own if each.frames[-1].function in ("<module>", "_run_module_as_main")]
    return next(iter([each for each in own if each.name == "MainThread"] or scripts or own), None)


def parse(document: Document, node: Node) -> bool:
    is_json = any('"owns_gil"' in line for line in document.lines)
    stacks = list(filter(None, map(_main, _from_json(document) if is_json else _from_text(document))))
    table, pids = node.runs.ranks, list(dict.fromkeys(stack.pid for stack in stacks))
    # A file of one rank may go on with its children. A bare number in the name may be the pid.
    named = rank_in(document.source, bare=False)
    if named is None and len(pids) == 1 and (named := rank_in(document.source)) == pids[0]:
        named = None
    for each in stacks:
        stack = Stack(each.pid, each.frames[:_MAX_FRAMES], each.quote or document.quote(0))
        if named is None:
            table.unplaced_stacks.append(stack)
        elif stack.pid == pids[0]:
            _enter(table.add(named, stack.quote), stack)
    return bool(stacks)


def _enter(rank: Rank, stack: Stack) -> None:
    if rank.stack and rank.pid == stack.pid:
        rank.stack_moved = bool(rank.stack_moved) or rank.stack != stack.frames
    rank.stack, rank.stack_quote, rank.pid = stack.frames, stack.quote, rank.pid or stack.pid


def place_stacks(node: Node) -> None:
    """Assign stacks to ranks by the pids in the job's logs. A pid that two hosts share identifies no rank."""
    owners: dict[int | None, list[Rank]] = {}
    for rank in node.runs.ranks.ranks.values():
        owners.setdefault(rank.pid, []).append(rank)
    nameless = []
    for stack in node.runs.ranks.unplaced_stacks:
        if len(found := owners.get(stack.pid, [])) == 1:
            _enter(found[0], stack)
        else:
            nameless.append(stack.quote.source)
    if nameless:
        files = series(dict.fromkeys(nameless), 3)
        problem = tr(
            "a stack in {files} does not say whose it is; save each rank's in a file such as rank3.txt", files=files
        )
        node.unreadable.append(one_line(problem))


PY_SPY = Parser(
    "py-spy",
    parse,
    marker=r'^[ \t]*Process \d+: .*\n[ \t]*Python v\d|"owns_gil"\s*:',
    title=translatable("`py-spy dump` of each rank, as text or JSON, in files named for their ranks"),
    words=("Python v", '"owns_gil"'),
)
