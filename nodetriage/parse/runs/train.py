"""What the ranks of `bench train` print, and torchrun's summary of those that failed."""

import msgspec
from msgspec import Struct

from nodetriage.base.patterns import lazy
from nodetriage.base.text import one_line
from nodetriage.facts.document import Document, Quote
from nodetriage.facts.load import RANK_PREFIX, RankExit, TrainRank

_SAID = lazy(RANK_PREFIX + r"(\{[^{}]{1,1000}\})")
# Source: torch/distributed/elastic/multiprocessing/errors
_FAILED_RANK = lazy(r"\s*rank\s+: (\d{1,7}) \(local_rank")
_EXIT_CODE = lazy(r"\s*exitcode\s+: (-?\d{1,3}) \(pid")
_ROOT_CAUSE = "Root Cause (first observed failure)"


class _Said(Struct):
    rank: int
    host: str
    reached: str
    correct: bool = True
    step: float | None = None
    compute: float | None = None


def read_ranks(document: Document, ranks: dict[int, TrainRank]) -> None:
    for found, quote in document.matches(_SAID):
        try:
            said = msgspec.json.decode(found[1], type=_Said)
        except msgspec.DecodeError:  # another rank's output cut into the line
            continue
        rank = ranks.setdefault(said.rank, TrainRank(said.rank, one_line(said.host), quote))
        rank.quote, rank.reached, rank.step, rank.compute = quote, one_line(said.reached), said.step, said.compute
        rank.wrong_sum = rank.wrong_sum or (None if said.correct else quote)


def read_exits(document: Document) -> list[RankExit]:
    exits, first = [], False
    rank: tuple[int, Quote] | None = None
    for index, line in enumerate(document.lines):
        if _ROOT_CAUSE in line:
            first = True
        elif found := _FAILED_RANK.match(line):
            rank = int(found[1]), document.quote(index)
        elif rank and (found := _EXIT_CODE.match(line)):
            exits.append(RankExit(rank[0], int(found[1]), [rank[1], document.quote(index)], first))
            rank, first = None, False
    return exits
