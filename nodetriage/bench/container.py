"""Is the container that a test is to run in ready, on every host?"""

import threading
from collections.abc import Iterator

from nodetriage.base.language import tr, translatable
from nodetriage.base.retold import retold
from nodetriage.bench.plan import Command, Container, Request, Stage
from nodetriage.bench.runner import run_stage
from nodetriage.capture.model import Observation, Status
from nodetriage.facts.load import Purpose

_TIMEOUT = 30
_NO_ENGINE, _NOT_RUNNING, _LACKS, _OWN_NETWORK, _NO_RDMA = range(71, 76)
_GUARD_NEEDS = ("timeout", "setsid", "grep", "cut", "env")
# This runs inside the container, so it works with any engine. A container on the host's network shares its namespace.
_ASK = f"""
engine=$1 name=$2 across=$3; shift 3
command -v "$engine" >/dev/null || exit {_NO_ENGINE}
inside() {{ "$engine" exec "$name" "$@"; }}
inside sh -c : || exit {_NOT_RUNNING}
for program; do inside sh -c 'command -v "$0"' "$program" >/dev/null || {{ echo "$program"; exit {_LACKS}; }}; done
[ -n "$across" ] || exit 0
[ "$(inside readlink /proc/self/ns/net)" = "$(readlink /proc/self/ns/net)" ] || exit {_OWN_NETWORK}
[ ! -d /dev/infiniband ] || inside sh -c '[ -d /dev/infiniband ]' || exit {_NO_RDMA}
"""
_PROBLEMS = {
    _NO_ENGINE: translatable("{host}: {engine} is not installed. Name another engine with --engine."),
    _NOT_RUNNING: translatable(
        "{host}: the container {name} cannot be entered ({said}). `nodetriage env --format docker` shows "
        "how to start one."
    ),
    _LACKS: translatable("{host}: the container {name} has no {said} on its PATH."),
    _OWN_NETWORK: translatable(
        "{host}: the container {name} has a network of its own, so other hosts cannot reach its ranks. "
        "Start it with --net=host."
    ),
    _NO_RDMA: translatable("{host}: the container {name} has no RDMA devices. Start it with --device=/dev/infiniband."),
}
_UNANSWERED = translatable("{host}: the container {name} could not be checked ({said}).")


def problems(
    request: Request, container: Container, here: tuple[str, ...], on_hosts: tuple[str, ...], stop: threading.Event
) -> Iterator[str]:
    """Yield the container's problems. It needs the programs `here` on this node, and `on_hosts` on the tested hosts."""

    def asking(host: str | None, programs: tuple[str, ...]) -> Command:
        across = "yes" * (len(request.hosts) > 1)
        argv = ("sh", "-c", _ASK, "sh", container.engine, container.name, across, *_GUARD_NEEDS, *programs)
        return Command(Purpose(host or "localhost", "command"), argv, _TIMEOUT, host)

    commands = [asking(None, here)] * bool(here) + [asking(host, on_hosts) for host in request.hosts]
    for seen in run_stage(Stage(tr("Checking the container"), commands), request.ssh_config, stop):
        # A host that refuses logins may still have a container that accepts them. The check for busy hosts reports it.
        if seen.status not in (Status.OK, Status.ABSENT):
            yield _problem(seen, container)


def _problem(seen: Observation, container: Container) -> str:
    said = seen.text.strip().rpartition("\n")[2] or retold(seen.reason or "")
    sentence = _PROBLEMS.get(seen.exit_code or 0, _UNANSWERED)
    return tr(sentence, host=seen.key, engine=container.engine, name=container.name, said=said)
