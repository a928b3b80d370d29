"""Each rank's first error, and whether it failed by itself or only noticed that another had."""

from collections.abc import Sequence

from nodetriage.facts.document import Quote
from nodetriage.facts.log_time import WallTime, job_time, on_one_clock
from nodetriage.facts.node import fill
from nodetriage.facts.ranks import Failure, Rank
from nodetriage.facts.sections import RankTable
from nodetriage.parse.ranks.logs.errors import Error
from nodetriage.parse.ranks.logs.exits import Exit
from nodetriage.parse.ranks.logs.identity import Identities
from nodetriage.parse.ranks.logs.scan import Log, Said
from nodetriage.parse.ranks.logs.watchdog import Progress

# Not SIGTERM, with which launchers end the others, nor SIGABRT, with which the watchdog ends a rank that waited.
_CRASHES = {-4: "SIGILL", -7: "SIGBUS", -8: "SIGFPE", -9: "SIGKILL", -11: "SIGSEGV"}
_ECHO = Error("echo", "nccl-timeout")


def fill_failures(table: RankTable, logs: Sequence[Log], who: Identities) -> None:
    by_rank: dict[int, list[tuple[Log, Said]]] = {}
    last_step: dict[Log, int] = {}
    has_nameless_echo = False
    for log in logs:
        for said in log.said:
            error = _as_error(said)
            if error and error.sort == "step":
                last_step[log] = said.index
            elif error and (number := who.rank_of(log, said.writer)) is not None:
                by_rank.setdefault(number, []).append((log, said))
            elif error:
                has_nameless_echo |= error.sort == "echo"
    exits = {each.rank: (log, each) for log in logs for each in log.exits if _is_of_a_rank(each, table, logs, who)}
    times: dict[Failure, WallTime] = {}
    for number, rank in table.ranks.items():
        log_and_exit = exits.get(number)
        has_ended = bool(log_and_exit and log_and_exit[1].is_first)
        rank.failure = _first(by_rank.get(number, []), last_step, has_ended)
        time = rank.failure and job_time(rank.failure.quote.text)
        if log_and_exit:
            log, ended = log_and_exit
            rank.exit_code = ended.code
            if has_ended and not rank.failure:
                rank.failure = _from_exit(ended, log.document.quote(ended.index), has_nameless_echo)
            time = time or (ended.time if rank.failure and rank.failure.is_own else None)
        if rank.failure:
            fill(rank, first_error=rank.failure.quote)
            times |= {rank.failure: time} if time else {}
    for failure, seconds in zip(times, on_one_clock(list(times.values())), strict=True):
        failure.time = seconds


def _as_error(said: Said) -> Error | None:
    if isinstance(said.what, Progress):
        return None if said.what.failed is None else _ECHO
    return said.what if isinstance(said.what, Error) else _ECHO


def _is_of_a_rank(ended: Exit, table: RankTable, logs: Sequence[Log], who: Identities) -> bool:
    """Whether this exit is a rank's rather than a task's.

    Task 0 is on rank 0's host even if each task is a torchrun.
    """
    rank: Rank | None = None if ended.rank is None else table.ranks.get(ended.rank)
    if not (rank and ended.is_a_task):
        return bool(rank)
    tasks = (who.ranks_in(log, each) for log in logs for each in log.streams.values() if each.task == 0)
    return rank.host == (ended.host or "").partition(".")[0] and (rank.number > 0 or next(tasks, None) == {0})


def _first(said: list[tuple[Log, Said]], last_step: dict[Log, int], has_ended: bool) -> Failure | None:
    errors = [(error, log, each) for log, each in said if (error := _as_error(each))]
    tracebacks = [each for error, _, each in errors if error.sort == "traceback"]
    # PyTorch puts the rank before a traceback only if nothing caught the exception.
    has_ended = has_ended or any(isinstance(each.writer, int) for each in tracebacks)
    echo = next((at for at, (error, _, _) in enumerate(errors) if error.sort == "echo"), len(errors))
    own = [each for each in errors if each[0].sort == "hardware"]
    if has_ended or echo == len(errors):
        sorts = ("own", "exception") if has_ended or tracebacks else ("own",)
        before = [each for each in errors[:echo] if each[0].sort in sorts]
        stood = [each for each in before if each[2].index > last_step.get(each[1], -1)]
        # Python flushes its buffered steps as it ends, so they can follow the error that ended it.
        stood = stood or (before[-1:] if has_ended and echo == len(errors) else [])
        own += sorted(stood, key=lambda each: not each[0].code)
    for error, log, each in [*own, *errors[echo : echo + 1]][:1]:
        quote = log.document.quote(each.index)
        return Failure(quote, is_own=bool(own), is_hardware=error.sort == "hardware", code=error.code)
    return None


def _from_exit(ended: Exit, quote: Quote, has_nameless_echo: bool) -> Failure | None:
    """Infer a failure from an exit code.

    A rank that only lost a peer also exits with 1, and its line may lack a prefix.
    """
    if signal := _CRASHES.get(ended.code or 0):
        code = "job-rank-crashed" if signal == "SIGKILL" else "job-process-crashed"
        return Failure(quote, is_own=True, code=code, signal=signal)
    return Failure(quote, is_own=True) if (ended.code or 0) > 0 and not has_nameless_echo else None
