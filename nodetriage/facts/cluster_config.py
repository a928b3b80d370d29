"""ATC's --cluster_config files, rank tables and `atc` command lines."""

import re
from collections.abc import Iterator
from typing import Any, Literal

from msgspec import Struct

from nodetriage.base.patterns import lazy
from nodetriage.facts.document import Quote

# The first two are the two forms of ATC's numa_config.json.
Schema = Literal["inference", "training", "dataflow", "rank-table"]
PLACEHOLDER = lazy(r"<[^<>]*>|\$\{\w+\}")


class Json(Struct, eq=False):
    """A JSON value and its line. A missing key gives a value that is not `present`, so lookups can be chained."""

    quote: Quote
    value: "dict[str, Json] | list[Json] | str | int | float | bool | None" = None
    present: bool = True

    def __getitem__(self, key: str) -> "Json":
        found = self.value.get(key) if isinstance(self.value, dict) else None
        return found or Json(self.quote, present=False)

    def __iter__(self) -> Iterator["Json"]:
        return iter(self.value if isinstance(self.value, list) else ())

    @property
    def text(self) -> str:
        return self.value if isinstance(self.value, str) else ""

    @property
    def number(self) -> int | None:
        """An integer, or the digits that a rank table writes as a string."""
        return int(str(self.value)) if re.fullmatch(r"[0-9]{1,18}", str(self.value)) else None

    def walk(self) -> Iterator["Json"]:
        yield self
        for inner in self.value.values() if isinstance(self.value, dict) else self:
            yield from inner.walk()

    def plain(self) -> Any:
        if isinstance(self.value, dict):
            return {key: inner.plain() for key, inner in self.value.items()}
        return [inner.plain() for inner in self] if isinstance(self.value, list) else self.value


class Flaw(Struct, frozen=True):
    """Something that strict JSON forbids, but whose meaning is clear."""

    what: str  # in English and in the plural, as in "comments"; pass it to `tr` to show it
    quote: Quote


class ClusterConfig(Struct, eq=False):
    quote: Quote
    root: Json | None  # None if it could not be read to its end
    flaws: list[Flaw]
    broken: tuple[str, Quote] | None = None

    @property
    def table(self) -> Json:
        """The newest ATC wraps a rank table in an object of its own."""
        root = self.root or Json(self.quote, present=False)
        return root["RankTable"] if root["RankTable"].present else root

    @property
    def nodes(self) -> list[Json]:
        return [node for cluster in self.table["cluster"] for node in cluster["cluster_nodes"]]

    @property
    def servers(self) -> list[tuple[Json, list[Json]]]:
        """Each server with its devices. Rank tables of first-generation 910s list groups of instances."""
        instances = [each for group in self.table["group_list"] for each in group["instance_list"]]
        return [(each, [*each["device"], *each["devices"]]) for each in (*self.table["server_list"], *instances)]

    @property
    def chip_types(self) -> list[Json]:
        in_nodes = [item for node in self.table["node_def"] for item in (node, *node["item"])]
        return [each["item_type"] for each in (*self.table["item_def"], *in_nodes) if each["item_type"].present]

    @property
    def schema(self) -> Schema:
        table = self.table
        if not any(table[key].present for key in ("cluster", "item_def", "node_def")):
            return "rank-table"
        definitions = [*table["node_def"], *table["item_def"]]
        if any(each[key].present for each in definitions for key in ("support_links", "memory", "aic_type")) or any(
            item["device_id"].present for node in self.nodes for item in node["item_list"]
        ):
            return "dataflow"
        if named := re.search(r"310|9[15]0", " ".join(each.text for each in self.chip_types)):
            return "inference" if named[0] == "310" else "training"
        on_cards = any("300" in node["node_type"].text for node in self.nodes)
        return "inference" if on_cards or self.chips_per_item > 1 else "training"

    @property
    def chips_per_item(self) -> int:
        return max((len([*each["device_list"]]) for each in self.table["item_def"]), default=0) or 1

    @property
    def device_count(self) -> int:
        """Source: ATC's manual, --cluster_config."""
        if self.schema == "rank-table":
            return sum(len(devices) for _, devices in self.servers)
        items = sum(len([*node["item_list"]]) for node in self.nodes)
        return items * (self.chips_per_item if self.schema == "inference" else 1)


class AtcCommand(Struct, frozen=True):
    quote: Quote
    options: dict[str, tuple[str | None, Quote]]  # a value is None if only a shell could expand it
    may_have_more: bool  # a shell variable may expand to more options
