"""Single values as tools print them."""

import ipaddress
import re


def integer(text: str | None, base: int = 10) -> int | None:
    """Return the number that `text` starts with, or None for N/A and the like."""
    pattern = r"\s*(?:0x)?([0-9a-fA-F]{1,16})\b" if base == 16 else r"\s*(-?\d{1,20})(?!\d)"
    found = re.match(pattern, text or "")
    return int(found[1], base) if found else None


def decimal(text: str | None) -> float | None:
    found = re.match(r"\s*(-?\d{1,20}(?:\.\d+)?)", text or "")
    return float(found[1]) if found else None


def enabled(text: str | None) -> bool | None:
    return {"enabled": True, "on": True, "disabled": False, "off": False}.get((text or "").strip().lower())


def gpu_uuid(text: str | None) -> str | None:
    """Return a whole GPU UUID, or None for one that was masked or shortened, as it cannot identify a GPU."""
    whole = re.fullmatch(r"GPU-[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", text or "", re.IGNORECASE)
    return text if text and whole and text[4:].strip("0-") else None


def cluster_uuid(text: str | None) -> str | None:
    """Return an NVLink domain's UUID. GPUs outside any domain report zeros, which give None."""
    return text.lower() if text and gpu_uuid(f"GPU-{text}") else None


def routable_address(text: str) -> str | None:
    """Normalise an IP address or a GID. Return None if it is link-local or not an address."""
    try:
        address = ipaddress.ip_address(text)
    except ValueError:
        return None
    if isinstance(address, ipaddress.IPv6Address):
        address = address.ipv4_mapped or address
    return None if address.is_unspecified or (address.version == 6 and address.is_link_local) else str(address)
