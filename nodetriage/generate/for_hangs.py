"""The settings that make the next hang diagnosable. Sources: PyTorch's ProcessGroupNCCL.hpp, and NCCL's manual."""

from msgspec import structs

from nodetriage.base.language import tr, translatable
from nodetriage.generate.nccl_env import NOTHING_TO_SET, Advice, Setting

_SETTINGS = (
    Setting(
        "NCCL_DEBUG",
        "INFO",
        translatable("At its start each rank logs its host, GPU and transport, and later its errors."),
    ),
    Setting("NCCL_DEBUG_SUBSYS", "INIT,NET", translatable("No line for each collective, so the log stays small.")),
    Setting("TORCH_NCCL_TRACE_BUFFER_SIZE", "2000", translatable("Flight Recorder keeps the last calls of each rank.")),
    Setting(
        "TORCH_NCCL_DUMP_ON_TIMEOUT",
        "1",
        translatable("At a timeout, each rank that still runs writes those calls to a file."),
    ),
    Setting("PYTHONFAULTHANDLER", "1", translatable("A rank that crashes prints its Python stack.")),
)
_OFFER = translatable("`--for-hangs` adds what makes the next hang diagnosable, such as TORCH_NCCL_DUMP_ON_TIMEOUT.")
_NOTES = (
    translatable(
        "Set TORCH_NCCL_DEBUG_INFO_TEMP_FILE to a prefix in a shared folder of the job's own, so that the dumps "
        "remain after the job ends."
    ),
    translatable("Install py-spy on the nodes, and leave NCCL_RAS_ENABLE on: `nodetriage job` uses both."),
)
_FOR_HCCL = (
    Setting(
        "HCCL_ENTRY_LOG_ENABLE",
        "1",
        translatable("Each rank logs every collective that it enters, in ~/ascend/log/run/plog."),
    ),
    _SETTINGS[-1],
)
_OFFER_FOR_HCCL = translatable(
    "`--for-hangs` adds what makes the next hang diagnosable, such as HCCL_ENTRY_LOG_ENABLE."
)
_NOTES_FOR_HCCL = (
    translatable(
        "Keep ~/ascend/log of every node after the job: `nodetriage check` follows who waited for whom in "
        "its plog files."
    ),
    translatable("A hung collective is reported only after HCCL_EXEC_TIMEOUT, which is 1836 s unless you lower it."),
)


def _worded(setting: Setting) -> Setting:
    return structs.replace(setting, reason=tr(setting.reason))


def with_hccl_hangs(advice: Advice, wanted: bool) -> Advice:
    """Add HCCL's settings for diagnosing hangs, or offer them. Source: HCCL's user guide."""
    given = {each.name for each in advice.settings}
    added = [_worded(each) for each in _FOR_HCCL if wanted and each.name not in given]
    notes = [*map(tr, _NOTES_FOR_HCCL)] if wanted else [tr(_OFFER_FOR_HCCL)]
    return structs.replace(advice, settings=[*advice.settings, *added], notes=[*advice.notes, *notes])


def with_hangs(advice: Advice, wanted: bool, only_nccl: bool) -> Advice:
    """Add the settings for diagnosing hangs, keeping a profile's values.

    `only_nccl` is for nccl.conf, read only by NCCL.
    """
    if not wanted:
        return structs.replace(advice, notes=[*advice.notes, tr(_OFFER)])
    added = [_worded(each) for each in _SETTINGS if each.name not in {given.name for given in advice.settings}]
    notes = [*(note for note in advice.notes if note != tr(NOTHING_TO_SET)), *map(tr, _NOTES)]
    if only_nccl and (others := [each for each in added if not each.name.startswith("NCCL_")]):
        settings = " ".join(f"{each.name}={each.value}" for each in others)
        notes.append(tr("Set these in the job's environment: {settings}", settings=settings))
        added = [each for each in added if each not in others]
    return structs.replace(advice, settings=[*advice.settings, *added], notes=notes)
