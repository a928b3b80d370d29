"""Replaces addresses, MACs, GUIDs, GIDs and UUIDs in every spelling. One value always gets the same pseudonym."""

import re
from functools import cache
from ipaddress import IPv4Address, IPv6Address

from nodetriage.base.language import translatable
from nodetriage.base.patterns import lazy
from nodetriage.redact.scrambler import HEX, Scrambler

_OCTET = r"(?:25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)"
_QUAD = rf"{_OCTET}(?:\.{_OCTET}){{3}}"
_ANY = lazy(
    rf"""(?P<route>^\S+\t[0-9A-F]{{8}}\t[0-9A-F]{{8}}\t.*)
    | (?<=GID:\ )(?P<decimal_gid>\d{{2,3}}(?::\d{{2,3}}){{15}})\b
    | (?<=\benx)(?P<named_mac>[0-9a-f]{{12}})\b
    | (?<=\bGPU-)(?P<uuid_start>[0-9a-f]{{4,8}}(?:-[0-9a-f]{{1,12}}){{0,4}})\b
    | (?:(?<![0-9a-z])|(?<=gid)|(?<=gids)|(?<=\\n)|(?<=\\t))(?:
        (?P<uuid>[0-9a-f]{{8}}(?:-[0-9a-f]{{4}}){{3}}-[0-9a-f]{{12}})
      | (?P<octets>[0-9a-f]{{2}}(?::[0-9a-f]{{2}}){{5,19}}
          | [0-9a-f]{{2}}(?:-[0-9a-f]{{2}}){{5}}(?:(?:-[0-9a-f]{{2}}){{2}})?)
      | (?P<ipv6>(?:[23f][0-9a-f]{{3}}|0000|0(?=:0:))(?::[0-9a-f]{{1,4}}){{7}}
          | [23f][0-9a-f]{{3}}(?::[0-9a-f]{{1,4}}){{0,6}}::(?:[0-9a-f]{{1,4}}(?::[0-9a-f]{{1,4}}){{0,5}})?
          | ::ffff:[0-9a-f]{{1,4}}:[0-9a-f]{{1,4}})(?:/(?P<ipv6_length>\d{{1,3}}))?
      | (?P<guid>[0-9a-f]{{4}}(?::[0-9a-f]{{4}}){{3}})
      | (?<!\d[.-])(?P<ipv4>{_QUAD})(?!\.\d)(?:/(?P<ipv4_length>\d{{1,2}})(?![\d.]))?
    )(?![0-9a-z])
    | (?P<label>(?:g?uid|\bPDI|\bMAC\b)[^\n\d]{{0,60}}?(?:0x)?)
      (?<![0-9a-f])(?P<bare>[0-9a-f]{{16}}|[0-9a-f]{{12}})\b""",
    re.VERBOSE | re.IGNORECASE | re.MULTILINE,
)
_BEFORE_A_VERSION = lazy(r"(?i)(?:version|firmware|\bver|\bfw|release|driver|cudnn|-cu1\d|==)[^\w\n]*\Z")
_LINK_LOCAL, _MAPPED = 0xFE80 << 48, 0xFFFF


