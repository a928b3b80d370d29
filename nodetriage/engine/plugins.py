"""Gathers the built-in plug-ins and the installed ones. Each kind of part is imported when it is first needed."""

import os
import sys
import threading
from collections import Counter
from functools import cache, cached_property
from typing import TYPE_CHECKING

from nodetriage.base.language import tr
from nodetriage.base.text import one_line
from nodetriage.capture.model import SOURCE_PREFIX, Capture, Status

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

    from nodetriage.api import Code, Fix, Parser, Plugin, Probe, Source

_GROUP = "nodetriage.plugins"
LOADING = "plugins"  # the source under which the supervisor reports a plug-in that it could not load
_ONE_AT_A_TIME = threading.Lock()
imported: list[str] = []  # the installed plug-ins whose import has begun in this process


class Registry:
    def __init__(self) -> None:
        self.problems: list[str] = []
        self.added_sources: list[Source] = []

    @cached_property
    def sources(self) -> "list[Source]":
        from nodetriage.collect.sources.builtin import SOURCES
        from nodetriage.fixes.engine import unfinished

        return [*SOURCES, unfinished.SOURCE]

    @cached_property
    def parsers(self) -> "list[Parser]":
        from nodetriage.engine import index

        return index.parsers()

    @cached_property
    def probes_to_run(self) -> "list[Probe]":
        """The same as `probes`, but each is imported only if it has something to judge, and lists no codes."""
        from nodetriage.engine import index

        return index.probes()

    @cached_property
    def probes(self) -> "list[Probe]":
        from nodetriage.fixes.engine import unfinished
        from nodetriage.probes.builtin import PROBES

        return [*PROBES, unfinished.PROBE]

    @cached_property
    def fixes(self) -> "list[Fix]":
        from nodetriage.fixes.builtin import FIXES
        from nodetriage.fixes.engine import unfinished

        return [*FIXES, unfinished.FIX]

    def fix_called(self, name: str | None) -> "Fix | None":
        """Find a fix by name. For a built-in fix, only that one is imported."""
        from nodetriage.engine import index

        return index.fix(name) or next((fix for fix in self.fixes if fix.id == name), None)

    @property
    def codes(self) -> "dict[str, Code]":
        from nodetriage.knowledge.catalogue import error_codes
        from nodetriage.probes.reported import as_code

        own = [code for probe in self.probes for code in probe.codes]
        return {code.name: code for code in (*own, *map(as_code, error_codes()), *own)}  # a plug-in's own wins

    def register(self, plugin: "Plugin") -> None:
        """Register all of a plug-in, or nothing if one of its names is taken."""
        probes = [*self.probes, *plugin.probes]
        names = Counter(
            [f"source {source.name}" for source in (*self.sources, *plugin.sources)]
            + [f"parser {parser.kind}" for parser in (*self.parsers, *plugin.parsers)]
            + [f"probe {probe.id}" for probe in probes]
            + [f"code {code.name}" for probe in probes for code in probe.codes]
            + [f"fix {fix.id}" for fix in (*self.fixes, *plugin.fixes)]
        )
        if taken := [name for name, times in names.items() if times > 1]:
            raise ValueError(tr("the {taken} exists already", taken=taken[0]))
        self.sources += plugin.sources
        self.added_sources += plugin.sources
        self.parsers += plugin.parsers
        self.probes += plugin.probes
        self.probes_to_run += plugin.probes
        self.fixes += plugin.fixes

    def add_installed(self, entry: "EntryPoint") -> None:
        from nodetriage.collect.launch import allow_fork
        from nodetriage.engine.plugin_calls import CALLS, IMPORT_SHARE, PluginError
        from nodetriage.engine.plugin_parts import guarded

        allow_fork(False)
        imported.append(entry.name)
        what = tr("the plug-in {name}", name=entry.name)
        try:
            self.register(
                guarded(CALLS.run(tr("the import of {what}", what=what), entry.load, IMPORT_SHARE), entry.name)
            )
        except PluginError as error:
            self.problems.append(str(error))
        except Exception as error:
            self.problems.append(one_line(tr("{what} did not load: {error}", what=what, error=repr(error))))

    def problems_with(self, capture: Capture) -> list[str]:
        """Return the plug-ins' problems, including failures of their sources, even those that no probe needs."""
        if not (self.problems or self.added_sources):
            return []
        from nodetriage.engine.plugin_parts import print_traceback

        problems = list(self.problems)
        for name in (LOADING, *(source.name for source in self.added_sources)):
            if (seen := capture.get(SOURCE_PREFIX + name)) and seen.status in (Status.FAILED, Status.TIMED_OUT):
                print_traceback(name, capture)
                problems += [seen.reason or name] * (name != LOADING or not self.problems)
        return problems


def installed() -> Registry:
    with _ONE_AT_A_TIME:
        return _load()


def _may_hold_a_plugin(place: str) -> bool:
    """A quick test that avoids importlib.metadata, which takes a tenth of a short run. Few nodes have a plug-in."""
    try:
        packages = (name for name in os.listdir(place) if name.lower().endswith("-info"))  # .dist-info, .egg-info
        return any(
            map(_names_the_group, filter(os.path.exists, (f"{place}/{name}/entry_points.txt" for name in packages)))
        )
    except OSError as error:
        return not isinstance(error, FileNotFoundError)  # a zip file may hold one


def _names_the_group(path: str) -> bool:
    with open(path, "rb") as file:
        return _GROUP.encode() in file.read()


@cache
def _load() -> Registry:
    registry = Registry()
    if any(_may_hold_a_plugin(place or ".") for place in sys.path):
        from importlib.metadata import entry_points

        for entry in sorted(entry_points(group=_GROUP), key=lambda entry: entry.name):
            registry.add_installed(entry)
    return registry
