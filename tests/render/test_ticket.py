"""`nodetriage ticket`."""

import io
import json
import threading
import zipfile

import pytest

from nodetriage.capture import recording
from nodetriage.cli.main import run
from nodetriage.collect.sources.labels import vital_product_data
from nodetriage.engine.executors import executor_for
from nodetriage.engine.workbench import fix_called
from nodetriage.fixes.engine.executor import Consent
from nodetriage.fixtures import Reply, load_fixture
from nodetriage.render import ticket_archive
from nodetriage.render.ticket import PAGE_LINES
from tests.helpers import capture_of, h800
from tests.probes.host.test_memory import burst
from tests.samples import fabric, host
from tests.samples import node as samples

VPD = b"\x82\x06\x00CX-7  \x90\x20\x00PN\x06MCX75 EC\x02AASN\x08MT2340J8RV\x04\x00\x00\x00\x00\x78"
LSPCI = """\
0e:00.0 Infiniband controller: Mellanox Technologies MT2910 Family [ConnectX-7]
\tPhysical Slot: 12
\t\tLnkCap:\tPort #0, Speed 32GT/s, Width x16, ASPM not supported
\t\tLnkSta:\tSpeed 32GT/s, Width x4 (downgraded)
\tCapabilities: [48] Vital Product Data
\t\t\t[PN] Part number: MCX75310AAS-NEAT   \n\t\t\t[SN] Serial number: MT0000J12345   \n"""
ETHTOOL = "$ ethtool -m eth2\n" + fabric.module(0.8, 0.0001) + "\tVendor PN   : EO-Q28\n\tVendor SN   : EO1234567\n"
MLXLINK = "$ mlxlink -d mlx5_3 -m\n" + fabric.mlxlink(errors="1E-5") + "Vendor Serial Number   : EO7654321\n"
HCCN = "$ hccn_tool -i 3 -optical -g\noptical info:\npresent : not present\nvendor serial number : EO5550001\n"


def parts_in(capture, *names):
    ticket = ticket_archive.prepare(capture, parts=names)
    return " ".join(text for label, text in ticket.rows if label == "Part")


@pytest.mark.parametrize(
    ("what", "expected"),
    [
        (
            "h800-p2p-ns",
            ["GPU5: model NVIDIA H800, serial 1650000000105, PCI 0000:b3:00.0", "GPU6: ", "VBIOS 9", "driver 5"],
        ),
        ("ascend-a2-alarm", ["NPU 5 chip 0: model Ascend 910B3, serial ", "PCI 0000:", "Ascend firmware "]),
        ("h800-bond-member-down", ["cable at reth7: ", "serial EO0000070912", "serial MT0000X00355, PCI 0000:55:00.1"]),
        ("h800-server-faults", ["disk nvme1: model ", "power supply PSU2: "]),
        (
            [LSPCI, fabric.mlx5(fabric.CRASH).replace("25:00", "0e:00")],
            ["NIC 0000:0e:00.0: ", "part number MCX75310AAS-NEAT, serial MT0000J12345, PCI 0000:0e:00.0, slot 12"],
        ),
        ([ETHTOOL], ["cable at eth2: part number EO-Q28, serial EO1234567"]),
        ([MLXLINK], ["cable at mlx5_3: serial EO7654321"]),
        ([HCCN], ["cable at NPU port 3: serial EO5550001"]),
        ([host.sel(f"03/10/2026 | 08:00:00 | {host.BAD_DIMM}"), host.MODULES], ["serial 80CE0122, slot P2-DIMMA1"]),
        ([host.smart_log("nvme1", warning=4), host.NVME_LIST], ["serial S6EXNE0R700412, firmware GDC5602Q"]),
    ],
    ids=["GPU", "NPU", "bond", "server", "NIC", "ethtool", "mlxlink", "NPU's cable", "DIMM", "disk"],
)
def test_it_identifies_the_part(what, expected):
    told = parts_in(load_fixture(what) if isinstance(what, str) else capture_of(*what))
    assert [text for text in expected if text not in told] == [] and "reth6" not in told
    assert "serial not known" not in told.partition(" NIC ")[0]


def test_a_serial_that_is_not_known_or_not_sure_is_said_to_be():
    assert parts_in(capture_of(burst(12), host.MODULES)) == "DIMM_A1: serial not known, slot DIMM_A1"
    assert "serial not known" in parts_in(capture_of(ETHTOOL, ETHTOOL.replace("EO1234567", "EO2222222")))


def test_a_part_without_a_fault_can_be_named(tmp_path, capfd):
    assert run(["ticket", "fixture:h800-p2p-ns", "--part", "GPU2", "-o", str(tmp_path / "t.zip")]) == 0
    said = capfd.readouterr().out
    assert "No fault is seen now" in said and "serial 1650000000102" in said and "GPU5" not in said
    for name in ("GPU9", "mlx5_77", "nvme9", "ff:00.0"):
        assert run(["ticket", "fixture:h800-p2p-ns", "--part", name, "-o", str(tmp_path / "no.zip")]) == 64
        assert f"no part is called {name}" in capfd.readouterr().err and not (tmp_path / "no.zip").exists()


