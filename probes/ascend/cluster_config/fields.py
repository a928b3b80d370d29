"""Does a file have every field that its schema requires, with the right type?"""

from collections.abc import Callable, Iterator

from nodetriage.base.language import tr, translatable
from nodetriage.base.text import is_address
from nodetriage.diagnose.finding import Finding
from nodetriage.facts.cluster_config import PLACEHOLDER, ClusterConfig, Json
from nodetriage.facts.document import Quote
from nodetriage.knowledge.cluster_config import layouts
from nodetriage.probes.ascend.cluster_config.codes import BAD_FIELD, at_lines


def _is_id(field: Json) -> bool:
    return type(field.value) is int and field.number is not None


_TYPES: dict[str, tuple[Callable[[Json], bool], str]] = {
    "list": (
        lambda field: bool([*field]) and all(isinstance(each.value, dict) for each in field),
        translatable("a list of objects"),
    ),
    "string": (lambda field: bool(field.text), translatable("a string")),
    "boolean": (lambda field: isinstance(field.value, bool), translatable("true or false, without quotes")),
    "id": (_is_id, translatable("an integer from 0, without quotes")),
    "digits": (lambda field: bool(field.text) and field.number is not None, translatable("a number from 0, in quotes")),
    "port": (
        lambda field: _is_id(field) and 0 < (field.number or 0) < 2**16,
        translatable("an integer from 1 to 65535"),
    ),
    "address": (lambda field: is_address(field.text), translatable("an IP address")),
}


def check(config: ClusterConfig) -> Iterator[Finding]:
    layout = layouts()[config.schema]
    for path, kind in layout.fields.items():
        *lists, name = path.split("[].")
        holders = [config.table]
        for step in lists:
            holders = [each for holder in holders for each in holder[step] if isinstance(each.value, dict)]
        fits, words = _TYPES[kind.removesuffix("?")]
        optional = kind.endswith("?")
        missing: list[Quote] = [holder.quote for holder in holders if not (optional or holder[name].present)]
        given = [field for holder in holders if (field := holder[name]).present and not PLACEHOLDER.search(field.text)]
        wrong = [field.quote for field in given if not (fits(field) or (optional and field.value in ("", [])))]
        if missing:
            place = tr("an entry of {lists}", lists=lists[-1]) if lists else tr("the file")
            yield at_lines(
                BAD_FIELD,
                tr("{place} lacks {name}, which {layout} needs", place=place, name=name, layout=tr(layout.title)),
                missing,
            )
        if wrong:
            yield at_lines(BAD_FIELD, tr("{name} must be {form}", name=name, form=tr(words)), wrong)
