"""The server around the accelerators: its BMC, drives, mounts, processors and clock."""

from typing import Literal

from msgspec import Struct

from nodetriage.base.language import tr, translatable
from nodetriage.facts.document import Quote

BMC_SENSORS = "ipmitool sdr elist"
BMC_CLOCK = "ipmitool sel time get"
BMC_LOG = "ipmitool sel elist"
BMC_LOG_STATE = "ipmitool sel info"
BMC_PARTS = "ipmitool fru print"
BMC_AGES = "ages of the BMC's answers"
MEMORY_MODULES = "dmidecode -t 17"
LABELS = "labels of parts"
ASKING_A_MOUNT = "asking the mount "
LOCAL_FILE_SYSTEMS = frozenset({"ext2", "ext3", "ext4", "xfs", "btrfs", "f2fs"})  # an error can make these read-only

Level = Literal["nc", "cr", "nr"]  # IPMI's thresholds: non-critical, critical and non-recoverable

NO_BMC = translatable("no BMC was found: there is no /dev/ipmi0")  # recordings hold these words


class Part(Struct):
    """The details that a vendor needs to identify and replace a part."""

    kind: Literal["board", "power supply", "memory", "drive", "chassis", "card", "cable", "other"]
    slot: str | None = None  # for a cable, the port that it is plugged into
    model: str | None = None
    serial: str | None = None
    firmware: str | None = None
    part_number: str | None = None
    address: str | None = None  # on the PCI bus

    def __str__(self) -> str:
        known = {
            translatable("model {value}"): self.model,
            translatable("part number {value}"): self.part_number,
            translatable("serial {value}"): self.serial,
            translatable("firmware {value}"): self.firmware,
            translatable("PCI {value}"): self.address,
            translatable("slot {value}"): self.slot,
        }
        return tr(", ").join(tr(wording, value=value) for wording, value in known.items() if value)


class Sensor(Struct):
    name: str
    quote: Quote
    reading: str  # a value with its unit, or the states that are set
    number: int | None = None
    entity: int | None = None  # IPMI's code for the kind of part
    instance: int | None = None  # which part of that kind
    is_read: bool = True
    level: Level | None = None  # the threshold that the reading has crossed
    is_high: bool | None = None


class BmcEntry(Struct, eq=False):
    """A line of the BMC's system event log (SEL)."""

    sensor: str  # its type, and then its name or number
    event: str
    asserted: bool
    quote: Quote
    time: float | None = None  # seconds on the BMC's clock; None if it has no date
    detail: str = ""


class Reading(Struct, frozen=True):
    value: int
    quote: Quote


class Drive(Struct, eq=False):
    name: str | None  # the kernel's name; for NVMe, the controller's
    quote: Quote
    part: Part
    volumes: list[str] = []  # its block devices
    dead: Quote | None = None  # the kernel has disabled it
    failed: Quote | None = None  # smartctl's overall result
    passed: bool = False
    # Keys: critical_warning, spare, spare_threshold, used and media_errors for NVMe; pending and reallocated for other
    # drives.
    readings: dict[str, Reading] = {}

    @property
    def label(self) -> str:
        return self.name or "drive"

    def number(self, name: str) -> int:
        return self.readings[name].value if name in self.readings else 0


class RaidArray(Struct):
    """A Linux software RAID array."""

    name: str
    quotes: list[Quote]
    level: str = ""
    state: Literal["active", "inactive", "broken"] = "active"
    is_container: bool = False  # it only holds the metadata of Intel's or DDF arrays, and is never active
    wanted: int | None = None
    in_use: int | None = None
    members: list[str] = []
    failed: list[str] = []
    work: str = ""  # recovery, resync, reshape or check
    progress: float | None = None  # in percent


class Mount(Struct):
    """One file system, at the first place where it is mounted."""

    path: str
    kind: str
    device: str
    quote: Quote
    # "forced": by the kernel after an error. "unexpected": contrary to /etc/fstab, or the root. "meant": perhaps
    # intended.
    read_only: Literal["forced", "unexpected", "meant"] | None = None


class MountAnswer(Struct, frozen=True):
    path: str
    quote: Quote
    error: str = ""
    waited: float | None = None  # seconds without an answer


class CpuPolicy(Struct, frozen=True):
    """The frequency policy of some cores. Frequencies are in MHz."""

    cores: int
    driver: str
    governor: str
    quote: Quote
    lowest: float | None = None  # the lowest frequency that the policy allows
    highest: float | None = None  # the highest frequency that the hardware supports
    limit: float | None = None
    preference: str = ""


class TimeSync(Struct):
    quote: Quote
    synchronised: bool
    ahead: float | None = None  # seconds ahead of its time server
