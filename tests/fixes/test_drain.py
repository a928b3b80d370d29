"""The plans of drain and resume. tests/system runs them against the real Slurm and Kubernetes API."""

import subprocess

import pytest

from nodetriage.capture.model import Observation, Status
from nodetriage.engine.workbench import examine, fix_called
from nodetriage.fixes import drain_mark
from nodetriage.fixes.engine.executor import blocked
from nodetriage.fixes.engine.plan import proposal_for
from nodetriage.fixtures import load_fixture


def sealed(text):
    return f"{text} {subprocess.check_output(['cksum'], input=text.encode()).split()[0].decode()}]"


OURS = sealed("nodetriage fix: p2p-pair-unsupported on GPU5-GPU6 [gpu.p2p")


def proposed(fix, fixture="h800-healthy", state="IDLE+DRAIN", reason=OURS, name="h800-01", more=()):
    shown = f"NodeName={name} Arch=x86_64\n   State={state} ThreadsPerCore=2\n"
    first, newline, rest = (reason or "").partition("\n")
    shown += f"   Reason={first} [root@2026-03-10T09:00:00]{newline}{rest}\n" * bool(reason)
    seen = [
        Observation("daemons", text="2101 nv-fabricmanage\n9 slurmd\n"),
        Observation("scontrol show node", text=shown),
    ]
    return proposal_for(fix_called(fix), examine(load_fixture(fixture).updated([*seen, *more])))


@pytest.mark.parametrize(
    "text", ["nodetriage: GPU1 [x] is é (code) [gpu.xid a.b", "nodetriage: " + "x" * 300 + " [gpu.xid a.b"]
)
def test_the_mark_is_the_health_checks(text):
    assert drain_mark.probes_owed(sealed(text)) == ["gpu.xid", "a.b"]


def test_a_drain_names_its_cause():
    (step,) = proposed("drain", "h800-p2p-ns", "MIXED", None).plan.steps
    assert step.argv == ("scontrol", "update", "NodeName=h800-01", "State=DRAIN", f"Reason={OURS}")


@pytest.mark.parametrize(("fix", "state"), [("drain", "IDLE+DRAIN"), ("drain", "DOWN"), ("resume", "IDLE")])
def test_what_is_so_already_is_left_alone(fix, state):
    assert proposed(fix, state=state, reason="new cables").plan.is_needless


@pytest.mark.parametrize("name", ["ALL", "gpu[1-8]", "a,b"])
def test_a_name_that_means_many_nodes_reaches_no_command(name):
    proposal = proposed("drain", state="IDLE", reason=None, name=name)
    assert proposal.plan.steps == () and "no special characters" in blocked(proposal)


def test_our_own_drain_is_lifted_from_a_sound_node():
    proposal = proposed("resume")
    assert (blocked(proposal), proposal.plan.commands) == (None, ["scontrol update NodeName=h800-01 State=UNDRAIN"])


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"fixture": "h800-p2p-ns"}, "This fault is still there"),
        ({"reason": "new cables"}, "Someone else set it"),
        ({"reason": OURS.replace("GPU5", "keep out, GPU5")}, "Someone else set it"),
        ({"reason": OURS + "\n          and new cables"}, "Someone else set it"),
        ({"state": "DOWN+DRAIN"}, "Only its administrator"),
        ({"state": "IDLE+DRAIN+REBOOT_REQUESTED"}, "Only its administrator"),
        ({"reason": sealed("nodetriage fix: npu-unhealthy on NPU [ascend.chips")}, "may have vanished: ascend.chips"),
        ({"more": [Observation("source:gpu", Status.TIMED_OUT, reason="NVML was slow")]}, "The check cannot tell"),
        (
            {"more": [Observation("scontrol show node", Status.FAILED, reason="no controller")]},
            "unknown: Slurm answers",
        ),
        ({"more": [Observation("daemons", text="2101 nv-fabricmanage\n")]}, "Neither slurmd nor a kubelet"),
    ],
)
def test_resume_refuses(changes, said):
    assert said in blocked(proposed("resume", **changes))
