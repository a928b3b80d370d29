"""The installed product on a real kernel: it finds each fault, and its fix really mends it."""

import json
import re
import shlex

import pytest

from tests import manual
from tests.helpers import wait_until
from tests.standin.node import PROJECT

pytestmark = [pytest.mark.system, pytest.mark.xdist_group("guest")]
SLOW = "--deadline 150"  # the processor is emulated


def check(guest, prefix=""):
    return json.loads(guest.attempt(f"{prefix} nodetriage check --format json {SLOW}").text)


def findings(report):
    """On a busy machine the emulated kernel notes late timers at any moment, which is rightly called harmless."""
    return [finding for finding in report["findings"] if finding["code"] != "kernel-log-harmless"]


def found(guest):
    return [(finding["code"], finding["component"]) for finding in findings(check(guest))]


def fix(guest, options="", prefix=""):
    return guest.attempt(f"{prefix} nodetriage fix --yes {SLOW} {options}")


def mend(guest, options=""):
    done = fix(guest, options)
    assert done.code == 0 and "\nFIXED:" in done.text, done.text
    return done.text


def change_gpus(guest, statement):
    script = f"from tests.system.guest_setup import *; from tests.standin import commands; import json; node = json.loads((FOLDER / 'node.json').read_text()); {statement}; commands.save(FOLDER, node)"
    guest.run(f'cd /opt; python3 -c "{script}"')


@pytest.fixture(autouse=True)
def bonds_have_settled(guest):
    wait_until(lambda: guest.run("cat /proc/net/bonding/bond[01]").count("port state: 63") == 8)
    # The links that earlier tests took down would add up to a flapping one.
    guest.run("rm -f /var/lib/nodetriage/counters.json")


def test_the_healthy_guest_is_ok_live_and_recorded(guest):
    report = check(guest)
    assert (report["verdict"], findings(report)) == ("ok", [])
    assert [(bond["name"], bond["rdma_device"], bond["addresses"]) for bond in report["inventory"]["bonds"]] == [
        ("bond0", "mlx5_bond_0", ["192.0.2.1"]),
        ("bond1", "mlx5_bond_1", ["192.0.2.2"]),
    ]
    replayed = json.loads(
        guest.run(f"nodetriage record -o /tmp/r.zip {SLOW} >/dev/null; nodetriage check --format json /tmp/r.zip")
    )
    assert replayed["probes"] == report["probes"]


# Soft-RoCE on an emulated processor carries about 0.1 Gb/s, and less on a busy machine.
EMULATED = "[load]\nrail_rate = 0.002\nlatency_cross_switch = 500000\n"
DROP_ROCE = """for bond in bond0 bond1; do
    tc qdisc add dev $bond root handle 1: prio; tc qdisc add dev $bond parent 1:3 netem loss 100%
    tc filter add dev $bond parent 1: protocol ip u32 match ip dport 4791 0xffff flowid 1:3
done"""


def bench_rdma(guest):
    guest.run(f"printf %s {shlex.quote(EMULATED)} >/tmp/emulated.toml")
    options = f"--profile /tmp/emulated.toml --format json --seconds 4 --timeout 120 -o /tmp/load.zip {SLOW}"
    done = guest.attempt(f"nodetriage bench rdma {options} 2>/dev/null")
    assert guest.attempt("pgrep '^ib_(write|send)_'").code == 1
    return done.code, json.loads(done.text)


def test_real_perftest_passes_over_the_bonds(guest):
    def sent():
        return int(guest.run("cat /sys/class/net/bond0/statistics/tx_bytes"))

    before = sent()
    code, report = bench_rdma(guest)
    assert (code, [finding["code"] for finding in findings(report)]) == (0, ["load-rails-result"]), report
    assert findings(report)[0]["title"].startswith("2 rails carried") and sent() - before > 10**6


