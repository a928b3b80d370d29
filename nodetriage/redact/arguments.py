"""Drops the arguments of users' programs. Those of a launcher stay, since findings rest on them."""

import re

from nodetriage.base.patterns import lazy
from nodetriage.knowledge.variables import WITHHELD

_GAP = r"(?:[ \t]|\\\r?\n)+"
_ARGUMENT = r"""(?!\d?>)(?:(?:[^\s|;&<>"'\\)]*=)?(?:"[^"\n]*"|'[^'\n]*')|[^\s|;&<>"'\\)`]+)"""
_OF_A_SCRIPT = lazy(
    rf"((?:\b(?:python[\d.]*|torchrun|deepspeed|accelerate)(?:{_GAP}{_ARGUMENT}){{0,60}}?|\b(?:ba)?sh){_GAP}[\w./${{}}-]+\.(?:py|sh)"
    rf"|\bpython[\d.]*(?: -u)? -m (?!torch\.distributed)[\w.]+)((?:{_GAP}{_ARGUMENT})+)"
)
_IN_A_LIST = lazy(r"""(\.py"?)((?:,\s*"[^"\n]*")+(?=\s*\])|(?:\r?\n[ \t]*- (?![\w.-]+:\s).*)+)""")
_OF_A_LISTED_PROCESS = lazy(
    r"^(\S+ +\d+ +(?:[\d.]+ +[\d.]+ +\d+ +\d+ +\S+ +\S+ +\S+|\d+ +\d+ +\S+ +\S+) +[\d:-]{4,} +[^\s\[]+"  # ps
    r"|[ \t]*[├└|`][─-] ?\d+ \S+) .+",  # systemctl status
    re.MULTILINE,
)
_OF_A_HOLDER = lazy(r'("command": ?"[^" ]+) [^"]*(?=", ?"minors")')


def without_arguments(text: str) -> str:
    """Drop the arguments, but keep every line, so that evidence keeps its line numbers."""

    def of_a_script(found: re.Match[str]) -> str:
        return f"{found[1]} " + "\\\n" * found[2].count("\n") + WITHHELD

    def in_a_list(found: re.Match[str]) -> str:
        return found[1] + re.sub(r'(- |,\s*)(?:(?<=- ).+|"[^"\n]*")', rf'\1"{WITHHELD}"', found[2])

    text = _OF_A_LISTED_PROCESS.sub(r"\1", _OF_A_HOLDER.sub(r"\1", text))
    return _IN_A_LIST.sub(in_a_list, _OF_A_SCRIPT.sub(of_a_script, text))
