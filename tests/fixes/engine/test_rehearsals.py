import os
import subprocess
import threading

import pytest
from msgspec import structs

from nodetriage.capture import recording
from nodetriage.cli.main import run
from nodetriage.engine.executors import executor_for
from nodetriage.engine.workbench import fix_called
from nodetriage.fixes.engine.executor import Consent
from nodetriage.fixes.engine.plan import Plan, Step, Wait
from nodetriage.fixtures import load_fixture
from tests.samples import node as samples


@pytest.fixture(autouse=True)
def nothing_may_run(monkeypatch):
    def forbidden(*arguments, **_):
        pytest.fail(f"it touched the machine: {arguments}")

    for module, name in ((subprocess, "Popen"), (os, "fork"), (os, "kill"), (os, "killpg")):
        monkeypatch.setattr(module, name, forbidden)
    yield
    assert not os.path.exists(os.environ["NODETRIAGE_STATE_DIR"])


@pytest.mark.parametrize(
    ("name", "code", "said"),
    [
        ("ascend-310p-stale-plugin", 0, "FIXED (rehearsal)"),
        ("h800-healthy", 0, "Nothing to fix"),
        ("h800-p2p-ns", 0, "FIXED (rehearsal)"),
        ("h800-fabricmanager-down", 0, "FIXED (rehearsal)"),
        ("h800-no-peermem", 0, "FIXED (rehearsal)"),
        ("h800-bond-member-down", 0, "FIXED (rehearsal)"),
        ("ascend-a2-alarm", 0, "FIXED (rehearsal)"),
        ("gb200-link-down", 0, "FIXED (rehearsal)"),
        ("h800-p2p-busy", 3, "never ends a process"),
        ("h800-fabricmanager-wont-start", 2, "Start nvidia-dcgm again"),
        ("h800-p2p-reset-hangs", 2, "Next: Reboot the node"),
        ("h800-p2p-persists", 2, "Still there: GPU5 and GPU6"),
        ("h800-p2p-dcgm-stuck", 2, 'The fix stopped at the step "Stop nvidia-dcgm"'),
        ("h800-p2p-slurm", 3, "Run `nodetriage fix --only drain`"),
    ],
)
@pytest.mark.system
def test_bundled_rehearsals(capfd, name, code, said):
    assert run(["fix", f"fixture:{name}", "--yes"]) == code
    text = capfd.readouterr().out
    assert said in text and "not in the rehearsal's script" not in text


def test_without_a_terminal_and_without_yes_it_refuses(capfd):
    assert run(["fix", "fixture:h800-no-peermem"]) == 3
    assert "no terminal" in capfd.readouterr().out


def test_any_other_input_is_only_previewed(capfd, tmp_path):
    (tmp_path / "p2p").write_text(samples.p2p(8, [(5, 6)]))
    recording.save(load_fixture("h800-p2p-ns"), tmp_path / "node.zip")
    for inputs in (
        [tmp_path / "p2p"],
        [tmp_path / "node.zip"],
        ["fixture:h800-p2p-ns", tmp_path / "p2p"],
        ["fixture:h800-p2p-ns", "--dry-run"],
    ):
        assert run(["fix", *map(str, inputs), "--yes", "--only", "gpu-reset"]) == 0
        text = capfd.readouterr().out
        assert "PREVIEW: nothing runs" in text and "nvidia-smi -r" in text and "FIXED" not in text


def test_a_command_that_is_not_in_the_script_stops_the_rehearsal():
    executor = executor_for(load_fixture("h800-no-peermem"))
    steps = (Step("Something else", ("true",)), Step("Load it", ("modprobe", "nvidia_peermem")))
    fix = structs.replace(fix_called("peermem-load"), plan=lambda *_: Plan(why="", steps=steps))
    said = []
    result = executor.execute(Consent(executor.prepare(fix)[1]), said.append, threading.Event())
    assert result.outcome == "still-broken" and "not in the rehearsal's script" in result.reason
    assert "modprobe" not in str(said)


@pytest.mark.parametrize(
    ("answers", "stopped", "outcome", "said"),
    [
        (["none yet", "one of two", None], False, "fixed", "is gone"),
        (["none yet"] * 9, False, "still-broken", "Gave up after 6 s of waiting until both are there: none yet."),
        (["none yet"] * 9, True, "still-broken", "Interrupted after 0 s"),
    ],
)
def test_a_plan_waits_for_a_condition_within_its_limit(answers, stopped, outcome, said):
    executor, load = executor_for(load_fixture("h800-no-peermem")), fix_called("peermem-load")
    interrupted, progress, left = threading.Event(), [], iter(answers)

    def pending(_node):
        if stopped:
            interrupted.set()
        return next(left)

    waits = (Wait("both are there", pending, 6, "Look again."),)
    fix = structs.replace(load, plan=lambda *given: structs.replace(load.plan(*given), waits=waits))
    result = executor.execute(Consent(executor.prepare(fix)[1]), progress.append, interrupted)
    assert result.outcome == outcome and said in result.reason
    assert (result.next_step == "Look again.") == (outcome != "fixed" and not stopped)
    assert ("0 s: none yet" in [line.text for line in progress]) != stopped
