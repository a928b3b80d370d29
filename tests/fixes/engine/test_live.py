"""The live executor on stand-in commands, which refuse as the real ones do."""

import os
import signal
import subprocess
import sys
import threading

import pytest
from msgspec import structs

from nodetriage.base.process import ProcessId, boot_id
from nodetriage.cli.main import run
from nodetriage.collect.live import LiveNode
from nodetriage.engine.executors import executor_for
from nodetriage.engine.workbench import fix_called
from nodetriage.facts.host import Holder
from nodetriage.fixes.engine import steps
from nodetriage.fixes.engine.executor import Consent
from nodetriage.fixes.engine.journal import Journal
from tests.fixes.scenarios import SCENARIOS, no_peermem, p2p_fault, what_is_on
from tests.helpers import changed, is_alive, wait_until, waiting_step
from tests.standin import machines
from tests.standin.node import PATIENT_DEADLINE
from tests.terminal import Terminal

pytestmark = pytest.mark.system  # a live fix needs root, even on a stand-in
RESET = ("fix", "--yes", "--only", "gpu-reset")


@pytest.fixture
def executor_on(monkeypatch):
    def build(node):
        node.enter(monkeypatch.setenv)
        return executor_for(LiveNode(node.root, PATIENT_DEADLINE))

    return build


def execute(executor, proposal, jobs=()):
    return executor.execute(Consent(proposal, jobs), lambda _: None, threading.Event())


@pytest.fixture
def job_on():
    """A real process that holds GPU1's device file, and says so once it does."""
    started = []

    def start(node, ignore_term=False):
        script = f"import signal, time; f = open({str(node.root / 'dev/nvidia3')!r}); {'signal.signal(15, signal.SIG_IGN); ' * ignore_term}print(flush=True); time.sleep(100)"
        started.append(job := subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE))
        job.stdout.readline()
        node.update(processes=[*node.load()["processes"], {"pid": job.pid, "real": True}])
        return job

    yield start
    for job in started:
        job.kill()
        job.communicate()


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_each_fix_mends_its_fault_restores_the_rest_and_is_journalled(standin, scenario):
    name, describe = SCENARIOS[scenario]
    node = standin(describe())
    done = node.run("fix", "--yes", "--only", *name.split())
    assert (done.returncode, "\nFIXED:" in done.stdout) == (0, True), done.stdout + done.stderr
    assert what_is_on(node.load()) >= what_is_on(describe())
    assert "multicast_broken" not in node.load()
    (recorded,) = Journal(node.state).runs()
    assert [" ".join(record.started.step.argv) for record in recorded.steps] == node.changes()
    assert sorted(recorded.recordings) == ["after", "before"] and recorded.owed == []


@pytest.mark.parametrize(
    ("arguments", "code", "said"),
    [
        (["check", "--verbose"], 2, "nvidia-smi -r"),
        (["fix", "--dry-run", "--yes", "--only", "gpu-reset"], 0, "PREVIEW"),
        (["fix"], 3, "no terminal"),
        (["fix", "--yes"], 3, "only together with --only gpu-reset"),
        (["fix", "--yes", "--only", "peermem-load"], 0, "Nothing to fix for peermem-load"),
        (["fix", "--yes", "--only", "rma"], 2, "Ticket:"),
    ],
)
def test_no_command_runs(standin, arguments, code, said):
    node = standin(p2p_fault())
    done = node.run(*arguments)
    assert (done.returncode, said in done.stdout, node.changes()) == (code, True, [])
    assert Journal(node.state).runs() == []


def test_without_root_it_shows_the_plan_and_the_sudo_line(standin, monkeypatch, capfd):
    node = standin(p2p_fault())
    node.enter(monkeypatch.setenv)
    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    assert run([*RESET, "--root", str(node.root)]) == 3
    text = capfd.readouterr().out
    assert "$ nvidia-smi -r" in text and "Run: sudo " in text and "fix --only gpu-reset" in text
    assert node.changes() == []


def test_a_root_that_shows_another_machine_is_refused(standin):
    node = standin(changed(no_peermem(), files={"/proc/sys/kernel/random/boot_id": "another\n"}))
    assert (node.run("fix", "--yes").returncode, node.changes()) == (3, [])


def test_a_disruptive_fix_needs_its_name_typed(standin):
    node = standin(p2p_fault())
    for answer, code in (("y", 3), ("gpu-reset", 0)):
        assert node.changes() == []
        with Terminal(node.argv("fix"), node.environment) as terminal:
            terminal.wait_for("Type 'gpu-reset'", then=answer + "\r")
            assert terminal.exit_code() == code


