import json
from random import Random

import pytest

from nodetriage.inputs.decode import decode
from tests.helpers import faults, mostly_system, pasted
from tests.parse.test_formats import AS_SAVED
from tests.samples import fabric
from tests.samples.fabric import KINDS


@pytest.mark.parametrize("kind", mostly_system(KINDS, 3))
def test_each_kind_is_recognised_alone_however_it_was_saved(kind):
    text, verdict = KINDS[kind]
    findings = pasted(text).findings
    for how, save in AS_SAVED.items():
        report = pasted(decode(save(text)))
        assert (how, report.inputs[0].kinds, report.verdict) == (how, [kind], verdict)
        assert [finding.title for finding in report.findings] == [finding.title for finding in findings]
    for quote in (quote for finding in findings for quote in finding.evidence):
        assert text.split("\n")[quote.line - 1].strip() == quote.text


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.system
def test_cut_and_shuffled_input_breaks_nothing(kind):
    text, random = KINDS[kind][0], Random(kind)
    lines = text.splitlines(True)
    for at in random.sample(range(len(text)), 8):
        for damaged in (text[:at], text[at:], "".join(random.sample(lines, len(lines)))):
            report = pasted(damaged)
            assert "could not be read as" not in str(report.node.unreadable)
            assert "crashed" not in str(report.probes)


@pytest.mark.parametrize("tool", [fabric.ibstat, fabric.ibstatus, fabric.devinfo])
def test_healthy_output_cut_at_any_line_raises_no_alarm(tool):
    lines = tool(fabric.ports(5)).splitlines(True)
    assert not [at for at in range(len(lines)) if pasted("".join(lines[:at])).faults]


def test_a_port_cut_before_its_state_is_unknown():
    assert pasted(fabric.ibstat(fabric.ports(2)).rpartition("\t\tState")[0]).verdict == "unknown"


def test_ibstat_that_panics_is_a_warning_and_keeps_its_ports():
    report = pasted(
        fabric.ibstat(fabric.ports(3)) + "ibpanic: [77] main: stat of IB device 'mlx5_3' failed: No such file\n"
    )
    assert (report.verdict, len(report.node.rdma_ports)) == ("warning", 3)


@pytest.mark.parametrize("indent", [None, 4])
def test_rdma_link_as_json(indent):
    link = {
        "ifindex": 0,
        "ifname": "mlx5_4",
        "port": 1,
        "state": "DOWN",
        "physical_state": "DISABLED",
        "netdev": "rail4",
    }
    (port,) = pasted(json.dumps([link], indent=indent)).node.rdma_ports
    assert (port.label, port.state, port.netdev, port.link_layer) == ("mlx5_4", "DOWN", "rail4", "Ethernet")


def test_a_filtered_gid_table_proves_no_empty_slot():
    whole = fabric.show_gids([None, 2])
    filtered = "".join(line for line in whole.splitlines(True) if "v1" not in line)
    assert [pasted(text).node.rdma_ports[0].gids_listed for text in (whole, filtered)] == [True, False]


def test_brief_addresses_show_a_bond_without_one():
    rows = "lo UNKNOWN 127.0.0.1/8 ::1/128\nbond0 UP 198.18.0.2/30 fe80::1/64\nbond1 UP {}fe80::2/64\n"
    assert (faults(pasted(rows.format(""))), faults(pasted(rows.format("198.18.1.2/30 ")))) == (["bond-no-address"], [])


def test_ip_link_shows_members_but_no_addresses():
    text = fabric.ip_addr("bond0", None, extra="mode DEFAULT ") + fabric.ip_addr("bond1", None, extra="mode DEFAULT ")
    text += fabric.ip_addr("reth0", None, flags="BROADCAST,SLAVE,UP,LOWER_UP", extra="master bond0 mode DEFAULT ")
    text += fabric.ip_addr("reth1", None, flags="NO-CARRIER,BROADCAST,SLAVE,UP", extra="master bond0 mode DEFAULT ")
    report = pasted("".join(line for line in text.splitlines(True) if "inet" not in line))
    assert [finding.title for finding in report.findings] == ["bond0 has lost reth1: 1 of 2 members up"]


def test_a_member_without_carrier_is_found_without_its_bond():
    member = fabric.ip_addr("reth1", None, flags="NO-CARRIER,BROADCAST,SLAVE,UP", extra="master bond4 ")
    assert [(finding.code, finding.component) for finding in pasted(member).findings] == [("bond-member-down", "bond4")]


def test_dcb_names_its_code_points():
    text = f"# dcb pfc show dev rail0\n{KINDS['dcb'][0]}# dcb app show dev rail0\ndscp-prio AF31:4 CS5:3 7:1\n"
    (qos,) = pasted(text).node.qos
    assert (qos.interface, qos.trust, qos.pfc) == ("rail0", "dscp", {3})
    assert [qos.priority_of(dscp) for dscp in (26, 40, 7, 48)] == [4, 3, 1, 6]


@pytest.mark.parametrize(
    ("text", "version"),
    [
        ("OFED-internal-23.07-0.5.0:\n", "23.07-0.5.0"),
        ("MLNX_OFED_LINUX-5.8-2.0.3.0 (OFED-5.8-2.0.3):\nclusterkit:\n", "5.8-2.0.3.0"),
        ("MLNX_OFED_LINUX-5.8-2.0.3.0-rhel8.6-x86_64.tgz\n", None),
        ("driver: mlx5_core\nversion: 5.0-0\nfirmware-version: 16.28.2006\n", None),
    ],
)
def test_the_version_of_ofed(text, version):
    assert pasted(text).node.host.ofed == version
