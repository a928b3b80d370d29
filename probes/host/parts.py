"""Names the part that a sensor or an error is about, as a vendor's ticket needs it."""

import re

from nodetriage.base.language import tr
from nodetriage.facts.hardware import Part
from nodetriage.facts.node import Node

_SUPPLY = r"(?i)(?<![a-z])(?:psu?|pws|power ?supply)[ _-]?(\d+)"


def _is_named(part: Part, words: str) -> bool:
    if not part.slot:
        return False
    if part.kind == "power supply":
        own = re.search(_SUPPLY, part.slot)
        return own is not None and own[1] in re.findall(_SUPPLY, words)
    # Supermicro's log says DIMMA1(CPU2) for the slot P2-DIMMA1, and Dell's says DIMMA1 for A1.
    words = re.sub(r"(DIMM\w+) ?\(CPU(\d)\)", r"P\2-\1", words)
    slot = r"[\W_]*".join(re.findall(r"[^\W_]", part.slot))
    return bool(slot and re.search(rf"(?i)(?:(?<![a-z0-9])|(?<=DIMM)){slot}(?![a-z0-9])", words))


def named_parts(node: Node, kind: str, words: str) -> list[Part]:
    return [part for part in node.hardware.parts if part.kind == kind and _is_named(part, words)]


def identity(node: Node, kind: str, words: str) -> str:
    """Describe the part and the server. If two parts match, name neither: a wrong serial is worse than none."""
    named = {part.serial: part for part in named_parts(node, kind, words)}
    sentences = [tr("The part: {part}.", part=part) for part in named.values() if len(named) == 1]
    servers = [tr("The server: {part}.", part=part) for part in node.hardware.parts if part.kind == "board"]
    return " ".join([*sentences, *servers[:1]])
