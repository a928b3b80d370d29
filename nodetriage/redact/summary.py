"""What a redaction did, for the user to read before the recording is shared. It is never saved."""

from collections import Counter
from collections.abc import Iterator

from msgspec import Struct, field

from nodetriage.base.language import tr, translatable
from nodetriage.base.text import count, series

_SHOWN = 4
_MAY_REMAIN = translatable(
    "a name that appears only in a sentence, names that are common words, a secret without a label or a known shape, "
    "the values of job settings, models and versions, times, and the first number of each address"
)


class Summary(Struct):
    names: dict[str, dict[str, str]] = {}  # by kind: name -> pseudonym
    values: Counter[str] = field(default_factory=Counter)  # how many of each kind were replaced
    withheld: int = 0
    lines: int = 0
    lines_left_out: int = 0
    files_left_out: list[str] = []
    kept: list[str] = []  # what was kept because the findings need it

    def sentences(self) -> Iterator[str]:
        yield tr("Replaced (this list is not in the recording):")
        for kind, stand_ins in self.names.items():
            if stand_ins:
                number = len(stand_ins)
                counted = (
                    count(number, kind) if tr(kind) == kind else tr("{number} {kind}", number=number, kind=tr(kind))
                )
                yield f"- {counted}: " + series(map(" -> ".join, stand_ins.items()), _SHOWN)
        yield from (f"- {tr(kind)}: {number}" for kind, number in self.values.items() if number)
        yield tr("- secrets, other variables and programs' arguments: {withheld}", withheld=self.withheld)
        if self.lines_left_out:
            yield tr(
                "Left out {lines_left_out} of {lines} lines of the files, since no check reads them.",
                lines_left_out=self.lines_left_out,
                lines=self.lines,
            )
        if self.files_left_out:
            yield tr(
                "Left out all of {files_left_out}, in which nothing was understood.",
                files_left_out=series(self.files_left_out, _SHOWN),
            )
        if self.kept:
            yield tr("Kept where the findings depend on them: {kept}.", kept=series(map(tr, self.kept)))
        yield tr(
            "These kinds may remain: {may_remain}. Read the recording before you share it.", may_remain=tr(_MAY_REMAIN)
        )
