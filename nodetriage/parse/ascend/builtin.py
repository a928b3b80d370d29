"""The parsers of this folder, in order."""

from nodetriage.parse.ascend import details, files, hccn, hccs, ids, info, topology, usage

PARSERS = (
    info.INFO,
    info.ERRORS,
    ids.MAPPING,
    ids.LIST,
    ids.DEVICE_FILES,
    details.HEALTH,
    details.ECC,
    details.BOARD,
    usage.USAGE,
    topology.TOPOLOGY,
    hccs.HCCS,
    files.VERSIONS,
    files.HCCN_CONF,
    hccn.HCCN_TOOL,
)
