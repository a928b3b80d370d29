"""The five runbooks and their steps."""

from msgspec import Struct

from nodetriage.base.language import translatable
from nodetriage.tui.tasks.sheet import Values


class Step(Struct, frozen=True):
    """One step of a runbook: either a check that every reading makes, or a task."""

    title: str
    why: str
    by_hand: str  # the command that does the same
    probes: tuple[str, ...] = ()  # probe ids, or their prefixes
    view: str = "Checks"
    of_job: bool = False  # it is judged on the job that was last checked
    task: str = ""
    given: Values = {}


class Runbook(Struct, frozen=True):
    name: str
    title: str
    demo: str  # a bundled node on which every step can be done
    steps: tuple[Step, ...]


def _explain(title: str, why: str, term: str) -> Step:
    return Step(title, why, f"nodetriage explain {term}", task="explain", given={"term": term})


def _of_job(title: str, why: str, *probes: str) -> Step:
    return Step(title, why, "nodetriage check JOB.sh NODE.zip", tuple(f"job.{each}" for each in probes), "Job", True)


_JOB = Step(
    translatable("Check a job against this node"),
    translatable("A setting that names a missing device or GID stops a job at its start."),
    "nodetriage check JOB.sh NODE.zip",
    task="job",
)
_SETTINGS = Step(
    translatable("Write the settings that fit"),
    translatable("They are worked out from this node's rails, GIDs and interfaces."),
    "nodetriage env",
    task="settings",
)
_NCCL = Step(
    translatable("Test NCCL bus bandwidth"),
    translatable("An all-reduce uses every NVLink and, across hosts, every rail. It can run in a container."),
    "nodetriage bench nccl -f hostfile.txt --container NAME",
    task="load-nccl",
)
_TRAIN = Step(
    translatable("Test a short training run"),
    translatable("It shows that the ranks connect and get correct sums. It can run your own command."),
    "nodetriage bench train",
    task="load-train",
)
_ADDRESSES = Step(
    translatable("Check the addresses and GIDs"),
    translatable("RoCE needs an address on each bond, and the same GID index on all."),
    "show_gids",
    ("rdma.addresses", "rdma.gids"),
    "RDMA",
)

