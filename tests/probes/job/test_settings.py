"""NCCL's settings, by themselves and against a node."""

import json
import re

import pytest

from nodetriage.engine.workbench import examine
from nodetriage.facts.nccl_choice import chosen_interfaces
from nodetriage.knowledge.variables import meanings, nccl_names
from tests.helpers import SHARED, codes, faults, pasted
from tests.probes.job.ask_nccl import ANSWERS
from tests.probes.job.inputs import (
    BONDS,
    DRIVER_535,
    GEFORCE,
    MIXED,
    NVLINKED,
    REQUIRE,
    RUNBOOK,
    exports,
    ibstat,
    mlnx_qos,
    on_h800,
    printenv,
    running,
    show_gids,
    tf_config,
    ulimit,
)
from tests.samples import job_output

REAL = json.loads(ANSWERS.read_text())
needs_shared = pytest.mark.skipif(not SHARED.exists(), reason="needs the shared material")


@pytest.mark.parametrize("case", REAL["cases"], ids=str)
def test_the_interface_is_the_one_that_the_real_library_picks(case):
    variables = {name: value for name, value in case.items() if name != "picked"}
    (job,) = examine(running(printenv(**variables), interfaces="\n".join(REAL["interfaces"])), ()).node.jobs
    assert [each.name for each in chosen_interfaces(job, job.interfaces)[:1]] == [case["picked"]] * bool(case["picked"])


@needs_shared
def test_every_variable_of_the_vendor_documents_is_explained():
    text = "".join(path.read_text() for path in SHARED.glob("seeds/00[234]_*"))
    prefixes = r"NCCL|NVIDIA|NV|CUDA|PET|MASTER|OMPI|LD|TF|TENSORBOARD|WORLD"
    named = set(re.findall(rf"(?<![A-Za-z_])(?:(?:{prefixes})_[A-Za-z0-9_]+|RANK|NVARCH)", text))
    assert len(named) > 40 and named <= meanings().keys()


@needs_shared
def test_every_known_name_has_its_type_and_releases():
    facts = json.loads((SHARED / "facts/nccl-variables.json").read_text())
    for entry in (*facts["nccl"]["variables"], *facts["nccl_removed"]):
        own = nccl_names()[entry["name"]]
        assert (own.type, own.since, own.until) == (entry.get("type"), entry.get("first_seen"), entry.get("last_seen"))
    groups = (facts[group]["variables"] for group in ("nccl_unreleased", "rdma_sharp_plugin", "pytorch"))
    assert {entry["name"] for group in groups for entry in group} <= nccl_names().keys()


def test_the_runbooks_block_fits_its_node():
    assert examine(on_h800(exports(**RUNBOOK))).verdict == "ok"


@pytest.mark.parametrize(
    ("name", "value", "words"),
    [
        ("NCCL_IB_DISABLE", "true", "is read as 0"),
        ("NCCL_BUFFSIZE", "4M", "is read as 4"),
        ("NCCL_IB_TIMEOUT", "022", "is read as 18"),
        ("NCCL_IB_TC", "256", "outside"),
        ("NCCL_P2P_DISABLE", "2", "only 1"),
        ("NCCL_NET_GDR_LEVEL", "pxb", "is not a valid level"),
        ("NCCL_ALGO", "Ring,Rnig", "rnig"),
        ("NCCL_ALGO", "Collnet", "collnet"),
        ("NCCL_ALGO", "allreduce:ring;tree", "semicolon"),
        ("NCCL_IB_HCA", "mlx5_0，mlx5_1", "not ASCII"),
        ("NCCL_IB_HCA", "mlx5_0, mlx5_1", "matches nothing"),
        ("NCCL_SOCKET_IFNAME", "^docker0,^lo", "matches nothing"),
        ("NCCL_IB_ADDR_RANGE", "fd02::/16", "AF_INET6"),
        ("NCCL_DISABLE_P2P", "1", "you probably mean NCCL_P2P_DISABLE"),
        ("NCLL_DEBUG", "INFO", "you probably mean NCCL_DEBUG"),
        ("NCCL_SOCKET_IFRAME", "eth0", "you probably mean NCCL_SOCKET_IFNAME"),
    ],
)
def test_a_mistake_is_named(name, value, words):
    (fault,) = pasted(exports(**{name: value})).faults
    assert words in fault.title


