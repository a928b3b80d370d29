"""Do a governor, a frequency limit or heat slow the CPUs?"""

from collections.abc import Iterator

from msgspec import structs

from nodetriage.base.language import tr
from nodetriage.base.text import series
from nodetriage.diagnose.finding import Code, Finding
from nodetriage.diagnose.probe import Probe, Result
from nodetriage.facts.hardware import CpuPolicy
from nodetriage.facts.node import Node
from nodetriage.probes.absence import not_here
from nodetriage.probes.growth import growing
from nodetriage.probes.logged import ends, recent

# With these drivers the processor picks its own speed, and `powersave` is the usual default.
_SELF_GOVERNING = ("intel_pstate", "amd-pstate-epp", "amd_pstate_epp")
_REPORT_SECONDS = 300  # the kernel reports one CPU's throttling at most this often

SLOW = Code(
    name="cpu-frequency-low",
    summary="A governor or a limit holds the CPUs at a low frequency",
    explanation="Data loaders, kernel launches and NCCL's proxy threads run on the CPUs. This node's GPUs then wait, "
    "and every other rank waits for them.",
    advice="Run `cpupower frequency-set -g performance`, and lift the limit with its option `-u`. Then find what set "
    "it: tuned, a power cap in the BMC, or the BIOS's power profile.",
    source="Linux, admin-guide/pm/cpufreq.rst, intel_pstate.rst and amd-pstate.rst",
    severity="warning",
    owner="node-software",
    breaks=("speed.cpu",),
)
THROTTLED = Code(
    name="cpu-throttled",
    summary="The CPUs or the memory are throttled",
    explanation="They slow down when they are too hot, or when the server lacks power. This node's ranks then fall "
    "behind the others.",
    advice="Check the fans, the temperatures and the power supplies with `ipmitool sdr elist`. If only one CPU is hot, "
    "have its heat sink mounted again.",
    source="Linux, thermal/intel/therm_throt.c; IPMI 2.0, sensor types 07h and 0Ch",
    severity="warning",
    owner="node-hardware",
    breaks=("speed.cpu",),
    suspects=("cooling", "power"),
)


def _why_slow(policy: CpuPolicy, node: Node) -> str | None:
    lowest, highest, limit = policy.lowest, policy.highest, policy.limit
    if not (lowest and highest):
        return None
    if policy.governor == "powersave" and policy.driver not in _SELF_GOVERNING and lowest < 0.8 * highest:
        return tr(
            "The governor powersave holds the CPUs at {lowest:.0f} of {highest:.0f} MHz", lowest=lowest, highest=highest
        )
    if limit and limit <= highest * node.profile.threshold("cpu_limit_percent") / 100:
        return tr("A limit holds the CPUs at {limit:.0f} of {highest:.0f} MHz", limit=limit, highest=highest)
    return None


def _as_notice(finding: Finding) -> Finding:
    return structs.replace(finding, severity="info", breaks=(), suspects=())


def _policies(node: Node) -> Iterator[Finding]:
    policies = node.hardware.cpu_policies
    if slow := {policy: why for policy in policies if (why := _why_slow(policy, node))}:
        some, every = (sum(policy.cores for policy in each) for each in (slow, policies))
        detail = tr("This applies to {some} of {every} CPUs.", some=some, every=every) * (some < every)
        finding = SLOW.finding("CPU", next(iter(slow.values())), [policy.quote for policy in slow], detail=detail)
        # A scheduler may slow the cores of one job, or those that are idle.
        yield finding if 2 * some >= every else _as_notice(finding)
    elif saving := [policy.quote for policy in policies if policy.preference == "power"]:
        advice = tr("Run `cpupower frequency-set -g performance`, if jobs on this node are slower than on others.")
        yield _as_notice(
            SLOW.finding("CPU", tr("The CPUs are set to prefer saving power to speed"), saving, advice=advice)
        )


def _throttling(node: Node) -> Iterator[Finding]:
    counters = [counter for counter in node.counters if counter.name == "throttle.ms"]
    per_minute = 600 * node.profile.threshold("cpu_throttled_percent")
    if grown := list(growing(node, counters, lambda _: per_minute)):
        names, seconds = series(each.counter.device for each in grown), max(each.increase for each in grown) / 1000
        title = tr(
            "Heat has throttled {cpus} for {seconds:.0f} s in the last {minutes:g} minutes",
            cpus=names,
            seconds=seconds,
            minutes=node.profile.window / 60,
        )
        yield THROTTLED.finding("CPU", title, [each.counter.quote for each in grown])
    elif logged := recent(node, "cpu-throttled"):
        periods = sorted({int((event.seconds or 0) // _REPORT_SECONDS) for event in logged})
        last_hour = [period for period in periods if period > periods[-1] - 3600 // _REPORT_SECONDS]
        if len(last_hour) >= node.profile.threshold("cpu_throttle_reports"):
            yield THROTTLED.finding("CPU", tr("Heat keeps throttling the CPUs"), ends(logged))
        else:
            yield _as_notice(THROTTLED.finding("CPU", tr("Heat has throttled the CPUs for short times"), ends(logged)))


def check(node: Node) -> Iterator[Result]:
    yield from _policies(node)
    yield from _throttling(node)
    if not (node.hardware.cpu_policies or any(counter.name == "throttle.ms" for counter in node.counters)):
        yield not_here(node, tr("CPU with a frequency that Linux sets"), "`cpupower frequency-info`")


PROBE = Probe("host.cpu", "CPU speed", check, (SLOW, THROTTLED), ("cpus",))
