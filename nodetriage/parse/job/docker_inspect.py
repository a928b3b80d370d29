"""`docker inspect` of a container or an image."""

from nodetriage.facts.document import Document
from nodetriage.facts.job import ALL_GPUS, Container, Job
from nodetriage.facts.node import Node
from nodetriage.parse.job.arguments import set_variable
from nodetriage.parse.job.docker_run import apply_option, new_container
from nodetriage.parse.parser import Parser
from nodetriage.parse.structured import Tree, trees


def _parse(document: Document, node: Node) -> bool:
    found = False
    for tree in (tree for root in trees(document) for tree in (root, *root) if tree["Config"] or tree["HostConfig"]):
        name = tree["Name"].text.lstrip("/") or document.source
        job = Job(name, "file", tree.quote)
        if tree["HostConfig"]:
            job, container = new_container(name, tree["HostConfig"]["ShmSize"].quote)
            container.image, container.command = tree["Config"]["Image"].text, tree["Path"].text
            _host_config(tree["HostConfig"], job, container)
        for entry in tree["Config"]["Env"]:
            variable, _, value = entry.text.partition("=")
            set_variable(job, variable, value, entry.quote)
        node.jobs.append(job)
        found = True
    return found


def _host_config(config: Tree, job: Job, container: Container) -> None:
    """Read each HostConfig setting as the `docker run` option that sets it."""
    container.quote = config["NetworkMode"].quote
    single = {
        "Privileged": "--privileged",
        "NetworkMode": "--network",
        "ShmSize": "--shm-size",
        "IpcMode": "--ipc",
        "Runtime": "--runtime",
    }
    lists = {"CapAdd": "--cap-add", "Binds": "--volume", "DeviceCgroupRules": "--device-cgroup-rule"}
    given = [(option, config[key].text, config[key]) for key, option in single.items() if config[key]]
    given += [(option, item.text, item) for key, option in lists.items() for item in config[key]]
    given += [("--device", item["PathOnHost"].text, item) for item in config["Devices"]]
    given += [("--ulimit", f"{item['Name'].text}={item['Soft'].text}", item["Soft"]) for item in config["Ulimits"]]
    given += [
        ("--mount", f"target={item['Target'].text}{',ro' * item['ReadOnly'].is_true}", item)
        for item in config["Mounts"]
    ]
    for option, text, tree in given:
        apply_option(job, container, option, text, tree.quote)
    for request in config["DeviceRequests"]:
        ids, number = request["DeviceIDs"].texts, request["Count"].text
        every = number == "-1" or any(each.endswith("all") for each in ids)
        container.gpus = ALL_GPUS if every else len(ids) or (int(number) if number.isdecimal() else None)
        container.gpu_runtime = True


INSPECT = Parser(
    "docker-inspect", _parse, marker=r'"HostConfig"\s*:|"Env"\s*:\s*\[', title="docker inspect", words=('"HostConfig"',)
)
