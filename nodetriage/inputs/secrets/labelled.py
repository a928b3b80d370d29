"""A secret that follows its name: in JSON, YAML, a table, an option, a URL or a sentence."""

import re

from nodetriage.base.patterns import lazy
from nodetriage.inputs.secrets.names import WORDS, Secrecy, is_a_value, is_secret, looks_random, secrecy
from nodetriage.inputs.secrets.rule import NAME, WORD, Found, Rule, withheld
from nodetriage.knowledge.variables import WITHHELD

_START = r"(?:(?<![\w.])(?<!\w-)|(?<=\\[nt]))"
# Only a name with one of the words is tried, so that a harmless one does not use up the text that follows it.
_STEMS = "|".join(dict.fromkeys(word.strip("=:\"' _-") for word in WORDS))
_NAMED = rf"{_START}(?=[\w.-]{{0,99}}?(?i:{_STEMS}))(?P<name>{NAME})"
_IS = (
    r"""\\*["'`*\]]{0,2}[ \t]*(?:=>|:=|(?:: ?str )?=(?!=)|:(?!:)|\uff1a|\.{3,}"""
    r"""|[|\u2502,](?=[ \t]+[^\s"']+[ \t]*[|\u2502]))[ \t]*"""
)
_QUOTED = r"""(?:\w+\(|[bfru])?(?P<mark>\\*["'`])(?P<value>(?:(?!(?P=mark))(?:[^\\\n]|\\.)){1,8000})(?P=mark)"""
_BARE = r"""(?P<value>[^\s"'`\\\[{(|](?:(?![,;&][\w.-]+[=:]|[,;.)\]}]*(?:[\s"'`\\]|$))\S)*)"""
_STRING = lazy(r"""(\\*["'])(?:(?!\1)[^\n])+\1|[^\s,"'\\]+""")
_SENTENCE_GOES_ON = lazy(r"[.,:]? [A-Za-z\"'(\[/]")
_LETTERS = lazy(r"[A-Za-z][a-z]*(?:-[a-z]+)*:?|[A-Z]{2,5}")
_COMMON = ("key", "keys", "sig", "sign", "signature", "session", "session_id", "sessionid")
_IN_PROSE = ("token", "password", "passphrase", "secret", "key")
_ESCAPED_QUOTE = r'(?:""|&quot;|&#(?:3[49]|x2[27]);|%22)'
_LATER_WORDS = lazy(r"(?<=\s)\S+")


def _if_secret(found: Found) -> str | None:
    name, value = found["name"], found["value"]
    # Before an equals sign, a short name is not just a word of a sentence.
    is_set = secrecy(name) and name.lower() not in _COMMON and found.string.startswith("=", found.end("name"))
    return WITHHELD if is_secret(name, value) or (is_set and is_a_value(value)) else None


def _unless_prose(found: Found) -> str | None:
    """Hide the value unless it is prose, as in `failed to fetch token: connection refused`."""
    is_prose = found["name"].isalpha() and "=" not in found[0] and _LETTERS.fullmatch(found["value"])
    if is_prose and _SENTENCE_GOES_ON.match(found.string, found.end()):
        return None
    return _if_secret(found)


def _each_item(found: Found) -> str | None:
    def item(each: re.Match[str]) -> str:
        mark = each[1] or ""
        return f"{mark}{WITHHELD}{mark}" if is_secret(found["name"], each[0].strip("\\")) else each[0]

    return _STRING.sub(item, found["value"]) if secrecy(found["name"]) else None


def _of_an_option(found: Found) -> str | None:
    """Hide an option's values. Some options take several, as vLLM's --api-key does."""
    if not secrecy(found["name"]) or not is_a_value(first := found["first"]):
        return None
    rest = found["value"][len(first) :]
    return withheld(first) + _LATER_WORDS.sub(lambda each: WITHHELD if looks_random(each[0]) else each[0], rest)


def _whole_phrase(found: Found) -> str | None:
    is_sure = secrecy(found["name"]) is Secrecy.SURE and "pass" in found["name"].lower()
    return WITHHELD if is_sure and is_a_value(found["value"]) else None


def _if_random(found: Found) -> str | None:
    return WITHHELD if secrecy(found["name"]) and looks_random(found["value"]) else None


def _if_alone(found: Found) -> str | None:
    return WITHHELD if looks_random(found["value"]) and "=" not in found["value"].rstrip("=") else None


