"""Quick tests for hardware that most nodes lack. If one finds nothing, that hardware's source is not imported."""

from nodetriage.base.language import translatable
from nodetriage.base.process import find_command
from nodetriage.collect.reader import Reader
from nodetriage.facts.pci import AMD

NO_INSTINCT = translatable("no AMD Instinct is on the PCI bus")
NO_NPU_SMI = translatable("npu-smi is not installed")
NO_NPU_PORT = translatable("no Ascend chip with a network port was found")
NO_KUBERNETES = translatable("this is no Kubernetes node with NPUs")
_DEVICES = "/sys/bus/pci/devices"


def of_amd(reader: Reader) -> list[str]:
    """The addresses of the devices with the vendor id of AMD's GPUs."""
    return [each for each in reader.names(_DEVICES) if reader.peek(f"{_DEVICES}/{each}/vendor") == f"{AMD:#06x}"]


def npu_files(reader: Reader) -> list[str]:
    return [name for name in reader.names("/dev") if name.startswith("davinci")]


def has_npus(reader: Reader) -> bool:
    return reader.exists("/dev/davinci_manager") or find_command("npu-smi") is not None


def has_any_ascend_part(reader: Reader) -> bool:
    return bool(npu_files(reader)) or has_npus(reader)
