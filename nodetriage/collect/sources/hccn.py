"""The RoCE ports of Ascend training chips, through hccn_tool: one call at a time, the links first."""

import os
import re

from nodetriage.base.language import tr
from nodetriage.base.process import find_command
from nodetriage.capture.model import Status
from nodetriage.collect.reader import Reader, SourceError
from nodetriage.collect.sources import presence
from nodetriage.collect.sources.ascend import alone, while_time_lasts
from nodetriage.parse.ascend.files import HCCN_CONF_PATH

_INSTALLED_AT = "/usr/local/Ascend/driver/tools/hccn_tool"
_BUS = "/sys/bus/pci/devices"
# The 910, A2 and A3. Inference chips have no port, and the 950's tool takes other arguments.
_WITH_PORTS = ("0xd801", "0xd802", "0xd803")


def _has_ports(reader: Reader) -> bool:
    return any(
        reader.peek(f"{_BUS}/{address}/vendor") == "0x19e5" and reader.peek(f"{_BUS}/{address}/device") in _WITH_PORTS
        for address in reader.names(_BUS)
    )


def read(reader: Reader) -> None:
    ports = [found[1] for name in reader.names("/dev") if (found := re.fullmatch(r"davinci(\d+)", name))]
    if not ports or not _has_ports(reader):
        raise SourceError(presence.NO_NPU_PORT, Status.ABSENT)
    reader.file(HCCN_CONF_PATH)
    program = find_command("hccn_tool") or find_command(_INSTALLED_AT)
    if program is None:
        why = "is not installed" if os.geteuid() == 0 else "is not installed, or needs root"
        raise SourceError(f"hccn_tool {why}", Status.ABSENT)

    def ask(options: list[str], about: list[str]) -> dict[str, str]:
        """Query each port with each option, and return each port's last answer."""
        answers = {}
        for port, option in while_time_lasts(reader, ((port, option) for option in options for port in about)):
            arguments = ["-i", port, f"-{option}", "-g"]
            answers[port] = reader.command([program, *arguments], " ".join(["hccn_tool", *arguments])).text
        return answers

    with alone(reader, program, "hccn_tool"):
        links = ask(["link"], ports)
        answering = [port for port, text in links.items() if "link status" in text]
        if not answering and os.geteuid() != 0:
            raise SourceError(tr("hccn_tool needs root"), Status.ABSENT)
        if links and all("not support" in text for text in links.values()):  # in a VM, or a card without ports
            raise SourceError(tr("hccn_tool cannot read a port on this machine"), Status.ABSENT)
        addresses = ask(["ip"], answering)
        in_use = [port for port in answering if "ipaddr" in addresses.get(port, "") or "UP" in links[port]]
        ask(["tls", "net_health", "optical", "stat", "link_stat"], in_use)
