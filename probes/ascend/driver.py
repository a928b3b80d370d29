"""Are the Ascend driver and the chips' firmware compatible?"""

from collections.abc import Iterator

from nodetriage.base.language import tr
from nodetriage.base.text import series, version_of
from nodetriage.diagnose.finding import Code
from nodetriage.diagnose.probe import Probe, Result, Skipped
from nodetriage.facts.node import Node
from nodetriage.facts.npu import Board, label_of
from nodetriage.probes.absence import gaps, not_here

MISMATCH = Code(
    name="npu-firmware-mismatch",
    summary="An Ascend chip's firmware does not fit the driver",
    explanation="Each driver accepts a range of firmware. This usually follows an upgrade of only one of them, or "
    "one without the reboot that activates new firmware.",
    advice="Install the driver and the firmware of one release, and reboot.",
    source="hicann/driver, dcmi_get_device_compatibility; compatible_version_fw in the driver's version.info",
    severity="warning",
    owner="node-software",
)
UNMARKED = Code(
    name="npu-install-unmarked",
    summary="npu-smi warns that the driver may not be completely installed",
    explanation="It prints this when /etc/ascend_install.info lacks Driver_Install_Status=complete, as files from "
    "older installers do. The driver did list its chips.",
    advice="No action is needed while jobs run. If the last installation was interrupted, run it again.",
    needs_no_action=True,
    source="hicann/driver, npu-smi",
    severity="info",
    owner="node-software",
)


def _fits(firmware: str, ranges: list[tuple[str, str]]) -> bool | None:
    """Whether the firmware is in one of the ranges, which give only three of its five numbers."""
    version, ends = version_of(firmware), [(version_of(low), version_of(high)) for low, high in ranges]
    if not version or not ends:
        return None
    return any(low and high and low <= version and version[: len(high)] <= high for low, high in ends)


def check(node: Node) -> Iterator[Result]:
    host, judged = node.ascend, False
    ranges, accepted = host.accepted_firmware or ([], None)
    misfits: list[Board] = []
    for board in host.boards or [Board(None, host.firmware_package)]:
        # Prefer the driver's own verdict, which it gives only to root.
        fits = {"OK": True, "NOK": False}.get(board.compatibility[0]) if board.compatibility else None
        if fits is None and board.firmware:
            fits = _fits(board.firmware[0], ranges)
        judged |= fits is not None
        misfits += [board] * (fits is False)
    if misfits:
        first = misfits[0]
        driver = first.driver or host.driver
        cards = series(dict.fromkeys(label_of(board.card, None) for board in misfits if board.card is not None))
        version = first.firmware[0] if first.firmware else ""
        firmware = (
            tr("Firmware {version} of {cards}", version=version, cards=cards)
            if cards
            else tr("Firmware {version}", version=version)
        )
        readings = [each for board in misfits for each in (board.firmware, board.driver, board.compatibility) if each]
        yield MISMATCH.finding(
            "Ascend driver",
            tr("{firmware} does not fit driver {driver}", firmware=firmware, driver=driver[0])
            if driver
            else tr("{firmware} does not fit the driver", firmware=firmware),
            [*(quote for _, quote in readings), accepted],
        )
    if host.incomplete_install:
        title = tr("npu-smi warns that its driver may not be completely installed, but it still answers")
        yield UNMARKED.finding("Ascend driver", title, [host.incomplete_install])
    if not judged and node.whole and node.npus:
        yield from gaps(node, "npu")
        yield Skipped(
            tr("npu-smi did not say whether the firmware fits: that needs root, and time before the deadline"),
            tr("the NPUs' firmware"),
        )
    elif not judged:
        yield not_here(node, tr("Ascend NPU"), tr("`npu-smi info -t board` from root"))


PROBE = Probe("ascend.driver", "Ascend driver and firmware", check, (MISMATCH, UNMARKED))
