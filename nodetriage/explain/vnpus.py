"""vNPU templates, their Kubernetes resources, and the device plugin's options."""

from nodetriage.base.language import tr, translatable
from nodetriage.explain.entry import Entry
from nodetriage.knowledge.device_plugin import plugin_options
from nodetriage.knowledge.vnpu import FAMILIES, Template, template_table, templates
from nodetriage.knowledge.vnpu_resources import DYNAMIC, short

_ALL_MEDIA = translatable(
    "It takes all media engines (DVPP) of the chip, so no other vNPU there can decode video or images."
)
_NO_MEDIA = translatable("It has no media engines (DVPP), so it cannot decode video or images.")
_MEDIA = {"dvpp": _ALL_MEDIA, "m": _ALL_MEDIA, "ndvpp": _NO_MEDIA, "nm": _NO_MEDIA}
_MEMORY_NOTES = {
    "310P": translatable("The memory is doubled on a 48 GB chip."),
    "910": translatable("The memory is halved on a 16 GB chip."),
}
_LESS_MEMORY = translatable("A vNPU gets 1 or 2 GB less than its name says.")


def names() -> list[str]:
    return [*dict.fromkeys(each.name for each in templates()), *plugin_options().option, "vnpu", "device-plugin"]


def entries(term: str) -> list[Entry]:
    """Look up a term, which may be written as in a manifest: `-volcanoType=true` or `huawei.com/Ascend310P-2c: 1`."""
    wanted = short(term.lower().partition("=")[0].partition(":")[0].strip("-\"' "))
    options = plugin_options()
    if wanted in ("vnpu", "vnpus", "templates", "vnpu-templates"):
        return [_all_templates()]
    if wanted in ("device-plugin", "ascend-device-plugin"):
        defaults = [
            tr("-{name} (default: {value})", name=name, value=tr(option.default))
            for name, option in options.option.items()
        ]
        return [Entry.of(tr("The options of the Ascend device plugin"), Options=defaults, Source=options.source)]
    if wanted == short(DYNAMIC):
        means = tr("A pod asks for this number of AI cores, and a vNPU of that size is made for it.")
        needs = tr("Volcano, and a device plugin with -volcanoType=true and -presetVirtualDevice=false.")
        source = "Ascend/mind-cluster, dynamic vNPU guide"
        return [
            Entry.of(
                tr("{dynamic}: the resource of dynamic vNPUs", dynamic=DYNAMIC), Means=means, Needs=needs, Source=source
            )
        ]
    for name, option in options.option.items():
        if name.lower() == wanted:
            rows = {
                "Means": tr(option.means),
                "Needs": option.needs and tr(option.needs),
                "Type": tr(option.type),
                "Default": tr(option.default),
            }
            return [
                Entry.of(tr("-{name}: an option of the Ascend device plugin", name=name), **rows, Source=options.source)
            ]
    return [of_template(each) for each in templates() if wanted in (each.name, short(each.resource).lower())]


def of_template(template: Template) -> Entry:
    family = FAMILIES.get(template.family)
    return Entry.of(
        tr("{name}: a vNPU template of the {family}", name=template.name, family=tr(family))
        if family
        else tr("{name}: a vNPU template", name=template.name),
        Size=tr(
            "AI cores: {cores}; AI CPUs: {cpus}; memory: {memory} GB",
            cores=template.cores,
            cpus=template.cpus,
            memory=template.memory,
        ),
        Memory=tr(_MEMORY_NOTES.get(template.family, _LESS_MEMORY)) if family else None,
        Media=tr(_MEDIA.get(template.name.rpartition("_")[2], "")),
        Resource=template.resource,
        Create=[f"nodetriage fix --only vnpu-create --npu ID --template {template.name}"],
        Source=template_table().source if family else tr("this node's `npu-smi info -t template-info`"),
    )


def _all_templates() -> Entry:
    lines = []
    for family, title in FAMILIES.items():
        lines += [tr(title), *(f"  {each.name:<17}{each.resource}" for each in templates() if each.family == family)]
    return Entry.of(
        tr("vNPU templates, and the resource by which a pod asks for each"),
        Means=tr(
            "A vNPU is a fixed share of one chip. The number after vir counts its AI cores, the number before c its "
            "AI CPUs, and the number before g its memory in GB."
        ),
        Templates=lines,
        Source=template_table().source,
    )
