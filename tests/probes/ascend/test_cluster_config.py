import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nodetriage.base import language
from nodetriage.cli.main import run
from nodetriage.facts.document import Document
from nodetriage.inputs.decode import decode
from nodetriage.parse.ascend.cluster_config.loose_json import LooseReader
from tests.helpers import capture_of, codes, faults, pasted
from tests.parse.test_formats import AS_SAVED
from tests.probes.job.inputs import named
from tests.samples import node as samples
from tests.samples.cluster_configs import (
    AS_IN_THE_MANUAL,
    ATC,
    FIRST,
    SECOND,
    dataflow,
    inference,
    rank_table,
    training,
)
from tests.standin import machines, npu_smi

DEVICE = "server_list__1__device__1__"


@pytest.mark.parametrize(
    ("text", "devices"),
    [
        (training(), 8),
        (inference(items=3, devices=2), 6),
        (dataflow(), 3),
        (rank_table(), 4),
        (rank_table(1, server_list__0__device__0__device_ip=""), 2),
        (rank_table(version="1.2", server_count=None, **{DEVICE + "device_ip": None}), 4),
        (json.dumps({"RankTable": json.loads(rank_table()), "HcclCommConfig": {"hcclCommName": "a"}}), 4),
    ],
    ids=lambda value: "" if isinstance(value, str) else value,
)
def test_each_schema_is_valid_and_counted(text, devices):
    report = pasted(text)
    assert report.verdict == "ok" and f" {devices} devices" in report.findings[0].title


@pytest.mark.parametrize(
    ("text", "words", "on_the_line"),
    [
        (training(**{FIRST + "port": "2509"}), "port must be an integer", '"2509"'),
        (training(**{FIRST + "port": 70000}), "1 to 65535", "70000"),
        (training(**{FIRST + "node_id": True}), "node_id must be an integer", "true"),
        (training(**{FIRST + "ipaddr": "192.0.2"}), "an IP address", "192.0.2"),
        (training(**{FIRST + "is_local": "true"}), "true or false", "is_local"),
        (training(**{SECOND + "is_local": True}), "more than one node", "is_local"),
        (training(**{SECOND + "ipaddr": "192.0.2.1"}), "192.0.2.1:2509 is used more", "ipaddr"),
        (training(**{SECOND + "ipaddr": "127.0.0.1"}), "loopback", "127.0.0.1"),
        (training(**{FIRST + "item_list__1__item_id": 0}), "item_id 0 is used more", "item_id"),
        (training(**{SECOND + "item_list": [{"item_id": 0}]}), "4 and 1 items", "item_list"),
        (training(node_def=None), "lacks node_def", "{"),
        (training(node_def__0__item__0__item_type="Ascend910B2"), "does not define", "910B2"),
        (training("910B3"), "not the name of a chip", "910B3"),
        (inference(item_def=None), "lacks item_def", "{"),
        (dataflow(**{FIRST + "item_list__0__ipaddr": None}), "lacks ipaddr", "{"),
        (dataflow(**{SECOND + "node_type": "other"}), "node_def does not define", "other"),
        (rank_table(server_count="3"), "lists 2 servers", "server_count"),
        (rank_table(server_count=None), "needs server_count", "{"),
        (rank_table(**{DEVICE + "rank_id": 3}), "in quotes", "rank_id"),
        (rank_table(**{DEVICE + "rank_id": "4"}), "ranks 0 to 3", '"4"'),
        (rank_table(**{DEVICE + "rank_id": "0"}), "rank_id 0 is used more", "rank_id"),
        (rank_table(**{DEVICE + "device_ip": "198.18.0.1"}), "device_ip 198.18.0.1 is used", "198.18.0.1"),
        (rank_table(**{DEVICE + "device_ip": ""}), "across servers", "device_ip"),
        (training().replace('"port": 2509,', '"port": 2509', 1), "without a comma", "is_local"),
        (training().replace('"port": 2509,', '"port"：2509，', 1), "full-width", "port"),
        (training().replace("true", "True"), "bare words", "True"),
        (training()[:-20], "the file ends", ""),
    ],
    ids=lambda value: value if len(value) < 40 else "",
)
def test_a_problem_is_named_with_its_line(text, words, on_the_line):
    (fault,) = pasted(text).faults
    line = fault.evidence[0].line
    assert words in fault.title and str(line) in fault.title and on_the_line in text.split("\n")[line - 1]


def test_every_problem_is_reported_at_once_however_the_file_was_saved():
    text = AS_IN_THE_MANUAL.replace('"node_id": 1', '"node_id": 0')
    expected = ["cluster-config-placeholder", *["cluster-config-not-json"] * 2, "cluster-config-inconsistent"]
    assert faults(pasted(text)) == expected
    for how, save in AS_SAVED.items():
        assert (how, faults(pasted(decode(save(text.replace("端口", "port")))))) == (how, expected)


def test_the_files_own_path_and_the_atc_line_count():
    assert faults(named("my conf/numa_config.json", training())) == ["cluster-config-path-refused"]
    assert faults(named("配置/numa_config.json", training())) == []
    assert faults(pasted(f"{ATC} --cluster_config a.json", inference())) == ["cluster-config-inconsistent"]


def test_a_rank_table_against_the_node():
    addresses = "address_0=198.18.1.1\nnetmask_0=255.255.255.0\naddress_1=198.18.1.{}\nnetmask_1=255.255.255.0\n"
    assert faults(pasted(rank_table(), addresses.format(2))) == []
    assert "device 1 has the address 198.18.1.9" in pasted(rank_table(), addresses.format(9)).headline
    assert faults(pasted(rank_table(1, 8), samples.npu_info())) == ["cluster-config-unlike-node"]


