"""Kubernetes manifests: the pod template of any kind of workload, in YAML or JSON."""

import re
from collections.abc import Iterator

from nodetriage.base.errors import MalformedError
from nodetriage.base.language import translatable
from nodetriage.base.patterns import lazy
from nodetriage.facts.document import Document
from nodetriage.facts.job import DEFAULT_SHM, Amount, Container, Job
from nodetriage.facts.node import Node
from nodetriage.parse.job import templates
from nodetriage.parse.job.arguments import Argument, byte_count, set_variable
from nodetriage.parse.job.choices import UNKNOWN
from nodetriage.parse.job.docker_run import RDMA_FOLDER, forget_defaults
from nodetriage.parse.job.script import jobs_of_command
from nodetriage.parse.parser import Parser
from nodetriage.parse.structured import MANIFEST, YAML_START, Tree, is_elided, trees
from nodetriage.parse.values import integer

_GPU_RESOURCE = lazy(r"nvidia\.com/(gpu($|\.)|mig)")
_RDMA_RESOURCE = lazy(r"rdma|roce|hca|mlnx|mellanox|infiniband|hostdev|sriov|efa|\bib\b", re.IGNORECASE)
_REFERENCE = lazy(r"\$\([^()]*\)|\$\{?(\w+)(?:[^{}]*\})?")
_OF_THE_OPERATOR = {"WORLD_SIZE", "RANK", "MASTER_ADDR", "MASTER_PORT"}
_OF_MANY_NODES = lazy(r"(?:PyTorch|MPI|TF|Train|Paddle)Job|JobSet|LeaderWorkerSet")
_PARALLEL = lazy(
    r"parallel|--tp\b|shard|torch|deepspeed|accelerate|horovod|distributed|vllm|sglang|NCCL_|_perf|mpirun.*\.py",
    re.IGNORECASE,
)
_NETWORK_ANNOTATION = lazy(r"cni\.cncf\.io/networks|multus|networking\.gke\.io/interfaces")


def _parse(document: Document, node: Node) -> bool:
    found, lines = False, templates.blanked(document.lines)
    is_template = lines != document.lines
    for root in _roots(document, lines):
        specs = [tree for tree in root.walk() if isinstance(tree["containers"].value, list)]
        extra_network = any(_NETWORK_ANNOTATION.search(key) for tree in root.walk() for key in tree.fields)
        described = [(each, spec) for spec in specs for each in spec["containers"]]
        jobs = [job for each, spec in described for job in _container(each, spec, extra_network)]
        found |= bool(described)
        _place(jobs, root["kind"].text)
        for job in jobs if is_template or is_elided(document) else ():
            forget_defaults(job)
        jobs = templates.optional(jobs) if is_template else jobs
        # Sidecars ask for no GPU and carry none of a job's settings.
        node.jobs += [job for job in jobs if job.variables or (job.container and job.container.gpus)]
    return found


def _roots(document: Document, lines: list[str]) -> Iterator[Tree]:
    """Yield the YAML documents.

    Helm values can begin with any key, and a script's manifest may need expanding first.
    """
    first = next((line for line in lines if line.strip() and not line.lstrip().startswith("#")), "")
    start = (
        re.compile(f"{re.escape(first)}$|{YAML_START.pattern}") if re.match(r"[a-z][\w-]*:( |$)", first) else YAML_START
    )
    try:
        yield from trees(document, past_elisions=True, lines=lines, start=start)
    except MalformedError:
        if not lines[0].startswith("#!"):
            raise


def _place(jobs: list[Job], kind: str) -> None:
    """Adjust jobs by role. A launcher or head without GPUs runs no rank, and mpirun's settings apply to the workers."""
    workers = [job for job in jobs if job.container and job.container.gpus != 0]
    # A pod can also reach the GPUs without asking for them.
    workers = workers or [job for job in jobs if _takes_gpus(job)]
    # The workers of a group often only wait for its launcher.
    told = any(job.container and not job.container.shows_no_ranks for job in jobs)
    has_ranks = bool(_OF_MANY_NODES.fullmatch(kind)) and (told or kind != "MPIJob")
    for job in jobs:
        job.is_recipe, job.nodes_asked = True, 2 if _OF_MANY_NODES.fullmatch(kind) else None
        if job.container and has_ranks:
            job.container.shows_no_ranks = False
        if kind.startswith("Ray"):  # KubeRay mounts /dev/shm itself. Source: its common/pod.go
            job.shm = None if job.shm and job.shm.bytes == DEFAULT_SHM else job.shm
        if job in workers:
            continue
        job.shm = job.ipc_lock = None
        if job.container:
            job.container.rdma_devices = job.container.host_network = None
        if job.mpirun and workers:
            for worker in workers:
                worker.variables |= {name: each for name, each in job.variables.items() if name.startswith("NCCL_")}
            job.variables = {name: each for name, each in job.variables.items() if not name.startswith("NCCL_")}
            workers[0].mpirun, job.mpirun = job.mpirun, None


