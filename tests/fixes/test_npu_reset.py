"""npu-reset: its scope from saved output, and the live executor on a stand-in npu-smi."""

import fcntl
import signal
import subprocess
import sys

import pytest

from nodetriage.cli.main import run
from nodetriage.diagnose.finding import Code
from nodetriage.engine.workbench import fix_called
from nodetriage.fixes.engine import live as live_machine
from nodetriage.fixes.engine.executor import blocked
from nodetriage.fixes.engine.journal import Journal
from nodetriage.fixes.engine.plan import Step, proposal_for
from tests.fixes.scenarios import CONTAINER, a2_alarm, alarm_on_310p, with_npu_process
from tests.helpers import changed, pasted, wait_until
from tests.standin import pci
from tests.terminal import Terminal

RESET = ("fix", "--yes", "--only", "npu-reset")
FAULT = Code(name="fault", summary="", explanation="", advice="", source="", severity="critical", owner="node-hardware")


def planned(name, chips, faulty):
    """From a pasted overview of these (card, chip)."""
    rows = "".join(
        f"| {card}  {name} | OK | 90.0  40  0 / 0 |\n| {chip} | 0000:{card + 1:02X}:00.0 | 0  0 / 0  3360 / 65536 |\n"
        for card, chip in chips
    )
    node = pasted("| npu-smi 24.1.0 |\n" + rows).node
    findings = [FAULT.finding(f"NPU {card} chip {chip}", "", []) for card, chip in faulty]
    return fix_called("npu-reset").plan(node, findings)


SINGLES, PAIRS = [(0, 0), (1, 0), (2, 0)], [(card, chip) for card in range(8) for chip in (0, 1)]


@pytest.mark.parametrize(
    ("name", "chips", "faulty", "commands", "hit"),
    [
        ("310P3", SINGLES, SINGLES[1:], ["y n: -i 1 -c 0", "y n: -i 2 -c 0"], SINGLES[1:]),
        ("310P3", PAIRS, [(1, 1)], ["y y: -i 1 -c 0"], [(1, 0), (1, 1)]),
        ("310P3", PAIRS, [(1, 0), (1, 1)], ["y y: -i 1 -c 0"], [(1, 0), (1, 1)]),
        ("310", PAIRS, [(1, 1)], ["y n: -i 1 -c 1"], [(1, 0), (1, 1)]),
        ("910B3", SINGLES, SINGLES[1:], ["y y: -i 1 -c 0"], SINGLES),
        ("910ProB", SINGLES, [(2, 0)], ["y y: -i 2 -c 0"], SINGLES),
        ("Ascend910", PAIRS, [(3, 1)], ["y y: -i 3 -c 1"], PAIRS),
        ("Ascend950PR", SINGLES, [(1, 0)], ["y y: -i 1"], SINGLES),
        ("Novel1", SINGLES, [(1, 0)], ["y y: -i 1 -c 0"], SINGLES),
    ],
)
def test_it_states_every_chip_that_it_can_hit(name, chips, faulty, commands, hit):
    plan = planned(name, chips, faulty)
    assert [f"{' '.join(step.answers)}: {' '.join(step.argv[4:-2])}" for step in plan.steps] == commands
    assert [(card, chip) for card, chip in chips if f"NPU {card} chip {chip}" in plan.interrupts] == hit
    assert plan.disruptive and plan.blockers  # saved output cannot show who uses them


@pytest.fixture
def propose(live):
    reset = fix_called("npu-reset")
    return lambda node: proposal_for(reset, live(node, reset.needs))


def test_a_job_anywhere_in_the_ring_counts_and_is_described(propose):
    listed = with_npu_process(changed(a2_alarm(), npus__3__processes=[(900, "python")]), 900, cgroup=CONTAINER)
    proposal = propose(with_npu_process(listed, 901, opens=["davinci0"]))
    assert [(job.pid, job.container) for job in proposal.plan.jobs] == [(900, "3f9c1a7be042"), (901, None)]
    assert blocked(proposal) is None


def test_without_hccs_only_the_chip_itself_counts(propose):
    node = with_npu_process(changed(a2_alarm(hccs=False), npus__3__processes=[(900, "python")]), 900)
    proposal = propose(with_npu_process(node, 901, cgroup=CONTAINER, has=["davinci2"]))
    assert (proposal.plan.jobs, blocked(proposal)) == ((), None)
    assert [step.answers for step in proposal.plan.steps] == [("y", "n")]


def test_monitors_do_not_block(propose):
    proposal = propose(with_npu_process(a2_alarm(), 900, name="npu-exporter", opens=["davinci_manager", "davinci1"]))
    assert (proposal.plan.jobs, blocked(proposal)) == ((), None)


def hidden_chip():
    node = a2_alarm()
    return changed(node, files=pci.device(node, "0000:42:00.0", "0x19e5", "0xd802", "0x120000", "vfio-pci", 0))