def test_a_job_is_ended_only_by_a_separate_agreement(standin, job_on):
    node = standin(p2p_fault())
    job = job_on(node)
    assert node.run(*RESET).returncode == 3
    with Terminal(node.argv("fix"), node.environment) as terminal:
        terminal.wait_for("Type 'end 1 process'", then="gpu-reset\r")
        assert terminal.exit_code() == 3
    assert is_alive(job.pid) and node.changes() == []
    with Terminal(node.argv("fix"), node.environment) as terminal:
        terminal.wait_for("Type 'end 1 process'", then="end 1 process\r")
        terminal.wait_for("Type 'gpu-reset'", then="gpu-reset\r")
        assert terminal.exit_code() == 0
    assert job.wait() == -signal.SIGTERM


def test_kill_follows_term(standin, job_on, executor_on, monkeypatch):
    monkeypatch.setattr(steps, "_SIGNALS", (("TERM", 0.3), ("KILL", 10)))
    node = standin(p2p_fault())
    job, executor = job_on(node, ignore_term=True), executor_on(node)
    _, proposal = executor.prepare(fix_called("gpu-reset"))
    assert execute(executor, proposal, proposal.plan.jobs).outcome == "fixed"
    assert job.wait() == -signal.SIGKILL
    assert [record.started.step.argv[1] for record in Journal(node.state).runs()[0].steps[:2]] == ["-TERM", "-KILL"]


def test_a_reused_pid_is_not_signalled(standin, job_on, executor_on):
    node = standin(p2p_fault())
    job = job_on(node)
    earlier = Holder(job.pid, ProcessId.of(job.pid).started - 1, "python", "root", "python", (3,))
    executor_on(node).machine.signal(earlier, "KILL")
    with pytest.raises(subprocess.TimeoutExpired):
        job.wait(0.2)


def test_preconditions_are_read_again_after_the_confirmation(standin, job_on, executor_on):
    node = standin(p2p_fault())
    executor = executor_on(node)
    _, proposal = executor.prepare(fix_called("gpu-reset"))
    for change, said in [
        ({"processes": [{"pid": 900, "argv": ["slurmd"]}]}, "unknown: The node is drained"),
        ({"gpus": machines.break_pair(p2p_fault(), 0, 3)["gpus"]}, "so has the plan"),
        ({"gpus": machines.h800()["gpus"][:4]}, "no longer seen"),
    ]:
        node.save(p2p_fault() | change)
        result = execute(executor, proposal)
        assert result.outcome == "refused" and said in result.reason
    node.save(p2p_fault())
    job = job_on(node)
    assert "have not agreed" in execute(executor, proposal).reason
    assert is_alive(job.pid) and node.changes() == []


def test_a_failed_step_skips_the_rest_and_still_cleans_up(standin):
    node = standin(p2p_fault(replies={"nvidia-smi -r": {"exit": 255, "output": "In use by another client\n"}}))
    done = node.run(*RESET)
    assert done.returncode == 2 and "fuser" in done.stdout
    assert sum(" -r " in command for command in node.changes()) == 1
    assert what_is_on(node.load()) == what_is_on(p2p_fault())


def test_a_fix_is_not_believed_when_the_probes_cannot_read(standin):
    node = standin(p2p_fault(replies={"systemctl start nvidia-dcgm-exporter": {"wait_for": "go"}}))
    with node.start(*RESET) as process:
        wait_until((node.folder / "waiting").exists)
        node.update(nvml={"error.nvmlDeviceGetP2PStatus": 999})
        (node.folder / "go").touch()
        assert "cannot confirm" in process.communicate()[0]
    assert process.returncode == 2


def test_while_a_timed_out_reset_lives_nothing_is_restored(standin, executor_on):
    node = standin(p2p_fault(replies={"nvidia-smi -r": {"wait_for": "go"}}))
    executor, reset = executor_on(node), fix_called("gpu-reset")

    def impatient(*arguments):
        plan = reset.plan(*arguments)
        return structs.replace(
            plan, steps=tuple(structs.replace(s, timeout=1) if s.must_finish else s for s in plan.steps)
        )

    result = execute(executor, executor.prepare(structs.replace(reset, plan=impatient))[1])
    stuck = waiting_step(node)
    assert result.outcome == "still-broken" and "Reboot" in result.next_step
    later = node.run("fix", "--yes")
    assert later.returncode == 3 and "still running" in later.stdout
    assert is_alive(stuck) and " -r " in node.changes()[-1]
    (node.folder / "go").touch()
    wait_until(lambda: not is_alive(stuck))
    assert node.run("fix", "--yes", "--only", "finish-cleanup").returncode == 0
    assert what_is_on(node.load()) == what_is_on(p2p_fault())