def _takes_gpus(job: Job) -> bool:
    listed = job.value("NVIDIA_VISIBLE_DEVICES") not in (None, "none", "void")
    return listed or bool(job.container and (job.container.privileged or job.container.rdma_devices))


def _filled_in(text: str, own: set[str]) -> str:
    """Mark references as unknown: the kubelet fills in $(NAME), and envsubst $NAME. The pod's own variables stay."""
    return _REFERENCE.sub(lambda found: found[0] if found[1] in own else UNKNOWN, text)


def _container(described: Tree, spec: Tree, extra_network: bool) -> list[Job]:
    quote, security = described["name"].quote, described["securityContext"]
    resources = described["resources"]["requests"].fields | described["resources"]["limits"].fields
    container = Container("kubernetes", quote, described["image"].text, extra_network=extra_network)
    container.host_network = spec["hostNetwork"].is_true
    container.privileged = security["privileged"].quote if security["privileged"].is_true else None
    counts = [integer(each.text) for name, each in resources.items() if _GPU_RESOURCE.match(name)]
    container.gpus = (
        None if None in counts or (described["resources"]["claims"] and not counts) else sum(filter(None, counts))
    )
    others = [name for name in resources if "/" in name and not _GPU_RESOURCE.match(name)]
    has_rdma = bool(container.privileged) or any(map(_RDMA_RESOURCE.search, others))
    # A site may give its RDMA resource any name.
    container.rdma_devices = has_rdma or (None if others or extra_network or spec["resourceClaims"] else False)
    container.efa = "vpc.amazonaws.com/efa" in others
    added = {name.upper().removeprefix("CAP_") for name in security["capabilities"]["add"].texts}
    job = Job(f"container {described['name'].text}", "file", quote, container=container)
    job.ipc_lock = bool(container.privileged or added & {"IPC_LOCK", "ALL"})
    job.shm = None if spec["hostIPC"].is_true else Amount(DEFAULT_SHM, quote)
    _volumes(described, spec, job, container)
    for entry in described["env"]:
        value = entry["value"]
        text = UNKNOWN if entry["valueFrom"] else _filled_in(value.text, set())
        set_variable(job, entry["name"].text, text, (value or entry["name"]).quote)
    words = [*described["command"], *described["args"]]
    told = [container.image, *job.variables, *(word.text for word in words)]
    container.shows_no_ranks = not (
        any(map(_RDMA_RESOURCE.search, others)) or _PARALLEL.search(" ".join(told).replace("\n", " "))
    )
    own = {entry["name"].text for entry in described["env"]} | _OF_THE_OPERATOR
    has_shell = any(re.search(r"(^|/)(ba)?sh$", word.text) for word in words[:1])
    texts = [re.sub(r"\$\(\w+\)", UNKNOWN, word.text) if has_shell else _filled_in(word.text, own) for word in words]
    command = [Argument(text, word.quote) for text, word in zip(texts, words, strict=True)]
    return jobs_of_command(described.document, job, command)


def _volumes(described: Tree, spec: Tree, job: Job, container: Container) -> None:
    volumes = {volume["name"].text: volume for volume in spec["volumes"]}
    for mount in described["volumeMounts"]:
        path = mount["mountPath"].text.rstrip("/")
        container.volumes[path] = not mount["readOnly"].is_true
        if path.startswith(RDMA_FOLDER):
            container.rdma_mount = mount["mountPath"].quote
        if path == "/dev/shm":
            limit = volumes.get(mount["name"].text, mount)["emptyDir"]["sizeLimit"]
            job.shm = Amount(size, limit.quote) if (size := byte_count(limit.text)) else None


POD = Parser(
    "pod-manifest", _parse, marker=MANIFEST.pattern, title=translatable("a pod manifest"), words=("containers:",)
)
