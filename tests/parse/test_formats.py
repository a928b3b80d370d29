from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nodetriage.inputs.decode import decode
from tests.helpers import mostly_system, pasted
from tests.samples import node as samples
from tests.standin import machines, output

AS_SAVED = {
    "clean": lambda text: text.encode(),
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "BOM": lambda text: text.encode("utf-8-sig"),
    "PowerShell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "UTF-16 without a mark": lambda text: text.encode("utf-16-le"),
    "GBK title": lambda text: ("检查结果：\n" + text).encode("gbk"),
    "tabs expanded": lambda text: text.expandtabs().encode(),
    "non-breaking spaces": lambda text: text.expandtabs().replace(" ", "\u00a0").encode(),
    "Windows-1252 spaces": lambda text: text.expandtabs().replace(" ", "\u00a0").encode("cp1252"),
    "indented": lambda text: "".join("    " + line for line in text.splitlines(True)).encode(),
    "quoted": lambda text: "".join("> " + line for line in text.splitlines(True)).encode(),
    "coloured": lambda text: "".join(f"\x1b[1;32m{line}\x1b[0m\n" for line in text.splitlines()).encode(),
    "blank lines": lambda text: text.replace("\n", "\n\n").encode(),
    "in a fence": lambda text: f"It broke:\n```\n[root@node ~]# run it\n{text}```\nAny idea?\n".encode(),
}


def formats_of(report):
    """Any text with an error in it is a log as well."""
    return [kind for kind in report.inputs[0].kinds if kind != "job-messages"]


@pytest.mark.parametrize("kind", mostly_system(samples.KINDS, 3))
def test_each_kind_is_recognised_alone_however_it_was_saved(kind):
    text, verdict = samples.KINDS[kind]
    titles = [finding.title for finding in pasted(text).findings]
    for how, save in AS_SAVED.items():
        report = pasted(decode(save(text)))
        assert (how, formats_of(report), report.verdict) == (how, [kind], verdict)
        assert [finding.title for finding in report.findings] == titles


def test_a_whole_terminal_session_in_one_file():
    kinds = [kind for kind in samples.KINDS if kind != "nvidia-smi-error"]
    report = pasted("".join(f"[root@node ~]# command\n{samples.KINDS[kind][0]}" for kind in kinds))
    assert sorted(formats_of(report)) == sorted(kinds)
    assert {"gpu-fallen-off-bus", "bond-down", "bond-member-down", "npu-unhealthy", "peermem-not-loaded"} <= {
        f.code for f in report.faults
    }


def test_evidence_is_the_line_of_the_file():
    for text, _ in samples.KINDS.values():
        for quote in (quote for finding in pasted(text).findings for quote in finding.evidence):
            assert text.split("\n")[quote.line - 1].strip() == quote.text


@pytest.mark.parametrize(
    "text", ["GPU0 is slow\nGPU1 OK\n", "GPU 0: hot\n", "total 4096 1\nsize 1024 0\n", "Bonding Mode: unknown to me\n"]
)
def test_prose_is_not_taken_for_output(text):
    assert pasted(text).verdict == "unknown"


@given(st.sampled_from(sorted(samples.KINDS)), st.integers(0, 10**6).map(Random), st.floats(0, 1))
@pytest.mark.system
def test_cut_and_shuffled_input_breaks_no_parser_or_probe(kind, random, share):
    text = samples.KINDS[kind][0]
    lines = text.splitlines(True)
    random.shuffle(lines)
    for damaged in (text[: int(share * len(text))], text[int(share * len(text)) :], "".join(lines)):
        report = pasted(damaged)
        assert "could not be read as" not in str(report.node.unreadable)
        assert "crashed" not in str(report.probes)


def test_masked_uuids_do_not_merge_gpus():
    text = "".join(f"GPU {n}: NVIDIA H800 (UUID: GPU-aaaaaaaa-aaaa-aaaa-aaaa-aaaaaaaaaaaa)\n" for n in range(8))
    assert len(pasted(text).node.gpus) == 8


def test_ibdev2netdev_verbose_gives_the_real_port_state():
    line = (
        "0000:25:00.0 mlx5_0 (MT4129 - MCX75310AAS) ConnectX-7 adapter fw 28.36.1010 port 1 (DOWN  ) ==> ib0 (Down)\n"
    )
    (port,) = pasted(line).node.rdma_ports
    assert (port.device, port.state, port.bus_id, port.link_layer) == ("mlx5_0", "DOWN", "0000:25:00.0", "InfiniBand")


def test_nvidia_smi_q_reads_the_same_without_its_indentation_or_through_grep():
    flat = "".join(line.strip() + "\n" for line in samples.DETAIL.splitlines())
    assert pasted(flat).node.gpus[0].readings.values == pasted(samples.DETAIL).node.gpus[0].readings.values
    grepped = pasted("".join(f"        Remapping Failure Occurred        : {word}\n" for word in ("No", "No", "Yes")))
    assert grepped.findings[0].component == "GPU2"


def test_csv_without_a_header_takes_its_columns_from_the_prompt():
    text = "$ nvidia-smi --query-gpu=index,temperature.gpu --format=csv,noheader,nounits\n0, 40\n1, 95\n"
    assert pasted(text).findings[0].component == "GPU1"


@pytest.mark.parametrize("damage", ["cut", "entity", "deep"])
def test_damaged_xml_is_unknown_and_names_the_cause(damage):
    text = output.query_xml(machines.pcie_cards(2))
    text, said = {
        "cut": (text[: len(text) // 2], "cut short"),
        "entity": (text.replace('dtd">', 'dtd" [<!ENTITY a "b">]>').replace("L40S", "&a;"), "undefined entity"),
        "deep": (text.replace("<serial>", "<a>" * 200), "100 levels"),
    }[damage]
    report = pasted(text)
    assert report.verdict == "unknown" and said in report.headline


def test_a_repeated_query_is_judged_at_its_peak():
    assert pasted("index, temperature.gpu\n0, 40\n0, 99\n0, 41\n").verdict == "warning"


def test_a_detail_listing_that_ends_inside_a_gpu_is_not_ok():
    gpu = "GPU 00000000:{}:00.0\n    Product Name : NVIDIA A100-PCIE-40GB\n"
    whole = "Attached GPUs : 8\n" + gpu.format("3B") + "    Serial Number : 1\n" + gpu.format("5D")
    assert (pasted(whole).verdict, pasted(whole + "    Serial Number : 2\n").verdict) == ("unknown", "ok")


@pytest.mark.parametrize("separator", [",", ";", "\t"])
def test_a_query_saved_by_a_spreadsheet(separator):
    report = pasted("index,temperature.gpu,\n0,40,\n,,\n1,99,\n".replace(",", separator))
    assert [finding.component for finding in report.faults] == ["GPU1"]
