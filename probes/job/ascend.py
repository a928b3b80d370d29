"""Do HCCL's and the Ascend runtime's variables have valid values, and name devices that exist?"""

import re
from collections.abc import Iterator

from nodetriage.base.language import tr
from nodetriage.base.text import count, is_address, series
from nodetriage.diagnose.finding import Code, Finding
from nodetriage.diagnose.probe import Result, Skipped
from nodetriage.facts.job import Job
from nodetriage.facts.nccl_choice import NameList, is_loopback, visible_interfaces
from nodetriage.facts.node import Node
from nodetriage.knowledge.variables import meanings
from nodetriage.probes.job.scope import job_probe, spans_nodes

_LOGICAL, _PHYSICAL, _ADDRESS = "ASCEND_RT_VISIBLE_DEVICES", "ASCEND_VISIBLE_DEVICES", "HCCL_IF_IP"
_FIRST_VNPU = 100  # Source: Huawei's open driver

INVALID = Code(
    name="hccl-value-invalid",
    summary="An HCCL variable has a value that HCCL refuses",
    explanation="HCCL checks its variables as it starts, and fails with EI0001.",
    advice="Correct the value, or unset the variable.",
    source="HCCL's user guide",
    severity="critical",
    owner="job-config",
)
NO_INTERFACE = Code(
    name="hccl-interface-missing",
    summary="HCCL is told to start up over an address or interface that it cannot use",
    explanation="The ranks gather over a host interface, not over the chips' own ports.",
    advice="Name this node's own address, or the interface over which the nodes reach each other.",
    source="HCCL's user guide",
    severity="critical",
    owner="job-config",
)
BAD_LIST = Code(
    name="npu-visible-devices-invalid",
    summary="A list of visible Ascend chips names one that is not there",
    explanation="ASCEND_RT_VISIBLE_DEVICES takes logical ids, which count from 0 over the job's chips. "
    "ASCEND_VISIBLE_DEVICES takes physical ids, the N of /dev/davinciN.",
    advice="List the ids with plain commas, each once.",
    source="Ascend/mind-cluster, the scheduling guide; vllm-project/vllm-ascend pull 10227",
    severity="critical",
    owner="job-config",
)


def check(job: Job, node: Node) -> Iterator[Result]:
    if not any(name.startswith(("HCCL_", "ASCEND_")) for name in job.variables):
        yield Skipped(tr("no HCCL or Ascend variable is set"))
        return
    yield from _values(job)
    yield from _interface(job, node)
    yield from _logical_ids(job, node)
    yield from _physical_ids(job, node)


def _values(job: Job) -> Iterator[Finding]:
    for name, variable in job.variables.items():
        for option in variable.options if name.startswith("HCCL_") else ():
            if option.value and (problem := _problem(name, option.value)):
                yield INVALID.finding(name, f"{option} {problem}", [option.quote], detail=tr(meanings()[name].means))
    both = ("HCCL_INTRA_PCIE_ENABLE", "HCCL_INTRA_ROCE_ENABLE")
    if all(job.value(name) == "1" for name in both):
        yield INVALID.finding(both[1], tr("{both} are both 1", both=series(both)), job.quotes(*both))


def _problem(name: str, value: str) -> str | None:
    meaning = meanings()[name]
    if meaning.choices and (value.upper() if meaning.any_case else value) not in meaning.choices:
        return tr("is not one of {choices}", choices=", ".join(meaning.choices))
    if meaning.range:
        low, high = meaning.range
        if not (re.fullmatch(r"[0-9]{1,12}", value) and low <= int(value) <= high):
            return tr("is not a whole number from {low} to {high}", low=low, high=high)
    if name == "HCCL_RDMA_TC" and int(value) % 4:
        return tr("is not a multiple of 4")
    if name == "HCCL_EXEC_TIMEOUT" and not re.fullmatch(r"[0-9]{1,10}(\.[0-9]+)?", value):
        return tr("is not a number of seconds")
    return tr("is not one IP address") if name == _ADDRESS and not is_address(value) else None


