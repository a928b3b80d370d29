"""Judges whether something is a secret, from its name or from the look of its value."""

import re
from enum import IntEnum
from functools import lru_cache

from nodetriage.base.patterns import lazy
from nodetriage.knowledge.variables import WITHHELD, is_allowed

# Every name that counts below holds one of these, or ends in a short one.
SHORT = ("ak", "sk", "pw", "pat", "sas", "sig", "sign")
WORDS = (
    *("token", "secret", "pass", "pwd", "key", "auth", "cred", "cookie", "dsn", "webhook", "signature", "session"),
    *("jwt", "bearer", "connection", "psk"),
    *(f"{word}{after}" for word in SHORT for after in "=:\"'"),
    *(f"{before}{word} " for word in SHORT for before in "_- "),
    *("ak =", "sk =", "pw ="),
)
_BETWEEN_WORDS = lazy(r"[\W_\d]+|(?<=[a-z])(?=[A-Z])")
_SURE = lazy(
    r"token(?!s|iz|is)|secret|passw|pass_?(?:phrase|code)|credential|authorization|cookie|(?:^|_)(?:jwt|psk|creds)(?:_|$)"
    r"|(?:api|access|private|licen[sc]e|auth|account|app|master|admin|client|encryption|signing|subscription|shared"
    r"|wandb|openai|ngc|hf)_?key|(?:auth|api|access|hf)_?tokens|connection_?string"
)
_LIKELY = lazy(
    r"(?:^|_)(?:pass|pwd?|auth|dsn|ak|sk|pat|sas|cred|webhook|bearer)(?:_|$)|(?:key|pwd|_keys|_sig|signature)$"
    r"|^(?:sig|sign|session|session_?id|keys)$|pass$(?<!bypass)"
)
# A model's tokens, and names that only say where a secret is or how it is used.
_PLAIN = lazy(
    r"(?:^|_)(?:[be]os|pad|unk|sep|cls|mask|eo[dt]|per|max|min|num|next|first|last|stop|image|special)_(?:\w+_)?token"
    r"|token_(?:ids?|dispatch|drop|level|budget|throughput)|_(?:file|path|dir|name|ref|type|len|length|size|count"
    r"|mode|method|policy|ttl|timeout|seconds|enabled|latency|ms|host|port|stdin)$|^(?:(?:old)?pwd|p_?key|[rlm]_?key)$|pub(?:lic)?_?key"
)
_NO_VALUE = lazy(
    rf"(?i:none|null|nil|true|false|yes|no|on|off)$|[-\d.]{{1,4}}$|[\W_]*$|\W*{WITHHELD}"
    rf"|\$[{{(]|\$[A-Z_]+$|\{{\{{|<[\w -]+>?$"
)
_NOT_RANDOM = lazy(r"0x[0-9a-fA-F]+$|[/~.$]|[a-z][a-z.-]+\.[a-z]{2,}/|[a-z\d]{1,8}(?:[_.:/-][a-z\d]{1,8})+$|\w+://")


class Secrecy(IntEnum):
    NONE = 0
    LIKELY = 1  # such as `key` and `sk`, which also name harmless things
    SURE = 2


@lru_cache(maxsize=4096)
def secrecy(name: str) -> Secrecy:
    words = "_".join(filter(None, _BETWEEN_WORDS.split(name))).lower()
    found = Secrecy.SURE if _SURE.search(words) else Secrecy.LIKELY if _LIKELY.search(words) else Secrecy.NONE
    if found and words == "pwd" and name != "PWD":
        return Secrecy.SURE
    return Secrecy.NONE if not found or _PLAIN.search(words) or (name.isupper() and is_allowed(name)) else found


def is_a_value(value: str) -> bool:
    """Whether this is a real value, rather than a switch, a count, a placeholder or a reference to a variable."""
    return not _NO_VALUE.match(value.strip("\"'"))


def looks_random(value: str) -> bool:
    """Whether a value mixes letters with digits or many capitals, and is not a path or a name like `gpu-node-01`."""
    if len(value) < 8 or " " in value or WITHHELD in value or _NOT_RANDOM.match(value):
        return False
    if any(map(str.isdigit, value)):
        return any(map(str.isalpha, value))
    return len(re.findall("[A-Z]{2}[a-z]|[a-z][A-Z]", value)) * 5 > len(value)


def is_secret(name: str, value: str) -> bool:
    level = secrecy(name)
    return bool(level) and is_a_value(value) and (level is Secrecy.SURE or looks_random(value.strip("\"'")))
