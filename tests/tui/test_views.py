import pytest

from nodetriage.engine.workbench import examine
from nodetriage.fixtures import fixture_names, load_fixture
from nodetriage.tui.changes import Changes
from nodetriage.tui.pictures import VIEWS, accelerators
from nodetriage.tui.pictures.model import Scene, width_of
from nodetriage.tui.trends import Trends
from tests.helpers import capture_of, h800, mostly_system, pasted
from tests.samples import node as samples
from tests.standin import machines, npu_smi
from tests.tui import snapshots
from tests.tui.pilot import opened, see, shown, view


def pictures(report, width=78):
    scene = Scene(report, report.node, width, Changes(), Trends())
    return {each.name: each.draw(scene) for each in VIEWS if each.applies(scene)}


def text_of(picture):
    return "\n".join("".join(cell.text for cell in line) for line in picture.lines)


def spot(picture, title):
    return next(cell.spot for line in picture.lines for cell in line if cell.spot and cell.spot.title == title)


@pytest.mark.parametrize("name", mostly_system(snapshots.SCREENS, 2))
async def test_snapshot(name):
    text, _ = await snapshots.shoot(name)
    assert text == (snapshots.FOLDER / f"{name}.txt").read_text()


@pytest.mark.parametrize("name", mostly_system(fixture_names(), 3))
def test_every_view_of_a_bundled_node_fits_and_has_something_to_select(name):
    report = examine(load_fixture(name))
    for width in (78, 158):
        for title, picture in pictures(report, width).items():
            assert max(map(width_of, picture.lines)) <= width, title
            assert any(cell.spot for line in picture.lines for cell in line), title


def test_only_the_views_that_apply_appear():
    assert list(pictures(examine(load_fixture("ascend-a2-healthy")))) == ["Findings", "NPUs", "Checks"]
    assert list(pictures(pasted(samples.p2p(4)))) == ["Findings", "P2P", "Checks"]


def test_the_map_marks_the_edge_that_is_broken(live):
    def broken(**changes):
        return [line for line in text_of(pictures(live(h800(**changes)))["Map"]).splitlines() if "X" in line]

    (member,) = broken(bonds__3__members__1__carrier=False)
    assert member.strip() == "└─X─ reth7 DOWN"
    (gpu,) = broken(gpus__2__error=15)
    assert "GPU2! ─X─" in gpu


def test_a_link_that_is_down_leads_to_its_finding_and_line():
    picture = pictures(pasted(samples.links("NVIDIA H800", "u" * 8, "uuuduuuu", *["u" * 8] * 6)))["NVLink"]
    down, sound = spot(picture, "GPU1 link 3"), spot(picture, "GPU1 link 2")
    assert [finding.code for finding in down.findings] == ["nvlink-down"] and "Link 3" in down.evidence[0].text
    assert not sound.findings and "Link 2" in sound.evidence[0].text


def test_a_jobs_settings_show_what_they_resolve_to():
    script = "export NCCL_IB_HCA=mlx5_bond_1,mlx5_bond_2\nexport NCCL_IB_GID_INDEX=9\nexport CUDA_VISIBLE_DEVICES=3,1\n"
    picture = pictures(examine(load_fixture("h800-healthy").updated(capture_of(script))), 158)["Job"]
    for resolved in ("2 ports: mlx5_bond_1 and mlx5_bond_2", "an empty slot on", "GPU3 and GPU1"):
        assert resolved in text_of(picture)
    assert spot(picture, "NCCL_IB_GID_INDEX").tone and not spot(picture, "CUDA_VISIBLE_DEVICES").tone


async def test_sixteen_gpus_with_eighteen_links_fit():
    models = samples.links("NVIDIA H100 80GB HBM3", *["u" * 18] * 8)
    async with opened(capture_of(samples.p2p(16, [(14, 15)]), models)) as pilot:
        await view(pilot, "P2P")
        await see(pilot, "GPU0   -  OK", "GPU15  " + "OK " * 14 + "NS! -")
        await view(pilot, "NVLink")
        await see(pilot, "18/18  26.562")


async def test_sixteen_npus_fit():
    node = machines.ascend_a2()
    node["npus"] = [node["npus"][0] | {"card": card, "bus": f"0000:{card + 1:02x}:00.0"} for card in range(16)]
    async with opened(capture_of(npu_smi.npu_info(node))) as pilot:
        await view(pilot, "NPUs")
        await see(pilot, " NPU0 ", " NPU15 ")


