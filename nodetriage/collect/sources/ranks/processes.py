"""Finds the one process of each rank of a job, among its launchers, wrappers and workers."""

import os
import threading
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct

from nodetriage.base.language import tr
from nodetriage.base.patterns import lazy
from nodetriage.base.process import Stat, is_reader, read_stat
from nodetriage.base.text import count, series
from nodetriage.capture.model import Status
from nodetriage.collect.job_query import POD_DIGITS, JobQuery
from nodetriage.collect.reader import Reader, SourceError
from nodetriage.parse.ranks.listing import LISTING, line

# The variables for the rank, the job's size, the local rank and the local size. An inner launcher's come first, since
# its ranks also inherit those of the outer one. Sources: the manuals of torchrun, Open MPI, MPICH, CANN and srun.
_SCHEMES = (
    ("RANK", "WORLD_SIZE", "LOCAL_RANK", "LOCAL_WORLD_SIZE"),
    ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_SIZE"),
    ("PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID", "MPI_LOCALNRANKS"),
    ("RANK_ID", "RANK_SIZE", "DEVICE_ID", ""),
    ("SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID", ""),
)
# Kubeflow gives the launcher a RANK, which is that of its node.
_LAUNCHERS = {
    "torchrun", "torch.distributed.run", "torch.distributed.launch", "deepspeed", "deepspeed.launcher.launch",
    "accelerate", "accelerate.commands.launch", "msrun", "mpirun", "mpiexec", "orted", "prted",
    "hydra_pmi_proxy", "srun",
}  # fmt: skip
_NEVER_A_RANK = {"sh", "bash", "dash", "zsh", "tee", "pause", "pt_data_worker"}
_POD = lazy(rf"pod[0-9a-f_-]+([0-9a-f]{{{POD_DIGITS}}})(?![0-9a-f])")
_STUCK_READ_SECONDS = 1.0


class Process(Struct, eq=False):
    folder: Path  # in /proc
    stat: Stat
    variables: dict[str, str]  # never recorded
    scheme: int
    number: int
    size: int
    local_rank: int | None
    local_size: int | None

    @property
    def pid(self) -> int:
        return int(self.folder.name)

    @property
    def job(self) -> str:
        """A label that is the same for all ranks of one job, on every host."""
        ids = self.variables.get("SLURM_JOB_ID", ""), self.variables.get("MASTER_PORT", "")
        slurm, port = (each if _number(each) is not None else None for each in ids)
        return ", ".join(filter(None, (slurm and f"Slurm job {slurm}", port and f"port {port}", f"{self.size} ranks")))

    def descriptors(self) -> list[str]:
        """Return the targets of the process's open files."""
        found = []
        for name in _names(self.folder / "fd"):
            try:
                found.append(os.readlink(self.folder / "fd" / name))
            except OSError:
                continue
        return found

    def listed(self) -> dict[str, object]:
        on_device = any(each.startswith(("/dev/nvidia", "/dev/davinci", "/dev/kfd")) for each in self.descriptors())
        return {
            "rank": self.number,
            "size": self.size,
            "local_rank": self.local_rank,
            "local_size": self.local_size,
            "pid": self.pid,
            "accelerator": "yes" if on_device else "no",
            "job": self.job,
        }


def _names(folder: Path) -> list[str]:
    try:
        return os.listdir(folder)
    except OSError:
        return []


def _number(text: str | None) -> int | None:
    return int(text) if text and text.isascii() and text.isdecimal() and len(text) < 11 else None


def _words(path: Path, stat: Stat) -> list[str]:
    """Read a /proc file that needs the process's memory lock, which a process stuck in a driver may hold for ever."""
    results: list[bytes | OSError] = []

    def read() -> None:
        try:
            results.append(path.read_bytes())
        except OSError as error:
            results.append(error)

    if stat.state == "D":
        (thread := threading.Thread(target=read, daemon=True)).start()
        thread.join(_STUCK_READ_SECONDS)
    else:
        read()
    result = results[0] if results else TimeoutError()
    if isinstance(result, OSError):
        raise result
    return result.decode(errors="replace").split("\0")


