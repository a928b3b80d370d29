"""`dcgmi diag`, `dcgmi health -c` and `dcgmi nvlink -e` with -j, from DCGM 2 to 4."""

import re
from collections.abc import Iterator

from nodetriage.base.language import translatable
from nodetriage.facts.document import Document, Quote
from nodetriage.facts.node import Node
from nodetriage.facts.runs import DcgmResult
from nodetriage.parse.parser import Parser
from nodetriage.parse.runs.dcgm import MAX_MESSAGE, MAX_QUOTES, add_results
from nodetriage.parse.structured import Tree, trees
from nodetriage.parse.values import integer

_NOT_TESTED = ("skip", "not run")
_LINK_ERRORS = {
    "CRC FLIT Error": "crc",
    "CRC Data Error": "crc",
    "Replay Error": "replay",
    "Recovery Error": "recovery",
}


def _quote(tree: Tree) -> Quote:
    """Quote from this value on, since the file may be a single line."""
    line = tree.document.lines[tree.index]
    return tree.document.quote_at(tree.index, max(0, line.find(tree.text[:40])))


def _result(check: str, status: Tree, messages: list[Tree]) -> DcgmResult:
    text = "".join("".join(message.text.split()) for message in messages)[:MAX_MESSAGE]
    quotes = [_quote(tree) for tree in (status, *messages)[:MAX_QUOTES]]
    return DcgmResult(check, status.text.lower().startswith("fail"), quotes, text)


def _warnings(result: Tree) -> list[Tree]:
    """Return a result's warnings. Depending on the release they are one text, a list of texts or a list of objects."""
    listed = result["warnings"]
    return [text for each in (listed, *listed) if (text := each if each.text else each["warning"]).text]


def _diagnostic(test: Tree) -> Iterator[DcgmResult]:
    """Yield a test's results. Its summary repeats their messages, and adds those that concern no single GPU."""
    told: set[str] = set()
    for result in filter(None, (*test["results"], test["test_summary"])):
        status, messages = result["status"].text.lower(), [each for each in _warnings(result) if each.text not in told]
        told.update(each.text for each in messages)
        # A test that passed can still carry an error.
        if status not in _NOT_TESTED and (messages or status != "pass"):
            yield _result(test["name"].text, result["status"], messages)


def _health(body: Tree) -> Iterator[DcgmResult]:
    rows = [*body.fields.items(), *(row for tree in body.walk() for row in tree["children"].fields.items())]
    for name, row in rows:
        if row["value"].text not in ("", "Healthy"):
            yield _result(name, row["value"], list(row["overflow"]))


def _read_link_errors(report: Tree, node: Node) -> bool:
    named = next(filter(None, (re.fullmatch(r"GPU (\d{1,3})", text) for text in report["header"].texts)), None)
    counts = [
        (int(link[1]), kind, errors, _quote(row["children"][label]["value"]))
        for name, row in report["body"].fields.items()
        if (link := re.fullmatch(r"Link (\d{1,2})", name))
        for label, kind in _LINK_ERRORS.items()
        if (errors := integer(row["children"][label]["value"].text)) is not None
    ]
    if named and counts:
        gpu = node.add_gpu(report["header"].quote, index=int(named[1]))
        for number, kind, errors, quote in sorted(counts, key=lambda each: each[2]):  # the larger CRC count stays
            gpu.link_errors[number, kind] = (errors, quote)
    return bool(named and counts)


def _read(tree: Tree, node: Node) -> bool:
    if tests := [test for category in tree["test_categories"] for test in category["tests"]]:
        add_results(node, [result for test in tests for result in _diagnostic(test)])
    if error := tree["runtime_error"]:
        add_results(node, [DcgmResult("the run itself", True, [_quote(error)], "".join(error.text.split()))])
    if health := tree["body"]["Overall Health"]:
        add_results(node, list(_health(tree["body"])))
    has_links = "NVLINK Error Counts" in tree["header"].texts and _read_link_errors(tree, node)
    return bool(tests or error or health or has_links)


def parse(document: Document, node: Node) -> bool:
    """Search the whole tree, since with --iterations, or in another tool's report, the output is nested deeper."""
    return sum(_read(tree, node) for root in trees(document) for tree in root.walk() if tree.fields) > 0


DCGM_JSON = Parser(
    "dcgmi-json",
    parse,
    marker=r'"DCGM (?:GPU )?Diagnostic"\s*:|"Overall Health"\s*:|"NVLINK Error Counts"',
    title=translatable("dcgmi diag, health and nvlink -e with -j"),
    words=('"DCGM Diagnostic"', '"DCGM GPU Diagnostic"', '"Overall Health"', '"NVLINK Error Counts"'),
)
