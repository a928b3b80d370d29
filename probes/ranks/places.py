"""Works out what a rank is doing from its Python stack."""

from collections.abc import Sequence

from nodetriage.base.language import tr
from nodetriage.base.patterns import lazy
from nodetriage.facts.ranks import Frame, Rank

_COLLECTIVE = lazy(
    r"_?(all_?(reduce|gather|to_?all)|reduce|broadcast|gather|scatter|(monitored_)?barrier)(_\w+)?"
    r"|_(sync_module_states|verify_param_shape_across_processes|sync_params_and_buffers|distributed_broadcast_coalesced)"
)
_EXCHANGE = lazy(r"i?(send|recv)(_object_list)?|batch_isend_irecv")
_OF_A_LIBRARY = lazy(r"torch/(distributed|nn/parallel/distributed)|(^|/)distributed_c10d\.py|deepspeed/comm/|horovod/")
_OF_THE_DEVICE = lazy(r"torch(_npu)?/(cuda|npu|xpu|accelerator)/")
_SAVING = lazy(
    r"(?i)(save|write|dump|store)\w*(checkpoint|ckpt)|(checkpoint|ckpt)\w*(save|write)|^_?save_(pretrained|model)$"
)
_SAVING_FILE = lazy(r"(?i)torch/serialization\.py|safetensors/|checkpoint|ckpt")
_SAVING_VERB = lazy(r"_?(async_|legacy_)?(save|write)")


def _function(frame: Frame) -> str:
    return frame.function.rpartition(".")[2]  # py-spy may put the class before it


def waiting_in(rank: Rank) -> str | None:
    """Return the call in which the rank waits for other ranks, or for the device that runs its collectives."""
    for frame in rank.stack[:1]:
        name = _function(frame)
        if _OF_A_LIBRARY.search(frame.file) and (_COLLECTIVE.fullmatch(name) or _EXCHANGE.fullmatch(name)):
            return name
        if _OF_THE_DEVICE.search(frame.file) and name == "synchronize":
            return name
    return None


def is_collective(name: str) -> bool:
    return bool(_COLLECTIVE.fullmatch(name))


def saves_checkpoint(rank: Rank) -> bool:
    return is_saving(rank.stack)


def is_saving(stack: Sequence[Frame]) -> bool:
    """Whether the stack is saving a checkpoint.

    torch.utils.checkpoint only recomputes activations, so it is ignored.
    """
    return any(
        _SAVING.search(_function(frame)) or (_SAVING_FILE.search(frame.file) and _SAVING_VERB.match(_function(frame)))
        for frame in stack
        if not frame.file.endswith("torch/utils/checkpoint.py")
    )


def place_of(rank: Rank, depth: int = 1) -> str:
    """Format a stack as `next_batch (train.py:17), called from <module> (train.py:20)`."""
    return tr(", called from ").join(f"{frame.function} ({frame.file}:{frame.line})" for frame in rank.stack[:depth])


def stack_advice(rank: Rank) -> str:
    return tr(
        "Read the code at {place}, and the end of that rank's log. If it reads a file or calls the driver "
        "there, run `nodetriage check` on {host}.",
        place=place_of(rank),
        host=rank.host or tr("its host"),
    )
