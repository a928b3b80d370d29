"""The device plugin's command line, which its manifests hold in one shell string."""

import re

from nodetriage.base.patterns import lazy
from nodetriage.facts.document import Quote
from nodetriage.facts.kubernetes import PluginFlags

FLAG = lazy(
    r"""(?<![\w-])--?(volcanoType|presetVirtualDevice|use310PMixedInsert|useAscendDocker|shareDevCount)\b"""
    r"""(?:=["']?([^\s"',;\]]*)|\s+(\d+))?"""
)
_PROGRAM = lazy(r"(?:^|[\s/;&\"'])device-plugin(?=\s|$)")
_SWITCHES = {
    "volcanoType": "volcano",
    "presetVirtualDevice": "preset",
    "use310PMixedInsert": "mixed_cards",
    "useAscendDocker": "uses_runtime",
}
# As Go's flag package reads them.
_BOOLEANS = {"1": True, "t": True, "true": True, "0": False, "f": False, "false": False}


def starts_plugin(command: str) -> bool:
    return bool(_PROGRAM.search(command))


def read_flags(words: list[tuple[str, Quote]]) -> PluginFlags | None:
    """Read the plugin's flags. Return None if a script or the image starts it, so that its flags are not shown."""
    command = " ".join(text for text, _ in words)
    if not (FLAG.search(command) or starts_plugin(command)):
        return None
    quotes = [quote for text, quote in words if FLAG.search(text)] or [words[-1][1]]
    flags = PluginFlags(quotes[0])
    for found in FLAG.finditer(command):
        name, value = found[1], found[2]
        if name in _SWITCHES:
            setattr(flags, _SWITCHES[name], True if value is None else _BOOLEANS.get(value.lower()))
        else:
            number = value or found[3] or ""
            flags.shares = int(number) if re.fullmatch(r"[0-9]{1,9}", number) else None
    return flags
