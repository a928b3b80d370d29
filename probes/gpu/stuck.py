"""Are other processes stuck inside the NVIDIA driver?"""

from collections.abc import Iterator

from nodetriage.base.language import tr
from nodetriage.base.text import series
from nodetriage.diagnose.finding import Code
from nodetriage.diagnose.probe import Probe, Result
from nodetriage.facts.host import Waiter
from nodetriage.facts.node import Node
from nodetriage.probes.absence import gaps, not_here
from nodetriage.probes.logged import ends, without_kernel_log

# A busy driver keeps callers in D state for moments. Our own margin; the kernel's own alarm takes 120 s.
_STUCK_SECONDS = 60
_TICKS_PER_SECOND = 100

STUCK = Code(
    name="process-stuck-in-driver",
    summary="Processes are stuck inside the NVIDIA driver",
    explanation="They are in uninterruptible sleep (D state), so they cannot be killed, and they hold their GPUs.",
    advice="Do not start more GPU programs. Save `dmesg`, drain the node and reboot it; if the reboot hangs, "
    "power-cycle it.",
    source="leptonai/gpud issue 117; Linux, hung_task.c",
    severity="critical",
    owner="node-hardware",
    drain=True,
    fix="reboot",
)


def _has_not_run(waiter: Waiter, node: Node) -> bool:
    """Whether an earlier run saw this process waiting too, and it has not been scheduled since."""
    switches = next(counter.value for counter in node.counters if counter.device == waiter.key)
    old_enough = (sample for sample in node.earlier_samples if node.now and node.now - sample.time >= _STUCK_SECONDS)
    return any(sample.devices.get(f"{waiter.key}/switches") == {"switches": switches} for sample in old_enough)


def _piled_up(node: Node) -> list[Waiter]:
    """Find old nvidia-smi processes in D state. It normally ends in seconds, so several are stuck on the same thing."""
    old = [
        waiter
        for waiter in node.host.waiters
        if waiter.name == "nvidia-smi"
        and (node.host.uptime or 0) - waiter.started / _TICKS_PER_SECOND >= _STUCK_SECONDS
    ]
    return old if len(old) > 1 else []


def check(node: Node) -> Iterator[Result]:
    hung = [event for event in node.events_of("hung-task") if event.current and event.fields.get("in_driver")]
    if not node.whole:
        yield from without_kernel_log(node)
        if hung:
            names = series(dict.fromkeys(event.fields["program"] for event in hung), 4)
            yield STUCK.finding(
                "driver", tr("{names}: blocked in the NVIDIA driver for minutes", names=names), ends(hung)
            )
    elif not node.driver.version:
        yield not_here(node, tr("loaded NVIDIA driver"), tr("kernel log"))
    else:
        yield from gaps(node, "waiters")
        logged, piled = {event.number("pid") for event in hung}, _piled_up(node)
        if stuck := [
            each for each in node.host.waiters if each.pid in logged or each in piled or _has_not_run(each, node)
        ]:
            names = series((f"{each.name} (pid {each.pid})" for each in stuck), 4)
            title = tr("Stuck in the NVIDIA driver: {names}", names=names)
            yield STUCK.finding("driver", title, [*(each.quote for each in stuck), *ends(hung)])


PROBE = Probe("gpu.stuck", "Stuck processes", check, (STUCK,))
