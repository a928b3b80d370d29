"""Preconditions that several fixes share."""

import shlex
from collections.abc import Iterable, Iterator, Sequence

from nodetriage.base.language import tr
from nodetriage.base.patterns import lazy
from nodetriage.base.retold import retold
from nodetriage.base.text import series
from nodetriage.facts.host import KUBELETS, Holder
from nodetriage.facts.node import Node
from nodetriage.fixes.engine.plan import DRAIN, Condition

# The kernel allows any 15 bytes but `/`, `:` and white space. We act only on names that no tool can misread.
_PLAIN_INTERFACE = lazy(r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,14}")


def why_unread(node: Node, *sources: str) -> str | None:
    """Return why one of these sources was not read, or None if all were read."""
    missing = [name for name in sources if not node.has_read(name)]
    return next(node.gaps(*missing), tr("this is read on the node itself, when the fix runs")) if missing else None


def on_the_host(node: Node) -> Iterator[Condition]:
    if node.host.in_container:
        yield Condition(tr("This is the host, not a container"), False, tr("Run the fix on the host."))


def plain_names(names: Iterable[str]) -> Iterator[Condition]:
    if odd := [
        shlex.quote(name) for name in names if not _PLAIN_INTERFACE.fullmatch(name) or name in ("all", "default")
    ]:
        yield Condition(
            tr("Interface names have no special characters"),
            False,
            tr("A tool could misread {odd}; fix it by hand.", odd=series(odd)),
        )


def drained(node: Node, to_be_ended: Sequence[Holder] = ()) -> Iterator[Condition]:
    """Require a drained node, since a scheduler could otherwise start a job in the middle of the fix."""
    if unread := why_unread(node, "processes"):
        yield Condition(tr("No scheduler sends work here"), None, unread)
        return
    schedulers, host = node.host.schedulers, node.host.name or "NODE"
    if "slurmd" in node.host.daemons:
        name, state = schedulers.slurm_node or host.partition(".")[0], schedulers.slurm_state
        drain = shlex.join(["scontrol", "update", f"NodeName={name}", "State=DRAIN", "Reason=maintenance"])
        text = tr("The node is drained in Slurm")
        flags = schedulers.slurm_flags
        if state is None:
            yield Condition(
                text,
                None,
                tr(
                    "{why} To drain the node: `{drain}`.",
                    why=why_no_answer(node, "scontrol show node"),
                    drain=drain,
                ),
            )
        elif not schedulers.slurm_closed:
            yield Condition(
                text,
                False,
                tr("It is {state}. Run `nodetriage fix --only drain`, or `{drain}`.", state=state, drain=drain),
                DRAIN,
            )
        else:
            # A job that has not opened its GPU yet does not appear among the holders.
            listed = {holder.slurm_job for holder in to_be_ended}
            all_listed = bool(schedulers.slurm_jobs) and set(schedulers.slurm_jobs) <= listed
            busy = bool(flags & {"ALLOCATED", "MIXED", "COMPLETING", "DRAINING"}) and not all_listed
            yield Condition(text, not busy, tr("It is {state}: wait for its jobs to end.", state=state) if busy else "")
    if KUBELETS & node.host.daemons.keys():
        cordon = shlex.join(["kubectl", "cordon", schedulers.kubernetes_node or host.lower()])
        text = tr("The node is cordoned in Kubernetes")
        if schedulers.cordoned is None:
            yield Condition(
                text,
                None,
                tr(
                    "{why} To cordon the node: `{cordon}`.",
                    why=why_no_answer(node, "kubectl get node"),
                    cordon=cordon,
                ),
            )
        elif schedulers.cordoned:
            yield Condition(text, True)
        else:
            yield Condition(text, False, tr("Run `nodetriage fix --only drain`, or `{cordon}`.", cordon=cordon), DRAIN)


def why_no_answer(node: Node, key: str) -> str:
    """Explain why a scheduler did not answer, and what usually helps."""
    attempt = node.capture.get(key)
    reason = (
        (attempt and retold(attempt.reason or ""))
        or why_unread(node, "schedulers")
        or tr("`{key}` gave no state", key=key)
    )
    if key.startswith("scontrol"):
        return tr("{reason}. Under sudo, PATH may lack Slurm's folder and SLURM_CONF may be unset.", reason=reason)
    return tr("{reason}. Set KUBECONFIG and NODE_NAME so that the node can be read.", reason=reason)


def not_logged_in_over(node: Node, names: Iterable[str]) -> Condition:
    """Require that no ssh session uses these interfaces, directly or through a VLAN or a bridge."""
    text = tr("No ssh session runs over this link")
    if unread := why_unread(node, "logins", "network"):
        return Condition(text, None, unread)
    affected = list(names)
    for name in affected:  # the list grows as upper interfaces are found
        if interface := node.interfaces.get(name):
            affected += [upper for upper in (interface.master, *interface.uppers) if upper and upper not in affected]
    used = [
        name
        for name in affected
        if name in node.host.login_interfaces
        or (name in node.interfaces and set(node.interfaces[name].addresses or ()) & set(node.host.login_addresses))
    ]
    remedy = tr(
        "A session is logged in over {used}. Use the console or another interface, and close it.", used=series(used)
    )
    return Condition(text, not used, remedy if used else "")