@pytest.mark.system
@pytest.mark.parametrize(
    ("describe", "said"),
    [
        (lambda: with_npu_process(a2_alarm(), 900, opens=["davinci3"]), "never ends a process"),
        (lambda: with_npu_process(a2_alarm(), 900), "has the driver open"),
        (lambda: changed(a2_alarm(), npus__0__processes=[(900, "python")]), "npu-smi lists pid 900"),
        (lambda: changed(a2_alarm(), processes=[{"pid": 9, "argv": ["slurmd"]}], slurm="IDLE"), "State=DRAIN"),
        (lambda: changed(a2_alarm(), processes=[{"pid": 9, "argv": ["kubelet"]}], cordoned=False), "kubectl cordon"),
        (lambda: changed(alarm_on_310p(), npus__3__vnpus=[("vir01", 0)]), "Destroy 148"),
        (hidden_chip, "It lacks 0000:42:00.0"),
    ],
)
def test_a_refusal_runs_no_command(standin, describe, said):
    node = standin(describe())
    done = node.run(*RESET)
    assert (done.returncode, said in done.stdout.partition("REFUSED:")[2], node.changes()) == (3, True, []), done.stdout


@pytest.mark.parametrize("code", ["80E18402", "81078603", "FFFFFFFF"])
def test_it_is_not_offered_for_a_code_that_a_reset_is_not_known_to_mend(propose, code):
    assert propose(changed(a2_alarm(), npus__1__codes={code: "something"})) is None


@pytest.mark.system
def test_npu_smi_is_answered_only_after_the_name_is_typed(standin):
    node = standin(a2_alarm())
    assert [node.run("fix", *options).returncode for options in ((), ("--yes",), ("--yes", "--dry-run"))] == [3, 3, 0]
    for answer, code in (("y", 3), ("npu-reset", 0)):
        assert node.changes() == []
        with Terminal(node.argv("fix"), node.environment) as terminal:
            terminal.wait_for("Type 'npu-reset'", then=answer + "\r")
            assert terminal.exit_code() == code
    assert [npu["resets"] for npu in node.load()["npus"]] == [1] * 4
    assert Journal(node.state).runs()[0].began.commands == [r"printf '%s\n' y y | npu-smi set -t reset -i 1 -c 0 -m 1"]


@pytest.mark.system
def test_a_reset_that_would_spread_beyond_the_checked_chips_is_called_off(standin):
    node = standin(
        changed(alarm_on_310p(), npus__3__spreads=True, npus__0__vnpus=[], npus__1__vnpus=[], npus__2__vnpus=[])
    )
    done = node.run(*RESET)
    assert done.returncode == 2 and "nodetriage refused" in done.stdout
    assert not any("resets" in npu for npu in node.load()["npus"])


@pytest.mark.system
@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"npus__1__after_reset": "Alarm"}, "Still there: NPU 1"),
        ({"npus__2__after_reset": "Critical"}, "Still there: NPU 2"),
        ({"npus__2__after_reset": "UNKNOWN"}, "no health is reported for NPU 2"),
    ],
)
def test_success_is_judged_by_reading_the_node(standin, monkeypatch, capfd, changes, said):
    node = standin(changed(a2_alarm(), **changes))
    node.enter(monkeypatch.setenv)
    monkeypatch.setattr("nodetriage.fixes.npu_reset._SETTLE_SECONDS", 0)
    assert run([*RESET, "--root", str(node.root)]) == 2
    text = capfd.readouterr().out
    assert "Reset server successfully" in text and said in text.partition("STILL BROKEN:")[2]


@pytest.mark.system
def test_a_job_is_ended_by_a_separate_agreement(standin):
    node = standin(a2_alarm())
    script = f"import time; f = open({str(node.root / 'dev/davinci3')!r}); print(flush=True); time.sleep(100)"
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as job:
        try:
            job.stdout.readline()
            node.update(processes=[{"pid": job.pid, "real": True}])
            with Terminal(node.argv("fix"), node.environment) as terminal:
                terminal.wait_for("Type 'end 1 process'", then="end 1 process\r")
                terminal.wait_for("Type 'npu-reset'", then="npu-reset\r")
                assert terminal.exit_code() == 0
            assert job.wait() == -signal.SIGTERM
        finally:
            job.kill()


@pytest.mark.system
def test_no_other_npu_smi_runs_during_the_reset_even_if_the_executor_is_killed(standin):
    node = standin(changed(a2_alarm(), replies={"npu-smi set": {"wait_for": "go"}}))
    with node.start(*RESET) as executor:
        wait_until((node.folder / "waiting").exists)
        executor.kill()
    node.check("--deadline", "3")
    last = [argv for argv in node.commands() if argv[0] == "npu-smi"][-1]
    (node.folder / "go").touch()
    assert "reset" in last
    assert wait_until(lambda: node.load()["npus"][1]["health"] == "OK")


def test_a_step_does_not_start_while_another_npu_smi_runs(standin, monkeypatch):
    node = standin(a2_alarm())
    node.enter(monkeypatch.setenv)
    monkeypatch.setattr(live_machine, "_READER_WAIT_SECONDS", 0.2)
    machine = live_machine.LiveMachine(live_machine.LiveNode(node.root))
    with (node.folder / "bin/npu-smi").open() as program:
        fcntl.flock(program, fcntl.LOCK_EX)
        result = machine.run(Step("", ("npu-smi", "info")), print, print)
    assert "another nodetriage" in result.output and not result.succeeded and node.commands() == []
