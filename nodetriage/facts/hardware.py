"""The server around the accelerators: its BMC, drives, mounts, processors and clock."""

from typing import Literal

from msgspec import Struct, field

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
LOCAL_FILE_SYSTEMS = frozenset({"ext2", "ext3", "ext4", "xfs", "btrfs", "f2fs"})  # those that an error makes read-only

Level = Literal["nc", "cr", "nr"]  # IPMI's thresholds: non-critical, critical and non-recoverable

NO_BMC = translatable("no BMC was found: there is no /dev/ipmi0")  # recordings hold these words


class Part(Struct):
    """What a vendor needs to find a part, and to send another."""

    kind: Literal["board", "power supply", "memory", "drive", "chassis", "card", "cable", "other"]
    slot: str | None = None  # of a cable, the port that it is in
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
    instance: int | None = None  # which of that kind
    is_read: bool = True
    level: Level | None = None  # of the threshold that it has passed
    is_high: bool | None = None


class BmcEntry(Struct, eq=False):
    """A line of the BMC's system event log (SEL)."""

    sensor: str  # its type, and then its name or number
    event: str
    asserted: bool
    quote: Quote
    time: float | None = None  # seconds on the BMC's clock; None if it has no date
    detail: str = ""


class Bmc(Struct):
    sensors: list[Sensor] = []
    entries: list[BmcEntry] = []  # the oldest first
    has_log: bool = False  # an empty one too
    log_full: Quote | None = None
    clock: float | None = None  # what the BMC's clock showed
    ages: dict[str, float] = {}  # by command: seconds between its answer and the capture


class Reading(Struct, frozen=True):
    value: int
    quote: Quote


class Drive(Struct, eq=False):
    name: str | None  # as the kernel calls it; of NVMe, the controller
    quote: Quote
    part: Part
    volumes: list[str] = []  # its block devices
    dead: Quote | None = None  # the kernel has given it up
    failed: Quote | None = None  # smartctl's overall result
    passed: bool = False
    # critical_warning, spare, spare_threshold, used, media_errors; of other drives, pending and reallocated
    readings: dict[str, Reading] = {}

    @property
    def label(self) -> str:
        return self.name or "drive"

    def number(self, name: str) -> int:
        return self.readings[name].value if name in self.readings else 0


class RaidArray(Struct):
    """Of Linux's software RAID."""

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
    # "forced" by the kernel after an error, "unexpected" against /etc/fstab or for /, or perhaps "meant"
    read_only: Literal["forced", "unexpected", "meant"] | None = None


class MountAnswer(Struct, frozen=True):
    path: str
    quote: Quote
    error: str = ""
    waited: float | None = None  # seconds without an answer


class CpuPolicy(Struct, frozen=True):
    """How some cores choose their frequency, in MHz."""

    cores: int
    driver: str
    governor: str
    quote: Quote
    lowest: float | None = None  # that the policy allows
    highest: float | None = None  # that the hardware can do
    limit: float | None = None
    preference: str = ""


class TimeSync(Struct):
    quote: Quote
    synchronised: bool
    ahead: float | None = None  # seconds, against its time server


class Hardware(Struct):
    bmc: Bmc = field(default_factory=Bmc)
    parts: list[Part] = []  # but for drives
    drives: list[Drive] = []
    arrays: list[RaidArray] = []
    mounts: list[Mount] = []
    mount_answers: list[MountAnswer] = []
    cpu_policies: list[CpuPolicy] = []
    time_syncs: list[TimeSync] = []

    @property
    def all_parts(self) -> list[Part]:
        return [*self.parts, *(drive.part for drive in self.drives)]
