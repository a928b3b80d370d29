"""Causes follow from resources, devices and times, with no rule for any of these pairs."""

import json

import pytest
from msgspec import structs

from nodetriage.base.language import LANGUAGES, speaking
from nodetriage.cli.main import run
from nodetriage.diagnose.rank import rank
from nodetriage.engine.plugins import installed
from nodetriage.engine.workbench import examine
from nodetriage.fixtures import load_fixture
from nodetriage.knowledge.xids import ADVICE, xid_catalog
from tests.helpers import capture_of, pasted
from tests.samples.job_output import RETRIES, TIMEOUT, job, warn
from tests.samples.node import dmesg, xid

FIRMWARE_CRASH = "mlx5_core 0000:5e:00.0: poll_health:819:(pid 0): device's health compromised - reached miss count"
RESET_REQUIRED = "NVRM: nvAssertOkFailedNoLog: Assertion failed: Reset required [NV_ERR_RESET_REQUIRED] (0x00000062)"
MEMLOCK = "$ ulimit -a\nmax locked memory       (kbytes, -l) 64\n"
JANUARY_TIMEOUT = "[2026-01-05 10:00:00] " + TIMEOUT


def roots(report):
    return [finding.code for finding in report.faults if finding.caused_by is None]


def xid_at(time):
    return f"{time} gpu1 kernel: {xid(79)}\n"


def beside_healthy(*texts):
    return examine(load_fixture("h800-healthy").updated(capture_of(*texts)))


def hardware(report):
    (timeout,) = (finding for finding in report.faults if finding.code == "nccl-timeout")
    return next(each for each in timeout.candidates if "hardware" in each.cause)


def test_a_firmware_crash_is_the_cause_of_a_retry_error():
    report = pasted(warn(RETRIES), dmesg(FIRMWARE_CRASH))
    cause, symptom = report.faults
    assert (cause.code, symptom.caused_by) == ("nic-firmware-fault", cause.key)
    assert (symptom.candidates[0].standing, symptom.candidates[0].because) == ("supported", cause.title)


@pytest.mark.parametrize(("card", "is_cause"), [("mlx5_2", True), ("mlx5_3", False)])
def test_a_port_that_is_down_explains_only_errors_on_its_own_card(card, is_cause):
    down = f"link {card}/1 state DOWN physical_state POLLING\n"
    assert (len(roots(pasted(warn(RETRIES), down))) == 1) == is_cause


@pytest.mark.parametrize(
    ("time", "is_cause"),
    [
        ("2026-01-05T09:50:00+0000", True),
        ("Jan  5 10:00:20", True),  # clocks differ a little
        ("2026-01-05T11:00:00+0000", False),
        ("2026-06-05T09:50:00+0000", False),
        ("2025-06-05T09:50:00+0000", False),
        ("Jun  5 09:50:00", False),
    ],
)
def test_an_xid_is_the_cause_of_a_timeout_only_if_it_came_shortly_before(time, is_cause):
    report = pasted(JANUARY_TIMEOUT, xid_at(time))
    assert roots(report) == ["gpu-fallen-off-bus", *["nccl-timeout"] * (not is_cause)]
    assert hardware(report).standing == ("supported" if is_cause else "unchecked")


def test_a_healthy_recording_of_the_only_node_makes_its_hardware_unlikely():
    assert hardware(pasted(TIMEOUT)).standing == "unchecked"
    for log in (TIMEOUT, job("P2P/CUMEM", nodes=1) + TIMEOUT):
        candidate = hardware(beside_healthy(log))
        assert candidate.standing == "unlikely" and "gpu.xid" in candidate.because


@pytest.mark.parametrize("log", [job(nodes=2) + TIMEOUT, TIMEOUT.replace("Rank 3", "Rank 37")])
def test_one_healthy_node_says_nothing_about_a_larger_job(log):
    assert hardware(beside_healthy(log)).standing == "unchecked"


@pytest.mark.parametrize(
    "error",
    [
        warn("Call to ibv_create_cq failed with error Cannot allocate memory"),
        "[1700000000.000001] [gpu1:77:0] ib_iface.c:9 UCX  ERROR ibv_create_cq(cqe=4096) failed: Cannot allocate memory",
        "libfabric:77:verbs:mr:vrb_mr_reg_common():9<warn> ibv_reg_mr: Cannot allocate memory (12)",
        "a_library_of_tomorrow: ibv_create_qp returned errno=12",
        "a_library_of_tomorrow: ibv_reg_mr() failed, ENOMEM",
    ],
)
def test_a_low_memlock_limit_and_enomem_from_any_library_are_one_fault(error):
    report = pasted(error, MEMLOCK)
    assert roots(report) == ["job-memlock-low"] and len(report.faults) == 2


