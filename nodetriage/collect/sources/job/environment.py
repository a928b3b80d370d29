"""A job's variables and NCCL's settings files. Only values on the allowlist leave this process."""

import json
import os

from nodetriage.base.text import printable
from nodetriage.collect.reader import Reader
from nodetriage.collect.sources.job.process import Subject
from nodetriage.facts.job import LIVE_CONF
from nodetriage.knowledge.variables import WITHHELD, concerns_job, is_allowed
from nodetriage.parse.job.live import ENVIRONMENT, PROCESS
from nodetriage.parse.job.nccl_conf import SETTING


def read(reader: Reader, subject: Subject) -> dict[str, str]:
    """Record the job's settings, and return the variables in effect, which decide what else to read."""
    with reader.step(f"reading {subject.folder}/environ"):
        entries = (entry.partition("=") for entry in subject.proc("environ").split("\0"))
        variables = dict(os.environ) if subject.is_shell else {name: value for name, _, value in entries if name}
    # A program that sets its title, as Ray and vLLM do, overwrites the start of its environment.
    whole = subject.is_shell or (
        "PATH" in variables and all(name.isprintable() and " " not in name for name in variables)
    )
    reader.append(PROCESS, [f"environment: {'whole' if whole else 'partly overwritten'}"])
    reader.append(
        ENVIRONMENT, (f"{name}={_kept(name, variables[name])}" for name in sorted(variables) if concerns_job(name))
    )
    own = variables.get("NCCL_CONF_FILE") or (variables.get("HOME") and f"{variables['HOME']}/.nccl.conf")
    for path in filter(None, (own, "/etc/nccl.conf")):
        with reader.step(f"reading {path}"):
            lines = subject.lines(path if subject.on_the_node or path == own else str(reader.path(path)))
        if lines is not None:
            settings = [SETTING.fullmatch(line) for line in lines]
            # Other lines are blanked, not dropped, so that line numbers stay true.
            kept = [
                line[0][: line.start("value")] + _kept(line["name"], line["value"])
                if line and concerns_job(line["name"])
                else ""
                for line in settings
            ]
            reader.append(LIVE_CONF + printable(path), kept)
            variables = {line["name"]: line["value"] for line in reversed(settings) if line} | variables
    return variables


def _kept(name: str, value: str) -> str:
    if not is_allowed(name):
        return WITHHELD
    return " ".join((_cluster_only(value) if name == "TF_CONFIG" else value).splitlines())


def _cluster_only(text: str) -> str:
    """Keep only TF_CONFIG's description of the cluster, since some platforms add the job's arguments to it."""
    try:
        config = json.loads(text or "{}")
    except (ValueError, RecursionError):
        return "(not JSON)"
    if not isinstance(config, dict):
        return "(not a JSON object)"
    return json.dumps({key: config[key] for key in ("cluster", "task") if key in config})
