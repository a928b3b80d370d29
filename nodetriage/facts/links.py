"""The physical layer of a network port: its link, and the transceiver in it."""

from msgspec import Struct

from nodetriage.facts.document import Quote


class ErrorRate(Struct, frozen=True):
    value: float  # errors per bit
    quote: Quote


class PhysicalLink(Struct, eq=False):
    name: str | None  # an interface, an RDMA device or a PCI address, as the command was given it
    quote: Quote
    up: bool | None = None
    state_quote: Quote | None = None
    speed: float | None = None  # Gb/s
    speed_quote: Quote | None = None
    complaint: str | None = None  # the firmware's own diagnosis
    complaint_quote: Quote | None = None
    errors: ErrorRate | None = None  # after forward error correction
    raw_errors: ErrorRate | None = None

    @property
    def label(self) -> str:
        return self.name or "the port"


class Measurement(Struct, frozen=True):
    quantity: str
    value: float
    limits: tuple[float, float] | None  # the module's own alarm limits, in the same unit
    quote: Quote
    dark: bool = False  # no light at all

    @property
    def out_of_range(self) -> bool:
        return not self.limits[0] <= self.value <= self.limits[1] if self.limits else False


class Optic(Struct, eq=False):
    name: str | None
    quote: Quote
    measurements: list[Measurement] = []
    alarms: list[Quote] = []  # flags, which QSFP modules latch until they are read
    copper: bool = False
    link_up: bool | None = None

    @property
    def label(self) -> str:
        return self.name or "the port"
