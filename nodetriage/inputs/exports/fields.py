"""Finds the message, the time, the host and the program among the fields of an exported record.

The names are those of the journal, Loki and Grafana, the Elastic Common Schema, CloudWatch, Fluent Bit, Docker and
stern. Each list has the best first.
"""

import re
from contextlib import suppress
from functools import lru_cache
from typing import Any

import msgspec
from msgspec import Struct

from nodetriage.base.patterns import lazy
from nodetriage.inputs.exports.dates import time_of
from nodetriage.inputs.exports.entry import Entry, Time, entry

Record = dict[str, Any]

_MESSAGE = ("message", "line", "log", "textpayload", "short_message", "raw", "body", "content", "source", "msg")
_TIME = (
    "realtime_timestamp", "tsns", "timestamp", "time", "ts", "date", "datetime", "timereported", "timegenerated",
)  # fmt: skip
_HOST = (
    "hostname", "host.name", "host.hostname", "host", "node_name", "nodename", "node", "kubernetes.host",
    "kubernetes.node.name", "computer", "instance", "instance_id", "pod", "podname", "pod_name", "kubernetes.pod_name",
    "kubernetes.pod.name", "logstreamname", "logstream", "agent.hostname", "agent.name",
)  # fmt: skip
# A site's own name for that field.
_LIKE_A_HOST = lazy(
    r"(?:host|server|machine|node|box|computer|(?<![a-z])(?:system|vm|ip))[ _.-]?(?:name|id|ip|addr\w*)?$"
)
_TAG = ("syslog_identifier", "syslog.identifier", "log.syslog.appname", "ident", "program", "appname", "process.name")
_ORIGIN = ("transport", "facility", "job", "filename", "log.file.path", "loggroupname")
_LEVEL = ("level", "levelname")
_HOLDER = lazy(r"^(?:_source|fields|labels|stream|jsonpayload|resource\.labels)\.|\.keyword$")
_OF_THE_KERNEL = lazy(r"(?:.*/)?(?:kern(?:el)?(?:\.log)?|dmesg|kmsg)")
_NO_OUTPUT = lazy(r"cmd|command|args|original|labels|annotations|agent|time|date|os\.|^_")
_HAS_A_HEADER = lazy(r"(?:<\d+>1? ?)?(?:\S{2,6} [ \d]\d [\d:]{8}|\d{4}-\d\d-\d\dT\S+) \S+ \S+(?:: | \S+ \S+ [-\[])")
_LABEL = lazy(r'([\w.]+)="([^"]*)"')
_MAX_DEPTH = 4
_SENTENCE = 20  # characters; a shorter value is a name


class _Plan(Struct):
    message: list[str]
    time: list[str]
    host: list[str]
    tag: list[str]
    origin: list[str]
    level: list[str]
    others: list[str]


@lru_cache(maxsize=1024)
def _plan(keys: tuple[str, ...]) -> _Plan:
    plain = {key: _HOLDER.sub("", key.strip().lower()).lstrip("@_") for key in keys}

    def having(names: tuple[str, ...]) -> list[str]:
        return [key for name in names for key in keys if plain[key] == name]

    # A program's own JSON log has `msg` too. The catalogue reads such a line unchanged.
    message = [key for key in having(_MESSAGE) if (plain[key] != "msg" or having(_HOST)) and key != "source"]
    level = [key for key in keys if key in _LEVEL]
    host = having(_HOST) + [key for key in keys if plain[key] not in _HOST and _LIKE_A_HOST.search(plain[key])]
    roles = message, having(_TIME), host, having(_TAG), having(_ORIGIN), level
    used = {key for role in roles for key in role}
    return _Plan(*roles, [key for key in keys if key not in used and not _NO_OUTPUT.search(key.lower())])


def is_header(columns: list[str]) -> bool:
    plan = _plan(tuple(columns))
    return bool(plan.message and (plan.time or plan.host or len(columns) == 1))


def labels_in(text: str) -> Record:
    """Parse Loki's labels, as in `{host="gpu01", job="kernel"}`."""
    return dict(_LABEL.findall(text))


