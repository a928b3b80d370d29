"""The built-in probes. Findings of equal importance are reported in this order."""

from nodetriage.probes import load, ranks, speed
from nodetriage.probes.amd import builtin as amd
from nodetriage.probes.ascend import builtin as ascend
from nodetriage.probes.ascend.cluster_config import builtin as cluster_config
from nodetriage.probes.ascend.vnpu import builtin as vnpu
from nodetriage.probes.gpu import (
    driver,
    heat,
    inventory,
    memory,
    p2p,
    persistence,
    recovery,
    siblings,
    startup,
    stuck,
    xid,
)
from nodetriage.probes.host import bmc, clock, compare, cpu, crash, disks, drives, expectations, log, mounts, pace, raid
from nodetriage.probes.host import memory as host_memory
from nodetriage.probes.job import builtin as job
from nodetriage.probes.nvlink import errors, fabric, fabric_manager, imex, links, pairs, sxid
from nodetriage.probes.pcie import acs, iommu, topology
from nodetriage.probes.pcie import errors as pcie_errors
from nodetriage.probes.pcie import links as pcie_links
from nodetriage.probes.rdma import builtin as rdma
from nodetriage.probes.runs import builtin as runs
from nodetriage.probes.runs.errors import CUDA

PROBES = (
    driver.PROBE,
    inventory.PROBE,
    xid.PROBE,
    startup.PROBE,
    stuck.PROBE,
    memory.PROBE,
    recovery.PROBE,
    heat.PROBE,
    p2p.PROBE,
    links.PROBE,
    pairs.PROBE,
    errors.PROBE,
    sxid.PROBE,
    fabric_manager.PROBE,
    fabric.PROBE,
    imex.PROBE,
    CUDA,
    pcie_links.PROBE,
    pcie_errors.PROBE,
    acs.PROBE,
    iommu.PROBE,
    *rdma.PROBES,
    *job.PROBES,
    ranks.PROBE,
    *runs.PROBES,
    speed.PROBE,
    load.PROBE,
    *amd.PROBES,
    *ascend.PROBES,
    *vnpu.PROBES,
    *cluster_config.PROBES,
    host_memory.PROBE,
    bmc.PROBE,
    crash.PROBE,
    drives.PROBE,
    raid.PROBE,
    mounts.PROBE,
    disks.PROBE,
    cpu.PROBE,
    clock.PROBE,
    log.PROBE,
    compare.PROBE,
    pace.PROBE,
    expectations.PROBE,
    siblings.PROBE,
    topology.PROBE,
    persistence.PROBE,
)
