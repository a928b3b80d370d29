"""The built-in parsers, best source first: a later one only fills in what is still unknown."""

from nodetriage.parse.amd import builtin as amd
from nodetriage.parse.ascend import builtin as ascend
from nodetriage.parse.ascend.cluster_config import builtin as cluster_config
from nodetriage.parse.ascend.vnpu import builtin as vnpu
from nodetriage.parse.host import (
    basics,
    bmc,
    counters,
    drives,
    drives_json,
    health,
    lsmod,
    mounts,
    occupancy,
    parts,
    processors,
    raid,
    systemd,
)
from nodetriage.parse.job import builtin as job
from nodetriage.parse.logs import events, warnings
from nodetriage.parse.network import builtin as network
from nodetriage.parse.nvidia import (
    driver,
    imex,
    nvml,
    smi_detail,
    smi_errors,
    smi_link_errors,
    smi_list,
    smi_query,
    smi_table,
    smi_topo,
    smi_xml,
)
from nodetriage.parse.pci import lspci, lspci_tree, sysfs
from nodetriage.parse.ranks import builtin as ranks
from nodetriage.parse.runs import builtin as runs
from nodetriage.parse.speed import builtin as speed

PARSERS = (
    # These claim lines that the catalogue must then skip, so they come before any parser that uses the catalogue.
    *bmc.PARSERS,
    *parts.PARSERS,
    drives.TEXT,
    drives_json.JSON,
    drives.LIST,
    *raid.PARSERS,
    *mounts.PARSERS,
    *processors.PARSERS,
    driver.VERSION,
    nvml.NVML,
    smi_xml.XML,
    smi_detail.DETAIL,
    smi_query.QUERY,
    smi_list.NVLINK_STATUS,
    smi_list.LIST,
    smi_table.TABLE,
    smi_link_errors.LINK_ERRORS,
    smi_topo.P2P,
    smi_topo.TOPOLOGY,
    driver.GPU_INFORMATION,
    smi_errors.ERRORS,
    driver.DEVICE_FILES,
    driver.SWITCHES,
    imex.STATUS,
    imex.JSON,
    imex.SETUP,
    sysfs.PCI,
    sysfs.LINKS,
    sysfs.UDEV,
    lspci.LSPCI,
    lspci_tree.TREE,
    *network.PARSERS,
    lsmod.LSMOD,
    basics.HOST,
    health.PLATFORM,
    health.COMMAND_LINE,
    health.DISKS,
    health.DF,
    health.EDAC,
    health.WAITERS,
    drives.SYSFS,
    counters.SAMPLES,
    *events.PARSERS,
    systemd.SHOW,
    systemd.STATUS,
    systemd.FABRIC_MANAGER_VERSION,
    occupancy.HOLDERS,
    occupancy.SLURM,
    occupancy.KUBERNETES,
    occupancy.CORDON,
    occupancy.LOGINS,
    *amd.PARSERS,
    *ascend.PARSERS,
    *vnpu.PARSERS,
    *cluster_config.PARSERS,
    *runs.PARSERS,
    *ranks.PARSERS,
    *speed.PARSERS,
    *job.PARSERS,
    warnings.WARNINGS,  # last, since it takes only what no other parser knows
)
