"""From a job's logs to the rank that is to blame, and from there to its node."""

from signal import Signals

import pytest

from nodetriage.capture.model import Capture, Observation, Origin
from nodetriage.engine.workbench import examine
from nodetriage.facts.node import job_table
from nodetriage.inputs.sieve import Sieve
from nodetriage.parse.builtin import PARSERS
from tests.helpers import codes, mostly_system, outcome, pasted
from tests.standin.job_logs import bus, by_rank, crash, idle, init, one_file, start, text, timeout, unanswered

OOM = "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB. GPU 0 has a total capacity of 79.11 GiB"
LOST = "RuntimeError: [../third_party/gloo/gloo/transport/tcp/pair.cc:534] Connection closed by peer [10.0.0.2]:4121"


def given(files):
    return examine(Capture(Origin("files"), tuple(Observation(f"input:{name}", text=files[name]) for name in files)))


def each_apart(ranks):
    return {f"logs/{rank}/stderr.log": text(lines) for rank, lines in ranks.items()}


def blamed(report):
    return sorted({rank for finding in report.findings for rank in finding.ranks})


def rows(report):
    return {
        number: (rank.host, rank.address, rank.pid, rank.device, rank.bus_id, rank.versions, rank.transport,
                 {group: at.completed for group, at in rank.positions.items()}, bool(rank.first_error))
        for number, rank in job_table(report.nodes).ranks.items()
    }  # fmt: skip


def summary(*entries, stopped=()):
    """As torchrun 2.13 prints it. The last entry is the root cause."""
    blocks = [
        f"[{at}]:\n  time      : 2026-03-09_{time}\n  host      : gpu-{rank // 8:02}.example.org\n"
        f"  rank      : {rank} (local_rank: {rank % 8})\n  exitcode  : {code} (pid: {4000 + rank % 8})\n"
        f"  error_file: <N/A>\n  traceback : Signal {-code} ({Signals(-code).name}) received by PID {4000 + rank % 8}\n"
        for at, (rank, code, time) in enumerate(entries)
    ]
    signals = text(
        f"W0309 02:41:00.000000 41 api.py:897] Sending process {pid} closing signal SIGTERM" for pid in stopped
    )
    rule = "-" * 60
    return f"{signals}Failures:\n{''.join(blocks[:-1])}{rule}\nRoot Cause (first observed failure):\n{blocks[-1]}{'=' * 60}\n"


@pytest.mark.parametrize(
    "prefix",
    mostly_system(["", "{rank:2}: ", "{node}: [default{local}]:", "[1,{rank}]<stderr>:", "{host}: ", "[pod/{host}/pytorch] ",
     "(RayTrainWorker pid=400{local}, ip={address}) ", "[rank{local}]:"], 3),
)  # fmt: skip
def test_the_table_is_the_same_however_the_lines_came(prefix):
    ranks = by_rank(16, {13: crash(13)})
    together, apart = pasted(one_file(ranks, prefix)), given(each_apart(ranks))
    assert rows(together) == rows(apart)
    assert rows(apart)[13] == ("gpu-01", "10.0.0.2", 4005, 5, "0000:68:00.0", {"NCCL": "2.21.5"}, "IB", {}, True)
    assert blamed(together) == blamed(apart) == [13]


def test_the_rank_that_died_leads_the_report_and_the_timeline():
    report = pasted(one_file(by_rank(16, {13: crash(13)})))
    first, *others = report.faults
    assert first.title.startswith("Rank 13 (gpu-01, GPU 5) failed first: RuntimeError: CUDA error: uncorrectable ECC")
    assert (first.hosts, first.severity, first.owner) == (("gpu-01",), "critical", "node-hardware")
    assert {each.code: each.caused_by for each in others} == {"job-gpu-error": first.key, "nccl-timeout": first.key}
    assert [each.text[:10] for each in report.timeline if each.first_fault] == ["[rank13]: "]


@pytest.mark.parametrize("error", [OOM, "KeyError: 'label'"])
def test_a_bug_of_the_program_names_its_rank_and_never_drains(error):
    report = pasted(one_file(by_rank(4, {0: crash(0, LOST), 2: crash(2, error)})))
    assert (report.findings[0].ranks, report.findings[0].owner, report.drain) == ((2,), "application", False)


def test_an_error_that_its_rank_outlived_blames_nobody():
    caught = ["Traceback (most recent call last):", "KeyError: 'shard'"]
    assert not blamed(pasted(one_file(by_rank(4, {2: [*caught, *timeout(2)]}), "{rank}: ")))


@pytest.mark.parametrize(("end", "code"), [([], "rank-never-arrived"), (idle(5), "rank-never-arrived"),
                                           (timeout(5, operation="BROADCAST"), "rank-call-differs")])  # fmt: skip
