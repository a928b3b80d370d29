"""Packed inputs give what their content gives, and bad ones a quick refusal that loses nothing else."""

import bz2
import gzip
import io
import lzma
import subprocess
import tarfile
import zipfile

import pytest

from nodetriage.capture import recording
from nodetriage.engine.workbench import examine
from nodetriage.fixtures import load_fixture
from nodetriage.inputs import streams
from nodetriage.inputs.load import load_inputs
from tests.helpers import faults, mostly_system, outcome
from tests.inputs.exporting import zstd
from tests.samples import node as samples
from tests.standin.node import NODETRIAGE

LOG = samples.dmesg(samples.xid(79)).encode()
LOST = ["gpu-fallen-off-bus"]


def zipped(members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def tarred(members, links=()):
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w") as archive:
        for name, target in links:
            (link := tarfile.TarInfo(name)).type, link.linkname = tarfile.SYMTYPE, target
            archive.addfile(link)
        for name, content in members.items():
            (member := tarfile.TarInfo(name)).size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


@pytest.fixture
def checked(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def report(*contents):
        for number, content in enumerate(contents):
            (tmp_path / f"日志 {number}").write_bytes(content)
        return examine(load_inputs([f"日志 {number}" for number in range(len(contents))]))

    return report


PACKED = {
    "zstd": zstd.compress(LOG),
    "gzip": gzip.compress(LOG),
    "gzip in two parts": gzip.compress(LOG[:9]) + gzip.compress(LOG[9:]),
    "xz": lzma.compress(LOG),
    "bzip2": bz2.compress(LOG, 1),
    "zip": zipped({"a/dmesg": LOG, "__MACOSX/a/._dmesg": b"\0\5"}),
    "tar": tarred({"dmesg": LOG.decode().encode("utf-16")}),
    "all at once": zipped({"logs.txz": lzma.compress(tarred({"kern.log.1.gz": gzip.compress(LOG)}))}),
}


@pytest.mark.parametrize("how", mostly_system(PACKED, 3))
def test_by_content_from_a_file_and_from_a_pipe(checked, how):
    report = checked(PACKED[how])
    assert faults(report) == LOST and [given.kinds for given in report.inputs] == [["kernel-log"]]
    assert subprocess.run([NODETRIAGE, "check", "-"], input=PACKED[how], capture_output=True).returncode == 2


def test_dots_and_links_touch_nothing(checked, tmp_path):
    (tmp_path / "outside").write_text(samples.ibdev2netdev(down=[3]))
    before = {*tmp_path.parent.rglob("*"), tmp_path / "日志 0", tmp_path / "日志 1"}
    report = checked(tarred({"../escaped": LOG}, [("link", str(tmp_path / "outside"))]), zipped({"/../escaped": b"a"}))
    assert faults(report) == LOST
    assert set(tmp_path.parent.rglob("*")) == before


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (PACKED["gzip"][:15], "damaged or cut short"),
        (PACKED["zip"][:-30], "damaged or cut short"),
        (PACKED["tar"][:600], "damaged or cut short"),
        (PACKED["zstd"][:-9], "damaged or cut short"),
        (b"7z\xbc\xaf" + bytes(40), "7-Zip"),
        (gzip.compress(gzip.compress(gzip.compress(gzip.compress(gzip.compress(PACKED["xz"]))))), "limit of 5"),
    ],
    ids=["gzip", "zip", "tar", "zstd", "7z", "nested"],
)
def test_one_bad_file_is_named_and_the_others_still_count(checked, content, words):
    assert checked(content).verdict == "unknown"
    report = checked(content, samples.ibdev2netdev(down=[3]).encode())
    assert "bond-down" in faults(report) and words in outcome(report, "inputs").reason


def test_bzip2_of_any_level(checked):
    for level in (1, 5, 9):
        assert faults(checked(bz2.compress(LOG * 9 + bytes(range(256)), level))) == LOST


def test_an_archive_with_nothing_to_read_is_named(checked):
    report = checked(zipped({}), tarred({}, [("link", "target")]))
    assert report.verdict == "unknown" and ["holds no file" in given.problem for given in report.inputs] == [True] * 2


def test_what_precedes_the_damage_is_judged(checked):
    report = checked(gzip.compress(LOG + b"".join(b"line %d\n" % number for number in range(9000)))[:-2000])
    assert faults(report) == LOST and "cut short" in report.inputs[0].problem


def test_bombs_meet_a_limit(checked, monkeypatch):
    monkeypatch.setattr(streams, "_BOMB_FROM_BYTES", 2**22)
    letters = b"aaaaaaa\n" * 2**21
    for bomb in (zipped({"a": letters}), lzma.compress(letters, preset=1)):
        assert "zip bomb" in checked(bomb).headline
    monkeypatch.setattr(streams, "MAX_MEMBERS", 5)
    for many in (zipped, tarred):
        assert "more members than the limit" in checked(many({str(n): b"a" for n in range(6)})).headline


def test_xml_entities_are_never_expanded(checked):
    entities = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 9}">' for n in range(30))
    report = checked(
        f'<?xml version="1.0"?>\n<!DOCTYPE a [<!ENTITY e0 "x">{entities}]>\n<nvidia_smi_log>&e30;'.encode()
    )
    assert report.verdict == "unknown" and "undefined entity" in report.headline


def test_a_recording_inside_an_archive(checked):
    packed = zipped(recording.members(load_fixture("h800-p2p-ns")))
    assert faults(checked(gzip.compress(tarred({"node.zip": packed})))) == ["p2p-pair-unsupported"]


@pytest.mark.parametrize("folder", ["", "./", "node/", "case/node/"])
def test_a_recordings_folder_in_a_tar_opens_as_that_recording(checked, folder):
    recorded = load_fixture("h800-p2p-ns")
    members = {folder + name: content for name, content in sorted(recording.members(recorded).items())}
    report = checked(zstd.compress(tarred(members)))
    assert faults(report) == ["p2p-pair-unsupported"] and report.probes == examine(recorded).probes


def test_a_sosreport_packed_and_unpacked(checked, tmp_path):
    top = "sosreport-gpu-07-2026-12-20-abcdefg"
    members = {
        f"{top}/sos_commands/kernel/dmesg": LOG,
        f"{top}/proc/net/bonding/bond3": samples.bonding(members__1__carrier=False).encode(),
        f"{top}/sos_commands/networking/ethtool_reth1": b"Settings for reth1:\n\tLink detected: no\n",
        f"{top}/etc/profile.d/old.sh": b"export NCCL_DEBUG=LOUD\n",
    }
    for name, content in members.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(content)
    for report in (checked(lzma.compress(tarred(members))), examine(load_inputs([top]))):
        assert faults(report)[0] == LOST[0] and len(report.inputs) == 3
        assert any(fault.title.startswith("bond3 has lost") for fault in report.faults)
        assert report.faults[0].evidence[0].line == 1
