"""Writes the indexes and the compiled tables: `python -m tests.index`, or `make generated`."""

import inspect
import sys
from functools import cache
from types import FunctionType, MethodType

import msgspec
import tomli
from msgspec import Struct

from nodetriage import knowledge
from nodetriage.capture.model import SOURCE_PREFIX, Capture
from nodetriage.collect.sources import presence
from nodetriage.diagnose.probe import Probe, Skipped
from nodetriage.engine import index
from nodetriage.facts.node import Node
from nodetriage.fixes.builtin import FIXES
from nodetriage.fixes.engine import attempts, unfinished
from nodetriage.fixes.engine.plan import Fix
from nodetriage.knowledge import catalogue
from nodetriage.parse.builtin import PARSERS
from nodetriage.parse.parser import Parser
from nodetriage.probes.builtin import PROBES
from tests.signs import signs_of

ALL_PARSERS = [*PARSERS, unfinished.PARSER, attempts.PARSER]
ALL_PROBES = [*PROBES, unfinished.PROBE]
# Each returns the facts that fit any of its arguments.
_SELECTIONS = ("capture.starting_with", "events_of", "counters_named", "pci_of")
# What a node's sources say where it has no such hardware.
_ABSENT = {
    "npu": presence.NO_NPU_SMI,
    "npu-ports": presence.NO_NPU_PORT,
    "kubernetes": presence.NO_KUBERNETES,
    "amd": presence.NO_INSTINCT,
}
_WHOLE = index.BLANK_NODES["a whole node"].capture.updated(
    index.absent(SOURCE_PREFIX + name, reason) for name, reason in _ABSENT.items()
)
_BLANK_NODES = index.BLANK_NODES | {"a whole node": Node(_WHOLE)}


class _Unforeseeable(Exception):
    """The probe used something in a way that the index cannot describe."""


def _refuse(*_):
    raise _Unforeseeable


class _Earlier:
    """Stands for the other probes' findings, which an idle probe may not read."""

    __iter__ = __len__ = __getitem__ = __bool__ = _refuse


class _Watched:
    """Stands for a part of a blank node, and notes what is read of it."""

    __eq__ = _refuse
    __hash__ = object.__hash__

    def __init__(self, fact, path, reads):
        self._fact, self._path, self._reads = fact, path, reads

    @property
    def __class__(self):
        return type(self._fact)

    def __bool__(self):
        kind = type(self._fact)
        return kind.__bool__(self) if hasattr(kind, "__bool__") else not hasattr(kind, "__len__") or _refuse()

    def __getattr__(self, name):
        kind = type(self._fact)
        if (kind, name) == (Capture, "get"):
            return lambda key: self._reads["keys"].append(key) or self._fact.get(key)
        if self._path + name in _SELECTIONS:
            return lambda *given: self._reads["selections"].setdefault(self._path + name, set()).update(given) or []
        if (kind, name) == (Node, "has_kind"):
            return lambda asked: self._reads["kinds"].append(asked) or self._fact.has_kind(asked)
        if (kind, name) == (Node, "gaps"):
            return lambda *sources: self._reads["sources"].extend(sources) or iter(())
        if name in kind.__struct_fields__:
            if isinstance(value := getattr(self._fact, name), Struct):
                return _Watched(value, f"{self._path}{name}.", self._reads)
            self._reads["facts"].append(self._path + name)
            return value
        if isinstance(member := getattr(kind, name), property):
            return member.fget(self)
        return MethodType(member, self) if isinstance(member, FunctionType) else _refuse()


def _answer(probe, node):
    return [*probe.check(node), *(probe.afterwards(node, _Earlier()) if probe.afterwards else ())]


def idle(probe, blank):
    reads = {"facts": [], "keys": [], "kinds": [], "selections": {}, "sources": []}
    try:
        answer = _answer(probe, _Watched(blank, "", reads))
    except (_Unforeseeable, TypeError):
        return None
    if not all(isinstance(each, Skipped) and not each.missed for each in answer):
        return None
    assert answer == _answer(probe, blank), probe.id
    keys = {key: (seen := blank.capture.get(key)) and seen.reason for key in sorted(reads.pop("keys"))}
    selections = {method: tuple(sorted(given)) for method, given in reads.pop("selections").items()}
    read = {kind: tuple(sorted(set(names))) for kind, names in reads.items()}
    # Python 3.10 makes a new empty tuple, which msgspec would not leave out as the default.
    return index.Idle(**read, keys=keys, selections=selections, skipped=tuple(each.reason for each in answer) or ())


def _idle_on_each(probe):
    found = {name: answer for name, blank in _BLANK_NODES.items() if (answer := idle(probe, blank))}
    if "files" in found and "kernel-log" not in found["files"].kinds:
        del found["a quiet kernel log"]  # it would say the same
    return found


@cache
def _places():
    """Where each part has a name. The module that defines a name goes before those that import or list it."""
    found = [
        (
            f"\n{name} = " not in inspect.getsource(module),
            module_name.endswith(".builtin"),
            module_name,
            name,
            place,
            part,
        )
        for module_name, module in sys.modules.copy().items()
        if module_name.startswith("nodetriage.")
        for name, value in vars(module).items()
        for place, part in (enumerate(value) if isinstance(value, tuple) else [(None, value)])
        if isinstance(part, Parser | Probe | Fix)
    ]
    found.sort(key=lambda each: (*each[:2], each[4] is not None, *each[2:4]), reverse=True)
    return {id(each[-1]): each[2:5] for each in found}


def text():
    parsers = [
        index.ParserEntry(
            *_places()[id(each)],
            each.kind,
            each.keys,
            each.marker,
            each.title,
            each.words,
            each.keeps,
            *signs_of(each.marker),
        )
        for each in ALL_PARSERS
    ]
    probes = [
        index.ProbeEntry(
            *_places()[id(each)],
            each.id,
            each.title,
            each.needs,
            each.compares_nodes,
            bool(each.afterwards),
            _idle_on_each(each),
        )
        for each in ALL_PROBES
    ]
    fixes = [index.FixEntry(*_places()[id(each)], each.id) for each in (*FIXES, unfinished.FIX)]
    return msgspec.json.Encoder().encode_lines([*parsers, *probes, *fixes]).decode()


def message_text():
    return msgspec.json.Encoder().encode_lines(catalogue.listings()).decode()


def tables_text():
    paths = sorted(knowledge.COMPILED.parent.glob("*.toml"))
    lines = [each for path in paths for each in (path.name, tomli.loads(path.read_text(encoding="utf-8")))]
    return msgspec.json.Encoder().encode_lines(lines).decode()


def write():
    knowledge.COMPILED.write_text(tables_text(), encoding="utf-8")
    knowledge._tables.cache_clear()
    catalogue.INDEX.write_text(message_text(), encoding="utf-8")
    index.PATH.write_text(text(), encoding="utf-8")


if __name__ == "__main__":
    write()
