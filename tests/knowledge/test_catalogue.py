"""Every row of the catalogue is complete, and its example runs. `-k FILE` tests one file's rows."""

import re
import string

import pytest

from nodetriage.engine.plugins import installed
from nodetriage.facts.document import Document
from nodetriage.knowledge import catalogue, resources
from nodetriage.knowledge.signature import KNOWN, LEFTOVER
from nodetriage.parse.logs.reader import FOLLOWING_LINES, LogReader
from nodetriage.probes.runs.dcgm import meanings
from tests.helpers import capture_of, codes, mostly_system, pasted
from tests.samples.job_output import job

FILES = catalogue.file_names()
RESOURCES = resources.table().resource


def rows(file):
    return catalogue.bundled(file).signature


def examples(row):
    return (row.example,) if isinstance(row.example, str) else row.example


def recognised(example):
    records = LogReader(Document.of(*capture_of(example))).records()
    return [
        match
        for each in records
        for match in filter(None, (each.meaning.match, each.meaning.emitter, *each.meaning.events))
    ]


def mistakes_in(row, names):
    groups = {*catalogue.compiled(row).groupindex, *row.fields, "who", "gpu", "module", "device", "number"}
    for text in (row.title, row.component):
        yield from (
            f"no group {name}" for _, name, _, _ in string.Formatter().parse(text) if name and name not in groups
        )
    if (row.role in KNOWN and not row.code) or (row.code and row.code not in names):
        yield "no such code"
    if row.role in (*KNOWN, "harmless", "clue") and not row.title:
        yield "no title"
    if row.role == "emitter" and not (row.who and row.concerns in RESOURCES):
        yield "an emitter needs who and concerns"
    if not all(examples(row)) or not row.source or row.lines > FOLLOWING_LINES + 1:
        yield "no example, no source, or too many lines"
    for cause in row.ranked_causes:
        yield from (f"unknown {name}" for name in (*cause.confirmed_by, *cause.ruled_out_by) if name not in names)
        first = next(iter(cause.confirmed_by), "")
        if not (cause.check or resources.described(first, "check")):
            yield f"no check for {cause.text!r}"


@pytest.mark.parametrize("file", FILES)
def test_each_row_is_complete(file):
    clues = {row.clue for name in FILES for row in rows(name)}
    names = {*installed().codes, *RESOURCES, *clues, "gpus-listed"}
    assert [(row.words or row.numbers, mistake) for row in rows(file) for mistake in mistakes_in(row, names)] == []
    for code in catalogue.bundled(file).code:
        assert {*code.breaks, *code.suspects} <= set(RESOURCES), code.name
        assert code.probe in ("run.errors", "host.log", "gpu.startup", "gpu.cuda", "nvlink.sxid", "rdma.log")
        assert code.fix in (None, *(fix.id for fix in installed().fixes))


@pytest.mark.parametrize("file", FILES)
def test_the_index_finds_every_word(file):
    """It reads only a row's first line, and a code's."""
    assert all(row in catalogue._with_word(word) for row in rows(file) for word in row.words)
    assert all(catalogue.error_code(code.name) == code for code in catalogue.bundled(file).code)


def wrong_with(row, example):
    if row.log == "dcgmi":
        return None if row in meanings("".join(example.split())) else "is not recognised"
    found = [match.signature for match in recognised(example)]
    if row.role == "carrier":
        is_carried = catalogue.compiled(row).search(example) and any(each.table == row.table for each in found)
        return None if is_carried else "is not decoded"
    if row not in found:
        return f"is taken by {[each.words or each.numbers for each in found]}"
    if row.role in ("cause", "symptom", "ending"):
        report = pasted(example)
        own = {row.code, *(each.codes.get(row.code) for each in found)}
        return None if own & set(codes(report)) else f"gives {codes(report)}"
    if row.role in LEFTOVER and (verdict := pasted(job() + example).verdict) == "ok":
        return f"gives {verdict}"
    if row.role == "harmless" and (report := pasted(example)).verdict != "ok":
        return f"gives {report.headline}"
    return None


@pytest.mark.parametrize("file", mostly_system(FILES, 4))
def test_each_example_gets_its_own_row(file):
    tried = ((each, wrong_with(row, each)) for row in rows(file) for each in examples(row) if each)
    assert [f"{example[:80]!r} {wrong}" for example, wrong in tried if wrong] == []


def test_no_code_and_no_number_stands_twice():
    names = [code.name for code in catalogue.error_codes()] + [c.name for p in installed().probes for c in p.codes]
    numbers = [(row.table, number) for file in FILES for row in rows(file) for number in row.numbers]
    assert [each for listed in (names, numbers) for each in listed if listed.count(each) > 1] == []


def test_the_resources_name_real_codes_probes_and_resources():
    table, registry = resources.table(), installed()
    assert {*table.suspects, *(code for each in RESOURCES.values() for code in each.broken_by)} <= set(registry.codes)
    assert {probe for each in RESOURCES.values() for probe in each.cleared_by} <= {p.id for p in registry.probes}
    named = [*table.suspects.values(), *(each.depends_on for each in RESOURCES.values())]
    assert {name for names in named for name in names} | set(map(resources.whole_of, RESOURCES)) <= set(RESOURCES)


def test_no_pattern_holds_an_unknown_fragment():
    patterns = [catalogue.compiled(row).pattern for file in FILES for row in rows(file)]
    assert [pattern for pattern in patterns if re.search(r"%[A-Z_]{3,}%", pattern)] == []
