"""No translation is missing or stale, and each has the fields and the commands of its English text."""

import re
import string

import pytest
from babel.messages.mofile import write_mo

from nodetriage.diagnose.culprit import ITS_NODE
from tests import translations

pytestmark = pytest.mark.parametrize(
    ("locale", "part"), [(locale, part) for locale in translations.LANGUAGES for part in translations.PARTS]
)


def pairs(messages):
    """Of a text with a plural, the plural."""
    return [
        (each.id[1], each.string[0]) if each.pluralizable else (each.id, each.string) for each in messages if each.id
    ]


def kept_parts(text):
    try:
        fields = {(name, form) for _, name, form, _ in string.Formatter().parse(text) if name is not None}
    except ValueError:  # a brace that is no field
        fields = set(re.findall(r"\{\w+\}", text))
    return fields, set(re.findall(r"`[^`]+`", text))


def test_every_text_has_a_translation_and_none_is_stale(locale, part):
    stored, wanted = translations.stored(locale, part), translations.updated(locale, part)
    stale = [each.id for each in stored if each.id and not wanted.get(each.id, each.context)]
    assert stale == [], "run `python -m tests.translations`"
    assert [text for text, translation in pairs(wanted) if not translation] == []


def test_fields_and_commands_stay_as_they_are(locale, part):
    done = [pair for pair in pairs(translations.stored(locale, part)) if pair[1]]
    assert [pair for pair in done if kept_parts(pair[0]) != kept_parts(pair[1])] == []


def test_the_compiled_file_is_current(locale, part):
    compiled = translations.written(write_mo, translations.stored(locale, part))
    assert translations.path_of(locale, part, ".mo").read_bytes() == compiled


def test_the_term_that_gives_way_to_a_host_is_worded_alike(locale, part):
    term = dict(pairs(translations.stored(locale, "commands"))).get(ITS_NODE) or ""
    done = [pair for pair in pairs(translations.stored(locale, part)) if pair[1]]
    assert [text for english, text in done if ITS_NODE in english and term not in text] == [], f"use: {term}"


def test_no_other_part_translates_the_same_text_differently(locale, part):
    """Where one English text has two meanings, give one of them `in_sense`."""
    own = translations.stored(locale, part)
    others = (each for other in translations.REQUIRED for each in translations.stored(locale, other) if each.id)
    twins = ((each, own.get(each.id, each.context)) for each in others)
    assert [(each.id, each.string, twin.string) for each, twin in twins if twin and twin.string != each.string] == []
