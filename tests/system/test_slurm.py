"""A real slurmd runs the shipped script against a real slurmctld. The node's hardware is a stand-in."""

import re
import sys

import pytest

from tests import manual
from tests.fixes.scenarios import p2p_fault, small
from tests.helpers import h800, wait_until
from tests.standin.node import NODETRIAGE, PROJECT
from tests.system.sandbox import sandbox

pytestmark = [pytest.mark.system, pytest.mark.xdist_group("slurm")]
SCRIPT = PROJECT / "deploy/slurm/nodetriage-health-check"
HEALTH_CHECK, AROUND_JOBS = (
    manual.block("docs/automation.md", key).replace("/usr/local/sbin", str(SCRIPT.parent))
    for key in ("HealthCheckProgram=", "Prolog=")
)
HEALTH_CHECK = re.sub(r"Interval=\d+", "Interval=2", HEALTH_CHECK)
CONFIG = """
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=root
AuthInfo=socket={folder}/munge
StateSaveLocation={folder}/controller
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
{hooks}
NodeName=gpu-01 NodeHostname=localhost NodeAddr=127.0.0.1 CPUs=1
PartitionName=all Nodes=gpu-01 Default=YES
"""


class Slurm:
    def __init__(self, host, node, hooks=HEALTH_CHECK):
        self.host, self.node, folder = host, node, host.folder
        self.config = folder / "slurm.conf"
        self.config.write_text(CONFIG.format(folder=folder, hooks=hooks))
        for name in ("scontrol", "squeue"):
            (node.folder / "bin" / name).unlink(missing_ok=True)
        (folder / "syslog").touch()
        (node.folder / "bin/logger").write_text(f'#!/bin/sh\necho "$*" >>{folder}/syslog\n')
        (node.folder / "bin/logger").chmod(0o755)
        self.settle()
        host.run("mungekey", "-c", "-k", folder / "key", check=True)
        files = [f"--{name}-file={folder / name}" for name in ("key", "pid", "seed")]
        host.start("munged", "munged", "-F", "-f", "-S", folder / "munge", *files)
        wait_until((folder / "munge").exists)
        host.start("slurmctld", "env", f"SLURM_CONF={self.config}", "slurmctld", "-D", "-c")
        host.start("slurmd", "env", f"SLURM_CONF={self.config}", "slurmd", "-D", "-N", "gpu-01")

    def settle(self, node=None, **more):
        """What the next health check sees. This PATH has the real scontrol, and a logger that writes to a file."""
        path = self.node.environment["PATH"]
        self.host.check_standin(node or self.node, "--deadline 30", SLURM_CONF=self.config, PATH=path, **more)

    def run(self, *argv):
        return self.host.run("env", f"SLURM_CONF={self.config}", *argv, cwd="/")

    def shown(self):
        return self.run("sinfo", "-h", "-o", "%T|%E").stdout.strip()

    def becomes(self, pattern):
        return wait_until(lambda: re.match(pattern, self.shown()), 90).string

    def logs(self, text):
        log = self.host.folder / "syslog"
        log.write_text("")
        wait_until(lambda: text in log.read_text(), 90)


def test_slurmd_drains_and_resumes(standin, tmp_path_factory):
    node, sick = standin(h800()), standin(h800(gpus__6__links__0__up=False))
    with sandbox(tmp_path_factory.mktemp("slurm")) as host:
        slurm = Slurm(host, node)
        slurm.becomes(r"idle\|none")
        slurm.settle(sick)
        ours = slurm.becomes(r"drained\|nodetriage: GPU6 .*\[nvlink.links")
        assert slurm.run("srun", "--immediate=1", "true").returncode != 0

        slurm.settle(NODETRIAGE="/bin/false")
        slurm.logs("gave no verdict")
        slurm.settle(NODETRIAGE_OPTIONS=f"--root {node.root} --deadline 0.001")
        slurm.logs("stays drained: Cannot tell")
        assert slurm.shown() == ours

        slurm.settle()
        slurm.becomes(r"idle\|none")
        assert slurm.run("srun", "true").returncode == 0

        slurm.run("scontrol", "update", "NodeName=gpu-01", "State=DRAIN", "Reason=nodetriage: new cables")
        slurm.settle(sick)
        slurm.logs("left as IDLE+DRAIN (nodetriage: new cables), but: GPU6")
        slurm.settle()
        assert host.run("env", "-i", "SLURMD_NODENAME=gpu-01", SCRIPT).returncode == 0
        assert slurm.shown() == "drained|nodetriage: new cables"