@pytest.mark.parametrize(
    "error", ["No CUDA GPUs are available", "CUDA error: CUDA-capable device(s) is/are busy or unavailable"]
)
def test_reset_required_outranks_a_guess_about_the_settings(error):
    assert pasted(f"RuntimeError: {error}").faults[0].candidates[0].standing == "unchecked"
    cause, symptom = pasted(f"RuntimeError: {error}", dmesg(RESET_REQUIRED)).faults
    assert "reset" in cause.title and symptom.caused_by == cause.key
    assert symptom.candidates[0].because == cause.title


def test_xid_48_with_64_leads_to_replacement():
    assert pasted(dmesg(xid(48))).faults[0].fix == "gpu-reset"
    report = pasted(dmesg(xid(48), xid(64)))
    assert (report.faults[0].fix, report.next_step) == ("rma", "nodetriage fix --only rma")
    assert "replacement" in report.faults[0].advice and len(roots(report)) == 1


def test_every_xids_advice_ends_with_the_vendor():
    actions = {entry.action for entry in xid_catalog().xid} - {"none", "follow"}
    assert [action for action in actions if "vendor" not in ADVICE[action].rpartition(". ")[2]] == []


def test_a_notice_that_explains_a_failure_becomes_a_fault():
    limit = dmesg("Memory cgroup out of memory: Killed process 70 (python)")
    assert pasted(limit).verdict == "ok"
    first = pasted(limit, "failed (exitcode: -9) local_rank: 0 (pid: 70)\n").faults[0]
    assert (first.code, first.severity, first.drain) == ("job-out-of-memory", "warning", False)


@pytest.mark.parametrize("language", LANGUAGES)
@pytest.mark.parametrize("needs_no_action", [True, False])
def test_advice_for_a_harmless_notice_gives_way_once_it_explains_a_failure(language, needs_no_action):
    with speaking(language):
        report = pasted(job(RETRIES))
        code = structs.replace(installed().codes["rdma-port-down"], severity="info", advice="Leave it.")
        notice = structs.replace(code, needs_no_action=needs_no_action).finding("mlx5_0", "A notice", [])
        symptoms = [structs.replace(each, devices=["mlx5_0"]) for each in report.findings]
        cause, symptom, *_ = rank([notice, *symptoms], [], report.nodes)
    assert (cause.title, cause.severity, symptom.caused_by) == ("A notice", "warning", cause.key)
    assert (cause.advice == "Leave it.") != needs_no_action


def test_the_report_gives_candidates_and_the_next_command(tmp_path, capsys):
    (tmp_path / "log").write_text(TIMEOUT)
    assert run(["check", "--format", "json", str(tmp_path / "log")]) == 1
    report = json.loads(capsys.readouterr().out)
    (finding,) = report["findings"]
    assert [list(each) for each in finding["candidates"]] == [
        ["cause", "standing", "because", "check", "remedy", "seen_in"]
    ] * 3
    assert report["next"] == finding["candidates"][0]["check"] and (finding["ranks"], finding["hosts"]) == ([], [])
    assert examine(load_fixture("h800-healthy")).next_step is None


def ranked(*findings):
    made = [installed().codes[code].finding(component, code, []) for code, component in findings]
    return [(each.key, each.caused_by) for each in rank(made, [], pasted("").nodes)]


def test_a_cause_ranks_as_high_as_its_symptom():
    assert ranked(
        ("bond-member-down", "bond0"), ("p2p-pair-unsupported", "GPU0"), ("nvlink-bridge-partial", "GPU0")
    ) == [
        ("nvlink-bridge-partial:GPU0", None),
        ("p2p-pair-unsupported:GPU0", "nvlink-bridge-partial:GPU0"),
        ("bond-member-down:bond0", None),
    ]


def test_a_fault_on_another_device_is_no_symptom():
    assert [above for _, above in ranked(("nvlink-down", "GPU0"), ("p2p-gpu-isolated", "GPU1"))] == [None, None]


@pytest.mark.system
def test_no_finding_is_lost_to_a_circle_of_causes_and_keys_are_unique():
    everything = [(code, "GPU0") for code in installed().codes] * 2
    assert len({key for key, _ in ranked(*everything)}) == len(everything)
