"""Ties log events to the GPUs that they concern."""

from nodetriage.base.language import tr
from nodetriage.facts.gpu import DriverError
from nodetriage.facts.log_time import LARGEST_TIME_ZONE, on_one_clock
from nodetriage.facts.node import Node, fill
from nodetriage.parse.logs.proof import are_one_host
from nodetriage.parse.values import gpu_uuid

_ABOUT_A_GPU = ("gpu-identity", "xid", "off-the-bus", "init-failed", "power-cable", "wrong-module", "no-address-space")


def join_events(node: Node) -> None:
    for event in node.events:
        if event.kind == "gpu-identity" and (uuid := gpu_uuid(event.fields["uuid"])):
            for known in node.gpus:
                if known.uuid == uuid and node.gpu_at(event.device) is None:
                    fill(known, bus_id=event.device)
    # Beside GPUs known only by index, one known only by address could be any of them.
    may_add = not node.whole and all(gpu.bus_id for gpu in node.gpus)
    for event in node.events:
        gpu = node.gpu_at(event.device)
        if gpu is None and may_add and event.device and event.kind in _ABOUT_A_GPU:
            gpu = node.add_gpu(event.quote, bus_id=event.device)
            gpu.known_to_driver = False
        if gpu and event.kind in ("gpu-identity", "gpu-serial"):
            fill(gpu, uuid=gpu_uuid(event.fields.get("uuid")), serial=event.fields.get("serial"))
    if not node.whole:
        _end_at_boots_of_other_logs(node)
        _versions(node)


def _end_at_boots_of_other_logs(node: Node) -> None:
    """End events at boots in other logs, since a rotated log lacks the next boot. Allow for different time zones."""
    dated = [event for event in node.events if event.wall]
    clock = dict(zip(dated, on_one_clock([event.wall for event in dated if event.wall]), strict=True))
    boots = {event.host: event for event in sorted(dated, key=clock.__getitem__) if event.kind == "boot"}
    for event in (event for event in dated if event.current and "boot" in event.signature.ended_by):
        for boot in boots.values():
            if boot.log == event.log or clock[boot] - clock[event] <= LARGEST_TIME_ZONE:
                continue
            if boot.host and event.host and are_one_host(boot.host, event.host):
                event.ended_by = boot.quote
            else:
                why = tr("nothing shows that it is the same host's, so this counts as current")
                node.doubts.setdefault(
                    event.quote, tr("{source} shows a later boot, but {why}.", source=boot.quote.source, why=why)
                )


def _versions(node: Node) -> None:
    for event in reversed([event for event in node.events if event.current]):
        if event.kind == "api-mismatch":
            node.driver.errors.append(DriverError("mismatch", event.quote))
            fill(node.driver, library_version=event.fields["client"])
            if "version" in event.fields:
                fill(node.driver, version=event.fields["version"], quote=event.quote)
        elif event.kind == "driver-loaded":
            fill(node.driver, version=event.fields["version"], quote=event.quote)
        elif event.kind == "fabric-manager-mismatch":
            fill(node.host, fabric_manager_version=event.fields["own"], fabric_manager_quote=event.quote)
            fill(node.driver, version=event.fields["driver"], quote=event.quote)