def test_the_watchdogs_lines_show_who_is_silent_behind_or_elsewhere(end, code):
    ranks = by_rank(8, {5: end})
    for report in (pasted(one_file(ranks)), given(each_apart(ranks))):
        assert (report.findings[0].code, blamed(report)) == (code, [5])
        assert all("gpu-00:4005" in each.text or "[rank5]" in each.text for each in report.timeline if each.first_fault)


def test_a_silent_rank_is_found_where_errors_have_a_file_of_their_own():
    lines = one_file(by_rank(16, {5: []})).splitlines()
    out, err = (text(line for line in lines if ("NCCL INFO" in line) == is_out) for is_out in (True, False))
    report = given({"job.out": out, "job.err": err})
    assert blamed(report) == [5] and "--pid 4005" in report.next_step
    assert not any(each.first_fault for each in report.timeline)
    assert not blamed(given({"job.out": out, "job.err": err[:-30]}))


def test_silence_is_not_blamed_beside_a_rank_that_is_known_to_be_behind():
    report = pasted(one_file(by_rank(8, {5: idle(5), 7: []})))
    assert blamed(report) == [5] and "how far rank 7 got" in report.findings[0].explanation


def test_a_missing_or_truncated_log_is_not_silence():
    ranks = by_rank(8, {})
    whole, files, name = one_file(ranks), each_apart(ranks), "logs/5/stderr.log"
    in_turn = text(line for lines in ranks.values() for line in lines[:7]) + text(
        line for lines in ranks.values() for line in lines[7:]
    )
    for given_files in (
        {key: value for key, value in files.items() if key != name},
        files | {name: text(ranks[5][:4])},
        files | {name: text(ranks[5][:7]) + ranks[5][7][:40]},
        {"job.out": text(line for line in whole.splitlines() if "[rank5]" not in line and ":4005:" not in line)},
        *({"job.out": text(in_turn.splitlines()[:-lost])} for lost in (1, 3, 4)),
    ):
        assert not blamed(given(given_files))
    assert "rank 5" in outcome(given(files | {name: text(ranks[5][:4])}), "run.ranks").reason


def test_lines_that_ray_left_out_are_not_silence():
    ranks = by_rank(4, {3: []})
    ranks[2][-1] += " [repeated 2x across cluster]"
    assert not blamed(pasted(one_file(ranks, "(RayTrainWorker pid=400{local}, ip={address}) ")))


@pytest.mark.parametrize("answers", [False, True])
def test_the_watchdog_counts_ranks_within_the_group(answers):
    """Ranks 4 to 7 are a group that waits for rank 6, and the other four wait for them."""
    ends = {rank: [init(rank, rank - 4, 4, 0xD), *timeout(rank, 9, group=3, place=rank - 4)] for rank in (4, 5, 7)}
    report = pasted(one_file(by_rank(8, ends | {6: [init(6, 2, 4, 0xD), *idle(6) * answers]})))
    assert job_table(report.nodes).groups["3"] == [4, 5, 6, 7]
    assert blamed(report) == [6]


def test_old_lines_without_a_prefix_are_read_only_for_a_group_of_most_ranks():
    def old(places):
        lines = (timeout(place)[0].partition("] ")[2] for place in places)
        return one_file({rank: start(rank, 8) for rank in range(8)}) + text(
            f"[E ProcessGroupNCCL.cpp:475] {each}" for each in lines
        )

    assert blamed(pasted(old([0, 1, 2, 4, 5, 6, 7]))) == [3]
    assert not blamed(pasted(old([0, 1, 3])))


def test_the_newer_wording_of_the_counters():
    line = "[rank{0}]:[E309 02:51:10.1 ProcessGroupNCCL.cpp:2252] [PG ID 0 PG GUID 0(default_pg) Rank {0}]  failure detected by watchdog at work sequence id: 7 PG status: last enqueued work: 9, last completed work: 6"
    assert blamed(pasted(text([line.format(0), line.format(1), *idle(2, 6)]))) == [2]


def test_only_the_last_attempt_counts():
    again = one_file(by_rank(4, {1: []})).replace(":400", ":500")
    assert blamed(pasted(one_file(by_rank(4, {3: idle(3)})) + again)) == [1]


def test_two_runs_are_not_taken_for_one():
    runs = {f"slurm-{work}.out": one_file(by_rank(4, {n: timeout(n, work) for n in range(4)})) for work in (70, 90)}
    runs["slurm-70.out"] = runs["slurm-70.out"].replace("[rank3]", "[other]").replace("Rank 3", "")
    assert not blamed(given(runs))


def test_torchrun_names_the_rank_that_was_killed_and_not_those_that_waited():
    log = one_file(by_rank(16, {rank: [] for rank in range(8, 16)}))
    killed = summary((8, -9, "02:41:01"), (11, -9, "02:41:00"), stopped=[4000])
    report = pasted(log + summary((2, -6, "02:51:20")) + killed)
    assert report.findings[0].title == "Rank 11 (gpu-01, GPU 3) failed first: it was ended by SIGKILL"
    assert "rank-failed-first" not in codes(pasted(log + killed.replace("02:41", "03:10")))


