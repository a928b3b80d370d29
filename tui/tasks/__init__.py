"""The tasks that the node's screen offers besides its report. A task's module is imported when it opens."""

from collections.abc import Callable
from importlib import import_module

from msgspec import Struct

from nodetriage.base.language import tr, translatable
from nodetriage.facts.vendors import accelerators
from nodetriage.knowledge.vnpu import can_split
from nodetriage.tui.tasks.desk import Desk
from nodetriage.tui.tasks.sheet import Sheet, Values

Need = Callable[[Desk], str | None]  # why the task cannot be done here


def _chips(desk: Desk) -> str | None:
    return None if desk.node.npus else tr("This needs Ascend chips, and none is known here.")


def _splittable(desk: Desk) -> str | None:
    fits = any(can_split(npu.name) for npu in desk.node.npus)
    return None if fits else tr("This needs Ascend chips that can be split into vNPUs, and none is known here.")


def _vnpus(desk: Desk) -> str | None:
    return None if any(table.vnpus for table in desk.node.partitions) else tr("No vNPU is known on this node.")


def _writable(desk: Desk) -> str | None:
    return tr("nodetriage was started with --read-only.") if desk.settings.read_only else None


def _loadable(desk: Desk) -> str | None:
    return (
        None if desk.live or desk.is_bundled else tr("A load test needs a live node, or a bundled one to rehearse on.")
    )


def _gpus(desk: Desk) -> str | None:
    is_ascend = desk.node.npus and len(desk.node.npus) == len(accelerators(desk.node))
    return tr("This needs GPUs, and this node has Ascend chips.") if is_ascend else None


def _rails(desk: Desk) -> str | None:
    return None if desk.node.rdma_ports else tr("This needs RDMA ports, and none is known here.")


class Task(Struct, frozen=True):
    title: str
    sheet: str  # MODULE.FUNCTION in this package
    key: str = ""
    needs: tuple[Need, ...] = ()
    given: Values = {}  # values for its form

    def obstacle(self, desk: Desk) -> str | None:
        return next(filter(None, (need(desk) for need in self.needs)), None)

    def sheet_for(self, desk: Desk) -> Sheet:
        module, _, function = self.sheet.partition(".")
        made: Sheet = getattr(import_module(f"{__package__}.{module}"), function)(desk)
        return made


def _load(title: str, test: str, *needs: Need) -> Task:
    return Task(title, "load.sheet", "", (_writable, _loadable, *needs), {"test": test})


TASKS = {
    "settings": Task(translatable("Show the recommended NCCL or HCCL settings"), "settings.sheet", "S"),
    "explain": Task(translatable("Explain a variable, a code, a template or an error"), "explain.sheet", "x"),
    "job": Task(translatable("Check a job, a container or a pod against this node"), "job.sheet", "J"),
    "vnpu-create": Task(translatable("Create a vNPU"), "vnpus.create", "+", (_writable, _splittable)),
    "vnpu-destroy": Task(translatable("Destroy a vNPU"), "vnpus.destroy", "-", (_writable, _vnpus)),
    "vnpu-pod": Task(translatable("Write the manifest of a pod for a vNPU"), "vnpus.pod", "P", (_splittable,)),
    "config-check": Task(translatable("Check and correct a cluster config"), "cluster_config.check", "C"),
    "config-write": Task(translatable("Write a cluster config for this node"), "cluster_config.write", "", (_chips,)),
    "hostfile": Task(translatable("Write a host file, sorted by switch"), "cluster.hostfile", "H"),
    "compare": Task(translatable("Compare the nodes of a cluster"), "cluster.compare"),
    "load": Task(translatable("Run a load test"), "load.sheet", "L", (_writable, _loadable)),
    "load-rdma": _load(translatable("Test RDMA bandwidth and latency"), "rdma", _rails),
    "load-nccl": _load(translatable("Test NCCL bus bandwidth"), "nccl", _gpus),
    "load-hccl": _load(translatable("Test HCCL bus bandwidth"), "hccl", _chips),
    "load-train": _load(translatable("Test a short training run"), "train"),
    "load-dcgm": _load(translatable("Run DCGM's diagnostics"), "dcgm", _gpus),
}
