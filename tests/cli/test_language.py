"""The choice of language, what never changes with it, and Chinese in a terminal's cells."""

import io
import sys
import zipfile

import pytest

from nodetriage.base import language
from nodetriage.base.cells import cells, has_chinese, wrap_chinese
from nodetriage.base.language import CHINESE, ENGLISH, in_sense, speaking, tr
from nodetriage.base.retold import retold
from nodetriage.cli.main import EXIT_USAGE, run
from nodetriage.cli.speech import of_locale
from nodetriage.render.text import WIDTH, field
from tests.standin import machines

XID = "[  100.000000] NVRM: Xid (PCI:0000:3b:00): 79, pid=1, GPU has fallen off the bus.\n"


@pytest.fixture
def said(capsys):
    def printed(*arguments):
        run(list(map(str, arguments)))
        assert language.current() == ENGLISH
        return "".join(capsys.readouterr())

    return printed


@pytest.fixture
def logs(tmp_path):
    (folder := tmp_path / "logs").mkdir()
    (folder / "a.log").write_text(XID)
    (folder / "b.log").write_text(XID.replace("79", "48"))
    (folder / "empty.log").touch()
    return folder


@pytest.mark.parametrize(
    ("environment", "wanted"),
    [
        ({}, ENGLISH),
        ({"LANG": "zh_CN.UTF-8"}, CHINESE),
        ({"LANG": "zh_TW.UTF-8"}, ENGLISH),
        ({"LANG": "zh_CN.UTF-8", "LC_MESSAGES": "en_US.UTF-8"}, ENGLISH),
        ({"LC_ALL": "zh_CN.GB18030", "LC_MESSAGES": "C"}, CHINESE),
        ({"LANG": "en_US.UTF-8", "LANGUAGE": "de:zh_CN:en"}, CHINESE),
        ({"LANG": "zh_CN.UTF-8", "LANGUAGE": "en_US:zh"}, ENGLISH),
        ({"LC_ALL": "C", "LANG": "zh_CN.UTF-8", "LANGUAGE": "zh_CN"}, ENGLISH),
    ],
)
def test_the_locale(environment, wanted):
    assert of_locale(environment) == wanted


def test_the_option_beats_the_variable_which_beats_the_locale(said, monkeypatch):
    monkeypatch.setenv("LC_ALL", "zh_CN.UTF-8")
    assert has_chinese(said("explain", "xid", "79"))
    monkeypatch.setenv("NODETRIAGE_LANG", "en")
    assert not has_chinese(said("explain", "xid", "79"))
    assert said("--lang", "zh", "explain", "xid", "79") == said("explain", "xid", "79", "--lang=zh_CN")
    assert has_chinese(said("--lang", "zh", "explain", "xid", "79"))


def test_a_wrong_language_is_a_usage_error(capsys, monkeypatch):
    assert run(["check", "--lang", "fr"]) == EXIT_USAGE
    assert "--lang: there is no language 'fr'. Give en, zh or zh_CN." in capsys.readouterr().err
    monkeypatch.setenv("NODETRIAGE_LANG", "cn")
    assert run(["explain"]) == EXIT_USAGE
    assert "NODETRIAGE_LANG: there is no language 'cn'" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("encoding", "term", "options", "is_chinese"),
    [
        ("utf-8", "xterm", [], True),
        ("gb18030", "xterm", [], True),
        ("latin-1", "xterm", [], False),
        ("utf-8", "linux", [], False),
        ("utf-8", "xterm", ["--ascii"], False),
    ],
)
def test_a_terminal_that_cannot_show_chinese_gets_english(monkeypatch, encoding, term, options, is_chinese):
    class Terminal(io.TextIOWrapper):
        def isatty(self):
            return True

    monkeypatch.setenv("TERM", term)
    monkeypatch.setattr(sys, "stdout", terminal := Terminal(io.BytesIO(), encoding))
    assert run(["--lang", "zh", *options, "explain", "xid", "79"]) == 0
    assert has_chinese(terminal.buffer.getvalue().decode(encoding)) == is_chinese


def test_help_and_errors_of_click(said):
    english = said("fleet", "check", "--help")
    lines = said("fleet", "check", "--help", "--lang", "zh").splitlines()
    assert lines[0].startswith("用法") and max(map(cells, lines)) <= 80
    assert all(has_chinese(line) for line in lines if line.startswith(("  -w", "  -h", "  --lang")))
    assert "没有 '--nope' 这个选项" in said("check", "--nope", "--lang", "zh")
    assert said("fleet", "check", "--help") == english


