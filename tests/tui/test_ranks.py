import time

import pytest
from msgspec import structs

from nodetriage.diagnose.finding import Code
from nodetriage.facts.document import Quote
from nodetriage.facts.live_ranks import Limits, Watch
from nodetriage.facts.ranks import Collective, Frame, Position, Rank
from nodetriage.facts.sections import LiveJob, RankTable
from nodetriage.tui.changes import Changes
from nodetriage.tui.pictures import ranks
from nodetriage.tui.pictures.model import Scene, width_of
from nodetriage.tui.trends import Trends
from tests.helpers import capture_of, pasted
from tests.standin import bundled_jobs
from tests.tui.pilot import opened, see, shown

QUOTE = Quote("job.out", 1, "a line")
CODE = Code(name="x", summary="", explanation="", advice="", source="", severity="critical", owner="application")


def waiting(number, per_host=8, sequence=7):
    positions = {"0": Position(QUOTE, pending=[Collective(sequence, QUOTE, "all_reduce")])}
    return Rank(number, QUOTE, f"gpu{number // per_host:03}", device=number % per_host, positions=positions)


def drawn(rows, blamed=(), hosts=(), **table):
    finding = structs.replace(CODE.finding("job", "It hangs", []), ranks=blamed, hosts=hosts)
    report = structs.replace(pasted("hello"), findings=[finding])
    report.node.runs.ranks = RankTable(ranks={rank.number: rank for rank in rows}, **table)
    picture = ranks.VIEW.draw(Scene(report, report.node, 78, Changes(), Trends()))
    assert max(map(width_of, picture.lines)) <= 78
    return [" ".join("".join(cell.text for cell in line).split()) for line in picture.lines]


def test_4096_ranks_take_five_lines():
    rows = [waiting(number) for number in range(4096)]
    rows[2077].positions, rows[2077].stack = {}, [Frame("load", "/src/data.py", 4)]
    assert drawn(rows, (2077,), ("gpu259",)) == [
        "! 1 rank 2077 TO BLAME: in load (data.py:4)",
        "a 4095 ranks 0-2076,2078-4095 waits in all_reduce 7",
        "host 0 1 2 3 4 5 6 7 ranks",
        "gpu259! a a a a a ! a a 2077 to blame",
        "gpu[000-258,260-511] a a a a a a a a 511 hosts: 0-2071,2080-4095",
    ]


def test_ranks_that_all_differ_keep_the_culprit_on_top_and_are_drawn_quickly():
    started = time.process_time()
    lines = drawn([waiting(number, sequence=number * number % 4099 % 7) for number in range(4096)], (4095,))
    assert time.process_time() - started < 2
    assert [line[0] for line in lines[:6]] == list("!abcd+") and "in 3 different states" in lines[5]
    assert lines[7].startswith("gpu511") and lines[7].endswith("! 4095 to blame")


def test_a_rank_without_a_row_is_not_heard_from_and_is_blamed_only_by_a_finding():
    lines = drawn([waiting(number) for number in (0, 1, 4, 6, 7)], (5,), size=8)
    assert "! 1 rank 5 TO BLAME: not heard from" in lines and "? 2 ranks 2-3 not heard from" in lines
    assert lines[-1].startswith("gpu000 a a . . a . a a")


def test_a_stopped_process_is_not_like_those_with_the_same_call():
    watches = {at: Watch(QUOTE, Limits(75, 8, 25), states=states) for at, states in enumerate(["SR", "SS", "TT", "S-"])}
    assert drawn(map(waiting, range(4)), live=LiveJob(watches=watches))[:3] == [
        "a 2 ranks 0-1 waits in all_reduce 7",
        "b 1 rank 2 stopped; waits in all_reduce 7",
        "c 1 rank 3 its process has ended; waits in all_reduce 7",
    ]


def test_a_host_is_blamed_without_its_ranks():
    lines = drawn([waiting(number) for number in range(24)], hosts=("gpu001",))
    assert lines[2] == "gpu001! a a a a a a a a host to blame" and "blame" not in lines[0].lower() + lines[3]


@pytest.mark.parametrize("host", [None, "one", "h" * 300, "名前" * 30], ids=["none", "short", "long", "wide"])
def test_many_ranks_on_one_host_or_on_none_all_have_a_cell(host):
    lines = drawn([structs.replace(waiting(number, 40), host=host) for number in range(40)], (39,))
    assert "39 to blame" in lines[3] and "a ! " in lines[3]


@pytest.mark.system
async def test_enter_shows_a_ranks_stack_and_last_lines_and_any_other_rank_can_be_found():
    async with opened("job-hung") as pilot:
        await see(pilot, "Rank     21", "Host     gpu-03")
        await pilot.press("2")
        await see(pilot, "b b b b b ! b b  21 to blame", "── rank 21 on gpu-03")
        await pilot.press("enter")
        await see(pilot, "To blame", "next_batch (train.py:52)", "22: gpu-03:41205")
        await pilot.press("/", *"99", "enter")
        await see(pilot, "No rank or host 99")
        await pilot.press("/", *"gpu-04", "enter", "n")
        await see(pilot, "rank 25 on gpu-04  2 of 8", "--pid 41301")
        assert "To blame" not in shown(pilot)
        await pilot.press("e")
        await see(pilot, "job-log.txt:81", "quote 1 of")
        await pilot.press("escape", "escape")
        await see(pilot, "[Ranks!]")


async def test_timers_alone_give_a_view():
    async with opened(capture_of("\n".join(bundled_jobs.steps(32, 10)))) as pilot:
        await pilot.press("2")
        await see(pilot, "TO BLAME: forward-compute above the median", "(host not known)  a a ! a", "1.8 s, median 1.2")
