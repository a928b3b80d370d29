"""Programs that take a secret as a positional argument, by a one-letter option or on standard input."""

import re

from nodetriage.inputs.secrets.names import is_a_value, looks_random
from nodetriage.inputs.secrets.rule import WORD, Found, Rule, Text, withheld
from nodetriage.knowledge.variables import WITHHELD

# The rest of one command, which may go on over several lines.
_REST = r"(?:[^\n|;&\\]|\\\r?\n|\\.){0,2000}"
# By the word that marks the command: the command, and its options that take a secret.
_OPTIONS = {
    "sshpass": (r"sshpass(?= +-p)", "p"),
    "login": (r"(?:docker|podman|nerdctl|buildah|skopeo|crane|oras|registry|az|oc|cf) login", "p"),
    "mysql": (r"mysql\w*", "p"),
    "mongo": (r"mongo(?:sh|dump)?", "p"),
    "redis-cli": ("redis-cli", "a"),
    "ipmi": (r"ipmitool|ipmi-\w+|ipmipower", "Ppk"),
    "racadm": ("racadm", "p"),
    "redfishtool": ("redfishtool", "p"),
    "ldap": (r"ldap(?:search|add|modify|whoami)", "w"),
    "snmp": (r"snmp(?:bulk)?(?:walk|get|set)", "cAX"),
    "zip ": (r"(?:un)?zip", "P"),
    "util": (r"(?:obs|oss|tos)util\d*", "ikt"),
    "coscmd": ("coscmd config", "ast"),
}


def _after_options(letters: str, value: str) -> str:
    def hidden(found: Found) -> str:
        return found[1] + withheld(found[2]) if is_a_value(found[2]) else found[0]

    # sshpass is followed by another command, whose -p is a port.
    most = 1 if value.lstrip().startswith("-p") and letters == "p" else 0
    return re.sub(rf"(\s-[{letters}][ =]?)((?!-){WORD})", hidden, value, count=most)


def _rule(word: str, command: str, letters: str) -> Rule:
    pattern = rf"\b(?:{command})(?= )(?P<value>{_REST})"
    return Rule((word,), pattern, lambda found: _after_options(letters, found["value"]), spans_lines=True)


def _if_given(found: Found) -> str | None:
    return withheld(found["value"]) if is_a_value(found["value"]) else None


def _random_words(found: Found) -> str:
    return re.sub(r"""(?<![^\s"'(=,])\w[\w+/=-]+(?![^\s"'),])""", _word, found["value"])


def _word(found: Found) -> str:
    return WITHHELD if looks_random(found[0]) else found[0]


_READS_ONE = (
    r"(?:[^\n|;&]{0,300}(?:-stdin|--with-token|\blogin\b)|(?:sudo )?(?:chpasswd|passwd|kinit)\b|sudo (?:-\w+ )*-\w*S)"
)
_ON_A_LINE = (
    *(_rule(word, *usage) for word, usage in _OPTIONS.items()),
    Rule(
        (" -u", "-user", "--creds", "--auth", " -a "),
        r"""\s(?:-[uU] ?|--(?:proxy-)?user[ =]|--(?:src-|dest-)?creds[ =]|--auth[ =]|-a )["']?"""
        r"""(?!\d+:|\$[({]|root:root)[\w.@$\\-]*[:%](?P<value>(?!//|\d{1,5}\s)[^\s"']+)""",
        _if_given,
    ),
    Rule(
        ("stdin", "login", "passwd", "sudo ", "kinit"),
        rf"""\b(?:echo|printf)(?: +-\w+| +["']?%s(?:\\n)?["']?)* +(?P<value>{WORD}) *(?=\| *{_READS_ONE})""",
        _if_given,
    ),
    Rule(
        ("<<<",),
        rf"(?:-stdin|--with-token|\blogin|sudo -S|passwd|kinit)\b[^\n<]{{0,200}}<<< *(?P<value>{WORD})",
        _if_given,
    ),
    Rule(("--from-literal",), rf"""--from-literal[= ]["']?[\w.-]+=(?P<value>{WORD})""", _if_given),
    Rule(("mc ",), rf"\bmc (?:alias set|config host add) +\S+ +\S+ +{WORD} +(?P<value>{WORD})"),
    Rule(("lftp",), r"""\blftp (?:\S+ ){0,6}?-u ?["']?[^\s,]+,(?P<value>[^\s"']+)""", _if_given),
    Rule(("htpasswd",), rf"\bhtpasswd +-\w*b\w* +(?:\S+ +){{1,2}}(?P<value>{WORD})", _if_given),
    Rule(("pass:",), rf"""(?<=[ "'])pass:(?P<value>{WORD})""", _if_given),
    Rule(("identified by",), rf"(?i:identified by) +(?P<value>{WORD})"),
    Rule(("auth",), r"""(?i:auth)(?: ?= ?)?\(["'][^"'\n]*["'], *(?P<value>"[^"\n]+"|'[^'\n]+')"""),
    # `wandb login KEY`, `login("KEY")`, `Credentials(AK, SK)` and their like.
    Rule(
        ("login", "credential", "authtoken"),
        r"(?:(?<=[a-z] )login |\b(?:add-)?authtoken |(?:[lL]ogin|Credentials?)\()(?P<value>[^\n|;&)]{1,500})",
        _random_words,
    ),
    Rule(("lab login", "wandb login"), r"(?:wandb|swanlab) login (?:-[\w-]+ )*(?P<value>\w[\w-]{19,})"),
)


def _as_a_list(found: Found) -> str:
    """Scrub a command written as a list, as Python, Kubernetes and `docker inspect` print it."""
    parts = re.split(r"""(["'], ?["'])""", found["value"])
    line = Text(" ".join(part.replace(" ", "\0") or "\0" for part in parts[::2]))
    for rule in _ON_A_LINE:
        rule.apply(line)
    if WITHHELD in line.content and len(words := line.content.split(" ")) == len(parts[::2]):
        parts[::2] = [
            new.replace("\0", " ") if WITHHELD in new else old for old, new in zip(parts[::2], words, strict=True)
        ]
    return "".join(parts)


RULES = (*_ON_A_LINE, Rule(("['", '["'), r"""\[["'](?P<value>[^\[\]\n]{1,4000})["']\]""", _as_a_list))