def test_a_task_of_srun_is_a_rank_only_where_it_runs_one():
    log = by_rank(16, {0: []})
    ending = "srun: error: gpu-00: task 0: Killed\n"
    assert codes(pasted(one_file(log, "{rank}: ") + ending))[0] == "rank-failed-first"
    assert "rank-failed-first" not in codes(pasted(one_file(log, "{node}: ") + ending))


def test_a_host_is_unreachable_only_if_every_failed_path_touches_it():
    star = {0: unanswered(0, 8), 16: unanswered(16, 8), 8: unanswered(8, 0)}
    first = pasted(one_file(by_rank(32, star))).findings[0]
    assert (first.code, first.hosts, first.ranks) == ("rank-host-unreachable", ("gpu-01",), ())
    assert "rank-host-unreachable" not in codes(pasted(one_file(by_rank(32, star | {24: unanswered(24, 16)}))))


def xid(rank, host=None):
    line = f"NVRM: Xid (PCI:0000:{bus(rank):x}:00): 79, pid=4005, GPU has fallen off the bus.\n"
    return f"Mar  9 02:41:00 {host} kernel: {line}" if host else f"[ 8000.000000] {line}"


@pytest.mark.parametrize("end", [crash(13), []])
@pytest.mark.parametrize("logs", [{"a": xid(13, "gpu-01"), "b": xid(13, "gpu-00")}, {"gpu-01.dmesg": xid(13)}])
def test_a_fault_of_the_culprits_gpu_becomes_the_cause(end, logs):
    report = given({"job.out": one_file(by_rank(16, {13: end}))} | logs)
    cause, culprit = report.findings[0], next(each for each in report.findings if each.probe == "run.ranks")
    assert (cause.code, cause.ranks, cause.hosts, cause.drain) == ("gpu-fallen-off-bus", (13,), ("gpu-01",), True)
    assert (culprit.caused_by, culprit.drain) == (cause.key, False)


@pytest.mark.parametrize("log", [{"a": xid(13, "gpu-00")}, {"gpu-00/dmesg": xid(13)}, {"a": xid(12, "gpu-01")}])
def test_a_fault_of_another_host_or_gpu_does_not(log):
    report = given({"job.out": one_file(by_rank(16, {13: crash(13)}))} | log)
    assert (report.findings[0].code, report.findings[0].drain) == ("rank-failed-first", False)
    fault = next(each for each in report.findings if each.code == "gpu-fallen-off-bus")
    assert not fault.ranks
    assert all(each.caused_by != fault.key for each in report.findings)


def test_a_dead_port_explains_an_unreachable_host():
    port = "root@gpu-01:~# rdma link\nlink mlx5_0/1 state DOWN physical_state POLLING\nlink mlx5_1/1 state ACTIVE physical_state LINK_UP\n"
    log = one_file(by_rank(24, {0: unanswered(0, 8), 16: unanswered(16, 8)}))
    assert codes(pasted(log, port))[:2] == ["rdma-port-down", "rank-host-unreachable"]
    assert codes(pasted(log, port.replace("gpu-01", "gpu-02")))[0] == "rank-host-unreachable"


@pytest.mark.parametrize("end", [[], crash(77), crash(77, "KeyError: 'label'")])
@pytest.mark.system
def test_the_sieve_keeps_what_the_table_needs_of_every_rank(end):
    ranks = by_rank(96, {77: end} | {rank: crash(rank, LOST) for rank in range(40) if end})
    filler = "a line that says nothing\n" * 3000
    log = filler + one_file(ranks) + filler
    sieve = Sieve(PARSERS)
    sieve.feed(log.encode(), is_last=False)
    sieve.feed(b"", is_last=True)
    report = pasted(sieve.result().decode())
    assert rows(report) == rows(pasted(one_file(ranks)))
    assert blamed(report) == [77]


def test_a_large_job_is_sampled_for_all_but_the_table(monkeypatch):
    monkeypatch.setattr("nodetriage.parse.ranks.join._LINES_OF_A_LARGE_JOB", 100)
    monkeypatch.setattr("nodetriage.parse.ranks.logs.thin._OF_EACH_WORDING", 4)
    report = given(each_apart(by_rank(32, {29: crash(29)})))
    assert codes(report)[:3] == ["rank-failed-first", "job-gpu-error", "nccl-timeout"]
    assert (blamed(report), len(rows(report))) == ([29], 32)
    assert "Seen in 31 lines" in report.findings[2].explanation
    assert all(each.kinds for each in report.inputs)
    assert len(report.node.runs.nccl_logs) < 32