class Numbers:
    def __init__(self, scrambler: Scrambler) -> None:
        self._scrambler = scrambler
        self._replaced: dict[str, set[str]] = {
            translatable("addresses"): set(),
            translatable("MACs, GUIDs and UUIDs"): set(),
        }
        self._ipv4, self._ipv6 = cache(self._move_ipv4), cache(self._move_ipv6)
        self._hex = cache(lambda digits: scrambler.text(digits, (HEX,)))

    def replaced(self, text: str) -> str:
        return _ANY.sub(self._noted, text)

    @property
    def counts(self) -> dict[str, int]:
        return {kind: len(values) for kind, values in self._replaced.items()}

    def _noted(self, found: re.Match[str]) -> str:
        if (new := self._stand_in(found)) != found[0]:
            is_address = found["ipv4"] or found["ipv6"] or found["route"]
            self._replaced["addresses" if is_address else "MACs, GUIDs and UUIDs"].add(found["bare"] or found[0])
        return new

    def _stand_in(self, found: re.Match[str]) -> str:
        if found["route"]:
            return self._route(found["route"])
        if found["ipv4"]:
            is_version = _BEFORE_A_VERSION.search(found.string[max(0, found.start() - 60) : found.start()])
            return found[0] if is_version else self._address(IPv4Address(found["ipv4"]), found["ipv4_length"], False)
        if found["ipv6"]:
            return self._address(IPv6Address(found["ipv6"]), found["ipv6_length"], len(found["ipv6"]) == 39)
        if found["decimal_gid"]:
            octets = bytes(int(each) % 256 for each in found["decimal_gid"].split(":"))
            return ":".join(f"{each:02}" for each in bytes.fromhex(self._hardware(octets.hex())))
        token = found["bare"] or found[0]
        digits = re.sub("[:-]", "", token).lower()
        if found["uuid"] and not digits.strip("0"):  # all zeros means that there is no UUID
            return token
        moved = iter(self._hex(digits) if found["uuid"] or found["uuid_start"] else self._hardware(digits))
        respelt = "".join(each if each in ":-" else next(moved) for each in token)
        return (found["label"] or "") + (respelt.upper() if token.isupper() else respelt)

    def _hardware(self, digits: str) -> str:
        """A MAC, a GUID, a GID, or InfiniBand's link address, which ends in a GID."""
        if len(digits) >= 32:
            return f"{digits[:-32]}{self._ipv6(int(digits[-32:], 16)):032x}"
        # Null, broadcast, or the switches' own multicast group.
        if len(set(digits)) == 1 or digits.startswith("0180c2"):
            return digits
        if len(digits) == 16 and digits[6:10] == "fffe":  # derived from a MAC, with one bit flipped
            mac = self._hardware(f"{int(digits[:6] + digits[10:], 16) ^ 2 << 40:012x}")
            return f"{int(mac[:6], 16) ^ 2 << 16:06x}fffe{mac[6:]}"
        return self._hex(digits)

    def _address(self, address: IPv4Address | IPv6Address, length: str | None, exploded: bool) -> str:
        value, width = int(address), address.max_prefixlen
        moved = self._ipv4(value) if width == 32 else self._ipv6(value)
        host_bits = (1 << max(0, width - int(length))) - 1 if length else 0
        moved = moved if value & host_bits else moved & ~host_bits  # a network stays a network
        groups = [f"{moved >> shift & 0xFFFF:04x}" for shift in range(112, -1, -16)]
        return (":".join(groups) if exploded else str(type(address)(moved))) + (f"/{length}" if length else "")

    def _move_ipv4(self, value: int) -> int:
        """Scramble an IPv4 address.

        The first octet stays, to keep masks and special ranges, and so do a /30's two host bits.
        """
        first = value >> 24
        if first in (0, 127) or first >= 224:
            return value
        return self._scrambler.bits(value, 32, 16 if first == 169 else 8, 29)

    def _move_ipv6(self, value: int) -> int:
        if value >> 32 == _MAPPED:
            return _MAPPED << 32 | self._ipv4(value & 0xFFFFFFFF)
        if value >> 64 == _LINK_LOCAL:
            return _LINK_LOCAL << 64 | int(self._hardware(f"{value & (1 << 64) - 1:016x}"), 16)
        return value if value >> 120 in (0, 0xFF) else self._scrambler.bits(value, 128, 12, 125)

    def _route(self, line: str) -> str:
        """Scramble a line of /proc/net/route, whose addresses are hexadecimal, with the last octet first."""
        fields = line.split("\t")
        mask = int(fields[7], 16) if len(fields) > 7 and re.fullmatch("[0-9A-F]{8}", fields[7]) else 0xFFFFFFFF
        for at, kept in ((1, mask), (2, 0xFFFFFFFF)):
            moved = self._ipv4(int.from_bytes(bytes.fromhex(fields[at]), "little"))
            fields[at] = f"{int.from_bytes(moved.to_bytes(4, 'big'), 'little') & kept:08X}"
        return "\t".join(fields)
