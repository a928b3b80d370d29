"""Normalises what each tool says about an RDMA port. If readings disagree, the worse one counts."""

import re

from nodetriage.base.patterns import lazy
from nodetriage.facts.document import Quote
from nodetriage.facts.network import RdmaPort
from nodetriage.facts.node import fill
from nodetriage.parse.values import integer

_STATE = lazy(r"(?:\d:\s*)?(?:PORT_)?(ACTIVE|DOWN|INIT|ARMED)", re.IGNORECASE)
_FIRST_MULTICAST_LID = 0xC000
_LINK_LAYERS = {"infiniband": "InfiniBand", "ib": "InfiniBand", "ethernet": "Ethernet"}
# PCI device ids, in decimal. Source: Linux, mlx5/core/main.c
_VIRTUAL_MODELS = {f"MT{number}" for number in (4114, 4116, 4118, 4120, 4122, 4124, 4126, 41683)}


def note_state(port: RdmaPort, text: str | None, quote: Quote, shown: Quote | None = None) -> None:
    """Record a port's state. `quote` names the port, and `shown` is the state's line if that is a different one."""
    if not (found := _STATE.match(text or "")):
        return
    state = found[1].upper()
    if port.state is None or (port.active and state != "ACTIVE"):
        port.active_elsewhere = port.quote if port.active else None
        port.state, port.quote, port.state_quote = state, quote, shown
    elif state == "ACTIVE" and not port.active:
        port.active_elsewhere = quote


def note_physical_state(port: RdmaPort, text: str | None) -> None:
    state = re.sub(r"[^A-Z]", "", (text or "").upper())
    if state and port.physical_state in (None, "LINKUP"):
        port.physical_state = state


def note_rate(port: RdmaPort, rate: float | None, quote: Quote) -> None:
    if rate and (port.rate is None or rate < port.rate):
        port.rate, port.rate_quote = rate, quote


def note_link_layer(port: RdmaPort, text: str | None) -> None:
    fill(port, link_layer=_LINK_LAYERS.get((text or "").lower()))


def note_model(port: RdmaPort, model: str | None) -> None:
    fill(port, hca_type=model or None)
    port.virtual_function |= model in _VIRTUAL_MODELS


def note_firmware(port: RdmaPort, text: str | None, quote: Quote) -> None:
    if version := re.match(r"\d+(?:\.\d+)+", text or ""):
        fill(port, firmware=version[0], firmware_quote=quote)


def note_system_guid(port: RdmaPort, text: str | None) -> None:
    digits = (text or "").lower().removeprefix("0x").replace(":", "")
    # A masked GUID would make all ports look like one card.
    if re.fullmatch(r"[0-9a-f]{16}", digits) and len(set(digits[-6:])) > 1:
        fill(port, system_guid=digits)


def note_lid(port: RdmaPort, text: str | None) -> None:
    lid = integer(text, 16 if (text or "").startswith("0x") else 10)
    if lid and lid < _FIRST_MULTICAST_LID:
        fill(port, lid=lid)
