"""Reads JSON as people copy it from a manual, and records each flaw that strict JSON forbids, with its line.

The JSON5 libraries accept these files too, but do not report what they forgave or where.
"""

import json

from nodetriage.base.language import tr, translatable
from nodetriage.base.patterns import lazy
from nodetriage.facts.cluster_config import Flaw, Json
from nodetriage.facts.document import Document, Quote
from nodetriage.parse.structured import MAX_DEPTH

_FULL_WIDTH = str.maketrans("\uff0c\uff1a\uff5b\uff5d\uff3b\uff3d", ",:{}[]")
_TOKEN = lazy(
    r"""(?P<comment>//.*|\#.*|/\*[\s\S]*?\*/)|(?P<string>"(?:[^"\\\n]|\\.)*")"""
    r"""|(?P<quoted>'[^'\n]*'|[\u201c\u201d][^\u201c\u201d\n]*[\u201c\u201d])|(?P<word>[\w.+-]+|<\w+>)|\S"""
)
_NUMBER = lazy(r"-?(0|[1-9][0-9]{0,30})(\.[0-9]{1,30})?([eE][+-]?[0-9]{1,2})?")
_LITERALS = {"true": True, "false": False, "null": None, "none": None}


class BrokenJsonError(Exception):
    def __init__(self, what: str, quote: Quote) -> None:
        super().__init__(what)
        self.quote = quote


class LooseReader:
    """Reads one value, from line `start` on."""

    def __init__(self, document: Document, start: int) -> None:
        self.flaws: list[Flaw] = []
        self.index = start  # the line of the next token
        self._document = document
        self._text = "\n".join(document.lines[start:])
        self._tokens = _TOKEN.finditer(self._text)
        self._position = 0
        self._kind: str | None = None
        self._token = ""
        self._advance()

    @property
    def _quote(self) -> Quote:
        return self._document.quote(self.index)

    def _advance(self) -> None:
        for token in self._tokens:
            self.index += self._text.count("\n", self._position, token.start())
            self._position, self._kind, self._token = token.start(), token.lastgroup, token[0]
            if self._kind == "comment":
                self.flaws.append(Flaw(translatable("comments"), self._quote))
                continue
            if self._kind is None and (plain := self._token.translate(_FULL_WIDTH)) != self._token:
                self.flaws.append(Flaw(translatable("full-width punctuation marks"), self._quote))
                self._token = plain
            return
        self._kind, self._token = None, ""

    def value(self, depth: int = 0) -> Json:
        """Read one value. Stop on the outermost value's last token, since other output may follow it."""
        if depth > MAX_DEPTH:
            raise BrokenJsonError(
                tr("it is nested deeper than the limit of {max_depth} levels", max_depth=MAX_DEPTH), self._quote
            )
        found = Json(self._quote)
        if self._token == "{":
            fields: dict[str, Json] = {}
            found.value = fields
            while self._has_item("}", is_first=not fields):
                key, quote = self._key()
                if key in fields:
                    self.flaws.append(Flaw(translatable("repeated keys"), quote))
                fields[key] = self.value(depth + 1)
        elif self._token == "[":
            items: list[Json] = []
            found.value = items
            while self._has_item("]", is_first=not items):
                items.append(self.value(depth + 1))
        else:
            found.value = self._scalar()
        if depth:
            self._advance()
        return found

    def _has_item(self, closer: str, is_first: bool) -> bool:
        """Skip the opening bracket or the comma, and return whether an item follows."""
        separator = self._quote
        separated = is_first or self._token == ","
        if separated:
            self._advance()
        if self._token == closer:
            self.flaws += [Flaw(translatable("trailing commas"), separator)] * (separated and not is_first)
            return False
        if self._token in ("", "}", "]"):
            raise self._unexpected(f"`{closer}`")
        self.flaws += [Flaw(translatable("items without a comma before them"), self._quote)] * (not separated)
        return True

    def _key(self) -> tuple[str, Quote]:
        quote = self._quote
        if self._kind is None:
            raise self._unexpected(tr("a key"))
        self.flaws += [Flaw(translatable("keys without quotes"), quote)] * (self._kind == "word")
        key = self._token if self._kind == "word" else str(self._scalar())
        self._advance()
        if self._token != ":":
            raise self._unexpected("`:`")
        self._advance()
        return key, quote

    def _scalar(self) -> str | int | float | bool | None:
        token = self._token
        if self._kind == "quoted":
            self.flaws.append(Flaw(translatable("single or curly quotes"), self._quote))
            return token[1:-1]
        if self._kind == "string" or _NUMBER.fullmatch(token):
            try:
                parsed: str | int | float = json.loads(token)
            except ValueError as error:
                raise BrokenJsonError(
                    tr("a string holds a tab, or a backslash that escapes nothing"), self._quote
                ) from error
            return parsed
        if self._kind != "word":
            raise self._unexpected(tr("a value"))
        if token not in ("true", "false", "null"):
            self.flaws.append(Flaw(translatable("bare words"), self._quote))
        return _LITERALS.get(token.lower(), token)

    def _unexpected(self, wanted: str) -> BrokenJsonError:
        if not self._token:
            return BrokenJsonError(tr("expected {wanted}, but the file ends", wanted=wanted), self._quote)
        return BrokenJsonError(
            tr("expected {wanted}, but found `{token}`", token=self._token[:20], wanted=wanted), self._quote
        )
