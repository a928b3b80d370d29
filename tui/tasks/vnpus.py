"""Chooses a vNPU to create or destroy, and writes a pod for one. The fix screen makes the change."""

from rich.console import RenderableType

from nodetriage.base.errors import UsageError
from nodetriage.base.language import tr, translatable, with_labels
from nodetriage.base.text import series
from nodetriage.engine.workbench import fix_called
from nodetriage.explain.vnpus import of_template
from nodetriage.facts.node import Node
from nodetriage.fixes.engine.plan import Proposal, Target, proposal_for
from nodetriage.fixtures import fixture
from nodetriage.generate import vnpu_pod
from nodetriage.knowledge.vnpu import can_split
from nodetriage.tui.look import labelled, plain
from nodetriage.tui.pictures.model import Spot
from nodetriage.tui.tasks import pages
from nodetriage.tui.tasks.desk import Desk
from nodetriage.tui.tasks.sheet import Close, Field, File, Outcome, Page, Sheet, Tell, Values

_USES = {True: translatable("in use"), False: translatable("idle"), None: translatable("use not known")}


def _proposal(desk: Desk, name: str, target: Target) -> Proposal:
    fix = fix_called(name)
    proposal = fix and proposal_for(fix.aimed_at(target), desk.report)
    assert proposal  # a fix with a target always has one
    return proposal


def _can_run(desk: Desk, proposal: Proposal) -> bool:
    """Whether the change can run. A rehearsal can make only the changes that its script has replies for."""
    if desk.live or not desk.is_bundled:
        return bool(desk.live)
    scripted = {command for reply in fixture(desk.node.capture.origin.name).reply for command in reply.commands}
    return bool(proposal.plan.steps) and scripted.issuperset(step.command for step in proposal.plan.steps)


def _best(desk: Desk, name: str, targets: dict[tuple[str, ...], Target]) -> tuple[str, ...]:
    """Choose the default: what is selected on the node's screen, or else the first change with no known obstacle."""
    selected = desk.screen.selected or Spot("", "")

    def rank(choice: tuple[str, ...]) -> tuple[bool, bool, bool]:
        proposal = _proposal(desk, name, targets[choice])
        is_selected = choice[0] == selected.title or selected.key.startswith(f"vNPU {choice[0]} ")
        return (
            not is_selected,
            any(each.met is False for each in proposal.plan.conditions),
            not _can_run(desk, proposal),
        )

    return min(targets, key=rank)


def _chips(node: Node) -> list[RenderableType]:
    rows: list[tuple[str, RenderableType]] = []
    for table in node.partitions:
        vnpus = series(f"{each.id} ({each.template_name}, {tr(_USES[each.in_use])})" for each in table.vnpus)
        lines = [plain(vnpus or tr("It is not split."))]
        if fitting := series((each.name for each in table.still_fits()), 20):
            lines.append(plain(tr("It has room for {fitting}.", fitting=fitting), "muted"))
        rows.append((with_labels(table.label), plain("\n").join(lines)))
    return [labelled(rows), pages.GAP] if rows else []


def _page(desk: Desk, proposal: Proposal, more: list[RenderableType]) -> Page:
    can_run = _can_run(desk, proposal)

    def go_on(close: Close) -> None:
        desk.screen.guide(proposal, can_run, close)

    if blocker := next((each for each in proposal.plan.conditions if each.met is False), None):
        outcome = Outcome(
            tr("This is not met: {condition}. {remedy}", condition=blocker.text, remedy=blocker.remedy), "warning"
        )
    elif can_run:
        outcome = Outcome(tr("The next screen shows the plan, and asks before it acts."))
    elif desk.is_bundled:
        outcome = Outcome(tr("This bundled node has no script for that change, so its plan is only shown."))
    else:
        outcome = Outcome(tr("This is not a live node, so the plan is only shown."))
    return Page([*_chips(desk.node), *more], outcome, then=go_on)


def create(desk: Desk) -> Sheet:
    chips = {npu.label: npu for npu in desk.node.npus if can_split(npu.name)}
    templates = {each.name: each for each in vnpu_pod.templates_of(desk.node)}
    targets: dict[tuple[str, ...], Target] = {
        (label, name): Target(chip.card, chip.chip, name) for label, chip in chips.items() for name in templates
    }
    chip, template = _best(desk, "vnpu-create", targets)

    def work(values: Values, _tell: Tell) -> Page:
        proposal = _proposal(desk, "vnpu-create", targets[values["chip"], values["template"]])
        return _page(desk, proposal, list(pages.entries([of_template(templates[values["template"]])])))

    fields = [
        Field("chip", translatable("Chip"), translatable("The chip to split."), chip, list(chips), is_fresh=True),
        Field(
            "template",
            translatable("Template"),
            translatable("The size of the vNPU."),
            template,
            list(templates),
            is_fresh=True,
        ),
    ]
    return Sheet(tr("Create a vNPU"), fields, work)


def destroy(desk: Desk) -> Sheet:
    ids = [vnpu.id for table in desk.node.partitions for vnpu in table.vnpus]
    (best,) = _best(desk, "vnpu-destroy", {(str(each),): Target(vnpu=each) for each in ids})

    def work(values: Values, _tell: Tell) -> Page:
        return _page(desk, _proposal(desk, "vnpu-destroy", Target(vnpu=int(values["vnpu"]))), [])

    field = Field("vnpu", "vNPU", translatable("Its id. It must be idle."), best, list(map(str, ids)), is_fresh=True)
    return Sheet(tr("Destroy a vNPU"), [field], work)


def pod(desk: Desk) -> Sheet:
    node, selected = desk.node, desk.screen.selected
    names = [each.name for each in vnpu_pod.templates_of(node)]
    vnpus = [vnpu for table in node.partitions for vnpu in table.vnpus if vnpu.template_name in names]
    # Prefer the selected vNPU, and then an idle one, since a pod for it can start.
    vnpus.sort(key=lambda vnpu: (not (selected and vnpu.quote in selected.quotes), vnpu.in_use is not False))

    def work(values: Values, _tell: Tell) -> Page:
        if not names:
            raise UsageError(tr("The templates of these chips are not known."))
        text, notes = vnpu_pod.manifest(node, values["template"], values["image"] or vnpu_pod.IMAGE)
        outcome = Outcome(tr("Save it, and start the pod with `kubectl apply -f`."))
        return Page([*pages.notes(notes, "warning"), pages.code(text)], outcome, File("vnpu-pod.yaml", text))

    first = vnpus[0].template_name if vnpus else ""
    fields = [
        Field(
            "template", translatable("Template"), translatable("A pod can hold one vNPU."), first, names, is_fresh=True
        ),
        Field("image", translatable("Image"), translatable("The container's image.")),
    ]
    return Sheet(tr("A pod for one vNPU"), fields, work)
