"""The record of a load test. It says which of the ordinary parsers reads each output."""

from collections.abc import Callable, Iterator

import msgspec

from nodetriage.base.errors import MalformedError
from nodetriage.base.language import tr
from nodetriage.base.patterns import lazy
from nodetriage.capture.model import Status
from nodetriage.facts.benchmarks import PerftestRow
from nodetriage.facts.document import Document, Quote
from nodetriage.facts.load import Load, Outcome, Record, key_of
from nodetriage.facts.node import Node
from nodetriage.parse.logs import events
from nodetriage.parse.parser import Parser
from nodetriage.parse.runs import dcgm, hccl_test, nccl_log, nccl_tests, perftest, train

RECORD = "record"
_CONNECTED = lazy(r"remote address:")
_WORDS = lazy(r"[A-Za-z]{3}")
# A launcher that never started the test. Sources: OpenSSH, Open MPI's help-*.txt, srun.c, CPython, perftest, Docker.
_NOT_STARTED = lazy(
    r"^ssh: |Permission denied \(publickey|Host key verification failed|Unable to allocate resources"
    r"|Unable to create step|unable to (?:find|launch) the specified|could not access$|not enough slots available"
    r"|execve\(\): |failed to run command|error while loading shared libraries|No module named 'torch(?:_npu)?'"
    r"|Couldn't listen to port|EADDRINUSE|^Error response from daemon: "
)
_NOT_FOUND = (126, 127)


def parse(document: Document, node: Node) -> bool:
    try:
        load = Load(msgspec.json.decode("\n".join(document.lines), type=Record))
    except msgspec.DecodeError as error:
        raise MalformedError(str(error)) from error
    for purpose in load.record.purposes:
        if (output := node.documents.get(purpose.key)) is None:
            raise MalformedError(tr("the output {key} is missing", key=purpose.key))
        outcome = Outcome(purpose, output.observation, _last_words(_before_the_stop(output)), _why_not_run(output))
        load.outcomes.append(outcome)
        _read(output, outcome, load, node)
    for outcome in _worth_explaining(load):
        events.read(_before_the_stop(node.documents[outcome.purpose.key]), node)
    node.runs.loads.append(load)
    return True


def _before_the_stop(output: Document) -> Document:
    """Cut off the crash report that MPICH's launcher prints for our own signal at the timeout."""
    if output.observation.status is not Status.TIMED_OUT:
        return output
    end = next((at for at, line in enumerate(output.lines) if "BAD TERMINATION OF ONE OF YOUR" in line), None)
    return output if end is None else output.part(dict(enumerate(output.lines[:end])))


def _last_words(output: Document) -> Quote | None:
    said = (at for at in reversed(range(len(output.lines))) if _WORDS.search(output.lines[at]))
    return next(map(output.quote, said), None)


def _why_not_run(output: Document) -> str | None:
    seen = output.observation
    if seen.status in (Status.OK, Status.ABSENT):
        return seen.reason
    if said := next((quote for _, quote in output.matches(_NOT_STARTED)), None):
        return said.text
    last = _last_words(output)
    return (last.text if last else seen.reason) if seen.exit_code in _NOT_FOUND else None


def _timed(row: PerftestRow, seconds: int) -> PerftestRow:
    """Recompute a row from its message count if perftest could not calibrate its clock and printed 0 Gb/s or inf us.

    perftest counts during the run's time, less a quarter at each end.
    """
    window = seconds - 2 * (seconds // 4)
    if row.iterations and row.bandwidth == 0:
        return msgspec.structs.replace(row, bandwidth=row.iterations * row.size * 8 / window / 1e9)
    if row.iterations and row.latency == float("inf"):
        return msgspec.structs.replace(row, latency=window * 1e6 / row.iterations / 2)
    return row


def _read(output: Document, outcome: Outcome, load: Load, node: Node) -> None:
    """Parse one output. Rails and pairs are judged together, so their tables stay out of the node's own runs."""
    apart = Node(node.capture)
    readers: tuple[Callable[[Document, Node], bool], ...] = ()
    match outcome.purpose.role:
        case "bandwidth" | "latency":
            perftest.parse(output, apart)
            outcome.perftest = next(iter(apart.runs.perftests), None)
            if (run := outcome.perftest) and outcome.purpose.seconds > 0:
                run.rows = {size: _timed(row, outcome.purpose.seconds) for size, row in run.rows.items()}
            outcome.connected = next((quote for _, quote in output.matches(_CONNECTED)), None)
        case "pair" | "collective" if load.record.test == "hccl":
            _read_hccl(output, outcome, load.record, node)
        case "pair":
            nccl_tests.parse(output, apart)
            outcome.collective = max(apart.runs.collectives, key=lambda run: len(run.rows), default=None)
            if outcome.collective and outcome.collective.rows and not outcome.bus_bandwidth and outcome.succeeded:
                outcome.not_run = None if outcome.collective.wrong else tr("nccl-tests was built without MPI=1")
        case "collective":
            readers = (nccl_log.parse, nccl_tests.parse)
        case "train" | "command":
            train.read_ranks(output, load.ranks)
            outcome.exits, readers = train.read_exits(output), (nccl_log.parse,)
        case "dcgm":
            readers = (dcgm.parse,)
    for read in readers if not outcome.not_run else ():
        read(output, node)
    outcome.collective = outcome.collective or next(
        (run for run in node.runs.collectives if run.quote.source == output.source and run.rows), None
    )


def _read_hccl(output: Document, outcome: Outcome, record: Record, node: Node) -> None:
    per_host = record.ranks // max(1, len(record.hosts))
    command = next(iter(record.commands), "")
    runs = hccl_test.read_runs(output, command, per_host * max(1, len(outcome.purpose.hosts)))
    # Only the first rank of a job prints its start.
    if sum(run.largest is not None for run in runs) > 1:
        outcome.not_run = tr("each rank ran alone. Build hccl_test against the MPI that starts it")
    elif not outcome.not_run:
        outcome.collective = next((run for run in runs if run.rows or run.wrong), None)
        node.runs.hccl_tests += runs * (outcome.purpose.role == "collective")


def _worth_explaining(load: Load) -> Iterator[Outcome]:
    """The outputs whose errors are findings."""
    ran = [outcome for outcome in load.outcomes if not outcome.not_run]
    pairs = [outcome for outcome in ran if outcome.purpose.role == "pair"]
    if not any(pair.bus_bandwidth for pair in pairs):
        yield from pairs[:1]
    for outcome in ran:
        if outcome.purpose.role in ("bandwidth", "latency"):
            yield from [outcome] * bool(outcome.connected and not load.is_unroutable(outcome))
        elif outcome.purpose.role not in ("server", "pair"):
            yield outcome


LOAD = Parser("load-test", parse, (key_of("*", RECORD),))
