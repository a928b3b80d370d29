"""What NCCL's INFO lines say that a job used: version, settings, network, devices and paths."""

from nodetriage.base.language import translatable
from nodetriage.base.patterns import lazy
from nodetriage.facts.document import Document, Quote
from nodetriage.facts.node import Node
from nodetriage.facts.runs import Call, HostChannels, NcclLog
from nodetriage.parse.logs.messages import Message, distinct_hosts, messages
from nodetriage.parse.parser import Parser

_MAX_NAMES = 256
_MAX_HOSTS = 16384
_VERSION = lazy(r"NCCL version (\d{1,3})\.(\d{1,3})\.(\d{1,3})")
_SETTING = lazy(r"INFO (?:\S{1,20}: )?(NCCL_\w{1,80}) set (?:by environment )?to ([^\s\"\\]{1,1000})")
_NETWORK = lazy(r"INFO Using network ([\w-][\w -]{0,60})")
_PLUGIN = lazy(r"Loaded net plugin (.{1,60}?) \(v\d|Plugin Path ?: (\S{1,300})")
_DEVICE = lazy(r"\] ?([\w.+-]{1,200}):\d{1,3}/(?:IB|RoCE)")
_INTERFACE = lazy(r"(?:\]|Using |OOB )([\w.@-]{1,32}):[0-9a-f.:]{3}")
_SIZE = lazy(r" n[rR]anks (\d{1,7}) (?:nNodes (\d{1,6}) )?")
_PATH = lazy(
    r" via (?:(?P<local>P2P/MNNVL|P2P|SHM|direct shared memory)"
    r"|NET/(?P<network>[\w -]{1,60})/\d{1,4}(?:\(\d{1,7}\))?(?P<flags>\S{0,80}))"
)
_CALL = lazy(r"INFO (\w{1,20}): opCount ([0-9a-f]{1,16}) .{0,200} comm (0x\w{1,16}) \[nranks=(\d{1,7})\]")
_LOCAL_PATHS = {"P2P/MNNVL": "MNNVL", "direct shared memory": "SHM"}
# Plugins for fabrics other than verbs, such as libfabric or GPUDirect-TCPX, are neither Socket nor RDMA.
_VERBS_NETWORK = lazy(r"IB|RDMA|UCX|RoCE")
_NOTES = {
    "no-verbs": r"Failed to open libibverbs",
    "no-device": r"NET/IB ?: No device found",
    "plugin-failed": r"NET/OFI .{0,60}initialization failed",
    "no-peer-memory": r"GPU Direct RDMA Disabled for (?:HCA|GPU .{0,80}no module)",
    "nic-too-far": r"GPU Direct RDMA Disabled for GPU .{0,80}\(distance",
    "nvswitch": r"NVLS multicast support is available",
    # 3 is left out, since an orderly abort gives it too.
    "backtrace": r"NCCL INFO \S{1,200}:\d{1,6} (?:\(\w{1,80}\) )?-> [126]\b",
    "started": r"Init START",
    "connected": r"Init COMPLETE|Connected all (?:rings|trees)|Launch mode",
}
_NOTE = lazy("|".join(f"({pattern})" for pattern in _NOTES.values()))
_NOTE_NAMES = list(_NOTES)


def _keep(names: dict[str, Quote], name: str, quote: Quote) -> None:
    if len(names) < _MAX_NAMES:
        names.setdefault(name, quote)


def _read_path(log: NcclLog, message: Message, quote: Quote) -> None:
    if not (found := _PATH.search(message.text)):
        return
    if local := found["local"]:
        log.paths.setdefault(_LOCAL_PATHS.get(local, local), quote)
        return
    network, direct = found["network"], "/GDRDMA" in found["flags"]
    _keep(log.networks, network, quote)
    if direct:
        log.gpudirect = log.gpudirect or quote
    if not _VERBS_NETWORK.search(network):
        _keep(log.paths, network, quote)
        return
    log.rdma_connection = log.paths.setdefault("RDMA", quote)
    if "[receive]" in message.text and len(log.receivers) < _MAX_HOSTS:
        channels = log.receivers.setdefault(message.host, HostChannels())
        channels.direct += direct
        if not message.torn and found["flags"] in ("", "/Shared"):
            channels.staged += 1
            channels.first_staged = channels.first_staged or quote


def _read_message(log: NcclLog, message: Message, quote: Quote) -> None:
    text = message.text
    log.verbose = log.verbose or "NCCL INFO" in text
    if " via " in text:
        _read_path(log, message, quote)
    elif ": opCount " in text:
        if (found := _CALL.search(text)) and len(log.last_calls) < _MAX_HOSTS:
            call = Call(found[1], found[2], int(found[4]), quote)
            log.last_calls.setdefault((message.host, message.pid), {})[found[3]] = call
    elif found := _VERSION.search(text):
        log.version = log.version or tuple(map(int, found.groups()))
    elif found := _SETTING.search(text):
        if not message.torn and len(log.settings) < _MAX_NAMES:
            log.settings.setdefault(found[1], (found[2].removesuffix("."), quote))
    elif found := _NETWORK.search(text):
        if not message.torn:
            _keep(log.networks, found[1].strip(), quote)
    elif found := _PLUGIN.search(text):
        if not message.torn:
            log.plugin = log.plugin or (found[1] or found[2], quote)
    elif ": Using " in text:
        for names in _DEVICE.findall(text):
            for name in names.split("+"):
                _keep(log.devices, name, quote)
        for name in _INTERFACE.findall(text):
            _keep(log.interfaces, name, quote)
    elif "NCCL INFO Trees" not in text:
        _read_progress(log, text, quote)


def _read_progress(log: NcclLog, text: str, quote: Quote) -> None:
    if "anks " in text and (found := _SIZE.search(text)):
        log.ranks = max(log.ranks or 0, int(found[1]))
        if found[2] and int(found[2]) > (log.nodes or 0):
            log.nodes, log.nodes_quote = int(found[2]), quote
    if (found := _NOTE.search(text)) and found.lastindex:
        name = _NOTE_NAMES[found.lastindex - 1]
        log.notes.setdefault(name, quote)
        if name == "connected":
            log.notes.pop("backtrace", None)


def parse(document: Document, node: Node) -> bool:
    log: NcclLog | None = None
    hosts: dict[str, int] = {}
    for index, line in enumerate(document.lines):
        if "NCCL INFO" not in line and "NCCL WARN" not in line and "NCCL version " not in line:
            continue
        quote = document.quote(index)
        log = log or NcclLog(quote)
        for message in messages(line):
            if message.host in hosts or len(hosts) < _MAX_HOSTS:
                hosts[message.host] = hosts.get(message.host, 0) + 1
            _read_message(log, message, quote)
    if log is None:
        return False
    log.hosts = distinct_hosts(hosts)
    log.receivers = {host: log.receivers[host] for host in log.hosts or [""] if host in log.receivers}
    # Older versions do not count nodes. Two names alone could be two separate runs in one file.
    if log.nodes is None and len(log.hosts) > 1 and log.paths.keys() - {"P2P", "SHM"}:
        log.nodes = len(log.hosts)
    node.runs.nccl_logs.append(log)
    return log.verbose or bool(log.notes)


NCCL_LOG = Parser(
    "nccl-log",
    parse,
    marker=r"NCCL (INFO|WARN|version \d)",
    title=translatable("NCCL's log"),
    words=("NCCL INFO", "NCCL version"),
    keeps="samples",
)