@pytest.mark.parametrize(
    "variables",
    [
        {"NCCL_IB_TIMEOUT": "0", "NCCL_IB_TC": "0x60", "NCCL_IB_GID_INDEX": "-1", "NCCL_DEBUG": ""},
        {"NCCL_ALGO": "^NVLS,nvlstree", "NCCL_PROTO": "LL,Simple;allreduce:^LL", "NCCL_P2P_LEVEL": "5"},
        {"NCCL_ALGO": "Collnet", "NCCL_VERSION": "2.12.12"},
        {"NCCL_IB_HCA": "^=mlx5_1:1,mlx5_4", "NCCL_IB_RETRY_CNT": "13", "NCCL_IB_DISABLE": "false"},
        {"NCCL_CHECK_DISABLE": "1", "NCCL_FASTRAK_NUM_FLOWS": "2", "NCCL_TIMEOUT": "600", "NCCL_BLOCKING_WAIT": "1"},
        {"PET_NNODES": 2, "PET_NODE_RANK": 1, "PET_NPROC_PER_NODE": 8, "WORLD_SIZE": 16, "RANK": 1},
        {"PET_NNODES": 2, "PET_NODE_RANK": 1, "WORLD_SIZE": 16, "RANK": 11, "LOCAL_RANK": 3, "MASTER_ADDR": "fd02::1"},
        {"NVIDIA_VISIBLE_DEVICES": "/var/run/nvidia-container-devices", "CUDA_VISIBLE_DEVICES": "MIG-GPU-ab/1/0"},
        {"NVIDIA_VISIBLE_DEVICES": "nvidia.com/gpu=all", "NCCL_IB_DISABLE": 1, "PET_NNODES": 1},
    ],
    ids=str,
)
def test_odd_but_valid_settings_are_no_fault(variables):
    assert pasted(exports(**variables)).verdict == "ok"


def test_a_leftover_is_weighed_by_the_hardware():
    assert faults(pasted(exports(NCCL_P2P_DISABLE=1), NVLINKED)) == ["nccl-p2p-disabled"]
    report = pasted(exports(NCCL_P2P_DISABLE=1), GEFORCE)
    assert report.verdict == "ok" and "nccl-p2p-disabled" in codes(report)


def test_a_list_for_other_bonds_names_the_absent_and_the_unused():
    shifted = BONDS.replace("bond_0", "bond_8")
    (fault,) = examine(on_h800(exports(**RUNBOOK | {"NCCL_IB_HCA": shifted}))).faults
    assert fault.title == "NCCL_IB_HCA names mlx5_bond_8, which the node lacks, and leaves mlx5_bond_0 unused"
    assert examine(on_h800(exports(**RUNBOOK) + "export " + fault.advice.split()[1].rstrip(";"))).verdict == "ok"


def test_excluding_a_prefix_drops_a_rail():
    node = ibstat(mlx5_0=400, mlx5_1=25, mlx5_2=400, mlx5_3=400, mlx5_10=400)
    assert "mlx5_10 unused" in pasted(exports(NCCL_IB_HCA="^mlx5_1"), node).headline
    assert pasted(exports(NCCL_IB_HCA="^=mlx5_1"), node).verdict == "ok"


def test_a_job_on_some_gpus_needs_only_some_rails():
    assert pasted(exports(NCCL_IB_HCA="=mlx5_0,mlx5_1", CUDA_VISIBLE_DEVICES="0,1"), MIXED).verdict == "ok"
    assert faults(pasted(exports(NCCL_IB_HCA="=mlx5_0,mlx5_1"), MIXED)) == ["nccl-hca-misses-rails"]


def test_one_devices_output_does_not_prove_another_absent():
    assert pasted(exports(NCCL_IB_HCA="mlx5_1"), ibstat(mlx5_0=400)).verdict == "unknown"
    assert pasted(exports(NCCL_IB_HCA="mlx5_0,mlx5_1"), ibstat(mlx5_0=400)).verdict == "ok"