def _as_rank(folder: Path, stat: Stat, query: JobQuery) -> Process | None:
    if query.pods and not set(_POD.findall((folder / "cgroup").read_text(errors="replace"))) & set(query.pods):
        return None
    variables = {name: value for name, _, value in (each.partition("=") for each in _words(folder / "environ", stat))}
    wanted = {"SLURM_JOB_ID": query.slurm, "SLURM_STEP_ID": (query.step,), "MASTER_PORT": (query.port,)}
    if any(any(values) and variables.get(name) not in values for name, values in wanted.items()):
        return None
    for scheme, names in enumerate(_SCHEMES):
        number, size, local_rank, local_size = (_number(variables.get(name)) for name in names)
        if number is not None and size is not None and number < size:
            if _is_launcher(_words(folder / "cmdline", stat)):
                return None
            return Process(folder, stat, variables, scheme, number, size, local_rank, local_size)
    return None


def _is_launcher(argv: list[str]) -> bool:
    """Recognise a launcher by its program, or by the script or module that its interpreter runs."""
    program, *rest = [os.path.basename(word) for word in argv if not word.startswith("-")] or [""]
    return program in _LAUNCHERS or (program.startswith("python") and bool(_LAUNCHERS.intersection(rest[:1])))


def _candidates(reader: Reader, query: JobQuery, stats: dict[int, Stat], unread: Counter[str]) -> Iterator[Process]:
    ours = set(_line_of(os.getpid(), stats)) if str(reader.root) == "/" else set()
    for pid, stat in stats.items():
        folder = reader.path(f"/proc/{pid}")
        if stat.name in _NEVER_A_RANK or stat.state == "Z" or pid in ours or is_reader(folder):
            continue
        try:
            with reader.step(f"reading the environment of pid {pid}"):
                process = _as_rank(folder, stat, query)
        except PermissionError:
            unread["denied"] += stat.parent not in (0, 2)  # kernel threads are nobody's job
        except TimeoutError:
            unread["stuck"] += 1
        except OSError:
            continue  # it has ended
        else:
            yield from [process] if process else []


def _line_of(pid: int, stats: dict[int, Stat]) -> Iterator[int]:
    """A process, and then its ancestors."""
    seen = set()
    while pid in stats and pid not in seen:
        seen.add(pid)
        yield pid
        pid = stats[pid].parent


def _is_python(process: Process) -> bool:
    try:
        return os.path.basename(os.readlink(process.folder / "exe")).startswith("python")
    except OSError:
        return False


def _the_rank(alike: list[Process], stats: dict[int, Stat]) -> list[Process]:
    """Pick the rank from processes with its variables: wrappers are its ancestors and workers its children.

    More than one result means that it is ambiguous.
    """
    pythons = [each for each in alike if _is_python(each)]
    if not pythons:
        return [max(alike, key=lambda each: (len(_names(each.folder / "task")), each.stat.started))]
    pids = {each.pid for each in pythons}
    return [each for each in pythons if pids.isdisjoint(_line_of(each.stat.parent, stats))]


def find(reader: Reader, query: JobQuery) -> list[Process]:
    pids = [int(name) for name in reader.names("/proc") if name.isdecimal()]
    stats = {pid: stat for pid in pids if (stat := read_stat(reader.path(f"/proc/{pid}")))}
    unread: Counter[str] = Counter()
    with reader.batch():
        found = list(_candidates(reader, query, stats, unread))
    if unread["stuck"]:
        why = tr(
            "the environment of {processs} in state D could not be read",
            processs=count(unread["stuck"], "process", "processes"),
        )
        reader.append(LISTING, [line("unread", reason=why)])
    if not found and unread["denied"]:
        raise SourceError(
            tr("no rank is among this user's processes; run as the job's user, or as root"), Status.DENIED
        )
    # If an inner launcher has ranks, a process with only the outer launcher's variables is a helper.
    inner = {each.variables.get("SLURM_JOB_ID"): each.scheme for each in sorted(found, key=lambda each: -each.scheme)}
    found = [each for each in found if each.scheme == inner[each.variables.get("SLURM_JOB_ID")]]
    found = [each for each in found if each.local_rank is not None] or found
    jobs = sorted({each.job for each in found})
    if len(jobs) > 1 and not (len(query.slurm) > 1 and len({each.size for each in found}) == 1):
        raise SourceError(
            tr("several jobs run here ({jobs}); name one by its id, step or --master-port", jobs="; ".join(jobs[:4]))
        )
    by_number: dict[int, list[Process]] = {}
    for process in found:
        by_number.setdefault(process.number, []).append(process)
    chosen = {number: _the_rank(alike, stats) for number, alike in sorted(by_number.items())}
    if twice := [number for number, own in chosen.items() if len(own) > 1]:
        raise SourceError(
            tr("several processes are rank {twice}; name the job by its id, step or --master-port", twice=series(twice))
        )
    return [own[0] for own in chosen.values()]
