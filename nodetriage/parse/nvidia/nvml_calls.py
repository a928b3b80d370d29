"""The format of recorded NVML calls: one JSON object per line."""

from collections.abc import Iterable
from typing import Any

import msgspec
from msgspec import Struct

from nodetriage.base.text import one_line
from nodetriage.capture.model import Observation
from nodetriage.facts.document import Document, Quote

VALIDATE_INFOROM = "nvmlDeviceValidateInforom"
_NOT_OFFERED = {
    f"NVML_ERROR_{name}"
    for name in (
        "NOT_SUPPORTED",
        "FUNCTION_NOT_FOUND",
        "INVALID_ARGUMENT",
        "NO_PERMISSION",
        "DEPRECATED",
        "ARGUMENT_VERSION_MISMATCH",
        "NOT_FOUND",
        "NO_DATA",
    )
}


class Call(Struct, omit_defaults=True):
    call: str
    args: list[int | str] = []
    value: Any = None
    error: str | None = None

    @property
    def failed(self) -> bool:
        """Whether the call failed, other than by being unsupported here."""
        return self.error is not None and self.error not in _NOT_OFFERED


class Calls:
    """The calls of one observation, by name."""

    def __init__(self, document: Document) -> None:
        self.all = [
            (msgspec.json.decode(line, type=Call), document.quote(index))
            for index, line in enumerate(document.lines)
            if line
        ]
        self._by_name: dict[str, list[tuple[Call, Quote]]] = {}
        for entry in self.all:
            self._by_name.setdefault(entry[0].call, []).append(entry)

    def named(self, name: str) -> list[tuple[Call, Quote]]:
        return self._by_name.get(name, [])

    def answers(self, name: str) -> list[tuple[Call, Quote]]:
        return [(call, quote) for call, quote in self.named(name) if call.error is None]

    def value(self, name: str, *args: int | str) -> Any:
        value = next((call.value for call, _ in self.answers(name) if tuple(call.args) == args), None)
        return one_line(value) if isinstance(value, str) else value

    def quote(self, name: str, *args: int | str) -> Quote | None:
        return next((quote for call, quote in self.answers(name) if tuple(call.args) == args), None)

    def failure(self, *names: str) -> str | None:
        failed = (call for name in names for call, _ in self.named(name) if call.failed)
        return next((f"{call.call} gave {call.error}" for call in failed), None)


def inforom_is_sound(observations: Iterable[Observation]) -> bool:
    texts = [seen.text for seen in observations if seen.key.startswith("nvml GPU")]
    return bool(texts) and all(VALIDATE_INFOROM in text and "CORRUPTED_INFOROM" not in text for text in texts)
