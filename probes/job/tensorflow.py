"""Does TF_CONFIG describe a cluster that holds this task?"""

import json
import re
from collections.abc import Iterator
from typing import Any

from nodetriage.base.language import tr, tr_n
from nodetriage.diagnose.finding import Code
from nodetriage.diagnose.probe import Result, Skipped
from nodetriage.facts.job import Job
from nodetriage.facts.node import Node
from nodetriage.probes.job.scope import job_probe

INVALID = Code(
    name="tf-config-invalid",
    summary="TF_CONFIG is malformed, or does not hold this task",
    explanation="It is JSON: `cluster` lists HOST:PORT for each role, and `task` names one of these roles and an "
    "index into that role's list, from 0. TensorFlow stops, or waits for a task that never comes.",
    advice="Correct it, or leave it as the platform sets it.",
    source="kubeflow/training-operator, tensorflow.go",
    severity="critical",
    owner="job-config",
)


def check(job: Job, node: Node) -> Iterator[Result]:
    if not (variable := job.known("TF_CONFIG")):
        yield Skipped(tr("TF_CONFIG is not set"))
        return
    try:
        problem = _problem(json.loads(variable.value or ""))
    except (ValueError, RecursionError):
        problem = tr("is not valid JSON")
    if problem:
        yield INVALID.finding("TF_CONFIG", f"TF_CONFIG {problem}", [variable.quote])


def _problem(config: Any) -> str | None:
    if not isinstance(config, dict):
        return tr("is not a JSON object")
    cluster, task = config.get("cluster", {}), config.get("task", {})
    if not (isinstance(cluster, dict) and isinstance(task, dict)):
        return tr("has a `cluster` or `task` that is not an object")
    # With dynamic workers, a role's hosts are a map from index to host.
    roles = {role: dict(enumerate(hosts)) if isinstance(hosts, list) else hosts for role, hosts in cluster.items()}
    for role, hosts in roles.items():
        if not isinstance(hosts, dict):
            return tr("has no list of hosts for `{role}`", role=role)
    addresses = [str(host) for hosts in roles.values() for host in hosts.values()]
    for address in addresses:
        port = re.fullmatch(r"\S+:([0-9]{1,5})", address)
        if not port or int(port[1]) >= 2**16:
            return tr("lists `{address}`, which is not HOST:PORT", address=address)
    if len(set(addresses)) < len(addresses):
        return tr(
            "lists {address} twice", address=next((each for at, each in enumerate(addresses) if each in addresses[:at]))
        )
    if len(roles.get("chief", ())) > 1:
        return tr("lists more than one chief")
    return _task_problem(task, roles) if roles else None


def _task_problem(task: dict[str, Any], roles: dict[str, dict[Any, Any]]) -> str | None:
    role, index = str(task.get("type")), str(task.get("index", 0))
    if not task:
        return tr("has a cluster but no task")
    if role not in roles:
        return None if role == "evaluator" else tr("has the task type `{role}`, which its cluster lacks", role=role)
    if index not in map(str, roles[role]):
        return tr_n(
            "has the task index {index}, but {number} {role}, numbered from 0",
            "has the task index {index}, but {number} {role}s, numbered from 0",
            len(roles[role]),
            index=index,
            role=role,
        )
    return None


PROBE = job_probe("tensorflow", "TF_CONFIG", check, (INVALID,))
