"""`nodetriage env`'s settings as a shell script, nccl.conf, `docker run` or a pod."""

import json
import shlex
import textwrap
from collections.abc import Callable, Iterator

from nodetriage.base.cells import has_chinese, wrap_chinese
from nodetriage.base.language import tr
from nodetriage.base.text import one_line
from nodetriage.generate.nccl_env import Advice
from nodetriage.render.text import WIDTH


def _comment(text: str, width: int, indent: int = 0) -> list[str]:
    head = " " * indent + "# "
    if has_chinese(text := one_line(text, 1000)):
        return list(wrap_chinese(text, width, head, head))
    return textwrap.wrap(text, width, initial_indent=head, subsequent_indent=head, break_on_hyphens=False)


def _shell(advice: Advice, width: int) -> Iterator[str]:
    for setting in advice.settings:
        yield from _comment(setting.reason, width)
        yield f"export {setting.name}={shlex.quote(one_line(setting.value, 4096))}"


def _conf(advice: Advice, width: int) -> Iterator[str]:
    for setting in advice.settings:
        yield from _comment(setting.reason, width)
        yield f"{setting.name}={one_line(setting.value, 4096)}"


def _docker(advice: Advice, width: int) -> Iterator[str]:
    flags = [
        (advice.vendor.docker_flags, tr("The {kind}s, and what their driver needs.", kind=advice.vendor.kind)),
        ("--ipc=host", tr("The default 64 MB of /dev/shm is too small.")),
        (
            "--net=host",
            tr("Other nodes must reach the job.")
            if advice.efa or advice.vendor.kind == "NPU"
            else tr("Other nodes must reach the job, and RoCE needs the rails' interfaces."),
        ),
    ]
    flags += [
        ("--device=/dev/infiniband", tr("The RDMA devices, without --privileged.")),
        ("--ulimit memlock=-1", tr("RDMA buffers are pinned.")),
    ] * advice.rdma
    flags += [
        (f"-e {shlex.quote(one_line(f'{each.name}={each.value}', 4096))}", each.reason) for each in advice.settings
    ]
    # A comment cannot stand between continued lines.
    for flag, reason in flags:
        yield from _comment(f"{flag.removeprefix('-e ').partition('=')[0].strip(chr(39))}: {reason}", width)
    yield "docker run \\"
    yield from (f"  {line} \\" for flag, _ in flags for line in flag.split("\n"))
    yield "  IMAGE"


def _kubernetes(advice: Advice, width: int) -> Iterator[str]:
    yield from ("apiVersion: v1", "kind: Pod", "metadata:", "  name: job", "spec:")
    if advice.rdma or advice.vendor.kind == "NPU":
        why = tr("the settings name the host's interfaces")
        why = (
            why
            if advice.efa or not advice.rdma
            else tr("RoCE needs the rails' interfaces, and the settings name the host's")
        )
        yield f"  hostNetwork: true # {why}"
        yield "  dnsPolicy: ClusterFirstWithHostNet"
    yield from ("  containers:", "    - name: job", "      image: IMAGE", "      resources:", "        limits:")
    yield f"          {advice.vendor.kubernetes_resource}: {advice.gpus or 1}"
    if advice.rdma:
        generic = "rdma/hca: 1 # " + tr("use the name that your RDMA device plugin advertises")
        yield f"          vpc.amazonaws.com/efa: {advice.efa}" if advice.efa else f"          {generic}"
        yield from (
            "      securityContext:",
            "        capabilities:",
            "          add: [IPC_LOCK] # " + tr("RDMA buffers are pinned"),
        )
    yield from ["      env:"] * bool(advice.settings)
    for setting in advice.settings:
        yield from _comment(setting.reason, width, 8)
        yield f"        - name: {setting.name}"
        yield f"          value: {json.dumps(setting.value.replace('$(', '$$('))}"
    yield from (
        "      volumeMounts:",
        "        - { name: shm, mountPath: /dev/shm } # " + tr("the default 64 MB is too small"),
    )
    yield from ("  volumes:", "    - { name: shm, emptyDir: { medium: Memory } }")


FORMATS: dict[str, Callable[[Advice, int], Iterator[str]]] = {
    "shell": _shell,
    "nccl.conf": _conf,
    "docker": _docker,
    "kubernetes": _kubernetes,
}


def render_settings(advice: Advice, form: str, width: int = WIDTH) -> str:
    notes = [line for note in advice.notes for line in _comment(note, width)]
    return "".join(f"{line}\n" for line in (*notes, *FORMATS[form](advice, width)))
