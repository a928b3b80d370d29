"""Counters are judged by their growth over a window, from samples that are part of the Capture."""

import json

import psutil
import pytest

from nodetriage.collect import samples as stored
from nodetriage.engine.workbench import examine
from nodetriage.facts.counters import Counter, Sample, growth
from nodetriage.facts.document import Quote
from nodetriage.inputs.load import load_inputs
from tests.helpers import changed, wait_until
from tests.standin import machines, pci

HOUR = 3600


def grown(now, value, *earlier):
    samples = [Sample(time, {"gpu/replays": {"replays": seen}}) for time, seen in earlier]
    found = growth(Counter("gpu", "replays", value, Quote("", 1, "")), samples, now, HOUR)
    return found and (found.increase, found.per_minute)


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        pytest.param((60, 900), None, id="no earlier sample"),
        pytest.param((60, 900, (0, 900)), (0, 0), id="high but flat"),
        pytest.param((1800, 500, (0, 0), (60, 500), (1700, 500)), (500, 500), id="a burst stays in the window"),
        pytest.param((2 * HOUR, 500, (0, 0), (60, 500), (HOUR + 60, 500)), (0, 0), id="and then leaves it"),
        pytest.param((180, 0, (0, 0), (60, 500)), (0, 0), id="a reset clears it"),
        pytest.param((1, 2, (0, 0)), (2, 2), id="a second is not scaled up to a minute"),
    ],
)
def test_growth(arguments, expected):
    assert grown(*arguments) == expected


def codes(report):
    return [finding["code"] for finding in report["findings"]]


def test_a_fault_is_found_on_the_second_run_stays_on_the_third_and_replays(standin, tmp_path):
    bridge = pci.bridges_above("0000:33:00.0")[-1]
    node = standin(changed(machines.h800(), gpus__1__links__2__recovery=40, pcie={bridge: {"aer": {"correctable": 0}}}))
    assert codes(node.check()) == ["counters-unjudged"]
    assert codes(node.check()) == []
    node.save(
        changed(
            node.load(),
            gpus__1__links__2__recovery=41,
            gpus__4__health__replays=400,
            gpus__5__health__replays=3,
            pcie={bridge: {"aer": {"correctable": 900}}},
        )
    )
    found = [(finding["code"], finding["devices"]) for finding in node.check()["findings"]]
    assert found == [
        ("nvlink-errors", ["GPU1"]),
        ("pcie-corrected-errors", ["GPU1"]),
        ("pcie-corrected-errors", ["GPU4"]),
    ]
    node.run("record", "-o", str(tmp_path / "r.zip"))
    assert (
        codes(node.check())
        == [finding.code for finding in examine(load_inputs([str(tmp_path / "r.zip")])).findings]
        == [code for code, _ in found]
    )


@pytest.mark.system
def test_sample_reads_twice_even_without_a_state_directory(standin):
    node = standin(machines.h800())
    node.environment["NODETRIAGE_STATE_DIR"] = "/proc/absent"
    with node.start("check", "--format", "json", "--sample", "3") as process:
        wait_until(lambda: node.commands())
        wait_until(lambda: not psutil.Process(process.pid).children())
        node.save(changed(node.load(), gpus__1__links__2__replay=9))
        assert codes(json.loads(process.communicate()[0])) == ["nvlink-errors"]


@pytest.mark.system
def test_the_store_stays_small_when_a_check_runs_every_minute(tmp_path):
    for minute in range(300):
        stored.remember(tmp_path, Sample(60 * minute, {"gpu/replays": {"replays": min(minute, 250)}}))
    kept = stored._load(tmp_path)
    assert len(kept) <= 200 and (kept[0].time, kept[-1].time) == (0, 60 * 299)
