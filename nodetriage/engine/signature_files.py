"""Reads and checks a site's own signature files."""

import re
import string
from collections.abc import Iterable, Iterator
from pathlib import Path

import msgspec

from nodetriage.base.errors import UsageError
from nodetriage.base.language import tr
from nodetriage.base.patterns import lazy
from nodetriage.base.text import suggestion
from nodetriage.inputs.settings_files import read_settings
from nodetriage.knowledge import resources
from nodetriage.knowledge.catalogue import bundled_files
from nodetriage.knowledge.signature import KNOWN, Signature, SignatureFile

_WORD_LENGTHS = range(4, 201)  # a shorter one would keep most of a large log
# As in (a+)+, which can take years on one line.
_NESTED_REPETITION = lazy(r"\((?:\?:|\?P<\w+>)?(?:\\?.|\[[^\]]*\])[+*](?:\\?[^()\\][?*])?\)[+*]")


def read_checked(paths: Iterable[Path]) -> list[SignatureFile]:
    files = {path: _read(path) for path in paths}
    for path, mistake in _mistakes(files):
        raise UsageError(f"signatures {path}: {mistake}")
    return list(files.values())


def _read(path: Path) -> SignatureFile:
    text = read_settings(path, f"signatures {path}")
    try:
        return msgspec.toml.decode(text, type=SignatureFile)
    except (msgspec.MsgspecError, RecursionError) as error:
        problem, _, key = str(error).partition(" - at `$.")
        raise UsageError(f"signatures {path}: {key.rstrip('`') + ': ' if key else ''}{problem}") from error


def _mistakes(files: dict[Path, SignatureFile]) -> Iterator[tuple[Path, str]]:
    from nodetriage.engine.plugins import installed

    # A site's code may have the name of one in the catalogue, which a later release may have added. The site's wins.
    taken = {code.name for probe in installed().probes for code in probe.codes}
    everything = [*bundled_files().values(), *files.values()]
    own_codes = {code.name for file in everything for code in file.code}
    clues = {signature.clue for file in everything for signature in file.signature if signature.clue}
    witnesses = {*taken, *own_codes, *clues, *resources.table().resource, "gpus-listed"}
    for path, file in files.items():
        for number, code in enumerate(file.code):
            if code.name in taken:
                yield path, tr("code[{number}].name: {name} exists already", number=number, name=code.name)
            if not re.fullmatch(r"[a-z0-9]+(-[a-z0-9]+)*", code.name):
                yield path, tr("code[{number}].name: write it in small letters, digits and hyphens", number=number)
            taken.add(code.name)
            for name in (name for name in (*code.breaks, *code.suspects) if name not in resources.table().resource):
                yield (
                    path,
                    tr(
                        "code[{number}]: {name} is not a resource.{suggestion}",
                        number=number,
                        name=name,
                        suggestion=suggestion(name, resources.table().resource),
                    ),
                )
        for number, signature in enumerate(file.signature):
            mistakes = [*_in_matching(signature), *_in_names(signature, own_codes, witnesses)]
            yield from ((path, f"signature[{number}].{mistake}") for mistake in mistakes)


def _in_matching(signature: Signature) -> Iterator[str]:
    if not signature.words or any(len(word.strip()) not in _WORD_LENGTHS or "\n" in word for word in signature.words):
        yield tr(
            "words: give one or more, each of {word_lengths} to {other_word_lengths} characters on one line",
            word_lengths=_WORD_LENGTHS[0],
            other_word_lengths=_WORD_LENGTHS[-1],
        )
    try:
        groups = re.compile(signature.pattern).groupindex
    except (re.error, OverflowError, RecursionError) as error:
        yield f"pattern: {error}"
        return
    if _NESTED_REPETITION.search(signature.pattern):
        yield tr("pattern: it repeats a repetition, which can take very long on one line")
    try:
        fields = [(name, spec or conversion) for _, name, spec, conversion in string.Formatter().parse(signature.title)]
    except ValueError as error:
        yield tr("title: {error}. Write a brace twice to print it", error=error)
        return
    for name, formatting in fields:
        if name is not None and (name not in (*groups, "who") or formatting):
            yield tr("title: {{{name}}} must be the plain name of a group in the pattern", name=name)


def _in_names(signature: Signature, codes: set[str], witnesses: set[str]) -> Iterator[str]:
    if (signature.role in KNOWN or signature.code) and signature.code not in codes:
        yield tr(
            "code: {code} is not declared by a [[code]].{suggestion}",
            code=repr(signature.code),
            suggestion=suggestion(signature.code, codes),
        )
    if signature.role in (*KNOWN, "harmless", "clue") and not signature.title:
        yield tr("title: it is missing")
    if signature.role in ("carrier", "event", "emitter"):
        yield tr("role: {role} is only for the bundled files", role=signature.role)
    if (signature.role == "clue") != bool(signature.clue):
        yield tr('clue: it goes together with role = "clue"')
    for cause in signature.ranked_causes:
        for name in (name for name in (*cause.confirmed_by, *cause.ruled_out_by) if name not in witnesses):
            yield tr(
                "causes: {name} is not a resource, a clue or a finding code.{suggestion}",
                name=name,
                suggestion=suggestion(name, witnesses),
            )
