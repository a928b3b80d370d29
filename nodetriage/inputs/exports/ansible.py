"""A command's output inside Ansible's results: as strings in JSON or YAML, or on one line."""

from collections.abc import Iterator
from typing import Any

from nodetriage.base.patterns import lazy
from nodetriage.inputs.exports.entry import Entry, entry

RESULT = lazy(
    r"\s*(?:(?:ok|changed|fatal|failed): \[(?P<host>[^\]\s]+)[^\]]*\]|(?P<alone>[\w.-]+) \| [A-Z]+!?)"
    r"(?:: [A-Z]+!| => \(item=.{0,300}?\)| \(item=.{0,300}?\))? => ?"
)
_ON_ONE_LINE = lazy(r"([\w.-]+) \| [A-Z]+!? \| rc=-?\d+ \| \(stdout\) ?(.*)")
_OF_THE_TASK = ("cmd", "invocation", "ansible_facts", "start", "end", "delta", "item", "ansible_loop_var", "action")
_MAX_DEPTH = 6


def output(result: Any, at: int, host: str, heading: str = "") -> Iterator[Entry]:
    """Yield what a task printed. Its failure is kept too, since the output may not show it."""
    if "UNREACHABLE!" in heading or (isinstance(result, dict) and result.get("unreachable")):
        yield Entry(at, f"{host} | UNREACHABLE!")
        return
    yield from (entry(at, text, host=host) for text in _texts(result, 0))
    if heading.lstrip().startswith(("fatal", "failed")) or "FAILED!" in heading[:300]:
        yield Entry(at, heading.partition(" => ")[0])


def _texts(value: Any, depth: int) -> Iterator[str]:
    if isinstance(value, str):
        yield from [value] * bool(value)
    elif isinstance(value, list) and all(isinstance(each, str) for each in value):
        yield from ["\n".join(value)] * bool(value)
    elif isinstance(value, list) and depth < _MAX_DEPTH:
        yield from (text for each in value for text in _texts(each, depth + 1))
    elif isinstance(value, dict) and depth < _MAX_DEPTH:
        if command := value.get("cmd"):
            yield "$ " + " ".join(map(str, command if isinstance(command, list) else str(command).split()))
        for key, each in value.items():
            is_repeated = str(key).endswith("_lines") and str(key).removesuffix("_lines") in value
            if key not in _OF_THE_TASK and not is_repeated:
                yield from _texts(each, depth + 1)


def plays(document: Any, at: int) -> Iterator[Entry]:
    """Read the output of Ansible's `json` callback."""
    for play in _listed(document, "plays"):
        for task in _listed(play, "tasks"):
            hosts = task.get("hosts")
            for host, result in hosts.items() if isinstance(hosts, dict) else ():
                has_failed = isinstance(result, dict) and result.get("failed")
                yield from output(result, at, host, f"fatal: [{host}]: FAILED!" if has_failed else "")


def _listed(holder: dict[str, Any], key: str) -> list[dict[str, Any]]:
    value = holder.get(key)
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []


def read(lines: list[str]) -> Iterator[Entry]:
    """Read the forms that are not JSON."""
    at = 0
    while at < len(lines):
        line, end = lines[at], at + 1
        if whole := _ON_ONE_LINE.match(line):
            text = whole[2].replace(" (stderr) ", "\n").replace("\\r", "").replace("\\n", "\n")
            yield entry(at, text, host=whole[1])
        elif (start := RESULT.match(line)) and not line[start.end() :].strip():
            while end < len(lines) and lines[end][:1] in ("", " "):
                end += 1
            yield from output(_from_yaml(lines[at + 1 : end]), at, start["host"] or start["alone"], line)
        else:
            yield Entry(at, line)
        at = end


def _from_yaml(lines: list[str]) -> Any:
    import yaml

    text = "\n".join(lines)
    try:
        # An alias could stand for any amount of text, and Ansible writes none.
        if not any(isinstance(event, yaml.AliasEvent) for event in yaml.parse(text, yaml.BaseLoader)):
            return yaml.load(text, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError):
        pass
    return text
