"""Host names: from node sets and files, and folded back into node sets. A name is only ever text."""

import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from ClusterShell.NodeSet import RESOLVER_NOGROUP, NodeSet, NodeSetException
from ClusterShell.NodeUtils import GroupResolverError, GroupSourceError

from nodetriage.base.errors import UsageError
from nodetriage.base.language import tr
from nodetriage.base.patterns import lazy
from nodetriage.base.text import natural_order, printable
from nodetriage.inputs.settings_files import read_settings

MAX_HOSTS = 100_000
# A host name becomes an argument of ssh and a file's name, so it must not start with a dash or a dot.
_HOST = lazy(r"\w[\w.:@-]{0,240}", re.ASCII)
# A group's name reaches the shell command that groups.conf gives for it.
_NODE_SET = lazy(r"[\w.:@,!&^*?/\[\]-]+", re.ASCII)
_MAX_ROWS_FOLDED = 64


def is_host(name: str) -> bool:
    return _HOST.fullmatch(name) is not None


def expand(pattern: str, where: str, groups: bool = True) -> list[str]:
    """Expand a node set. A plain list keeps its order."""
    if not _NODE_SET.fullmatch(pattern):
        raise UsageError(tr("{where}: {pattern} is not a host name or a node set", where=where, pattern=repr(pattern)))
    brackets = " ".join(re.findall(r"\[[^\[\]]*", pattern))
    if any(int(b[:20]) - int(a[:20]) > MAX_HOSTS for a, b in re.findall(r"(\d+)-(\d+)", brackets)):
        raise UsageError(
            tr(
                "{where}: {pattern} exceeds the limit of {max_hosts:,} hosts",
                where=where,
                pattern=pattern,
                max_hosts=MAX_HOSTS,
            )
        )
    parts = [pattern] if re.search(r"[!&^]", pattern) else re.findall(r"(?:[^,\[]|\[[^\]]*\]?)+", pattern)
    try:
        sets = [NodeSet(part, resolver=None if groups else RESOLVER_NOGROUP) for part in parts]
    except (NodeSetException, GroupResolverError, GroupSourceError, ValueError) as error:
        raise UsageError(
            tr(
                "{where}: {pattern} is not a node set or a group that ClusterShell knows ({error})",
                where=where,
                pattern=pattern,
                error=error,
            )
        ) from error
    if sum(map(len, sets)) > MAX_HOSTS:
        raise UsageError(
            tr(
                "{where}: {pattern} exceeds the limit of {max_hosts:,} hosts",
                where=where,
                pattern=pattern,
                max_hosts=MAX_HOSTS,
            )
        )
    names = [str(name) for each in sets for name in each]
    if odd := [name for name in names if not is_host(name)]:
        raise UsageError(tr("{where}: {odd} is not a host name", where=where, odd=repr(odd[0])))
    return names


def lines_of(path: Path) -> Iterator[tuple[str, str]]:
    """Yield each line's place in the file, and its text without its comment."""
    for number, line in enumerate(read_settings(path, str(path), megabytes=16).splitlines(), 1):
        if kept := printable(line).partition("#")[0].strip():
            yield tr("{path}, line {number}", path=path, number=number), kept


def chosen(patterns: Sequence[str], files: Sequence[Path], excluded: Sequence[str] = ()) -> list[str]:
    """Return the chosen hosts. A file may be a host file of Open MPI (`node1 slots=8`) or of MPICH (`node1:8`)."""
    names = [name for pattern in patterns for word in pattern.split() for name in expand(word, "-w")]
    for where, line in (each for path in files for each in lines_of(path)):
        for word in re.sub(r"\s[\w-]+\s*=.*", "", line).split():
            names += expand(re.sub(r"^([^:@]+):\d+$", r"\1", word), where)
    left_out = {name for pattern in excluded for word in pattern.split() for name in expand(word, "-x")}
    if not (kept := [name for name in dict.fromkeys(names) if name not in left_out]):
        raise UsageError(tr("no host is named; give some with -w 'node[01-64]' or -f FILE"))
    return kept


def folded(names: Iterable[str]) -> str:
    """Fold names into a node set. A recorded name that looks like a pattern or a group is quoted, never expanded."""
    shapes: dict[tuple[str, ...], list[list[str]]] = {}
    others = []
    for name in sorted(names, key=natural_order):
        parts = re.split(r"(\d+)", name)
        if is_host(name) and all(len(number) < 10 for number in parts[1::2]):
            shapes.setdefault(tuple(parts[::2]), []).append(parts)
        else:
            others.append(shlex.quote(name))
    return ",".join([*(_folded_alike(shapes[shape]) for shape in sorted(shapes)), *others])


def _folded_alike(names: list[list[str]]) -> str:
    """Fold along the number that varies most. ClusterShell would take seconds to fold scattered addresses along all."""
    if len(names[0]) == 1:
        return names[0][0]
    axis = max(reversed(range(1, len(names[0]), 2)), key=lambda at: len({parts[at] for parts in names}))
    rows: dict[tuple[str, str], list[str]] = {}
    for parts in names:
        rows.setdefault(("".join(parts[:axis]), "".join(parts[axis + 1 :])), []).append(parts[axis])
    sets = [NodeSet(f"{a}[{','.join(numbers)}]{b}", resolver=RESOLVER_NOGROUP) for (a, b), numbers in rows.items()]
    return str(NodeSet.fromlist(sets)) if len(sets) <= _MAX_ROWS_FOLDED else ",".join(map(str, sets))
