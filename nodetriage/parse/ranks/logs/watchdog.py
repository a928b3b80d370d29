"""The lines of PyTorch's watchdog. Their "Rank" is the rank within the process group, not within the job."""

from msgspec import Struct

from nodetriage.base.language import tr
from nodetriage.base.patterns import lazy

_TIMEOUT = lazy(
    r"Rank (\d{1,7})\] Watchdog caught collective operation timeout: Work[NH]CCL\((?:SeqNum=(\d{1,18}), )?"
    r"OpType=(\w{1,40})(?:, NumelIn=(\d{1,18}), NumelOut=(\d{1,18}))?,"
)
_STATUS = lazy(
    r"\[PG (?:ID \d{1,9} PG GUID (?P<guid>\w{1,64})|(?P<id>\d{1,9})) ?(?:\([^()]{0,80}\))? Rank (?P<rank>\d{1,7})\]"
    r"(?P<says>.{0,400}?)[Ll]ast enqueued (?:[NH]CCL )?work: (?P<enqueued>-?\d{1,20}), "
    r"(?:last started (?:[NH]CCL )?work: -?\d{1,20}, )?last completed (?:[NH]CCL )?work: (?P<completed>-?\d{1,20})"
    r"(?P<end>\D|$)"
)
_FAILED_WORK = lazy(r"(?:work|sequence id): (\d{1,18})")
_NONE_YET = 2**63  # some versions print -1 as an unsigned number


class Timeout(Struct, frozen=True):
    group_rank: int
    sequence: int | None
    operation: str
    sizes: str | None


class Progress(Struct, frozen=True):
    """A rank's counters in one group. It prints them when its own call fails, and when another rank asks for dumps."""

    group_rank: int
    group: str
    is_named: bool  # older versions number groups per process, so two groups can share a number
    enqueued: int
    completed: int
    failed: int | None


def read_watchdog(text: str, is_cut: bool) -> Timeout | Progress | None:
    if "Watchdog caught" in text and (found := _TIMEOUT.search(text)):
        sizes = found[4] and tr("{given} elements in, {made} out", given=found[4], made=found[5])
        return Timeout(int(found[1]), int(found[2]) if found[2] else None, found[3], sizes)
    if "ast enqueued" in text and (found := _STATUS.search(text)):
        enqueued, completed = (max(0, int(found[name])) for name in ("enqueued", "completed"))
        if is_cut and not found["end"] and len(found["completed"]) < len(found["enqueued"]):
            return None
        failed = _FAILED_WORK.search(found["says"])
        return Progress(
            int(found["rank"]),
            found["guid"] or found["id"],
            bool(found["guid"]),
            enqueued * (enqueued < _NONE_YET),
            completed * (completed < _NONE_YET),
            int(failed[1]) if failed else None,
        )
    return None