def test_one_fix_at_a_time_and_other_instances_keep_off_the_gpus(standin, tmp_path):
    mark = tmp_path / "initialised"
    node = standin(p2p_fault(modules={"nvidia": 56532992}, replies={"nvidia-smi -r": {"wait_for": "go"}}))
    with node.start(*RESET) as first:
        wait_until((node.folder / "waiting").exists)
        node.update(nvml={"mark_on_init": str(mark)})
        second = node.run("fix", "--yes", "--only", "peermem-load")
        assert second.returncode == 3 and f"another fix is running on this node (pid {first.pid})" in second.stdout
        assert "a fix is running" in str(node.check()["probes"]) and not mark.exists()
        (node.folder / "go").touch()
        first.communicate()
    assert first.returncode == 0


def test_a_check_during_a_reset_does_not_judge_the_npus(standin):
    node = standin(SCENARIOS["NPU card"][1]() | {"replies": {"npu-smi set": {"wait_for": "go"}}})
    with node.start("fix", "--yes", "--only", "npu-reset") as first:
        wait_until((node.folder / "waiting").exists)
        report = node.check()
        (node.folder / "go").touch()
        first.communicate()
    assert "a fix is running" in str(report["probes"]) and not report["drain"]


def test_the_same_fault_again_advises_escalation_and_history_shows_both(standin):
    node = standin(p2p_fault())
    assert "Escalate" not in node.run(*RESET).stdout
    node.save(p2p_fault())
    assert "fixed 1 time before on GPU1 and GPU2" in node.run(*RESET, SUDO_USER="oncall").stdout
    history = node.run("fix", "--history").stdout
    assert history.count(": FIXED") == 2 and "by oncall (as root)" in history and "-pm 0 -> exit 0" in history
    node.save(p2p_fault(gpus__1__serial="new1", gpus__2__serial="new2"))
    assert "Escalate" not in node.run("fix", "--dry-run").stdout


def test_the_journal_leads_from_a_reset_without_effect_to_a_ticket(standin, tmp_path):
    node, journal = (made := standin(p2p_fault(replies={"nvidia-smi -r": {"exit": 0}}))), made.state / "journal.jsonl"

    def restart():
        journal.write_text(journal.read_text().replace(boot_id(), "an earlier boot"))

    assert node.run(*RESET).returncode == 2 and node.check()["next"] == "nodetriage fix --only reboot"
    early = node.run("fix", "--only", "reboot", "--done")
    assert early.returncode == 3 and "has not restarted since" in early.stdout
    restart()
    assert node.check()["next"] == "nodetriage fix --only power-cycle"
    done = node.run("fix", "--only", "power-cycle", "--done")
    assert done.returncode == 2 and "Next: Have the part replaced" in done.stdout
    said = node.run("ticket", "-o", str(tmp_path / "ticket.zip")).stdout
    assert "power-cycle did not fix" in said and "before-first-fix.zip" in said and "was read at 20" in said
    assert run(["check", str(tmp_path / "ticket.zip")]) == 2


def test_peermem_twice_leaves_one_line_and_invalid_argument_is_explained(standin):
    node = standin(no_peermem())
    for _ in range(2):
        node.save(no_peermem())
        assert node.run("fix", "--yes").returncode == 0
    assert [path.read_text() for path in (node.root / "etc/modules-load.d").iterdir()] == ["nvidia_peermem\n"]
    refusal = {"exit": 1, "output": "modprobe: ERROR: could not insert 'nvidia_peermem': Invalid argument\n"}
    node = standin(changed(no_peermem(), replies={"modprobe": refusal}))
    done = node.run("fix", "--yes")
    assert done.returncode == 2 and "OFED" in done.stdout
    assert not (node.root / "etc/modules-load.d").exists()


def test_a_network_fix_keeps_off_the_link_of_the_login(standin):
    node = standin(SCENARIOS["member without carrier"][1]())
    done = node.run("fix", "--yes", SSH_CONNECTION="198.18.9.9 50000 198.18.1.2 22")
    assert (done.returncode, "logged in over bond1" in done.stdout, node.changes()) == (3, True, [])
    assert node.run("fix", "--yes", SSH_CONNECTION="198.18.9.9 50000 198.18.0.2 22").returncode == 0


@pytest.mark.parametrize("flaw", ["writable", "link", "foreign"])
def test_a_state_directory_that_others_control_is_refused(standin, tmp_path, flaw):
    node = standin(no_peermem())
    target = tmp_path / "elsewhere" if flaw == "link" else node.state
    target.mkdir()
    {
        "writable": lambda: target.chmod(0o777),
        "link": lambda: node.state.symlink_to(target),
        "foreign": lambda: os.chown(target, 65534, 0),
    }[flaw]()
    done = node.run("fix", "--yes")
    assert (done.returncode, node.changes(), list(target.iterdir())) == (3, [], [])


