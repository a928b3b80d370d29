"""Keeps nodetriage/locale in step with the source: `python -m tests.translations [PART...]`, or `make generated`.

It adds each new English text to its part's .po file, drops those that are gone, and compiles the .mo file.
"""

import ast
import io
import re
import sys
from functools import cache
from typing import NamedTuple

import click
from babel.messages.catalog import Catalog
from babel.messages.mofile import write_mo
from babel.messages.pofile import read_po, write_po

from nodetriage.base import language
from nodetriage.cli.main import nodetriage
from nodetriage.cli.speech import with_lang_option
from nodetriage.cli.translated_click import paragraphs
from nodetriage.engine.plugins import installed
from nodetriage.explain.terms import XID_CLASS
from nodetriage.fixtures import fixture, fixture_names
from nodetriage.knowledge import catalogue, resources
from nodetriage.knowledge.device_plugin import plugin_options
from nodetriage.knowledge.variables import nccl_names
from nodetriage.knowledge.xids import xid_catalog
from nodetriage.probes.reported import FIELD
from tests.standin.node import PROJECT

LANGUAGES = [each for each in language.LANGUAGES if each != language.ENGLISH]
# A source file belongs to the first part that names it, or a folder above it.
SOURCE_PARTS = {
    "jobs": ("probes/job", "probes/runs", "probes/ranks", "probes/speed", "probes/load"),
    "ascend": ("probes/ascend", "nodetriage/parse/ascend"),
    "hosts": ("probes/host", "probes/rdma"),
    "gpus": ("probes",),
    "fixes": (
        "fixes",
        "nodetriage/bench",
        "nodetriage/generate",
        *(f"nodetriage/cli/{name}.py" for name in ("fix", "ticket", "bench", "load_test", "env")),
        *(f"nodetriage/render/{name}.py" for name in ("fix", "ticket", "ticket_archive", "load_plan", "settings")),
    ),
    "tui": ("tui",),
    "commands": ("nodetriage",),
}


class InSense(NamedTuple):
    context: str
    text: str


def _marked(path):
    """The literal texts that a file gives to tr, tr_n, translatable, in_sense and count."""
    for call in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        name = getattr(call.func, "id", None) if isinstance(call, ast.Call) else None
        if name in ("tr", "tr_n", "translatable", "in_sense", "count"):
            assert not any(isinstance(each, ast.JoinedStr) for each in call.args[:1]), f"{path}:{call.lineno}: f-string"
            texts = [each.value if isinstance(each, ast.Constant) else None for each in (*call.args, None, None)]
            if name == "in_sense":
                yield texts[1] and InSense(*texts[:2])
            elif name == "count" and isinstance(texts[1], str):
                yield f"{{number}} {texts[1]}"
            elif name != "count" and texts[0]:
                yield tuple(texts[:2]) if name == "tr_n" else texts[0]


def _sources(place):
    return [place] if place.is_file() else place.rglob("*.py")


@cache
def _in_source():
    found, seen = {}, set()
    for part, places in SOURCE_PARTS.items():
        paths = {path.resolve() for place in places for path in _sources(PROJECT / place)} - seen
        found[part] = [text for path in sorted(paths) for text in _marked(path)]
        seen |= paths
    return found


def _of_codes(codes):
    return [text for code in codes for text in (code.summary, code.explanation, code.advice)]


def _of_probes():
    return [text for probe in installed().probes for text in (probe.title, *_of_codes(probe.codes))]


def _of_the_catalogue():
    described = [(each.about, each.cause, each.remedy) for each in resources.table().resource.values()]
    return [*_of_codes(catalogue.error_codes()), *(text for texts in described for text in texts)]


def _of_help(command=nodetriage):
    context = click.Context(with_lang_option(command))
    texts = [*paragraphs(command.help), command.get_short_help_str(10_000)]
    texts += [getattr(each, "help", None) for each in command.get_params(context)]
    for name in command.list_commands(context) if isinstance(command, click.Group) else ():
        texts += _of_help(command.get_command(context, name))
    return texts


def _of_small_tables():
    """What a report or `explain` shows of the tables, besides the rows."""
    options = plugin_options().option.values()
    words = [text for each in options for text in (each.type, each.default)]
    words += [each.reader for each in nccl_names().values()]
    yield from sorted(
        text for text in words if re.fullmatch(r"(?!bool$|true$|false$)[-\w, ]*\b[a-z]{2,}\b[-\w, ]*", text)
    )
    yield from (text for each in options for text in (each.means, each.needs))
    yield from (fixture(name).teaches for name in fixture_names())
    yield from (InSense(XID_CLASS, each.kind) for each in xid_catalog().xid)
    rows = (row for file in catalogue.bundled_files().values() for row in file.signature if row.code or not row.kind)
    groups = {name for row in rows for name in re.findall(r"\(\?P<([a-z]\w*)>", row.pattern or "")}
    yield from (InSense(FIELD, name.replace("_", " ")) for name in sorted({*groups, "host"}))


def _strings(value):
    if isinstance(value, str):
        yield value
    elif isinstance(value, (dict, list)):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _strings(each)


def _of_tables():
    import tomli

    paths = [*(PROJECT / "nodetriage/knowledge").rglob("*.toml"), *(PROJECT / "fixtures").glob("*.toml")]
    return [text for path in sorted(paths) for text in _strings(tomli.loads(path.read_text(encoding="utf-8")))]


PARTS = {
    **{part: lambda part=part: _in_source()[part] for part in SOURCE_PARTS},
    "help": _of_help,
    "probe_codes": _of_probes,
    "message_codes": _of_the_catalogue,
    "tables": _of_small_tables,
    language.ROWS: _of_tables,
}
OPTIONAL = (language.ROWS,)  # it lists only what has a translation; any other row is shown in English
REQUIRED = [part for part in PARTS if part not in OPTIONAL]


def path_of(locale, part, suffix=".po"):
    return language.FOLDER / locale / "LC_MESSAGES" / (part + suffix)


@cache
def _parsed(content, locale):
    return read_po(io.BytesIO(content), locale)


def stored(locale, part):
    path = path_of(locale, part)
    return _parsed(path.read_bytes() if path.exists() else b"", locale)


def updated(locale, part):
    old = stored(locale, part)
    new = Catalog(locale, project="nodetriage", header_comment="# Translated by a language model.", fuzzy=False)
    new.version, new.last_translator, new.language_team, new.msgid_bugs_address = "0", "a language model", locale, "-"
    new.creation_date, new.revision_date = old.creation_date, old.creation_date
    # An optional part is read last, so its translation of a text that another part has would never be shown.
    shadowed = {each.id for other in REQUIRED if part in OPTIONAL for each in stored(locale, other) if not each.context}
    for marked in dict.fromkeys(filter(None, PARTS[part]())):
        context, text = marked if isinstance(marked, InSense) else (None, marked)
        if ((known := old.get(text, context)) or part not in OPTIONAL) and text not in shadowed:
            new.add(text, known.string if known and known.id == text else None, context=context).flags.clear()
    return new


def written(writer, messages, **options):
    writer(file := io.BytesIO(), messages, **options)
    return file.getvalue()


def write(parts=PARTS):
    for locale in LANGUAGES:
        for part in parts:
            path_of(locale, part).parent.mkdir(parents=True, exist_ok=True)
            path_of(locale, part).write_bytes(written(write_po, updated(locale, part), width=None))
            path_of(locale, part, ".mo").write_bytes(written(write_mo, stored(locale, part)))


if __name__ == "__main__":
    write(sys.argv[1:] or PARTS)
