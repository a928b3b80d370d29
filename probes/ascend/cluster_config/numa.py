"""Do the nodes and items of a numa_config.json agree with each other, and with this node?"""

import re
from collections import Counter
from collections.abc import Iterator

from nodetriage.base.language import tr
from nodetriage.base.text import count, series
from nodetriage.diagnose.finding import Finding
from nodetriage.facts.cluster_config import PLACEHOLDER, ClusterConfig, Json
from nodetriage.facts.nccl_choice import is_loopback
from nodetriage.facts.node import Node
from nodetriage.probes.ascend.cluster_config.codes import BAD_FIELD, INCONSISTENT, NOT_THIS_NODE, at_lines, repeats


def check(config: ClusterConfig, node: Node) -> Iterator[Finding]:
    yield from _nodes(config)
    yield from _types(config)
    local = [each for each in config.nodes if each["is_local"].value is True] or config.nodes[:1]
    if node.npus and local:
        # With several machines in the inputs, this one may be any of the file's nodes.
        entries = config.nodes if node.kubernetes.has_other_hosts else local[:1]
        yield from min(([*_against_the_node(config, each, node)] for each in entries), key=len)


def named_types(config: ClusterConfig) -> list[Json]:
    return [each for each in config.chip_types if each.text and not PLACEHOLDER.search(each.text)]


def _nodes(config: ClusterConfig) -> Iterator[Finding]:
    nodes, for_atc = config.nodes, config.schema != "dataflow"
    yield from repeats((each["node_id"] for each in nodes), "node_id")
    for each in nodes:
        yield from repeats((item["item_id"] for item in each["item_list"]), "item_id")
        yield from repeats((item["device_id"] for item in each["item_list"]), "device_id")
    for definition in config.table["item_def"]:
        yield from repeats((device["device_id"] for device in definition["device_list"]), "device_id")
    yield from repeats((item["ipaddr"] for each in nodes for item in each["item_list"]), tr("the device address"))
    addressed = [each for each in nodes if each["ipaddr"].text]
    ends = (Json(each["ipaddr"].quote, f"{each['ipaddr'].text}:{each['port'].value}") for each in addressed)
    yield from repeats(ends, tr("the address"))
    if (
        for_atc
        and len(nodes) > 1
        and (own := [each["ipaddr"].quote for each in addressed if is_loopback(each["ipaddr"].text)])
    ):
        yield at_lines(INCONSISTENT, tr("other nodes cannot reach a loopback address"), own, "warning")
    if len(local := [each["is_local"].quote for each in nodes if each["is_local"].value is True]) > 1:
        yield at_lines(INCONSISTENT, tr("more than one node is marked is_local"), local, "warning")
    sizes = [len([*each["item_list"]]) for each in nodes]
    if config.schema == "training" and len(set(sizes)) > 1:
        what = tr(
            "the nodes list {sizes} items, but training nodes must all list the same number",
            sizes=series(dict.fromkeys(sizes)),
        )
        usual = Counter(sizes).most_common(1)[0][0]
        odd = [each["item_list"].quote for each, size in zip(nodes, sizes, strict=True) if size != usual]
        yield at_lines(INCONSISTENT, what, [nodes[sizes.index(usual)]["item_list"].quote, *odd])


def _types(config: ClusterConfig) -> Iterator[Finding]:
    table, named = config.table, named_types(config)
    defined = [each["item_type"] for each in table["item_def"]]
    if all(each in named for each in defined) and defined:
        for each in (each for each in named if each.text not in [known.text for known in defined]):
            yield at_lines(
                INCONSISTENT, tr("item_def does not define the item_type {text}", text=each.text), [each.quote]
            )
    if config.schema == "dataflow":
        kinds = {each["node_type"].text for each in table["node_def"]} - {""}
        if undefined := [
            each["node_type"].quote for each in config.nodes if kinds and each["node_type"].text not in {*kinds, ""}
        ]:
            yield at_lines(INCONSISTENT, tr("node_def does not define this node_type"), undefined)
    elif odd := [each.quote for each in named if not re.fullmatch(r"Ascend[0-9]{3}\w*", each.text)]:
        yield at_lines(BAD_FIELD, tr("item_type is not the name of a chip, such as Ascend910B3"), odd, "warning")


def _against_the_node(config: ClusterConfig, local: Json, node: Node) -> Iterator[Finding]:
    """Compare an entry with this node. An item is a card on an inference node, and otherwise a chip."""
    cards = Counter(npu.card for npu in node.npus)
    by_card = config.schema == "inference" and config.chips_per_item > 1
    size = len(cards) if by_card else len(node.npus)
    items = [*local["item_list"]]
    # The manual does not say which chip id `item_id` means, so any of them is accepted.
    ids = {*range(size), *cards, *(npu.physical_id for npu in node.npus)} if len(items) <= size else set(range(size))
    if absent := [item["item_id"] for item in items if item["item_id"].number not in {*ids, None}]:
        what = tr(
            "item {number} is not on this node, which has {present}",
            number=series(each.number for each in absent),
            present=count(size, "card") if by_card else count(size, "chip"),
        )
        yield at_lines(NOT_THIS_NODE, what, [each.quote for each in absent])
    if by_card and config.chips_per_item > max(cards.values()):
        what = tr(
            "a card has {chips_per_item} devices here, but {cards} on this node",
            chips_per_item=config.chips_per_item,
            cards=max(cards.values()),
        )
        yield at_lines(NOT_THIS_NODE, what, [each["device_list"].quote for each in config.table["item_def"]])
    # An A3 calls itself just 910, and a vNPU adds its template to the name.
    chips = {"Ascend" + re.sub(r"^Ascend ?|vir\w+$", "", npu.name) for npu in node.npus}
    chip_names = [each for each in named_types(config) if each.text.startswith("Ascend")]
    if other := [
        each
        for each in chip_names
        if not any(each.text.startswith(chip) or chip.startswith(each.text) for chip in chips)
    ]:
        yield at_lines(
            NOT_THIS_NODE,
            tr("{text} is not this node's {chips}", text=other[0].text, chips=series(sorted(chips))),
            [each.quote for each in other],
        )
