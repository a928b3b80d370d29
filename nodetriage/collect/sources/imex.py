"""IMEX: whether its daemon runs, how many nodes and channels it has, and its view of the domain."""

import re

from nodetriage.base.process import find_command, read_stat
from nodetriage.collect.reader import Reader, Source
from nodetriage.collect.sources.gpu import driver_is_loaded
from nodetriage.facts.imex import PLACEHOLDER, SETUP_KEY, STATUS_KEY

_CONFIG = "/etc/nvidia-imex/config.cfg"
_NODE_LIST = "/etc/nvidia-imex/nodes_config.cfg"


def _read(reader: Reader) -> None:
    if not (driver_is_loaded(reader) and reader.exists("/etc/nvidia-imex")):
        return
    with reader.step("looking for nvidia-imex"):
        pid = next((pid for pid in reader.names("/proc") if _is_daemon(reader, pid)), None)
        in_pod = pid is not None and "kubepods" in (reader.peek(f"/proc/{pid}/cgroup") or "")
        config = _config_of(reader, pid) if pid and not in_pod else _CONFIG
    with reader.step(f"reading {config}"):  # it may lie on a shared file system
        settings = dict(re.findall(r"^(\w+)=(\S+)", reader.peek(config) or "", re.MULTILINE))
        listed = reader.peek(settings.get("IMEX_NODE_CONFIG_FILE", _NODE_LIST)) or ""
    nodes = [each for each in re.findall(r"^[ \t]*([^#\s]+)", listed, re.MULTILINE) if not PLACEHOLDER.match(each)]
    reader.append(
        SETUP_KEY,
        [
            f"daemon: {'in a pod' if in_pod else 'on the host' if pid else 'not running'}",
            f"nodes in its list: {len(nodes)}",
            f"channels: {len(reader.names('/dev/nvidia-caps-imex-channels'))}",
        ],
    )
    # The command asks every node of the list, so it runs only where this one takes part.
    if pid and not in_pod and nodes and settings.get("IMEX_CMD_ENABLED") != "0" and find_command("nvidia-imex-ctl"):
        reader.command(["nvidia-imex-ctl", "-N", "-c", str(reader.path(config))], key=STATUS_KEY)


def _is_daemon(reader: Reader, pid: str) -> bool:
    if not pid.isdecimal() or reader.peek(f"/proc/{pid}/comm") != "nvidia-imex":
        return False
    stat = read_stat(reader.path(f"/proc/{pid}"))
    return stat is not None and stat.state != "Z"


def _config_of(reader: Reader, pid: str) -> str:
    """Find the daemon's config file. Any user can give a process that name, so only a root process may choose it."""
    status = reader.peek(f"/proc/{pid}/status") or ""
    if not re.search(r"^Uid:\s+0\b", status, re.MULTILINE) or re.search(r"^State:\s+D", status, re.MULTILINE):
        return _CONFIG  # in D state, reading cmdline would block too
    given = re.search(r"\0-c\0(/[^\0]+)", reader.peek(f"/proc/{pid}/cmdline") or "")
    return given[1] if given else _CONFIG


IMEX = Source("imex", _read)
