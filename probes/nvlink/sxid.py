"""NVSwitch errors (SXid), from the kernel log and fabric manager's. B200 and B300 have none."""

from collections.abc import Iterator

from nodetriage.base.language import tr
from nodetriage.base.text import series
from nodetriage.diagnose.finding import Code
from nodetriage.diagnose.probe import Probe, Result
from nodetriage.facts.events import Event
from nodetriage.facts.node import Node
from nodetriage.knowledge.xids import sxid
from nodetriage.probes.absence import not_here
from nodetriage.probes.logged import ends, grouped, occurrences, without_kernel_log
from nodetriage.probes.reported import known

FATAL = Code(
    name="sxid-fatal",
    summary="An NVSwitch logged a fatal error (SXid)",
    explanation="Jobs that used the switch port have been ended, with Xid 74 or 45, and it stays down until a reset.",
    advice="Drain the node, then reset all GPUs and NVSwitches with the guided fix. If it happens again, report it to "
    "the hardware vendor.",
    source="Fabric Manager user guide",
    severity="critical",
    owner="node-hardware",
    drain=True,
    fix="fabricmanager-restart",
)
NOTICE = Code(
    name="sxid-notice",
    summary="NVSwitch errors that are not fatal, or are in the past",
    explanation="Non-fatal SXids are for information: the switch carried on.",
    advice="No action is needed, unless jobs failed at the same time.",
    needs_no_action=True,
    source="Fabric Manager user guide",
    severity="info",
    owner="node-hardware",
)


def _is_fatal(event: Event) -> bool:
    entry, said = sxid(event.number("code")), event.fields.get("fatality")
    return said.lower() == "fatal" if said else entry is not None and entry.fatality == "always"


def _describe(found: list[Event]) -> str:
    entry = sxid(found[0].number("code"))
    meaning = tr(entry.meaning) if entry else tr("not in the public catalog")
    return tr("SXid {code} ({meaning})", code=found[0].fields["code"], meaning=meaning)


def check(node: Node) -> Iterator[Result]:
    found = node.events_of("sxid")
    if node.whole and not (found or node.nvswitches):
        yield not_here(node, tr("NVSwitch on the PCI bus"), tr("kernel log"))
    elif not node.has_kind("fabric-manager-log"):
        yield from without_kernel_log(node)
    yield from known(node, "nvlink.sxid")
    fatal = [event for event in found if event.current and _is_fatal(event)]
    # Fabric manager's log has no kernel timestamps, so on a live node it only supplements the kernel log.
    if node.has_read("kernel-log") and not any(event.log.startswith("kernel") for event in fatal):
        fatal = []
    for address, own in grouped(fatal, lambda event: event.device).items():
        yield FATAL.finding(
            f"NVSwitch {address}",
            tr("Fatal {sxid} on NVSwitch {address}", sxid=_describe(own), address=address),
            ends(own),
        )
    if rest := [event for event in found if event not in fatal]:
        kinds = series(map(_describe, grouped(rest, lambda event: event.fields["code"]).values()), 3)
        if any(map(_is_fatal, rest)):
            title = tr("Earlier NVSwitch errors, {number} in all: {kinds}", number=occurrences(rest), kinds=kinds)
        else:
            title = tr("Non-fatal NVSwitch errors, {number} in all: {kinds}", number=occurrences(rest), kinds=kinds)
        yield NOTICE.finding("NVSwitches", title, ends(rest))


PROBE = Probe("nvlink.sxid", "NVSwitch errors", check, (FATAL, NOTICE))
