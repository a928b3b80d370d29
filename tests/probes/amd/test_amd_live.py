"""AMD's GPUs on the stand-in, through the whole live path."""

import pytest

from nodetriage.engine.workbench import examine, select_probes, triage
from nodetriage.facts.vendors import accelerators
from nodetriage.fixtures import load_fixture
from nodetriage.generate.nccl_env import advise
from nodetriage.redact import redact
from tests.helpers import codes, faults, h800, outcome
from tests.samples.amd_output import mi300x
from tests.standin import amd_smi, machines, pci

HANG = "amdgpu {}: amdgpu: ring gfx_0.0.0 timeout, signaled seq=11, emitted seq=13"


def test_no_check_of_nvidia_s_applies():
    report = examine(load_fixture("mi300x-healthy"))
    assert (report.headline, codes(report)) == ("No fault found", [])
    applied = [each.id for each in report.probes if each.outcome != "skipped"]
    assert not [name for name in applied if name.startswith(("gpu.", "nvlink.", "rdma.gpudirect"))]
    assert len([name for name in applied if name.startswith("amd.")]) == 6


def test_the_faulty_node_gets_only_guides_and_keeps_its_findings_when_redacted():
    result = triage(capture := load_fixture("mi300x-ecc-xgmi"))
    assert faults(result.report) == ["amd-ecc-uncorrectable", "amd-xgmi-link-down"]
    assert [(each.fix.id, each.plan.commands) for each in result.proposals] == [("reboot", [])]
    redacted, is_judged_alike = redact(capture)
    text = "".join(seen.text for seen in redacted).lower()
    assert is_judged_alike
    assert not [gpu for gpu in mi300x()["amd"] if gpu["serial"] in text or gpu["chip"][4:] in text]


def test_the_group_gpu_takes_in_amd_s_gpus():
    assert examine(load_fixture("mi300x-ecc-xgmi"), select_probes(["gpu"])).verdict == "critical"


def test_a_container_is_given_amd_s_devices():
    advice = advise(examine(load_fixture("mi300x-healthy")).node)
    assert (advice.gpus, advice.vendor.kubernetes_resource) == (8, "amd.com/gpu")
    assert "--device=/dev/kfd" in advice.vendor.docker_flags


@pytest.mark.system
class TestLive:
    def test_nothing_is_asked_that_changes_the_gpu(self, standin):
        node = standin(mi300x())
        assert node.check()["verdict"] == "ok"
        metrics = [argv for argv in node.commands() if argv[:2] == ["amd-smi", "metric"]]
        assert metrics
        assert all(len(argv) > 2 and "--xgmi-err" not in argv for argv in metrics)

    def test_a_gpu_that_the_driver_did_not_take(self, live):
        (fault,) = live(mi300x(amd__2__bound=None)).faults
        assert (fault.title, fault.drain) == ("GPU 0000:43:00.0 is on the bus, but amdgpu has not bound to it", True)

    def test_a_baseboard_with_six_is_broken_but_a_guest_may_have_them(self, live):
        six = mi300x()["amd"][:6]
        assert faults(report := live(mi300x(amd=six))) == ["amd-gpu-missing"]
        assert report.drain
        assert live(mi300x(amd=six, bare_metal=False)).verdict == "ok"

    def test_gpus_that_are_lent_to_guests_are_not_missing(self, live):
        assert live(mi300x(amd__7__bound="vfio-pci")).verdict == "ok"
        assert live(mi300x(**{f"amd__{n}__bound": "gim" for n in range(8)})).verdict == "ok"

    def test_without_amd_smi_the_driver_s_files_are_read(self, live):
        assert live(mi300x(amd_smi=False)).verdict == "ok"
        changes = {"amd__0__errors": {"UMC": (0, 2)}, "amd__1__pages": {"pending": 1}, "amd__2__hotspot": 103}
        report = live(mi300x(amd_smi=False, **changes))
        assert faults(report) == ["amd-ecc-uncorrectable", "amd-bad-pages-pending", "amd-gpu-hot"]
        assert {(each.driver, each.readings.number("power_limit")) for each in accelerators(report.node)} == {
            ("6.14.14", 750)
        }

    def test_a_failing_amd_smi_is_unknown_but_a_refused_user_is_not(self, live):
        def answering(text):
            return live(mi300x(replies={"amd-smi": {"exit": 255, "output": text}}))

        assert answering("Segmentation fault\n").verdict == "unknown"
        assert answering("Permission needed to access required GPU device node(s):\n").verdict == "ok"

    def test_an_older_release_lacks_some_options(self, live):
        refused = ("amd-smi xgmi", "amd-smi metric --throttle", "amd-smi metric --usage --power --clock --temperature --mem-usage --ecc")  # fmt: skip
        report = live(mi300x(replies={start: {"exit": 2, "output": "Invalid parameter\n"} for start in refused}))
        outcomes = [outcome(report, f"amd.{name}").outcome for name in ("heat", "xgmi")]
        assert (report.verdict, outcomes) == ("ok", ["pass", "pass"])

    def test_a_hung_amd_smi_is_never_ok(self, standin):
        report = standin(mi300x(replies={"amd-smi static": {"hang": True}})).check("--deadline", "2")
        assert report["verdict"] == "unknown"

    def test_the_kernel_settings_of_rccl(self, live):
        node = mi300x(pcie={"0000:23:00.0": {"files": {"iommu_group/type": "DMA-FQ"}}})
        node["files"] = {"/proc/cmdline": "BOOT_IMAGE=/vmlinuz ro\n", "/proc/sys/kernel/numa_balancing": "1\n"}
        report = live(node)
        assert (faults(report), report.drain) == (["amd-iommu-not-passthrough", "amd-numa-balancing"], False)

    def test_acs_is_reported_without_a_fix_that_acts(self, live):
        (fault,) = live(mi300x(pcie={pci.bridges_above("0000:23:00.0")[-1]: {"acs": 0x1D}})).faults
        assert (fault.code, fault.fix) == ("acs-redirects-p2p", None)

    def test_a_slow_switch_is_blamed_once(self, live):
        report = live(mi300x(pcie={pci.bridges_above("0000:23:00.0")[1]: {"width": 8}}, amd__0__width=8))
        assert faults(report) == ["pcie-link-degraded"]

    @pytest.mark.parametrize("build", [machines.bare, h800, mi300x])
    def test_a_display_card_raises_no_alarm(self, live, build):
        node = build()
        node["amd"] = [*node.get("amd", []), amd_smi.radeon() | {"hotspot": 105, "width": 4}]
        node["kernel_log"].append((node["uptime"] - 60, HANG.format("0000:e1:00.0")))
        report = live(node)
        assert (report.verdict, codes(report)) == ("ok", ["amdgpu-hang"])

    def test_the_same_line_from_an_instinct_does(self, live):
        (fault,) = live(mi300x(kernel_log=[(499_000, HANG.format("0000:33:00.0"))])).faults
        assert (fault.code, "GPU1" in fault.devices) == ("amdgpu-hang", True)
