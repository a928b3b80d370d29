"""CANN's plog and device logs, and the same lines in a job's output: who each process is, and whom it waited for.

The wordings are those of hicann/hccl's fault diagnosis, and of the samples in Ascend/mind-cluster.
"""

from datetime import datetime, timezone

from nodetriage.base.language import translatable
from nodetriage.base.patterns import lazy
from nodetriage.base.text import is_address
from nodetriage.facts.document import Document, Quote
from nodetriage.facts.node import Node
from nodetriage.facts.plog import Peer, Process
from nodetriage.parse.parser import Parser

_FILE = lazy(r"(?:(?:run|debug|security)/)?(?:(?:plog|device-\d+)/)?(?:plog|device)-(\d{1,10})_\d+\.log(?:\.gz)?$")
_LINE = lazy(r"\[([A-Z]{4,7})\] ?([A-Z_]{2,12})\((\d{1,10}),[^)]{0,40}\):([\d-]{10})[- ]([\d:]{8}\.\d{3})\.(\d{3})")
_FIELD = lazy(r"\b([A-Za-z]{4,16}):?\[([^\[\]]{0,200})\]")
_SIZES = ("rankNum", "totalRanks", "ranks", "nRanks", "rankSize")
_WORLD = "hccl_world_group"  # the name in a job with a rank table
_INNER_ADDRESS = lazy(r"\[Vnic\]Listen on ip\[([0-9a-f.:]{3,45})\]")
_LINK = lazy(r"\| +([0-9a-f.:]{3,45})\((\d{1,7})\) +\|.{0,200}\| +(?:time out|no connect) +\|")
_NEIGHBOUR = lazy(r"connected p2p timeout.{0,80}remote physic id:(\d{1,3})")
_CHIP = lazy(r"(?:Transport init error!.{0,300}remoteIpAddr|Exception Location\[IP/ID\]:)\[([^/\]]{1,64})/(\d{1,3})\]")
# Other tasks name a remote rank too, when they fail by themselves. Ten digits mean that there is none.
_NOTIFY = lazy(
    r"para information is notify id:.{0,80}remote rank:\[(\d{1,7})\]|type:NOTIFY WAIT, .{0,30}remoteRank:(\d{1,7}),"
)
_GROUP = lazy(r"(?:groupRank|opData) information is (?:tag:\S{1,300}, )?group:\[?([^\],\s]{1,200})")
_TIMED_OUT = lazy(r"\[Timeout\].{0,20}Task run failed|taskType\[Notify Wait\]|type:NOTIFY WAIT")
# The two ends of a send differ by design, so sends and receives are left out.
_OPERATION = lazy(r"tag\[(?![A-Za-z]{0,30}(?:Send|Rec))(?:Hcom)?([A-Za-z]{1,30})_")
_INDEX = lazy(r"Task run failed, (?:base|opData) information .{0,400}? index\[(\d{1,12})\]")
_NEVER_CAME = lazy(r"Failed to connect agent\[((?:\d{1,7},)+)\]")


def _number(fields: dict[str, str], *names: str) -> int | None:
    values = (fields.get(name, "") for name in names)
    return next((int(value) for value in values if value.isdecimal() and len(value) < 8), None)


def _address(text: str) -> str | None:
    address = text.partition("%")[0]
    return address if is_address(address) and address != "0.0.0.0" else None


def _read_identity(process: Process, line: str, quote: Quote) -> bool:
    fields = dict(_FIELD.findall(line))
    rank, size = _number(fields, "rank", "rankId"), _number(fields, *_SIZES)
    if rank is None or size is None or rank >= size or "hcom destroy" in line:
        return False
    group = fields.get("identifier") or fields.get("group") or _WORLD
    process.quote = process.quote if process.groups else quote
    process.is_mixed |= process.groups.setdefault(group, (rank, size))[0] != rank
    # "host ip" is the root's, so it says nothing of this process.
    process.server = process.server or _address(fields.get("server") or fields.get("serverId", ""))
    process.chip_address = process.chip_address or _address(fields.get("deviceIp", ""))
    if process.logical_device is None:
        process.logical_device = _number(fields, "logicDevId", "deviceLogicId", "device")
    if process.physical_device is None:
        process.physical_device = _number(fields, "phydevId", "devPhyId")
    return True


