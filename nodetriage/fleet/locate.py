"""Asks Slurm or Kubernetes where a job runs."""

import json
import re
import subprocess
from collections.abc import Sequence

from msgspec import Struct

from nodetriage.base.errors import UsageError
from nodetriage.base.language import tr
from nodetriage.base.process import command_environment, find_command
from nodetriage.base.text import one_line
from nodetriage.collect.job_query import POD_DIGITS, JobQuery
from nodetriage.inputs import hosts

_ALIVE = ("RUNNING", "SUSPENDED", "STOPPED", "SIGNALING", "RESIZING")


class Located(Struct, frozen=True):
    hosts: list[str]
    query: JobQuery
    whole: bool = False  # the job has no other host
    ended: str | None = None
    outputs: Sequence[str] = ()
    owner: int | None = None  # the user who owns the output files


def _ask(argv: Sequence[str], seconds: float, hint: str = "") -> str:
    if (program := find_command(argv[0])) is None:
        raise UsageError(tr("{argv} is not installed here; name the job's hosts with -w", argv=argv[0]))
    try:
        done = subprocess.run(
            [program, *argv[1:]],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            env=command_environment(),
            timeout=seconds,
        )
    except subprocess.TimeoutExpired:
        raise UsageError(
            tr("{argv} gave no answer in {seconds:g} s; name the job's hosts with -w", argv=argv[0], seconds=seconds)
        ) from None
    except OSError as error:
        raise UsageError(tr("{argv} could not be started: {reason}", argv=argv[0], reason=error.strerror)) from error
    if done.returncode:
        said = one_line((done.stderr or done.stdout).decode(errors="replace"), 200).rstrip(".")
        raise UsageError(tr("{argv} failed: {said}.{hint}", argv=argv[0], said=said or "it said nothing", hint=hint))
    return done.stdout.decode(errors="replace")


def _field(record: str, name: str, alone: bool = False) -> str:
    """Read one field of scontrol's record. With `alone`, it has a line to itself and may hold spaces, like a path."""
    found = re.search(rf"^ +{name}=(.*)" if alone else rf"(?:^| ){name}=(\S*)", record, re.MULTILINE)
    return "" if found is None or found[1] == "(null)" else found[1]


def in_slurm(given: str, seconds: float) -> Located:
    if not (parts := re.fullmatch(r"(\d{1,10}(?:[_+]\d{1,10})?)(?:\.(\d{1,10}))?", given, re.ASCII)):
        raise UsageError(tr("{given} is not a Slurm job id, such as 4711, 4711_3 or 4711.0", given=given))
    hint = tr(" Slurm forgets a job some minutes after its end; `nodetriage check FILE` reads its output.")
    shown = _ask(["scontrol", "show", "job", parts[1]], seconds, hint)
    records = [each for each in re.split(r"\n\n+(?=JobId=)", shown) if each.startswith("JobId=")]
    if not records:
        raise UsageError(tr("Slurm does not know job {given}.{hint}", given=given, hint=hint))
    if len(records) > 1 and _field(records[0], "ArrayJobId"):
        raise UsageError(tr("job {given} is an array; name one of its tasks, such as {given}_0", given=given))
    first = records[0].partition("\n")[2]  # the first line ends in the job's name, which may be anything
    state = _field(first, "JobState")
    lists = [_field(each.partition("\n")[2], "NodeList") for each in records]
    names = [name for each in lists if each for name in hosts.expand(each, f"job {given}", groups=False)]
    if not names or state in ("PENDING", "CONFIGURING"):
        raise UsageError(tr("job {given} is {state}, and has no node yet", given=given, state=state))
    paths = dict.fromkeys(filter(None, (_field(first, name, alone=True) for name in ("StdOut", "StdErr"))))
    owner = re.search(r"\((\d+)\)$", _field(first, "UserId"))
    return Located(
        list(dict.fromkeys(names)),
        JobQuery(tuple(_field(each, "JobId") for each in records), parts[2]),
        whole=True,
        ended=None if state in _ALIVE else state,
        outputs=[path.replace("%N", _field(first, "BatchHost")) for path in paths if path != "/dev/null"],
        owner=int(owner[1]) if owner else None,
    )


def in_kubernetes(selector: str, namespace: str | None, seconds: float) -> Located:
    options = [f"--selector={selector}", *([f"--namespace={namespace}"] if namespace else [])]
    answer = _ask(["kubectl", "get", "pods", *options, "--output=json"], seconds)
    try:
        pods = [(pod["spec"].get("nodeName"), pod["metadata"]["uid"]) for pod in json.loads(answer)["items"]]
        placed = {uid[-POD_DIGITS:]: node for node, uid in pods if node and hosts.is_host(node)}
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise UsageError(tr("kubectl did not print a list of pods")) from error
    if not placed:
        raise UsageError(
            tr("no pod that matches {selector} has a node", selector=selector)
            if pods
            else tr("no pod matches {selector}", selector=selector)
        )
    # A selector may match only some pods of a job, so ranks that are not found prove nothing.
    return Located(list(dict.fromkeys(placed.values())), JobQuery(pods=tuple(placed)))