def test_the_prolog_keeps_a_job_off_a_faulty_node_and_the_epilog_drains_after_one(standin, tmp_path_factory):
    node, sick = standin(h800()), standin(h800(gpus__6__links__0__up=False))
    with sandbox(tmp_path_factory.mktemp("jobs")) as host:
        slurm = Slurm(host, node, AROUND_JOBS)
        ran, go = host.folder / "ran", host.folder / "go"

        def submit(script):
            return slurm.run("sbatch", "--parsable", "-o", "/dev/null", "--wrap", script).stdout.strip()

        def health_check():
            assert host.run("env", "-i", "SLURMD_NODENAME=gpu-01", SCRIPT).returncode == 0

        slurm.becomes(r"idle\|none")
        slurm.settle(sick, NODETRIAGE="/bin/false")
        assert slurm.run("srun", "true").returncode == 0
        slurm.becomes(r"idle\|none")

        slurm.settle()
        submit(f"touch {ran}; until [ -e {go} ]; do sleep 0.1; done")
        wait_until(ran.exists)
        slurm.settle(sick)
        go.touch()
        slurm.becomes(r"drained\|nodetriage: GPU6 .*\[nvlink.links")
        slurm.settle()
        health_check()
        slurm.becomes(r"idle\|none")

        ran.unlink()
        slurm.settle(sick)
        job = submit(f"touch {ran}")
        slurm.becomes(r"drained\|nodetriage: GPU6 .*\[nvlink.links")
        wait_until(lambda: slurm.run("squeue", "-h", "-j", job, "-o", "%T").stdout.strip() == "PENDING")
        assert not ran.exists() and "Held" not in slurm.run("scontrol", "show", "job", job).stdout
        slurm.settle()
        health_check()
        slurm.becomes(r"(idle|allocated|completing)\|none")


def test_the_guided_drain_and_resume(standin, tmp_path_factory):
    slurmd = {"processes": [{"pid": 900, "argv": ["slurmd"]}], "host": "gpu-01"}
    sound, sick = small(h800(**slurmd)), p2p_fault(**slurmd)
    node = standin(sick)
    with sandbox(tmp_path_factory.mktemp("drain")) as host:
        slurm = Slurm(host, node)
        slurm.settle(NODETRIAGE="/bin/false")
        slurm.becomes(r"idle\|none")

        def fix(*arguments):
            values = (f"{name}={value}" for name, value in node.environment.items())
            done = slurm.run(*values, NODETRIAGE, "fix", "--yes", *arguments, "--root", node.root, "--deadline", "60")
            return done.returncode, " ".join((done.stdout + done.stderr).split())

        def refusal(*arguments):
            before, (code, said) = slurm.shown(), fix(*arguments)
            assert (code, slurm.shown()) == (3, before), said
            return said

        assert "fix --only drain" in refusal("--only", "gpu-reset")
        assert fix("--only", "drain")[0] == 0
        ours = slurm.becomes(r"drained\|nodetriage fix: p2p-pair-unsupported on GPU1-GPU2 \[gpu.p2p \d+\]$")
        assert slurm.run("srun", "--immediate=1", "true").returncode != 0
        assert "This fault is still there: GPU1 and GPU2" in refusal("--only", "resume")

        node.save(sound)
        slurm.settle()
        assert host.run("env", "-i", "SLURMD_NODENAME=gpu-01", SCRIPT).returncode == 0
        assert slurm.shown() == ours  # the health check leaves an operator's drain alone
        slurm.settle(NODETRIAGE="/bin/false")
        assert fix("--undo")[0] == 0
        assert (slurm.shown(), slurm.run("srun", "true").returncode) == ("idle|none", 0)

        node.save(sick)
        slurm.settle()
        slurm.becomes(r"drained\|nodetriage: GPU1 and GPU2")
        slurm.settle(NODETRIAGE="/bin/false")
        slurm.logs("gave no verdict")
        node.save(sound)
        assert (fix("--only", "resume")[0], slurm.shown()) == (0, "idle|none")

        slurm.run("scontrol", "update", "NodeName=gpu-01", "State=DRAIN", "Reason=nodetriage: new cables")
        assert "drained already" in fix("--only", "drain")[1]
        assert 'with the reason "nodetriage: new cables"' in refusal("--only", "resume")
        assert slurm.shown() == "drained|nodetriage: new cables"


RANK = """
import ctypes
mpi, size = ctypes.CDLL("libmpi.so.40", ctypes.RTLD_GLOBAL), ctypes.c_int()
world = ctypes.byref(ctypes.c_char.in_dll(mpi, "ompi_mpi_comm_world"))
mpi.MPI_Init(None, None), mpi.MPI_Comm_size(world, ctypes.byref(size)), mpi.MPI_Finalize()
print("ranks:", size.value)
"""


def test_srun_forms_one_job_of_real_open_mpi_only_with_the_plugin_that_bench_names(standin, tmp_path_factory):
    with sandbox(tmp_path_factory.mktemp("mpi")) as host:
        slurm = Slurm(host, node := standin(h800()))
        slurm.becomes(r"idle\|none")
        bench = node.argv("bench", "nccl", "--dry-run", "--launcher", "srun", "-w", "gpu-01")
        plan = slurm.run(*(f"{name}={value}" for name, value in node.environment.items()), *bench).stdout
        (option,) = re.findall(r"--mpi=\w+", plan)

        def whole_ranks(*options):
            done = slurm.run("OMPI_MCA_btl=self,tcp", "srun", "-O", "-n2", *options, sys.executable, "-c", RANK)
            return done.stdout.count("ranks: 2")

        assert (whole_ranks(), whole_ranks(option)) == (0, 2)
