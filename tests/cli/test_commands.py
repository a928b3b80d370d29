import io
import json
import subprocess
import sys

import pytest

from nodetriage.cli.main import run
from nodetriage.fixtures import fixture_names
from tests.samples import node as samples


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def call(*arguments):
        code = run(list(arguments))
        captured = capsys.readouterr()
        return code, " ".join((captured.out + captured.err).split(" "))

    return call


@pytest.mark.parametrize(
    ("name", "code", "finding", "fix"),
    [
        ("h800-healthy", 0, None, None),
        ("h800-p2p-ns", 2, "p2p-pair-unsupported", "gpu-reset"),
        ("h800-fabricmanager-down", 2, "fabricmanager-not-running", "fabricmanager-restart"),
        ("h800-no-peermem", 1, "peermem-not-loaded", "peermem-load"),
        ("h800-bond-member-down", 1, "bond-member-down", "bond-member-up"),
        ("ascend-310p-vnpu", 0, None, None),
    ],
)
def test_bundled_nodes(cli, name, code, finding, fix):
    exit_code, text = cli("check", "--format", "json", f"fixture:{name}")
    report = json.loads(text)
    found = [(each["code"], each["fix"]) for each in report["findings"] if each["severity"] != "info"]
    assert (exit_code, found, report["origin"]["label"]) == (code, [(finding, fix)] if finding else [], "synthetic")
    assert "synthetic" in cli("check", f"fixture:{name}")[1]


def test_json_keeps_the_contract(cli, tmp_path):
    (tmp_path / "p2p.txt").write_text(samples.p2p(8, [(5, 6)]))
    report = json.loads(cli("check", "--format", "json", "p2p.txt")[1])
    assert (report["schema"], report["verdict"]) == (1, "critical")
    assert report["inputs"][0] == {"path": "p2p.txt", "kinds": ["nvidia-smi-topo-p2p"], "problem": None}
    assert list(report["inventory"]) == ["gpus", "npus", "vnpus", "rdma_ports", "bonds"]
    assert {"id": "gpu.p2p", "outcome": "fail", "reason": None} in report["probes"]
    (finding,) = report["findings"]
    assert set(finding) >= {
        "key",
        "code",
        "severity",
        "component",
        "title",
        "explanation",
        "advice",
        "evidence",
        "owner",
        "drain",
        "caused_by",
        "fix",
    }
    assert finding["evidence"][0] == {"source": "p2p.txt", "line": 7, "text": "GPU5\tOK\tOK\tOK\tOK\tOK\tX\tNS\tOK"}


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (b"", "is empty"),
        (b"\x7fELF\x02\x01\x01" + bytes(range(256)), "is a binary file"),
        (b"Dear support,\n", "holds no output"),
    ],
)
def test_a_file_that_is_not_understood_is_unknown(cli, tmp_path, content, said):
    (tmp_path / "some file").write_bytes(content)
    code, text = cli("check", "some file")
    assert code == 3
    assert f"some file {said}" in text and "Supported:" in cli("check", "--verbose", "some file")[1]


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["check", "absent.txt"], "absent.txt: No such file"),
        (["check", "--format", "yaml"], "yaml"),
        (["check", "--only", "gpu.p2"], "Did you mean gpu.p2p"),
        (["check", "--deadline", "nan"], "seconds"),
        (["check", "--root", "."], "no proc, sys or dev"),
        (["check", "--root", "/", "fixture:h800-healthy"], "cannot be given with inputs"),
        (["check", "fixture:../x"], "no bundled node"),
        (["record", "-o", "a.zip", "fixture:h800-healthy", "fixture:h800-p2p-ns"], "several were given"),
        (["record", "-o", "no/folder.zip", "fixture:h800-healthy"], "could not be written"),
        (["explain", "p2p-pair"], "Did you mean p2p-pair-unsupported"),
        (["fix", "--only", "reset"], "no fix is called"),
        (["--read-only", "fix"], "does not allow"),
        (["frobnicate"], "No such command"),
    ],
)
def test_wrong_usage_exits_with_64(cli, arguments, said):
    code, text = cli(*arguments)
    assert code == 64 and said in text and "Traceback" not in text


