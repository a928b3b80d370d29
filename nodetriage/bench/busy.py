"""Finds reasons not to run a load test on a node now."""

from collections.abc import Iterator

from nodetriage.base.language import tr
from nodetriage.base.text import series
from nodetriage.facts.node import Node
from nodetriage.facts.vendors import accelerators, sources
from nodetriage.fixes.engine.quiesce import jobs_among


def work_on(node: Node, own_slurm_job: str | None = None) -> Iterator[str]:
    holders = dict.fromkeys(jobs_among([*node.host.holders, *node.host.npu_holders]))
    if holders:
        yield tr("its accelerators are held by {holders}", holders=series(holders, 3))
    elif busy := [each.label for each in accelerators(node) if each.busy]:
        yield tr("{busy} in use", busy=series(busy))
    if jobs := [job for job in node.host.schedulers.slurm_jobs if job != own_slurm_job]:
        yield tr("Slurm runs job {jobs} there", jobs=series(jobs, 3))
    # Without root the holders are hidden, but the driver still shows whether a GPU is busy.
    yield from (tr("it may be in use, since {gap}", gap=gap) for gap in node.gaps(*sources()))
