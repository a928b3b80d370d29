"""Reads a short paste that holds only warnings, none of which the catalogue knows."""

from nodetriage.base.patterns import lazy
from nodetriage.facts.document import Document
from nodetriage.facts.node import Node
from nodetriage.facts.runs import LoggedWarning
from nodetriage.knowledge.catalogue import identify, words_in
from nodetriage.knowledge.resources import whole_of
from nodetriage.parse.logs.mentions import Mentions
from nodetriage.parse.parser import Parser

# The usual levels of Python, glog, logrus and Go's loggers.
_WARNING = lazy(
    r"\w*Warning(?::| \|)|\bWARN(?:ING)?\b|\bwarning:|level=warn|\d  ?warn |\[[Ww]arn(?:ing)?\]|\[W[\d ]"
    r"|(?:^|\s)W\d{4}(?:\d{4})? \d\d:|^Deprecated\b"
)
# A notice mentions a later version, gives advice, or names the default that it uses.
_NOTICE = lazy(
    r"(?i)deprecat|Future\w*Warning|(?:will|may) be (?:removed|changed)|in (?:a|the) future|experimental|recommend"
    r"|\bconsider\b|\byou (?:can|may want|should|might want)\b|can potentially|\bto (?:silence|suppress)\b"
    r"|\b(?:by|to|in|using(?: the)?) default\b|\bdefault(?:s|ing) to\b|\bignor(?:ed|ing)\b|\b(?:has|have) no effect"
    r"|(?:unknown|unused|unrecognized) (?:\w+ )?(?:env\w* var|option|argument|config)|\bUse (?:the )?['\"`-]"
)
_TROUBLE = lazy(
    r"(?i)fail|\berror|unable|could(?: not|n't)|can ?not|can't|timed? ?out|\blost\b|unavailable|not available"
    r"|not (?:found|detected|support|compatible|respond)|does not exist|missing|mismatch|denied|refused|corrupt"
    r"|fall(?:s|ing)? ?back|\bslow|degrad|\bon (?:the )?CPU|\bNaN\b|\bstuck\b|\bkill|\bno \w+ (?:\w+ )?found"
)
_WORD = lazy("[A-Za-z]{3}")
_SOFTWARE = ("application", "peer", "settings", "container", "scheduler")
# In a longer log a few warnings are routine, and say nothing of how the run went.
_LINES_FOR_A_WARNING = 7
_MAX_LINES = 200


def _parse(document: Document, node: Node) -> bool:
    """Record the warnings. The file counts as recognised only if every warning is just a notice."""
    if document.observation.key in node.kinds or document.line_number(len(document.lines) - 1) > _MAX_LINES:
        return False
    mentions, lines = Mentions(document), document.lines
    found = [
        _warning(document, index)
        for index, line in enumerate(lines)
        if (level := _WARNING.search(line, 0, 400))
        and _WORD.search(line, level.end())  # a banner's frame says nothing
        and not mentions.at(index, level.start(), only_by_shape=True)
    ]
    node.runs.warnings += found
    is_about_them = sum(map(bool, lines)) <= _LINES_FOR_A_WARNING * len(found)
    warned = {document.index_of(each.quote) for each in found}
    is_calm = not any(_TROUBLE.search(line) for at, line in enumerate(lines) if at not in warned and "INFO" not in line)
    return bool(found) and is_about_them and is_calm and all(each.is_notice for each in found)


def _warning(document: Document, index: int) -> LoggedWarning:
    line = document.lines[index][:2000]
    named = identify(line, words_in([line])(line), list).emitter
    emitter = named.signature if named else None
    of_software = not emitter or whole_of(emitter.concerns) in _SOFTWARE
    is_notice = of_software and bool(_NOTICE.search(line)) and not _TROUBLE.search(line)
    return LoggedWarning(document.quote(index), emitter, is_notice)


WARNINGS = Parser("warnings", _parse, (), "(?i)warn|deprecated|\\bW[\\d ]")
