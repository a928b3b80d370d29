"""The CPUs' frequency policies and throttling, and what the time daemons say of the clock."""

import re

from nodetriage.base.patterns import lazy
from nodetriage.facts.counters import Counter
from nodetriage.facts.document import Document
from nodetriage.facts.hardware import CpuPolicy, TimeSync
from nodetriage.facts.node import Node
from nodetriage.parse.parser import Parser

_POLICY = lazy(r"^(\d+) policies: driver (\S+), governor (\S+), preference (\S+), limit (\d+) of (\d+) to (\d+) kHz")
_THROTTLED = lazy(r"^package (\d+) was throttled for (\d+) ms")
_CPU = lazy(r"\s*analyzing CPU \d+:")
_INDENTED = lazy(r"\s+\S")
_SPEED = r"(\d{1,7}(?:[.,]\d+)?) ([MG])Hz"
_OFFSET = lazy(r"^\s*System time +: (\d{1,12}\.\d+) seconds (fast|slow) of NTP time")
_LEAP = lazy(r"^\s*Leap status +: (Not synchronised)?")
_SYNCHRONISED = lazy(r"^\s*(?:System clock|NTP) synchronized: (yes|no)")
_ADVICE = lazy(r"This mode can ?not be fully supported")  # timedatectl's warning about a hardware clock in local time
_PEERS = lazy(r"remote +refid +st t when poll reach")
_PEER = lazy(r"^([ *o+#x.-]?)\S+ +\S+ +\d+ +[a-zA-Z-] +\S+ +\S+ +([0-7]+) +[\d.]+ +([-+]?\d{1,12}(?:\.\d*)?) +[\d.]+$")


def _parse_policies(document: Document, node: Node) -> bool:
    for line, quote in document.matches(_POLICY):
        limit, lowest, highest = (int(number) / 1000 or None for number in line.groups()[4:])
        node.hardware.cpu_policies.append(
            CpuPolicy(int(line[1]), line[2], line[3], quote, lowest, highest, limit, line[4])
        )
    for line, quote in document.matches(_THROTTLED):
        node.counters.append(Counter(f"CPU{line[1]}", "throttle.ms", int(line[2]), quote))
    return True


def _megahertz(pattern: str, text: str) -> float | None:
    found = re.search(pattern + _SPEED, text)
    return float(found[1].replace(",", ".")) * (1000 if found[2] == "G" else 1) if found else None


def _parse_cpupower(document: Document, node: Node) -> bool:
    blocks = document.blocks(_CPU, _INDENTED)
    for _, heading, lines in blocks:
        text, start = "\n".join(lines), document.index_of(heading)
        driver, governor = re.search(r"driver: (\S+)", text), re.search(r'The governor "(\w+)"', text)
        own = range(start, min(start + len(lines), len(document.lines)))
        node.judged_lines |= {(document.source, document.line_number(at)) for at in own}
        if driver and governor:
            at = next(at for at in range(start, len(document.lines)) if "The governor" in document.lines[at])
            highest = _megahertz("hardware limits: .* - ", text)
            limit = _megahertz("should be within .* and ", text)
            lowest = _megahertz("should be within ", text)
            policy = CpuPolicy(1, driver[1], governor[1], document.quote(at), lowest, highest, limit)
            node.hardware.cpu_policies.append(policy)
    return bool(blocks)


def _from_ntpq(document: Document) -> list[TimeSync]:
    """Read `ntpq -p`. Its offset is the server's time minus ours, in ms. `*` and `o` mark the server in use."""
    if not any(map(_PEERS.search, document.lines)) or not (peers := list(document.matches(_PEER))):
        return []
    followed = [each for each in peers if each[0][1] in ("*", "o")]
    reached = followed or [each for each in peers if each[0][2] != "0"]
    row, quote = min(reached or peers, key=lambda each: abs(float(each[0][3])))
    return [TimeSync(quote, bool(followed), -float(row[3]) / 1000 if reached else None)]


def _parse_time(document: Document, node: Node) -> bool:
    """Read the time daemons' status.

    Each tool's last output counts: people show the clock before and after setting it.
    """
    found = _from_ntpq(document)
    for line, quote in list(document.matches(_OFFSET))[-1:]:
        found.append(TimeSync(quote, True, float(line[1]) * (1 if line[2] == "fast" else -1)))
    found += [TimeSync(quote, not line[1]) for line, quote in list(document.matches(_LEAP))[-1:]]
    found += [TimeSync(quote, line[1] == "yes") for line, quote in list(document.matches(_SYNCHRONISED))[-1:]]
    node.hardware.time_syncs += found
    node.judged_lines |= {(quote.source, quote.line) for _, quote in document.matches(_ADVICE)}
    return bool(found)


PARSERS = (
    Parser("cpu-frequencies", _parse_policies, ("CPU frequencies", "CPU throttling")),
    Parser("cpupower", _parse_cpupower, (), "analyzing CPU ", "cpupower frequency-info", words=("analyzing CPU ",)),
    Parser(
        "time-sync",
        _parse_time,
        ("chronyc tracking", "ntpq -pn"),
        "of NTP time|Leap status| synchronized: |when poll reach",
        "chronyc tracking, ntpq -p, timedatectl",
        words=("of NTP time", "clock synchronized: ", "when poll reach"),
    ),
)
