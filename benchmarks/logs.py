"""`check` on large logs against `grep -cE` for the same words, as ratios in one run."""

import json
import os
import random
import re
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from pathlib import Path

from benchmarks.measure import Row, run
from nodetriage.knowledge.catalogue import words_of_large_logs
from nodetriage.parse.builtin import PARSERS
from tests.helpers import SHARED
from tests.samples import ascend_output, job_output, node

Lines = Callable[[random.Random, int], str]
_SIZE, _BOOTS_SIZE = 2**30, 400 * 2**20
_BLOCK_LINES = 50_000
_KERNEL_LINES = (
    "audit: type=1400 audit({a}.{b}:{c}): apparmor=STATUS operation=profile_load name=cri-containerd pid={c} comm=runc",
    "IPv6: ADDRCONF(NETDEV_CHANGE): cali{a:x}: link becomes ready",
    "cni0: port {b}(veth{a:x}) entered forwarding state",
    "[UFW BLOCK] IN=eth0 OUT= SRC=198.51.100.{b} DST=192.0.2.10 LEN=52 TTL=117 ID={c} PROTO=TCP SPT={c} DPT=445 SYN",
    "EXT4-fs (nvme{b}n1): mounted filesystem with ordered data mode. Quota mode: none.",
    "nfs: server storage-{b} OK",
)
_NCCL_LINES = (
    *["Channel {b:02}/0 : {c}[{d}] -> {a}[{d}] via P2P/CUMEM"] * 4,
    *["Channel {b:02}/0 : {c}[{d}] -> {a}[{d}] [send] via NET/IB/{d}/GDRDMA"] * 2,
    "Channel {b:02}/0 : {c}[{d}] -> {a}[{d}] [receive] via NET/IB/{d}/GDRDMA",
    "Trees [0] {b}/-1/-1->{c}->{d} [1] {c}/{b}/-1->{d}->-1",
    *["AllReduce: opCount {a:x} sendbuff 0x7f{a:x}00 recvbuff 0x7f{a:x}00 count {c} datatype 7 op 0 root 0"] * 4,
    "comm 0x55{a:x} rank {c} nranks 512 cudaDev {d} nvmlDev {d} busId {c} commId 0x{a:x} - Init COMPLETE",
)
XID = "NVRM: Xid (PCI:0000:3b:00): 79, pid=4242, name=python, GPU has fallen off the bus."
RETRIES = (
    "NCCL WARN NET/IB: Got completion from peer 192.0.2.9<4711> with status=12 opcode=0 len=0 vendor err 129 (Recv)"
)


def _filled(template: str, chance: random.Random) -> str:
    return template.format(
        a=chance.getrandbits(28), b=chance.randrange(64), c=chance.randrange(9999), d=chance.randrange(8)
    )


def _kernel(chance: random.Random, number: int) -> str:
    text = (
        "mlx5_core 0000:25:00.0 ens1: Link up" if number % 5000 == 0 else _filled(chance.choice(_KERNEL_LINES), chance)
    )
    return f"Dec 20 10:00:00 node-01 kernel: {text}\n"


def _nccl(chance: random.Random, _number: int) -> str:
    pid = 4000 + chance.randrange(8)
    text = _filled(chance.choice(_NCCL_LINES), chance)
    return f"node{chance.randrange(64):02}:{pid}:{pid + 90} [{pid % 8}] NCCL INFO {text}\n"


