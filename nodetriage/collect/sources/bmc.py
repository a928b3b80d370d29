"""The BMC's sensors and event log, from the answers that `bmc_reader` has stored. Nothing is ever set or cleared."""

import os
import time
from pathlib import Path

from nodetriage.base import state
from nodetriage.base.errors import UnsafeStateError
from nodetriage.base.language import tr
from nodetriage.base.process import find_command
from nodetriage.capture.model import Observation, Status
from nodetriage.collect.reader import Reader, Source, SourceError
from nodetriage.facts.hardware import BMC_AGES, BMC_LOG, BMC_SENSORS, NO_BMC

_DEVICE_FILES = ("/dev/ipmi0", "/dev/ipmi/0", "/dev/ipmidev/0")  # those that ipmitool tries
_FRESH_SECONDS = 7 * 60  # longer than the five minutes between two health checks
_USABLE_SECONDS = 2 * 3600
_GLANCE_SECONDS = 0.1  # in this time a fast BMC reports whether its log has changed, while the other sources still read
_MARGIN_SECONDS = 0.7
_GRACE_SECONDS = 1.0  # after all other sources have answered


def _read(reader: Reader) -> None:
    if not (device := next(filter(reader.exists, _DEVICE_FILES), None)):
        raise SourceError(NO_BMC, Status.UNSUPPORTED)
    if not find_command("ipmitool"):
        raise SourceError(tr("ipmitool is not installed"), Status.UNSUPPORTED)
    if not os.access(reader.path(device), os.R_OK | os.W_OK):
        raise SourceError(tr("asking the BMC needs root"), Status.UNSUPPORTED)
    from nodetriage.collect import bmc_reader

    try:
        path = state.prepare(state.own_state_dir()) / "bmc.json"
        bmc_reader.start_if_due(path)
    except (OSError, UnsafeStateError) as error:
        reason = tr("the BMC was not asked, because its answers cannot be stored: {error}", error=error)
        raise SourceError(reason, Status.UNSUPPORTED) from error
    with reader.step("waiting for the BMC"):
        _wait(reader, path)
    stored = bmc_reader.load(path)
    outdated = [command for command in (BMC_SENSORS, BMC_LOG) if stored.age(command) > _USABLE_SECONDS]
    for command in (command for command in stored.answers if command not in outdated):
        reader.record(Observation(command, text=stored.answers[command].text))
        reader.append(BMC_AGES, [f"{command}: {stored.age(command):.0f} s"])
    if stored.failure:
        is_unreachable = "Could not open device" in stored.failure  # in a container that only sees the host's files
        raise SourceError(stored.failure, Status.UNSUPPORTED if is_unreachable else Status.FAILED)
    if outdated:
        reason = tr(
            "the BMC is still answering `{outdated}`; the next check will have that answer", outdated=outdated[0]
        )
        raise SourceError(reason, Status.UNSUPPORTED)
    if (age := stored.age(BMC_LOG)) > _FRESH_SECONDS:
        reason = tr("the BMC is still answering, so its answers of {age:.0f} minutes ago were used", age=age / 60)
        raise SourceError(tr("{reason}; the next check will have new ones", reason=reason), Status.UNSUPPORTED)


def _wait(reader: Reader, path: Path) -> None:
    """Wait for the reader. Time counts from the start of its round, so a hung BMC delays only one check."""
    from nodetriage.collect import bmc_reader

    seconds, others_read_until = reader.seconds_left - _MARGIN_SECONDS, time.monotonic()
    while True:
        stored, now = bmc_reader.load(path), time.monotonic()
        if stored.started is None or (stored.finished or 0) >= stored.started:
            return
        is_stale = stored.finished is None or now - stored.finished > _FRESH_SECONDS
        is_needed = stored.has_news or (is_stale and not stored.failure)
        if now >= stored.started + min(seconds, seconds if is_needed else _GLANCE_SECONDS):
            return
        # Where rounds are killed, or checks are rare, no later check would get these answers.
        serves_the_next = not stored.was_cut_short and now - (stored.finished or now) < _USABLE_SECONDS
        if stored.has_news or not (serves_the_next and reader.keeps_others_waiting):
            others_read_until = now
        elif now >= others_read_until + _GRACE_SECONDS:
            return
        time.sleep(0.02)


BMC = Source("bmc", _read, is_extra=True)
