"""Secrets in environment variables. In a job's settings any unknown variable may be one; elsewhere, those named so."""

import re
from collections.abc import Callable
from functools import cache

from nodetriage.base.patterns import lazy
from nodetriage.inputs.secrets.names import WORDS, secrecy
from nodetriage.inputs.secrets.rule import NAME, Found, Text
from nodetriage.knowledge.variables import WITHHELD, concerns_job, is_allowed

_JSON_STRING = r'(?:[^"\\\n]|\\.)*'
# A value ends before the next variable of a list such as --export's, and before the semicolon that ends its command. A
# quote after a word mostly closes a string around the assignment, so it opens nothing on the lines below.
_SHELL_VALUE = (
    r"""(?:\\\r?\n>? ?(?=\S))?(?:(?<![\w/.}])(?:"(?:[^"\\]|\\[\s\S]){0,8000}"|'[^']{0,8000}')"""
    r"""|"(?:[^"\\\n]|\\[\s\S]){0,8000}"|'[^'\n]{0,8000}'"""
    r"""|\$\([^()\n]*\)|\\.|[^\s"'\\,;]"""
    r"""|,(?![A-Za-z_]\w*=|\s)|;(?![A-Za-z_]\w*=|[\s;]|$))+|["'].*"""
)
_ASSIGNED = lazy(rf"(?<![\w.$-])({NAME})=|\bname\W{{1,5}}({NAME})\W{{1,99}}value")
_REFERENCE = lazy(r"\$[{(]{0,2}(\w+)")
_OWN_DEFAULT = lazy(r'\b(\w{1,99})="?\$\{\1\b')
_HANDED_ON = lazy(rf"""(?<![\w.])(?:(?<=--)|(?={NAME}=))({NAME})[= ]["']?\$\{{?(\w+)""")
_GIVEN_AS_ONE = lazy(
    r"""(?:\blogin(?: -p)?|Bearer|sshpass -p|://[^\s:/]+:| -u \S+:) *["']?\$\{?(\w+)"""
    r"""|\$\{?(\w+)\}?"? *\|[^\n|]{0,300}-stdin"""
)
_COMMAND_FOLLOWS = lazy(r"\\$|[\s;](?:[A-Za-z_]+=|\S*(?:docker|podman|torchrun|mpirun|srun|python|ulimit|export))|; ")
_OF_A_CONTAINER = lazy(r'(?:docker|podman) +run\b|"Env"|(?<!\w)env:')
_CONTAINER_WORDS = ("docker", "podman", '"env"', "env:")
# Each form has a name and a value, and keeps every line in place. It is tried only on a text that holds its word.
_FORMS = tuple(
    (word, lazy(pattern, re.MULTILINE))
    for word, pattern in (
        ("=", rf'"(?P<name>{NAME})=(?P<value>{_JSON_STRING})"'),  # docker inspect, and -e "NAME=value"
        ("=", rf"'(?P<name>{NAME})=(?P<value>[^'\n]*)'"),
        ("=", rf"""(?<![\w.$"'-])(?P<name>{NAME})=(?P<value>{_SHELL_VALUE})"""),
        (
            "value",
            rf"""(?P<q>\\?["'])(?i:name|key)(?P=q)\s*:\s*(?P=q)(?P<name>{NAME})(?P=q)\s*,\s*(?P=q)[vV]alue(?P=q)\s*:\s*"""
            r"""(?P=q)(?P<value>(?:(?!(?P=q))(?:[^\\\n]|\\.))*)(?P=q)""",
        ),
        (
            "value:",
            rf"""\{{\s*name:\s*["']?(?P<name>{NAME})["']?,\s*value:\s*(?P<value>(?:[^\n{{}}]|\{{[^\n{{}}]*\}})*)\}}""",
        ),
        ("value:", rf"\{{Name:(?P<name>{NAME}),Value:(?P<value>[^\n,]+)"),  # as the kubelet logs a container
        (
            "value:",
            rf"""\bname:[ \t]*["']?(?P<name>{NAME})["']?[ \t\r]*(?:#.*)?\n(?:[ \t\r]*(?:#.*)?\n){{0,9}}"""
            r"""(?P<indent>(?:[\w.-]+:)?[ \t>]*)value:[ \t]*"""
            r"(?P<value>.+(?:\n(?P=indent)[ \t].*)*)",
        ),
        ("value:", rf"""^[ \t>]*-[ \t]+value:[ \t]*(?P<value>\S.*)\n[ \t>]*name:[ \t]*["']?(?P<name>{NAME})"""),
        ("env", r"^[ \t]*(?:ENV|setenv)[ \t]+(?P<name>\w+)[ \t]+(?P<value>[^=\n].*)"),
        ("-e", r"[ \t]-e(?P<name>[A-Z]\w*)=(?P<value>[^\s\"']+|\"[^\"\n]*\"|'[^'\n]*')"),
        ("-genv", r"[ \t]-genv[ \t]+(?P<name>\w+)[ \t]+(?P<value>[^\s\"']+|\"[^\"\n]*\"|'[^'\n]*')"),
        ("environ[", r"""environ\[["'](?P<name>\w+)["']\][ \t]*=[ \t]*(?P<value>.+)"""),
    )
)
# As printenv prints it, without quotes. pdsh and srun put a prefix before it.
_WHOLE_LINE = lazy(rf"^[ \t>]*(?P<name>{NAME})=(?P<value>[^\"'$\n].*)", re.MULTILINE)
_PREFIXED_LINE = lazy(r"^ *[\w.\[\]-]+: (?P<name>[A-Z_\d]+)=(?P<value>[^\"'$\n](?:(?!: ).){0,200})$", re.MULTILINE)
# The list of `kubectl describe`, Compose or Ray.
_LIST = lazy(r"^([ \t]*)(?:[Ee]nvironment|envs?|env_vars):[ \t\r]*(?:\n\1[ \t].*)+", re.MULTILINE)
_LISTED = lazy(r"""^[ \t]*["']?(?P<name>[A-Z][A-Z0-9_]+)["']?:[ \t]+(?P<value>[^\s,<].*?),?\r?$""", re.MULTILINE)


