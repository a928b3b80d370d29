"""The installed program in a real pty."""

import base64
import re
import sys

import pytest

from tests.helpers import h800
from tests.samples import node as samples
from tests.standin.node import NODETRIAGE
from tests.terminal import Terminal

pytestmark = pytest.mark.system

DEMO = [NODETRIAGE, "demo", "h800-bond-member-down"]


def styles(output):
    return {part for codes in re.findall(rb"\x1b\[([\d;]+)m", output) for part in codes.split(b";")}


def test_a_paste_into_the_picker_shows_the_timeline():
    log = samples.dmesg(samples.xid(79), samples.xid(45)).replace("\n", "\r")
    with Terminal([NODETRIAGE, "demo"]) as terminal:
        terminal.wait_for("Paste any output", then=f"\x1b[200~{log}\x1b[201~")
        terminal.wait_for("fallen off the bus", then="2")
        terminal.wait_for("[FIRST FAULT]", then="q")
        assert terminal.exit_code() == 2


@pytest.mark.parametrize(
    ("options", "variables"), [(["--ascii"], {}), ([], {"LC_ALL": "", "LC_CTYPE": "", "LANG": "C"})]
)
def test_pure_ascii(options, variables):
    with Terminal([*DEMO, *options], **variables) as terminal:
        terminal.wait_for("has lost reth7", then="2")
        terminal.wait_for("+-X- reth7 DOWN", then=":")
        terminal.wait_for("Search for commands")
        assert terminal.output.isascii()


def test_sixteen_colours_an_invalid_byte_a_resize_and_the_clipboard(tmp_path):
    with Terminal(DEMO, TERM="screen", COLORTERM="truecolor") as terminal:
        terminal.wait_for("has lost reth7", then=b"\xff\xc32")
        terminal.wait_for("└─X─ reth7 DOWN", then="y")
        terminal.wait_for("Sent the summary")
        terminal.resize(160, 50)
        terminal.wait_for("8 x NVIDIA H800")
        assert b"33" in styles(terminal.output) and not {b"38", b"48"} & styles(terminal.output)
        copied = base64.b64decode(re.search(rb"\x1b\]52;c;([^\x07]+)", terminal.output)[1])
        assert copied.startswith(b"Verdict:   WARNING") and copied == (tmp_path / "state/summary.txt").read_bytes()


def test_no_colour_keeps_the_words_and_the_selection():
    with Terminal(DEMO, NO_COLOR="1") as terminal:
        terminal.wait_for("warning bond3")
        assert styles(terminal.output) <= {b"0", b"1", b"2", b"7", b"39", b"49"}
        row = next(row for row, line in enumerate(terminal.screen.display) if "warning bond3" in line)
        assert terminal.screen.buffer[row][2].reverse


def test_a_dumb_terminal_gets_the_text_report():
    with Terminal(DEMO, TERM="dumb") as terminal:
        assert terminal.exit_code() == 1 and terminal.child.before.startswith(b"Verdict:")


def test_q_works_while_the_driver_hangs(standin):
    node = standin(h800(nvml={"hang.nvmlInit": 1}))
    with Terminal(node.argv("--deadline", "600"), node.environment) as terminal:
        terminal.wait_for("still reading gpu  ", then="q")
        assert terminal.exit_code() == 3


def test_q_works_while_a_probe_is_stuck():
    script = """
import threading
from nodetriage.api import Probe
from nodetriage.cli.main import main
from nodetriage.engine.plugins import installed
installed().probes_to_run.append(Probe("site.stuck", "Stuck", lambda node: threading.Event().wait(), ()))
main()
"""
    with Terminal([sys.executable, "-c", script, "open", "fixture:h800-healthy"]) as terminal:
        terminal.wait_for("No verdict yet", then="q")
        assert terminal.exit_code() == 3


def test_the_first_paint_does_not_wait_for_the_engine():
    script = "import sys, nodetriage.cli.main, nodetriage.tui.app; sys.exit('nodetriage.facts.node' in sys.modules)"
    with Terminal([sys.executable, "-c", script]) as terminal:
        assert terminal.exit_code() == 0


def test_keys_that_arrive_in_one_packet_act_one_after_another():
    with Terminal(DEMO) as terminal:
        terminal.wait_for("has lost reth7", then="7/bond_5\r")
        terminal.wait_for("── mlx5_bond_5 on bond5", then="e/no such\r")
        terminal.wait_for("No line contains no such", then="q")
        assert terminal.exit_code() == 0