def test_dropped_roce_traffic_is_a_fault(guest):
    try:
        guest.run(DROP_ROCE)
        code, report = bench_rdma(guest)
    finally:
        guest.attempt("tc qdisc del dev bond0 root; tc qdisc del dev bond1 root")
    lost = {finding["component"] for finding in report["findings"] if finding["code"] == "perftest-no-traffic"}
    assert (code, lost) == (2, {"mlx5_bond_0", "mlx5_bond_1"}), report


def test_a_downed_bond_member(guest):
    guest.run("ip link set eth11 down; sleep 1")
    assert ("bond-member-down", "bond0") in found(guest)
    pasted = guest.attempt("(ifconfig -a; cat /proc/net/bonding/bond0) | nodetriage check -")
    assert pasted.code == 1 and "bond0 has lost eth11" in pasted.text
    over_the_bond = fix(guest, prefix="SSH_CONNECTION='192.0.2.9 50000 192.0.2.1 22'")
    assert over_the_bond.code == 3 and "logged in over bond0" in over_the_bond.text
    mend(guest)
    assert guest.run("cat /sys/class/net/eth11/operstate") == "up\n"


def test_an_lacp_split(guest):
    guest.run("ip link set peer1 nomaster; ip link set peer1 up")
    try:
        wait_until(lambda: "00:00:00:00:00:00" in guest.run("cat /proc/net/bonding/bond0"))
        wait_until(lambda: ("bond-lacp-split", "bond0") in found(guest))
    finally:
        guest.run("ip link set peer1 down; ip link set peer1 master bond1")


def test_an_mtu_mismatch(guest):
    guest.run("ip link set bond0 mtu 4200")
    try:
        assert found(guest) == [("rdma-mtu-mismatch", "mlx5_bond_1")]
        tools = "ibv_devinfo -v; rdma link; ip addr; ip rule; sysctl -a 2>/dev/null | grep rp_filter"
        saved = json.loads(guest.attempt(f"({tools}) | nodetriage check --format json -").text)
        assert [finding["title"] for finding in saved["findings"] if finding["severity"] != "info"] == [
            "The RDMA MTU differs: 1024 on mlx5_bond_1, and 4096 on mlx5_bond_0"
        ]
    finally:
        guest.run("ip link set bond0 mtu 1500")


def test_a_wrong_gid_index_and_the_settings_that_fit(guest):
    """Soft-RoCE has its IPv4 address at index 1, so the usual 3 is empty."""
    job = f"nodetriage check --only job --format json {SLOW}"
    wrong = json.loads(guest.attempt(f"NCCL_IB_GID_INDEX=3 {job}").text)["findings"][0]
    assert (wrong["code"], wrong["severity"]) == ("nccl-gid-empty", "critical")
    assert "NCCL_IB_GID_INDEX=1" in wrong["advice"]
    fitting = guest.run(f"nodetriage env {SLOW} >/tmp/env.sh; . /tmp/env.sh; echo $NCCL_IB_GID_INDEX; {job}")
    index, _, report = fitting.partition("\n")
    assert (index, json.loads(report)["verdict"]) == ("1", "ok")


def test_a_stopped_unit(guest):
    guest.run("systemctl disable --now nvidia-fabricmanager")
    before = [code for code, _ in found(guest)]
    text = mend(guest, "--only fabricmanager-restart")
    assert before == ["fabricmanager-not-running", "fabricmanager-not-enabled"]
    assert "Stop nvidia-dcgm" in text and "Reset all GPUs" in text
    guest.run(
        "systemctl is-enabled nvidia-fabricmanager; systemctl is-active nvidia-fabricmanager; systemctl is-active nvidia-dcgm"
    )
    assert "multicast_broken" not in guest.run("cat /standin/node.json")


