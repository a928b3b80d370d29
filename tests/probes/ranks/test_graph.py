"""Who waits for whom, from Flight Recorder dumps and from tables as logs fill them."""

import pytest

from nodetriage.diagnose.probe import Unreadable
from nodetriage.engine.workbench import examine
from nodetriage.facts.document import Quote
from nodetriage.facts.ranks import Position
from nodetriage.facts.sections import RankTable
from nodetriage.probes.ranks import graph
from tests.helpers import outcome
from tests.samples.dumps import IN_ALL_REDUCE, IN_LOADER, IN_SAVE, call, capture, dumps, stacks, steps

WAITING, ABSENT = steps(5, 1), steps(5)
PAIRS = {"0": range(4), "1": (0, 1), "2": (2, 3)}
LINE = Quote("job.log", 1, "a line")


def blame(files):
    (finding,) = examine(capture(files)).findings
    assert not finding.drain
    return finding


def doubt(files):
    report = examine(capture(files))
    assert (report.verdict, report.findings, report.node.unreadable) == ("unknown", [], [])
    return outcome(report, "run.ranks").reason


def pending(*names, group="0"):
    return [call(number, name, done=False, group=group) for number, name in enumerate(names, 1)]


def test_a_rank_that_waits_in_another_group_is_not_blamed():
    in_pair = [*ABSENT, *steps(2, 1, group="2")]
    finding = blame(dumps(WAITING, WAITING, in_pair, [*ABSENT, *steps(2, group="2")], groups=PAIRS))
    assert (finding.code, finding.ranks) == ("rank-never-arrived", (3,))


def test_waits_are_followed_down_a_pipeline_whose_peers_are_counted_within_the_group():
    stages = {"0": range(4), "1": (1, 2, 3)}
    calls = [[*ABSENT, *pending(name, group="1")] for name in ("recv 0<-1", "recv 1<-2")]
    assert blame(dumps(WAITING, *calls, ABSENT, groups=stages)).ranks == (3,)


def test_two_ranks_that_both_receive_first_are_a_cycle():
    finding = blame(dumps(pending("recv 0<-1"), pending("recv 1<-0")))
    assert (finding.code, finding.ranks) == ("ranks-wait-in-cycle", (0, 1))


def test_a_ring_of_posted_sends_and_receives_is_no_cycle():
    ring = [pending(f"send {rank}->{(rank + 1) % 3}", f"recv {rank}<-{(rank - 1) % 3}") for rank in range(3)]
    assert "may still be running" in doubt(dumps(*ring))


def test_the_parts_of_a_finished_batch_are_not_pending():
    batch = [*pending("send 2->3"), call(1, "coalesced") | {"is_p2p": True}]
    assert blame(dumps(WAITING, WAITING, [*batch, *ABSENT], WAITING)).ranks == (2,)


def test_in_a_cycle_the_rank_that_left_the_common_order_is_blamed():
    in_pair = pending("all_reduce", group="1")
    finding = blame(dumps([*ABSENT, *in_pair], [*WAITING, *in_pair], WAITING, WAITING, groups=PAIRS))
    assert (finding.code, finding.ranks) == ("ranks-wait-in-cycle", (0,))


def test_a_rank_that_skips_its_subgroup_is_blamed_and_not_its_partner():
    def made(group, *last):
        return [*(call(step, group=each) for step in range(1, 6) for each in (group, "0")), *last]

    in_all, others = call(6, done=False), made("2", call(6, group="2"), call(6, done=False))
    in_pair = call(6, group="1", done=False)
    assert blame(dumps(made("1", in_pair), made("1", in_all), others, others, groups=PAIRS)).ranks == (1,)
    done, extra = call(6, group="1"), call(7, group="1", done=False)
    assert blame(dumps(made("1", done, extra), made("1", done, in_all), others, others, groups=PAIRS)).ranks == (0,)


def test_a_root_that_ran_ahead_of_a_broadcast_does_not_make_the_others_stuck():
    inside = [*ABSENT, call(6, "broadcast", done=False)]
    root = [*ABSENT, call(6, "broadcast"), call(7, done=False)]
    finding = blame(dumps(root, inside, ABSENT, inside))
    assert (finding.code, finding.ranks) == ("rank-never-arrived", (2,))


@pytest.mark.parametrize(
    ("odd", "words"),
    [
        (call(6, "broadcast", done=False), "called broadcast where the others called all_reduce"),
        (call(6, "broadcast"), "called broadcast"),
        (call(6, size=512, done=False), "passed 512 elements where the others passed 1024 elements"),
        (call(6, kind="Half", done=False), "passed Half"),
    ],
)
def test_another_call(odd, words):
    finding = blame(dumps(WAITING, [*ABSENT, odd], WAITING))
    assert (finding.code, finding.ranks) == ("rank-call-differs", (1,))
    assert words in finding.title


def test_of_two_ranks_that_disagree_neither_is_blamed():
    finding = blame(dumps(WAITING, [*ABSENT, call(6, "barrier", done=False)]))
    assert (finding.code, finding.ranks) == ("rank-call-differs", ())


