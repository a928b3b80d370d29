"""Facts in, commands and preconditions out."""

import shlex

import pytest

from nodetriage.engine.workbench import fix_called
from nodetriage.fixes.engine.executor import blocked
from nodetriage.fixes.engine.plan import proposal_for
from tests.fixes.scenarios import fabric_manager_down, p2p_fault, small
from tests.helpers import changed, pasted
from tests.samples import node as samples
from tests.standin import machines
from tests.standin.machines import FABRIC_MANAGER, unit

UUIDS = [gpu["uuid"] for gpu in machines.h800()["gpus"]]


@pytest.fixture
def propose(live):
    return lambda name, node: proposal_for(fix_called(name), live(node, fix_called(name).needs))


def resets(proposal):
    return [step.argv[2:] for step in proposal.plan.steps if "-r" in step.argv]


def process(name, **details):
    return {"pid": 900, "argv": [name], **details}


def test_on_nvswitch_with_fabric_manager_running_gpus_are_reset_one_by_one(propose):
    for node in (machines.h800(), machines.a100()):
        proposal = propose("gpu-reset", machines.break_pair(node))
        assert resets(proposal) == [("-i", UUIDS[5]), ("-i", UUIDS[6])]
        assert FABRIC_MANAGER not in str(proposal.plan.commands)
        assert blocked(proposal) is None


def test_with_fabric_manager_down_they_are_reset_together(propose):
    assert resets(propose("gpu-reset", fabric_manager_down(machines.break_pair(machines.a100())))) == [()]


def test_before_ampere_linked_peers_go_in_one_command(propose):
    assert resets(propose("gpu-reset", machines.break_pair(machines.v100_quad(), 0, 1))) == [
        ("-i", ",".join(UUIDS[:4]))
    ]


def test_cards_without_nvlink_go_alone_whatever_their_age(propose):
    node = changed(
        machines.pcie_cards(4, "Tesla T4", 6), gpus__1__error=None, nvml={"1.error.nvmlDeviceGetMigMode": 16}
    )
    assert resets(propose("gpu-reset", node)) == [("-i", UUIDS[1])]


def test_holders_are_found_by_minor_number_and_described(propose):
    cgroup = "/system.slice/slurmstepd.scope/job_7731/step_0/docker-" + "3f9c1a7be042".ljust(64, "0") + ".scope"
    # GPU1 is /dev/nvidia3, and /dev/nvidia1 is GPU3, which is not reset.
    jobs = [process("python", minors=[3], cgroup=cgroup, uid=65534), process("other", minors=[1]) | {"pid": 901}]
    (job,) = propose("gpu-reset", p2p_fault(processes=jobs)).plan.jobs
    assert str(job) == "pid 900: python (user nobody, container 3f9c1a7be042, Slurm job 7731)"


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"modules": {"nvidia_drm": 77824, "nvidia": 56532992}}, "modprobe -r nvidia_drm"),
        ({"processes": [process("nvidia-device-plugin", minors=[3])]}, "device plugin"),
        ({"processes": [process("dcgm-exporter", minors=[3], cgroup="/kubepods/" + "a" * 64)]}, "stop it yourself"),
        ({"processes": [process("slurmd")], "slurm": "IDLE"}, "scontrol update NodeName=h800-01 State=DRAIN"),
        ({"processes": [process("slurmd")], "slurm": "MIXED+DRAIN"}, "wait for its jobs"),
        ({"processes": [process("slurmd")], "slurm": "IDLE+CLOUD+POWER_DOWN"}, "State=DRAIN"),
        (
            {
                "processes": [process("slurmd"), process("python", minors=[3], cgroup="/job_1") | {"pid": 901}],
                "slurm": "MIXED+DRAIN",
                "slurm_jobs": [1, 2],
            },
            "wait for its jobs",
        ),
        (
            {
                "units": {
                    FABRIC_MANAGER: unit(),
                    machines.DCGM: unit() | {"required_by": "train.service"},
                    "train.service": unit(),
                }
            },
            "would also stop train.service",
        ),
        ({"processes": [process("slurmd")]}, "unknown: The node is drained"),
        ({"processes": [process("kubelet")], "cordoned": False}, "kubectl cordon h800-01"),
        ({"processes": [process("kubelet")]}, "unknown: The node is cordoned"),
        ({"gpus__1__minor": 3, "nvml": {"1.error.nvmlDeviceGetMinorNumber": 999}}, "device file of GPU1 is not known"),
        ({"files": {"/.dockerenv": ""}}, "Run the fix on the host"),
    ],
)
def test_what_blocks_a_reset(propose, changes, said):
    assert said in blocked(propose("gpu-reset", p2p_fault(**changes)))


