import pytest
from textual.events import Paste

from tests.samples import node as samples
from tests.tui.pilot import opened, see


@pytest.mark.system
async def test_pastes_add_up_and_can_be_dropped():
    async with opened("h800-healthy", "No fault found") as pilot:
        pilot.app.post_message(Paste(samples.LSMOD))
        await see(pilot, "1 input")
        pilot.app.post_message(Paste(samples.PROPRIETARY))
        await see(pilot, "GPUDirect RDMA is off")
        await pilot.press("escape")
        await see(pilot, "No fault found")


async def test_a_screen_that_a_paste_replaced_takes_its_last_messages():
    async with opened("h800-healthy") as pilot:
        old = pilot.app.node_screen
        pilot.app.post_message(Paste(samples.LSMOD))
        await see(pilot, "1 input")
        old._views._draw_rule()
        old.on_board_moved()
