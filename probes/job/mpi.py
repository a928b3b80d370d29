"""Can Open MPI read its hostfile, and does that have room for the job?"""

from collections import Counter
from collections.abc import Iterator

from nodetriage.base.language import tr
from nodetriage.base.text import count
from nodetriage.diagnose.finding import Code, Finding
from nodetriage.diagnose.probe import Result, Skipped
from nodetriage.facts.job import HostLine, Job
from nodetriage.facts.node import Node
from nodetriage.probes.job.scope import job_probe

BAD_HOSTFILE = Code(
    name="mpi-hostfile-invalid",
    summary="The MPI hostfile is empty or malformed",
    explanation="mpirun starts no job from it. A platform may fill it in only once the workers run.",
    advice="Write one line `HOST slots=N` for each host.",
    source="orterun(1)",
    severity="critical",
    owner="job-config",
)
TOO_FEW_SLOTS = Code(
    name="mpi-hosts-too-few",
    summary="mpirun asks for more processes than its hosts have slots",
    explanation="It refuses to start. A host in --host has one slot unless it is written HOST:N.",
    advice="Give each host as many slots as it has GPUs, or lower -np.",
    source="orterun(1)",
    severity="critical",
    owner="job-config",
)


def check(job: Job, node: Node) -> Iterator[Result]:
    run = job.mpirun
    if job.hostfile is None and not (run and run.hosts):
        yield Skipped(tr("no MPI hostfile or host list was given"))
        return
    problems = [] if job.hostfile is None else list(_hostfile(job.hostfile, job))
    yield from problems
    hosts = (run.hosts if run else None) or job.hostfile or []
    # Without a slot count, a host in a hostfile has one slot per core.
    if run and run.processes and not (problems or run.oversubscribe) and all(line.slots is not None for line in hosts):
        slots = sum(line.slots or 0 for line in hosts)
        if run.processes > slots:
            title = tr(
                "mpirun asks for {processes} processes, but its hosts have {slots}",
                processes=run.processes,
                slots=count(slots, "slot"),
            )
            yield TOO_FEW_SLOTS.finding("mpirun", title, [run.quote, *(line.quote for line in hosts[:4])])


def _hostfile(hosts: list[HostLine], job: Job) -> Iterator[Finding]:
    times = Counter(line.host for line in hosts if line.slots is not None)
    if not hosts:
        yield BAD_HOSTFILE.finding(
            "hostfile", tr("The hostfile lists no host"), job.quotes("OMPI_MCA_orte_default_hostfile")
        )
    elif odd := [line for line in hosts if line.problem]:
        yield BAD_HOSTFILE.finding(
            "hostfile", tr("In the hostfile, {problem}", problem=odd[0].problem), [line.quote for line in odd]
        )
    elif twice := [line for line in hosts if times[line.host] > 1]:
        title = tr("The hostfile gives the slots of {host} more than once", host=twice[0].host)
        yield BAD_HOSTFILE.finding("hostfile", title, [line.quote for line in twice])


PROBE = job_probe("mpi", "Open MPI's hosts", check, (BAD_HOSTFILE, TOO_FEW_SLOTS))
