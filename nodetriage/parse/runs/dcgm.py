"""The tables of `dcgmi diag` and `dcgmi health`, and the host engine's log."""

import re

from nodetriage.base.language import translatable
from nodetriage.base.patterns import lazy
from nodetriage.facts.document import Document
from nodetriage.facts.node import Node
from nodetriage.facts.runs import DcgmResult
from nodetriage.parse.logs.mentions import Mentions
from nodetriage.parse.parser import Parser

_ROW = lazy(r"\s*\|([^|]{1,60})\|([^|]{1,200})\|?")
_OUTCOME = lazy(r"(?:GPU ?\d{1,3}: )?(Pass|Skip|Not Run|Healthy|Fail(?:ure)?|Warn(?:ing)?)(?: - .*)?")
_LOGGED = lazy(r"Detected a (WARNING|FAILURE) in health system ([\w ]{1,40}): (.{1,1000})", re.IGNORECASE)
MAX_QUOTES = 4
MAX_MESSAGE = 20_000


def parse(document: Document, node: Node) -> bool:
    results: list[DcgmResult] = []
    current, check, has_outcome, in_remark, passed = None, "", False, False, False
    for index, line in enumerate(document.lines):
        if not (row := _ROW.fullmatch(line)):
            current = None if line.strip() else current
            continue
        label, text = row[1].strip().removeprefix("-> "), row[2].strip()
        if outcome := _OUTCOME.fullmatch(text):
            check, has_outcome, in_remark = label or check, True, False
            current, passed = None, outcome[1] == "Pass"
            if outcome[1].startswith(("Fail", "Warn")):
                results.append(current := DcgmResult(check, outcome[1].startswith("Fail"), [document.quote(index)]))
            continue
        if passed and current is None and label.startswith(("Warning", "Error")):  # a test that passed can carry one
            results.append(current := DcgmResult(check, False, []))
        in_remark = label.startswith("Info") if label else in_remark
        if current and text and not in_remark and len(current.message) < MAX_MESSAGE:
            current.message += "".join(text.split())
            current.quotes = [*current.quotes, document.quote(index)][:MAX_QUOTES]
    logged = {}
    for found, quote in Mentions(document).reports(_LOGGED):
        message = "".join(found[3].split())
        logged[message] = DcgmResult(found[2], found[1].upper() == "FAILURE", [quote], message)
    results += logged.values()
    if has_outcome or logged:
        add_results(node, results)
    return has_outcome or bool(logged)


def add_results(node: Node, results: list[DcgmResult]) -> None:
    """Add the results, without the summary rows for a node, a GPU or a group of tests that repeat a row below them."""
    explained = [result for result in results if result.message]
    node.runs.dcgm = [*(node.runs.dcgm or []), *explained, *_bare(results, bool(explained))]


def _bare(results: list[DcgmResult], others_explained: bool) -> list[DcgmResult]:
    explained = {result.check for result in results if result.message}
    return [
        result
        for result in results
        if result.check not in explained
        and not (others_explained and re.fullmatch(r"Overall Health|(?:GPU ID: )?\d+", result.check))
    ]


DCGM = Parser(
    "dcgmi",
    parse,
    marker=r"Health Monitor Report| in health system |\| Overall Health |\| Diagnostic +\| Result"
    r"|-  (?:Deployment|Integration|Hardware|Stress)  -",
    title=translatable("dcgmi diag and dcgmi health"),
    words=("Health Monitor Report", " in health system ", "| Overall Health", "| Diagnostic "),
)