RULES = (
    Rule(
        ("authorization", "cookie"),
        r"""(?i:authorization|cookie)\\*["']?[ \t]*[:=][ \t]*\\*["']?"""
        r"""(?P<value>(?:(?i:basic|bearer|token|digest|negotiate"""
        r"""|apikey|aws4\S*) |[\w.-]+=)[^"'\\\n]*[^"'\\\s])""",
    ),
    Rule(WORDS, _NAMED + _IS + _QUOTED, _if_secret),
    Rule(WORDS, rf"""{_NAMED}{_IS}[\[(](?P<value>[^\[\](){{}}:]{{1,8000}})[\])]""", _each_item),
    Rule(('": [\n', '": [\r'), rf'"(?P<name>{NAME})": \[(?P<value>[^\[\]{{}}]{{1,8000}})\]', _each_item, True),
    # A password can have spaces in it.
    Rule(
        ("pass",),
        rf"""^[ \t-]*(?P<name>{NAME})[ \t]*[:=][ \t]+(?P<value>[^\s"'|>{{\[][^\r\n:]*?)"""
        r"(?= #|\r?$)",
        _whole_phrase,
    ),
    Rule(WORDS, _NAMED + _IS + _BARE, _unless_prose),
    Rule(
        WORDS,
        rf"(?<![\w-])(?:--|-(?=\w\w\w|[as]k ))(?P<name>{NAME})(?:[ \t]+|=)"
        rf"(?P<value>(?P<first>(?!-){WORD})(?: +\w[\w+/=-]*){{0,9}})",
        _of_an_option,
    ),
    Rule(("\\\n",), rf"--(?P<name>{NAME})[ \t]*\\\n[ \t]*(?P<value>(?!-){WORD})", _if_secret, spans_lines=True),
    # A call's arguments, and a command as a list.
    Rule(WORDS, rf"""(?:\(\\*["']|["']--)(?P<name>{NAME})\\*["'],[ \t]*(?!\\*["']-){_QUOTED}""", _if_secret),
    Rule(('",\n',), rf'"--(?P<name>{NAME})",\s+"(?P<value>[^"\n-][^"\n]*)', _if_secret, spans_lines=True),
    Rule(
        ("- --", '- "--', "- '--"),
        rf"""- ["']?--(?P<name>{NAME})["']?\r?\n[ \t]*- (?P<value>[^\s-].*)""",
        _if_secret,
        True,
    ),
    Rule(("${",), rf"\$\{{(?P<name>{NAME}):?[-=](?P<value>[^{{}}\n]+)", _if_secret),
    Rule(("</",), rf"<(?P<name>{NAME})>(?P<value>[^<\n]+)</", _if_secret),
    Rule(("</value>",), rf"<name>(?P<name>{NAME})</name>\s*<value>(?P<value>[^<\n]+)", _if_secret, spans_lines=True),
    # In a sentence, a table, .netrc or `aws configure set`, only its look distinguishes a value from the next word.
    Rule(
        WORDS,
        rf"""{_NAMED}(?:[ \t]+(?i:is|was|to|provided|used|value|id|for \S+)\b)*[:,]?[ \t]*"""
        rf"""(?<![\w.-])["'`(\[<]?(?=\S{{9}}){_BARE}""",
        _if_random,
    ),
    Rule(
        _IN_PROSE, rf"(?i:\b(?:{'|'.join(_IN_PROSE)}))\b(?:[ ,:]+[a-z]+\b){{1,4}}[,:]? (?=\S{{10}}){_BARE}", _if_alone
    ),
    # Alone on the line below its name, a prompt for it, or the command that prints or reads it.
    Rule(
        (*_IN_PROSE, "config set", "login"),
        rf"(?i:{'|'.join(_IN_PROSE)}|config set|login).{{0,40}}\n"
        r"(?:[\w.-]+: )?[ \t>]*(?P<value>[^\s\"'=:]{10,}=*)\r?$",
        _if_alone,
        spans_lines=True,
    ),
    # Escaped for CSV, HTML or a URL.
    Rule(
        ('""', "&quot;", "&#", "%3d", "%3a"),
        rf"(?:(?<![\w.%-])|(?<=%[0-9A-F]{{2}}))(?P<name>{NAME})(?:{_ESCAPED_QUOTE} ?(?::|%3A) ?{_ESCAPED_QUOTE}|%3[Dd])"
        rf"""(?P<value>(?:(?!{_ESCAPED_QUOTE}|%26)[^\s"'&])+)""",
        _if_secret,
    ),
    Rule(("machine ", "login "), r"\b(?:machine|login) \S+\s+password[ \t]+(?P<value>\S+)", spans_lines=True),
    # Chinese for password, passphrase, key, token and credential.
    Rule(
        ("密码", "口令", "密钥", "秘钥", "令牌", "凭证"),
        r"""(?:密码|口令|密钥|秘钥|令牌|凭证)[是为]?[ \t]*[:=\uff1a]?[ \t]*["'\u201c]?(?P<value>[!#-&(-~]{5,})""",
    ),
)
