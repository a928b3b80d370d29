"""Committed files that `make generated` writes are current."""

import pytest

from nodetriage import knowledge
from nodetriage.engine.index import PATH as INDEX
from nodetriage.knowledge import catalogue
from tests import index, report_schema
from tests import regenerate as generate
from tests.helpers import mostly_system
from tests.standin import bundled_jobs
from tests.standin.node import PROJECT


@pytest.mark.parametrize("name", mostly_system(generate.BASE_FIXTURES, 4))
def test_a_base_fixture_is_what_the_live_path_records(name, tmp_path, nvml_library, warm):
    folder = PROJECT / "fixtures" / name
    committed = {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
    assert committed == generate.base_fixture(name, tmp_path, nvml_library, warm)


@pytest.mark.parametrize("name", bundled_jobs.JOBS)
def test_a_bundled_job_is_what_its_generator_writes(name):
    assert {path.name: path.read_text() for path in (PROJECT / "fixtures" / name).iterdir()} == bundled_jobs.JOBS[
        name
    ]()


def test_the_reference_of_finding_codes():
    assert (PROJECT / "docs/findings.md").read_text() == generate.findings_reference()


def test_the_json_schema():
    assert report_schema.PATH.read_text() == report_schema.text()


def test_the_compiled_tables():
    assert knowledge.COMPILED.read_text(encoding="utf-8") == index.tables_text(), "run `python -m tests.index`"


def test_the_index_of_messages():
    assert catalogue.INDEX.read_text(encoding="utf-8") == index.message_text(), "run `python -m tests.index`"


def test_the_index_of_parsers_and_probes():
    assert INDEX.read_text(encoding="utf-8") == index.text(), "run `python -m tests.index`"