def test_a_wrong_sysctl(guest):
    guest.run("sysctl -w net.ipv4.conf.all.rp_filter=1 net.ipv4.conf.all.arp_ignore=0")
    before = [code for code, _ in found(guest)]
    mend(guest)
    assert before == ["rp-filter-strict", "arp-flux"]
    values = "sysctl -n net.ipv4.conf.bond{0,1}.{rp_filter,arp_ignore,arp_announce}"
    assert guest.run(values).split() == ["2", "1", "2"] * 2
    # systemd sets them again from the stored file, as it would at boot.
    guest.run(
        "sysctl -w net.ipv4.conf.bond{0,1}.{rp_filter,arp_ignore,arp_announce}=0; systemctl restart systemd-sysctl"
    )
    assert guest.run(values).split() == ["2", "1", "2"] * 2


def test_an_unloaded_module(guest):
    module = "$(modinfo -n nvidia_peermem)"
    guest.run(f"modprobe -r nvidia_peermem; rm /etc/modules-load.d/site.conf; cp /standin/mismatched.ko {module}")
    before, refused = found(guest), fix(guest)
    guest.run(f"cp /standin/sound.ko {module}")
    mend(guest)
    assert before == [("peermem-not-loaded", "nvidia_peermem")]
    assert refused.code == 2 and "Invalid argument" in refused.text and "OFED" in refused.text
    guest.run(
        "modprobe -r nvidia_peermem; systemctl restart systemd-modules-load; grep -q ^nvidia_peermem /proc/modules"
    )


def test_acs_on_real_root_ports(guest):
    """The bridges and setpci are real. The test supplies the facts of bare metal, and the devices' identity."""
    ports = ("0000:00:11.0", "0000:00:12.0")

    def acs():
        return guest.run("; ".join(f"setpci -s {port} ECAP_ACS+6.w" for port in ports)).split()

    def posing(facts):
        mounts = "".join(
            f"echo '{text}' >/tmp/fact{n}; for f in {files}; do mount --bind /tmp/fact{n} $f; done; "
            for n, (files, text) in enumerate(facts.items())
        )
        return f"unshare -m bash -ec {shlex.quote(mounts + 'exec $0 $@')}"

    ends = "/sys/bus/pci/devices/0000:0[12]:00.0"
    cards = {f"{ends}/vendor": "0x10de", f"{ends}/device": "0x2322", f"{ends}/class": "0x030200"}
    metal = {"/proc/cpuinfo": "flags : fpu", "/sys/class/dmi/id/{sys_vendor,product_name}": "Rack server"}
    guest.run("; ".join(f"setpci -s {port} ECAP_ACS+6.w=001d" for port in ports))
    fix(guest, "--only acs-disable", posing(cards))
    assert acs() == ["001d"] * 2, "a virtual machine keeps its ACS"
    done = fix(guest, "--only acs-disable", posing(cards | metal))
    assert "\nFIXED:" in done.text and acs() == ["0000"] * 2, done.text
    guest.run("; ".join(re.findall(r"setpci -s \S+ \S+=001d", done.text)))
    assert acs() == ["001d"] * 2, "the undo that it printed restores them"


def test_an_unprivileged_user_gets_ok_and_the_sudo_line(guest):
    nobody = "setpriv --reuid=65534 --regid=65534 --clear-groups"
    guest.run("chmod a+w /standin/commands.log")
    done = guest.attempt(f"{nobody} nodetriage check --verbose {SLOW}")
    assert done.code == 0 and "Root would add each bond's LACP partner" in done.text, done.text
    guest.run("ip link set eth11 down; sleep 1")
    done = fix(guest, prefix=nobody)
    guest.run("ip link set eth11 up")
    assert done.code == 3 and "$ ip link set dev eth11 up" in done.text and "sudo " in done.text


