"""Wraps each part of a plug-in, so that one that exits, raises or hangs gives an unknown result."""

import threading
import traceback
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

from msgspec import structs

from nodetriage.api import Document, Fix, Node, Observation, Parser, Plan, Plugin, Probe, Reader, Source, SourceError
from nodetriage.base.errors import MalformedError
from nodetriage.base.language import tr
from nodetriage.base.text import printable
from nodetriage.capture.model import Capture
from nodetriage.diagnose.probe import Result, Unreadable
from nodetriage.engine.plugin_calls import CALLS, PluginError, debug, failure, is_debugging, stack_of
from nodetriage.fixes.engine.plan import Condition

_TRACEBACK_OF = "traceback of "  # a source has no standard error, so it sends its traceback as an observation
_BEFORE_THE_END = 0.2


def guarded(plugin: Plugin, name: str) -> Plugin:
    of = tr("of the plug-in {name}", name=name)
    return Plugin(
        sources=tuple(_source(each, tr("the source {name} {of}", name=each.name, of=of)) for each in plugin.sources),
        parsers=tuple(_parser(each, tr("the parser {kind} {of}", kind=each.kind, of=of)) for each in plugin.parsers),
        probes=tuple(_probe(each, tr("the probe {id} {of}", id=each.id, of=of)) for each in plugin.probes),
        fixes=tuple(_fix(each, tr("the fix {id} {of}", id=each.id, of=of)) for each in plugin.fixes),
    )


def print_traceback(source: str, capture: Capture) -> None:
    if sent := capture.get(_TRACEBACK_OF + source):
        debug(tr("the source {source}", source=source), printable(sent.text))


def _source(source: Source, what: str) -> Source:
    """Wrap a source. It reads in a child process, which the supervisor ends at the deadline."""

    def read(reader: Reader) -> None:
        def tell(details: str) -> None:
            if is_debugging():
                reader.record(Observation(_TRACEBACK_OF + source.name, text=details))

        if is_debugging():
            reading = threading.current_thread()
            threading.Timer(reader.seconds_left - _BEFORE_THE_END, lambda: tell(stack_of(reading))).start()
        try:
            source.read(reader)
        except SourceError:
            raise
        except OSError:  # the child distinguishes a denied read from a failed one
            tell(traceback.format_exc())
            raise
        except BaseException as error:
            tell(traceback.format_exc())
            raise SourceError(failure(what, error)) from error

    prepare = source.prepare and partial(CALLS.run, what, source.prepare)
    return structs.replace(source, read=read, prepare=prepare)


def _parser(parser: Parser, what: str) -> Parser:
    def parse(document: Document, node: Node) -> bool:
        try:
            return CALLS.run(what, lambda: bool(parser.parse(document, node)))
        except PluginError as error:
            raise MalformedError(str(error)) from error

    return structs.replace(parser, parse=parse)


def _probe(probe: Probe, what: str) -> Probe:
    def results(check: Callable[..., Iterable[Result]], *arguments: Any) -> Iterator[Result]:
        found: list[Result] = []  # what it yielded before it failed still counts
        try:
            CALLS.run(what, lambda: found.extend(check(*arguments)))
        except PluginError as error:
            yield Unreadable(str(error))
        yield from found.copy()

    afterwards = probe.afterwards and partial(results, probe.afterwards)
    return structs.replace(probe, check=partial(results, probe.check), afterwards=afterwards)


def _fix(fix: Fix, what: str) -> Fix:
    def pending(ask: Callable[[Node], str | None], node: Node) -> str | None:
        try:
            return CALLS.run(what, lambda: ask(node))
        except PluginError as error:
            return str(error)

    def plan(*arguments: Any) -> Plan:
        try:
            planned = CALLS.run(what, lambda: fix.plan(*arguments))
        except PluginError as error:
            return Plan(why=fix.title, conditions=(Condition(tr("The fix can be planned"), None, str(error)),))
        waits = tuple(structs.replace(wait, pending=partial(pending, wait.pending)) for wait in planned.waits)
        return structs.replace(planned, waits=waits)

    return structs.replace(fix, plan=plan)
