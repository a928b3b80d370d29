"""Facts in, commands out."""

import pytest
from msgspec import structs

from nodetriage.bench.busy import work_on
from nodetriage.bench.plan import Request
from nodetriage.bench.session import command_line, plan_for
from nodetriage.cli.main import run
from nodetriage.facts.host import Holder, Schedulers
from tests.samples.simulated_load import healthy, on

BONDS = [f"mlx5_bond_{number}" for number in range(8)]


def value(command, flag):
    return command.argv[command.argv.index(flag) + 1]


def senders(stage):
    return [command for command in stage.commands if command.purpose.role == "bandwidth"]


def lines(request, node=None):
    return [command_line(each) for stage in plan_for(node or healthy(), request).foreseen() for each in stage.commands]


@pytest.mark.parametrize("hosts", [(), ("peer",)])
def test_the_h800_gets_two_waves_local_cores_gid_3_and_16_queue_pairs(hosts):
    plan = plan_for(healthy(), Request("rdma", hosts))
    waves = list(filter(None, map(senders, plan.foreseen())))
    assert [[value(command, "-d") for command in wave] for wave in waves] == [BONDS[::2], BONDS[1::2]]
    cores = {}
    for command in (command for stage in plan.foreseen()[:2] for command in stage.commands):
        assert (value(command, "-x"), value(command, "-q")) == ("3", "16")
        cores[value(command, "-d")] = set(map(int, value(command, "-c").split(",")))
    assert all(cores[bond] <= set(range(48) if at < 4 else range(48, 96)) for at, bond in enumerate(BONDS))
    assert len(set.union(*cores.values())) == 16
    assert "Line rate: 3.2 Tb/s in all" in plan.notes


def test_a_server_mirrors_what_ssh_would_start():
    over_ssh = [line.removeprefix("peer: ") for line in lines(Request("rdma", ("peer",))) if line.startswith("peer: ")]
    assert lines(Request("rdma", serve=True)) == over_ssh


def test_the_peer_has_its_own_gids_and_a_rail_that_is_down_there_is_not_tested():
    ports = [structs.replace(port) for port in healthy().rdma_ports]
    ports[0].gids = {5: structs.replace(ports[0].gids[3], index=5)}
    ports[3].state = "DOWN"
    plan = plan_for(healthy(), Request("rdma", ("peer",)), on(rdma_ports=ports))
    assert [value(command, "-x") for command in plan.foreseen()[0].commands[:2]] == ["5", "3"]
    assert plan.record.gaps == ["mlx5_bond_3 was not tested: on peer, it is down"]


def test_nccl_gets_the_advised_settings_and_the_operators_win():
    (alone,) = lines(Request("nccl", environment={"NCCL_IB_GID_INDEX": "5", "NCCL_DEBUG": "WARN"}))
    assert {"NCCL_IB_GID_INDEX=5", "NCCL_IB_QPS_PER_CONNECTION=4", "NCCL_DEBUG=INFO"} <= set(alone.split())
    assert alone.endswith("-g 8")
    assert "-np 16 --host b:8,a:8" in lines(Request("nccl", ("b", "a")))[0]
    assert lines(Request("nccl", ("a", "b"), launcher="srun"))[0].startswith("srun --nodelist=a,b --nodes=2")


def test_the_operators_command_learns_its_place():
    request = Request("train", ("a", "b"), command=("bash", "start.sh", "{master}", "{nodes}", "{rank}", "${x}"))
    assert lines(request)[1].startswith("b: ") and lines(request)[1].endswith("bash start.sh a 2 1 '${x}'")


def test_monitors_and_our_own_slurm_job_do_not_make_a_node_busy():
    host = structs.replace(healthy().host, schedulers=Schedulers(slurm_jobs=["7"]))
    assert not list(work_on(on(host=host), "7"))
    assert list(work_on(on(host=host))) == ["Slurm runs job 7 there"]
    host = structs.replace(healthy().host, holders=[Holder(9, 1, "python", "ada", "python a.py", (0,))])
    assert "pid 9" in next(work_on(on(host=host)))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("rdma fixture:h800-healthy", "runs only on a live node"),
        ("rdma --dry-run fixture:h800-healthy --rail mlx5_9", "the rails are mlx5_bond_0"),
        ("rdma --dry-run fixture:h800-healthy --rail mlx5_bond_0", "give --peer"),
        ("rdma --dry-run fixture:h800-healthy --peer=-oX", "not a host name"),
        ("nccl --dry-run fixture:h800-healthy --bisect -w a,b", "three hosts"),
        ("nccl --dry-run fixture:h800-healthy --largest big", "give a size"),
        ("train -o /absent/r.zip", "cannot be written"),
    ],
)
def test_wrong_usage_names_its_cause(arguments, cause, capsys):
    assert run(["bench", *arguments.split()]) == 64
    assert cause in capsys.readouterr().err
