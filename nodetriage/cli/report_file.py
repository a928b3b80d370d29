"""Writes a report to a file that another program may be reading."""

import os
import stat
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from nodetriage.base.errors import UsageError
from nodetriage.base.language import tr
from nodetriage.base.state import atomic_file
from nodetriage.cli.options import refuse_to_overwrite


def check_destination(output: Path, inputs: Sequence[str]) -> None:
    """Check the output path before the node is read, so that a wrong name costs no time."""
    try:
        # Replacing a link could remove /dev/stdout, and following one lets the folder's owner redirect root's write.
        if output.is_symlink():
            raise UsageError(
                tr("{output} is a symbolic link; name the file itself, or - for standard output", output=output)
            )
        if not output.parent.is_dir():
            raise UsageError(
                tr("{output} could not be written: there is no folder {parent}", output=output, parent=output.parent)
            )
        refuse_to_overwrite(output, ["/dev/stdin" if name == "-" else name for name in inputs])
        for folder in filter(os.path.isdir, inputs):
            if output.exists() and output.resolve().is_relative_to(Path(folder).resolve()):
                raise UsageError(
                    tr(
                        "{output} is in the input folder {folder}, and would be overwritten",
                        output=output,
                        folder=folder,
                    )
                )
    except OSError as error:
        raise UsageError(f"{error.filename or output}: {error.strerror}") from error


def write_report(output: Path, text: str, public: bool = False) -> None:
    """Write the report. A `public` file is world-readable despite the umask, for a metrics collector's own user."""
    try:
        with atomic_file(output, 0o644 if public else _usual_mode(output)) as file:
            file.write(text.encode(errors="backslashreplace"))
    except OSError as error:
        raise UsageError(tr("{output} could not be written: {reason}", output=output, reason=error.strerror)) from error


def _usual_mode(output: Path) -> int:
    """Return the mode that `>` would give. It is no wider, since a report quotes logs that only root may read."""
    with suppress(FileNotFoundError):
        return stat.S_IMODE(output.stat().st_mode) & 0o666
    os.umask(umask := os.umask(0o077))
    return 0o666 & ~umask
