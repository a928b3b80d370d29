"""Secrets on the lines below their heading."""

import re

from nodetriage.base.patterns import lazy
from nodetriage.inputs.secrets.names import Secrecy, secrecy
from nodetriage.inputs.secrets.rule import NAME, Found, Rule
from nodetriage.knowledge.variables import WITHHELD

_BELOW = r"[ \t]*\r?(?P<value>(?:\n(?P=indent)(?:[ \t]|- (?!\S+:\s)).*)+)"
_YAML_VALUE = lazy(
    r"^([ \t]*(?:- )?(?:[\w.-]+:[ \t]+|#+[ \t]*)?)(?![|>][+-]?\r?$|[\w.-]+:\r?$)\S[^\r\n]*", re.MULTILINE
)
_JSON_VALUE = lazy(r'(\\*":\s*\\*")[^"\\]+')
_IS_A_SECRET = lazy(r"""\bkind\\*["']?: *\\*["']?Secret\b""")
_REACH = 2**13


def _values(found: Found) -> str:
    return _YAML_VALUE.sub(rf"\1{WITHHELD}", found["value"])


def _under_a_name(found: Found) -> str | None:
    return _values(found) if secrecy(found["name"]) is Secrecy.SURE else None


def _of_a_secret(found: Found) -> str | None:
    """Hide `data` only in a Secret, since a ConfigMap has it too. kubectl prints the kind below, and people above."""
    text = found.string
    above = text[max(0, found.start() - _REACH) : found.start()].rpartition("\n---")[2].rpartition("apiVersion")[2]
    below = text[found.end() : found.end() + _REACH].partition("\n---")[0].partition("apiVersion")[0]
    if not _IS_A_SECRET.search(above + below):
        return None
    return _JSON_VALUE.sub(rf"\1{WITHHELD}", found["value"]) if found[0].endswith("}") else _values(found)


RULES = (
    Rule(("kind: secret", 'kind: "secret'), rf"^(?P<indent>[ \t]*)(?:data|stringData):{_BELOW}", _of_a_secret, True),
    Rule(('"secret"', '"secret\\'), r'"(?:data|stringData)\\*":\s*\{(?P<value>[^{}]*)\}', _of_a_secret, True),
    Rule(
        tuple(
            f"{word}:" for word in ("token", "tokens", "secret", "secrets", "password", "key", "keys", "credentials")
        ),
        rf"^(?P<indent>[ \t]*)(?P<name>{NAME}):(?: *[|>][+-]?)?{_BELOW}",
        _under_a_name,
        spans_lines=True,
    ),
)