def _interface(job: Job, node: Node) -> Iterator[Finding]:
    address, named, interfaces = job.known(_ADDRESS), job.known("HCCL_SOCKET_IFNAME"), visible_interfaces(job, node)
    of_chips = {own for own, _ in node.ascend.addresses.values()}
    if address and not _problem(_ADDRESS, address.value or ""):
        known = interfaces and all(each.addresses is not None for each in interfaces)
        if address.value in of_chips:
            what = tr("is a chip's address, not the host's")
        elif is_loopback(address.value or "") and spans_nodes(job):
            what = tr("cannot be reached by the job's other nodes")
        elif known and not any(address.value in (each.addresses or ()) for each in interfaces or ()):
            what = tr("is not an address of this node")
        else:
            return
        yield NO_INTERFACE.finding(_ADDRESS, f"{address} {what}", [address.quote])
    elif named and interfaces and not job.get(_ADDRESS):
        names = NameList.of(named.value or "")
        if not any(names.selects(each.name) and each.addresses != () for each in interfaces):
            yield NO_INTERFACE.finding(
                named.name, tr("{named} matches no interface with an address", named=named), [named.quote]
            )


def _logical_ids(job: Job, node: Node) -> Iterator[Finding]:
    if not (variable := job.known(_LOGICAL)):
        return
    entries = [entry.strip() for entry in (variable.value or "").split(",") if entry.strip()]
    files = node.ascend.device_files
    chips = len(files or node.npus)
    advice = None
    if odd := next((entry for entry in entries if not re.fullmatch(r"[0-9]{1,5}", entry)), None):
        what = tr("holds `{odd}`, which is not an id", odd=odd)
    elif len(set(entries)) < len(entries):
        what = tr("names a chip twice")
    elif chips and (beyond := [entry for entry in entries if int(entry) >= chips]):
        what = tr(
            "names {beyond}, out of range for {chips} with the logical ids 0 to {last}",
            beyond=series(beyond),
            chips=count(chips, "chip"),
            last=chips - 1,
        )
        if files and {int(entry) for entry in entries} <= set(files):
            logical = ",".join(str(sorted(files).index(int(entry))) for entry in entries)
            advice = tr("These are physical ids. Set {name}={ids} instead.", name=_LOGICAL, ids=logical)
    else:
        return
    evidence = [variable.quote, node.ascend.device_files_quote]
    yield BAD_LIST.finding(_LOGICAL, f"{_LOGICAL} {what}", evidence, advice=advice)


def _physical_ids(job: Job, node: Node) -> Iterator[Finding]:
    """Check the device ids of a container that has not started. Inside a running one, the variable has no effect."""
    variable = job.known(_PHYSICAL)
    if not (variable and job.container and job.container.engine == "docker"):
        return
    ids = [int(number) for number in re.findall(r"(?<![\w])[0-9]{1,5}", variable.value or "")]
    virtual = [number for number in ids if number >= _FIRST_VNPU]
    existing = {vnpu.id for partition in node.partitions for vnpu in partition.vnpus}
    files = node.ascend.device_files
    options = job.get("ASCEND_RUNTIME_OPTIONS")
    if virtual and not (options and (options.value is None or "VIRTUAL" in options.value)):
        what = tr("names a vNPU, but ASCEND_RUNTIME_OPTIONS lacks VIRTUAL")
    elif node.whole and node.partitions and (absent := [number for number in virtual if number not in existing]):
        what = tr("names vNPU {absent}, which does not exist", absent=series(absent))
    elif files and (absent := [number for number in ids if number < _FIRST_VNPU and number not in files]):
        what = tr(
            "names {absent}, but the node's physical ids are {files}",
            absent=series(absent),
            files=series(sorted(files), 16),
        )
    else:
        return
    yield BAD_LIST.finding(_PHYSICAL, f"{_PHYSICAL} {what}", [variable.quote, node.ascend.device_files_quote])


PROBE = job_probe("ascend", "HCCL's and Ascend's variables", check, (INVALID, NO_INTERFACE, BAD_LIST))
