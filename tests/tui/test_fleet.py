import pytest

from nodetriage.cli.fleet_options import compared
from nodetriage.knowledge.profile import Profile
from nodetriage.tui.fleet_app import FleetApp
from tests.fleet.recordings import NEW_KERNEL, node, save
from tests.tui.pilot import SMALL, see, shown


@pytest.mark.system
async def test_the_fleet_screen_opens_nodes_and_outliers_and_comes_back(tmp_path):
    folder = save(tmp_path / "fleet", [node(1), node(2, NEW_KERNEL), node(3, base="h800-p2p-ns")])
    (tmp_path / "fleet/[red]lost.zip").write_bytes(b"")
    async with FleetApp(compared([folder], Profile())).run_test(size=SMALL) as pilot:
        await see(pilot, "4 nodes: 1 critical, 1 unknown, 2 ok", "Outlier in kernel", "[red]lost")
        await pilot.press("enter")
        await see(pilot, "Drain:", "RECORDING", "node03")
        assert pilot.app.node_screen._executor is None and "to fix it" not in shown(pilot)
        await pilot.press("escape")
        await see(pilot, "[Nodes 4]")
        await pilot.press("down", "enter")
        await see(pilot, "There is no recording of [red]lost")
        await pilot.press("tab")
        await see(pilot, "[Outliers 1]", "6.8.0-45-generic: node02")
        await pilot.press("enter")
        await see(pilot, "that differ in kernel")
        assert "node01" not in shown(pilot)
        await pilot.press("escape", "escape", "slash", "0", "1", "enter")
        await see(pilot, "/01", "node01: ok")
        assert "node02" not in shown(pilot)


async def test_an_empty_list_says_why(tmp_path):
    folder = save(tmp_path / "fleet", [node(1), node(2)])
    async with FleetApp(compared([folder], Profile())).run_test(size=SMALL) as pilot:
        await see(pilot, "[Nodes 2]")
        await pilot.press("tab")
        await see(pilot, "No outlier was found")
        await pilot.press("tab", "slash", "z", "z", "enter")
        await see(pilot, "Nothing matches the filter")