def test_what_was_not_understood_is_not_called_sound():
    assert ticket_archive.prepare(capture_of("hello")).rows[0] == ("Ticket", "No input was understood")


def test_the_summary_stays_on_one_page():
    pairs = [(first, second) for first in range(0, 16, 2) for second in (first + 1,)]
    many = capture_of(samples.p2p(16, pairs), ETHTOOL, MLXLINK, LSPCI, burst(12), host.DEGRADED)
    summary = ticket_archive.prepare(many).summary
    assert summary.count("\n") <= PAGE_LINES and "More faults are in report.txt" in summary


@pytest.fixture(scope="module")
def after_two_fixes(tmp_path_factory):
    executor = executor_for(load_fixture("h800-p2p-persists"))
    stuck = Reply(["systemctl stop nvidia-dcgm.service"], "held by zebrauser", 1)
    for replies in ([stuck], []):
        executor.machine._replies = replies + [each for each in executor.machine._replies if each is not stuck]
        result = executor.execute(Consent(executor.prepare(fix_called("gpu-reset"))[1]), print, threading.Event())
    recording.save(result.after.node.capture, path := tmp_path_factory.mktemp("ticket") / "node.zip")
    return path


def written(path, *arguments):
    assert run(["ticket", *map(str, arguments), "-o", str(path)]) == 0
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name).decode() for name in archive.namelist()}


def test_the_archive_begins_with_its_summary_and_opens_as_a_recording(after_two_fixes, tmp_path, capfd):
    files = written(path := tmp_path / "ticket.zip", after_two_fixes)
    name, summary = next(iter(files.items()))
    assert name == "SUMMARY.txt" and summary in capfd.readouterr().out and path.stat().st_mode & 0o077 == 0
    for text in ("h800-01", "serial EX8800A0417", 'stopped at the step "Stop nvidia-dcgm"', "did not fix the fault"):
        assert text in summary
    assert "held by zebrauser" in files["fixes.txt"] and "$ nvidia-smi -r -i GPU-6dbd" in files["fixes.txt"]
    assert run(["check", "--format", "json", str(path)]) == 2
    assert json.loads(capfd.readouterr().out)["findings"] == json.loads(files["report.json"])["findings"]


def test_a_redacted_ticket_tells_the_same_story_without_an_identifier(after_two_fixes, tmp_path):
    files = written(tmp_path / "public.zip", after_two_fixes, "--redact")
    everything = " ".join([*files, *files.values()])
    private = ("h800-01", "1650000000105", "6dbd83c8", "EX8800A0417", "MT0000X00355", "EO0000070912", "zebrauser")
    assert [text for text in private if text in everything] == []
    assert "gpu-reset did not fix the fault" in files["SUMMARY.txt"] and "GPU5: model" in files["SUMMARY.txt"]
    assert json.loads(files["report.json"])["next"] == "nodetriage fix --only reboot"


def test_vital_product_data_whole_cut_short_or_unreadable():
    assert vital_product_data(io.BytesIO(VPD)) == {"name": "CX-7", "PN": "MCX75", "SN": "MT2340J8"}
    assert vital_product_data(io.BytesIO(VPD[: VPD.index(b"J8")])) == {"name": "CX-7", "PN": "MCX75"}
    assert vital_product_data(io.BytesIO(b"\xff" * 64)) == {}


@pytest.mark.system  # slow
def test_a_live_node_gives_the_serials_of_its_chassis_card_and_cable(standin, tmp_path):
    node = standin(h800(bonds__3__members__1__carrier=False, files={"/sys/class/dmi/id/product_serial": "CH12345\n"}))
    (node.root / "sys/bus/pci/devices/0000:55:00.0/vpd").write_bytes(VPD)
    # ethtool is asked only about an interface of our own network namespace.
    for folder in ("sys/bus/pci/devices/0000:55:00.1/net/lo", "sys/class/net/lo"):
        (node.root / folder).mkdir(parents=True, exist_ok=True)
    (node.root / "sys/class/net/lo/ifindex").write_text("1\n")
    (node.folder / "bin/ethtool").write_text('#!/bin/sh\nprintf "\\tVendor SN     : EO-$2-1\\n"\n')
    (node.folder / "bin/ethtool").chmod(0o755)
    done = node.run("ticket", "-o", str(tmp_path / "ticket.zip"))
    said = " ".join(done.stdout.split())
    assert "serial CH12345" in said and "part number MCX75, serial MT2340J8" in said, done.stdout + done.stderr
    assert node.changes() == []
    assert zipfile.ZipFile(tmp_path / "ticket.zip").read("recording/data/labels-of-parts.txt").endswith(b"EO-lo-1\n")
