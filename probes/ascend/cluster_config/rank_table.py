"""Does a rank table give each device one rank and one address, and match this node?"""

from collections.abc import Iterator

from nodetriage.base.language import tr
from nodetriage.base.text import count, series
from nodetriage.diagnose.finding import Finding
from nodetriage.facts.cluster_config import ClusterConfig, Json
from nodetriage.facts.node import Node
from nodetriage.probes.ascend.cluster_config.codes import BAD_FIELD, INCONSISTENT, NOT_THIS_NODE, at_lines, repeats

_LONGEST_SERVER_ID = 64  # Source: HCCL's user guide


def check(config: ClusterConfig, node: Node) -> Iterator[Finding]:
    yield from _heading(config)
    yield from _devices(config)
    yield from _against_the_node(config, node)


def _heading(config: ClusterConfig) -> Iterator[Finding]:
    table, servers = config.table, [*config.table["server_list"]]
    status, declared = table["status"], table["server_count"]
    if status.text not in ("", "completed"):
        yield at_lines(
            BAD_FIELD,
            tr("the status is {status}, and only a completed table is used", status=status.text),
            [status.quote],
        )
    elif not config.servers:
        yield at_lines(BAD_FIELD, tr("the table lists no server"), [table["server_list"].quote])
    if not servers:
        return
    if not table["version"].present:
        yield at_lines(BAD_FIELD, tr("the table lacks its version, 1.0 or 1.2"), [table.quote])
    if table["version"].text == "1.0" and not declared.present:
        yield at_lines(BAD_FIELD, tr("a table of version 1.0 needs server_count"), [table.quote])
    if declared.number not in (None, len(servers)):
        what = tr(
            "server_count is {declared}, but the table lists {servers}",
            declared=declared.number,
            servers=count(len(servers), "server"),
        )
        yield at_lines(INCONSISTENT, what, [declared.quote])
    ids = [server["server_id"] for server in servers]
    yield from repeats(ids, "server_id")
    if long := [each.quote for each in ids if len(each.text) > _LONGEST_SERVER_ID]:
        yield at_lines(
            BAD_FIELD,
            tr("server_id is longer than {longest_server_id} characters", longest_server_id=_LONGEST_SERVER_ID),
            long,
        )
    in_pods = [server["server_id"] for pod in table["super_pod_list"] for server in pod["server_list"]]
    if unknown := [each.quote for each in in_pods if each.text not in [known.text for known in ids]]:
        yield at_lines(INCONSISTENT, tr("a super pod names a server that server_list lacks"), unknown)


def _devices(config: ClusterConfig) -> Iterator[Finding]:
    devices = [device for _, own in config.servers for device in own]
    ranks = [device["rank_id"] for device in devices]
    yield from repeats(ranks, "rank_id")
    if beyond := [rank.quote for rank in ranks if (rank.number or 0) >= len(devices)]:
        yield at_lines(
            INCONSISTENT,
            tr("{devices} take the ranks 0 to {last}", devices=count(len(devices), "device"), last=len(devices) - 1),
            beyond,
        )
    for _, own in config.servers:
        yield from repeats((device["device_id"] for device in own), "device_id")
    yield from repeats((device["device_ip"] for device in devices), "device_ip")
    if ports := [port.quote for device in devices if not 0 < ((port := device["device_port"]).number or 1) < 2**16]:
        yield at_lines(BAD_FIELD, tr("device_port must be from 1 to 65535"), ports)
    # Inside one super pod, servers reach each other over HCCS.
    over_roce = len(config.servers) > 1 and config.table["version"].text != "1.2"
    over_roce |= len([*config.table["super_pod_list"]]) > 1
    if over_roce and (lacking := [each["device_ip"].quote for each in devices if not each["device_ip"].text]):
        yield at_lines(BAD_FIELD, tr("device_ip is needed across servers"), lacking)


def _against_the_node(config: ClusterConfig, node: Node) -> Iterator[Finding]:
    """Compare the table with this node: its only server, or the server that shares most of the node's addresses."""
    addresses = {number: address for number, (address, _) in node.ascend.addresses.items()}

    def shared(devices: list[Json]) -> int:
        return sum(device["device_ip"].text in addresses.values() for device in devices)

    servers = [devices for _, devices in config.servers]
    own = max(servers, key=shared, default=[])
    if len(servers) > 1 and not shared(own):
        return
    physical = {npu.physical_id for npu in node.npus}
    if physical and None not in physical:
        absent = [each["device_id"] for each in own if each["device_id"].number not in {*physical, None}]
    else:
        absent = [each["device_id"] for each in own[len(node.npus) :]] if node.npus else []
    if absent:
        numbers = series(each.number for each in absent)
        what = tr(
            "device {numbers} is not on this node, which has {chips}",
            numbers=numbers,
            chips=count(len(node.npus), "chip"),
        )
        yield at_lines(NOT_THIS_NODE, what, [each.quote for each in absent])
    for device in own:
        number, given = device["device_id"].number, device["device_ip"]
        if given.text and number is not None and addresses.get(number, given.text) != given.text:
            yield at_lines(
                NOT_THIS_NODE,
                tr(
                    "device {number} has the address {addresses} on this node",
                    number=number,
                    addresses=addresses[number],
                ),
                [given.quote],
            )
