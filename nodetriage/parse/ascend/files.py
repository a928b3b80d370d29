"""The driver's files: /etc/hccn.conf, and the version.info of the driver and of the firmware."""

from nodetriage.base.language import translatable
from nodetriage.base.patterns import lazy
from nodetriage.facts.document import Document
from nodetriage.facts.node import Node, fill
from nodetriage.parse.parser import Parser

HCCN_CONF_PATH = "/etc/hccn.conf"
DRIVER_VERSION_PATH = "/usr/local/Ascend/driver/version.info"
_ADDRESS = lazy(r"^\s*address_(\d{1,3})\s*=\s*(\S{0,60})\s*$")
_SETTING = lazy(r"^\s*(\w{1,40})\s*=\s*(\S.{0,400})")
_RANGE = lazy(r"\[\s*([\d.]{1,30})\s*,\s*([\d.]{1,30})\s*\]")


def _parse_hccn_conf(document: Document, node: Node) -> bool:
    addresses = {int(found[1]): (found[2], quote) for found, quote in document.matches(_ADDRESS)}
    if addresses:
        node.ascend.configured[document.source] = addresses
    return bool(addresses)


def _parse_versions(document: Document, node: Node) -> bool:
    """Read version.info files. The toolkit's also starts with Version=, so the later keys identify each file."""
    version, found = None, False
    for setting, quote in document.matches(_SETTING):
        if setting[1] == "Version":
            version = (setting[2], quote)
        elif setting[1] == "ascendhal_version":
            fill(node.ascend, driver=version)
        elif setting[1] == "compatible_version_fw":
            fill(node.ascend, driver=version, accepted_firmware=(_RANGE.findall(setting[2]), quote))
        elif setting[1] in ("firmware_version", "compatible_version_drv") and version:
            fill(node.ascend, firmware_package=version)
        else:
            continue
        found |= setting[1] != "Version"
    return found


HCCN_CONF = Parser(
    "hccn-conf", _parse_hccn_conf, (HCCN_CONF_PATH,), r"^\s*address_\d+\s*=", HCCN_CONF_PATH, words=("address_0",)
)
VERSIONS = Parser(
    "ascend-version-info",
    _parse_versions,
    (DRIVER_VERSION_PATH,),
    r"^\s*(ascendhal_version|compatible_version_(fw|drv)|firmware_version)=",
    translatable("the Ascend driver's version.info"),
    words=("ascendhal_version=", "compatible_version_"),
)
