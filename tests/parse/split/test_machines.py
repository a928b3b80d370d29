"""Prefixes come off, and several nodes stay apart and are compared."""

import json
import re
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nodetriage.capture.model import Capture, Observation, Origin
from nodetriage.engine.workbench import examine, triage
from nodetriage.inputs.load import load_inputs
from nodetriage.render.json_report import render_json
from nodetriage.render.text import render_text
from tests.helpers import capture_of, faults, pasted
from tests.probes.job.inputs import exports, show_gids
from tests.samples import job_output
from tests.samples import node as samples
from tests.samples.node import LOADED, xid

PREFIXES = {
    "pdsh": "gpu-01: ",
    "srun": " 3: ",
    "mpirun": "[1,3]<stdout>:",
    "Open MPI 5": "[prterun-n1-812@1,3]<stdout>: ",
    "MPICH": "[0] ",
    "clush -L": "gpu[01-04]: ",
    "grep -H": "logs/out.txt:",
    "torchrun": "[rank3]: ",
    "Ray": "\x1b[36m(RayTrainWorker pid=812, ip=192.0.2.7)\x1b[0m ",
    "kubectl": "[pod/train-0/main] 2026-12-20T10:00:00.123456789Z ",
    "containerd": "2026-12-20T10:00:00.123456789+08:00 stdout F ",
    "compose": "train-1  | ",
}


def prefixed(prefix, text):
    return "".join(prefix + line for line in text.splitlines(True))


def files(**texts):
    return examine(
        Capture(
            Origin("files"),
            tuple(Observation("input:" + name.replace("__", "/"), text=text) for name, text in texts.items()),
        )
    )


def devinfo(mtu=4096, guid=1):
    return (
        f"hca_id:\tmlx5_0\n\tsys_image_guid:\t\t\t0200:5e00:0000:000{guid}\n\t\tport:\t1\n\t\t\tstate:\t\t\tPORT_ACTIVE (4)\n"
        f"\t\t\tactive_mtu:\t\t{mtu} (5)\n\t\t\tlink_layer:\t\tEthernet\n"
    )


def syslog(host, text, day=20, time="10:00:00"):
    return f"Dec {day} {time} {host} kernel: {text}\n"


@pytest.mark.parametrize("kind", samples.KINDS)
@pytest.mark.system
def test_a_prefix_changes_nothing(kind):
    text, verdict = samples.KINDS[kind]
    titles = [finding.title for finding in pasted(text).findings]
    for how, prefix in PREFIXES.items():
        report = pasted(prefixed(prefix, text))
        assert (how, report.verdict, [finding.title for finding in report.findings]) == (how, verdict, titles)


TWO = {
    "pdsh, interleaved": "".join(
        a + b
        for a, b in zip(
            *(prefixed(f"n{n}: ", devinfo(mtu, n)).splitlines(True) for n, mtu in ((1, 4096), (2, 1024))), strict=True
        )
    ),
    "clush -b": f"{'-' * 15}\nn1\n{'-' * 15}\n{devinfo()}{'-' * 15}\nn2\n{'-' * 15}\n{devinfo(1024, 2)}",
    "prompts": f"root@n1:~# ibv_devinfo\n{devinfo()}[root@n2.example ~]# ibv_devinfo\n{devinfo(1024, 2)}",
    "ssh": f"me@laptop:~$ ssh n1 ibv_devinfo\n{devinfo()}me@laptop:~$ ssh -p 22 root@n2 ibv_devinfo\n{devinfo(1024, 2)}",
    "Ansible": f"n1 | CHANGED | rc=0 >>\n{devinfo()}n2 | CHANGED | rc=0 >>\n{devinfo(1024, 2)}",
}


@pytest.mark.parametrize("how", TWO)
def test_two_named_nodes_are_compared(how):
    report = pasted(TWO[how])
    assert [fault.title for fault in report.faults] == ["The RDMA MTU differs: 4096 on n1; 1024 on n2"]
    for quote in report.faults[0].evidence:
        assert TWO[how].split("\n")[quote.line - 1].endswith(quote.text)


