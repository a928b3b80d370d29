"""A job's script, container, pod, log or process, checked against the node."""

from msgspec import structs
from rich.console import RenderableType
from rich.table import Table

from nodetriage.base.errors import UsageError
from nodetriage.base.language import tr, translatable
from nodetriage.collect.live import LiveNode
from nodetriage.diagnose.report import Report
from nodetriage.engine.workbench import examine
from nodetriage.facts.job import Job
from nodetriage.fixtures.examples import EXAMPLE
from nodetriage.knowledge.variables import meanings
from nodetriage.tui.look import plain
from nodetriage.tui.tasks import given, pages
from nodetriage.tui.tasks.desk import Desk
from nodetriage.tui.tasks.sheet import Field, Outcome, Page, Sheet, Tell, Values

_ABOUT = translatable(
    "This checks a job's variables, limits and container against the devices of this node, and says what each "
    "variable means. Give a launch script, a `docker run` line, a pod's manifest, the saved output of `env`, or a log."
)


def _variables(job: Job) -> list[RenderableType]:
    table = Table.grid(padding=(0, 2), expand=True)
    table.add_column(ratio=2, overflow="fold")
    table.add_column(ratio=3, overflow="fold")
    for name, variable in sorted(job.variables.items()):
        meaning = meanings().get(name)
        table.add_row(plain(variable, "info"), plain(tr(meaning.means) if meaning else ""))
    return [plain(tr("The variables of {name}", name=job.name), "heading"), table, pages.GAP] if job.variables else []


def _own(report: Report) -> given.Judged:
    """Return the findings for the job that a reading already holds."""
    results = [each for each in report.probes if each.id.startswith("job.")]
    doubts = [each.reason or each.id for each in results if each.outcome == "unknown"]
    if not any(job.variables for node in report.nodes for job in node.jobs):
        doubts.append(tr("No variable of a job is set there. Name the job's file or its process."))
    return given.Judged(report, [each for each in report.findings if each.probe.startswith("job.")], doubts)


def sheet(desk: Desk) -> Sheet:
    def work(values: Values, _tell: Tell) -> Page:
        typed, shown_before = values["job"], set[str]()
        if desk.live and typed.isdecimal():
            live = LiveNode(desk.live.root, desk.live.deadline, int(typed))
            judged = _own(examine(live.collect(), profile=desk.settings.profile))
        elif typed:
            judged = given.beside_the_node(desk, given.files(desk, typed, "vnpu-pod" if desk.node.npus else "gpu-job"))
            shown_before = {job.name for node in desk.report.nodes for job in node.jobs if job.kind == "shell"}
        elif desk.is_bundled:
            raise UsageError(tr("Name a file, or type {example}.", example=EXAMPLE))
        else:
            judged = _own(desk.report)
        desk.job = structs.replace(judged.report, findings=judged.findings)
        jobs = {job.name: job for node in judged.report.nodes for job in node.jobs if job.name not in shown_before}
        outcome = judged.outcome
        if faults := sum(each.is_fault for each in judged.findings):
            outcome = Outcome(tr("Faults found in this job: {faults}", faults=faults), outcome.tone)
        return Page([*judged.body, *(part for job in jobs.values() for part in _variables(job))], outcome)

    hint = (
        translatable("A file, or the id of a running process. Leave it empty for the shell that started nodetriage.")
        if desk.live
        else tr("A file. The word {example} stands for a made-up job.", example=EXAMPLE)
        if desk.is_bundled
        else translatable("A file. Leave it empty for the job in the inputs.")
    )
    return Sheet(
        tr("Check a job against this node"),
        [Field("job", translatable("Job"), hint, EXAMPLE * desk.is_bundled)],
        work,
        _ABOUT,
    )
