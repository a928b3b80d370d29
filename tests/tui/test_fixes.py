import zipfile

import pytest

from nodetriage.fixes.engine.executor import Executor
from tests.helpers import capture_of
from tests.samples import node as samples
from tests.tui.pilot import opened, see, shown

pytestmark = pytest.mark.system


async def test_one_key_reaches_the_confirmation_and_the_rehearsal_ends_green():
    async with opened("h800-p2p-ns", "Next: press f") as pilot:
        await pilot.press("f")
        await see(pilot, "Type 'gpu-reset'")
        await pilot.press("y", "enter")
        await see(pilot, "That did not match")
        await pilot.press(*"gpu-reset", "enter")
        await see(pilot, "FIXED", "REHEARSAL")
        await pilot.press("escape")
        await see(pilot, "No fault found", "cleared")


async def test_ending_a_job_takes_an_agreement_of_its_own():
    async with opened("h800-p2p-busy") as pilot:
        await pilot.press("f")
        await see(pilot, "Type 'end 1 process'", "pid 48211: python pretrain.py (user trainer")
        await pilot.press(*"end 1 process", "enter", *"gpu-reset", "enter")
        await see(pilot, "FIXED")


async def test_an_npu_reset_is_guided_from_the_chip():
    async with opened("ascend-a2-alarm") as pilot:
        await pilot.press("tab")
        await see(pilot, "── NPU 5 chip 0")
        await pilot.press("f")
        await see(pilot, "Type 'npu-reset'")
        await pilot.press(*"npu-reset", "enter")
        await see(pilot, "FIXED")


async def test_saved_output_is_only_previewed():
    async with opened(capture_of(samples.p2p(8, [(5, 6)])), "[FILES]", "press f for the steps") as pilot:
        await pilot.press("f")
        await see(pilot, "PREVIEW")
        await pilot.press("y", "enter")
        assert pilot.app.screen.thread is None


async def test_read_only_removes_fixes():
    async with opened("h800-p2p-ns", "e Evidence", read_only=True) as pilot:
        await pilot.press("f")
        assert pilot.app.screen is pilot.app.node_screen
        assert "f Fix" not in shown(pilot) and "press f" not in shown(pilot)


async def test_tab_and_clicks_leave_the_keys_with_the_question():
    async with opened("h800-bond-member-down") as pilot:
        await pilot.press("f")
        await see(pilot, "Type 'y'")
        await pilot.press("tab")
        await pilot.click(offset=(20, 5))
        await pilot.press("y", "enter")
        await see(pilot, "FIXED")


async def test_preconditions_that_cannot_be_read_refuse_the_fix(monkeypatch):
    monkeypatch.setattr(Executor, "prepare", lambda *_: 1 / 0)
    async with opened("h800-p2p-ns") as pilot:
        await pilot.press("f")
        await see(pilot, "the preconditions could not be read")


@pytest.mark.system  # slow
async def test_keys_alone_lead_from_a_failed_fix_to_a_saved_ticket(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    async with opened("h800-p2p-persists") as pilot:
        await pilot.press("f")
        await see(pilot, "Type 'gpu-reset'")
        await pilot.press(*"gpu-reset", "enter")
        await see(pilot, "STILL BROKEN", "Next: Reboot the node", "Press f for the next step")
        await pilot.press("escape")
        await see(pilot, "Next: gpu-reset did not fix it. Reboot the node")
        await pilot.press("f", "c")
        await see(pilot, "Next: Power-cycle the node")
        await pilot.press("f", "c")
        await see(pilot, "Next: Have the part replaced")
        await pilot.press("T")
        await see(pilot, "Press s to save", "Please diagnose and replace the part")
        await pilot.press("s", "enter")
        await see(pilot, "Saved the ticket")
    (saved,) = tmp_path.glob("*-ticket.zip")
    with zipfile.ZipFile(saved) as archive:
        summary = archive.read("SUMMARY.txt").decode()
        assert "before-first-fix.zip" in archive.namelist()
    assert all(f"{fix} did not fix" in summary for fix in ("gpu-reset", "reboot", "power-cycle"))
    assert "serial 1650000000105" in summary


@pytest.mark.system  # slow
async def test_a_fix_that_needs_a_drain_leads_to_it_and_then_to_the_resume():
    async with opened("h800-p2p-slurm", "press f to fix it") as pilot:
        await pilot.press("f")
        await see(pilot, "REFUSED", "Press D to drain")
        for key, answer, result in (
            ("D", "y", "Press f"),
            ("f", "gpu-reset", "Press R"),
            ("R", "y", "back in service"),
        ):
            await pilot.press(key)
            await see(pilot, f"Type '{answer}'")
            await pilot.press(*answer, "enter")
            await see(pilot, result)


@pytest.mark.system  # slow
async def test_the_header_names_the_step_that_failed():
    async with opened("h800-p2p-dcgm-stuck") as pilot:
        await pilot.press("f")
        await see(pilot, "Type 'gpu-reset'")
        await pilot.press(*"gpu-reset", "enter")
        await see(pilot, "STILL BROKEN", "systemctl status nvidia-dcgm")
        await pilot.press("escape")
        await see(pilot, 'Next: gpu-reset stopped at the step "Stop nvidia-dcgm"')


@pytest.mark.system  # slow
async def test_a_fix_is_undone_by_its_key():
    async with opened("h800-bond-member-down") as pilot:
        await pilot.press("u")
        await see(pilot, "No fix has run")
        for key, answer, result in (("f", "y", "FIXED"), ("u", "undo", "The fix is undone")):
            await pilot.press(key)
            await see(pilot, f"Type '{answer}'")
            await pilot.press(*answer, "enter")
            await see(pilot, result)
        await pilot.press("escape")
        await see(pilot, "WARNING", "reth7")
