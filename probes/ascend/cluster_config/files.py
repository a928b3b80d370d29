"""Will ATC, or HCCL, accept a --cluster_config file or a rank table, and the `atc` line that names it?"""

from collections.abc import Iterator

from nodetriage.base.language import tr
from nodetriage.base.patterns import lazy
from nodetriage.base.text import count, series
from nodetriage.diagnose.finding import Finding
from nodetriage.diagnose.probe import Probe, Result, Skipped
from nodetriage.facts.cluster_config import PLACEHOLDER, AtcCommand, ClusterConfig
from nodetriage.facts.document import Quote
from nodetriage.facts.node import Node
from nodetriage.knowledge.cluster_config import layouts
from nodetriage.probes.ascend.cluster_config import codes, fields, numa, rank_table
from nodetriage.probes.ascend.cluster_config.codes import at_lines

_REFUSED_IN_A_PATH = lazy(r"[^A-Za-z0-9_./\u4e00-\u9fff-]")


def check(node: Node) -> Iterator[Result]:
    if not (node.cluster_configs or node.atc_commands):
        yield Skipped(tr("no cluster config, rank table or `atc` line was given"))
    for config in node.cluster_configs:
        found = list(problems(config, node))
        # A file that was pasted, or piped, has no path of its own.
        if config.schema in ("inference", "training") and config.quote.source.endswith(".json"):
            found += path_problems(config.quote.source, config.quote)
        yield from found or [codes.SUMMARY.finding(config.quote.source, describe(config), [config.quote])]
    for command in node.atc_commands:
        yield from _command(command, node)


def describe(config: ClusterConfig) -> str:
    nodes = len(config.servers if config.schema == "rank-table" else config.nodes)
    return tr(
        "This is {layout}: {devices} on {nodes}",
        layout=tr(layouts()[config.schema].title),
        devices=count(config.device_count, "device"),
        nodes=count(nodes, "node"),
    )


def problems(config: ClusterConfig, node: Node) -> Iterator[Finding]:
    if config.broken:
        yield at_lines(codes.NOT_JSON, tr("this is not JSON: {broken}", broken=config.broken[0]), [config.broken[1]])
    left = [each for each in config.table.walk() if PLACEHOLDER.fullmatch(each.text)]
    if left:
        names = series(dict.fromkeys(each.text for each in left))
        yield at_lines(
            codes.PLACEHOLDER_LEFT,
            tr("the placeholder {names} was never filled in", names=names),
            [each.quote for each in left],
        )
    for what in dict.fromkeys(flaw.what for flaw in config.flaws):
        yield at_lines(
            codes.NOT_JSON,
            tr("JSON allows no {what}", what=tr(what)),
            [flaw.quote for flaw in config.flaws if flaw.what == what],
        )
    if config.root:
        yield from fields.check(config)
        yield from (rank_table if config.schema == "rank-table" else numa).check(config, node)


def path_problems(path: str, quote: Quote) -> Iterator[Finding]:
    if odd := dict.fromkeys(_REFUSED_IN_A_PATH.findall(path)):
        characters = series(tr("a space") if character == " " else character for character in odd)
        yield codes.BAD_PATH.finding(
            path, tr("ATC refuses {characters} in the path {path}", characters=characters, path=path), [quote]
        )


def _command(command: AtcCommand, node: Node) -> Iterator[Finding]:
    options = command.options
    parallel, parallel_quote = options.get("enable_graph_parallel", (None, None))
    path, path_quote = options.get("cluster_config", ("", command.quote))
    if parallel == "1" and path == "" and not command.may_have_more:
        yield codes.NOT_GIVEN.finding(
            "atc", tr("atc has --enable_graph_parallel=1, but no --cluster_config"), [parallel_quote]
        )
    yield from path_problems(path or "", path_quote)
    soc, soc_quote = options.get("soc_version", (None, None))
    for config in node.cluster_configs if soc and not PLACEHOLDER.search(soc) else ():
        if config.schema != "dataflow" and (other := [each for each in numa.named_types(config) if each.text != soc]):
            title = tr("atc compiles for {soc}, but the cluster config names {text}", soc=soc, text=other[0].text)
            yield codes.INCONSISTENT.finding("atc", title, [soc_quote, other[0].quote], severity="warning")


PROBE = Probe(
    "ascend.cluster-config",
    "Cluster configs and rank tables",
    check,
    (
        codes.NOT_JSON,
        codes.PLACEHOLDER_LEFT,
        codes.BAD_FIELD,
        codes.INCONSISTENT,
        codes.NOT_THIS_NODE,
        codes.BAD_PATH,
        codes.NOT_GIVEN,
        codes.SUMMARY,
    ),
)
