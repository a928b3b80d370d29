"""`nodetriage env` on Ascend nodes."""

import pytest
import yaml

from nodetriage.cli.main import run
from nodetriage.generate.hccl_env import advise
from tests.helpers import pasted
from tests.probes.job.inputs import IP_ADDR
from tests.samples import ascend_output as out
from tests.standin import npu_smi

A2 = "fixture:ascend-a2-healthy"
OVERVIEW = npu_smi.npu_info(out.a2())


@pytest.fixture
def env(capsys):
    def printed(*arguments):
        assert run(["env", *arguments]) == 0
        return capsys.readouterr().out

    return printed


def exports(script):
    return [line.removeprefix("export ") for line in script.splitlines() if not line.startswith("#")]


def test_the_settings_are_hccls_and_pass_the_job_check(env, tmp_path):
    script = env("--for-hangs", A2)
    assert exports(script) == ["HCCL_SOCKET_IFNAME=eth0", "HCCL_ENTRY_LOG_ENABLE=1", "PYTHONFAULTHANDLER=1"]
    assert "NCCL" not in script
    (tmp_path / "job.sh").write_text(script)
    assert run(["check", "--job", str(tmp_path / "job.sh"), A2]) == 0


def test_a_name_that_begins_another_is_matched_exactly():
    ip_addr = IP_ADDR.replace("eth10", "eth").replace("eth1", "eth10").replace("eth:", "eth1:")
    (setting,) = advise(pasted(OVERVIEW, ip_addr).node).settings
    assert (setting.name, setting.value) == ("HCCL_SOCKET_IFNAME", "=eth1")


def test_the_drivers_own_interface_is_not_chosen():
    (setting,) = advise(pasted(OVERVIEW, IP_ADDR.replace("eth10", "endvnic")).node).settings
    assert setting.value == "eth1" and "would use endvnic" in setting.reason


def test_what_no_variable_mends_is_told():
    ports = out.asked("-link", 0) + out.asked("-link", 1, up=False) + out.asked("-ip", 2, address=None)
    notes = " ".join(advise(pasted(OVERVIEW, ports).node).notes)
    assert "down on NPU port 1" in notes and "no address on NPU port 2" in notes


def test_a_profile_for_gpus_adds_no_nccl_setting(env):
    assert exports(env("--profile", "h800", A2)) == ["HCCL_SOCKET_IFNAME=eth0"]


def test_a_container_gets_the_chips(env):
    docker = env("--format", "docker", A2)
    assert all(f"--device=/dev/davinci{name} " in docker for name in (0, 7, "_manager")) and "--gpus" not in docker
    (container,) = yaml.safe_load(env("--format", "kubernetes", A2))["spec"]["containers"]
    assert container["resources"]["limits"] == {"huawei.com/Ascend910": 8}


def test_there_is_no_nccl_conf(capsys):
    assert run(["env", "--format", "nccl.conf", A2]) == 64
    assert "HCCL reads no nccl.conf" in capsys.readouterr().err
