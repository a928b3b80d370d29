"""The single catalogue of log messages: messages/*.toml, with a site's own files taking precedence."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from itertools import chain, count
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

import msgspec
from msgspec import Struct

from nodetriage.knowledge import load
from nodetriage.knowledge.signature import LEFTOVER, ErrorCode, Role, Signature, SignatureFile

if TYPE_CHECKING:
    from nodetriage.base.word_search import WordSearch

_FOLDER = Path(__file__).with_name("messages")
INDEX = Path(__file__).with_name("message_index.jsonl")
_SHORT_TEXT, _FEW_TEXTS = 2**11, 4
_searches = count()
_ROLES = get_args(Role)
_Rank = tuple[bool, bool, int, bool, bool, str, int]

# This is global, since large logs and live kernel logs are filtered before any node exists.
_site_files: list[SignatureFile] = []
_ranks: dict[Signature, _Rank] = {}


class Match(Struct, frozen=True):
    signature: Signature
    fields: dict[str, str]
    position: int


class Meaning(Struct, frozen=True):
    """What the catalogue says of one message."""

    match: Match | None
    events: list[Match]
    emitter: Match | None


class _Entry(Struct, frozen=True, cache_hash=True, gc=False):
    """The text of one table in a bundled file. Parsing them all is slow, so each is parsed only when needed."""

    file: str
    place: int
    text: str


class Listing(Struct, frozen=True):
    """The index entry of one bundled file. A text needs few of the files, so the others are not opened."""

    file: str
    codes: list[str]
    words: list[str]


@cache
def _index() -> list[Listing]:
    return msgspec.json.Decoder(Listing).decode_lines(INDEX.read_bytes())


def listings() -> list[Listing]:
    """Build the index entries from the files themselves, for `python -m tests.index` to write."""
    return [
        Listing(name, [_code(each).name for each in _of_kind("code", [name])], list(_entries_by_word(name)))
        for name in sorted(path.stem for path in _FOLDER.glob("*.toml"))
    ]


def file_names() -> list[str]:
    return [each.file for each in _index()]


@cache
def _entries(file: str) -> list[_Entry]:
    """Split a file into its tables. The first entry holds the text above the rows."""
    text = (_FOLDER / f"{file}.toml").read_text(encoding="utf-8")
    return [_Entry(file, *each) for each in enumerate(f"\n{text}".split("\n[["))]


def _of_kind(kind: str, files: Iterable[str]) -> Iterator[_Entry]:
    head = f"{kind}]]"
    return (each for file in files for each in _entries(file) if each.text.startswith(head))


@cache
def _entries_by_word(file: str) -> dict[str, list[_Entry]]:
    """Index a file's rows by word. Only each row's first line, `words`, is parsed, and as JSON, which is faster."""
    by_word = defaultdict(list)
    for entry in _of_kind("signature", [file]):
        for word in msgspec.json.decode(entry.text.split("\n", 2)[1].removeprefix("words = ")):
            by_word[word].append(entry)
    return dict(by_word)


def _files_with(word: str) -> list[str]:
    return [each.file for each in _index() if word in each.words]


def _all_words() -> Iterator[str]:
    return chain(*(each.words for each in _index()), site_words())


def _parsed(text: str) -> dict[str, Any]:
    import tomli

    return tomli.loads(text)


@cache
def _shared(file: str) -> dict[str, Any]:
    """A file's table `every` holds what all of its signatures share."""
    return dict(_parsed(_entries(file)[0].text).get("every", {}))


@cache
def _signature(entry: _Entry) -> Signature:
    signature = msgspec.convert(_shared(entry.file) | _parsed(entry.text.partition("\n")[2]), Signature)
    _rank(signature, True, entry.file, entry.place)
    return signature


@cache
def _code(entry: _Entry) -> ErrorCode:
    return msgspec.convert(_parsed(entry.text.partition("\n")[2]), ErrorCode)


@cache
def bundled(name: str) -> SignatureFile:
    codes, rows = (_of_kind(kind, [name]) for kind in ("code", "signature"))
    return SignatureFile(list(map(_code, codes)), list(map(_signature, rows)))


def _rank(each: Signature, is_bundled: bool, file: str, place: int) -> None:
    """Rank a signature: a whole message before a part, and a part before a shape.

    NCCL, with its own codes, before CUDA.
    """
    is_general = bool(each.table) != (each.role in LEFTOVER)
    is_last_resort = each.role in (*LEFTOVER, "step")
    _ranks[each] = (is_last_resort, is_bundled, _ROLES.index(each.role), is_general, not each.codes, file, place)


def bundled_files() -> dict[str, SignatureFile]:
    return {name: bundled(name) for name in file_names()}


