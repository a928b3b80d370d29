"""Load tests with real processes: torchrun, mpirun and sshd are real; perftest, nccl-tests and dcgmi are stand-ins."""

import json
import os
import re
import shlex
import signal
import subprocess
from pathlib import Path

import pytest

from nodetriage.collect.live import LiveNode
from tests.helpers import h800, is_alive, wait_until
from tests.probes.cases.runs import CASES
from tests.standin import load_tools, machines
from tests.standin.node import NODETRIAGE
from tests.system.guest import CACHE
from tests.system.ssh_server import free_port
from tests.tui.pilot import opened, see

pytestmark = [pytest.mark.system, pytest.mark.xdist_group("load")]
PYTHON = str(CACHE / "torch/bin/python")
SLOW = ("--deadline", "60")


@pytest.fixture
def node(standin):
    built = standin(h800())
    load_tools.install(built.folder / "bin")
    return built


@pytest.fixture
def peer(standin, sshd):
    """What a login to the server finds: another stand-in node."""
    built = standin(h800(host="h800-02"))
    load_tools.install(built.folder / "bin")
    (built.folder / "bin/nodetriage").write_text(f'#!/bin/sh\nexec {NODETRIAGE} "$@" --root {built.root}\n')
    (built.folder / "bin/nodetriage").chmod(0o755)
    variables = shlex.join(f"{name}={value}" for name, value in built.environment.items())
    (built.folder / "login").write_text(f'exec env {variables} sh -c "$SSH_ORIGINAL_COMMAND"\n')
    key = sshd.folder / "user_key.pub"
    key.write_text(f'command="exec sh {built.folder}/login" {key.read_text()}')
    return built


def bench(node, *arguments, **environment):
    done = node.run("bench", *arguments, "--format", "json", *SLOW, **environment)
    assert done.stdout, done.stderr
    return done.returncode, json.loads(done.stdout)


def titles(report):
    return [finding["title"] for finding in report["findings"]]


def start(node, *arguments, command=()):
    argv = [*node.argv("bench", *arguments, *SLOW), *(["--", *command] if command else [])]
    return subprocess.Popen(argv, env=node.environment, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True)


def processes(folder):
    """The ids of those that carry this test's own folder in their environment, with that environment."""
    found = {}
    for path in Path("/proc").glob("[0-9]*/environ"):
        try:
            if str(folder) in (text := path.read_text(errors="replace")):
                found[int(path.parent.name)] = text.split("\0")
        except OSError:
            continue
    return found


def test_rdma_against_a_peer_over_ssh_is_saved_and_replayed(node, peer, sshd, tmp_path):
    options = ("--peer", "alias", "--ssh-config", str(sshd.config), "--rail", "mlx5_bond_0,mlx5_bond_1")
    code, report = bench(node, "rdma", *options, "-o", str(tmp_path / "r.zip"), STANDIN_mlx5_bond_1="180")
    expected = ["mlx5_bond_1 to alias: 180 Gb/s, 45% of 400 Gb/s", "2 rails carried 552 Gb/s, 69% of 800 Gb/s"]
    assert (code, titles(report)) == (1, expected)
    replayed = subprocess.run([NODETRIAGE, "check", "--format", "json", tmp_path / "r.zip"], capture_output=True)
    assert json.loads(replayed.stdout)["findings"] == report["findings"]
    assert not processes(tmp_path)


def test_rdma_against_a_server(node):
    server = start(node, "rdma", "--server", "--rail", "mlx5_bond_0")
    code, report = bench(node, "rdma", "--peer", "127.0.0.1", "--no-ssh", "--rail", "mlx5_bond_0")
    assert (code, titles(report)) == (0, ["1 rail carried 372 Gb/s, 93% of 400 Gb/s"]), report["headline"]
    assert server.communicate(timeout=60) and server.returncode == 0


def test_a_busy_node_is_refused_here_and_there(node, peer, sshd):
    peer.update(processes=[{"pid": 9000, "argv": ["python"], "minors": [2]}])
    there = node.run("bench", "rdma", "--peer", "alias", "--ssh-config", str(sshd.config), *SLOW)
    assert there.returncode == 3 and "alias is busy: its accelerators are held by pid 9000" in there.stderr
    assert peer.run("bench", "nccl", *SLOW).returncode == 3
    assert "all_reduce reached 158 GB/s of bus bandwidth at 1 GiB" in titles(bench(peer, "nccl", "--force")[1])


def test_nccl_under_real_mpirun_is_plotted_and_its_log_is_read(node):
    done = node.run("bench", "nccl", "-w", "localhost", "--gpus", "8", "--force", *SLOW, HOME=str(node.folder))
    assert done.returncode == 0, done.stdout
    assert re.search(r"where 160 GB/s is expected\n.*\n  1 GiB  #{20}  158 GB/s", done.stdout)
    assert "peer-to-peer (nccl-transport)" in done.stdout


