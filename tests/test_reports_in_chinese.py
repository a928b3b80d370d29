"""In Chinese, no report of a bundled node has an English sentence, and each says the same as in English."""

import re

import pytest

from nodetriage.base.cells import cells, has_chinese
from nodetriage.base.language import CHINESE, speaking
from nodetriage.cli import fix
from nodetriage.cli.main import run
from nodetriage.engine.workbench import triage
from nodetriage.fixtures import fixture_names, load_fixture
from nodetriage.parse.evidence import commands, quoted
from nodetriage.render import wording
from nodetriage.render.markdown import render_markdown
from nodetriage.render.text import WIDTH, render_text

# No sentence does without these for long, and no command or product name has them.
_SMALL_WORD = r"(?:the|an?|is|are|was|were|has|have|its?|of|and|or|not|no|to|in|on|for|with|than|that|this|be|from)"
_ENGLISH = re.compile(rf"(?i)(?<![\w./=-])(?:{_SMALL_WORD} [a-z0-9]|[a-z][\w']* {_SMALL_WORD}(?![\w./=-]))")
_HALF_DONE = re.compile(r"\u3002 \S|NPU \d+ chip")  # a space after a full stop, or a label in English


def own_words(text, result):
    """The lines of a report, without evidence and commands."""
    report = result.report
    quotes = [quote for finding in report.findings for quote in finding.evidence]
    foreign = [*map(quoted, quotes), *commands(quotes), *(each for it in result.proposals for each in it.plan.commands)]
    foreign += [wording.moment(each)[:40] for each in report.timeline]
    foreign += [report.next_step] * (
        report.next_step in [it.check for each in report.findings for it in each.candidates]
    )
    lines = (line for line in text.splitlines() if not any(each in line for each in foreign))
    return [re.sub(r"`[^`]+`|“[^”]+”", "*", line) for line in lines]


@pytest.mark.parametrize("name", [pytest.param(name, marks=pytest.mark.system) for name in fixture_names()])
def test_a_bundled_node(name):
    english = triage(load_fixture(name)).report
    with speaking(CHINESE):
        result = triage(load_fixture(name))
        texts = [render(result, verbose) for render in (render_text, render_markdown) for verbose in (False, True)]
        lines = [line for text in texts for line in own_words(text, result)]
        wrapped = [line for line in own_words(texts[1], result) if line.startswith(" " * 11) and has_chinese(line)]
    assert sorted({line for line in lines if _ENGLISH.search(line)}) == []
    assert [line for line in lines if _HALF_DONE.search(line)] == []
    assert [line for line in wrapped if cells(line) > WIDTH or line.lstrip()[0] in "\uff0c\u3002\uff1b\uff09"] == []

    def judged(report):
        return report.verdict, [(each.key, each.severity, each.drain, each.fix) for each in report.findings]

    assert judged(result.report) == judged(english)


def test_the_search_for_english_finds_an_english_report():
    result = triage(load_fixture(fixture_names()[0]))
    assert any(map(_ENGLISH.search, own_words(render_text(result, True), result)))


def english_in(output):
    """The lines with English, other than commands, and the titles of the documents that `explain` cites."""
    own = re.sub(r"`[^`]+`|\$ .*|(?m:^来源.*(?:\n {11}.*)*)", "*", output)
    return sorted({line for line in own.splitlines() if _ENGLISH.search(line) or _HALF_DONE.search(line)})


@pytest.mark.system
@pytest.mark.parametrize(
    "command",
    [
        "env fixture:h800-healthy --for-hangs --format docker",
        "env fixture:ascend-a2-healthy --for-hangs",
        "diff fixture:h800-healthy fixture:efa-healthy",
        "diff fixture:h800-healthy fixture:mi300x-healthy",
        "bench rdma fixture:h800-bond-member-down --dry-run",
        "bench nccl fixture:h800-healthy --dry-run -w a,b,c --bisect",
        "ascend cluster-config fixture:ascend-a2-healthy",
        "fix fixture:ascend-310p-kubernetes --dry-run --only vnpu-create --npu 1 --template vir02",
        "record fixture:h800-server-faults --redact -o node.zip",
        "ticket fixture:h800-p2p-ns -o ticket.zip",
        "demo --list",
        "explain device-plugin",
        "explain volcanoType",
        "explain vir02",
        "explain xid 149",
    ],
)
def test_another_command(command, capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    assert run([*command.split(), "--lang", "zh"]) in (0, 1)
    assert english_in(output := "".join(capsys.readouterr())) == [] and has_chinese(output)
    assert not re.search(r"(?m)^  (module|service|variable) |: (open|proprietary)$", output)


@pytest.mark.system
@pytest.mark.parametrize(
    ("name", "answers"), [("h800-p2p-busy", ["end 1 process", "gpu-reset"]), ("h800-no-peermem", ["y"])]
)
def test_a_fix_asks_in_chinese_for_the_same_words(name, answers, monkeypatch):
    prompts = []
    monkeypatch.setattr(fix, "has_terminal", lambda: True)
    monkeypatch.setattr(fix, "_answer", lambda prompt: prompts.append(prompt) or answers[len(prompts) - 1])
    assert run(["fix", f"fixture:{name}", "--lang", "zh"]) == 0
    assert all(has_chinese(prompt) and answer in prompt for prompt, answer in zip(prompts, answers, strict=True))
