"""Turns a Capture into one Node for each machine in it."""

from collections.abc import Sequence

from nodetriage.base.language import tr
from nodetriage.base.text import one_line, series
from nodetriage.capture.model import INPUT_PREFIX, SOURCE_PREFIX, Capture
from nodetriage.facts.document import Document
from nodetriage.facts.node import Node
from nodetriage.knowledge.profile import Profile
from nodetriage.parse.join import read_documents
from nodetriage.parse.parser import Parser
from nodetriage.parse.ranks.join import join_ranks, without_repeats
from nodetriage.parse.split.machine import Machine, without_a_node
from nodetriage.parse.split.passages import Passage, passages, unanswered

# Above this size, the job's lines are judged once by themselves, rather than again with each machine.
_MAX_SHARED_LINES = 200_000


def build_nodes(capture: Capture, parsers: Sequence[Parser], profile: Profile) -> list[Node]:
    recordings = [capture, *capture.others]
    files = [Document.of(seen) for each in recordings for seen in each if seen.key.startswith(INPUT_PREFIX)]
    read, repeated = without_repeats(files)
    cut = [passage for document in read for passage in passages(document)]
    machines = [Machine(_host_of(each), each) for each in recordings if each.origin.whole_node]
    shared = cut
    if len(cut) + len(machines) > 1:
        from nodetriage.parse.split.sorting import sort_into

        shared = sort_into(cut, machines, capture, parsers)
    if not machines or (
        len(machines) > 1 and len(machines) * sum(len(each.lines) for each in shared) > _MAX_SHARED_LINES
    ):
        machines.append(Machine(None, without_a_node(capture), shared))
        shared = []
    nodes = []
    names = _without_common_folder([_name(machine, machines) if len(machines) > 1 else None for machine in machines])
    for machine, name in zip(machines, names, strict=True):
        own = [Document.of(seen) for seen in machine.capture if not seen.key.startswith((INPUT_PREFIX, SOURCE_PREFIX))]
        node = Node(machine.capture, profile, name=name)
        nodes.append(read_documents(node, [*own, *_documents([*machine.passages, *shared], read)], parsers))
    with_chips = sum(bool(node.npus or node.partitions) for node in nodes)
    for machine, node in zip(machines, nodes, strict=True):
        prompts = {passage.host for passage in machine.passages}
        node.kubernetes.host = machine.host or (prompts.pop() if len(prompts) == 1 else None)
        node.kubernetes.has_other_hosts = with_chips > 1
    for document in repeated:
        nodes[0].documents[document.source] = document
        nodes[0].kinds[document.observation.key] = [
            "nccl-log" if "NCCL INFO" in document.observation.text else "job-messages"
        ]
    for document in read:
        if hosts := unanswered(document):
            nodes[0].unreadable.append(
                one_line(
                    tr(
                        "the command in {source} did not finish on {hosts}",
                        source=document.source,
                        hosts=series(hosts, 8),
                    )
                )
            )
    join_ranks(nodes, files)
    nodes[0].peers = nodes[1:]
    return nodes


def _host_of(recording: Capture) -> str | None:
    named = recording.get("/proc/sys/kernel/hostname")
    return (named and named.text.strip().partition(".")[0]) or None


def _name(machine: Machine, machines: list[Machine]) -> str | None:
    """Name a machine by its host or, if that is unknown or not unique, by the place of its first output."""
    if machine.host and sum(other.host == machine.host for other in machines) == 1:
        return machine.host
    if machine.capture.origin.whole_node:
        return "".join(machine.capture.containers[:1]) or machine.host
    if not machine.passages or (machine is machines[-1] and not (machine.identity or machine.settings or machine.host)):
        return None
    first = machine.passages[0]
    alone = all(
        each.document is not first.document for other in machines if other is not machine for each in other.passages
    )
    return first.document.source + ("" if alone else f":{first.document.line_number(min(first.lines))}")


def _without_common_folder(names: list[str | None]) -> list[str | None]:
    folders = {name.rpartition("/")[0] for name in names if name}
    return [name and name.rpartition("/")[2] for name in names] if len(folders) == 1 else names


def _documents(cut: list[Passage], order: list[Document]) -> list[Document]:
    lines: dict[int, dict[int, str]] = {}
    hosts: dict[int, dict[int, str | None]] = {}
    for passage in cut:
        lines.setdefault(id(passage.document), {}).update(passage.lines)
        hosts.setdefault(id(passage.document), {}).update(dict.fromkeys(passage.lines, passage.host))
    return [each.part(lines[id(each)], hosts[id(each)]) for each in order if id(each) in lines]
