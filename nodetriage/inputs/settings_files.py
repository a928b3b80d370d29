"""Reads the small text files that steer a run: profiles, signatures, lists of hosts."""

from pathlib import Path

from nodetriage.base.errors import UsageError
from nodetriage.base.language import tr


def read_settings(path: Path, called: str, megabytes: int = 1, if_unopened: str = "") -> str:
    """Read a settings file. An error message begins with `called`."""
    from nodetriage.inputs.decode import decode, is_binary

    limit = megabytes * 2**20
    try:
        with path.open("rb") as file:
            content = file.read(limit + 1)
    except OSError as error:
        raise UsageError(f"{called}: {error.strerror}{if_unopened}") from error
    if len(content) > limit or is_binary(text := decode(content)):
        raise UsageError(
            tr("{called}: this is not a text file of up to {megabytes} MB", called=called, megabytes=megabytes)
        )
    return text.replace("\u00a0", " ")
