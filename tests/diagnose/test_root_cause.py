"""Causes are ranked by the other inputs, and chains fold under their first fault."""

import pytest

from nodetriage.engine.workbench import examine
from nodetriage.fixtures import load_fixture
from tests.helpers import capture_of, codes, faults, pasted
from tests.probes.cases.runs import HOOK, UCX, XID_EVENT, cuda, dcgm
from tests.samples.job_output import TIMEOUT

LISTING = "GPU 0: NVIDIA A100 80GB PCIe (UUID: GPU-00000000-0000-0000-0000-000000000001)\n"
NVML_FAILS = "2026-01-05T10:00:05.000Z Failed to initialize NVML: Unknown Error\n"
MISMATCH = "Failed to initialize NVML: Driver/library version mismatch\n"
OFF_THE_BUS = "[100.000000] NVRM: Xid (PCI:0000:1b:00): 79, GPU has fallen off the bus.\n"
GSP_TIMEOUT = "[100.000000] NVRM: Xid (PCI:0000:1b:00): 119, Timeout waiting for RPC from GSP!\n"
NOT_READY = cuda("system not yet initialized")
NO_MODULE = "modprobe: ERROR: could not insert 'nvidia': Too many references\n"
LINK_DOWN = dcgm("Fail", "GPU 0's NvLink link 0 is currently down")


def reload_at(time):
    return f"{time} gpu1 systemd[1]: Reloading.\n"


def standings(finding):
    return [each.standing for each in finding.candidates]


def causes_above(report, code):
    by_key = {finding.key: finding for finding in report.findings}
    finding, above = next(finding for finding in report.findings if finding.code == code), []
    while finding := by_key.get(finding.caused_by):
        above.append(finding.code)
    return above


def test_a_reload_and_a_working_host_explain_a_container_without_gpus():
    (finding,) = pasted(NVML_FAILS, reload_at("Jan 05 10:00:01"), LISTING).faults
    first, _, last = finding.candidates
    assert "rewrote its device cgroup" in first.cause and (first.standing, first.because) == (
        "supported",
        "systemd was reloaded",
    )
    assert "on the host" in last.cause and (last.standing, last.because) == ("unlikely", "the driver lists its GPUs")
    assert [quote.source for quote in finding.evidence] == ["paste0", "paste1", "paste2"]
    assert finding.advice.startswith("Restart the container") and not finding.drain


@pytest.mark.parametrize("time", ["Jan 05 10:00:09", "Jan 02 10:00:01"])
def test_a_reload_after_the_error_or_long_before_it_proves_nothing(time):
    assert standings(pasted(NVML_FAILS, reload_at(time)).faults[0]) == ["unchecked"] * 3


def test_a_listing_from_before_the_error_rules_nothing_out():
    assert standings(pasted(LISTING + NVML_FAILS).faults[0]) == ["unchecked"] * 3


def test_a_clue_alone_is_not_a_healthy_node():
    assert pasted(reload_at("Jan 05 10:00:01")).verdict == "unknown"


def test_a_containers_failure_counts_beside_a_healthy_recording():
    assert faults(examine(load_fixture("h800-healthy").updated(capture_of(NVML_FAILS)))) == ["driver-init-failed"]


def test_a_confirmed_cause_moves_to_the_front():
    busy = cuda("CUDA-capable device(s) is/are busy or unavailable")
    assert "exclusive mode" in pasted(busy).faults[0].candidates[0].cause
    cause, symptom = pasted(busy, GSP_TIMEOUT).faults
    assert "GPU has failed" in symptom.candidates[0].cause and standings(symptom)[0] == "supported"
    assert symptom.caused_by == cause.key


def test_a_version_mismatch_stops_fabric_manager_and_so_cuda():
    journal = "fabric manager NVIDIA GPU driver interface version 570.1.2 don't match with driver version 570.1.1.\n"
    unit = (
        "x nvidia-fabricmanager.service - NVIDIA fabric manager service\n"
        "     Loaded: loaded (/lib/systemd/system/nvidia-fabricmanager.service; enabled)\n"
        "     Active: failed (Result: exit-code)\n"
    )
    report = pasted(NOT_READY, unit, journal, MISMATCH, LISTING.replace("A100 80GB PCIe", "H100 80GB HBM3"))
    assert causes_above(report, "cuda-system-not-ready")[0].startswith("fabricmanager-")
    assert [fault.code for fault in report.faults if fault.caused_by is None] == ["driver-version-mismatch"]


def test_a_lost_gpu_explains_xid_45_and_the_timeouts():
    report = pasted(TIMEOUT, OFF_THE_BUS + "[101.000000] NVRM: Xid (PCI:0000:3b:00): 45, pid=7, Ch 00000008\n")
    assert causes_above(report, "xid-notice") == causes_above(report, "nccl-timeout") == ["gpu-fallen-off-bus"]


