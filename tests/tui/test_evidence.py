import gzip
import threading
from unittest import mock

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nodetriage.capture import recording
from nodetriage.inputs.load import load_inputs
from nodetriage.tui import lines as lines_module
from nodetriage.tui.lines import FileLines
from tests.helpers import capture_of
from tests.samples import node as samples
from tests.tui.pilot import opened, see, shown

pytestmark = pytest.mark.system

GO_ON = threading.Event()


def large_log(path):
    filler = [f"[{number:12.6f}] audit: nothing of note, record {number}\n" for number in range(60_000)]
    filler[30_000] = f"[30000.000000] {samples.xid(79)}\n"
    filler[45_000] = "[45000.000000] a Needle in the hay\n"
    path.write_text("".join(filler))
    return str(path)


async def test_a_large_log_opens_whole_at_the_quoted_line_and_is_searched(tmp_path):
    log = large_log(tmp_path / "kern.log")
    async with opened(load_inputs([log]), inputs=(log,)) as pilot:
        await pilot.press("e")
        await see(pilot, "30001> [30000.000000] NVRM: Xid", "record 29999")
        await pilot.press("/", *"needle", "enter")
        await see(pilot, "45001> [45000.000000] a Needle")
        await pilot.press("G")
        await see(pilot, "record 59999")
        await pilot.press("n")
        await see(pilot, "45001>")
        await pilot.press("/", *"absent", "enter")
        await see(pilot, "No line contains absent")


async def test_a_packed_log_shows_the_lines_that_were_kept(tmp_path):
    large_log(tmp_path / "log")
    (packed := tmp_path / "log.gz").write_bytes(gzip.compress((tmp_path / "log").read_bytes(), 1))
    async with opened(load_inputs([str(packed)]), inputs=(str(packed),)) as pilot:
        await pilot.press("e")
        await see(pilot, "30001> [30000.000000] NVRM: Xid", "lines not kept", "only the kept")


async def test_a_recording_never_opens_a_file_that_it_names(tmp_path):
    saved = tmp_path / "saved.zip"
    recording.save(load_inputs([large_log(tmp_path / "kern.log")]), saved)
    async with opened(load_inputs([str(saved)]), inputs=(str(saved),)) as pilot:
        await pilot.press("e")
        await see(pilot, "30001>", "lines not kept")
        await pilot.pause(0.2)
        assert "record 29999" not in shown(pilot)


@given(st.text("abA\n", min_size=1, max_size=40), st.sampled_from(["a", "ab", "bab"]))
def test_a_file_gives_the_same_lines_and_matches_as_a_list(tmp_path_factory, text, wanted):
    (path := tmp_path_factory.getbasetemp() / "lines").write_text(text)
    expected = text.removesuffix("\n").split("\n")
    with mock.patch.multiple(lines_module, _BLOCK_BYTES=4, _SEARCH_BYTES=5):
        lines = FileLines(str(path), GO_ON)
        assert [lines.line(at)[1] for at in range(len(lines))] == expected
        matches = [at for at, line in enumerate(expected) if wanted in line.lower()]
        for start in range(len(expected)):
            assert lines.find(wanted, start, 1, GO_ON) == min((at for at in matches if at >= start), default=None)
            assert lines.find(wanted, start, -1, GO_ON) == max((at for at in matches if at <= start), default=None)


async def test_a_line_taller_than_the_screen_scrolls_and_says_where_it_is_cut():
    async with opened(capture_of(samples.dmesg(samples.xid(79) + " 中文" * 1500))) as pilot:
        await pilot.press("e", "G", "j")
        await see(pilot, "shown)")
        await pilot.press("g")
        await see(pilot, "1> [")
        await pilot.press(*["space"] * 4)
        await see(pilot, "shown)")
