"""`check` against its peers on the 8-GPU stand-in, against the same reads in a row, and against an empty Python.

Everything is installed into a new virtual environment, as a user would have it.
"""

import fcntl
import json
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from unittest import mock

from benchmarks.measure import Row, run
from nodetriage.collect.connection import Connection
from nodetriage.collect.live import LiveNode
from nodetriage.engine.plugins import installed
from tests.samples.host import FAILED_SUPPLY
from tests.standin import commands, machines, server
from tests.standin.node import PROJECT, StandinNode, build_nvml, interpreter_environment
from tests.standin.warm import warm_process

_ROUNDS = 41
# nvitop would spend its time on a traceback for each of these calls that is missing.
_ONLY_PEERS_CALL = (
    "nvmlDeviceGetComputeMode", "nvmlDeviceGetComputeRunningProcesses", "nvmlDeviceGetDecoderUtilization",
    "nvmlDeviceGetDisplayActive", "nvmlDeviceGetDriverModel", "nvmlDeviceGetEncoderUtilization",
    "nvmlDeviceGetGraphicsRunningProcesses", "nvmlDeviceGetPowerManagementLimit", "nvmlSystemGetCudaDriverVersion",
    "nvmlDeviceGetGraphicsRunningProcesses_v3",
)  # fmt: skip
_SMALL_FILES = {  # each with a part of its report
    "a small file": ("mlx5_0 port 1 ==> eth0 (Up)\nmlx5_1 port 1 ==> eth1 (Up)\n", "OK - "),
    "a one-line kernel log": ("[ 1234.5] NVRM: Xid (PCI:0000:3b:00): 79, GPU has fallen off the bus.\n", "CRITICAL"),
}
_OWN_MEMORY = """
import resource, sys
from nodetriage.cli.main import run
run(sys.argv[1:])
print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
"""


def _install(folder: Path) -> Path:
    subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    # From a copy: pip leaves a build folder behind, whose old modules would get into later wheels.
    source = shutil.copytree(PROJECT, folder / "source", symlinks=True, ignore=shutil.ignore_patterns(".*", "build"))
    install = [folder / "bin/pip", "install", "-q", source, "nvitop", "gpumedic"]
    subprocess.run(install, check=True, capture_output=True)
    return folder / "bin"


def _environment(node: StandinNode) -> dict[str, str]:
    return {name: value for name, value in node.environment.items() if not name.startswith("PYTHON")}


def _typical(environment: dict[str, str], *commands: list[str | Path]) -> list[tuple[float, str]]:
    """Return the round with the median ratio of the first two commands.

    Best times would come from different moments.
    """
    rounds = [[run(*argv, repeats=1, environment=environment) for argv in commands] for _ in range(_ROUNDS)]
    rounds.sort(key=lambda results: results[0][0] / results[1][0])
    return [(seconds, text) for seconds, _, text in rounds[_ROUNDS // 2]]


def _against_peers(programs: Path, node: StandinNode) -> Iterator[Row]:
    arguments = node.argv("check", "--format", "json")[1:]
    check: list[str | Path] = [programs / "nodetriage", *arguments]
    (own, report), (nvitop, table) = _typical(_environment(node), check, [programs / "nvitop", "-1"])
    assert json.loads(report)["verdict"] == "ok" and table.count("H800") == 8
    yield Row("check of 8 GPUs and 8 bonds against nvitop -1", own / nvitop, 3, f"{own:.2f} s, {nvitop:.2f} s")
    (own, _), (gpumedic, _) = _typical(_environment(node), check, [programs / "gpumedic", "scan"])
    yield Row("the same against gpumedic scan", own / gpumedic, 2.5, f"{own:.2f} s, {gpumedic:.2f} s")
    *_, output = run(programs / "python", "-Ic", _OWN_MEMORY, *arguments, repeats=1, environment=_environment(node))
    yield Row("its main process in MB", int(output.split()[-1]) / 1024, 80)


def _read(node: StandinNode, groups: list[tuple[str, ...]]) -> float:
    """Time reading each group's sources in parallel, one group after another. The supervisor's start counts once."""
    live, started = LiveNode(node.root, deadline=120), time.perf_counter()
    with mock.patch.dict("os.environ", node.environment), closing(Connection(threading.Event())) as connection:
        for group in groups:
            list(connection.read(live.request((), group)))
    return time.perf_counter() - started


def _with_latency(node: StandinNode) -> Iterator[Row]:
    sources = tuple(source.name for source in installed().sources if not source.on_demand)
    node.update(nvml={"latency_ms": 5}, replies={name: {"seconds": 0.5} for name in commands.NAMES})
    together = min(_read(node, [sources]) for _ in range(3))
    node.update(nvml={"latency_ms": 5, "one_at_a_time": 1})
    in_a_row = _read(node, [(name,) for name in sources])
    note = f"{in_a_row:.2f} s, {together:.2f} s"
    yield Row("slow reads in a row against side by side", in_a_row / together, 5, note, at_least=True)


def _with_a_slow_bmc(programs: Path, plain: StandinNode, slow: StandinNode) -> Iterator[Row]:
    """Time checks on a node whose BMC takes 2 s per command and reports a failed supply.

    No check should wait for it.
    """

    def check(node: StandinNode) -> list[str | Path]:
        state = f"NODETRIAGE_STATE_DIR={node.state}"
        arguments = node.argv("check", "--format", "json", "--deadline", "10")[1:]
        return ["env", state, f"PATH={node.environment['PATH']}", programs / "nodetriage", *arguments]

    def codes(report: str) -> list[str]:
        return [finding["code"] for finding in json.loads(report)["findings"]]

    first, _, report = run(*check(slow), repeats=1, environment=_environment(slow))
    assert "the BMC is still answering" in report, report
    yield Row("first check with a BMC that takes 2 s, in seconds", first, 2)
    with (slow.state / "bmc.lock").open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # until its reader has ended
    (own, report), (nvitop, _), (without, _) = _typical(
        _environment(slow), check(slow), [programs / "nvitop", "-1"], check(plain)
    )
    assert codes(report) == ["host-power-fault"], report
    note = f"{own:.2f} s, {nvitop:.2f} s; {without:.2f} s without a BMC"
    yield Row("later checks with that BMC against nvitop -1", own / nvitop, 3, note)


def _small_file(programs: Path, folder: Path) -> Iterator[Row]:
    for what, (text, expected) in _SMALL_FILES.items():
        (small := folder / "small").write_text(text)
        (own, report), (empty, _) = _typical(
            {}, [programs / "nodetriage", "check", small], [programs / "python", "-c", "pass"]
        )
        assert expected in report
        yield Row(f"check of {what} against python -c pass", own / empty, 8, f"{own:.3f} s, {empty:.3f} s")


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        programs = _install((folder := Path(name)) / "venv")
        library = build_nvml(folder / "nvml", *(f"-Wl,--defsym={name}=unsupported" for name in _ONLY_PEERS_CALL))
        # As Python scripts, the stand-ins for systemctl and ip would take ten times as long as the real ones.
        with warm_process(interpreter_environment(library)) as warm:
            node = StandinNode(folder / "node", machines.h800(), library, warm, cold=True)
            yield from _against_peers(programs, node)
            described = server.with_bmc(machines.h800(), sensors=FAILED_SUPPLY, seconds=2)
            slow = StandinNode(folder / "slow", described, library, warm, cold=True)
            yield from _with_a_slow_bmc(programs, node, slow)
        yield from _with_latency(node)
        yield from _small_file(programs, folder)
