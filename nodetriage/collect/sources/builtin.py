"""The list of built-in sources. Those that few runs need are imported by their own child, and only if it needs them."""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

from nodetriage.capture.model import Status
from nodetriage.collect.reader import Reader, Source, SourceError
from nodetriage.collect.samples import SAMPLES
from nodetriage.collect.sources import (
    bmc,
    drives,
    gpu,
    health,
    host,
    imex,
    logs,
    mounts,
    network,
    pci,
    presence,
    processors,
    routing,
    services,
)


def _from(
    module: str, name: str, sign: Callable[[Reader], object] | None = None, without: str | None = None, **traits: Any
) -> Source:
    """Make a source from a module's `read`.

    If `sign` finds nothing, it is not imported, and `without` is the reason.
    """
    load = partial(import_module, f"{__package__}.{module}")

    def read(reader: Reader) -> None:
        if sign is None or sign(reader):
            load().read(reader)
        elif without:
            raise SourceError(without, Status.ABSENT)

    return Source(name, read, prepare=None if traits.get("on_demand") else load, **traits)


SOURCES = (
    gpu.GPU,
    _from("amd", "amd", presence.of_amd, presence.NO_INSTINCT, opens_devices=True, pace="medium"),
    _from("ascend", "npu", presence.has_any_ascend_part, presence.NO_NPU_SMI, opens_devices=True, pace="medium"),
    _from("hccn", "npu-ports", presence.npu_files, presence.NO_NPU_PORT, opens_devices=True),
    gpu.DRIVER,
    host.HOST,
    host.MODULES,
    pci.PCI,
    pci.LINKS,
    pci.UDEV,
    logs.KERNEL_LOG,
    logs.FABRIC_MANAGER_LOG,
    health.DISKS,
    health.MEMORY,
    health.WAITERS,
    bmc.BMC,
    drives.DRIVES,
    drives.RAID,
    mounts.MOUNTS,
    processors.CPUS,
    processors.CLOCK,
    SAMPLES,
    *network.SOURCES,
    services.FABRIC_MANAGER,
    services.GPU_SERVICES,
    services.PROCESSES,
    imex.IMEX,
    routing.ROUTING,
    _from("lldp", "lldp", on_demand=True),
    _from("labels", "labels", on_demand=True),
    _from("holders", "holders", on_demand=True),
    _from("schedulers", "schedulers", on_demand=True),
    _from("logins", "logins", on_demand=True),
    _from("job", "job"),
    _from("ranks", "ranks", on_demand=True),
    _from("kubernetes.api", "kubernetes", presence.has_npus, presence.NO_KUBERNETES),
    _from("kubernetes.engines", "container-engines", presence.has_npus),
)
