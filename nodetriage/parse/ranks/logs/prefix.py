"""Reads a line's prefixes to find who wrote it."""

from typing import NamedTuple

from nodetriage.base.patterns import lazy

_MAX_PREFIXES, _REACH = 6, 200
# torchrun's --tee counts local ranks, and under `--role rank` it looks like PyTorch's own prefix, which has the rank
# in the job. Only PyTorch's is followed by a space or by a log level.
_OF_PYTORCH = r"(?= |$|\[[IWEF]\d{0,4} |[IWEF]\d{4} )"
_RANK = lazy(rf"\[rank(\d{{1,7}})\]:{_OF_PYTORCH}")
_LAUNCHER = lazy(
    r"\s*(?:(?P<task>\d{1,7}):(?: |$)"  # srun --label
    r"|\[(?:[\w.-]+@)?\d+,(?P<mpi>\d{1,7})\] ?<std(?:out|err)>: ?"
    r"|\[(?P<mpich>\d{1,7})\](?: |$)"
    r"|\((?:[\w.:<>-]+ ){0,4}?(?P<actor>pid=\d+(?:, ip=(?P<ip>[0-9a-f.:]+))?)\) ?"  # Ray and vLLM
    r"|\[pod/(?P<pod>[\w.-]+)/[\w.-]+\] ?"
    r"|\[from (?P<origin>[\w.-]+)\] ?|(?P<service>[a-z][\w.-]*) +\| "  # an export, and Compose
    r"|\[\d{4}-\d\d-\d\dT[\d:]{8}(?:\.\d{3}Z|\.\d{6}Z?|Z)\] ?|\d\d:\d\d:\d\d  ?"  # and Jenkins
    r"|(?P<host>[A-Za-z][\w.-]{0,62}\d): "  # pdsh, as DeepSpeed uses it
    rf"|\[(?:default|rank(?!\d+\]:{_OF_PYTORCH}))(?P<tee>\d{{1,3}})\]:"
    r"|\d{4}-\d\d-\d\dT[\d:]{8}\.\d+(?:Z|[+-][\d:]{5})(?: std(?:out|err) [FP])? )"
)


class Prefix(NamedTuple):
    label: str  # the same for all lines of one task, pod or actor
    task: int | None  # the launcher's number, which is the rank only if each task is one process
    place: str | None  # a pod, a host or an address
    rank: int | None
    text: str


def read_prefix(line: str) -> Prefix:
    label, task, place, at = "", None, None, 0
    for _ in range(_MAX_PREFIXES):
        if not (found := _LAUNCHER.match(line, at)):
            break
        at = found.end()
        if found.lastgroup:
            label += f"{found.lastgroup} {found[found.lastgroup]} "
            task = int(found[found.lastgroup]) if found.lastgroup in ("task", "mpi", "mpich") else None
            place = place or found["pod"] or found["host"] or found["ip"] or found["origin"]
    if "[rank" in line and (ranks := list(_RANK.finditer(line, at, at + _REACH))):
        return Prefix(label, task, place, int(ranks[-1][1]), line[ranks[-1].end() :])
    return Prefix(label, task, place, None, line[at:])
