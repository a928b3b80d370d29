"""The forms of the tasks: the palette, bad input, and what they must not do."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from nodetriage.capture import recording
from nodetriage.collect.live import LiveNode
from nodetriage.engine.plugins import installed
from nodetriage.fixtures import examples
from nodetriage.fleet.judge import judge
from nodetriage.fleet.survey import survey
from nodetriage.inputs.load import load_inputs
from nodetriage.knowledge.profile import Profile
from nodetriage.tui.fleet_app import FleetApp
from nodetriage.tui.runbooks import RUNBOOKS
from nodetriage.tui.screens.node import NodeScreen
from nodetriage.tui.tasks import TASKS
from tests.helpers import h800
from tests.standin import machines
from tests.standin.node import NODETRIAGE
from tests.system.ssh_server import SshServer
from tests.tui.pilot import opened, see, shown, typed

system = pytest.mark.system


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def commands(pilot):
    return {each.title for each in pilot.app.get_system_commands(pilot.app.screen)}


def test_every_step_names_probes_or_a_task_that_exist():
    ids = [probe.id for probe in installed().probes]
    for step in (step for book in RUNBOOKS for step in book.steps):
        assert step.task in TASKS or step.probes, step.title
        assert all(any(each.startswith(prefix) for each in ids) for prefix in step.probes), step.title


def test_no_key_has_two_meanings():
    keys = [key for binding in NodeScreen.BINDINGS for key in binding.key.split(",")]
    assert len(keys) == len(set(keys))


@system
def test_no_form_is_imported_before_it_opens():
    script = "import sys, nodetriage.tui.app, nodetriage.tui.screens.node; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    late = ("tui.screens.sheet", "tui.runbooks", "tui.tasks.pages", "bench", "fleet", "generate")
    assert [name for name in late if f"nodetriage.{name}" in loaded] == []


@system
async def test_the_palette_has_every_task_that_applies_and_opens_it():
    offered = set()
    for name in ("h800-healthy", "ascend-310p-kubernetes"):
        async with opened(name) as pilot:
            offered |= {title.partition(" (")[0] for title in commands(pilot)}
            assert ("Create a vNPU (+)" in commands(pilot)) == name.startswith("ascend")
            await pilot.press("colon")
            await typed(pilot, "sorted by switch")
            await see(pilot, "Write a host file")
            await pilot.press("enter")
            await see(pilot, "Nodes from")
            assert {"Start", "Back"} <= commands(pilot)
    assert {task.title for task in TASKS.values()} | {f"Runbook: {book.title}" for book in RUNBOOKS} <= offered


@system
async def test_read_only_offers_no_change_and_no_load():
    async with opened("ascend-310p-kubernetes", read_only=True) as pilot:
        for key in ("plus", "minus", "L"):
            await pilot.press(key)
            await see(pilot, "--read-only")
        await pilot.press("B", "G", "enter")
        await see(pilot, "RUNBOOK", "--read-only")


@system
async def test_a_vnpu_in_use_is_refused_and_an_unscripted_change_is_only_shown():
    async with opened("ascend-310p-kubernetes") as pilot:
        await pilot.press("minus", "enter")
        await see(pilot, "PREVIEW", "destroy-vnpu -i 1 -c 0 -v 102")
        await pilot.press("escape", "left")
        await see(pilot, "[101]", "not met: npu-smi shows vNPU 101 as idle")
        await pilot.press("escape", "B", "G")
        await see(pilot, "to do  Destroy a vNPU")


@system
async def test_a_job_file_that_is_missing_or_unknown_is_never_ok_and_stays_text(here):
    Path("my [b]notes").write_text("lunch at noon\n")
    async with opened("h800-healthy") as pilot:
        await pilot.press("J")
        for name, said in (
            ("gone.sh", "gone.sh"),
            ("-", "./-"),
            ("'open", "A quote is not closed"),
            ("my [b]notes", "UNKNOWN  my [b]notes was not understood"),
        ):
            await pilot.press("ctrl+u")
            await typed(pilot, name)
            await see(pilot, "Press Enter to start")
            await pilot.press("enter")
            while "Press Enter to start" in shown(pilot) or "Working" in shown(pilot):
                await pilot.pause(0.02)
            assert said in "".join(shown(pilot).splitlines()[3:]) and "bug" not in shown(pilot)
        await pilot.press("escape")
        await see(pilot, "No fault found")


@system
async def test_an_opened_config_is_mended_in_a_copy_and_no_file_is_overwritten(here):
    Path("c.json").write_text(text := examples.example("cluster-config").text)
    async with opened(load_inputs(["c.json"])) as pilot:
        await pilot.press("C", "enter", "pagedown", "pagedown")
        await see(pilot, "CRITICAL  Lines 12 and 13")
        await pilot.press("down")
        await typed(pilot, "Ascend910B3")
        await pilot.press("enter")
        await see(pilot, "Its corrected copy has none")
        await pilot.press("enter", "ctrl+u", *"c.json", "enter")
        await see(pilot, "The file was not saved")
        await pilot.press("enter", "enter")
        await see(pilot, "--cluster_config=", "It passes")
    assert Path("c.json").read_text() == text
    assert "<soc_version>" not in Path("c-corrected.json").read_text()


@system
async def test_a_host_file_from_recordings_follows_slurms_topology(here):
    os.mkdir("r")
    for name, capture in examples.cluster().items():
        recording.save(capture, Path(f"r/{name}.zip"))
    Path("t").write_text("SwitchName=a Nodes=h800-[01,05]\nSwitchName=b Nodes=h800-[02-04]\n")
    async with opened("h800-healthy") as pilot:
        await pilot.press("H", "right", "down", "r", "down", "t", "down")
        await typed(pilot, "h800-03")
        await pilot.press("enter")
        await see(pilot, "the master h800-03 is not healthy")
        await pilot.press("backspace", "4", "down", "8", "enter")
        await see(pilot, "h800-04 is the master")
        await pilot.press("enter", "enter")
        await see(pilot, "Saved to")
    assert Path("hostfile.txt").read_text() == "".join(f"h800-0{n} slots=8\n" for n in (4, 2, 1, 5))


@system
async def test_on_a_live_node_hosts_are_asked_over_ssh(standin, monkeypatch, tmp_path, here):
    node = standin(h800())
    node.enter(monkeypatch.setenv)
    (tmp_path / "ssh").mkdir()
    server = SshServer(tmp_path / "ssh")
    try:
        for name, script in {
            "ssh": f'exec /usr/bin/ssh -F {server.config} "$@"',
            "nodetriage": f'exec {NODETRIAGE} "$@" --root {node.root}',
        }.items():
            (node.folder / "bin" / name).write_text(f"#!/bin/sh\n{script}\n")
            (node.folder / "bin" / name).chmod(0o755)
        variables = " ".join(f"{name}='{value}'" for name, value in node.environment.items())
        (node.folder / "login").write_text(f'exec env {variables} sh -c "$SSH_ORIGINAL_COMMAND"\n')
        key = server.folder / "user_key.pub"
        key.write_text(f'command="exec sh {node.folder}/login" {key.read_text()}')
        async with opened(LiveNode(node.root, deadline=60), "No fault found") as pilot:
            await pilot.press("H", "down", "a", "enter")
            await see(pilot, "1 of 1 nodes are listed")
    finally:
        server.close()


@system
async def test_on_a_live_node_a_vnpu_is_created(standin, monkeypatch):
    node = standin(machines.ascend_310p())
    node.enter(monkeypatch.setenv)
    async with opened(LiveNode(node.root, deadline=60), "No fault found") as pilot:
        await pilot.press("plus", "enter")
        await see(pilot, "LIVE", "Type 'y'")
        await pilot.press("y", "enter")
        await see(pilot, "FIXED", "has vNPU")


@system
async def test_the_fleets_screen_lists_its_healthy_nodes(here):
    app = FleetApp(survey(judge(["fixture:h800-p2p-ns", "fixture:h800-healthy"], Profile())))
    async with app.run_test() as pilot:
        await see(pilot, "Host file")
        await pilot.press("H", "enter")
        await see(pilot, "Save as")
        await pilot.press("enter")
        await see(pilot, "Saved to")
    assert Path("hostfile.txt").read_text() == "h800-healthy\n"