@pytest.mark.parametrize(
    ("environment", "code", "said"),
    [
        ({}, 0, "all_reduce reached 140 GB/s of bus bandwidth"),
        ({"STANDIN_WRONG_RANK": "5"}, 2, "all_reduce gave wrong results on rank 5"),
        ({"STANDIN_ALONE": "1"}, 3, "each rank ran alone"),
    ],
)
def test_hccl_under_real_mpirun(standin, environment, code, said):
    node = standin(machines.ascend_a2())
    load_tools.install(node.folder / "bin")
    done = node.run("bench", "hccl", "--deadline", "120", HOME=str(node.folder), **environment)
    assert (done.returncode, said in done.stdout) == (code, True), done.stdout + done.stderr


def test_a_hang_ends_at_the_timeout_and_is_unknown(node, tmp_path):
    code, report = bench(node, "nccl", "--timeout", "2", STANDIN_HANG=str(tmp_path / "pid"))
    assert code == 3 and "had not ended after 2 s" in report["headline"]
    assert not is_alive(int((tmp_path / "pid").read_text()))


def test_dcgm_is_read_where_it_is_installed(node):
    name = next(name for name in CASES if name.startswith("dcgm"))
    assert name in [each["code"] for each in bench(node, "dcgm", STANDIN_DCGM=CASES[name][0])[1]["findings"]]
    (node.folder / "bin/dcgmi").unlink()
    absent = node.run("bench", "dcgm", *SLOW)
    assert absent.returncode == 64 and "dcgmi was not found" in absent.stderr


def train(node, *options):
    node.environment["GLOO_SOCKET_IFNAME"] = "lo"
    fixed = ("--python", PYTHON, "--backend", "gloo", "--ranks", "2", "--port", str(free_port()), "--format", "json")
    return start(node, "train", *fixed, *options)


def test_two_ranks_train_under_real_torchrun(node):
    running = train(node)
    report = json.loads(running.communicate()[0])
    assert running.returncode == 0, report
    assert any(title.startswith("2 ranks connected, got correct sums and trained") for title in titles(report)), report


def test_a_killed_rank_is_named(node, tmp_path):
    running = train(node, "--steps", "1000000")
    pid = wait_until(lambda: next((pid for pid, own in processes(tmp_path).items() if "RANK=1" in own), None))
    wait_until(lambda: any(file.is_socket() for file in Path(f"/proc/{pid}/fd").iterdir()))
    os.kill(pid, signal.SIGKILL)
    report = json.loads(running.communicate()[0])
    assert running.returncode == 2 and re.fullmatch(r"Rank 1 on \S+ was killed by SIGKILL", titles(report)[0]), report
    assert not processes(tmp_path)


@pytest.mark.parametrize("how", ["SIGINT", "SIGTERM", "SIGHUP", "SIGKILL", "link", "local"])
def test_no_process_is_left_on_any_host(how, node, peer, sshd, tmp_path):
    """One child leaves the session, and one clears its environment. Here, the first also ignores TERM."""
    deaf = 'trap "" TERM; ' * (how == "local")
    script = f"env -i A={tmp_path} sleep 300 & {deaf}setsid sleep 300 & touch {tmp_path}/up{{rank}}; wait"
    hosts = () if how == "local" else ("-w", "a,b", "--ssh-config", str(sshd.config))
    running = start(node, "train", *hosts, "--force", command=("sh", "-c", script))
    wait_until(lambda: len(list(tmp_path.glob("up?"))) == (2 if hosts else 1))
    if how == "link":
        for pid in Path(f"/proc/{running.pid}/task/{running.pid}/children").read_text().split():
            os.kill(int(pid), signal.SIGKILL)
    else:
        running.send_signal(getattr(signal, how, signal.SIGKILL))
    running.communicate(timeout=60)
    assert running.returncode != 0
    wait_until(lambda: not processes(tmp_path), 20)


async def test_the_tui_shows_the_plan_asks_runs_and_can_stop(node, monkeypatch, tmp_path):
    node.enter(monkeypatch.setenv)
    live = LiveNode(node.root, deadline=60)

    async def agree(pilot, *choice):
        await pilot.press("L", *choice, "enter")
        await see(pilot, "all_reduce_perf", "Type 'y'")
        await pilot.press("y", "enter")

    async with opened(live, "No fault found") as pilot:
        await agree(pilot, "right")  # the form remembers the choice
        await see(pilot, "[Load", "158 GB/s")
        monkeypatch.setenv("STANDIN_HANG", str(tmp_path / "pid"))
        await agree(pilot)
        await see(pilot, "1 s, 0 of 1 ended")
        pid = int(wait_until(lambda: (tmp_path / "pid").exists() and (tmp_path / "pid").read_text()))
        await pilot.press("ctrl+c")
        await see(pilot, "stopped before its end")
        assert not is_alive(pid)
    async with opened(live, "No fault found", read_only=True) as pilot:
        await pilot.press("L")
        assert pilot.app.screen is pilot.app.node_screen
