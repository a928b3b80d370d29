"""Decides how serious an Xid is, and whether it still applies to the GPU."""

import re
from typing import Literal

from nodetriage.base.language import tr
from nodetriage.base.patterns import lazy
from nodetriage.facts.events import Event
from nodetriage.facts.node import Node
from nodetriage.knowledge import nvlink5
from nodetriage.knowledge.xids import SERIOUS, Action, xid

Weight = Literal["critical", "warning", "application", "notice"]
_OFF_THE_BUS, _CHANNEL_TIMEOUT = 79, 8
CAUSED_BY = lazy(r"caused by previous Xid (\d{1,4})\b")
_RECOVERY = lazy(r"\bto 0x\w+ \(([^)]*)\)")


def recovery_asked(event: Event) -> str | None:
    """Return the recovery action that an Xid 154 asks for."""
    found = _RECOVERY.search(event.fields.get("text", "")) if event.fields.get("code") == "154" else None
    return found[1] if found and found[1] != "None" else None


def is_off_the_bus(event: Event) -> bool:
    return event.kind == "off-the-bus" or event.number("code") == _OFF_THE_BUS


def link_error(event: Event) -> nvlink5.LinkError | None:
    is_nvlink5 = event.kind == "xid" and event.number("code") in nvlink5.XIDS
    return nvlink5.decode(event.fields.get("text", "")) if is_nvlink5 else None


def own_faults(events: list[Event]) -> list[Event]:
    """Return serious Xids that point at the GPU itself. Leave out links that a switch took down, and their resets."""
    outside = {event for event in events if (error := link_error(event)) and error.suspect not in ("gpu", "signal")}
    periods = {event.period for event in outside}
    return [
        event
        for event in events
        if weight(event) == "critical" and event not in outside
        if not (family(event) == "summary" and event.period in periods)
    ]


def family(event: Event) -> str:
    """Return the Xid's family. Xids of one family are treated as the same fault."""
    entry = xid(_OFF_THE_BUS if is_off_the_bus(event) else event.number("code"))
    return entry.kind if entry else event.fields["code"]


def action_for(event: Event) -> Action:
    entry = None if event.kind == "off-the-bus" else xid(event.number("code"))
    if is_off_the_bus(event):
        return "reboot"
    if entry is None:
        return "report"
    if entry.action != "follow":
        return entry.action
    if entry.kind == "summary":
        asked = recovery_asked(event)
        return "none" if asked is None else "reboot" if "Reboot" in asked else "reset" if "Reset" in asked else "report"
    if error := link_error(event):
        return error.action
    if entry.kind == "link":
        text = event.fields.get("text", "")  # an error that ended a job's channels was fatal
        return "reset" if re.search(r"\bFatal\b", text) or CAUSED_BY.search(text) else "none"
    return "reset" if entry.kind == "memory" else "none"


def weight(event: Event) -> Weight:
    entry, action = None if event.kind == "off-the-bus" else xid(event.number("code")), action_for(event)
    if action in SERIOUS:
        return "critical"
    # Xid 8 is most often a kernel that ran into the display's watchdog.
    if entry and (entry.kind == "application" or entry.code == _CHANNEL_TIMEOUT):
        return "application"
    return "notice" if action == "none" or (entry and entry.kind == "display") else "warning"


def why_over(event: Event, node: Node, reset_was_asked: bool) -> str | None:
    """Return why this Xid is history, or None. A reset logs nothing, so a live GPU's state is checked too."""
    if event.ended_by:
        return tr("The node, the driver or the GPU has been restarted since.")
    gpu = node.gpu_at(event.device)
    if not (node.has_read("gpu") and gpu and gpu.known_to_driver) or gpu.unreachable or gpu.needs_reset:
        return None
    wanted = gpu.readings.word("recovery_action")
    if wanted not in (None, "None") or gpu.readings.raised(
        "reset_required", "drain_and_reset", "rows_pending", "pages_pending"
    ):
        return None
    if reset_was_asked and wanted == "None":
        return tr("The driver asked for a recovery then and asks for none now, so the GPU has been reset since.")
    age = event.age or 0
    if age > node.profile.window and looks_recovered(event, node):
        return tr("The GPU's present state shows that it has been reset since.")
    # These faults do not pass with time, so the driver must report that no recovery action is needed.
    if wanted is None and action_for(event) in ("reboot", "check-hardware", "replace"):
        return None
    if age > 3600 * node.profile.threshold("xid_hours") and not gpu.readings.number("ecc_uncorrectable"):
        return tr("That was {hours:.0f} hours ago, and the GPU answers and asks for no reset.", hours=age / 3600)
    return None


def looks_recovered(event: Event, node: Node) -> bool:
    """Whether a GPU that fell off the bus now answers, or its memory errors have been cleared."""
    gpu = node.gpu_at(event.device)
    if not (node.has_read("gpu") and gpu and gpu.known_to_driver) or gpu.unreachable:
        return False
    entry = None if event.kind == "off-the-bus" else xid(event.number("code"))
    cleared = gpu.readings.number("ecc_uncorrectable") == 0 and bool(gpu.readings.number("ecc_uncorrectable_lifetime"))
    return is_off_the_bus(event) or (cleared and entry is not None and entry.kind == "memory")
