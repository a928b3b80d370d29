"""The runtimes of Docker and containerd. Source: Ascend/mind-cluster, the Ascend Docker runtime's installer."""

import re

from nodetriage.base.language import translatable
from nodetriage.base.patterns import lazy
from nodetriage.facts import kubernetes
from nodetriage.facts.document import Document
from nodetriage.facts.kubernetes import Engine, Value
from nodetriage.facts.node import Node
from nodetriage.parse.ascend.vnpu.objects import value_of
from nodetriage.parse.parser import Parser
from nodetriage.parse.structured import trees

DOCKER_KEY = "/etc/docker/daemon.json, runtimes"
CONTAINERD_KEY = "/etc/containerd/config.toml, runtimes"
PROGRAM = "ascend-docker-runtime"
CONTAINERD_SETTING = lazy(
    r"""^\s*(default_runtime_name|BinaryName|runtime|runtime_type|imports)\s*=\s*(.*?)\s*(?:#.*)?$"""
)
_RUNTIME_TABLE = lazy(r"""\.runtimes\.["']?([\w-]+)""")
_V1_SHIM = "io.containerd.runtime.v1.linux"
_DEFAULT = lazy(r'"default-runtime"\s*:\s*"([^"]*)"')
_PATH = lazy(rf'"path"\s*:\s*"([^"]*{PROGRAM})"')
_INFO = lazy(r"^\s*(Default Runtime|Runtimes):\s*(\S.*)")


def _parse_docker(document: Document, node: Node) -> bool:
    engines = []
    listed = {found[1]: Value(found[2], quote) for found, quote in document.matches(_INFO)}
    if default := listed.get("Default Runtime"):  # `docker info`
        known = listed.get("Runtimes", default)
        ascend = Value("ascend", known.quote) if "ascend" in known.text.split() else None
        engines.append(Engine("docker", default.quote, ascend, default.text == "ascend"))
    for root in () if default else trees(document):
        chosen, runtimes = root["default-runtime"], root["runtimes"].fields
        if chosen or runtimes or not document.pasted:
            own = [name for name, each in runtimes.items() if name == "ascend" or PROGRAM in each["path"].text]
            ascend = value_of(runtimes[own[0]]["path"]) if own else None
            engines.append(Engine("docker", (chosen or root).quote, ascend, chosen.text in own))
    if not engines:  # lines that grep picked from daemon.json
        for found, quote in document.matches(_DEFAULT):
            paths = [Value(path[1], where) for path, where in document.matches(_PATH)]
            engines.append(Engine("docker", quote, next(iter(paths), None), found[1] == "ascend"))
    node.kubernetes.engines += engines
    return bool(engines)


def _parse_containerd(document: Document, node: Node) -> bool:
    settings: dict[tuple[str, str], Value] = {}  # by (runtime, key)
    runtime = ""
    for index, line in enumerate(document.lines):
        if line.lstrip().startswith("["):
            runtime = named[1] if (named := _RUNTIME_TABLE.search(line)) else ""
        elif setting := CONTAINERD_SETTING.match(line):
            settings[runtime, setting[1]] = Value(setting[2].strip("\"'"), document.quote(index))
    programs = {key: value for key, value in settings.items() if PROGRAM in value.text}
    chosen = next((value for (_, key), value in settings.items() if key == "default_runtime_name"), None)
    default = chosen.text if chosen else None if document.pasted else "runc"
    ascend = programs.get((default or "", "BinaryName")) or next(iter(programs.values()), None)
    engine = Engine("containerd", chosen.quote if chosen else (ascend.quote if ascend else document.quote(0)), ascend)
    kind, imports = settings.get((default or "", "runtime_type")), settings.get(("", "imports"))
    # Older installers set the program of the v1 shim, which only a runtime of that type uses.
    through_shim = ("", "runtime") in programs and (kind is None or kind.text == _V1_SHIM)
    if (default, "BinaryName") in programs or through_shim or (document.pasted and default == "ascend"):
        engine.is_default = True
    elif default and not (imports and imports.text != "[]"):  # an imported file may choose another
        engine.is_default = False
    node.kubernetes.engines.append(engine)
    return True


def _parse_programs(document: Document, node: Node) -> bool:
    missing = document.matches(re.compile(r"^(.+) is missing$"))
    node.kubernetes.missing_programs += [Value(found[1], quote) for found, quote in missing]
    return True


DOCKER = Parser(
    "docker-runtimes",
    _parse_docker,
    (DOCKER_KEY,),
    r'"(default-runtime|runtimes)"\s*:|^\s*Default Runtime:',
    translatable("Docker's daemon.json or docker info"),
    words=('"default-runtime"', "Default Runtime:"),
)
CONTAINERD = Parser(
    "containerd-runtimes",
    _parse_containerd,
    (CONTAINERD_KEY,),
    rf"^\s*(default_runtime_name\s*=|(BinaryName|runtime)\s*=.*{PROGRAM})",
    translatable("containerd's config.toml"),
    words=("default_runtime_name",),
)
PROGRAMS = Parser("ascend-runtime-programs", _parse_programs, (kubernetes.RUNTIME_PROGRAMS,))
