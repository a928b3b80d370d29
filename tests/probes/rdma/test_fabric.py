import pytest

from nodetriage.engine.profiles import load_profile
from nodetriage.engine.workbench import examine
from nodetriage.facts.rails import rails
from nodetriage.knowledge.profile import Expect, Profile
from tests.helpers import codes, faults, h800, outcome, pasted
from tests.probes.cases.rdma import grown
from tests.samples import fabric
from tests.samples.fabric import DOWN, ibstat, ibstatus, ports
from tests.standin import machines

STORAGE = [machines.port(8 + n) | {"card": 8 + n // 2, "rate": 200} | (DOWN if n % 2 else {}) for n in range(4)]
EIGHT = [f"mlx5_{n}" for n in range(8)]


def infiniband(found, **changes):
    return h800(bonds=[], ports=found, **changes)


def rail_labels(report):
    return [port.label for port in rails(report.node)]


def summary(report):
    return [(finding.code, finding.component, finding.drain) for finding in report.faults]


@pytest.mark.parametrize("tool", [ibstat, ibstatus, "live"])
@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, []),
        ({"p3": DOWN}, [("rdma-port-down", "mlx5_3", True)]),
        ({"p3": {"rate": 200}}, [("rdma-port-slow", "mlx5_3", True)]),
    ],
)
def test_rails_are_told_from_storage_cards_of_the_same_model(tool, changes, expected, live):
    found = ports(**changes) + STORAGE
    report = live(infiniband(found)) if tool == "live" else pasted(tool(found))
    assert summary(report) == expected
    assert rail_labels(report) == EIGHT


def test_a_spare_card_beside_eight_rails_is_unused_unless_it_has_been_up():
    assert codes(pasted(ibstat(ports(9, p8=DOWN)))) == ["rdma-port-unused"]
    assert summary(pasted(ibstat(ports(9, p8=DOWN | {"lid": 77})))) == [("rdma-port-down", "mlx5_8", False)]


