"""The environment variables of a job: who reads each, what it means, and whether its value may be kept."""

import re
from functools import cache

from msgspec import Struct, structs

from nodetriage.base.language import translatable
from nodetriage.base.patterns import lazy
from nodetriage.knowledge import load

WITHHELD = "WITHHELD"  # stands for a value that could be a secret
# NCCL's names, and their misspellings. For an unknown one, only the name is kept, never the value.
NCCL_LIKE = lazy(r"(?:TORCH_)?N[CL]{2,4}_\w+", re.IGNORECASE)
_REQUIREMENT = lazy(r"NVIDIA_REQUIRE_(CUDA|DRIVER|ARCH|BRAND)\w*")
_SHARED_SECRETS = ("NCCL_SOCKET_MAGIC",)


class Name(Struct, frozen=True, forbid_unknown_fields=True):
    type: str | None = None
    default: str | None = None
    since: str | None = None
    until: str | None = None
    hidden: bool = False
    replaced_by: str | None = None
    reader: str = ""
    source: str = ""


class _Reader(Struct):
    reader: str
    source: str
    names: dict[str, Name]


class Meaning(Struct, frozen=True, forbid_unknown_fields=True):
    means: str
    source: str = translatable("NCCL's manual and source")
    choices: tuple[str, ...] = ()
    any_case: bool = False
    range: tuple[int, int] | None = None
    lenient: bool = False


@cache
def nccl_names() -> dict[str, Name]:
    return {
        name: structs.replace(entry, reader=group.reader, source=group.source)
        for group in load("nccl_names.toml", dict[str, _Reader]).values()
        for name, entry in group.names.items()
    }


@cache
def meanings() -> dict[str, Meaning]:
    return load("variables.toml", dict[str, Meaning])


def is_allowed(name: str) -> bool:
    """Whether a variable's value may be kept.

    Prefixes are not enough: NVIDIA_API_KEY and PET_RDZV_CONF hold secrets.
    """
    known = name in meanings() or _REQUIREMENT.fullmatch(name) or (NCCL_LIKE.fullmatch(name) and name in nccl_names())
    return bool(known) and name not in _SHARED_SECRETS


def concerns_job(name: str) -> bool:
    return is_allowed(name) or bool(NCCL_LIKE.fullmatch(name))