@pytest.mark.parametrize(
    "command",
    [
        *(f"check {{logs}} --format {form}" for form in ("json", "junit", "prometheus", "status")),
        "fleet compare {logs} --format json",
        "diff {logs}/a.log {logs}/b.log --format json",
    ],
)
def test_what_programs_read_is_the_same_in_every_language(said, logs, monkeypatch, command):
    arguments = command.format(logs=logs).split()
    monkeypatch.setattr("time.time", lambda: 1_800_000_000.0)  # the metrics hold the time of the check
    english = said(*arguments)
    monkeypatch.setenv("LC_ALL", "zh_CN.UTF-8")
    assert said(*arguments) == english and "Usage" not in english


@pytest.mark.parametrize("command", ["job", "bench rdma", "bench nccl", "bench hccl", "bench train", "bench dcgm"])
def test_commands_that_need_a_live_node_also_turn_to_english_for_json(said, command):
    arguments = [*command.split(), "--format", "json", "--profile", "missing", "--lang", "zh"]
    assert not has_chinese(said(*arguments))
    assert has_chinese(said(*arguments, "--format", "text"))


def members(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def test_a_recording_of_files_is_the_same_in_every_language(said, logs, tmp_path):
    for name in ("en", "zh"):
        said("record", logs, "-o", tmp_path / f"{name}.zip", "--lang", name)
    assert members(tmp_path / "zh.zip") == members(tmp_path / "en.zip")
    assert "empty.log 为空" in said("check", tmp_path / "en.zip", "--lang", "zh")


def test_a_stored_reason_is_retold_and_foreign_text_stays():
    stored = "nvidia-smi did not return within the deadline of 2.5 s; raise --deadline if the node is merely slow"
    assert retold(stored) == stored
    with speaking(CHINESE):
        assert retold(stored).startswith("nvidia-smi 未能在 2.5 秒的时限内返回") and "raise" not in retold(stored)
        assert retold("fans {0} and pumps: on") == "fans {0} and pumps: on"


def test_a_word_with_two_meanings_has_two_translations():
    assert type(tr(in_sense("PCIe", "switch"))) is str
    with speaking(CHINESE):
        assert (tr("switch"), tr(in_sense("PCIe", "switch"))) == ("交换机", "交换芯片")
        assert tr(in_sense("not in the catalogue", "switch")) == "switch"


def test_the_rows_are_read_only_for_a_text_that_no_other_part_has(said, monkeypatch):
    asked, part = set(), language._part
    monkeypatch.setattr(language, "_part", lambda of, name: asked.add(name) or part(of, name))
    assert has_chinese(said("check", "fixture:h800-p2p-ns", "--verbose", "--lang", "zh"))
    assert language.ROWS not in asked
    assert has_chinese(said("explain", "xid", "79", "--lang", "zh").splitlines()[0])
    assert language.ROWS in asked


def test_no_space_stays_between_a_chinese_field_and_chinese_words():
    with speaking(CHINESE):
        assert tr("{first} and {last}", first="显存 错误", last="GPU0") == "显存 错误和 GPU0"


@pytest.mark.parametrize("width", range(24, 40))
def test_wrapping_keeps_commands_whole_and_punctuation_with_its_word(width):
    text = tr_chinese("Restart the job. If it happens again, report it to the vendor with `nvidia-bug-report.sh`.")
    lines = list(wrap_chinese(text := text + "`dcgmi diag -r 3`\u3002" + text, width))
    assert "".join(lines).replace(" ", "") == text.replace(" ", "")
    assert max(map(cells, lines)) <= width
    assert all(line.count("`") % 2 == 0 and line[0] not in "\uff0c\u3002" for line in lines)


def tr_chinese(text):
    with speaking(CHINESE):
        return tr(text)


def test_the_lines_of_a_field_begin_in_one_column():
    with speaking(CHINESE):
        first, *others = field("下一步", "排空节点" * 40).splitlines()
    assert {cells(line[: line.index(line.split()[-1])]) for line in (first, *others)} == {11}
    assert WIDTH - 2 <= cells(first) <= WIDTH


@pytest.mark.system
def test_a_live_recording_holds_no_chinese(standin, tmp_path):
    done = standin(machines.h800()).run("record", "-o", str(tmp_path / "node.zip"), LANG="zh_CN.UTF-8")
    assert has_chinese(done.stdout)
    stored = members(tmp_path / "node.zip").values()
    assert b"is not installed" in b"".join(stored) and not any(has_chinese(each.decode()) for each in stored)
