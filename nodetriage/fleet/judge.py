"""Finds the nodes among the inputs, judges them on several cores, and names them."""

import gc
import multiprocessing
import os
import re
import signal
import threading
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path

from msgspec import structs

from nodetriage.base.errors import UsageError
from nodetriage.base.language import tr, translatable
from nodetriage.base.retold import retold
from nodetriage.base.text import natural_order, one_line
from nodetriage.capture.model import FIXTURE_PREFIX, Capture
from nodetriage.capture.recording import is_recording_folder
from nodetriage.engine.workbench import examine
from nodetriage.fixtures import fixture
from nodetriage.fleet.member import Member, summarise, unread
from nodetriage.inputs.load import load_inputs
from nodetriage.knowledge.profile import Profile

Progress = Callable[[str, int, int], None]  # the activity, how many are done, and the total
SECONDS_BESIDES_READING = 50  # the time that a host gets to log in, start, and send its recording
_MAX_WORKERS = 8  # each takes about 50 MB, and a login node is shared
_NODES_A_WORKER = 8  # fewer nodes are judged faster than a worker starts
_profile = Profile()  # set in each worker


def sources_in(inputs: Sequence[str]) -> list[str]:
    """Expand the inputs. In a folder, each file or folder is one node, unless the folder is itself a recording."""
    sources: list[str] = []
    for name in inputs:
        if name.startswith(FIXTURE_PREFIX):
            fixture(name.removeprefix(FIXTURE_PREFIX))
        elif not os.path.exists(name):
            raise UsageError(tr("{name}: there is no such file or folder", name=name))
        elif os.path.isdir(name) and not is_recording_folder(Path(name)):
            sources += _entries(name)
            continue
        elif not (os.path.isfile(name) or os.path.isdir(name)):
            raise UsageError(tr("{name} is neither a file nor a folder; save it first", name=name))
        sources.append(name)
    first_named: dict[str, str] = {}
    for source in sources:
        first_named.setdefault(os.path.abspath(source), source)
    return list(first_named.values())


def _entries(folder: str) -> list[str]:
    try:
        names = sorted((name for name in os.listdir(folder) if not name.startswith(".")), key=natural_order)
    except OSError as error:
        raise UsageError(f"{folder}: {error.strerror}") from error
    paths = [os.path.join(folder, name) for name in names]
    # Not a pipe, which could block for ever. A broken link is a node that cannot be read.
    if kept := [path for path in paths if os.path.isfile(path) or os.path.isdir(path) or not os.path.exists(path)]:
        return kept
    raise UsageError(tr("{folder} holds no recording", folder=folder))


def captures_in(source: str) -> list[Capture]:
    capture = load_inputs([source])
    return [structs.replace(capture, others=()), *capture.others]


def file_name(source: str) -> str:
    name = os.path.basename(os.path.abspath(source.removeprefix(FIXTURE_PREFIX)))
    return one_line(re.sub(r"(?<=.)(\.(zip|tar|tgz|gz|xz|bz2|zst|txt|log|out))+$", "", name), 253)


def _judge(source: str, profile: Profile | None = None) -> list[Member]:
    try:
        return _members_in(source, profile or _profile)
    except UsageError as error:
        reason = retold(str(error).removeprefix(f"{source}: "))
    except Exception as error:  # one odd node must not cost the report on all others
        reason = tr("this is a bug in nodetriage: {error}", error=repr(error))
    return [unread(file_name(source), source, reason)]


def _members_in(source: str, profile: Profile) -> list[Member]:
    captures, members = captures_in(source), []
    for part, capture in enumerate(captures):
        name = file_name(capture.containers[0] if len(captures) > 1 and capture.containers else source)
        members.append(summarise(examine(capture, profile=profile), name, source, part))
    return members


def _start_worker(profile: Profile) -> None:
    global _profile
    _profile = profile
    gc.freeze()  # the knowledge files need no garbage collection, and their pages stay shared with the parent
    gc.set_threshold(50_000)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent handles it
    signal.signal(signal.SIGTERM, signal.SIG_DFL)

    def end_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=end_with_parent, daemon=True).start()


def _judge_all(sources: Sequence[str], profile: Profile) -> Iterator[list[Member]]:
    """Judge in forked workers: a one-file executable has no Python to start, and forks inherit what is loaded."""
    yield from (_judge(source, profile) for source in sources[:1])
    rest = sources[1:]
    workers = min(len(os.sched_getaffinity(0)), _MAX_WORKERS, len(rest) // _NODES_A_WORKER)
    if threading.current_thread() is not threading.main_thread():
        workers = 1  # as in the TUI: a fork would inherit locks that other threads hold
    try:
        context = multiprocessing.get_context("fork")
        pool = ProcessPoolExecutor(workers, context, _start_worker, (profile,)) if workers > 1 else None
    except (OSError, NotImplementedError):  # no /dev/shm for its locks
        pool = None
    if pool is None:
        yield from (_judge(source, profile) for source in rest)
        return
    try:
        yield from pool.map(_judge, rest, chunksize=4)
    except BrokenProcessPool as error:
        raise UsageError(tr("a process that judges the nodes was killed, probably for lack of memory")) from error
    finally:
        pool.shutdown(cancel_futures=True)


def judge(sources: Sequence[str], profile: Profile, progress: Progress | None = None) -> list[Member]:
    """Return the members in the order of `sources`, named after their files."""
    members: list[Member] = []
    for done, found in enumerate(_judge_all(sources, profile), 1):
        members += found
        if progress:
            progress(translatable("Judged"), done, len(sources))
    return members


def named_by_host(members: Sequence[Member]) -> list[Member]:
    """Name members by host. If host names repeat, use the file's name, and if those repeat too, its path."""
    hosts = Counter(member.host for member in members)
    names = [member.host if member.host and hosts[member.host] == 1 else member.name for member in members]
    times = Counter(names)
    return [
        structs.replace(
            each, name=name if times[name] == 1 else one_line(each.source + f"#{each.part}" * bool(each.part))
        )
        for each, name in zip(members, names, strict=True)
    ]