RUNBOOKS = (
    Runbook(
        translatable("GPU node"),
        translatable("Accept a GPU node with RDMA, such as an H800"),
        "h800-p2p-ns",
        (
            Step(
                translatable("Check the driver and the kernel"),
                translatable(
                    "The driver must see every GPU, and the kernel must not drop packets that come in by another rail."
                ),
                "nvidia-smi",
                ("gpu.driver", "gpu.inventory", "rdma.sysctl", "rdma.arp-broadcast"),
                "GPUs",
            ),
            Step(
                translatable("Check the RDMA cards"),
                translatable("Every port must be up, with all members of its bond."),
                "ibdev2netdev",
                ("rdma.cards", "rdma.ports", "rdma.bonds"),
                "RDMA",
            ),
            Step(
                translatable("Check NVLink"),
                translatable("Every link must be active. With NVSwitches, that takes a running fabric manager."),
                "nvidia-smi nvlink -s",
                ("nvlink.",),
                "NVLink",
            ),
            Step(
                translatable("Check peer access"),
                translatable("Every GPU must be able to read the memory of every other."),
                "nvidia-smi topo -p2p r",
                ("gpu.p2p",),
                "P2P",
            ),
            Step(
                translatable("Check GPUDirect RDMA"),
                translatable("Without it, traffic between nodes goes through host memory."),
                "lsmod | grep nvidia_peermem",
                ("rdma.gpudirect",),
                "Map",
            ),
            _ADDRESSES,
            Step(
                translatable("Test RDMA bandwidth and latency"),
                translatable("Each rail should come near its line rate. Cards under one PCIe switch take turns."),
                "nodetriage bench rdma --peer HOST",
                task="load-rdma",
            ),
            Step(
                translatable("Write the sorted host file"),
                translatable("Hosts on one switch should be neighbours in a ring. The next tests use this file."),
                "nodetriage fleet hostfile -w 'node[01-64]' -o hostfile.txt",
                task="hostfile",
            ),
            _NCCL,
            _TRAIN,
            _SETTINGS,
            Step(
                translatable("Check your own container"),
                translatable(
                    "It needs the RDMA devices and libraries, the host's network, and enough locked and shared memory."
                ),
                "nodetriage check --pid PID",
                task="job",
            ),
            Step(
                translatable("Compare the nodes of the cluster"),
                translatable("One node with another driver or firmware can slow or stop a whole job."),
                "nodetriage fleet check -w 'node[01-64]'",
                task="compare",
            ),
        ),
    ),
    Runbook(
        "NCCL",
        translatable("Set NCCL's variables"),
        "h800-healthy",
        (
            _explain(
                translatable("Look up a variable"),
                translatable(
                    "Many variables mean something else than their name suggests, or changed between releases."
                ),
                "NCCL_IB_HCA",
            ),
            _ADDRESSES,
            _JOB,
            _of_job(
                translatable("Check its devices, GID and interface"),
                translatable("NCCL_IB_HCA, NCCL_IB_GID_INDEX and NCCL_SOCKET_IFNAME must name what this node has."),
                "devices",
                "gid",
                "interface",
            ),
            _of_job(
                translatable("Check its other values"),
                translatable(
                    "NCCL ignores a misspelt name, and a setting left over from debugging can turn off the fast path."
                ),
                "values",
                "names",
                "leftovers",
                "traffic",
                "gpudirect",
            ),
            _SETTINGS,
            _NCCL,
        ),
    ),
    Runbook(
        translatable("Container"),
        translatable("Check the environment of a training container"),
        "h800-healthy",
        (
            _JOB,
            _of_job(
                translatable("Check its GPUs and CUDA"),
                translatable("The container must see its GPUs, and the driver must be new enough for its CUDA."),
                "visible",
                "requirement",
                "cuda",
                "libraries",
                "container",
                "limits",
            ),
            _of_job(
                translatable("Check its paths"), translatable("A folder for logs must exist, and be writable."), "paths"
            ),
            _of_job(
                translatable("Check MPI's variables"),
                translatable("mpirun needs its host file, and the agent that starts remote ranks."),
                "mpi",
            ),
            _of_job(
                translatable("Check PyTorch's variables"),
                translatable("The ranks, the number of nodes and the master's address must agree."),
                "pytorch",
            ),
            _of_job(
                translatable("Check TensorFlow's TF_CONFIG"),
                translatable("The task must be one of those that the cluster lists."),
                "tensorflow",
            ),
            _explain(
                translatable("Look up a variable"),
                translatable("The platform sets most of these, and a job should leave them alone."),
                "PET_NNODES",
            ),
            Step(
                translatable("Write a `docker run` line that fits"),
                translatable("It gives the container the devices, limits and settings that it needs."),
                "nodetriage env --format docker",
                task="settings",
                given={"format": "docker"},
            ),
            _TRAIN,
        ),
    ),
    Runbook(
        "vNPU",
        translatable("Split Ascend chips into static vNPUs for Kubernetes"),
        "ascend-310p-kubernetes",
        (
            Step(
                translatable("Check the container runtime"),
                translatable("The Ascend runtime gives a container its vNPU, and the chips must be in container mode."),
                "npu-smi info -t vnpu-mode",
                ("ascend.runtime", "ascend.vnpu-settings"),
                "vNPUs",
            ),
            Step(
                translatable("Check the device plugin"),
                translatable("It must run on this node, with options that it accepts."),
                "kubectl get pods -n kube-system -o wide",
                ("ascend.plugin", "ascend.device-info"),
                "vNPUs",
            ),
            _explain(
                translatable("Look up the plugin's options"),
                translatable("Two of them choose the scheduler, and static or dynamic vNPUs."),
                "presetVirtualDevice",
            ),
            Step(
                translatable("Check Volcano"),
                translatable("If Volcano is used, it must agree with the plugin about presetVirtualDevice."),
                "kubectl get configmap -n volcano-system -o yaml",
                ("ascend.volcano",),
                "vNPUs",
            ),
            _explain(
                translatable("Look up the templates"),
                translatable("A template fixes the size of a vNPU, and the name by which a pod asks for it."),
                "vnpu",
            ),
            Step(
                translatable("Create a vNPU"),
                translatable("The device plugin is restarted afterwards, so that Kubernetes learns of it."),
                "sudo nodetriage fix --only vnpu-create --npu ID --template NAME",
                task="vnpu-create",
            ),
            Step(
                translatable("Check what Kubernetes advertises"),
                translatable("Its count of each type must equal what the chips have."),
                "kubectl describe node",
                ("ascend.allocatable",),
                "vNPUs",
            ),
            Step(
                translatable("Write a pod for a vNPU"),
                translatable("A pod asks for exactly one, with equal requests and limits."),
                "nodetriage ascend vnpu-pod --template NAME",
                task="vnpu-pod",
            ),
            Step(
                translatable("Check your own pod"),
                translatable("A pod that asks for two vNPUs, or for a type that does not exist, never starts."),
                "nodetriage check POD.yaml NODE.zip",
                task="job",
            ),
            Step(
                translatable("Destroy a vNPU"),
                translatable("This gives its share back to the chip, and restarts the device plugin."),
                "sudo nodetriage fix --only vnpu-destroy --vnpu ID",
                task="vnpu-destroy",
            ),
        ),
    ),
    Runbook(
        translatable("Cluster config"),
        translatable("Give atc its --cluster_config file"),
        "ascend-a2-healthy",
        (
            Step(
                translatable("Check the chips"),
                translatable("The file describes the chips that will run the model."),
                "npu-smi info",
                ("ascend.chips", "ascend.driver"),
                "NPUs",
            ),
            _explain(
                translatable("Look up when the file is needed"),
                translatable("A model with communication operators needs it, even on one chip."),
                "cluster_config",
            ),
            Step(
                translatable("Check and correct a file"),
                translatable("A file copied from the manual has comments and placeholders, which atc refuses."),
                "nodetriage ascend cluster-config FILE.json",
                task="config-check",
            ),
            Step(
                translatable("Write a file, and its atc line"),
                translatable("It is made from the chips of this node, and of any others that you name."),
                "nodetriage ascend cluster-config -o numa_config.json",
                task="config-write",
            ),
        ),
    ),
)