def test_a_reader_in_real_d_state_is_critical_and_is_not_started_twice(guest):
    """A write to a frozen file system cannot be killed, just like a call into a hung driver."""
    guest.run(
        "truncate -s 16M /tmp/disk; mkfs.ext4 -q /tmp/disk; mkdir /frozen; mount -o loop /tmp/disk /frozen; fsfreeze -f /frozen"
    )
    change_gpus(guest, "node['nvml'] = {'mark_on_init': '/frozen/mark'}")
    try:
        first = guest.attempt("set -o pipefail; nodetriage check --verbose --deadline 30 | cat")
        assert first.code == 3 and "did not answer nvmlInit" in first.text, first.text
        second = check(guest)
        assert second["findings"][0]["code"] == "driver-hung" and "not started again" in str(second["probes"])
        assert guest.run("pgrep -c nodetriage-gpu") == "1\n"
    finally:
        guest.run("fsfreeze -u /frozen")
        change_gpus(guest, "node['nvml'] = {}")
    assert check(guest)["verdict"] == "ok"


def test_debians_real_nvidia_smi_and_nvml_without_a_driver(guest):
    """In the guest, because as root the real library creates /dev/nvidiactl."""
    real = "PATH=/opt/debian/nvidia/current:$PATH NVML=/opt/debian/x86_64-linux-gnu/nvidia/current"
    try:
        report = check(guest, real)
    finally:
        guest.run("rm -f /dev/nvidiactl")
    (finding, *_) = report["findings"]
    assert finding["code"] == "driver-not-loaded"
    assert [quote["source"] for quote in finding["evidence"]] == ["nvml", "nvidia-smi -L"]
    without_library = check(guest, real.replace("NVML=", "NVML=/absent"))
    assert without_library["verdict"] == "unknown" and "libnvidia-ml.so.1 was not found" in without_library["headline"]


WATCH = """
import subprocess, threading
from nodetriage.collect.live import LiveNode
from nodetriage.collect.watch import Watch
watch = Watch(LiveNode(deadline=90), threading.Event())
for command in ("echo 'NVRM: Xid (PCI:0000:23:00): 13, pid=1, name=a' >/dev/kmsg", "ip link add bond9 type bond", "ip link add veth9 type veth"):
    list(watch.read("fast", listen=True))
    subprocess.run(command, shell=True, check=True)
    print(watch.next_pace(8))
    watch._rounds = 0
"""


def test_real_kernel_lines_and_udev_events_stir_a_watch(guest):
    try:
        paces = guest.run(
            f"PYTHONPATH=/opt/product NVML_STANDIN=/standin/nvml.txt LD_LIBRARY_PATH=/opt/nvml python3 -c {shlex.quote(WATCH)}"
        )
    finally:
        guest.attempt("ip link del bond9; ip link del veth9")
    assert paces.split() == ["medium", "slow", "fast"]


def test_the_shipped_timer_writes_metrics_that_another_user_can_read(guest):
    units = {f"/tmp/deploy/systemd/{unit.name}": unit.read_text() for unit in (PROJECT / "deploy/systemd").iterdir()}
    # The timer would wait for the third minute after the boot.
    units["/tmp/deploy/systemd/nodetriage.timer"] += "[Timer]\nOnActiveSec=1\nAccuracySec=1\n"
    settings = (PROJECT / "deploy/nodetriage.default").read_text() + 'NODETRIAGE_OPTIONS="fixture:h800-p2p-ns"\n'
    guest.run("mkdir -p /tmp/deploy/systemd")
    for path, text in {**units, "/etc/default/nodetriage": settings}.items():
        guest.run(f"printf %s {shlex.quote(text)} >{path}")
    metrics = "/var/lib/prometheus/node-exporter/nodetriage.prom"
    steps = manual.block("docs/automation.md", "systemctl enable").replace("sudo ", "")
    guest.run(f"cd /tmp\n{steps}until [ -e {metrics} ]; do sleep 1; done")
    guest.run("systemctl stop nodetriage.timer")
    wait_until(lambda: "activating" not in guest.attempt("systemctl is-active nodetriage.service").text, 150)
    assert guest.run("systemctl show -p Result -p ActiveState nodetriage.service").split() == [
        "Result=success",
        "ActiveState=inactive",
    ]
    assert "\nnodetriage_drain 1\n" in guest.run(f"setpriv --reuid=65534 --regid=65534 --clear-groups cat {metrics}")
