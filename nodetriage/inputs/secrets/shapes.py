"""Secrets that are known by their own shape, or by their place in a URL."""

import re

from nodetriage.inputs.secrets.names import is_a_value, looks_random, secrecy
from nodetriage.inputs.secrets.rule import Found, Rule
from nodetriage.knowledge.variables import WITHHELD

# The prefixes of issuers' keys. Most are in gitleaks' rules. Lengths are left open, since issuers change them.
_PREFIXES = (
    *("hf_", "api_org_", "wandb_v1_", "nvapi-", "sk-", "gsk_", "xai-", "pplx-", "r8_", "dapi"),  # models
    *("ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_", "glpat-", "gldt-", "glrt-", "glcbt-", "glptt-"),  # code
    *("dckr_pat_", "npm_", "pypi-", "AKCp", "cmVmd", "sha256~"),  # registries
    *("AKIA", "ASIA", "ABSK", "AKID", "AKLT", "LTAI", "AIza", "ya29.", "GOCSPX-", "dop_v1_", "doo_v1_"),  # clouds
    *(
        "hvs.",
        "hvb.",
        "AGE-SECRET-KEY-",
        "tskey-",
        "dp.pt.",
        "ops_",
        "pul-",
        "pnu_",
        "sk_live_",
        "sk_test_",
        "rk_live_",
    ),
    *("xoxb-", "xoxp-", "xoxa-", "xoxs-", "xoxe-", "xapp-", "glsa_", "glc_", "sntrys_", "sntryu_", "SG."),  # alerts
)
_IN_A_QUERY = ("code", "ticket", "hmac")


def _a_key(found: Found) -> str | None:
    """Hide a value only if it looks like a key: `hf_hub_download_with_retries` is a function."""
    is_key = looks_random(value := found["value"]) and re.search(r"[A-Za-z0-9]{10}", value) and not value.islower()
    return WITHHELD if is_key or re.search(r"[A-Za-z0-9]{24}|^[A-Z2-7]{16}$|^[0-9a-f-]{32}", value) else None


def _in_a_query(found: Found) -> str | None:
    is_named = secrecy(found["name"]) or (found["name"] in _IN_A_QUERY and looks_random(found["value"]))
    return WITHHELD if is_named and is_a_value(found["value"]) else None


def _each_line(found: Found) -> str:
    return re.sub(r"(?<!\\)[A-Za-z0-9+/=]{16,}|[A-Za-z0-9+/=]+(?=\s*$|\\n)", WITHHELD, found["value"], flags=re.M)


RULES = (
    *(
        Rule(
            (prefix.lower(),), rf"(?<![A-Za-z0-9]){re.escape(prefix)}(?P<value>[\w-]{{16,}}(?:\.[\w-]{{8,}})*)", _a_key
        )
        for prefix in _PREFIXES
    ),
    Rule(("eyj",), r"(?<![\w-])(?P<value>eyJ[\w+/-]{10,}(?:\.[\w-]+){0,4}=*)"),  # JSON in base64, as in a JWT
    Rule(("bearer ",), r"\b[Bb]earer +(?P<value>(?![a-z]{1,14}\b)[\w.~+/=-]{8,})"),
    Rule(("$1$", "$2a$", "$2b$", "$2y$", "$5$", "$6$", "$y$"), r"(?P<value>\$(?:[156y]|2[aby])\$[\w./$=]{20,})"),
    Rule(
        ("private key",),
        r"BEGIN[ A-Z0-9]{0,40} PRIVATE KEY(?: BLOCK)?-----"
        r"(?P<value>(?:(?!-----)[\s\S]){0,16000}(?=-----END)|[\s\w+/=]+)",
        _each_line,
        spans_lines=True,
    ),
    # A password may hold a slash or an at sign that should have been escaped.
    Rule(("://",), r"""://(?P<value>[^\s/:@"']*:(?!\d+/)[^\s"']{1,500}|[^\s/"']{1,500})@"""),
    Rule(
        ("@",),
        r"\w:(?P<value>[^\s:/@]{8,200})@(?!sha\d)\w",
        lambda found: WITHHELD if looks_random(found["value"]) else None,
    ),
    Rule(("@tcp(",), r"\w:(?P<value>[^\s:]{1,200})@tcp\("),
    Rule(("://",), r"""[?&](?:amp;)?(?P<name>[\w.-]{1,60})=(?P<value>[^\s&"'\\<>)]+)""", _in_a_query),
    # Whoever knows a webhook's address can post to it.
    Rule(
        ("hook", "/bot"),
        r"""https?://(?:[\w.-]*hook[\w.-]*|[\w.:-]+(?:/[\w.-]+){0,5}?/(?:(?:web)?hooks?\w*(?=/)|bot(?=\d)))"""
        r"""/?(?P<value>[^\s"'\\<>)]+)""",
    ),
)
