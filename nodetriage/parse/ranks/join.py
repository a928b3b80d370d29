"""Merges the ranks found on each node into one table, since a job's ranks belong to no single machine."""

from collections.abc import Sequence
from typing import Any

from msgspec import Struct

from nodetriage.base.language import tr
from nodetriage.base.text import one_line
from nodetriage.facts.document import Document
from nodetriage.facts.node import Node

_OF_RANKS = ("NCCL INFO", "NCCL WARN", "[rank", "Watchdog caught", "ast enqueued", "(local_rank: ")
_OF_A_JOB = (*_OF_RANKS, "srun: error", "process rank", "Traceback (most")
_LINES_OF_A_LARGE_JOB = 10_000


def without_repeats(files: Sequence[Document]) -> tuple[list[Document], list[Document]]:
    """Return the documents that the parsers must read, and the files that only repeat what other ranks printed."""
    logs = [file for file in files if any(mark in file.observation.text for mark in _OF_RANKS)]
    if sum(len(file.lines) for file in logs) < _LINES_OF_A_LARGE_JOB:
        return list(files), []
    from nodetriage.parse.ranks.logs.thin import thinned

    thin = dict(zip(map(id, logs), thinned(logs), strict=True))
    read = [thin.get(id(file), file) for file in files]
    return list(filter(None, read)), [file for file, left in zip(files, read, strict=True) if left is None]


def join_ranks(nodes: Sequence[Node], files: Sequence[Document]) -> None:
    """Build the job's table of ranks, and give the same table to every node."""
    table = nodes[0].runs.ranks
    for node in nodes[1:]:
        _merged(table, node.runs.ranks)
        node.runs.ranks = table
    if any(mark in file.observation.text for file in files for mark in _OF_RANKS):
        _read_logs(nodes[0], files)
        _count_nodes(nodes)
    if table.ras.readings:
        from nodetriage.parse.ranks.ras_join import join_ras

        join_ras(table)
    if table.plogs:
        from nodetriage.parse.ranks.plog_join import join_plogs

        join_plogs(table)
    if table.unplaced_stacks:
        from nodetriage.parse.ranks.py_spy import place_stacks

        place_stacks(nodes[0])


def _read_logs(node: Node, files: Sequence[Document]) -> None:
    from nodetriage.parse.ranks.logs.fill import fill_from_logs

    try:
        fill_from_logs(
            node.runs.ranks, [file for file in files if any(mark in file.observation.text for mark in _OF_A_JOB)]
        )
    except Exception as error:
        node.unreadable.append(
            one_line(tr("the logs of the job's ranks could not be read: {error}", error=repr(error)))
        )


def _count_nodes(nodes: Sequence[Node]) -> None:
    """Correct the node count of NCCL's log, which may have been read as a sample that shows only some hosts."""
    table = nodes[0].runs.ranks
    hosts = len({rank.host for rank in table.ranks.values() if rank.host})
    for log in (log for node in nodes for log in node.runs.nccl_logs):
        if log.nodes and log.ranks == table.size == len(table.ranks):
            log.nodes = max(log.nodes, hosts)


def _merged(known: Any, other: Any) -> Any:
    """Merge two values, keeping `known` and filling its gaps from `other`."""
    if isinstance(known, dict):
        for key, value in other.items():
            known[key] = _merged(known[key], value) if key in known else value
    elif isinstance(known, Struct) and type(other) is type(known) and not known.__struct_config__.frozen:
        for name in known.__struct_fields__:
            setattr(known, name, _merged(getattr(known, name), getattr(other, name)))
    elif known is None or known == []:
        return other
    return known
