"""Reports a paste that has warnings but no error."""

from collections.abc import Iterator

from nodetriage.base.language import tr
from nodetriage.base.text import count, one_line
from nodetriage.diagnose.probe import Result, Unreadable
from nodetriage.facts.node import Node
from nodetriage.knowledge import resources
from nodetriage.probes.reported import code_called


def only_warnings(node: Node) -> Iterator[Result]:
    if read := [each for each in node.runs.warnings if "warnings" in _kinds(node, each.quote.source)]:
        title = tr("The text holds {warnings} of a harmless kind, and no error", warnings=count(len(read), "warning"))
        yield code_called("log-only-notices").finding(read[0].quote.source, title, [each.quote for each in read[:4]])
    elif (others := [each for each in node.runs.warnings if not each.is_notice]) and not node.kinds:
        emitter, quote = (first := min(others, key=lambda each: not each.emitter)).emitter, first.quote
        concerns = emitter.concerns if emitter else "application"
        check = (emitter and emitter.test) or resources.described(concerns, "check")
        who = tr(emitter.who) if emitter else tr("the program")
        title = tr("Unexplained warning from {who}: {text}", who=who, text=one_line(quote.text, 200))
        yield code_called("log-warning-unexplained").finding(
            quote.source,
            title,
            list(dict.fromkeys([quote, *(each.quote for each in others[:3])])),
            detail=tr("It concerns {resource}.", resource=tr(resources.described(concerns, "about"))),
            advice=tr("Run `{check}`. If the job fails or hangs afterwards, give its whole log.", check=check),
        )
        yield Unreadable(title)


def _kinds(node: Node, source: str) -> list[str]:
    return node.kinds.get(node.documents[source].observation.key, [])