def test_a_torn_last_line_loses_nothing_before_or_after_it(standin):
    node = standin(no_peermem())
    node.run("fix", "--yes")
    with (node.state / "journal.jsonl").open("a") as journal:
        journal.write('{"event":"began","ru')
    node.save(no_peermem())
    node.run("fix", "--yes")
    assert [each.ended.outcome for each in Journal(node.state).runs()] == ["fixed", "fixed"]


@pytest.mark.parametrize(
    ("front_end", "event"),
    [
        pytest.param(["fix"], "Ctrl-C", id="headless, Ctrl-C"),
        pytest.param(["fix"], "hang-up", id="headless, hang-up"),
        pytest.param([], "Ctrl-C", id="TUI, Ctrl-C"),
        pytest.param([], "hang-up", id="TUI, hang-up"),
    ],
)
def test_cleanup_runs_when_the_terminal_drops_or_interrupts(standin, front_end, event):
    node = standin(p2p_fault(replies={"systemctl stop nvidia-dcgm.service": {"wait_for": "go"}}))
    with Terminal(node.argv(*front_end), node.environment) as terminal:
        if not front_end:
            terminal.wait_for("f Fix", then="f")
        terminal.wait_for("Type 'gpu-reset'", then="gpu-reset\r")
        terminal.wait_for("Stop nvidia-dcgm: ")
        wait_until((node.folder / "waiting").exists)
        if event == "hang-up":
            terminal.hang_up()
        else:
            terminal.child.send("\x03")
            terminal.wait_for("the current step")
        (node.folder / "go").touch()
        wait_until(lambda: Journal(node.state).runs()[0].ended)
        if event == "hang-up":
            wait_until(lambda: not is_alive(terminal.child.pid))
    assert what_is_on(node.load()) == what_is_on(p2p_fault())
    assert not any(" -r " in command for command in node.changes())


def run_and_meddle(node, arguments, command, meddle):
    """Calls `meddle` with the executor while `command` runs."""
    node.update(replies={command: {"wait_for": "go"}})
    with node.start(*arguments) as process:
        wait_until((node.folder / "waiting").exists)
        meddle(process)
        (node.folder / "go").touch()
        return process.communicate()[0], process.returncode


def test_an_interruption_starts_no_further_fix(standin):
    node = standin(p2p_fault(sysctls={"all/rp_filter": 1}))
    _, code = run_and_meddle(
        node,
        ("fix", "--yes", "--only", "sysctl-set,gpu-reset"),
        "install",
        lambda process: process.send_signal(signal.SIGINT),
    )
    assert code == 2 and not any("nvidia" in command for command in node.changes())


def test_fabric_manager_is_not_stopped_under_a_job_that_started_meanwhile(standin):
    node = standin(SCENARIOS["reset the board"][1]())
    job = {"pid": 900, "argv": ["python"], "minors": [2]}
    text, code = run_and_meddle(node, RESET, "systemctl stop nvidia-dcgm", lambda _: node.update(processes=[job]))
    assert code == 2 and "opened a GPU meanwhile" in text
    assert not any("fabricmanager" in command for command in node.changes())


def test_a_bare_restart_of_fabric_manager_stays_a_finding_until_the_board_is_reset(standin):
    node = standin(changed(SCENARIOS["reset the board"][1](), replies={"nvidia-smi -r": {"exit": 255}}))
    assert node.run(*RESET).returncode == 2
    assert "fabricmanager-restarted-bare" in [finding["code"] for finding in node.check()["findings"]]
    node.update(replies={})
    assert node.run("fix", "--yes", "--only", "fabricmanager-restart").returncode == 0
    assert node.check()["verdict"] == "ok"


def test_a_service_that_does_not_come_back_is_neither_fixed_nor_forgotten(standin):
    node = standin(p2p_fault(replies={"systemctl start nvidia-dcgm.service": {"exit": 0}}))
    done = node.run(*RESET)
    assert done.returncode == 2 and "no lasting effect" in done.stdout
    node = standin(p2p_fault(replies={"systemctl start nvidia-dcgm.service": {"exit": 1}}))
    assert [node.run(*RESET).returncode, node.run("fix", "--yes").returncode] == [2, 2]
    assert "Restoring failed twice" in node.check()["findings"][0]["advice"]
    node.update(units=p2p_fault()["units"])
    assert node.check()["verdict"] == "ok"


def test_nothing_to_fix_is_not_said_when_its_probe_could_not_read(standin):
    node = standin(p2p_fault(sysctls={"all/rp_filter": 1}, nvml={"error.nvmlDeviceGetP2PStatus": 999}))
    assert node.run(*RESET).returncode == 3
