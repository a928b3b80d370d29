"""Finds serial numbers by their label, since they have no fixed shape, and then replaces them everywhere."""

import re
from collections.abc import Sequence

from nodetriage.base.patterns import lazy
from nodetriage.facts.node import Node
from nodetriage.facts.vendors import accelerators
from nodetriage.redact.scrambler import Scrambler

_LABELLED = lazy(
    r"""(?:serial[ _]?(?:number|no\.?)?|\bSN|S/N|\b[VN]?Die[ ]ID|machine[ -]?ID|asset[ ]tag
    |Logical[ ]Unit[ ]id|Reference[ ]ID)
    (?:",[ ]"value)?["\]]?[ \t]*[:=>][ \t]*"?
    ((?:[0-9A-F]{8}[ ]){4}[0-9A-F]{8}|\w[\w.-]{3,63})""",
    re.VERBOSE | re.IGNORECASE,
)


class Serials:
    def __init__(self, texts: Sequence[str], nodes: Sequence[Node], scrambler: Scrambler) -> None:
        found = {value for text in texts for value in _LABELLED.findall(text)}
        found |= {each.serial for node in nodes for each in accelerators(node) if each.serial}
        # The same number is printed in capitals and, inside another id, in small letters.
        others = [serial for node in nodes for each in accelerators(node) for serial in each.other_serials]
        found |= {form for serial in others for form in (serial, serial.lower())}
        found |= {part.serial for node in nodes for part in node.hardware.all_parts if part.serial}
        # Not `N/A`, `Unknown` or a row of zeros.
        self._stand_ins = {
            value: scrambler.text(value) for value in found if len(value) > 3 and re.search("[1-9]", value)
        }
        either = "|".join(map(re.escape, sorted(self._stand_ins, key=len, reverse=True)))
        self._known = re.compile(rf"(?<![^\W_])(?:{either})(?![^\W_])") if either else None

    def __len__(self) -> int:
        return len(self._stand_ins)

    def replaced(self, text: str) -> str:
        return self._known.sub(lambda found: self._stand_ins[found[0]], text) if self._known else text
