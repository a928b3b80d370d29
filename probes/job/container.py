"""Is the container given the GPUs, the RDMA devices and the network that the job needs?"""

import re
from collections.abc import Iterator

from nodetriage.base.language import tr
from nodetriage.diagnose.finding import Code, Finding
from nodetriage.diagnose.probe import Result, Skipped
from nodetriage.facts.efa import is_on_efa
from nodetriage.facts.job import Container, Job
from nodetriage.facts.nccl_choice import is_roce
from nodetriage.facts.node import Node
from nodetriage.facts.rails import rails
from nodetriage.probes.job.scope import is_distributed, job_probe, spans_nodes, wants_rdma

# NVIDIA's registry also holds services that need no GPU.
_IMAGE_FOR_GPUS = r"cuda|nccl|nvcr\.io/(?:nvidia/(?:pytorch|tensorflow|jax|nemo|mxnet|hpc-benchmarks)(?::|$)|hpc/)"

NO_GPUS = Code(
    name="container-without-gpus",
    summary="The container is not given the GPUs",
    explanation="Only the NVIDIA container runtime adds the device files and the driver's libraries; --privileged "
    "adds no library.",
    advice="Start it with --gpus all, on a host with the NVIDIA Container Toolkit.",
    source="NVIDIA/nvidia-container-toolkit",
    severity="warning",
    owner="job-config",
)
NO_RDMA = Code(
    name="job-without-rdma-devices",
    summary="The job cannot open /dev/infiniband",
    explanation="NCCL then finds no RDMA device, and falls back to TCP without a warning.",
    advice="Give Docker --device=/dev/infiniband. In Kubernetes, request the RDMA device plugin's resource. On a host, "
    "load ib_uverbs.",
    source="NCCL's troubleshooting guide; rdma-core",
    severity="warning",
    owner="job-config",
)
OWN_NETWORK = Code(
    name="container-without-host-network",
    summary="The container cannot use the host's network",
    explanation="RoCE needs the rails' interfaces in the job's own network namespace, and other nodes cannot reach an "
    "address behind Docker's bridge.",
    advice="Start it with --net=host, or hostNetwork: true, or attach the rails as secondary networks.",
    source="Tencent Cloud's H800 test guide; Linux, roce_gid_mgmt.c",
    severity="warning",
    owner="job-config",
)
PRIVILEGED = Code(
    name="container-privileged",
    summary="The container is privileged, and fewer rights would be enough",
    explanation="It works, but the job can take over the host, and sees every GPU whatever it was assigned.",
    advice="No action is needed. For NCCL, --device=/dev/infiniband with --cap-add=IPC_LOCK is enough; in Kubernetes, "
    "an RDMA resource with IPC_LOCK. A vendor's plugin may ask for more.",
    needs_no_action=True,
    source="NCCL's troubleshooting guide; docker-run(1)",
    severity="info",
    owner="job-config",
)


def check(job: Job, node: Node) -> Iterator[Result]:
    container = job.container
    if not (container or job.device_files):
        yield Skipped(tr("no container was given"))
        return
    rdma = wants_rdma(job, node)
    if rdma and node.rdma_ports and (files := job.device_files.get("rdma")) and not files[0]:
        yield NO_RDMA.finding("/dev/infiniband", tr("The job can open no device in /dev/infiniband"), [files[1]])
    if container is None:
        return
    yield from _gpus(job, container, node)
    if rdma and container.rdma_devices is False and job.value("NVIDIA_MOFED") != "enabled":
        detail = tr("A volume shows the device files, but does not permit opening them.") * bool(container.rdma_mount)
        evidence = [container.rdma_mount or container.quote]
        yield NO_RDMA.finding("/dev/infiniband", tr("The container is given no RDMA device"), evidence, detail=detail)
    yield from _network(job, container, rdma, node)
    if container.privileged and (container.gpus or rdma):
        yield PRIVILEGED.finding("container", tr("The container is privileged"), [container.privileged])


def _gpus(job: Job, container: Container, node: Node) -> Iterator[Finding]:
    runtimes = job.docker_runtimes
    if container.engine == "running":
        files, library = job.device_files.get("gpu"), job.libraries.get("libcuda.so.1")
        if node.gpus and files and library and not (files[0] and library.path):
            title = tr("The container has no libcuda") if files[0] else tr("The container has no GPU device file")
            yield NO_GPUS.finding("container", title, [files[1], library.quote])
    elif container.engine == "docker" and container.gpu_runtime and runtimes and "nvidia" not in runtimes:
        title = tr("The container asks for GPUs, but the host has no NVIDIA Container Toolkit")
        advice = tr("Install it, then run `nvidia-ctk runtime configure --runtime=docker` and restart Docker.")
        yield NO_GPUS.finding("container", title, [container.quote], advice=advice, severity="critical")
    elif container.engine == "docker" and container.gpus == 0 and not container.gpu_runtime:
        for_gpus = is_distributed(job, node) or re.search(_IMAGE_FOR_GPUS, container.image)
        if for_gpus and (runtimes or ["runc"])[0] != "nvidia":
            unsure = container.gpu_runtime is None and not runtimes
            detail = tr("It works if nvidia is Docker's default runtime.") * unsure
            title = tr("The container is started without --gpus or the NVIDIA runtime")
            yield NO_GPUS.finding("container", title, [container.quote], detail=detail)


def _network(job: Job, container: Container, rdma: bool, node: Node) -> Iterator[Finding]:
    if container.host_network is not False or container.extra_network:
        return
    roce = any(map(is_roce, rails(node))) or (not node.rdma_ports and (job.number("NCCL_IB_GID_INDEX") or 0) > 0)
    roce &= not is_on_efa(job, node)
    if container.engine == "docker":
        is_fault = rdma or spans_nodes(job)
    else:
        # Pods reach each other anyway, and a second interface, or a device plugin, may bring a rail in.
        one_interface = container.engine == "kubernetes" or len(job.interfaces or ()) == 2
        is_fault = rdma and roce and one_interface
    if is_fault:
        yield OWN_NETWORK.finding(
            "container", tr("The container has its own network, not the host's"), [container.quote]
        )


PROBE = job_probe("container", "The container", check, (NO_GPUS, NO_RDMA, OWN_NETWORK, PRIVILEGED))
