"""However a log was exported, ordered, encoded or wrapped, it gets the verdict of the plain log."""

import random
import subprocess
import sys

import pytest

from nodetriage.inputs import sieve, text_files
from nodetriage.inputs.exports.unwrap import Layers
from tests.helpers import faults, pasted
from tests.inputs.exporting import (
    BOOT,
    ENCODINGS,
    LOST_GPU,
    OF_A_CONSOLE,
    OF_A_RUNNER,
    OF_A_STORE,
    OF_THE_KERNEL,
    SYSLOG,
    WRAPPINGS,
    logged,
    merged,
    report_on,
    table,
)
from tests.inputs.test_buried_faults import SAMPLES

WITH_TIMES = OF_THE_KERNEL | OF_A_STORE
WITH_HOSTS = WITH_TIMES | OF_A_RUNNER
OF_ANY_TEXT = OF_A_STORE | OF_A_RUNNER | OF_A_CONSOLE
EVERY = WITH_HOSTS | OF_A_CONSOLE
LOST = ["gpu-fallen-off-bus"]
# The quick tests take every twentieth sample.
PARTS = [0, *(pytest.param(part, marks=pytest.mark.system) for part in range(1, 20))]


def samples(part):
    return [(name, SAMPLES[name], random.Random(name)) for name in sorted(SAMPLES)[part::20]]


def answer(report):
    return report.verdict, set(faults(report))


def saved(way, lines, chance):
    is_turned = way in WITH_TIMES and chance.random() < 0.5
    return ENCODINGS[chance.choice(sorted(ENCODINGS))](EVERY[way](lines[::-1] if is_turned else lines))


@pytest.mark.parametrize("way", EVERY)
def test_a_fault_stands_after_a_boot_and_is_history_before_one(way, tmp_path):
    for order in (1, -1) if way in WITH_TIMES else (1,):
        after = report_on(tmp_path, EVERY[way](logged([*BOOT, LOST_GPU], step=100)[::order]))
        before = report_on(tmp_path, EVERY[way](logged([LOST_GPU, *BOOT], step=100)[::order]))
        assert (faults(after), before.verdict) == (LOST, "ok")


@pytest.mark.parametrize("way", WITH_HOSTS)
def test_another_hosts_boot_ends_no_fault(way, tmp_path):
    chance = random.Random(way)
    for own, other in (("gpu01", "gpu02"), ("trainer", "login"), ("gpu_01", "gpu_02")):
        if way != "stern" or "_" not in own:  # no pod has such a name
            lines = logged([LOST_GPU], own) + logged(BOOT, other, start=600)
            assert faults(report_on(tmp_path, saved(way, lines, chance))) == LOST, own


@pytest.mark.system
@pytest.mark.parametrize("way", WITH_TIMES)
def test_a_large_export_with_the_newest_line_first(way, tmp_path, monkeypatch):
    monkeypatch.setattr(text_files, "_WHOLE_BYTES", 2**12)
    monkeypatch.setattr(text_files, "_CHUNK_BYTES", 2**13)
    monkeypatch.setattr(sieve, "_ENDS", 300)
    noise = [f"docker0: port 1(veth{number:x}) entered blocking state" for number in range(70)]
    lines = logged([*noise, *BOOT, *noise, LOST_GPU, *noise])
    text = WITH_TIMES[way](lines[::-1])
    (fault,) = report_on(tmp_path, text).faults
    assert fault.code == "gpu-fallen-off-bus"
    assert "Xid" in text.split("\n")[fault.evidence[0].shown_line - 1]


@pytest.mark.parametrize("part", PARTS)
def test_an_export_keeps_each_samples_verdict(part, tmp_path):
    for name, text, chance in samples(part):
        plain, lines = answer(pasted(text)), logged(text.rstrip("\n").split("\n"), step=1)
        for way in chance.sample(sorted(OF_ANY_TEXT), 2):
            assert answer(report_on(tmp_path, saved(way, lines, chance))) == plain, (name, way)


@pytest.mark.parametrize("part", PARTS)
def test_a_wrapped_fault_is_never_ok(part, tmp_path):
    for name, text, chance in samples(part):
        for way in chance.sample(sorted(WRAPPINGS), 2):
            if report_on(tmp_path, WRAPPINGS[way](text)).verdict == "ok":
                assert not report_on(tmp_path, text).faults, (name, way)


@pytest.mark.parametrize("part", PARTS)
def test_another_hosts_healthy_log_removes_no_fault(part, tmp_path):
    other = logged(BOOT, "other77", start=9 * 86400)
    for name, text, chance in samples(part):
        own = logged(text.rstrip("\n").split("\n"), step=1)
        ways = {
            "below": [f"{text}\n{SYSLOG(other)}"],
            "above": [SYSLOG(other) + text],
            "in another file": [text, SYSLOG(other)],
            "in one export": [saved(chance.choice(sorted(OF_A_STORE)), merged(own, other, chance), chance)],
        }
        alone = set(faults(report_on(tmp_path, text)))
        for way in chance.sample(sorted(ways), 2):
            assert alone <= set(faults(report_on(tmp_path, *ways[way]))), (name, way)


@pytest.mark.parametrize("way", WRAPPINGS)
def test_a_wrapped_log_is_read_whole(way, tmp_path):
    report = report_on(tmp_path, WRAPPINGS[way](SYSLOG(logged([*BOOT, LOST_GPU]))))
    assert faults(report) == LOST
    assert report.faults[0].evidence[0].text.endswith(LOST_GPU)


