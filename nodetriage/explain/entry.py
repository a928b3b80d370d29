"""The explanation of one term."""

from msgspec import Struct

from nodetriage.base.language import tr, translatable

# These labels are passed as keyword arguments, where the extraction for translation cannot find them.
LABELS = (
    translatable("Means"),
    translatable("Do"),
    translatable("Fix"),
    translatable("Usually"),
    translatable("Source"),
    translatable("Read by"),
    translatable("Type"),
    translatable("Default"),
    translatable("Now"),
    translatable("Class"),
    translatable("Subcodes"),
    translatable("Options"),
    translatable("Needs"),
    translatable("Size"),
    translatable("Memory"),
    translatable("Media"),
    translatable("Resource"),
    translatable("Create"),
    translatable("Templates"),
)


class Entry(Struct, frozen=True):
    title: str
    rows: list[tuple[str, str | list[str]]]  # a label, and its text or its lines

    @classmethod
    def of(cls, title: str, **rows: str | list[str] | None) -> "Entry":
        return cls(title, [(tr(label.replace("_", " ")), text) for label, text in rows.items() if text])