def test_the_second_port_of_one_of_two_cards_may_differ():
    found = [port | {"card": n // 2} for n, port in enumerate(ports(4, p3={"rate": 100, "mtu": 1024}))]
    assert not pasted(ibstat(found), fabric.devinfo(found)).faults


def test_gids_hidden_from_a_container_are_unknown_and_no_fault(live):
    node = h800()
    slots = (f"/sys/class/infiniband/mlx5_bond_{n}/ports/1/gids/{index}" for n in range(8) for index in range(4))
    node["files"] |= dict.fromkeys(slots, "0000:" * 7 + "0000\n")
    report = live(node)
    assert (report.verdict, outcome(report, "rdma.gids").outcome) == ("unknown", "unknown")


def test_virtual_functions_are_told_by_their_names():
    names = [f"enp{n}s0np0" for n in range(8)] + [f"enp{n}s0v{m}" for n in range(8) for m in range(4)]
    report = pasted(fabric.rdma_link(*names, down=["enp1s0v2"]))
    assert (report.verdict, rail_labels(report)) == ("ok", EIGHT)


def test_front_end_ports_are_told_by_their_names():
    names = ["eth0", *(f"rdma{n}" for n in range(8)), "eth1"]
    assert not pasted(fabric.rdma_link(*names, down=["eth1"])).faults
    assert summary(pasted(fabric.rdma_link(*names, down=["eth1", "rdma2"]))) == [("rdma-port-down", "mlx5_3", True)]


def test_idle_virtual_functions_are_no_rails_but_those_of_a_vm_are():
    idle = [machines.port(8 + n) | DOWN | {"model": "MT4126", "card": 0} for n in range(16)]
    host = pasted(ibstat(ports() + idle))
    assert (host.verdict, rail_labels(host)) == ("ok", EIGHT)
    guest = [port | {"model": "MT4126"} for port in ports(p5=DOWN)]
    assert summary(pasted(ibstat(guest))) == [("rdma-port-down", "mlx5_5", True)]


def test_a_side_bond_that_is_down_does_not_drain_a_node_with_other_rails(live):
    node = h800(ports=ports(), bonds__0__members__0__carrier=False, bonds__0__members__1__carrier=False)
    del node["bonds"][1:]
    assert summary(live(node)) == [("bond-down", "bond0", False)]


@pytest.mark.parametrize("order", [1, -1])
def test_inputs_that_disagree_hide_no_fault(order):
    assert faults(pasted(*[ibstat(ports(2)), ibstatus(ports(2, p1=DOWN))][::order])) == ["rdma-port-down"]
    assert faults(pasted(*[ibstat(ports()), ibstat(ports(p1={"rate": 100}))][::order])) == ["rdma-port-slow"]
    sizes = [fabric.devinfo(ports(1)), fabric.devinfo(ports(1, p0={"mtu": 1024}))]
    assert faults(pasted(*sizes[::order])) == ["nodes-mtu-differs"]


def test_only_an_mtu_that_changes_the_rdma_size_counts(live):
    assert summary(live(h800(bonds__2__mtu=1500))) == [("rdma-mtu-mismatch", "mlx5_bond_2", False)]
    assert live(h800(bonds__2__mtu=9000)).verdict == "ok"


@pytest.mark.system
@pytest.mark.parametrize(
    ("name", "increase", "expected"),
    [
        ("counters/symbol_error", 500, [("rdma-link-errors", "warning")]),
        ("counters/symbol_error", 20, []),
        ("counters/link_downed", 3, [("link-flapping", "warning")]),
        ("counters/link_downed", 1, []),
        ("counters/port_xmit_wait", 10**9, [("rdma-congestion", "info")]),
        ("hw_counters/np_cnp_sent", 10**9, [("rdma-congestion", "info")]),
        ("hw_counters/local_ack_timeout_err", 5000, [("rdma-packet-loss", "warning")]),
    ],
)
def test_counters_are_judged_by_growth_and_by_kind(name, increase, expected, live):
    capture = live(infiniband(ports(p3={"counters": {name: 70000 + increase}}))).node.capture
    report = examine(grown(capture, "mlx5_3", name, increase))
    assert [(finding.code, finding.severity) for finding in report.findings] == expected


def test_a_large_total_on_a_first_run_is_no_fault(live):
    assert codes(live(infiniband(ports(p3={"counters": {"counters/symbol_error": 65000}})))) == ["counters-unjudged"]


def test_a_port_that_was_active_in_an_earlier_check_is_no_spare(live):
    earlier = grown(live(infiniband(ports(2))).node.capture, "mlx5_1", "counters/link_downed", 0).get("earlier samples")
    now = live(infiniband(ports(2, p1=DOWN))).node.capture
    assert (faults(examine(now)), faults(examine(now.updated([earlier])))) == ([], ["rdma-port-down"])


def test_counters_of_slow_and_idle_functions_are_not_read(live):
    report = live(infiniband([*ports(), machines.port(8) | {"rate": 100}, machines.port(9) | DOWN]))
    assert {counter.device for counter in report.node.counters if counter.name.startswith("wire.")} == set(EIGHT)


def test_pfc_and_optics_are_read_with_the_tools_that_are_installed(standin):
    # The tools are asked only about an interface of this namespace, and lo is the one that is always there.
    card = "/sys/bus/pci/devices/0000:25:00.0"
    described = h800()
    described["files"] |= {f"{card}/net/lo/ifindex": "1\n", "/sys/class/net/lo/ifindex": "1\n"}
    node = standin(described)
    for tool, text in (("mlnx_qos", fabric.mlnx_qos("lo", lossless=None)), ("ethtool", fabric.module(0.9, 0.01))):
        (node.folder / "bin" / tool).write_text(f"#!/bin/sh\ncat <<'END'\n{text}END\n")
        (node.folder / "bin" / tool).chmod(0o755)
    found = [(finding["code"], finding["component"]) for finding in node.check()["findings"]]
    assert found == [("optic-out-of-range", "lo"), ("qos-lossy", "rails")]


def test_pfc_and_optics_out_of_reach_are_skipped_with_the_reason(live):
    report = live(h800())
    assert report.verdict == "ok"
    assert all("namespace" in outcome(report, probe).reason for probe in ("rdma.qos", "rdma.optics"))


@pytest.mark.parametrize(
    ("text", "verdict"),
    [
        (fabric.module(0.9, 0.9, alarm="On"), "ok"),
        (fabric.module(0.9, 0), "warning"),
        (fabric.mlxlink(light="0.8,-40"), "ok"),
        (fabric.mlxlink(light="0.8,-14"), "warning"),
        (fabric.mlxlink(raw="4E-5"), "ok"),
        (fabric.mlxlink(opcode=15, says="Bad signal integrity"), "warning"),
        (fabric.mlxlink("Polling", 1024, "Cable is unplugged"), "warning"),
        (fabric.mlx5(fabric.CRASH, ": health recovery succeeded"), "warning"),
        (fabric.mlx5(fabric.HOT_MODULE, fabric.UP), "ok"),
        (fabric.mlx5(fabric.DROP), "ok"),
        (fabric.mlx5(fabric.UP, fabric.DROP), "warning"),
        (fabric.mlx5(*[fabric.UP, fabric.DROP] * 3, fabric.UP), "warning"),
        (fabric.mlx5(*[fabric.UP, fabric.DROP] * 3, fabric.UP, apart=86400), "ok"),
        (fabric.mlx5(": some new error that nobody has seen"), "unknown"),
    ],
)
def test_links_optics_and_log_lines(text, verdict):
    assert pasted(text).verdict == verdict


def test_a_module_error_is_the_cause_of_its_port_being_down(live):
    log = [(499990, f"mlx5_core {machines.port(3)['bus']}{fabric.HOT_MODULE}")]
    cause, symptom = live(infiniband(ports(p3=DOWN), kernel_log=log)).findings
    assert (cause.code, symptom.code, symptom.caused_by) == ("nic-module-error", "rdma-port-down", cause.key)


def test_pasted_strict_filtering_is_a_fault_only_with_overlap_and_without_source_rules():
    strict = "".join(f"net.ipv4.conf.{name}.rp_filter = {int(name == 'all')}\n" for name in ("all", "bond0", "bond1"))
    rules = "0:\tfrom all lookup local\n32766:\tfrom all lookup main\n"
    shared, apart = (
        fabric.ip_addr("bond0", "198.18.0.2/24") + fabric.ip_addr("bond1", other)
        for other in ("198.18.0.3/24", "198.18.1.2/24")
    )
    assert faults(pasted(strict, shared, rules)) == ["rp-filter-strict"]
    assert [pasted(*texts).verdict for texts in ([strict], [strict, apart], [strict, shared])] == [
        "ok",
        "ok",
        "unknown",
    ]


def test_the_arp_patch_is_unknown_on_another_kernel(live):
    profile = load_profile("h800", None)
    verdicts = [
        examine(live(node).node.capture, profile=profile).verdict for node in (h800(), h800(kernel="5.4.0-216"))
    ]
    assert verdicts == ["ok", "unknown"]


@pytest.mark.parametrize(("switch", "expected"), [(1, []), (0, ["expectation-not-met"])])
def test_a_kernel_with_a_switch_for_arp_is_judged_by_it(switch, expected, live):
    node = h800(kernel="6.6.0")
    node["files"]["/proc/sys/net/bonding/broadcast_arp_or_nd"] = f"{switch}\n"
    report = examine(live(node).node.capture, profile=load_profile("h800", None))
    assert (faults(report), report.with_outcome("unknown")) == (expected, [])


def test_a_profile_counts_rails_without_the_storage_ports(live):
    capture = live(infiniband(ports(7) + STORAGE)).node.capture
    expect = Expect(rails=8, rdma_firmware="28.41.*")
    assert faults(examine(capture, profile=Profile(expect))) == ["expected-hardware-missing", "expectation-not-met"]