def write(path: Path, lines: Lines, size: int, fault: str) -> Path:
    """Write a log with the fault in the middle, where neither end of the file shows it."""
    chance = random.Random(0)
    block = "".join(lines(chance, number) for number in range(_BLOCK_LINES)).encode()
    blocks = max(2, round(size / len(block)))
    with path.open("wb") as file:
        for number in range(blocks):
            file.write(fault.encode() * (number == blocks // 2) + block)
    return path


def real_boots() -> list[list[str]]:
    """Load boot logs from the folder that BOOTS names, else the public one beside the checkout, else this machine's."""
    folder = os.environ.get("BOOTS")
    files = sorted(Path(folder).iterdir()) if folder else SHARED.glob("corpus/nvidia/dmesg-clean-boot*")
    texts = [file.read_text(errors="replace") for file in files] or [run("dmesg", repeats=1)[2]]
    boots = [re.findall(r"(?m)^\[ *\d+\.\d{6}\] (.*)", text) for text in texts]
    return [boot for boot in boots if any(line.startswith("Linux version") for line in boot[:3])]


def write_boots(path: Path, size: int) -> Path:
    """Write many boots, each with different times, and one Xid at the end."""
    chance, boots = random.Random(0), real_boots()
    with path.open("w") as file:
        while file.tell() < size:
            pace = chance.uniform(0.005, 0.02)
            file.writelines(f"[{at * pace:12.6f}] {line}\n" for at, line in enumerate(chance.choice(boots)))
        file.write(f"[ 8421.503127] {XID}\n")
    return path


def _steps(count: int, note: str = "") -> Iterator[str]:
    return (f"[2026-03-01 12:00:00] iteration {at}/9999999 | lm loss: 2.{at % 997} | {note}\n" for at in range(count))


def _containers(count: int) -> Iterator[str]:
    return (f"[{100 + at:12.6f}] docker0: port 1(veth{at:x}) entered blocking state\n" for at in range(count))


def awkward_logs(times: int) -> dict[str, Iterable[Iterable[str]]]:
    """Logs in which ordinary lines look like something else. Each holds one fault."""
    retries, table = [f"n1:10:20 [0] net_ib.cc:9 {RETRIES}\n"], node.KINDS["nvidia-smi"][0]
    bar = (f"\rEpoch 1: {at % 100}%|####   | {at}/9999999 [00:12<00:15, 3.62it/s]" for at in range(40_000 * times))
    health = ["$ npu-smi info -t health -i 0 -c 0\n", ascend_output.health("80E18005"), "$ dmesg\n"]
    return {
        "NPU health in a long paste": (_containers(16_000 * times), health, _containers(4000 * times)),
        "a crash after a progress bar": ([job_output.job()], bar, [job_output.TIMEOUT]),
        "arrows in every line": (_steps(200_000 * times, " ==> saved"), retries),
        "none in every line": (_steps(200_000 * times, "skipped:  none |"), retries),
        "a first line like JSON": (['{"lr": 0.0001}\n'], _steps(400_000 * times), retries),
        "a first line like XML": (
            ["<frozen importlib._bootstrap>:241: size changed\n"],
            _steps(1_200_000 * times),
            retries,
        ),
        "nvidia-smi in a loop": (*[[table, *_steps(100)]] * (1000 * times), retries),
    }


def check(path: Path, code: str | None = None) -> tuple[float, float]:
    seconds, memory, text = run(sys.executable, "-m", "nodetriage", "check", "--format", "json", path)
    found = [finding["code"] for finding in json.loads(text)["findings"] if finding["severity"] != "info"]
    if not found or (code and code not in found):
        sys.exit(f"{path.name}: expected {code or 'a fault'}, got {found}")
    return seconds, memory


def _awkward_rows(log: Path) -> Iterator[Row]:
    for name in awkward_logs(1):
        measured = []
        for times in (1, 10):
            with log.open("w") as file:
                file.writelines(chain.from_iterable(awkward_logs(times)[name]))
            measured.append(check(log))
        (small, _), (large, _) = measured
        yield Row(f"{name}: time at 10 times the size", large / small, 11, f"{large:.2f} s, {small:.2f} s")
        yield Row(f"{name}: memory in MB", max(memory for _, memory in measured), 200)


def rows() -> Iterator[Row]:
    listed = [*words_of_large_logs()[0], *(word for parser in PARSERS for word in parser.words)]
    # As a list of patterns. Joined by "|", thousands of them take grep thirty times as long, which would flatter us.
    words = "\n".join(re.sub(r"([\\^$.|?*+()\[{])", r"\\\1", word) for word in dict.fromkeys(listed))
    in_syslog = f"Dec 20 10:00:00 node-01 kernel: {XID}\n"
    in_nccl = f"node07:4003:4100 [3] net_ib.cc:9 {RETRIES}\n"
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "log")
        (patterns := Path(folder, "words")).write_text(words)
        for name, written, code, limit in (
            ("400 MB of real boots", lambda part: write_boots(log, _BOOTS_SIZE // part), "gpu-fallen-off-bus", 3),
            ("1 GB of syslog", lambda part: write(log, _kernel, _SIZE // part, in_syslog), "gpu-fallen-off-bus", 3),
            ("1 GB of NCCL INFO", lambda part: write(log, _nccl, _SIZE // part, in_nccl), "nccl-transport-error", 15),
        ):
            tenth, _ = check(written(10), code)
            seconds, memory = check(written(1), code)
            grep, _, _ = run("grep", "-acE", "-f", patterns, log)
            yield Row(f"{name}: time against grep", seconds / grep, limit, f"{seconds:.2f} s, {grep:.2f} s")
            yield Row(f"{name}: time against a tenth of it", seconds / tenth, 11, f"{seconds:.2f} s, {tenth:.2f} s")
            yield Row(f"{name}: memory in MB", memory, 200)
        yield from _awkward_rows(log)
        with log.open("w") as file:
            file.writelines(f"[{1000 + number / 100:12.6f}] {XID}\n" for number in range(10**6))
        seconds, memory = check(log, "gpu-fallen-off-bus")
        yield Row("a million Xids, one finding: memory in MB", memory, 200, f"{seconds:.2f} s")
