"""Plans `bench train`: our own short torchrun job, or the operator's command."""

from nodetriage.base.language import tr
from nodetriage.base.text import count, series
from nodetriage.bench.collective import settings
from nodetriage.bench.plan import Command, Plan, Request, Stage
from nodetriage.facts.load import RANK_PREFIX, THIS_NODE, Purpose, Record, key_of
from nodetriage.facts.node import Node

_PORT = 29517  # not torchrun's default port, which a job may hold
_TIMEOUT, _OWN_COMMAND_TIMEOUT = 300, 3600
_CPU_RANKS = 2
# Passed with `python -c`, so that no file is left on any host. It runs on the node's Python, which may be old.
SMOKE_TEST = f"""
import json, os, socket, statistics, sys, time
backend, steps = sys.argv[1], int(sys.argv[2])
rank, world, local = (int(os.environ[name]) for name in ("RANK", "WORLD_SIZE", "LOCAL_RANK"))

def say(reached, **more):
    said = dict(rank=rank, host=socket.gethostname(), reached=reached, **more)
    os.write(1, ({RANK_PREFIX!r} + json.dumps(said) + "\\n").encode())

say("start")
import torch
import torch.distributed as dist
if backend == "hccl":
    import torch_npu
kind = dict(nccl="cuda", hccl="npu").get(backend)
device = torch.device(kind, local) if kind else torch.device("cpu")
if kind:
    getattr(torch, kind).set_device(device)

def now():
    if kind:
        getattr(torch, kind).synchronize()
    return time.perf_counter() * 1000

dist.init_process_group(backend)
say("rendezvous")
pattern = torch.arange(2**20, dtype=torch.int32, device=device) % 251
numbers = pattern + rank
dist.all_reduce(numbers)
say("all-reduce", correct=torch.equal(numbers, pattern * world + world * (world - 1) // 2))

torch.manual_seed(0)
model = torch.nn.Sequential(torch.nn.Linear(256, 512), torch.nn.ReLU(), torch.nn.Linear(512, 256)).to(device)
torch.manual_seed(rank)
whole, alone = [], []
for step in range(steps + 1):
    batch = torch.randn(64, 256, device=device)
    began = now()
    model.zero_grad()
    torch.nn.functional.mse_loss(model(batch), batch).backward()
    alone.append(now() - began)
    for weights in model.parameters():
        dist.all_reduce(weights.grad)
        weights.data -= 0.01 / world * weights.grad
    whole.append(now() - began)
say("end", step=round(statistics.median(whole[1:]), 3), compute=round(statistics.median(alone[1:]), 3))
dist.destroy_process_group()
"""


def plan(node: Node, request: Request) -> Plan:
    hosts = request.hosts or (THIS_NODE,)
    gpus, npus = (
        len(node.gpus or node.amd.instincts) or node.profile.expect.gpus,
        len(node.npus) or node.profile.expect.npus,
    )
    # Never left to PyTorch: a build that cannot see the GPUs would pass on the CPU.
    backend = request.backend or ("nccl" if gpus else "hccl" if npus else "gloo")
    per_host = request.per_host or {"nccl": gpus, "hccl": npus}.get(backend) or _CPU_RANKS
    master, port = hosts[0].rpartition("@")[2] if len(hosts) > 1 else "127.0.0.1", request.port or _PORT
    variables, commands = settings(node, request), []
    for rank, host in enumerate(hosts):
        if request.command:
            argv = [_filled(word, master=master, nodes=len(hosts), rank=rank) for word in request.command]
            argv = [f"MASTER_ADDR={master}", f"MASTER_PORT={port}", f"NNODES={len(hosts)}", f"NODE_RANK={rank}", *argv]
        else:
            argv = [request.python, "-m", "torch.distributed.run", f"--nnodes={len(hosts)}", f"--node_rank={rank}"]
            argv += [f"--nproc_per_node={per_host}", f"--master_addr={master}", f"--master_port={port}"]
            argv += ["--no_python", request.python, "-c", SMOKE_TEST, backend, str(request.steps)]
        purpose = Purpose(key_of("train", f"on {host}"), "command" if request.command else "train", (host,))
        timeout = request.timeout or (_OWN_COMMAND_TIMEOUT if request.command else _TIMEOUT)
        where = host if request.hosts else None
        commands.append(Command(purpose, ("env", *variables, *argv), timeout, where, container=request.container))
    ranks = 0 if request.command else per_host * len(hosts)
    stage = Stage(
        tr("{ranks} over {backend}", ranks=count(ranks, "rank"), backend=backend) if ranks else tr("Your command"),
        commands,
        all_or_none=True,
    )
    return Plan(
        tr("Training on {hosts}", hosts=series(hosts, 4)),
        Record("train", hosts=request.hosts, ranks=ranks),
        lambda _so_far: iter([stage]),
        () if request.hosts else request.command[:1] or (request.python,),
        [tr("No accelerator is known here, so this runs on the CPU")]
        * bool(ranks and not (request.backend or gpus or npus)),
        request.command[:1] or (request.python,),
    )


def _filled(word: str, **values: object) -> str:
    for name, value in values.items():
        word = word.replace(f"{{{name}}}", str(value))
    return word
