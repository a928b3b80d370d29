"""Leaves out what no check reads and replaces what identifies a site, so that a recording can be shared."""

from collections.abc import Callable, Iterator
from itertools import takewhile

from msgspec import Struct, structs

from nodetriage.base.language import ENGLISH, speaking, translatable
from nodetriage.capture.model import INPUT_PREFIX, Capture, Observation
from nodetriage.diagnose.report import Report
from nodetriage.engine.workbench import examine
from nodetriage.facts.host import FIXES_TRIED
from nodetriage.facts.vendors import accelerators
from nodetriage.fixes.engine.attempts import as_observation, decoded
from nodetriage.knowledge.variables import WITHHELD
from nodetriage.parse.logs.reader import EARLIER_BOOT, LIVE_LOG
from nodetriage.redact.arguments import without_arguments
from nodetriage.redact.names import Names
from nodetriage.redact.numbers import Numbers
from nodetriage.redact.scrambler import Scrambler
from nodetriage.redact.serials import Serials
from nodetriage.redact.summary import Summary
from nodetriage.redact.thinning import changed, thinned
from nodetriage.redact.tokens import Tokens
from nodetriage.redact.words import Words, parsed_names

_FREE_TEXT = (INPUT_PREFIX, LIVE_LOG, EARLIER_BOOT)


class _Spared(Struct, frozen=True):
    """What a redaction attempt leaves unchanged, because the previous attempt changed the findings."""

    names: frozenset[str] = frozenset()  # these are replaced only in places known to hold a name
    words: bool = False
    folders: bool = False
    tokens: bool = False

    @property
    def told(self) -> list[str]:
        kinds = {
            translatable("words of other names"): self.words,
            translatable("names of files and folders"): self.folders,
            translatable("ids"): self.tokens,
        }
        return [*sorted(self.names), *(kind for kind, is_spared in kinds.items() if is_spared)]


@speaking(ENGLISH)  # the result may be stored
def redact(capture: Capture, summary: Summary | None = None) -> tuple[Capture, bool]:
    """Return the redacted capture, and whether its report matches the original's. The random key is not kept."""
    capture = changed(capture, _without_errors_of_fixes)
    report, scrambler, summary = examine(capture), Scrambler(), summary or Summary()
    thin = thinned(capture, report, summary)
    kept_whole = set(_texts(thin))
    names = Names(list(dict.fromkeys([*_texts(capture), *_texts(thin)])), report.nodes, scrambler)
    serials = Serials(_texts(thin), report.nodes, scrambler)

    def attempt(spared: _Spared) -> Capture:
        names.only_in_place, numbers, tokens = set(spared.names), Numbers(scrambler), Tokens(scrambler)
        step = _rewritten(thin if spared.folders else _without_common_folder(thin), without_arguments)
        step = _rewritten(step, lambda text: numbers.replaced(serials.replaced(names.replaced(text))))
        step = step if spared.tokens else _rewritten(step, tokens.replaced, only=_FREE_TEXT)
        # Text that was left out can still show that a word is a name.
        left_out = [names.replaced(text) for text in _texts(capture) if text not in kept_whole]
        parsed = [(kind, names.replaced(name)) for node in report.nodes for kind, name in parsed_names(node)]
        words = Words([*_texts(step), *left_out], parsed, everywhere=not spared.words, folders=not spared.folders)
        step = changed(step, lambda seen: _with_file_name(seen, words.path))
        step = _rewritten(step, words.replaced)
        summary.names = {
            translatable("host name"): names.hosts,
            translatable("user name"): names.users,
            **words.replaced_names,
        }
        summary.values.clear()
        summary.values.update(
            numbers.counts
            | {translatable("serial numbers"): len(serials), translatable("random strings"): len(tokens.stand_ins)}
        )
        summary.withheld, summary.kept = sum(text.count(WITHHELD) for text in _texts(step)), spared.told
        first, *others = (
            structs.replace(each, origin=structs.replace(each.origin, redacted=True)) for each in (step, *step.others)
        )
        return structs.replace(first, others=tuple(others), containers=())

    for spared in _attempts(names.plain_words):
        if outline(examine(redacted := attempt(spared))) == outline(report):
            return redacted, True
    return attempt(_Spared()), False


def _without_errors_of_fixes(seen: Observation) -> Observation:
    if seen.key != FIXES_TRIED:
        return seen
    return as_observation([each.without_free_text() for each in decoded(seen.text.splitlines())])


def _attempts(plain_words: list[str]) -> Iterator[_Spared]:
    """Yield attempts that spare more and more.

    A host or a user may be called `nvidia`, a word that the output needs.
    """
    yield _Spared()
    yield from (_Spared(frozenset([word])) for word in plain_words[:20])
    yield from (_Spared(words=True), _Spared(tokens=True), _Spared(folders=True))
    yield _Spared(frozenset(plain_words))
    yield _Spared(frozenset(plain_words), True, True, True)


def _texts(capture: Capture) -> list[str]:
    nodes = (capture, *capture.others)
    return [text for node in nodes for seen in node for text in (seen.key, seen.text, seen.reason or "")]


def _rewritten(capture: Capture, replaced: Callable[[str], str], only: tuple[str, ...] = ("",)) -> Capture:
    def change(seen: Observation) -> Observation:
        if not seen.key.startswith(only):
            return seen
        stuck = seen.stuck and structs.replace(seen.stuck, call=replaced(seen.stuck.call))
        reason = seen.reason and replaced(seen.reason)
        prefix = INPUT_PREFIX * seen.key.startswith(INPUT_PREFIX)
        key = prefix + replaced(seen.key.removeprefix(prefix))
        return structs.replace(seen, key=key, text=replaced(seen.text), reason=reason, stuck=stuck)

    return changed(capture, change)


def _with_file_name(seen: Observation, change: Callable[[str], str]) -> Observation:
    if not seen.key.startswith(INPUT_PREFIX):
        return seen
    return structs.replace(seen, key=INPUT_PREFIX + change(seen.key.removeprefix(INPUT_PREFIX)))


def _without_common_folder(capture: Capture) -> Capture:
    keys = [seen.key for node in (capture, *capture.others) for seen in node if seen.key.startswith(INPUT_PREFIX)]
    folders = zip(*(key.removeprefix(INPUT_PREFIX).split("/")[:-1] for key in keys), strict=False)
    start = sum(len(same[0]) + 1 for same in takewhile(lambda names: len(set(names)) == 1, folders))
    return changed(capture, lambda seen: _with_file_name(seen, lambda path: path[start:]))


def outline(report: Report) -> object:
    """Return the parts of a report that hold no identifier, for comparing."""
    findings = sorted((each.code, each.severity, each.drain, each.caused_by is None) for each in report.findings)
    devices = sorted((len(accelerators(node)), len(node.rdma_ports), len(node.bonds)) for node in report.nodes)
    return findings, devices, [(result.id, result.outcome) for result in report.probes]
