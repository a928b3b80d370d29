"""`ascend cluster-config` and `ascend vnpu-pod`."""

import sys
from pathlib import Path

import click

from nodetriage.base import state
from nodetriage.base.errors import UsageError
from nodetriage.base.language import tr
from nodetriage.base.text import one_line
from nodetriage.cli.check import show
from nodetriage.cli.options import inputs_argument, live_options, output_option, refuse_to_overwrite, subject
from nodetriage.diagnose.report import EXIT_CODES
from nodetriage.engine.workbench import as_capture, examine
from nodetriage.generate import cluster_config, cluster_config_file, vnpu_pod


@click.group()
def ascend() -> None:
    """Tools for Ascend nodes."""


def _addresses(_context: click.Context, _option: click.Parameter, values: tuple[str, ...]) -> list[str]:
    try:
        return cluster_config_file.addresses_in(values)
    except UsageError as error:
        raise click.BadParameter(str(error)) from error


@ascend.command("cluster-config")
@inputs_argument
@output_option("The file to write; standard output without it.", required=False)
@click.option("--soc-version", metavar="NAME", help="The chip, such as Ascend910B3, where the inputs do not show it.")
@click.option(
    "--address", "addresses", multiple=True, callback=_addresses, metavar="IP", help="Each node's host address."
)
@click.option("--port", type=click.IntRange(1, 65535), default=cluster_config.DEFAULT_PORT, show_default=True)
@live_options
def write_cluster_config(
    inputs: tuple[str, ...],
    output: Path | None,
    soc_version: str | None,
    addresses: list[str],
    port: int,
    root: Path | None,
    deadline: float,
) -> int:
    """Write the file for atc's --cluster_config.

    Without INPUT it describes this node. Each INPUT is a recording, or saved `npu-smi info` of one node or
    several. An INPUT that is a cluster config itself is corrected and turned into plain JSON instead.

    Exits as check would on the result.
    """
    if output:
        refuse_to_overwrite(output, inputs)
    read = [
        examine(as_capture(subject(names, root, deadline)), ()).node for names in [[name] for name in inputs] or [[]]
    ]
    configs = [config for node in read for config in node.cluster_configs]
    nodes = cluster_config_file.with_chips(read, inputs or [tr("this node")])
    if len(configs) > 1:
        raise UsageError(tr("give one cluster config at a time"))
    if configs:
        content = cluster_config.corrected(configs[0], soc_version, nodes)
    else:
        content = cluster_config.for_nodes(nodes, soc_version or cluster_config.soc_version(nodes), addresses, port)
    text, report = cluster_config_file.checked(content)
    lines = cluster_config_file.summary(report, str(output or cluster_config_file.USUAL_NAME), nodes)
    summary = "".join(
        f"{one_line(line, 4096)}\n" for line in [tr("Wrote {output}.", output=output)] * bool(output) + lines
    )
    if output:
        _write(output, text)
        show(summary)
    else:
        show(text)
        sys.stderr.write(summary)
    return EXIT_CODES[report.verdict]


@ascend.command("vnpu-pod")
@inputs_argument
@click.option("--template", required=True, metavar="NAME", help="The size of the vNPU, such as vir02.")
@click.option("--image", default=vnpu_pod.IMAGE, metavar="NAME", help="The container's image.")
@live_options
def write_vnpu_pod(inputs: tuple[str, ...], template: str, image: str, root: Path | None, deadline: float) -> int:
    """Print the manifest of a pod that asks for one static vNPU of this node, or of the inputs."""
    text, notes = vnpu_pod.manifest(examine(as_capture(subject(inputs, root, deadline)), ()).node, template, image)
    show(text)
    sys.stderr.write("".join(f"{note}\n" for note in notes))
    return 0


def _write(output: Path, text: str) -> None:
    try:
        with state.atomic_file(output) as file:
            file.write(text.encode())
        output.chmod(0o644)  # it holds nothing private, and atc may run as another user
    except OSError as error:
        raise UsageError(tr("{output} could not be written: {reason}", output=output, reason=error.strerror)) from error