@pytest.mark.parametrize("between", ["", "```\nAnd the other one:\n```\n"])
def test_outputs_that_cannot_be_one_machines(between):
    assert faults(pasted(devinfo() + between + devinfo(1024, 2))) == ["nodes-mtu-differs"]
    assert len(pasted(devinfo() + between + devinfo(4096, 2)).nodes) == 2
    assert len(pasted(devinfo() + between + devinfo()).nodes) == 1


def test_files_go_with_their_folder():
    report = files(
        a__devinfo=devinfo(),
        a__dmesg=samples.dmesg(LOADED),
        b__devinfo=devinfo(guid=2),
        b__dmesg=samples.dmesg(xid(79)),
    )
    assert [fault.node for fault in report.faults] == ["b"]


def test_one_nodes_boot_does_not_end_anothers_fault():
    central = syslog("n1", xid(119)) + syslog("n2", LOADED, time="11:00:00")
    assert [(fault.node, fault.code) for fault in pasted(central).faults] == [("n1", "xid-fault")]
    # It may be one host that was renamed, but nothing proves that.
    (fault,) = pasted(central.replace("n1", "ubuntu")).faults
    assert "it is from n2, and the fault is from ubuntu" in fault.explanation


def test_a_container_is_its_host():
    report = pasted(
        f"root@n1:~# lsmod\n{samples.LSMOD}root@0123456789ab:/# cat /proc/driver/nvidia/version\n{samples.PROPRIETARY}"
    )
    assert (len(report.nodes), faults(report)) == (1, ["peermem-not-loaded"])


def test_a_job_is_judged_beside_each_node_and_its_errors_fold_under_the_one_at_fault():
    tables = prefixed("n1: ", show_gids("ll v4")) + prefixed(
        "n2: ", show_gids("ll ll v4").replace("c612:0002", "c612:0102")
    )
    failure = job_output.warn("Call to ibv_modify_qp failed with error Connection timed out")
    cause, symptom = pasted(tables, exports(NCCL_IB_GID_INDEX=3), failure).faults
    assert (cause.node, cause.code, symptom.node, symptom.caused_by) == ("n2", "nccl-gid-unroutable", None, cause.key)


def test_two_recordings_and_what_the_reports_say():
    result = triage(load_inputs(["fixture:h800-healthy", "fixture:h800-p2p-ns"]))
    report = json.loads(render_json(result))
    assert report["nodes"] == ["fixture:h800-healthy", "fixture:h800-p2p-ns"] and len(report["inventory"]["gpus"]) == 16
    assert [(each["node"], each["code"]) for each in report["findings"]] == [
        ("fixture:h800-p2p-ns", "p2p-pair-unsupported")
    ]
    assert re.search(r"Drain: +yes: fixture:h800-p2p-ns\n", render_text(result))


def test_a_boot_in_a_later_log_makes_a_rotated_one_history():
    old, boot = syslog("n1", xid(79), day=11), "Linux version 6.1.0"
    assert faults(pasted(old, syslog("n1", boot, day=12))) == []
    assert faults(pasted(old, syslog("n1", boot, day=11, time="18:00:00"))) == ["gpu-fallen-off-bus"]


def test_the_timeline_joins_logs_collapses_repeats_and_marks_the_first_fault():
    kernel = syslog("n1", LOADED, time="08:00:00") + syslog("n1", xid(79)) + syslog("n1", xid(45), time="10:00:01") * 30
    report = pasted(prefixed("2026-12-20T10:10:00.5Z ", job_output.TIMEOUT), kernel)
    assert [(each.time[-8:], each.count, each.first_fault) for each in report.timeline] == [
        ("08:00:00", 1, False),
        ("10:00:00", 1, True),
        ("10:00:01", 30, False),
        ("10:10:00", 1, False),
    ]
    assert "[FIRST FAULT] NVRM: Xid" in render_text(triage(report.node.capture), verbose=True)


EVERYTHING = [text for text, _ in samples.KINDS.values()] + [*TWO.values(), job_output.job() + job_output.table(120)]


