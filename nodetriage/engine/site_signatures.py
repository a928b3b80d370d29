"""Finds a site's own signature files, and adds them to the catalogue."""

from collections.abc import Sequence
from pathlib import Path

from nodetriage.base.errors import UsageError
from nodetriage.knowledge.catalogue import use_site_files

SITE_FOLDER = Path("/etc/nodetriage/signatures.d")


def load_site_signatures(paths: Sequence[Path]) -> None:
    """Load the signature files. Those in `paths` take precedence over those in the site's folder."""
    try:
        in_folder = sorted(path for path in SITE_FOLDER.iterdir() if path.match("[!.]*.toml"))
    except (FileNotFoundError, NotADirectoryError):
        in_folder = []
    except OSError as error:
        raise UsageError(f"signatures {SITE_FOLDER}: {error.strerror}") from error
    unique = {path.resolve(): path for path in (*paths, *in_folder)}
    use_site_files([])
    if unique:
        from nodetriage.engine.signature_files import read_checked

        use_site_files(read_checked(unique.values()))