@pytest.mark.parametrize(
    ("cause", "symptom"),
    [
        (OFF_THE_BUS, XID_EVENT.format(79)),
        (OFF_THE_BUS, HOOK + "initialization error: driver rpc error: timed out"),
        (OFF_THE_BUS, cuda("unknown error")),
        (OFF_THE_BUS, "RuntimeError: DeepEP error: CPU recv timeout"),
        (GSP_TIMEOUT, dcgm("Fail", "Detected XID 119 for GPU 0")),
        (MISMATCH, cuda("no CUDA-capable device is detected")),
        (NO_MODULE, HOOK + "initialization error: nvml error: driver not loaded"),
        (NOT_READY, dcgm("Fail", "GPU 0: Fabric State is In Progress (2).")),
        (XID_EVENT.format(79), TIMEOUT),
        (dcgm("Fail", "GPU 0 has fallen off the bus"), TIMEOUT),
    ],
)
def test_a_symptom_folds_under_its_cause(cause, symptom):
    first, second = pasted(symptom, cause).faults
    assert [first.code] == faults(pasted(cause)) and second.caused_by == first.key


def test_a_refused_module_that_loaded_later_is_no_fault():
    loaded = "[9.000000] NVRM: loading NVIDIA UNIX x86_64 Kernel Module  570.1.2\n"
    assert [faults(pasted(*each)) for each in ([NO_MODULE + loaded], [NO_MODULE, LISTING])] == [[], []]


@pytest.mark.parametrize(
    "error",
    [
        cuda("an error of tomorrow"),
        cuda("CUBLAS_STATUS_OF_TOMORROW"),
        "RuntimeError: cuDNN error: CUDNN_STATUS_OF_TOMORROW",
        UCX + "ERROR something new",
        "mem.cpp:9: non-zero status: 2 something new",
        "worker: ibv_create_srq() failed: Function not implemented",
        "pynvml.NVMLError_Unknown: Unknown Error",
        "[9.000000] infiniband efa_0: Failed to do something new",
        dcgm("Fail", "Something new"),
        dcgm("Fail - GPU: 1"),
    ],
)
def test_an_unexplained_error_is_quoted_and_never_ok(error):
    report = pasted(error, LISTING)
    assert report.verdict in ("unknown", "warning") and not report.drain and "Unexplained" in report.headline
    assert report.findings[0].evidence[0].text in error


def test_dcgms_links_down_depend_on_the_model():
    board = LISTING.replace("A100 80GB PCIe", "A100-SXM4-80GB")
    assert [pasted(LINK_DOWN, *more).verdict for more in ([], [LISTING], [board])] == ["unknown", "ok", "unknown"]


@pytest.mark.parametrize(
    "text",
    [
        "#!/bin/bash\nif python t.py 2>&1 | grep -q 'ERROR'; then exit 1; fi\n",
        "# Mends ERROR\nsystemctl restart nvidia-fabricmanager\n",
        'echo "Look for ERROR"\n',
        "$ dmesg | grep -c 'ERROR'\n0\n",
        "#!/bin/sh\ncat <<END\nERROR\nEND\n",
        'import re\n\nKNOWN = [\n    "ERROR",\n]\n',
        'import re\n\ndef check(log):\n    """Finds\n    ERROR\n    """\n    return log\n',
        'if "ERROR" in output:\n',
        'logger.error("ERROR")\n',
        "If you see `ERROR`, call the operator.\n",
        "You may see this:\n\n```\nERROR\n```\n",
        "| It stops with `ERROR` | Call the operator |\n",
        "`ERROR` would mean that the node is broken.\n",
    ],
)
@pytest.mark.parametrize(
    "error", ["system not yet initialized", "No CUDA GPUs are available", MISMATCH.strip(), OFF_THE_BUS[13:].strip()]
)
def test_a_mention_is_no_fault(text, error):
    assert faults(pasted(error)) and not faults(pasted(text.replace("ERROR", error)))


@pytest.mark.parametrize(
    "text",
    [
        'time="2026-01-05T10:00:00Z" level=error msg="ERROR"\n',
        '{"log":"RuntimeError: ERROR\\n","stream":"stderr"}\n' * 4,
        '{\n  "level": "error",\n  "message": "ERROR",\n  "rank": "0"\n}\n',
        "RuntimeError('ERROR')\n",
        "cudaGetDeviceCount() returned 'ERROR'\n",
        "#!/bin/bash\npython train.py\nRuntimeError: ERROR\n",
        "# Troubleshooting\n\n```\nERROR\n```\n",
        "#8 1.25 RuntimeError: ERROR\n",
        "I get `ERROR` on every start.\n",
        "```\npython t.py\n# RuntimeError: ERROR\n```\n",
    ],
)
def test_output_in_any_wrapping_is_a_fault(text):
    assert "cuda-system-not-ready" in codes(pasted(text.replace("ERROR", "system not yet initialized")))