def withhold(text: Text, whole_file: bool) -> None:
    has_word, is_listed = (
        bool(text.has((*WORDS, "login"))),
        bool(text.has(("environment:", "env:", "envs:", "env_vars:"))),
    )
    may_hold_job = whole_file and (is_listed or bool(text.has(_CONTAINER_WORDS)) or _may_set_a_variable(text))
    if not (has_word or may_hold_job):
        return
    content = text.content
    names = {first or second for first, second in set(_ASSIGNED.findall(content))}
    holds_job = may_hold_job and (any(map(concerns_job, names)) or bool(_OF_A_CONTAINER.search(content)))
    handed_on = _handed_on(content) if "$" in content else set()
    used = set(_REFERENCE.findall(_OWN_DEFAULT.sub("", content))) if may_hold_job and "$" in content else set()

    @cache
    def is_named(name: str) -> bool:
        return name in handed_on or (has_word and name.isupper() and bool(secrecy(name)))

    @cache
    def is_foreign(name: str) -> bool:
        return name.isupper() and not is_allowed(name) and name not in used

    def is_unneeded(found: Found) -> bool:
        if is_named(name := found["name"]):
            text.learn(found["value"])
            return True
        return holds_job and is_foreign(name)

    def is_whole(found: Found) -> bool:
        return not _COMMAND_FOLLOWS.search(found["value"]) and is_unneeded(found)

    # Each pass over a large log takes seconds, so those that can find nothing are left out.
    assigns = any(is_named(name) or (holds_job and is_foreign(name)) for name in names)
    if assigns:
        content = _withhold(_WHOLE_LINE, content, is_whole)
        content = _withhold(_PREFIXED_LINE, content, lambda found: bool(secrecy(found["name"])) and is_whole(found))
    for word, pattern in _FORMS:
        if assigns if word == "=" else word in text.lowered:
            content = _withhold(pattern, content, is_unneeded if word == "=" else _or_by_name(is_unneeded))
    if is_listed and whole_file:
        content = _LIST.sub(lambda each: _withhold(_LISTED, each[0], lambda found: is_foreign(found["name"])), content)
    if has_word and ": " in content:
        content = _withhold(_LISTED, content, lambda found: "_" in found["name"] and bool(secrecy(found["name"])))
    text.becomes(content)


def _or_by_name(is_unneeded: Callable[[Found], bool]) -> Callable[[Found], bool]:
    return lambda found: is_unneeded(found) or bool(secrecy(found["name"]))


def _may_set_a_variable(text: Text) -> bool:
    """A quick test. A job's variables are in capitals, and every job has one with an underscore."""
    if "_" not in text.content:
        return False
    ends = (part[-2:] for part in text.content.split("=", 1000)[:-1])
    return "value" in text.lowered or len(text.content) > 2**12 or any(end.isupper() for end in ends)


def _handed_on(content: str) -> set[str]:
    """Return variables that are assigned to a secret, or passed to a command as one. They are secrets too."""
    assigned = {source for name, source in _HANDED_ON.findall(content) if secrecy(name)}
    given = {first or second for first, second in _GIVEN_AS_ONE.findall(content)}
    return {name for name in assigned | given if not is_allowed(name)}


def _withhold(pattern: re.Pattern[str], text: str, applies: Callable[[Found], bool]) -> str:
    def replace(found: Found) -> str:
        value = found["value"]
        # In a JSON string that was scrubbed by itself, further lines follow.
        if value.startswith((WITHHELD + "\\", WITHHELD + '"')):
            return found[0]
        if applies(found):
            new = WITHHELD + "\n" * value.count("\n")
        elif 0 < value.count("=") < 100:
            # A value that stays may hold further assignments, as a `bash -c` string does.
            new = _withhold(pattern, value, applies)
        else:
            return found[0]
        start, end = (at - found.start() for at in found.span("value"))
        return found[0][:start] + new + found[0][end:]

    return pattern.sub(replace, text)
