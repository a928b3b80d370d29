"""The parsers of this folder, in order."""

from nodetriage.parse.ascend.cluster_config import atc, files

PARSERS = (files.FILE, atc.ATC)
