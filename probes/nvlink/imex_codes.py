"""The finding codes for IMEX."""

from nodetriage.diagnose.finding import Code

_GUIDE = "NVIDIA's IMEX guide; NVIDIA/DCGM, DcgmHealthWatch.cpp"

NODE_DOWN = Code(
    name="imex-node-down",
    summary="A node of the IMEX domain is not ready",
    explanation="A job that includes that node cannot share GPU memory over NVLink, and fails when NCCL starts. Jobs "
    "on the other nodes go on.",
    advice="On that node, run `systemctl status nvidia-imex` and read /var/log/nvidia-imex.log. Keep jobs off it until "
    "`nvidia-imex-ctl -N` shows it as READY.",
    source=_GUIDE,
    severity="warning",
    owner="node-software",
)
MISMATCH = Code(
    name="imex-mismatch",
    summary="IMEX daemons refuse each other",
    explanation="They differ in their version, their list of nodes or their credentials. Every node can still read "
    "READY and the domain UP, but a job that spans such a pair fails.",
    advice="Give every node the same driver, the same nvidia-imex and the same nodes_config.cfg. Then restart "
    "nvidia-imex on those that you changed, while they run no job.",
    source="NVIDIA's IMEX guide; the legend of nvidia-imex-ctl",
    severity="critical",
    owner="node-software",
)
DISCONNECTED = Code(
    name="imex-disconnected",
    summary="IMEX daemons run, but are not connected to each other",
    explanation="They talk over the ordinary network, not over NVLink. A job that spans such a pair cannot share GPU "
    "memory. Just after a daemon starts, this is normal for some seconds.",
    advice="Check again. If it stays, check the route and the firewall between those nodes, in both directions. The "
    "port is SERVER_PORT in /etc/nvidia-imex/config.cfg, and 50000 by default.",
    source="NVIDIA's IMEX guide; NVIDIA/ai-cloud-validation issue 602",
    severity="warning",
    owner="network",
)
NOT_RUNNING = Code(
    name="imex-not-running",
    summary="The IMEX service has failed on a node of an NVLink rack",
    explanation="It is set up for several nodes. Without it, jobs on this node alone work, but those that span the "
    "rack fail when NCCL starts.",
    advice="Read `journalctl -u nvidia-imex` and /var/log/nvidia-imex.log, then start the service again.",
    source=_GUIDE,
    severity="warning",
    owner="node-software",
)
NO_CHANNEL = Code(
    name="imex-no-channel",
    summary="IMEX runs, but the node has no IMEX channel",
    explanation="A job needs a device in /dev/nvidia-caps-imex-channels to share GPU memory between nodes. Slurm and "
    "Kubernetes can make one for each job, but neither runs here.",
    advice="Load the nvidia module with NVreg_CreateImexChannel0=1, or create channel0 as NVIDIA's IMEX guide says.",
    source="NVIDIA's IMEX guide; NVIDIA/nccl, mnnvl.cc",
    severity="warning",
    owner="node-software",
)
