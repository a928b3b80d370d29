"""In Chinese, no screen has an English sentence outside evidence and commands, and none loses its alignment."""

import re

import pytest
from rich.cells import cell_len
from rich.console import Console

from nodetriage.base import language
from nodetriage.base.cells import CLOSES
from nodetriage.engine.workbench import examine, triage
from nodetriage.fixtures import examples, fixture_names, load_fixture
from nodetriage.fleet.member import summarise
from nodetriage.fleet.survey import survey
from nodetriage.knowledge.profile import Profile
from nodetriage.parse.evidence import quoted
from nodetriage.render import wording
from nodetriage.render.fix import heading, sections
from nodetriage.tui import look
from nodetriage.tui.changes import Changes
from nodetriage.tui.fleet_app import FleetApp
from nodetriage.tui.next_step import next_by_key
from nodetriage.tui.pictures import VIEWS, drawing, panels
from nodetriage.tui.pictures.accelerators import NPUS
from nodetriage.tui.pictures.model import Cell, Scene
from nodetriage.tui.pictures.table import cut
from nodetriage.tui.runbook_standing import standing
from nodetriage.tui.runbooks import RUNBOOKS
from nodetriage.tui.tasks import TASKS
from nodetriage.tui.trends import Trends
from nodetriage.tui.widgets.details import _rows
from tests.test_reports_in_chinese import _ENGLISH
from tests.tui.pilot import opened, see, shown


@pytest.fixture
def chinese():
    language.use(language.CHINESE)
    yield
    language.use(language.ENGLISH)


def english_in(texts, result):
    """The lines with English, other than what the node said and what can be run."""
    report = result.report
    said = [line for node in report.nodes for document in node.documents.values() for line in document.lines]
    said += [quoted(quote) for finding in report.findings for quote in finding.evidence]
    foreign = " ".join(" ".join([*said, *map(wording.moment, report.timeline)]).split())
    found = set()
    for line in {line for text in texts for line in text.splitlines()}:
        own = re.sub(r"`[^`]+`|“[^”]+”|\$ .*", "", line)
        if any(match[0] not in foreign for match in _ENGLISH.finditer(own)):
            found.add(line)
    return sorted(found)


def texts_of(result):
    """Every view and panel, the details of each spot, and every fix."""
    report = result.report
    for width in (78, 158):
        scene = Scene(report, report.node, width, Changes(), Trends(), is_wide=width > 78)
        pictures = [view.draw(scene) for view in VIEWS if view.applies(scene)]
        for line in (line for each in pictures for line in [each.heading or [], *each.lines]):
            assert cell_len("".join(cell.text for cell in line).rstrip()) <= width
        for sketch in drawing.sketches(panels.under_the_picture(VIEWS[0]) * scene.is_wide, scene):
            yield sketch.title
            pictures.append(sketch.picture)
        cells = [cell for each in pictures for line in [each.heading or [], *each.lines] for cell in line]
        yield from (cell.text for cell in cells if "…" not in cell.text)
    for spot in {cell.spot.key: cell.spot for cell in cells if cell.spot}.values():
        yield spot.title
        yield from (text for row in _rows(spot, result) if row[0] not in ("证据", "查看命令") for text in row[:2])
    for proposal in result.proposals:
        yield from (heading(proposal), (report.faults and next_by_key(report, proposal, True)) or "")
        yield from (line for each in sections(proposal) for line in (each.label, *each.lines))


@pytest.mark.system
@pytest.mark.parametrize("name", fixture_names())
def test_the_views_details_and_fixes_of_a_bundled_node(name, chinese):
    result = triage(load_fixture(name))
    assert english_in(texts_of(result), result) == []


@pytest.mark.system
def test_the_memory_of_an_npu_is_not_called_a_gpus(chinese):
    result = triage(load_fixture("ascend-a2-healthy"))
    scene = Scene(result.report, result.report.node, 158, Changes(), Trends(), is_wide=True)
    heading = "".join(cell.text for cell in NPUS.draw(scene).heading)
    assert "片上内存" in heading and "显存" not in heading


def test_the_search_for_english_finds_an_english_screen():
    result = triage(load_fixture("h800-p2p-ns"))
    assert english_in(texts_of(result), result)


@pytest.mark.system
@pytest.mark.parametrize("name", sorted({book.demo for book in RUNBOOKS}))
async def test_the_runbooks_and_their_tasks(name, chinese):
    async with opened(name, "排空") as pilot:
        screen = pilot.app.node_screen
        desk, texts = screen._desk, [each.title for each in pilot.app.get_system_commands(screen)]
        for step in (step for book in RUNBOOKS for step in book.steps):
            now = standing(desk, step, None)
            texts += [language.tr(step.title), language.tr(step.why), now.word, now.text]
        for sheet in (task.sheet_for(desk) for task in TASKS.values() if not task.obstacle(desk)):
            hints = [text for field in sheet.fields for text in (field.label, field.hint)]
            texts += map(language.tr, (sheet.title, sheet.about, *hints))
        await pilot.press("B")
        await see(pilot, "操作手册", "打开此步骤")
        assert english_in([*texts, shown(pilot)], screen.result) == []


@pytest.mark.system
async def test_the_screens_around_a_fault(chinese):
    async with opened("h800-p2p-ns", "排空", "证据") as pilot:
        texts = [shown(pilot)]
        for key, sign in (
            ("e", "搜索"),
            ("f", "Enter"),
            ("question_mark", "按键与标记"),
            ("T", "尚未保存"),
            ("b", "演示内容"),
        ):
            await pilot.press(key)
            await see(pilot, sign, "返回")
            texts.append(shown(pilot))
            await pilot.press("escape")
        await pilot.press("colon", "z", "z", "z")
        await see(pilot, "没有匹配的命令")
        assert english_in(texts, pilot.app.node_screen.result) == []
        assert max(cell_len(line) for text in texts for line in text.splitlines()) <= 80


def test_chinese_fills_its_lines_and_none_begins_with_a_full_stop(chinese):
    look.break_lines_in_chinese()
    for width in range(20, 30):
        text = look.plain("请 " + "先排空节点再复位 nvidia-smi 报告的芯片。" * 4)
        lines = [line.plain.rstrip() for line in text.wrap(Console(), width)]
        assert all(width - len(" nvidia-smi") <= cell_len(line) <= width for line in lines[:-1])
        assert not any(line[0] in CLOSES for line in lines)
        assert "".join(lines).count("nvidia-smi") == 4


@pytest.mark.parametrize("width", [5, 6, 7])
def test_wide_text_that_is_cut_says_so(width):
    (cell,) = cut([Cell("排空节点")], width)
    assert cell.text.endswith("…") and cell_len(cell.text) == width


@pytest.mark.system
async def test_the_page_of_a_job_says_what_its_variables_mean(chinese):
    async with opened("h800-healthy", "排空", size=(120, 90)) as pilot:
        await pilot.press("J", "enter")
        await see(pilot, "NCCL_DEBUG=INFO")
        assert english_in([shown(pilot).partition("的变量")[2]], pilot.app.node_screen.result) == []
        assert "日志的详细程度" in shown(pilot)


@pytest.mark.system
async def test_a_fleet(chinese):
    members = [summarise(examine(each), name, name) for name, each in examples.cluster().items()]
    async with FleetApp(survey(members, Profile())).run_test(size=(160, 48)) as pilot:
        await see(pilot, "节点/离群项", "结论")
        nodes = shown(pilot)
        await pilot.press("tab")
        await see(pilot, "[离群项")
        assert [line for line in (nodes + shown(pilot)).splitlines() if _ENGLISH.search(line)] == []
