"""RDMA ports, network interfaces and bonds."""

from functools import lru_cache
from ipaddress import IPv6Address

from msgspec import Struct

from nodetriage.base.language import tr
from nodetriage.facts.document import Quote

EFA = "EFA"  # stands for the link layer of AWS's Elastic Fabric Adapter, which reports none
_COLLECTING_AND_DISTRIBUTING = 16 | 32  # LACP port state bits. Source: linux/if_bonding.h


class Gid(Struct):
    index: int
    value: str
    quote: Quote
    kind: str | None = None
    netdev: str | None = None

    @property
    def version(self) -> int | None:
        """The RoCE version. Tools spell it `IB/RoCE v1`, `RoCE v2` or `v2`."""
        return {"v1": 1, "v2": 2}.get((self.kind or "").strip().lower()[-2:])

    @property
    def address(self) -> str | None:
        """The IP address in this GID, or None if it is link-local or was masked."""
        return _address_in(self.value)


@lru_cache(maxsize=1024)
def _address_in(gid: str) -> str | None:
    try:
        address = IPv6Address(gid)
    except ValueError:
        return None
    return None if address.is_link_local or address.is_unspecified else str(address.ipv4_mapped or address)


class RdmaPort(Struct, eq=False):
    device: str
    port: int
    quote: Quote
    state: str | None = None  # ACTIVE, DOWN, INIT or ARMED
    link_layer: str | None = None
    rate: float | None = None  # Gb/s; on a bond, one member's
    netdev: str | None = None
    bus_id: str | None = None
    hca_type: str | None = None
    virtual_function: bool = False
    device_file: str | None = None  # in /dev/infiniband, if it is there
    gids: dict[int, Gid] = {}
    gids_listed: bool = False  # the whole table was shown, so a missing index is an empty slot
    forced_traffic_class: int | None = None  # overrides what a program asks for
    physical_state: str | None = None  # in capitals without separators, such as LINKUP or POLLING
    active_elsewhere: Quote | None = None  # another reading, which disagrees with `state`
    state_quote: Quote | None = None  # the state's line, if `quote` only names the port
    state_expected: bool = False  # the source always prints a state, so a missing state means cut output
    rate_quote: Quote | None = None
    mtus: dict[int, Quote] = {}  # the active MTU; several if readings disagree
    firmware: str | None = None
    firmware_quote: Quote | None = None
    lid: int | None = None  # assigned by a subnet manager; InfiniBand keeps it when the link drops
    board: str | None = None
    system_guid: str | None = None  # the same on all ports of a card
    no_peer_memory: Quote | None = None  # EFA's driver says that it cannot reach an accelerator's memory
    traffic: dict[str, int] = {}  # bytes "sent" and "received" since the counters were cleared

    @property
    def active(self) -> bool:
        return (self.state or "").startswith("ACTIVE")

    @property
    def is_efa(self) -> bool:
        return self.link_layer == EFA

    @property
    def addresses(self) -> list[str]:
        """The IP addresses from which RoCE derived the port's GIDs."""
        found = () if self.link_layer in ("InfiniBand", EFA) else (gid.address for gid in self.gids.values())
        return list(dict.fromkeys(filter(None, found)))

    @property
    def label(self) -> str:
        return self.device if self.port == 1 else f"{self.device}:{self.port}"


class Qos(Struct):
    """How an Ethernet port sorts packets into priorities, and which of those are lossless."""

    interface: str | None
    quote: Quote  # the PFC line
    trust: str | None = None  # "dscp" or "pcp"
    pfc: set[int] = set()
    priorities: dict[int, int] = {}  # by DSCP
    trust_quote: Quote | None = None

    @property
    def label(self) -> str:
        return self.interface or "the port"

    @property
    def lossless(self) -> str:
        return ",".join(map(str, sorted(self.pfc))) or "none"

    def priority_of(self, dscp: int) -> int:
        return self.priorities.get(dscp, dscp >> 3)


class Neighbour(Struct, frozen=True):
    """The switch at the other end of a cable, as LLDP names it."""

    interface: str
    chassis: str  # unique, unlike a name that was left at its default
    name: str | None


class Setting(Struct, frozen=True):
    value: int  # the value in effect
    own: int  # the interface's own value, before `all` is applied
    quote: Quote


class Interface(Struct, eq=False):
    name: str
    quote: Quote
    up: bool | None = None  # has carrier
    enabled: bool | None = None  # administratively up
    mac: str | None = None
    mtu: int | None = None
    mtu_quote: Quote | None = None
    bus_id: str | None = None
    master: str | None = None
    uppers: list[str] = []  # VLANs, macvlans and bridges on top of it
    addresses: list[str] | None = None  # without link-local ones; None if unknown
    subnets: list[str] = []  # IPv4 networks that it is directly on
    routed: list[str] = []  # IPv4 networks that it reaches through a gateway
    sysctls: dict[str, Setting] = {}
    is_bond: bool = False
    is_member: bool = False
    has_virtual_functions: bool = False


class BondMember(Struct):
    name: str
    quote: Quote
    up: bool | None = None
    status_quote: Quote | None = None
    speed: int | None = None  # Mb/s
    speed_quote: Quote | None = None
    link_failures: int | None = None
    failures_quote: Quote | None = None
    mac: str | None = None
    aggregator: int | None = None
    aggregator_quote: Quote | None = None
    churned: Quote | None = None
    no_partner: Quote | None = None
    port_state: int | None = None
    port_state_quote: Quote | None = None
    partner_state: int | None = None
    partner_state_quote: Quote | None = None

    @property
    def in_step(self) -> bool | None:
        """Whether both ends of its LACP link collect and distribute."""
        states = [state for state in (self.port_state, self.partner_state) if state is not None]
        return all(not ~state & _COLLECTING_AND_DISTRIBUTING for state in states) if states else None


class Bond(Struct, eq=False):
    quote: Quote
    name: str | None = None  # the bonding file does not hold its own name
    mode: str | None = None
    hash_policy: str | None = None
    hash_policy_quote: Quote | None = None
    up: bool | None = None
    status_quote: Quote | None = None
    members: list[BondMember] = []
    members_known: bool = False
    active_aggregator: int | None = None
    active_ports: int | None = None
    active_ports_quote: Quote | None = None
    no_partner: Quote | None = None
    rdma_device: str | None = None

    @property
    def is_lacp(self) -> bool:
        return "802.3ad" in (self.mode or "")

    @property
    def label(self) -> str:
        members = "+".join(member.name for member in self.members)
        return self.name or (f"bond({members})" if members else "the bond")

    @property
    def in_words(self) -> str:
        """The bond's name for use in a sentence. `label` is part of keys, so it is never translated."""
        return self.label if self.name or self.members else tr("the bond")

    @property
    def full_label(self) -> str:
        return f"{self.in_words} ({self.rdma_device})" if self.rdma_device else self.in_words
