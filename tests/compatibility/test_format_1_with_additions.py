"""What release 82b1c83 added to format 1. That release wrote the files beside this: never edit or regenerate them."""

import json
import shutil
from pathlib import Path

import pytest

from nodetriage.cli.main import run
from nodetriage.fixes.engine.journal import Journal
from nodetriage.knowledge.catalogue import use_site_files
from tests.compatibility.interface import interface
from tests.compatibility.test_format_1 import shape

FROZEN = Path(__file__).with_name("format_1_with_additions")


@pytest.fixture(autouse=True)
def without_site_signatures_afterwards():
    yield
    use_site_files([])


def test_a_signature_file_and_a_silence_for_hosts_give_the_same_report(capsys, monkeypatch):
    def judged(report):
        return [(each["key"], each["severity"], each["drain"], len(each["candidates"])) for each in report["findings"]]

    monkeypatch.chdir(FROZEN)
    frozen = json.loads(Path("report.json").read_text())
    assert run(["check", "--format", "json", "--profile", "profile.toml", "recording.zip"]) == 2
    current = json.loads(capsys.readouterr().out)
    assert set(shape(frozen)) - set(shape(current)) == set()
    assert judged(current) == judged(frozen)


def test_a_journal_keeps_its_translations_and_what_was_not_cured(tmp_path):
    shutil.copy(FROZEN / "journal.jsonl", tmp_path)
    last = json.loads((FROZEN / "journal.jsonl").read_text().splitlines()[-1])
    (failed,) = Journal(tmp_path).runs()
    assert (failed.ended.outcome, len(failed.steps), failed.owed) == ("still-broken", 10, [])
    assert [list(each) for each in failed.ended.uncured] == last["uncured"]
    assert last["reason"] in failed.translations["zh_CN"]


def test_no_command_option_code_or_part_of_the_api_has_gone():
    assert set((FROZEN / "interface.txt").read_text().splitlines()) - set(interface()) == set()
