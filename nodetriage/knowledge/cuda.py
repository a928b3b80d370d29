"""Which CUDA versions a driver runs."""

from functools import cache

from msgspec import Struct

from nodetriage.base.text import Version, version_of
from nodetriage.knowledge import load


class CudaTable(Struct):
    source: str
    floors: dict[int, str]
    branches: dict[int, str]
    capabilities: dict[str, list[str]]


@cache
def cuda_table() -> CudaTable:
    return load("cuda.toml", CudaTable)


def newest_cuda(driver: Version) -> Version | None:
    """Return the newest CUDA that a driver runs, or None for a branch that is newer than the table."""
    branches = cuda_table().branches
    older = [branch for branch in branches if branch <= driver[0]]
    return version_of(branches[max(older)]) if older and driver[0] <= max(branches) else None
