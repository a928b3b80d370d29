"""Decodes the lines of Xids 144 to 150, with which NVLink 5 reports its errors."""

from functools import cache, lru_cache
from typing import Literal

from msgspec import Struct

from nodetriage.base.language import tr, translatable
from nodetriage.base.patterns import lazy
from nodetriage.knowledge import load
from nodetriage.knowledge.xids import Action

Suspect = Literal["gpu", "signal", "peer", "software", "elsewhere"]
XIDS = range(144, 151)
_LINE = lazy(
    r"\b(?P<unit>[A-Z][A-Z0-9_]{2,30})\s+(?P<severity>Fatal|Non-?fatal)\s+XC\s?\d\s+i\s?\d\s+Link\s+(?P<link>-?\d{1,3})"
    r"(?:\s+\((?P<info>0x[0-9a-fA-F]{8})(?:\s+(?P<status>0x[0-9a-fA-F]{8}))?)?"
)
_LINK_DOWN_UNITS = ("NETIR_LINK_EVT", "NETIR_LINK_DOWN")
# What to do about the cause, in addition to any reset.
ADVICE: dict[Suspect, str] = {
    "signal": translatable(
        "If it happens again on this link, have the tray reseated, and its connectors and the cable cartridge examined."
    ),
    "peer": translatable(
        "The GPU is probably healthy: read the log of the NVLink switch, or of fabric manager, at that time. If other "
        "nodes logged the same, a switch has restarted or failed."
    ),
    "software": translatable("Find out who reset the GPU, or changed the link or its partition, at that time."),
    "elsewhere": translatable(
        "Restart the job. This GPU needs a reset only if Xid 154 asks for one. Look for the first fault on "
        "the other GPUs of the NVLink domain, such as Xid 149 or a node that restarted, and check IMEX."
    ),
}


class _Unit(Struct, frozen=True, forbid_unknown_fields=True):
    reset: int = 0
    ends_job: int = 0


class LinkDown(Struct, frozen=True, forbid_unknown_fields=True):
    subcodes: tuple[int, ...]
    suspect: Suspect
    meaning: str
    needs_reset: bool = True


class Table(Struct):
    source: str
    unit: dict[str, _Unit]
    link_down: list[LinkDown]


class LinkError(Struct, frozen=True):
    action: Action
    suspect: Suspect
    wording: str  # in English, since one decoding serves every language
    link: int  # below 0 if the line names none
    detail: int | str  # the subcode or the unit
    why: str = ""

    @property
    def meaning(self) -> str:
        link = tr("an NVLink") if self.link < 0 else f"NVLink {self.link}"
        return tr(self.wording, link=link, detail=self.detail, why=tr(self.why))


@cache
def table() -> Table:
    return load("nvlink5.toml", Table)


@lru_cache(maxsize=1024)
def decode(text: str) -> LinkError | None:
    """Decode the text that follows the Xid's number. Return None if it has another form."""
    if not (line := _LINE.search(text)):
        return None
    name, is_fatal = line["unit"], line["severity"] == "Fatal"
    link = int(line["link"])
    if name in _LINK_DOWN_UNITS and is_fatal and line["info"]:
        subcode = int(line["info"], 16) >> 20 & 0x3F
        row = next((row for row in table().link_down if subcode in row.subcodes), None)
        if row is None:
            return LinkError("reset", "gpu", translatable("{link} went down (subcode {detail})"), link, subcode)
        action: Action = "reset" if row.needs_reset else "report"
        wording = translatable("{link} went down {why} (subcode {detail})")
        return LinkError(action, row.suspect, wording, link, subcode, row.meaning)
    unit = next((unit for start, unit in table().unit.items() if name.startswith(start)), _Unit())
    status = int(line["status"] or "0", 16)
    if is_fatal or status & unit.reset:
        return LinkError("reset", "gpu", translatable("{link} had a fatal error ({detail})"), link, name)
    if status & unit.ends_job:
        wording = translatable("a job's access to another GPU failed on {link} ({detail})")
        return LinkError("restart-app", "elsewhere", wording, link, name)
    return LinkError("none", "gpu", translatable("{link} had an error that was not fatal ({detail})"), link, name)
