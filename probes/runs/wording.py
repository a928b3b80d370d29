"""Formats message sizes for people."""

_UNITS = (("GiB", 2**30), ("MiB", 2**20), ("KiB", 2**10))


def size_text(size: int) -> str:
    return next((f"{size / scale:.4g} {unit}" for unit, scale in _UNITS if size >= scale), f"{size} B")
