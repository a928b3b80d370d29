"""Whether Slurm and Kubernetes send work here, and the commands that change that."""

import json
from collections.abc import Iterator

from msgspec import Struct

from nodetriage.base.language import tr, translatable
from nodetriage.base.patterns import lazy
from nodetriage.facts.host import CORDON_ANNOTATION, CORDON_MANAGER, KUBELETS
from nodetriage.facts.node import Node
from nodetriage.fixes.engine.conditions import why_no_answer, why_unread
from nodetriage.fixes.engine.plan import Condition, Step, Wait

_SHOWN_WITHIN_SECONDS = 20
_ONE_NODE = lazy(r"(?!(?i:all)$)[A-Za-z0-9][A-Za-z0-9_.-]*")  # to scontrol, ALL and gpu[1-8] are many nodes
_SLURM_DENIED = translatable("Run the fix as a user whom Slurm knows as an operator or an administrator.")
_KUBERNETES_DENIED = translatable("Set KUBECONFIG to an account that may patch this node, and run the fix again.")


class Scheduler(Struct, frozen=True):
    name: str
    node: str
    closed: bool  # the scheduler sends no new work here
    reason: str | None = None
    held: str | None = None  # a state that would remain after the drain is lifted
    options: tuple[str, ...] = ()

    def step(self, reason: str | None) -> Step:
        """Return the step that drains the node with this reason, or resumes it if there is no reason."""
        if self.name == "Slurm":
            # Unlike RESUME, UNDRAIN cannot bring back a node that has been set down meanwhile.
            change = ("State=DRAIN", f"Reason={reason}") if reason else ("State=UNDRAIN",)
            title = (
                tr("Drain {node} in Slurm", node=self.node) if reason else tr("Resume {node} in Slurm", node=self.node)
            )
            hints = dict.fromkeys(("invalid user id", "permission denied"), tr(_SLURM_DENIED))
            return Step(title, ("scontrol", "update", f"NodeName={self.node}", *change), 30, hints=hints)
        # Use one request, so that a cordon never exists without our annotation.
        patch = {"metadata": {"annotations": {CORDON_ANNOTATION: reason}}, "spec": {"unschedulable": reason and True}}
        argv = ("kubectl", *self.options, "patch", "node", self.node, f"--field-manager={CORDON_MANAGER}")
        title = (
            tr("Cordon {node} in Kubernetes", node=self.node)
            if reason
            else tr("Uncordon {node} in Kubernetes", node=self.node)
        )
        hints = dict.fromkeys(("forbidden", "unauthorized"), tr(_KUBERNETES_DENIED))
        return Step(title, (*argv, "--type=merge", "-p", json.dumps(patch)), 30, hints=hints)


def _each(node: Node) -> Iterator[Scheduler | Condition]:
    facts = node.host.schedulers
    if unread := why_unread(node, "processes", "schedulers"):
        yield Condition(tr("The node's scheduler is known"), None, unread)
        return
    if "slurmd" in node.host.daemons:
        if facts.slurm_state is None or facts.slurm_node is None:
            yield Condition(tr("Slurm answers"), None, why_no_answer(node, "scontrol show node"))
        else:
            is_held = any(flag in ("DOWN", "FAIL") or flag.startswith("REBOOT") for flag in facts.slurm_flags)
            held = facts.slurm_state if is_held else None
            yield Scheduler("Slurm", facts.slurm_node, facts.slurm_closed, facts.slurm_reason, held)
    if KUBELETS & node.host.daemons.keys():
        if facts.cordoned is None or facts.kubernetes_node is None:
            yield Condition(tr("Kubernetes answers"), None, why_no_answer(node, "kubectl get node"))
        else:
            options = tuple(facts.kubectl_options)
            yield Scheduler("Kubernetes", facts.kubernetes_node, facts.cordoned, facts.cordon_reason, options=options)


def schedulers(node: Node) -> tuple[list[Scheduler], list[Condition]]:
    """Return the schedulers that can be acted on, and the conditions that block the others."""
    found = list(_each(node))
    if not found:
        return [], [
            Condition(tr("Slurm or Kubernetes runs here"), False, tr("Neither slurmd nor a kubelet was found."))
        ]
    known = [each for each in found if isinstance(each, Scheduler)]
    obstacles = [each for each in found if isinstance(each, Condition)]
    if odd := [each for each in known if not _ONE_NODE.fullmatch(each.node)]:
        remedy = tr(
            "{name} could take the name {node} for something else. Change the node by hand.",
            name=odd[0].name,
            node=odd[0].node,
        )
        return [], [*obstacles, Condition(tr("The node's name has no special characters"), False, remedy)]
    return known, obstacles


def shown(closed: bool) -> Wait:
    def pending(node: Node) -> str | None:
        known, obstacles = schedulers(node)
        unchanged = [tr("{name} does not show it yet", name=each.name) for each in known if each.closed != closed]
        return next(iter([*(each.remedy for each in obstacles), *unchanged]), None)

    advice = tr("Something else may have changed the node. Ask the scheduler for its state, and run the fix again.")
    return Wait(tr("the scheduler shows the change"), pending, _SHOWN_WITHIN_SECONDS, advice)