@pytest.mark.system
@given(st.lists(st.sampled_from(EVERYTHING), min_size=1, max_size=3), st.integers(), st.integers(0, 3000))
def test_nothing_raises_on_mixed_cut_or_shuffled_input(texts, seed, cut):
    lines = "".join(texts).splitlines(True)
    Random(seed).shuffle(lines)
    for text in ("".join(texts)[:cut], "".join(texts)[cut:], "".join(lines)):
        result = triage(capture_of(text))
        assert "Error(" not in render_text(result) + render_json(result)


FAULT_LINES = [
    xid(79),
    "mlx5_bond_3 port 1 ==> bond3 (Down)",
    job_output.warn(job_output.RETRIES).strip(),
    "Failed to initialize NVML: Driver/library version mismatch",
]


@given(st.sampled_from(FAULT_LINES), st.sampled_from(EVERYTHING), st.integers(), st.integers(0, 3000))
def test_a_fault_that_is_still_visible_is_never_ok(fault, other, seed, cut):
    """A driver's loading line is left out: after an Xid it rightly makes it history."""
    lines = [fault, *(line for line in other[:cut].splitlines() if "loading" not in line)]
    Random(seed).shuffle(lines)
    assert pasted("\n".join(lines)).verdict != "ok"


AROUND = {
    "prose": lambda text: f"Hi,\nwe see this\nsince Monday:\n{prefixed('gpu01: ', text)}Any idea?\nThanks\n",
    "capitals": lambda text: prefixed("DGX-01: ", text),
    "grep -n": lambda text: "".join(f"{n}:{line}" for n, line in enumerate(text.splitlines(True), 7)),
    "cat -n": lambda text: "".join(f"{n:6}\t{line}" for n, line in enumerate(text.splitlines(True), 1)),
    "fences on its lines": lambda text: f"```{text.rstrip()}```\n",
    "Docker's file": lambda text: "".join(
        json.dumps({"log": line, "stream": "stdout"}, separators=(",", ":")) + "\n" for line in text.splitlines(True)
    ),
}


@pytest.mark.parametrize("how", AROUND)
def test_what_stands_around_the_output_changes_nothing(how):
    for text in (samples.ibdev2netdev(down=[3]), samples.bonding(members__1__carrier=False), samples.DETAIL):
        clean, report = pasted(text), pasted(AROUND[how](text))
        assert (report.verdict, faults(report), len(report.nodes)) == (clean.verdict, faults(clean), 1)


@pytest.mark.parametrize("prefix", ["gpu-01: ", "0: "])
def test_one_line_under_a_prefix(prefix):
    assert faults(pasted(prefix + "No devices were found\n")) == ["driver-no-devices"]


def test_hosts_with_no_number():
    report = pasted(prefixed("hopper: ", devinfo()) + prefixed("ampere: ", devinfo(1024, 2)))
    assert [fault.title for fault in report.faults] == ["The RDMA MTU differs: 4096 on hopper; 1024 on ampere"]


def test_keys_that_repeat_or_are_numbered_are_no_hosts():
    listing = "driver: mlx5_core\nfirmware-version: 28.1.2\nbus-info: 0000:1a:00.0\n" + "".join(
        f"supports-{what}: yes\n" for what in ("test", "statistics", "priv-flags")
    )
    assert pasted(listing * 2).inputs[0].kinds == ["ethtool-driver"]
    anchors = "".join(f"a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 9)}]\n" for n in range(30))
    report = pasted(f"apiVersion: v1\nkind: Pod\na0: &a0 [x]\n{anchors}spec:\n  containers:\n  - env: *a30\n")
    assert not report.node.unreadable


def test_grep_over_several_hosts_files():
    lines = f"n1/dmesg:[ 900.000001] {xid(119)}\nn2/dmesg:[   5.000001] {LOADED}\n"
    assert [(fault.node, fault.code) for fault in pasted(lines).faults] == [("n1", "xid-fault")]


