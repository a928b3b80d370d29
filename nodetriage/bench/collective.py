"""What `bench nccl` and `bench hccl` share: one run over all hosts, or rounds of pairs."""

from collections.abc import Callable, Iterator

from msgspec import Struct

from nodetriage.base.errors import UsageError
from nodetriage.base.language import ENGLISH, speaking, tr
from nodetriage.base.text import count, series
from nodetriage.bench.plan import Command, Plan, Request, Stage
from nodetriage.facts.bisection import most_rounds, next_pairs, standing
from nodetriage.facts.load import Load, Purpose, Record, key_of
from nodetriage.facts.node import Node
from nodetriage.generate import hccl_env, nccl_env

_FEWEST_TO_BISECT = 3
_PATHS = ("LD_LIBRARY_PATH", "ASCEND_HOME_PATH")


class Suite(Struct, frozen=True):
    library: str
    tool: str
    device: str  # what a rank runs on, in a word
    per_host: int
    programs: tuple[str, ...]  # needed on this node
    command: Callable[[Purpose], Command]
    programs_on_hosts: tuple[str, ...] = ()


def settings(node: Node, request: Request) -> list[str]:
    """Return the settings of `nodetriage env`, overridden by the operator's.

    NCCL_DEBUG is set to reveal the transport.
    """
    is_hccl = "hccl" in (request.test, request.backend) or (request.test == "train" and hccl_env.uses_hccl(node))
    advice, forced = (hccl_env.advise(node), {}) if is_hccl else (nccl_env.advise(node), {"NCCL_DEBUG": "INFO"})
    advised = {setting.name: setting.value for setting in advice.settings}
    # The host's folders mean nothing in a container, and would hide its own libraries.
    own = {name: value for name, value in request.environment.items() if not (request.container and name in _PATHS)}
    return [f"{name}={value}" for name, value in (advised | own | forced).items()]


def sizes(request: Request) -> list[str]:
    return ["-b", request.largest if request.bisect else "1M", "-e", request.largest, "-f", "2"]


def plan(node: Node, request: Request, suite: Suite) -> Plan:
    hosts, test = request.hosts, request.test
    if request.bisect and len(hosts) < _FEWEST_TO_BISECT:
        raise UsageError(tr("--bisect needs three hosts or more: with only two, either could be the bad one"))
    record = Record(test, hosts=hosts, ranks=suite.per_host * max(1, len(hosts)))

    def once(_so_far: Callable[[], Load]) -> Iterator[Stage]:
        purpose = Purpose(key_of(test, suite.tool), "collective", hosts)
        devices = count(record.ranks, "GPU") if suite.device == "GPU" else count(record.ranks, "chip")
        yield Stage(tr("{tool} on {devices}", tool=suite.tool, devices=devices), [suite.command(purpose)])

    def rounds(so_far: Callable[[], Load]) -> Iterator[Stage]:
        for number in range(1, most_rounds(hosts) + 1):
            known = standing(so_far(), node.profile)
            if (number > 1 and not known.tried) or not (pairs := next_pairs(known)):
                return
            with speaking(ENGLISH):  # the keys are stored
                purposes = [Purpose(key_of(test, f"round {number}, {series(pair)}"), "pair", pair) for pair in pairs]
            yield Stage(
                tr("Round {number}: {pairs}", number=number, pairs=count(len(pairs), "pair")),
                list(map(suite.command, purposes)),
            )

    later = tr(
        "Later rounds pair each suspect with a node that passed. There are at most {most_rounds}",
        most_rounds=most_rounds(hosts),
    )
    title = tr("{library} on {hosts}", library=suite.library, hosts=series(hosts, 4) or tr("this node"))
    notes = [later] * request.bisect
    if request.container and len(hosts) > 1:
        notes.append(
            tr("mpirun starts in this node's container, and must be able to log in to those of the other hosts")
        )
    return Plan(title, record, rounds if request.bisect else once, suite.programs, notes, suite.programs_on_hosts)
