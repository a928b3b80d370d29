"""The parsers of this folder, in order."""

from nodetriage.parse.amd import detail, files, links, rocm_smi, tables, traffic

PARSERS = (
    detail.TEXT,
    detail.JSON,
    tables.OVERVIEW,
    tables.MONITOR,
    rocm_smi.ROCM_SMI,
    links.LINKS,
    traffic.XGMI_TRAFFIC,
    files.DRIVER_FILES,
    files.NUMA_BALANCING,
)
