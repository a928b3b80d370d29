"""The findings about --cluster_config files and rank tables."""

from collections.abc import Iterable, Iterator

from nodetriage.base.language import tr, tr_n
from nodetriage.base.text import series
from nodetriage.diagnose.finding import Code, Finding, Severity
from nodetriage.facts.cluster_config import Json
from nodetriage.facts.document import Quote

NOT_JSON = Code(
    name="cluster-config-not-json",
    summary="A cluster config or rank table is not plain JSON",
    explanation="The manual's examples hold comments and a trailing comma, which ATC and HCCL refuse.",
    advice="Remove them. `nodetriage ascend cluster-config FILE -o NEW` writes the file as plain JSON.",
    source="ATC's manual, --cluster_config; RFC 8259",
    severity="critical",
    owner="job-config",
)
PLACEHOLDER_LEFT = Code(
    name="cluster-config-placeholder",
    summary="A placeholder from the manual was left in a cluster config",
    explanation="<soc_version> stands for the chip's name: Ascend, then the name that `npu-smi info` shows.",
    advice="Write the real value, such as Ascend910B3 or Ascend310P3.",
    source="ATC's manual, --cluster_config",
    severity="critical",
    owner="job-config",
)
BAD_FIELD = Code(
    name="cluster-config-field-invalid",
    summary="A field of a cluster config or rank table is missing, or has the wrong type or value",
    explanation="ATC's files take numbers as integers, and rank tables take them as strings.",
    advice="Correct the field. `nodetriage ascend cluster-config` writes a valid file for a node.",
    source="ATC's manual; hicann/ge, config_parser.cc; HCCL's user guide",
    severity="critical",
    owner="job-config",
)
INCONSISTENT = Code(
    name="cluster-config-inconsistent",
    summary="The entries of a cluster config or rank table contradict each other",
    explanation="Ranks and communication groups are derived from this file, so the job fails as they are set up.",
    advice="Correct the quoted lines.",
    source="ATC's manual; HCCL's user guide",
    severity="critical",
    owner="job-config",
)
NOT_THIS_NODE = Code(
    name="cluster-config-unlike-node",
    summary="A cluster config or rank table names chips or addresses that the node lacks",
    explanation="That is harmless only if the file is meant for another machine.",
    advice="Write it for this node with `nodetriage ascend cluster-config`, or correct the quoted lines.",
    source="ATC's manual; HCCL's user guide",
    severity="warning",
    owner="job-config",
)
BAD_PATH = Code(
    name="cluster-config-path-refused",
    summary="The path of a cluster config has characters that ATC refuses",
    explanation="ATC takes letters, digits, Chinese characters, _, - and . in the path of --cluster_config.",
    advice="Rename or move the file.",
    source="ATC's manual, --cluster_config",
    severity="warning",
    owner="job-config",
)
NOT_GIVEN = Code(
    name="cluster-config-not-given",
    summary="`atc` splits a model without --cluster_config",
    explanation="ATC needs the file to form ranks and groups when --enable_graph_parallel=1 is set. A model with "
    "communication operators needs it too, even on one device; a command line does not show those.",
    advice="Write the file with `nodetriage ascend cluster-config -o numa_config.json`, and add "
    "--cluster_config=numa_config.json.",
    source="ATC's manual, --cluster_config",
    severity="critical",
    owner="job-config",
)
SUMMARY = Code(
    name="cluster-config-read",
    summary="What a cluster config or rank table describes",
    explanation="No problem was found in it.",
    advice="No action is needed.",
    needs_no_action=True,
    source="ATC's manual; HCCL's user guide",
    severity="info",
    owner="job-config",
)


def at_lines(code: Code, what: str, quotes: Iterable[Quote], severity: Severity | None = None) -> Finding:
    """Make a finding whose title lists the lines, since the evidence has room for only a few."""
    listed = list(dict.fromkeys(quotes))
    lines = series((quote.line for quote in listed), 24)
    title = tr_n("Line {lines}: {what}", "Lines {lines}: {what}", len(listed), lines=lines, what=what)
    return code.finding(listed[0].source, title, listed, severity=severity, variant=f"{listed[0].line}")


def repeats(values: Iterable[Json], name: str) -> Iterator[Finding]:
    by_value: dict[str, list[Quote]] = {}
    for each in values:
        if isinstance(each.value, (str, int)) and each.value != "":
            by_value.setdefault(str(each.value), []).append(each.quote)
    for value, quotes in by_value.items():
        if len(quotes) > 1:
            yield at_lines(INCONSISTENT, tr("{name} {value} is used more than once", name=name, value=value), quotes)