@pytest.mark.parametrize(
    ("line", "verdict"),
    [
        ("pdsh@login: n2: ssh exited with exit code 255", "unknown"),
        ("clush: n2: exited with exit code 127", "unknown"),
        ("clush: n[2-4]: command timeout", "unknown"),
        ("n2 | UNREACHABLE! => {", "unknown"),
        ("clush: n2: exited with exit code 1", "ok"),  # as grep does when it finds nothing
    ],
)
def test_a_host_that_did_not_answer_is_not_healthy(line, verdict):
    report = pasted(prefixed("n1: ", devinfo()) + line + "\n")
    assert report.verdict == verdict and (verdict == "ok" or "did not finish on n" in report.headline)


def test_a_folder_for_each_node_whatever_the_order_of_its_files():
    report = files(
        a__dmesg=samples.dmesg(LOADED), a__ports=devinfo(), b__dmesg=samples.dmesg(xid(79)), b__ports=devinfo(guid=2)
    )
    assert [fault.node for fault in report.faults] == ["b"]
    report = files(n1__ports=samples.ibdev2netdev(), n2__ports=samples.ibdev2netdev(down=[3]))
    assert {fault.node for fault in report.faults} == {"n2"}


def test_folders_of_one_node():
    gids = show_gids("ll v4")
    for report in (files(before__gids=gids, after__gids=gids), files(log__dmesg=samples.dmesg(LOADED), net__gids=gids)):
        assert (len(report.nodes), faults(report)) == (1, [])


def test_a_log_may_know_its_machine_by_another_name():
    log = syslog("ubuntu", xid(79))
    for text in (f"uname: Linux gpu7 6.1.0\n{samples.LSMOD}{log}", prefixed("192.0.2.7: ", samples.LSMOD + log)):
        assert len(pasted(text).nodes) == 1


@pytest.mark.parametrize(
    ("second", "expected"),
    [
        (f"$ dmesg | grep -i loading\n[   5.000001] {LOADED}\n", ["xid-fault"]),
        (f"$ dmesg\n[   5.000001] {LOADED}\n[ 900.000001] {xid(119)}\n", ["xid-fault"]),
        (f"$ sudo reboot\n$ dmesg | grep NVRM\n[   5.000001] {LOADED}\n", []),
    ],
    ids=["another filter", "the whole log", "after a reboot"],
)
def test_running_dmesg_again_is_no_reboot(second, expected):
    assert faults(pasted(f"$ dmesg | grep Xid\n[ 900.000001] {xid(119)}\n{second}")) == expected


def test_a_pod_on_the_hosts_network_is_no_clone_of_it():
    report = pasted("".join(f"root@{host}:~# show_gids\n{show_gids('ll v4')}" for host in ("gpu1", "train-0")))
    assert (len(report.nodes), faults(report)) == (1, [])


@pytest.mark.parametrize(("command", "node"), [("cat", None), ("grep Xid", "n2")])
def test_a_whole_log_is_its_hosts_and_a_filtered_one_may_be_a_log_servers(command, node):
    text = f"root@n1:~# lsmod\n{samples.LSMOD}root@n1:~# {command} /var/log/messages\n{syslog('n2', xid(79))}"
    assert pasted(text).faults[0].node == node


@pytest.mark.parametrize(("narrowed", "expected"), [("", ["node-unlike-others"]), (" | head -2", []), (" -i 0,1", [])])
def test_a_part_of_a_list_is_not_fewer_gpus(narrowed, expected):
    def listed(host, number, more=""):
        rows = (f"GPU {n}: NVIDIA L4 (UUID: GPU-1234567{n}-12ab-43cd-85ef-123456789ab{host})\n" for n in range(number))
        return f"root@n{host}:~# nvidia-smi -L{more}\n{''.join(rows)}"

    assert faults(pasted(listed(1, 4) + listed(2, 4) + listed(3, 2, narrowed))) == expected


def test_the_timeline_shows_once_what_two_logs_hold():
    log = syslog("n1", xid(79)) + syslog("n1", xid(45), time="10:00:01")
    assert [each.first_fault for each in pasted(log, log).timeline] == [True, False]
