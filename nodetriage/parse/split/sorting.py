"""Sorts the inputs into machines, by host name or because two outputs cannot be from the same machine."""

import re
from collections.abc import Sequence

from nodetriage.capture.model import Capture, Origin
from nodetriage.facts.node import Node
from nodetriage.parse.join import read_documents
from nodetriage.parse.parser import Parser
from nodetriage.parse.split.machine import Machine, without_a_node
from nodetriage.parse.split.marks import Marks, differ, identity_of, is_about_a_machine, settings_of, share
from nodetriage.parse.split.passages import Passage

# Output that covers a whole machine: two folders that each hold it under one name are two machines.
_OF_A_WHOLE_MACHINE = {
    "kernel-log", "nvidia-smi", "nvidia-smi-error", "nvidia-smi-topo-p2p", "nvidia-smi-topo-matrix", "npu-smi-info",
    "npu-smi-error", "ibdev2netdev", "show-gids", "lsmod", "bonding",
    "systemctl-status", "nvidia-driver-version", "nvidia-smi-query-csv",
}  # fmt: skip
_ALONE = Capture(Origin("files"))


def sort_into(
    cut: list[Passage], machines: list[Machine], capture: Capture, parsers: Sequence[Parser]
) -> list[Passage]:
    """Add passages to `machines`, and return those that are about no machine, such as a job's settings and its log."""
    hosts = {host.lower() for host in (*(each.host for each in cut), *(each.host for each in machines)) if host}
    if len(hosts) == 1 and len(machines) < 2 and all(passage.host for passage in cut):
        return cut
    shared, unnamed, marked, whole = [], [], {}, []
    for passage in cut:
        alone = read_documents(Node(_ALONE), [passage.document.part(passage.lines)], parsers)
        if is_about_a_machine(alone):
            marked[passage] = dict(identity_of(alone)), dict(settings_of(alone))
            whole += [passage] * any(_OF_A_WHOLE_MACHINE.intersection(kinds) for kinds in alone.kinds.values())
        else:
            shared.append(passage)
    guessed = _name_by_folder(list(marked), whole)
    for passage, marks in marked.items():
        if not passage.host:
            unnamed.append((passage, marks))
        elif machine := next((each for each in machines if (each.host or "").lower() == passage.host.lower()), None):
            _add(machine, passage, *marks)
        else:
            machines.append(machine := Machine(passage.host, without_a_node(capture)))
            _add(machine, passage, *marks)
    _join_namesakes(machines, guessed)
    # Place passages with identifiers first, so that the others have all the machines to choose from.
    for passage, marks in sorted(unnamed, key=lambda pair: not any(pair[1])):
        fitting = [each for each in machines if _may_be(each, *marks)]
        # With several hosts, output with no name is assigned to one only if there is evidence for it.
        if sum(bool(each.host) for each in machines) > 1:
            fitting = [each for each in fitting if not each.host or _kinship(each, passage, marks[0])[0]]
        machine = max(reversed(fitting), key=lambda each: _kinship(each, passage, marks[0]), default=None)
        if machine is None:
            machines.append(machine := Machine(None, without_a_node(capture)))
        _add(machine, passage, *marks)
    return shared


def _name_by_folder(cut: list[Passage], whole: list[Passage]) -> set[str]:
    """Treat each folder as a host, as in node1/dmesg and node2/dmesg, named by its files or else after the folder.

    Return the names that come only from a folder.
    """
    holders: dict[tuple[tuple[str, ...], tuple[str, ...]], set[tuple[str, ...]]] = {}
    for parts in {tuple(passage.document.source.split("/")) for passage in whole}:
        for depth in range(1, len(parts)):
            holders.setdefault((parts[: depth - 1], parts[depth:]), set()).add(parts[:depth])
    folders = {folder for each in holders.values() if len(each) > 1 for folder in each}
    inside: dict[tuple[str, ...], list[Passage]] = {}
    for passage in cut if folders else ():
        parts = tuple(passage.document.source.split("/"))
        if own := next((parts[:depth] for depth in range(len(parts), 0, -1) if parts[:depth] in folders), None):
            inside.setdefault(own, []).append(passage)
    unique = len({folder[-1] for folder in inside}) == len(inside)
    names = {folder: folder[-1] if unique else "/".join(folder) for folder in inside}
    named = {passage.host for passage in cut}
    for folder, held in inside.items():
        hosts = {passage.host for passage in held if passage.host} or {names[folder]}
        for passage in held if len(hosts) == 1 else ():
            passage.host = min(hosts)
    return {name for name in names.values() if name not in named}


def _add(machine: Machine, passage: Passage, identity: Marks, settings: Marks) -> None:
    machine.passages.append(passage)
    machine.identity, machine.settings = identity | machine.identity, settings | machine.settings


def _join_namesakes(machines: list[Machine], guessed: set[str]) -> None:
    """Merge a container, or a launcher's task, into the host that it runs on."""
    for machine in list(machines):
        stands_in = re.fullmatch(r"[0-9a-f]{12}|task \d+", machine.host or "")
        others = [
            each for each in machines if each is not machine and _may_be(each, machine.identity, machine.settings)
        ]
        serials = {key: value for key, value in machine.identity.items() if key[0].endswith(("uid", "uuid at"))}
        if machine.host in guessed and not serials:  # the folders may be before/ and after/
            serials = machine.identity
        same = [each for each in others if share(each.identity, serials) and not differ(each.identity, serials)]
        if not machine.capture.origin.whole_node and (
            hosts := same or (others if stands_in and len(machines) == 2 else [])
        ):
            hosts[0].passages += machine.passages
            hosts[0].identity = machine.identity | hosts[0].identity
            hosts[0].host = hosts[0].host if stands_in or machine.host in guessed or not same else machine.host
            machines.remove(machine)


def _may_be(machine: Machine, identity: Marks, settings: Marks) -> bool:
    """Whether output may be from this machine. Different settings rule that out, unless an identifier matches."""
    if share(machine.identity, identity):
        return True
    return not (differ(machine.identity, identity) or differ(machine.settings, settings))


def _words(path: str) -> set[str]:
    return {*re.split(r"[/_. ]+", path), path.rpartition("/")[0] + "/"}


def _kinship(machine: Machine, passage: Passage, identity: Marks) -> tuple[bool, int]:
    """Return whether evidence ties the passage to this machine, and how alike the paths are, as a/ibstat, a/dmesg."""
    words = _words(passage.document.source)
    alike = max((len(words & _words(each.document.source)) for each in machine.passages), default=0)
    return share(machine.identity, identity) or machine.host in words, alike