def _flat(record: Record, prefix: str = "", depth: int = 0) -> Record:
    flat = {}
    for key, value in record.items():
        if type(value) is list and len(value) == 1:  # as Elasticsearch gives `fields`
            value = value[0]
        elif key == "labels" and type(value) is str:
            value = _decoded(value) or labels_in(value)
        if type(value) is not dict:
            flat[prefix + key] = value
        elif depth < _MAX_DEPTH:
            flat |= _flat(value, f"{prefix}{key}.", depth + 1)
    return flat


def _decoded(text: str) -> Record | None:
    with suppress(msgspec.DecodeError, RecursionError, UnicodeError):
        return msgspec.json.decode(text, type=Record)
    return None


def _first(record: Record, keys: list[str]) -> str:
    for key in keys:
        if type(value := record[key]) is str and value not in ("", "-"):  # Kibana's mark for no value
            return value
    return ""


def read_record(at: int, record: Record, time: Time | None = None, host: str = "") -> Entry | None:
    """Convert a log record, or return None if it is not one. `time` and `host` come from an enclosing record."""
    if "MESSAGE" in record and ("__REALTIME_TIMESTAMP" in record or "__CURSOR" in record):
        return of_the_journal(at, record, time_of(record.get("__REALTIME_TIMESTAMP")) or time)
    if "apiVersion" in record or "involvedObject" in record:
        return None
    record = _flat(record)
    plan = _plan(tuple(record))
    if not (message := _first(record, plan.message)) and not any(type(record[key]) is str for key in plan.message):
        return None
    for key in plan.time:
        if own := time_of(record[key]):
            time = own
            break
    host = _first(record, plan.host) or host
    if message[:2] == '{"' and (inner := _decoded(message)) and (found := read_record(at, inner, time, host)):
        return found
    tag = _first(record, plan.tag)
    if any(_OF_THE_KERNEL.fullmatch(str(record[key])) for key in plan.origin):
        tag = "kernel"
    if tag and (_HAS_A_HEADER.match(message) or not re.fullmatch(r"[\w./-]{1,64}", tag)):
        tag = ""
    if not tag and (level := _first(record, plan.level).upper()) in ("ERROR", "FATAL", "CRITICAL"):
        message = message if level in message[:80] or " kernel: " in message[:120] else f"[{level}] {message}"
    # A logger may put the error itself in a field of any name.
    for key in plan.others:
        if type(value := record[key]) is str and len(value) >= _SENTENCE and " " in value and value not in message:
            message = f"{message.rstrip()}\n{value}"
    return entry(at, message, time, host, tag)


def of_the_journal(at: int, record: Record, time: Time | None) -> Entry:
    """Format a record as `journalctl -o short-iso-precise` does, with the kernel's own seconds since boot."""
    message = _text(record.get("MESSAGE"))
    if record.get("_TRANSPORT") == "kernel" or record.get("SYSLOG_IDENTIFIER") == "kernel":
        tag, uptime = "kernel", str(record.get("_SOURCE_MONOTONIC_TIMESTAMP", "")).rjust(7, "0")
        if uptime.isdecimal() and "_SOURCE_MONOTONIC_TIMESTAMP" in record:
            message = f"[{uptime[:-6]:>5}.{uptime[-6:]}] {message}"
    else:
        tag, pid = _text(record.get("SYSLOG_IDENTIFIER") or record.get("_COMM")), _text(record.get("_PID"))
        tag = "-".join(tag.split()) + (f"[{pid}]" if tag and pid.isdecimal() else "")
    return entry(at, message, time, _text(record.get("_HOSTNAME")), tag)


def _text(value: object) -> str:
    """Return a journal field as text. It is a list of bytes if it has colours, and a list of texts if it came twice."""
    if isinstance(value, list):
        with suppress(TypeError, ValueError):
            return bytes(value).decode(errors="replace")
        return "\n".join(each for each in value if isinstance(each, str))
    return "" if value is None else str(value)
