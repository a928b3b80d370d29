import pytest

from nodetriage.cli.main import run
from tests.helpers import pasted
from tests.probes.job.inputs import IP_ADDR, exports

FILES = "/dev/davinci0\n/dev/davinci1\n/dev/davinci3\n/dev/davinci4\n/dev/davinci_manager\n"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (exports(HCCL_RDMA_TC=130), "multiple of 4"),
        (exports(HCCL_BUFFSIZE="200M"), "whole number"),
        (exports(HCCL_IF_IP="eth0"), "one IP address"),
        (exports(HCCL_INTRA_PCIE_ENABLE=1, HCCL_INTRA_ROCE_ENABLE=1), "both 1"),
        (exports(HCCL_SOCKET_IFNAME="enp"), "matches no interface"),
        (exports(HCCL_SOCKET_IFNAME="enp", HCCL_IF_IP="192.0.2.3", HCCL_EXEC_TIMEOUT=0.5), None),
        (exports(HCCL_DETERMINISTIC="true", HCCL_RDMA_TC=132, ASCEND_RT_VISIBLE_DEVICES="0,1,2,3"), None),
        (exports(ASCEND_RT_VISIBLE_DEVICES="0，1"), "not an id"),
        ("docker run -e ASCEND_VISIBLE_DEVICES=2 image", "physical ids are 0, 1, 3 and 4"),
        ("docker run -e ASCEND_VISIBLE_DEVICES=100 image", "lacks VIRTUAL"),
        ("docker run -e ASCEND_VISIBLE_DEVICES=100 -e ASCEND_RUNTIME_OPTIONS=VIRTUAL image", None),
    ],
)
def test_a_setting_against_the_node(text, words):
    assert [words in fault.title for fault in pasted(text, IP_ADDR, FILES).faults] == [True] * bool(words)


def test_physical_ids_are_translated():
    (fault,) = pasted(exports(ASCEND_RT_VISIBLE_DEVICES="0,1,3,4"), FILES).faults
    assert "ASCEND_RT_VISIBLE_DEVICES=0,1,2,3" in fault.advice


def test_explain_says_that_communication_operators_need_a_cluster_config(capsys):
    assert run(["explain", "--cluster_config"]) == 0
    assert "communication operators" in " ".join(capsys.readouterr().out.split())
