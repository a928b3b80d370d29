"""Is the node's clock correct?"""

from collections.abc import Iterator

from msgspec import structs

from nodetriage.base.language import tr
from nodetriage.diagnose.finding import Code
from nodetriage.diagnose.probe import Probe, Result
from nodetriage.facts.node import Node
from nodetriage.probes.absence import not_here

_BREAKS_LOGINS = 150  # seconds. MUNGE and Kerberos allow 300 between two hosts, and the other may be off too.

SKEW = Code(
    name="clock-skew",
    summary="The node's clock is wrong",
    explanation="The logs of a job's ranks cannot be put in order, and files on a shared file system seem too old or "
    "too new. At five minutes, Slurm's MUNGE and Kerberos reject the node.",
    advice="When no job runs, set the clock with `chronyc makestep`. Then see with `chronyc sources` or `ntpq -p` "
    "that the time servers answer.",
    source="chronyc(1), ntpq(8), and MUNGE's default lifetime of a credential",
    severity="warning",
    owner="node-software",
)
UNSYNCHRONISED = Code(
    name="clock-unsynchronised",
    summary="The node's clock follows no time server",
    explanation="It may still be right, but it drifts by up to some seconds a day. This is normal for some minutes "
    "after a boot, and in a virtual machine whose host sets its time.",
    advice="See with `chronyc sources` or `ntpq -p` whether the time servers answer. They need UDP port 123.",
    source="chronyc(1), ntpq(8) and timedatectl(1)",
    severity="info",
    owner="node-software",
)


def check(node: Node) -> Iterator[Result]:
    if not (told := node.hardware.time_syncs):
        yield not_here(node, tr("running chronyd or ntpd"), "`chronyc tracking`")
        return
    worst = max(told, key=lambda each: abs(each.ahead or 0))
    if (seconds := abs(worst.ahead or 0)) >= node.profile.threshold("clock_skew_seconds"):
        if (worst.ahead or 0) > 0:
            title = tr("The clock is {seconds:.1f} s ahead of its time server", seconds=seconds)
        else:
            title = tr("The clock is {seconds:.1f} s behind its time server", seconds=seconds)
        finding = SKEW.finding("clock", title, [worst.quote])
        yield structs.replace(finding, breaks=("clock",) * (seconds >= _BREAKS_LOGINS))
    elif adrift := [each.quote for each in told if not each.synchronised]:
        yield UNSYNCHRONISED.finding("clock", tr("The clock is not synchronised with a time server"), adrift)


PROBE = Probe("host.clock", "Clock", check, (SKEW, UNSYNCHRONISED), ("clock",))
