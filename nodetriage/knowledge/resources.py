"""The resources through which causes and symptoms are linked. resources.toml explains the keys."""

from functools import cache
from typing import Literal

from msgspec import Struct

from nodetriage.knowledge import load


class Resource(Struct, frozen=True, forbid_unknown_fields=True):
    about: str = ""
    cause: str = ""
    check: str = ""
    remedy: str = ""
    cleared_by: tuple[str, ...] = ()
    broken_by: tuple[str, ...] = ()
    depends_on: tuple[str, ...] = ()
    scope: Literal["device", "component", "file", "node"] = "device"


class _Table(Struct, forbid_unknown_fields=True):
    source: str
    resource: dict[str, Resource]
    suspects: dict[str, tuple[str, ...]]


@cache
def table() -> _Table:
    return load("resources.toml", _Table)


def whole_of(name: str) -> str:
    """Return a part's top-level resource, such as `rdma` for `rdma.port`."""
    return name.partition(".")[0]


def described(name: str, key: Literal["about", "cause", "check", "remedy"]) -> str:
    """Return a part's own text, or else that of its top-level resource."""
    listed = table().resource
    return next((text for each in (name, whole_of(name)) if (text := getattr(listed.get(each), key, ""))), "")


def clearing_probes(name: str) -> tuple[str, ...]:
    return table().resource.get(name, Resource()).cleared_by


@cache
def broken_by(code: str) -> tuple[str, ...]:
    return tuple(name for name, resource in table().resource.items() if code in resource.broken_by)


def suspected_by(code: str, breaks: tuple[str, ...]) -> tuple[str, ...]:
    """A code's own suspects, and then whatever the resources that it breaks depend on."""
    below = (each for name in breaks for each in table().resource.get(name, Resource()).depends_on)
    return (*table().suspects.get(code, ()), *below)
