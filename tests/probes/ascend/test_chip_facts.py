"""An Ascend chip's load, power, processes and identity, as the accelerator view gives them."""

import json

import pytest

from nodetriage.bench.busy import work_on
from nodetriage.engine.workbench import examine, triage
from nodetriage.facts.vendors import accelerators
from nodetriage.fixtures import load_fixture
from nodetriage.render.json_report import render_json
from tests.helpers import pasted
from tests.samples import ascend_output as out
from tests.standin import machines, npu_smi
from tests.tui.test_views import pictures, text_of

OVERVIEW = npu_smi.npu_info(out.a2())
WITHOUT_POWER = npu_smi.npu_info(machines.ascend_310p())


def page(*lines):
    return "".join(f"\t{label:<30} : {value}\n" for label, value in lines)


def test_the_json_report_has_what_a_vendor_asks_for():
    last = json.loads(render_json(triage(load_fixture("ascend-a2-healthy"))))["inventory"]["npus"][7]
    identity = [last[name] for name in ("serial", "bus_id", "driver", "firmware")]
    assert identity == ["1024A7042517", "0000:42:00.0", "24.1.0", "7.5.0.2.220"]
    assert (last["readings"]["power_draw"], last["readings"]["utilization"]) == (99.5, 0)


def test_the_npus_view_shows_power_load_and_links():
    rows = text_of(pictures(examine(load_fixture("ascend-a2-hccs-lanes")))["NPUs"]).splitlines()
    assert rows[0].split()[:8] == ["NPU0", "ok", "44", "C", "92", "0%", "3/64", "7/7"]
    assert "6/7" in rows[2].split()


def test_a_chip_at_work_refuses_a_load_test_even_if_its_processes_are_hidden():
    assert list(work_on(pasted(OVERVIEW).node)) == []
    assert list(work_on(pasted(npu_smi.npu_info(out.a2(npus__4__load=97))).node)) == ["NPU 4 chip 0 in use"]


def test_a_rated_power_is_no_reading():
    assert not accelerators(pasted(OVERVIEW.replace("910B3", "310  ")).node)[0].readings.has("power_draw")


@pytest.mark.parametrize(("printed", "serial"), [("102400001234", "102400001234"), ("NA", None), ("0000000000", None)])
def test_a_serial_belongs_to_its_card_alone(printed, serial):
    board = page(("NPU ID", 3), ("Serial Number", printed), ("Firmware Version", "7.5.0.2.220"))
    chips = accelerators(pasted(OVERVIEW, board).node)
    assert [chip.serial for chip in chips] == [None] * 3 + [serial] + [None] * 4
    assert [bool(chip.firmware) for chip in chips] == [number == 3 for number in range(8)]


def test_a_chip_that_must_be_replaced_is_identified():
    board = npu_smi.board(out.a2()["npus"][5])
    (finding,) = pasted(npu_smi.npu_info(out.alarmed()), out.health("80E18402"), board).faults
    assert "1024A5002517" in finding.explanation


@pytest.mark.parametrize(("last", "power"), [(("Chip ID", 0), 61.5), (("Chip Name", "mcu"), None)])
def test_the_power_of_a_cards_controller_is_not_the_chips(last, power):
    text = page(("NPU ID", 2), ("Chip Count", 1), ("NPU Real-time Power(W)", 61.5), last)
    chips = accelerators(pasted(WITHOUT_POWER, text).node)
    assert [chip.readings.number("power_draw") for chip in chips] == [None, power, None, None]


def test_processes_fill_in_where_the_overview_has_no_table():
    overview = WITHOUT_POWER.partition("| NPU     Chip")[0]
    listed = "\tProcess id:4242  Process name:python            Process memory(MB):5118\n"
    text = page(("NPU ID", 4), ("Chip Count", 1)) + listed + page(("Chip ID", 0))
    assert [npu.processes for npu in pasted(overview, text).node.npus] == [None, None, [(4242, "python")], None]
