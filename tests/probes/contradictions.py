"""Finds words of a finding that go against its severity or its drain."""

import re

_CONDITION = re.compile(r"\b(if|unless|when|where|otherwise|only|usually|after|until)\b", re.IGNORECASE)


def _outright(pattern, text):
    sentences = re.split(r"(?<=\.) ", text)
    return any(re.search(pattern, each) and not _CONDITION.search(each) for each in sentences)


def contradictions(finding):
    asks_for_a_drain = _outright(r"(^Drain|(,|and|so) drain) |^Keep the node drained", finding.advice)
    words = f"{finding.explanation} {finding.advice}"
    if asks_for_a_drain and not (finding.drain or finding.may_need_a_drain or finding.silenced):
        yield f"{finding.code} says to drain, and that no drain is needed: {finding.advice}"
    if finding.drain and _outright(r"no reason to drain|node (itself )?is (healthy|fine)|in service", words):
        yield f"{finding.code} drains a node that it calls healthy: {words}"
    if finding.is_fault and _outright(r"^No action is needed", finding.advice):
        yield f"{finding.code} is a fault that needs no action"
    if not finding.is_fault and finding.needs_no_action != finding.advice.startswith("No action is needed"):
        yield f"{finding.code} has needs_no_action={finding.needs_no_action}, and says: {finding.advice}"
    is_harmless = _outright(r"(is|are) harmless", f"{finding.title}. {finding.explanation}")
    if is_harmless and re.search(r"marginal|can hang|reseated|[Pp]ower-cycle|[Rr]eplace", words):
        yield f"{finding.code} calls harmless what it warns of: {words}"