async def test_a_cell_leads_to_its_finding_and_back_and_to_its_evidence():
    async with opened("h800-p2p-ns") as pilot:
        await pilot.press("4")
        await see(pilot, "── GPU5 to GPU6", "NS, not supported")
        await pilot.press("k", "left")
        await see(pilot, "── GPU4 to GPU5", "OK, supported")
        await pilot.press("down", "j", "enter")
        await see(pilot, "[Findings]", "── p2p-pair-unsupported")
        await pilot.press("escape")
        await see(pilot, "── GPU6 to GPU5")
        await pilot.press("e")
        await see(pilot, "nvml GPU6:")


async def test_the_mouse_selects_a_cell():
    async with opened("h800-healthy") as pilot:
        await view(pilot, "Map")
        row, line = next((row, line) for row, line in enumerate(shown(pilot).splitlines()) if "reth5" in line)
        await pilot.click(offset=(line.index("reth5"), row))
        await see(pilot, "── reth5 of bond2", "LACP in sync")


@pytest.mark.system
async def test_a_filter_keeps_lines_and_says_when_none_is_left():
    async with opened("h800-healthy") as pilot:
        await view(pilot, "RDMA")
        await pilot.press("/", *"D_6")
        await see(pilot, "── mlx5_bond_6")
        assert "mlx5_bond_5" not in shown(pilot)
        await pilot.press("q", "enter")
        await see(pilot, "No line contains D_6q")
        await pilot.press("escape")
        await see(pilot, "mlx5_bond_5")


async def test_symptoms_hang_under_their_cause():
    async with opened(
        capture_of(samples.dmesg(samples.xid(79), samples.xid(45)), "CUDA error: unspecified launch failure\n")
    ) as pilot:
        await see(pilot, "└ ")
        await pilot.press("j")
        await see(pilot, "Likely a symptom of: GPU 0000:3b:00.0 has fallen")


async def test_node_text_is_shown_literally():
    async with opened(capture_of("[/usr/bin/x][bold] port 1 ==> bond0 (Down)\n")) as pilot:
        await see(pilot, "bond0 ([/usr/bin/x][bold]) is down")
        await pilot.press("tab")
        await see(pilot, "── [/usr/bin/x][bold] on bond0")
        await pilot.press("e")
        await see(pilot, "1> [/usr/bin/x][bold] port 1")
        await pilot.press("escape", "f")
        await see(pilot, "Ticket")


@pytest.mark.system
async def test_help_the_palette_and_the_theme():
    async with opened("h800-healthy") as pilot:
        await pilot.press("?")
        await see(pilot, "Keys and marks")
        await pilot.press("end")
        await see(pilot, "a broken link")
        await pilot.press("escape", ":", *"nvl")
        await see(pilot, "View: NVLink")
        await pilot.press("enter")
        await see(pilot, "[NVLink]")
        await pilot.press("t")
        assert not pilot.app.current_theme.dark


async def test_a_view_that_cannot_be_drawn_says_so_and_the_others_still_work(monkeypatch):
    monkeypatch.setattr(accelerators, "table", lambda *_, **__: 1 / 0)
    async with opened("h800-p2p-ns") as pilot:
        await view(pilot, "GPUs")
        await see(pilot, "could not be drawn", "ZeroDivisionError")
        await view(pilot, "P2P")
        await see(pilot, "NS!")


async def test_a_fault_that_marks_a_view_but_none_of_its_cells_gets_a_line():
    async with opened("h800-no-peermem") as pilot:
        await view(pilot, "RDMA")
        await see(pilot, " ! GPUDirect RDMA is off", "── peermem-not-loaded", "f Fix")


async def test_a_click_elsewhere_ends_a_question():
    async with opened("h800-healthy") as pilot:
        await pilot.press("/")
        await pilot.click(offset=(5, 6))
        await pilot.press("tab")
        await see(pilot, "[Map]")


async def test_the_palette_is_paged_in_a_terminal_with_no_room():
    async with opened("h800-healthy") as pilot:
        await pilot.resize_terminal(1, 1)
        await pilot.press(":")
        await pilot.pause(0.3)
        await pilot.press("pagedown", "pagedown", "escape")
        await pilot.resize_terminal(80, 24)
        await see(pilot, "No fault found")
