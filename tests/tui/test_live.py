import threading
from pathlib import Path

import pytest
from msgspec import structs

from nodetriage.collect.live import LiveNode
from nodetriage.diagnose.probe import ProbeResult
from nodetriage.engine.workbench import examine
from nodetriage.fixtures import fixture_names, load_fixture
from nodetriage.inputs.load import load_inputs
from nodetriage.knowledge.profile import Profile
from nodetriage.tui import feed
from nodetriage.tui.changes import Changes
from nodetriage.tui.trends import Trends
from tests.helpers import changed, h800
from tests.samples import node as samples
from tests.standin import machines
from tests.tui.pilot import opened, see, shown, view

pytestmark = pytest.mark.system


@pytest.fixture
def entered(standin, monkeypatch):
    def enter(described):
        node = standin(described)
        node.enter(monkeypatch.setenv)
        return node

    return enter


async def test_it_paints_before_collection_ends_and_fills_in(entered):
    node = entered(h800(nvml={"hang.nvmlInit": 1}, bonds__3__members__1__carrier=False))
    async with opened(LiveNode(node.root, deadline=100), "has lost reth7", "still reading gpu") as pilot:
        assert "f Fix" not in shown(pilot)


async def test_r_reads_the_node_again(entered):
    node = entered(h800())
    async with opened(LiveNode(node.root, deadline=100), "No fault found", "[LIVE]") as pilot:
        node.save(machines.break_pair(node.load()))
        await pilot.press("r")
        await see(pilot, "NEW critical GPU5 and GPU6 cannot")


async def test_r_reads_opened_files_again(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # a long path would break the line of the message
    (path := Path("ports")).write_text(samples.ibdev2netdev())
    async with opened(load_inputs([str(path)]), "No fault", inputs=(str(path),)) as pilot:
        path.write_text(samples.ibdev2netdev(down=[3]))
        await pilot.press("r")
        await see(pilot, "bond3 (mlx5_bond_3) is down")
        path.unlink()
        await pilot.press("r")
        await see(pilot, "out of date", "directory")  # one word, since the line wraps


async def test_without_an_accelerator_it_says_so_and_offers_the_bundled_nodes(entered):
    async with opened(
        LiveNode(entered(machines.bare()).root), "No NVIDIA GPU, AMD Instinct or Ascend NPU was found on this"
    ) as pilot:
        await see(pilot, "Teaches  A healthy training node")
        await pilot.press("enter")
        await see(pilot, f"{fixture_names()[0]} (synthetic")


async def test_a_watch_marks_what_is_new_and_cleared_and_draws_sparklines(entered):
    node = entered(h800())
    async with opened(LiveNode(node.root, deadline=100), "No fault found", interval=0.1) as pilot:
        await pilot.press("w")
        await see(pilot, "[WATCHING] h800-01")
        warm = {"gpus__0__health__temperature": 70, "gpus__0__health__margin": 17}
        node.save(changed(node.load(), bonds__3__members__1__carrier=False, **warm))
        await see(pilot, "NEW warning bond3 (mlx5_bond_3) has lost reth7")
        node.save(changed(node.load(), bonds__3__members__1__carrier=True))
        await see(pilot, "No fault found", "cleared")
        await view(pilot, "GPUs")
        await see(pilot, "70 C", "▆")


@pytest.mark.cold
def test_no_process_has_nvml_loaded_between_the_rounds_of_a_watch(entered):
    node, stop = entered(h800()), threading.Event()
    readings = feed.live(LiveNode(node.root, deadline=100), Profile(), 0.01, stop)
    whole = (reading for reading in readings if not reading.triage.report.node.capture.pending)
    for _ in range(2):
        assert len(next(whole).triage.report.node.gpus) == 8
        (supervisor,) = [
            folder
            for children in Path("/proc/self/task").glob("*/children")
            for pid in children.read_text().split()
            if str(node.folder).encode() in ((folder := Path("/proc", pid)) / "environ").read_bytes()
        ]
        assert "libnvidia-ml" not in (supervisor / "maps").read_text()
        assert (supervisor / f"task/{supervisor.name}/children").read_text() == ""
    readings.close()


def test_a_fault_has_not_cleared_while_its_probe_cannot_read():
    faulty, healthy, changes = examine(load_fixture("h800-p2p-ns")), examine(load_fixture("h800-healthy")), Changes()
    changes.note(faulty)
    changes.note(structs.replace(healthy, probes=[ProbeResult("gpu.p2p", "unknown", "timed out")]))
    assert not changes.cleared
    changes.note(faulty)
    assert not changes.new
    changes.note(healthy)
    assert list(changes.cleared) == [faulty.findings[0].key]


def test_counters_become_rates(live):
    trends = Trends()
    for second, words, errors in ((0, 0, 5), (10, 2_500_000_000, 25)):
        node = machines.bare() | {"ports": [machines.port(0)]}
        node["ports"][0]["counters"] = {"counters/port_xmit_data": words, "counters/symbol_error": errors}
        trends.note(live(node).node, second)
    assert (trends.latest("mlx5_0", "sent"), trends.latest("mlx5_0", "wire.symbol_error")) == (1e9, 2)


async def test_a_first_reading_that_fails_says_what_to_do(monkeypatch):
    monkeypatch.setattr(feed, "triage", lambda *_, **__: 1 / 0)
    async with opened("h800-healthy", "the reading failed; r tries again", "ZeroDivisionError") as pilot:
        monkeypatch.undo()
        await pilot.press("r")
        await see(pilot, "No fault found")


async def test_a_watch_goes_on_after_a_look_at_a_fix(entered):
    node = entered(h800(bonds__3__members__1__carrier=False))
    async with opened(LiveNode(node.root, deadline=100), "f Fix", watch=True, interval=0.1) as pilot:
        await pilot.press("f")
        await see(pilot, "bond-member-up:", "esc Back")
        await pilot.press("escape")
        node.save(changed(node.load(), bonds__3__members__1__carrier=True))
        await see(pilot, "[WATCHING]", "cleared")
