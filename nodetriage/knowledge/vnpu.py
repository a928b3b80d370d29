"""The templates that Ascend chips can be split by."""

from functools import cache

from msgspec import Struct

from nodetriage.base.language import translatable
from nodetriage.knowledge import load

FAMILIES = {
    "310P": "Ascend 310P",
    "910": "first Ascend 910",
    "A2-24": translatable("A2 or A3 with 24 AI cores"),
    "A2-20-64G": translatable("A2 or A3 with 20 AI cores and 64 GB"),
    "A2-20-32G": translatable("A2 with 20 AI cores and 32 GB"),
}


class Template(Struct, frozen=True, forbid_unknown_fields=True):
    name: str
    family: str
    cores: int
    cpus: int
    memory: int  # GB, nominal
    resource: str  # the Kubernetes resource name; empty for a template that only the node knows


class Table(Struct):
    source: str
    template: list[Template]


@cache
def template_table() -> Table:
    return load("vnpu.toml", Table)


def templates() -> list[Template]:
    return template_table().template


def resource_by_name(template: str) -> str | None:
    """Return a template's resource name, or None if that depends on the chip, as for vir02."""
    found = {known.resource for known in templates() if known.name == template}
    return found.pop() if len(found) == 1 else None


def can_split(chip_name: str) -> bool:
    """Whether a chip supports vNPUs. The 310, 310B and 950 do not, and neither does a vNPU itself."""
    return "vir" not in chip_name and ("310P" in chip_name or "910" in chip_name)


def family_by_size(cores: int, memory: int | None) -> str | None:
    """The template family of a chip with this many AI cores and GB in all."""
    if cores == 20 and memory is not None:
        return "A2-20-64G" if memory > 32 else "A2-20-32G"
    return {8: "310P", 24: "A2-24", 30: "910", 32: "910"}.get(cores)
