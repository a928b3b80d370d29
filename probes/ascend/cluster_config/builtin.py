"""The probes of this folder, in order."""

from nodetriage.probes.ascend.cluster_config import files

PROBES = (files.PROBE,)