def test_a_bug_exits_with_70_and_no_traceback(cli, monkeypatch):
    monkeypatch.delenv("NODETRIAGE_DEBUG", raising=False)
    monkeypatch.setattr("nodetriage.cli.check.triage", lambda *_: 1 / 0)
    code, text = cli("check", "fixture:h800-healthy")
    assert code == 70 and "Traceback" not in text


def test_only_and_skip(cli):
    assert cli("check", "fixture:h800-p2p-ns", "--skip", "gpu.p2p")[0] == 0
    report = json.loads(
        cli(
            "check", "fixture:h800-p2p-ns", "--only", "rdma.bonds,nvlink", "--skip", "nvlink.links", "--format", "json"
        )[1]
    )
    assert [probe["id"] for probe in report["probes"]] == [
        "nvlink.pairs",
        "nvlink.errors",
        "nvlink.sxid",
        "nvlink.fabric-manager",
        "nvlink.fabric",
        "nvlink.imex",
        "rdma.bonds",
    ]


def test_folders_and_standard_input(cli, tmp_path, monkeypatch):
    (tmp_path / "工单").mkdir()
    (tmp_path / "工单" / "a").write_text(samples.ibdev2netdev())
    (tmp_path / "工单" / "notes").write_text("hello")
    code, text = cli("check", "工单")
    assert code == 0 and "1 input not understood" in text
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(samples.ibdev2netdev([1]).encode())))
    assert cli("check", "-")[0] == 2


def test_a_recording_of_files_replays_and_never_overwrites_its_input(cli, tmp_path):
    (tmp_path / "a").write_text(samples.ibdev2netdev([1]))
    assert cli("record", "-o", "r.zip", "a")[0] == 0
    assert cli("check", "r.zip")[0] == 2
    assert cli("record", "-o", "a", "a")[0] == 64
    assert (tmp_path / "a").read_text() == samples.ibdev2netdev([1])


def test_escape_sequences_in_files_and_their_names_are_not_printed(cli, tmp_path):
    (tmp_path / "\x1b]0;title\x07x").write_text("mlx5_bond_0\x1b[2J\x9b port 1 ==> bond0 (Down)\u202e\n")
    (tmp_path / "\x1b[2Jy").write_text("prose")
    text = cli("check", ".")[1]
    assert not set(text) & set("\x1b\x07\x9b\u202e")


def test_explain_and_the_list_of_bundled_nodes(cli):
    assert "nodetriage fix --only gpu-reset" in cli("explain", "P2P-pair-unsupported")[1]
    assert [line.split()[0] for line in cli("demo", "--list")[1].splitlines()] == fixture_names()


def test_without_a_terminal_the_tui_commands_print_the_report(cli):
    code, text = cli("demo", "h800-p2p-ns")
    assert code == 2 and text.startswith("Verdict:")


def test_a_headless_run_imports_neither_textual_nor_nvml():
    script = "import sys; from nodetriage.cli.main import run; run(['check']); print({'textual', 'pynvml', 'rich'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout.endswith("set()\n")


def test_explain_knows_the_whole_xid_catalog(cli):
    assert "Drain the node and reboot" in cli("explain", "xid", "79")[1] == cli("explain", "Xid79")[1]
    assert "not fatal" in cli("explain", "sxid", "12028")[1]
    assert "fabric manager" in cli("explain", "cuda", "802")[1]
    assert [code for code in range(1, 173) if cli("explain", f"xid {code}")[0]] == []
    assert cli("explain", "xid", "999")[0] == 64


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("RuntimeError: No CUDA GPUs are available", "cuda-no-device"),
        ("[9.000000] NVRM: Xid (PCI:0000:3b:00): 79, GPU has fallen off the bus.", "power-cycle"),
        ("gpu1:7:8 [0] misc/socket.cc:9 NCCL WARN A message of tomorrow", "Unexplained error from NCCL"),
    ],
)
def test_explain_takes_an_error_line(line, said, capfd):
    assert run(["explain", line]) == 0 and said in capfd.readouterr().out


def test_it_says_when_none_of_the_chosen_checks_applies(cli):
    code, text = cli("check", "fixture:h800-healthy", "--only", "ascend")[:2]
    assert code == 0 and "None of the chosen checks applies" in text and "No fault found" not in text
