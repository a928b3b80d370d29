"""The parsers of this folder, in order."""

from nodetriage.parse.job import docker_inspect, hostfile, limits, live, nccl_conf, pod, recipe, script

PARSERS = (
    live.LIVE,
    docker_inspect.INSPECT,
    pod.POD,
    recipe.RECIPE,
    script.SCRIPT,
    nccl_conf.CONF,
    limits.LIMITS,
    limits.SHM,
    hostfile.HOSTFILE,
)
