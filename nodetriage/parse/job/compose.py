"""Compose files. Each service is read as the `docker run` options that it stands for. Source: compose-spec."""

import re
import shlex

from nodetriage.facts.job import ALL_GPUS, Container, Job
from nodetriage.parse.job.arguments import Argument, set_variable
from nodetriage.parse.job.choices import UNKNOWN
from nodetriage.parse.job.docker_run import apply_option, forget_defaults, new_container
from nodetriage.parse.job.quoting import expand
from nodetriage.parse.job.script import jobs_of_command
from nodetriage.parse.structured import Tree

_OPTIONS = {
    "privileged": "--privileged",
    "network_mode": "--network",
    "shm_size": "--shm-size",
    "ipc": "--ipc",
    "runtime": "--runtime",
    "gpus": "--gpus",
    "cap_add": "--cap-add",
    "devices": "--device",
    "device_cgroup_rules": "--device-cgroup-rule",
    "volumes": "--volume",
    "tmpfs": "--tmpfs",
}


def is_compose(root: Tree) -> bool:
    services = root["services"].fields.values()
    return any(service[key] for service in services for key in ("image", "build", "extends", "environment"))


def jobs(root: Tree, is_whole: bool) -> list[Job]:
    found = [job for name, service in root["services"].fields.items() for job in _service(name, service, is_whole)]
    # A database or a proxy beside the job has neither GPUs nor its settings.
    return [job for job in found if job.variables or (job.container and job.container.gpus)]


def _filled_in(text: str) -> str:
    """Expand $NAME as Compose does, from its caller's environment, leaving $$NAME to the container."""
    return "$".join(expand(re.sub(r"[\\`]|\$\(", r"\\\g<0>", part), {}, quoted=True) for part in text.split("$$"))


def _service(name: str, service: Tree, is_whole: bool) -> list[Job]:
    job, container = new_container(f"service {name}", (service["image"] or service).quote)
    container.image = service["image"].text
    for key, option in _OPTIONS.items():
        for item in [service[key]] if service[key].text else service[key]:
            text = item.text.lower() if key == "privileged" else item.text or item["source"].text
            if key == "volumes" and item.fields:
                text = f"target={item['target'].text}{',ro' * item['read_only'].is_true}"
            apply_option(job, container, option, _filled_in(text), item.quote)
    for limit, amount in service["ulimits"].fields.items():
        apply_option(job, container, "--ulimit", f"{limit}={_filled_in((amount['soft'] or amount).text)}", amount.quote)
    for request in [*service["deploy"]["resources"]["reservations"]["devices"], *service["gpus"]]:
        _reserve(request, container)
    if service["networks"] and container.host_network is False:  # one of them may be a macvlan
        container.host_network = None
    given = [(key, UNKNOWN if not item else item.text, item) for key, item in service["environment"].fields.items()]
    for item in service["environment"]:
        key, equals, text = item.text.partition("=")
        given.append((key, text if equals else UNKNOWN, item))
    for key, text, item in given:
        set_variable(job, key, _filled_in(text), item.quote)
    if not is_whole or service["extends"] or not (service["image"] or service["build"]):
        forget_defaults(job)  # another file has the rest
    command = [*_words(service["entrypoint"]), *_words(service["command"])]
    container.command = command[0].text if command else ""
    return jobs_of_command(service.document, job, command)


def _reserve(request: Tree, container: Container) -> None:
    count, ids = request["count"].text or "all", ",".join(request["device_ids"].texts)
    if ids:
        container.gpus = None if "$" in ids else ALL_GPUS if ids.endswith("all") else len(ids.split(","))
    else:
        container.gpus = int(count) if re.fullmatch("[0-9]{1,4}", count) else ALL_GPUS if count == "all" else None
    container.gpu_runtime = True


def _words(command: Tree) -> list[Argument]:
    try:
        split = [Argument(word, command.quote) for word in shlex.split(_filled_in(command.text))]
    except ValueError:
        return []
    return split or [Argument(_filled_in(word.text), word.quote) for word in command]
