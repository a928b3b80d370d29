"""A pattern with signs finds what it would find without them."""

import re
from importlib import import_module

import pytest

from nodetriage.base import patterns
from nodetriage.base.patterns import lazy
from tests.signs import are_signs_of
from tests.standin.node import PROJECT


def test_every_match_of_a_pattern_contains_one_of_its_signs():
    paths = [
        path.relative_to(PROJECT) for path in PROJECT.glob("nodetriage/*/**/*.py") if "signs=(" in path.read_text()
    ]
    modules = [import_module(".".join(path.with_suffix("").parts)) for path in paths]
    values = [value for module in modules for value in vars(module).values()]
    with_signs = [each for each in values if type(each) is patterns._Lazy and each.signs]
    assert len(with_signs) >= len(paths) > 0
    assert [each.pattern for each in with_signs if not are_signs_of(each.signs, each)] == []


@pytest.mark.parametrize("pattern", [r"Xid|SXID", r"(?:Xid)?\d", r"(?i)Xid", r"X(?:id)*", r"Xi+d", r"(?!Xid)."])
def test_a_wrong_sign_is_not_proven(pattern):
    assert not are_signs_of(("Xid",), re.compile(pattern))


def test_it_is_compiled_only_for_a_text_with_a_sign(monkeypatch):
    compiled = []
    monkeypatch.setattr(re, "compile", lambda *given, real=re.compile: compiled.append(given) or real(*given))
    search = lazy(r"Xid (\d+)", signs=("Xid",)).search
    assert (search("all is well"), compiled) == (None, [])
    assert (search("Xid 79")[1], search("Xid 79", 1), search("all is well")) == ("79", None, None)
    assert len(compiled) == 1