@pytest.mark.parametrize(
    ("variables", "tables", "advice"),
    [
        ({"NCCL_IB_GID_INDEX": 2}, ("ll v4",), "GID_INDEX=3"),
        ({"NCCL_IB_GID_INDEX": 3}, ("ll v4", "ll ll v4"), "No single index"),
        ({"NCCL_IB_TC": 96, "NCCL_VERSION": "2.18.3"}, ("ll v4",), "GID_INDEX=3"),
        ({"NCCL_IB_TC": 96, "NCCL_VERSION": "2.21.5"}, ("ll v4", "ll ll v4"), None),
        ({"NCCL_IB_TC": 96}, ("ll v6",), "AF_INET6"),
        ({"NCCL_IB_ADDR_FAMILY": "AF_INET6", "NCCL_IB_ADDR_RANGE": "fd02::/16"}, ("ll v6",), None),
        ({"NCCL_IB_ADDR_RANGE": "10.0.0.0/8"}, ("ll v4",), "GID_INDEX=3"),
    ],
)
def test_the_gid_that_is_picked(variables, tables, advice):
    found = [fault for fault in pasted(exports(**variables), show_gids(*tables)).faults if fault.probe == "job.gid"]
    assert [advice in fault.advice for fault in found] == [True] * bool(advice)


def test_the_traffic_class_against_pfc():
    (fault,) = pasted(exports(NCCL_IB_TC=26), mlnx_qos(3)).faults
    assert "four times" in fault.explanation and "NCCL_IB_TC=104" in fault.advice
    assert "NCCL_IB_SL=3" in pasted(exports(NCCL_IB_TC=106), mlnx_qos(3, "pcp")).faults[0].advice
    assert pasted(exports(NCCL_IB_TC=160), mlnx_qos(None)).verdict == "ok"


@pytest.mark.parametrize(
    ("condition", "met"),
    [
        ("cuda>=12.2", True),
        ("cuda>12.2.0", False),
        ("cuda>=12.3 driver>=535,driver<536", True),
        ("cuda>=12.3,driver>=535 driver<535", False),
        ("driver=535.54.3", True),
        ("driver!=535.54.03", False),
        ("arch>=9.0,arch<=9", True),
        ("arch<8", False),
        ("BRAND=GeForce", False),
        ("brand!=geforce", True),
    ],
)
def test_the_grammar_of_requirements(condition, met):
    assert faults(pasted(printenv(NVIDIA_REQUIRE_CUDA=condition), DRIVER_535, NVLINKED)) == [
        "image-requirement-unmet"
    ] * (not met)


def test_requirements_that_cannot_be_told_or_are_switched_off():
    assert pasted(printenv(NVIDIA_REQUIRE_CUDA=REQUIRE), DRIVER_535).verdict == "unknown"
    assert pasted(printenv(NVIDIA_REQUIRE_CUDA="cuda>=13", NVIDIA_DISABLE_REQUIRE=1), DRIVER_535).verdict == "ok"
    assert pasted(printenv(NVIDIA_REQUIRE_CUDA="cuda>=11", NVIDIA_REQUIRE_DRIVER="driver>550"), DRIVER_535).faults


def test_a_newer_cuda_needs_compat_only_across_majors():
    image = printenv(CUDA_VERSION="13.0.1", NV_CUDA_COMPAT_PACKAGE="cuda-compat-13-0")
    assert pasted(printenv(CUDA_VERSION="12.8.0"), DRIVER_535, GEFORCE).verdict == "ok"
    assert pasted(image, DRIVER_535, NVLINKED).verdict == "ok"
    assert faults(pasted(image, DRIVER_535, GEFORCE)) == ["cuda-newer-than-driver"]


def test_an_old_compat_folder_hides_the_drivers_library():
    path = "export CUDA_VERSION=11.8.0 LD_LIBRARY_PATH=/usr/local/cuda/compat{}:$LD_LIBRARY_PATH"
    assert faults(pasted(path.format(""), DRIVER_535)) == ["libcuda-wrong"]
    assert faults(pasted(path.format("/lib"), DRIVER_535)) == []


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (tf_config(role="ps"), "cluster lacks"),
        (tf_config(hosts=["a", "b"]), "not HOST:PORT"),
        (tf_config(hosts=["a:1", "a:1"]), "twice"),
        (tf_config().replace('"', "'"), "not valid JSON"),
        (tf_config(5, hosts={"5": "a:1"}), None),
    ],
)
def test_tf_config(text, words):
    assert [words in fault.title for fault in pasted(text).faults] == [True] * bool(words)


def test_a_low_limit_is_the_cause_of_the_logged_error():
    report = pasted(job_output.warn("Call to ibv_reg_mr failed with error Cannot allocate memory"), ulimit(8192))
    assert faults(report) == ["job-memlock-low", "nccl-memory-registration"]
    assert report.findings[1].caused_by == report.findings[0].key
    assert pasted(ulimit(8192)).verdict == "ok"
