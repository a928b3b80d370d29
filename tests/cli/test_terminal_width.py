"""A report is wrapped for a narrow terminal, in either language. A file keeps the usual width."""

from itertools import pairwise

import pytest

from nodetriage.base.cells import cells
from tests.standin.node import NODETRIAGE
from tests.terminal import Terminal

XID = "NVRM: Xid (PCI:0000:3b:00): 79, GPU has fallen off the bus.\n"


def printed(*arguments):
    with Terminal([str(NODETRIAGE), *map(str, arguments)], COLUMNS="") as terminal:
        terminal.exit_code()
        return terminal.child.before.decode()


def widest_continuation(text):
    """Evidence and commands are never wrapped, so look at the later lines of paragraphs."""
    return max(cells(above) for above, line in pairwise(text.splitlines()) if line.startswith(" " * 11))


@pytest.mark.parametrize("language", ["en", "zh"])
def test_a_report_fits_80_columns(tmp_path, language):
    (log := tmp_path / "log").write_text(XID)
    assert 70 < widest_continuation(printed("--lang", language, "check", log)) <= 80


def test_a_file_does_not_depend_on_the_terminal(tmp_path):
    (log := tmp_path / "log").write_text(XID)
    printed("check", log, "-o", tmp_path / "report")
    assert widest_continuation((tmp_path / "report").read_text()) > 90