@pytest.mark.parametrize(
    ("name", "way"),
    [("cpu-throttled", "mail"), ("gid-no-roce-v2", "a reply"), ("nccl-p2p-disabled", "quoted-printable")],
)
def test_mail_with_lines_that_are_alike_a_table_or_a_short_script(name, way, tmp_path):
    assert name in faults(report_on(tmp_path, WRAPPINGS[way](SAMPLES[name])))


def test_a_break_that_is_only_likely_makes_the_verdict_unknown(tmp_path):
    report = report_on(tmp_path, WRAPPINGS["80 columns"](SAMPLES["nccl-calls-differ"]))
    assert report.verdict == "unknown" and "seems to be wrapped at column 80" in report.headline


@pytest.mark.parametrize("width", [78, 80, 100])
@pytest.mark.parametrize("before", ["  # ", "  restartPolicy: Never # "])
def test_a_long_comment_does_not_swallow_the_setting_below_it(tmp_path, width, before):
    comment = (before + "the rails are on the host " * 5)[: width - 1] + "."
    container = ["  - name: job", "    resources:", "      limits:", "        nvidia.com/gpu: 8", "        rdma/hca: 1"]
    container += [
        "    securityContext:",
        "      privileged: true",
        "    env:",
        "    - name: NCCL_IB_HCA",
        "      value: mlx5",
    ]
    lines = ["apiVersion: v1", "kind: Pod", "spec:", "  hostNetwork: true", comment, "  hostIPC: true", "  containers:"]
    assert report_on(tmp_path, "\n".join([*lines, *container, ""])).verdict == "ok"


def test_plain_text_is_left_as_it_is():
    assert [name for name, text in SAMPLES.items() if Layers(text, is_whole=True)] == []


def test_a_hosts_bare_dmesg_does_not_make_anothers_job_log_a_kernel_log(tmp_path):
    lines = logged(BOOT, "gpu02") + logged(["panic: Unknown", "", "goroutine 1 [running]:"], start=60)
    assert faults(report_on(tmp_path, OF_A_STORE["kibana csv"](lines))) == ["job-error-unexplained"]


@pytest.mark.parametrize(
    ("text", "why"),
    [
        (f"[ 3000.000000] {LOST_GPU}\nrack2/b [    0.000000] {BOOT[0]}\n", "it may be another host's"),
        (f"a/kern.log:[ 3000.000000] {LOST_GPU}\nb/kern.log:[    0.000000] {BOOT[0]}\n", "it is marked b/ and"),
        (f"[ 3000.000000] {LOST_GPU}\nOn a good node:\n[    0.000000] {BOOT[0]}\n", "other text stands between"),
        (f"2026-10-25T02:50:00+02:00 a kernel: {BOOT[0]}\n2026-10-25T02:10:00+01:00 a kernel: {LOST_GPU}", "time zone"),
        (f"{LOST_GPU}\n{BOOT[0]}\n", "does not show which of the two came first"),
    ],
)
def test_in_doubt_the_fault_stands_and_the_report_says_why(text, why, tmp_path):
    (fault,) = report_on(tmp_path, text).faults
    assert "shows a restart" in fault.explanation and why in fault.explanation


@pytest.mark.parametrize(
    ("before", "between"),
    [("", "After the reboot:\n"), ("", "$ dmesg\n"), ("", "...\n"), ("/var/log/kern.log.1:", "/var/log/kern.log:")],
)
def test_a_boot_of_the_same_host_ends_the_fault(before, between, tmp_path):
    boot = "".join(f"{between * bool(before)}[{at:5}.000000] {text}\n" for at, text in enumerate(BOOT))
    text = f"{before}[ 3000.000000] {LOST_GPU}\n{between * (not before)}{boot}"
    assert report_on(tmp_path, text).verdict == "ok"


@pytest.mark.parametrize("column", ["server", "Machine Name", "source_ip", "fromhost"])
def test_a_sites_own_name_for_the_host(column, tmp_path):
    write = table(["time", column, "message"], lambda line: [line.iso, *line[1:]])
    assert faults(report_on(tmp_path, write(logged([LOST_GPU]) + logged(BOOT, "gpu02", start=600)))) == LOST


def test_copies_of_one_boot_count_once_and_two_boots_twice(tmp_path):
    boot = [f"[{at * 9:5}.000000] {text}" for at, text in enumerate([*BOOT, LOST_GPU])]
    copies = f"/var/log/kern.log:\n{SYSLOG(logged(boot))}\njournalctl -b:\n{SYSLOG(logged(boot))}\ndmesg:\n"
    assert faults(report_on(tmp_path, copies + "\n".join(boot))) == LOST
    assert "xid-recurring" in faults(report_on(tmp_path, SYSLOG(logged(boot) + logged(boot, start=7200))))


def test_a_plain_log_needs_none_of_the_libraries_for_exports(tmp_path):
    (tmp_path / "log").write_text(SYSLOG(logged([*BOOT, LOST_GPU])))
    script = "import sys; from nodetriage.cli.main import run; run(['check', 'log']); print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    loaded = set(done.stdout.splitlines()[-1].split())
    assert "nodetriage.inputs.text_files" in loaded
    assert not loaded & {"dateparser", "backports.zstd", "compression.zstd", "nodetriage.inputs.exports.dates"}
