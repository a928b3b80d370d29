"""Parts that are imported on demand give the same report as all parts, and an input loads no others."""

import random
import re
import subprocess
import sys

import pytest

from nodetriage.diagnose.probe import Probe, Skipped
from nodetriage.diagnose.report import diagnose
from nodetriage.engine.index import BLANK_NODES
from nodetriage.engine.workbench import examine
from nodetriage.facts.document import Document
from nodetriage.fixtures import fixture_names
from nodetriage.inputs.load import load_inputs
from nodetriage.knowledge.profile import Profile
from nodetriage.parse.parser import Parser
from nodetriage.parse.split.nodes import build_nodes
from tests import index
from tests.casebook import seen_in
from tests.helpers import capture_of
from tests.regenerate import BASE_FIXTURES
from tests.signs import signs_of
from tests.standin.node import PROJECT

CASES = [[str(file) for file in sorted(case.iterdir()) if file.name != "case.json"] for case in seen_in.cases()]
FIXTURES = fixture_names()
FILES = BLANK_NODES["files"]


def assert_same_report(names):
    capture = load_inputs(names)
    whole = diagnose(capture, build_nodes(capture, index.ALL_PARSERS, Profile()), index.ALL_PROBES)
    on_demand = examine(capture)
    assert (on_demand.inputs, on_demand.probes, on_demand.findings) == (whole.inputs, whole.probes, whole.findings)


def test_the_same_report_on_a_sample():
    for names in (*random.Random(1).sample(CASES, 20), *([f"fixture:{name}"] for name in list(BASE_FIXTURES)[::3])):
        assert_same_report(names)


@pytest.mark.system
def test_the_same_report_on_every_case_and_bundled_node():
    corpus = sorted((PROJECT.parent / "shared/corpus").glob("*/*.txt"))
    for names in (*CASES, *([f"fixture:{name}"] for name in FIXTURES), *([str(path)] for path in corpus)):
        assert_same_report(names)


@pytest.mark.parametrize(
    ("marker", "signs"),
    [
        (r"^\s*CA type: \d", ("CA type: ",)),
        (r"mlx5|\d+ rxe", ("mlx5", " rxe")),
        (r"(?:optional)?\s(?:port)+", ("port",)),
        (r"N[CL]{2,4}_\w", ("NCC", "NCL", "NLC", "NLL")),
        (r"ab+c", ("ab",)),
        (r"port|\d\d", ()),
        (r"Port is(?! unplugged)", ("Port is",)),
    ],
)
def test_every_match_of_a_marker_holds_one_of_its_signs(marker, signs):
    assert signs_of(marker) == (signs, False)


@pytest.mark.parametrize("marker", [r"(?i)Device is", r"(?i:Device) IS"])
def test_a_marker_that_ignores_case_has_signs_that_do(marker):
    signs, in_any_case = signs_of(marker)
    parser = Parser("a", bool, marker=marker, signs=signs, signs_in_any_case=in_any_case)
    assert signs and parser.wants(Document.of(*capture_of("")), "DEVICE IS")


def test_a_probe_is_idle_only_while_all_that_it_reads_is_blank():
    def check(node):
        if not (node.runs.ranks.plogs or node.has_kind("lspci") or node.source("npu")):
            yield Skipped("nothing")

    idle = index.idle(Probe("a", "A", check, ()), FILES)
    assert (idle.facts, idle.kinds, idle.skipped) == (("runs.ranks.plogs",), ("lspci",), ("nothing",))
    assert not idle.fits(examine(load_inputs(["fixture:ascend-a2-healthy"])).node, FILES)
    assert idle.fits(examine(load_inputs(CASES[0])).node, FILES)


def test_a_probe_of_the_kernel_log_is_idle_only_without_its_own_events():
    def check(node):
        if not node.has_kind("kernel-log"):
            yield Skipped("no log")
        yield from (Skipped(event.kind) for event in node.events_of("xid"))

    quiet = BLANK_NODES["a quiet kernel log"]
    idle = index.idle(Probe("a", "A", check, ()), quiet)
    logs = ["[    5.000001] mlx5_core 0000:1a:00.0 eth0: Link down", "[    5.000001] NVRM: Xid (PCI:0000:3b:00): 79, x"]
    nodes = [examine(capture_of(text)).node for text in (*logs, "mlx5_0 port 1 ==> eth0 (Up)")]
    assert (idle.skipped, [idle.fits(node, quiet) for node in nodes]) == ((), [True, False, False])


def test_a_probe_that_reads_other_findings_is_never_idle():
    assert (
        index.idle(Probe("a", "A", lambda node: (), (), afterwards=lambda node, earlier: list(earlier)), FILES) is None
    )


def modules_loaded_by(given, folder):
    program = f"import sys; from nodetriage.cli.main import run; run(['check', {given!r}]); print(*sys.modules)"
    return subprocess.run([sys.executable, "-c", program], cwd=folder, capture_output=True, text=True).stdout


def test_a_small_file_loads_nothing_of_other_subjects(tmp_path):
    (tmp_path / "ports").write_text("mlx5_0 port 1 ==> eth0 (Up)\n")
    loaded = modules_loaded_by("ports", tmp_path)
    assert "nodetriage.probes.rdma.ports" in loaded
    others = r"collect\.(?:sources|protocol)|fixes|fixtures|probes\.(?!rdma)\w+\.|parse\.(?:ascend|amd|job)"
    assert not re.findall(rf"nodetriage\.(?:{others}|facts\.(?:npu|amd|gpu|ranks|kubernetes))\S*", loaded)


def test_an_nvidia_node_loads_no_parser_probe_or_fact_of_ascend(tmp_path):
    loaded = modules_loaded_by("fixture:h800-healthy", tmp_path)
    assert "nodetriage.probes.gpu.memory" in loaded
    assert not re.findall(r"nodetriage\.(?:(?:parse|probes)\.ascend|facts\.(?:npu|vnpu|kubernetes|amd))\S*", loaded)