def test_groups_of_one_split_share_a_name_but_not_their_calls():
    files = dumps(steps(3, group="1"), steps(3, group="1"), groups={"1": (0, 1)})
    files |= dumps(None, None, *[steps(9, group="1", size=8)] * 2, groups={"1": (2, 3)})
    assert examine(capture(files)).verdict == "ok"


@pytest.mark.parametrize(
    ("calls", "words"),
    [
        ([WAITING] * 4, "may still be running"),
        ([WAITING, steps(6), WAITING, steps(6)], "may still be running"),
        ([steps(5, 9), steps(6, 9), steps(6, 8), steps(7, 7)], "as in any job that is running"),
        ([steps(8, 1), steps(8, 1), ABSENT, steps(8, 1)], "not taken at the same moment"),
        ([WAITING, WAITING, ABSENT, ABSENT], "as in any job that is running"),
        ([WAITING, WAITING, WAITING, None], "nothing shows how far rank 3 got"),
    ],
)
def test_what_a_running_job_or_a_missing_dump_could_show_blames_nobody(calls, words):
    assert words in doubt(dumps(*calls))


def test_one_wait_among_ranks_that_are_free_is_no_hang():
    idle = [[*ABSENT, *steps(2, group=group)] for group in "122"]
    assert "that is running" in doubt(dumps([*ABSENT, *steps(2, 1, group="1")], *idle, groups=PAIRS))


def test_a_timeout_in_the_log_shows_that_half_the_ranks_never_arrived():
    log = (
        "[rank0]:[E309 02:51:13.977487124 ProcessGroupNCCL.cpp:616] [Rank 0] Watchdog caught collective operation "
        "timeout: WorkNCCL(SeqNum={}, OpType=ALLREDUCE, NumelIn=1024, NumelOut=1024, Timeout(ms)=600000) ran for "
        "600015 milliseconds before timing out.\n"
    )
    for sequence, ranks in ((6, (2, 3)), (90, ())):
        report = examine(capture(dumps(WAITING, WAITING, ABSENT, ABSENT) | {"job.log": log.format(sequence)}))
        assert report.findings[0].ranks == ranks


def test_gloo_has_no_device_to_blame():
    assert "that is running" in doubt(dumps(steps(5, 1, backend="gloo"), *[steps(6, 1, backend="gloo")] * 3))


def test_a_job_whose_calls_have_all_ended_is_ok():
    assert examine(capture(dumps(*[ABSENT] * 4))).verdict == "ok"


def test_a_culprit_is_named_beside_a_missing_dump_which_is_mentioned():
    finding = blame(dumps(WAITING, None, ABSENT, WAITING))
    assert finding.ranks == (2,)
    assert "how far rank 1 got" in finding.explanation


def test_only_a_stack_shows_that_a_rank_of_gloo_waits_in_a_receive():
    waiting, idle = steps(5, 1, backend="gloo"), steps(5, backend="gloo")
    idle[-1]["op_id"] += 3
    files = dumps(waiting, idle, idle, waiting, waiting, groups={})
    assert "gloo does not record" in doubt(files)
    finding = blame(files | stacks(None, ["recv (torch/distributed/distributed_c10d.py:2799)"], IN_LOADER))
    assert finding.ranks == (2,)
    assert "next_batch (train.py:17)" in finding.title


def test_a_rank_that_is_behind_because_it_saves_is_no_alarm():
    finding = blame(dumps(ABSENT, WAITING, WAITING) | stacks(IN_SAVE, IN_ALL_REDUCE, IN_ALL_REDUCE))
    assert (finding.code, finding.severity, finding.ranks) == ("rank-saving-checkpoint", "info", ())


def logged(*counters):
    table = RankTable(size=len(counters))
    for number, each in enumerate(counters):
        rank = table.add(number, LINE)
        rank.host, rank.device = f"gpu-{number // 2}", number % 2
        rank.positions = {"0": Position(LINE, *each)} if each else {}
    return table


def test_the_watchdogs_counters_alone_name_rank_host_and_gpu():
    finding = graph.judge(logged((8, 7), (8, 7), (8, 7), (7, 7)))
    assert (finding.ranks, finding.hosts) == ((3,), ("gpu-1",))
    assert finding.title == "Rank 3 (gpu-1, GPU 1) never arrived at collective 8"
    assert graph.judge(logged((8, 7), (8, 7), (7, 7), (7, 7))).ranks == (2, 3)
    assert graph.judge(logged((8, 7), (8, 6), (8, 7))).code == "rank-stuck-in-call"


def test_a_rank_without_a_line_is_blamed_only_if_it_is_known_not_to_answer():
    table = logged((8, 7), None, (8, 7))
    assert isinstance(graph.judge(table), Unreadable)
    table.ranks[1].unresponsive = LINE
    assert graph.judge(table).ranks == (1,)


def test_a_long_chain_of_named_peers_ends_at_one_rank_or_closes():
    table = logged(*[None] * 3000)
    for number in range(2999):
        table.ranks[number].waits_for[number + 1] = LINE
    assert graph.judge(table).ranks == (2999,)
    table.ranks[2999].waits_for[2998] = LINE
    assert graph.judge(table).ranks == (2998, 2999)