def use_site_files(files: list[SignatureFile]) -> None:
    if files or _site_files:
        _site_files[:] = files
        for place, signature in enumerate(_site_signatures()):
            _rank(signature, False, "", place)
        for derived in (search, _with_word, error_code):
            derived.cache_clear()


def _site_signatures() -> list[Signature]:
    return [each for file in _site_files for each in file.signature]


def site_words() -> tuple[str, ...]:
    return tuple(word for each in _site_signatures() for word in each.words)


@cache
def search() -> "WordSearch":
    from nodetriage.base.word_search import WordSearch

    return WordSearch(_all_words())


def words_in(lines: list[str]) -> Callable[[str], set[str]]:
    """Return a word search for these lines.

    For a few short texts, building the search for all words is not worth it.
    """
    if sum(map(len, lines)) > _SHORT_TEXT or search.cache_info().currsize or next(_searches) > _FEW_TEXTS:
        return search().all_in
    present = list(filter("\n".join(lines).__contains__, _all_words()))
    return lambda line: set(filter(line.__contains__, present))


def words_of_large_logs() -> tuple[list[str], list[str]]:
    """Return the words that make a line worth keeping and, separately, those of a job's steps, which fill its log."""

    def having(entries: list[_Entry], *roles: str) -> list[bool]:
        return [any(f'\nrole = "{role}"' in each.text for role in roles) for each in entries]

    listed = [each for file in file_names() for each in _entries_by_word(file).items()]
    telling = [word for word, entries in listed if not all(having(entries, "ignored", "emitter", "step"))]
    steps = [word for word, entries in listed if any(having(entries, "step"))]
    return [*dict.fromkeys(telling), *site_words()], list(dict.fromkeys(steps))


def error_codes() -> list[ErrorCode]:
    return [*map(_code, _of_kind("code", file_names())), *(code for file in _site_files for code in file.code)]


@cache
def error_code(name: str) -> ErrorCode:
    head = f'code]]\nname = "{name}"'
    files = (each.file for each in _index() if name in each.codes)
    own = (_code(each) for each in _of_kind("code", files) if each.text.startswith(head))
    return next(chain((code for file in _site_files for code in file.code if code.name == name), own))


@cache
def _with_word(word: str) -> list[Signature]:
    own = (_signature(each) for file in _files_with(word) for each in _entries_by_word(file)[word])
    return [*(each for each in _site_signatures() if word in each.words), *own]


@cache
def _fragments() -> dict[str, str]:
    return load("fragments.toml", dict[str, str])


@cache
def compiled(signature: Signature) -> re.Pattern[str]:
    def fragment(found: re.Match[str]) -> str:
        if found[1] == "SERIOUS_XID":
            from nodetriage.knowledge.xids import serious_xids

            return f"(?:{'|'.join(map(str, serious_xids()))})"
        return f"(?:{_fragments()[found[1]]})" if found[1] in _fragments() else found[0]

    return re.compile(re.sub(r"%([A-Z_]+)%", fragment, signature.pattern) or "|".join(map(re.escape, signature.words)))


def decoded(table: str, number: str) -> Signature | None:
    """Return the table's row for this number, or else its row for any other number."""
    rows = [each for each in _entries(table) if "\nnumbers = " in each.text]
    listed = ((wanted, _signature(each)) for wanted in (number, "other") for each in rows if f'"{wanted}"' in each.text)
    return next((row for wanted, row in listed if wanted in row.numbers), None)


def _matches(text: str, words: set[str], following: Callable[[], list[str]]) -> Iterator[Match]:
    for signature in sorted({each for word in words for each in _with_word(word)}, key=_ranks.__getitem__):
        seen = " ".join([text, *following()[: signature.lines - 1]]) if signature.lines > 1 else text
        if any(other in seen for other in signature.unless) or not (found := compiled(signature).search(seen)):
            continue
        fields = signature.fields | {name: value for name, value in found.groupdict().items() if value}
        row = decoded(signature.table, fields["number"]) if signature.role == "carrier" else signature
        if row and (row is signature or not any(other in seen for other in row.unless)):
            yield Match(row, fields, found.start("_at" if "_at" in fields else 0))


def identify(text: str, words: set[str], following: Callable[[], list[str]]) -> Meaning:
    """Identify a message.

    `words` are the words of `search()` in the text, and `following` gives the messages below it.
    """
    found = sorted(_matches(text, words, following), key=lambda each: (_ranks[each.signature], -len(each.fields)))
    events = {each.signature.kind: each for each in reversed(found) if each.signature.role == "event"}
    match = next((each for each in found if each.signature.role not in ("event", "emitter")), None)
    emitter = next((each for each in found if each.signature.role == "emitter"), None)
    is_explained = events and match and match.signature.role in LEFTOVER
    return Meaning(None if is_explained else match, [*reversed(events.values())], emitter)