def test_another_programs_server_list_is_left_alone():
    assert codes(pasted('{"server_list": [{"host": "a"}]}')) == []


JSON = st.recursive(
    st.none() | st.booleans() | st.integers(-(10**20), 10**20) | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
)


@given(JSON, st.sampled_from([None, 2]))
@pytest.mark.system
def test_strict_json_is_read_as_pythons_own_reader_does(value, indent):
    (observation,) = capture_of(json.dumps(value, indent=indent))
    reader = LooseReader(Document(observation, "text", observation.text.split("\n")), 0)
    assert (reader.value().plain(), reader.flaws) == (value, [])


@given(st.sampled_from([training, inference, dataflow, rank_table]), st.integers(0, 60), JSON)
@pytest.mark.system
def test_no_value_anywhere_crashes_the_check(make, at, value):
    lines = make().splitlines()
    key, colon, rest = lines[at % len(lines)].partition(": ")
    lines[at % len(lines)] = key + colon + (rest if rest[:1] in "[{" else json.dumps(value) + "," * rest.endswith(","))
    report = pasted("\n".join(lines), samples.npu_info())
    assert "Error(" not in str([report.probes, report.node.unreadable])


@pytest.fixture
def generate(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def written(texts, *options, code=0):
        for number, text in enumerate(texts):
            (tmp_path / f"in{number}").write_text(text)
        assert (
            run(["ascend", "cluster-config", *(f"in{n}" for n in range(len(texts))), "-o", "out.json", *options])
            == code
        )
        said = capsys.readouterr()
        return said.out + said.err, (tmp_path / "out.json").read_text() if code < 64 else None

    return written


@pytest.mark.parametrize("nodes", [1, 4])
@pytest.mark.parametrize("chip", ["310P3", "910B3"])
def test_what_is_generated_is_strict_json_and_passes_the_check(generate, chip, nodes):
    overview = samples.npu_info().replace("310P3", chip)
    hosts = [
        samples.interface("eth0", f"192.0.2.{at + 1}", "UP,RUNNING")
        + samples.interface("lo", "127.0.0.1", "UP,RUNNING")
        for at in range(nodes)
    ]
    said, text = generate([overview + host for host in hosts])
    entries = json.loads(text)["cluster"][0]["cluster_nodes"]
    assert [entry["ipaddr"] for entry in entries] == [f"192.0.2.{at + 1}" for at in range(nodes)]
    assert (
        f"{4 * nodes} devices" in said and f"--soc_version=Ascend{chip} --output=OUT --cluster_config=out.json" in said
    )
    assert pasted(text, overview, said.splitlines()[-1]).verdict == "ok"


def test_a_duo_is_one_item_of_two_devices(generate):
    duo = samples.npu_info().replace("| 2       310P3", "| 1       310P3").replace("| 5       310P3", "| 4       310P3")
    duo = duo.replace("| 0       1 ", "| 1       1 ").replace("| 0       3 ", "| 1       3 ")
    content = json.loads(generate([duo])[1])
    assert (
        len(content["cluster"][0]["cluster_nodes"][0]["item_list"]) == len(content["item_def"][0]["device_list"]) == 2
    )


def test_what_is_not_known_is_asked_for(generate, tmp_path):
    training_node = samples.npu_info().replace("310P3", "910B3")
    assert "--address" in generate([training_node] * 2, code=64)[0]
    assert "one kind of chip" in generate([training_node, samples.npu_info()], code=64)[0]
    assert "--soc-version" in generate([AS_IN_THE_MANUAL], code=64)[0]
    assert "no Ascend chip" in generate([samples.LSMOD], code=64)[0]
    assert not (tmp_path / "out.json").exists()
    assert "8 devices on 2 nodes" in generate([training_node] * 2, "--address", "192.0.2.1,192.0.2.2")[0]


def test_a_file_from_the_manual_is_mended(generate):
    assert generate([AS_IN_THE_MANUAL], "--soc-version", "Ascend910B3")[1] == training()
    assert generate([AS_IN_THE_MANUAL, samples.npu_info().replace("310P3", "910B3")])[1] == training()
    said, _ = generate([training(**{SECOND + "node_id": 0}).replace("true", "True")], code=2)
    assert "Still to correct" in said and "node_id 0" in said


def test_one_input_with_two_hosts_gives_two_nodes(generate):
    said, _ = generate(["".join(f"root@{host}:~# npu-smi info\n{samples.npu_info()}" for host in ("n1", "n2"))])
    assert "8 devices on 2 nodes" in said


def test_each_of_several_hosts_may_be_any_node_of_the_file(generate):
    large = machines.ascend_310p()
    small = large | {"npus": large["npus"][:2]}
    hosts = [f"root@n{at}:~# npu-smi info\n{npu_smi.npu_info(each)}" for at, each in enumerate((large, small))]
    _, text = generate(hosts)
    assert faults(pasted(text, *hosts)) == []
    assert faults(pasted(text, hosts[1])) == ["cluster-config-unlike-node"]


@pytest.mark.parametrize("spoken", ["en", "zh"])
def test_a_repeated_key_is_refused_in_every_language(generate, tmp_path, spoken):
    text = training().replace('"node_id": 1', '"node_id": 7, "node_id": 1')
    try:
        said, _ = generate([text], "--lang", spoken, code=64)
    finally:
        language.use(language.ENGLISH)
    assert f"in0:{text.partition(': 7,')[0].count(chr(10)) + 1}" in said
    assert not (tmp_path / "out.json").exists()
