"""The vNPUs that Ascend chips are split into."""

from msgspec import Struct

from nodetriage.facts.document import Quote
from nodetriage.knowledge.vnpu import Template, family_by_size, resource_by_name, templates


class Vnpu(Struct):
    id: int
    template_name: str
    in_use: bool | None
    group: int | None
    quote: Quote


class Share(Struct, frozen=True):
    free: int
    total: int


class Partition(Struct):
    """How one chip is split. The table does not name its chip, so a paste may leave that unknown."""

    quote: Quote
    card: int | None = None
    chip: int | None = None
    resources: dict[str, Share] = {}  # by npu-smi's column names, in upper case
    declared: int | None = None
    vnpus: list[Vnpu] = []
    offered: list[Template] = []  # from the node's own `-t template-info`

    @property
    def is_complete(self) -> bool:
        return self.declared is not None and len(self.vnpus) >= self.declared

    @property
    def label(self) -> str:
        if self.card is not None:
            return f"NPU {self.card} chip {self.chip or 0}"
        # vNPU ids start at 100 + 16 x the chip's physical id. Source: Huawei's open driver.
        return f"the chip with physical id {self.physical_id}" if self.vnpus else "this chip"

    @property
    def physical_id(self) -> int | None:
        return (self.vnpus[0].id - 100) // 16 if self.vnpus else None

    @property
    def family(self) -> str | None:
        """The chip's family, from its size or, if that was cut off, from template names unique to one family."""
        if cores := self.resources.get("AICORE"):
            memory = self.resources.get("MEMORY")
            return family_by_size(cores.total, memory.total if memory else None)
        used = {vnpu.template_name for vnpu in self.vnpus}
        families = {known.family for known in templates()}
        fitting = [name for name in families if used <= {t.name for t in templates() if t.family == name}]
        return fitting[0] if len(fitting) == 1 else None

    @property
    def templates(self) -> list[Template]:
        family = self.family
        return self.offered or [known for known in templates() if known.family == family]

    def template_of(self, vnpu: Vnpu) -> Template | None:
        return next((known for known in self.templates if known.name == vnpu.template_name), None)

    def resource_of(self, vnpu: Vnpu) -> str | None:
        template = self.template_of(vnpu)
        return (template and template.resource) or resource_by_name(vnpu.template_name)

    def still_fits(self) -> list[Template]:
        """The templates that fit the free cores and AI CPUs.

        Memory is ignored: a chip shows less than its templates need.
        """
        cores, cpus = self.resources.get("AICORE"), self.resources.get("AICPU")
        return [
            known
            for known in self.templates
            if cores and known.cores <= cores.free
            if cpus is None or known.cpus <= cpus.free
        ]


class TemplateList(Struct):
    quote: Quote
    card: int | None
    templates: list[Template] = []
