"""Takes secrets out of a file as it is opened, so that neither evidence nor a recording can hold them."""

import re

from nodetriage.base.patterns import lazy
from nodetriage.base.text import without_colours
from nodetriage.inputs.secrets import blocks, commands, labelled, settings, shapes
from nodetriage.inputs.secrets.rule import Text, on_lines_with
from nodetriage.knowledge.variables import WITHHELD

_RULES = (*commands.RULES, *blocks.RULES, *labelled.RULES)
_ESCAPES = ("\\n", '\\"', "\\u00", "\\/")
_JSON_STRING = lazy(r'"(?:[^"\\\n]|\\.)*"?')
_MAX_ECHOED = 200


def without_secrets(text: str) -> str:
    """Remove secrets, and colours too, which can appear in the middle of a name. Every line keeps its place."""
    return _scrubbed(without_colours(text), whole_file=True)


def without_named_secrets(line: str) -> str:
    """Remove secrets from a single line. Only variables that are named like secrets lose their values."""
    return _scrubbed(line, whole_file=False)


def _scrubbed(content: str, whole_file: bool) -> str:
    escapes = [escape for escape in _ESCAPES if escape in content]
    text = Text(on_lines_with(escapes, content, content, _within_strings))
    for rule in shapes.RULES:  # first, since a variable may hold only the first line of a private key
        rule.apply(text)
    settings.withhold(text, whole_file)
    for rule in _RULES:
        rule.apply(text)
    # A program may print a key again with no label, as in the error that refuses it.
    echoed = [key for key in sorted(text.keys, key=len, reverse=True)[:_MAX_ECHOED] if key in text.content]
    either = "|".join(map(re.escape, echoed))
    return re.sub(rf"(?:{either})(?![A-Za-z0-9])", WITHHELD, text.content) if echoed else text.content


def _within_strings(line: str) -> str:
    """Scrub inside JSON strings, where Docker, Ansible and log servers keep whole files in escaped form."""
    import json

    def scrubbed(found: re.Match[str]) -> str:
        try:
            inner = json.loads(found[0]) if "\\" in found[0] else ""
        except ValueError:
            return found[0]
        clean = without_secrets(inner) if inner else inner
        return found[0] if clean == inner else json.dumps(clean, ensure_ascii=found[0].isascii())

    return _JSON_STRING.sub(scrubbed, line) if '"' in line else line
