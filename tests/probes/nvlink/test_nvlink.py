import pytest

from tests.helpers import changed, faults, outcome, pasted
from tests.samples import node as samples
from tests.samples.node import links
from tests.standin import machines, output
from tests.standin.machines import FABRIC_MANAGER, unit

H100_BRIDGED = "uuuudduuuudduuuudd"


@pytest.mark.parametrize(
    ("text", "verdict"),
    [
        pytest.param(links("NVIDIA H100 PCIe", H100_BRIDGED, H100_BRIDGED), "ok", id="bridged H100 PCIe"),
        pytest.param(
            links("NVIDIA H100 PCIe", "d" + H100_BRIDGED[1:], H100_BRIDGED), "warning", id="seventh link down"
        ),
        pytest.param(links("NVIDIA H100 80GB HBM3", H100_BRIDGED, "u" * 18), "critical", id="the same on SXM"),
        pytest.param(links("NVIDIA A100 80GB PCIe", "d" * 12, "d" * 12), "ok", id="no bridge"),
        pytest.param(links("NVIDIA A100-SXM4-80GB", "d" * 12, "d" * 12), "critical", id="SXM with no link"),
        pytest.param(links("NVIDIA A100-SXM4-80GB", *["uuuudddddddd"] * 2), "ok", id="half of a four-GPU board"),
        pytest.param(links("NVIDIA GH200 480GB", "d" * 18), "ok", id="lone superchip"),
        pytest.param(links("NVIDIA X900", "uuuu", "uudu"), "critical", id="unknown model, unlike its sibling"),
        pytest.param(links("NVIDIA X900", "uudu", "uudu"), "ok", id="unknown model, like its sibling"),
        pytest.param(links("NVIDIA H800", "uuuuuuuu", "uuu"), "unknown", id="cut short"),
        pytest.param(links("NVIDIA H800", "uuuuuuuu", "udu"), "critical", id="cut short after the fault"),
        pytest.param(links("NVIDIA H800", "uuuuuuuu", "uuuuuu", "uuuuuuuu"), "critical", id="links left out"),
    ],
)
def test_verdicts(text, verdict):
    assert pasted(text).verdict == verdict


@pytest.mark.system
def test_mig_turns_links_off_on_a100_only(live):
    for node, expected in ((machines.a100(), []), (machines.h800(), ["nvlink-down"])):
        node["gpus"][0]["mig"] = True
        for link in node["gpus"][0]["links"]:
            link["up"] = False
        assert faults(live(node)) == expected


def test_a_sleeping_link_is_not_down(live):
    assert live(changed(machines.h800(), gpus__0__links__2__up=False, nvml={"0.field.165.2": 2})).verdict == "ok"


def test_a_guest_with_one_gpu_of_a_board_needs_no_links_and_no_fabric_manager(live):
    node = machines.with_gpus(samples.without_links(0)["gpus"][:1])
    report = live(node)
    assert (report.verdict, outcome(report, "nvlink.fabric-manager").outcome) == ("ok", "skipped")


def test_a_version_mismatch_is_the_cause_of_all_that_follows(live):
    node = changed(machines.h800(), fabric_manager="535.104.05", **{f"units__{FABRIC_MANAGER}": unit(active=False)})
    for gpu in node["gpus"]:
        gpu["fabric"] = 2
    report = live(node)
    assert [(finding.code, report.depth(finding)) for finding in report.findings] == [
        ("fabricmanager-version-mismatch", 0),
        ("fabricmanager-not-running", 1),
        ("fabric-not-registered", 2),
    ]
    assert "nvidia-fabricmanager-535=535.54.03" in report.findings[0].advice


def test_fabric_manager_in_a_driver_container_has_no_unit(live):
    process = {"pid": 900, "argv": ["nv-fabricmanager"], "cgroup": "/kubepods/x"}
    assert live(changed(machines.h800(), units={}, processes=[process])).verdict == "ok"
    assert faults(live(changed(machines.h800(), units={}))) == ["fabricmanager-not-running"]


def test_a_container_cannot_vouch_for_fabric_manager_without_a_fabric_state(live):
    report = live(machines.in_container(changed(machines.h800(), gpus__4__fabric=None)))
    assert (report.verdict, outcome(report, "nvlink.fabric-manager").outcome) == ("unknown", "unknown")


@pytest.mark.parametrize(
    ("name", "guest", "expected"),
    [("NVIDIA B200", False, ["fabricmanager-not-running"]), ("NVIDIA B200", True, []), ("NVIDIA GB200", False, [])],
)
def test_boards_whose_switches_are_not_on_pci(live, name, guest, expected):
    node = machines.with_gpus(
        [machines.gpu(index, name, 10, 18, 53125) | {"guest": guest, "fabric": 3} for index in range(4)]
    )
    assert faults(live(changed(node, units={FABRIC_MANAGER: unit(active=False)}))) == expected


def test_a_container_without_marker_files_is_not_told_to_drain(live):
    node = changed(
        machines.h800(),
        units={},
        replies={"systemctl": {"exit": 1}},
        files={"/proc/mounts": "overlay / overlay rw 0 0\n"},
    )
    for gpu in node["gpus"][2:]:
        gpu["listed"] = False
    assert faults(live(node)) == []


def test_a_display_card_beside_a_board_of_four_has_lost_nothing():
    assert pasted(output.matrix(5, lambda row, column: "SYS" if 3 in (row, column) else "NV4")).verdict == "ok"