@pytest.mark.parametrize(
    "changes",
    [
        {
            "modules": {"nvidia_drm": 77824, "nvidia": 56532992},
            "files": {"/sys/module/nvidia_drm/parameters/modeset": "N\n"},
        },
        {"processes": [process("slurmd")], "slurm": "IDLE+DRAIN"},
        {
            "processes": [process("slurmd"), process("python", minors=[3], cgroup="/job_1") | {"pid": 901}],
            "slurm": "MIXED+DRAIN",
            "slurm_jobs": [1],
        },
        {
            "units": {
                FABRIC_MANAGER: unit(),
                machines.DCGM: unit() | {"required_by": "train.service"},
                "train.service": unit(active=False),
            }
        },
        {"processes": [process("kubelet")], "cordoned": True},
    ],
)
def test_what_does_not(propose, changes):
    assert blocked(propose("gpu-reset", p2p_fault(**changes))) is None


@pytest.mark.system
@pytest.mark.parametrize(
    ("node", "commands", "disruptive"),
    [
        (fabric_manager_down(machines.h800(), registered=False, enabled=False), ["enable", "start"], False),
        (fabric_manager_down(machines.h800()), ["reset", "start"], True),
        (changed(machines.h800(), gpus__2__links__0__up=False), ["stop", "reset", "start"], True),
        (changed(machines.h800(), **{f"units__{FABRIC_MANAGER}": unit(enabled=False)}), ["enable"], False),
        (fabric_manager_down(machines.a100()), ["start"], False),
        (changed(machines.a100(), gpus__2__links__0__up=False), ["stop", "start"], True),
    ],
)
def test_the_fabric_manager_sequence(propose, node, commands, disruptive):
    plan = propose("fabricmanager-restart", node).plan
    sequence = [
        "reset" if "-r" in step.argv else step.argv[1]
        for step in (*plan.steps, *plan.cleanup)
        if {FABRIC_MANAGER, "-r"} & set(step.argv)
    ]
    assert (sequence, plan.disruptive, plan.blockers) == (commands, disruptive, [])


def test_a_restart_is_refused_as_futile_on_a_version_mismatch(propose):
    reason = blocked(
        propose("fabricmanager-restart", fabric_manager_down(changed(machines.h800(), fabric_manager="550.90.07")))
    )
    assert "cannot help" in reason and "nvidia-fabricmanager-535=535.54.03" in reason


@pytest.mark.parametrize("name", ["-rf", "x; reboot", "$(reboot)", "all"])
def test_a_device_name_stays_one_argument_and_is_refused(propose, name):
    node = changed(small(machines.h800()), bonds__1__members__0__enabled=False, bonds__1__members__0__name=name)
    proposal = propose("bond-member-up", node)
    (step,) = proposal.plan.steps
    assert step.argv == ("ip", "link", "set", "dev", name, "up") == tuple(shlex.split(step.command))
    assert "misread" in blocked(proposal)


def test_a_uuid_that_is_no_uuid_gives_way_to_the_bus_id(propose):
    assert resets(propose("gpu-reset", p2p_fault(gpus__1__uuid="-rf; reboot")))[0] == ("-i", "0000:33:00.0")


def test_a_host_name_is_quoted_in_the_command_that_we_suggest(propose):
    reason = blocked(propose("gpu-reset", p2p_fault(host="x; reboot", processes=[process("slurmd")], slurm="IDLE")))
    assert "scontrol update 'NodeName=x; reboot'" in reason


def test_a_plan_from_a_paste_shows_commands_but_no_precondition_is_assumed():
    proposal = proposal_for(fix_called("gpu-reset"), pasted(samples.p2p(8, [(5, 6)])))
    assert resets(proposal) == [("-i", "UUID-OF-GPU5"), ("-i", "UUID-OF-GPU6")]
    assert not any(condition.met for condition in proposal.plan.conditions)


def test_a_guide_has_a_ticket_and_no_command(propose):
    plan = propose("rma", p2p_fault()).plan
    assert plan.commands == [] and plan.by_hand
    assert "serial 1650000000101, PCI 0000:33:00.0" in plan.ticket


def test_an_agent_is_paused_and_imex_protects_the_jobs_of_every_gpu(propose):
    holders = [
        process(name, minors=[3], cgroup=f"/system.slice/{name}.service") | {"pid": 900 + n}
        for n, name in enumerate(("telegraf", "nvidia-imex"))
    ]
    plan = propose("gpu-reset", p2p_fault(processes=[*holders, process("python", minors=[2]) | {"pid": 905}])).plan
    assert {"systemctl start telegraf.service", "systemctl start nvidia-imex.service"} <= set(plan.commands)
    assert [job.pid for job in plan.jobs] == [905]