class _Failures:
    """Reads one process's errors. A failed task takes several lines, and the group's name comes last."""

    def __init__(self, process: Process) -> None:
        self._process = process
        self._timed_out: Quote | None = None
        self._operation: str | None = None
        self._index: int | None = None
        self._group: str | None = None
        self._unplaced: list[Peer] = []

    def read(self, line: str, quote: Quote) -> None:
        waits = self._process.waits
        if "base information" in line:
            self._timed_out = quote if _TIMED_OUT.search(line) else None
            self._operation = found[1] if (found := _OPERATION.search(line)) else None
            self._index = self._group = None
        if found := _INDEX.search(line):
            self._index = int(found[1])
        if found := _LINK.search(line):
            waits.setdefault(Peer(chip_address=found[1], rank=int(found[2]), is_link=True), quote)
        elif found := _NEIGHBOUR.search(line):
            waits.setdefault(Peer(device=int(found[1]), is_link=True), quote)
        elif found := _CHIP.search(line):
            server = found[1].partition("%")[0]
            waits.setdefault(Peer(server=server, device=int(found[2]), is_link="Transport init" in line), quote)
        elif found := _NOTIFY.search(line):
            self._unplaced.append(peer := Peer(rank=int(found[1] or found[2])))
            waits.setdefault(peer, quote)
        elif found := _GROUP.search(line):
            for peer in filter(waits.__contains__, self._unplaced):
                waits.setdefault(Peer(rank=peer.rank, group=found[1]), waits.pop(peer))
            self._unplaced, self._group = [], found[1]
            if self._timed_out:
                self._process.timeouts.setdefault(found[1], self._timed_out)
        elif found := _NEVER_CAME.search(line):
            self._process.never_came |= {int(rank): quote for rank in found[1].split(",")[:-1]}
        if self._timed_out and self._group and self._operation and self._index is not None:
            self._process.calls.setdefault(self._group, (self._index, self._operation, self._timed_out))


def _time(day: str, clock: str) -> float | None:
    try:
        return datetime.fromisoformat(f"{day}T{clock}").replace(tzinfo=timezone.utc).timestamp()
    except ValueError:
        return None


def parse(document: Document, node: Node) -> bool:
    # A device's log has the pid of the chip's own scheduler in its lines, and that of the job's process in its name.
    named = _FILE.search(document.source)
    folder = document.source[: named.start()] if named else document.source
    processes = node.runs.ranks.plogs
    readers: dict[int, _Failures] = {}
    has_rank = False
    for index, line in enumerate(document.lines):
        if "):" not in line or not (head := _LINE.search(line)):
            continue
        level, module, own_pid, day, clock, microseconds = head.groups()
        if (time := _time(day, clock + microseconds)) is None:
            continue
        pid, quote = int(named[1] if named else own_pid), document.quote(index)
        process = processes.get((folder, pid)) or processes.setdefault((folder, pid), Process(quote, folder, pid))
        if not process.last_line or time >= process.last_line[0]:
            process.last_line = time, quote
        if level == "ERROR" and (not process.first_error or time < process.first_error[0]):
            process.first_error = time, quote
        if module != "HCCL":
            continue
        if level == "ERROR":
            readers.setdefault(pid, _Failures(process)).read(line, quote)
        if ("rank[" in line or "rankId[" in line) and _read_identity(process, line, quote):
            has_rank = True
        elif found := _INNER_ADDRESS.search(line):
            process.inner_address = found[1]
    return has_rank


PLOG = Parser(
    "ascend-plog",
    parse,
    marker=r"\] ?[A-Z_]{2,12}\(\d+,[^)\n]{0,40}\):\d{4}-",
    title=translatable("CANN's plog files"),
    words=("[ERROR] HCCL(", "[ERROR]HCCL(", "rankNum[", "totalRanks[", "RootInfo:ranks[", "[Vnic]Listen"),
    keeps="rows",
)
