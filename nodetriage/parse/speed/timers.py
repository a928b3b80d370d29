"""What a trainer reports of all its ranks: Megatron-LM's timers and straggler detector, and NVRx's scores."""

from nodetriage.base.language import translatable
from nodetriage.base.patterns import lazy
from nodetriage.facts.document import Document
from nodetriage.facts.node import Node
from nodetriage.facts.sections import Speed
from nodetriage.facts.speed import Extremes, Score, Timer
from nodetriage.parse.parser import Parser
from nodetriage.parse.speed.step_lines import NUMBER, START

# The other timers hold waits for peers, or run on some ranks only.
_OWN_WORK = ("forward-compute", "backward-compute")
_HEADING = "times across ranks (ms):"
# A prefix from the journal, or from a launcher if too few lines had it for it to be stripped.
_LABEL = r"(?:\S{1,60}:|.{1,120}:(?=  ))? +"
_NAME = lazy(rf"{_LABEL}([a-z][a-z0-9-]{{1,60}}):$")
_ROW = lazy(rf"{_LABEL}rank +(\d{{1,7}}): ({NUMBER})$")
_STAGES = lazy(r"pipeline(?:-model-parallel size:| model parallel with size|_model_parallel_size \.+) (\d{1,4})\b")
_EXTREMES = lazy(
    rf"MnRtt/Rnk: ({NUMBER})ms/\d+ \| MxRtt/Rnk: ({NUMBER})ms/(\d{{1,7}}) .{{0,300}}?"
    rf"MnClk/Rnk: ({NUMBER})MHz/(\d{{1,7}}) \| MxClk/Rnk: ({NUMBER})MHz"
)
_WARNING_WITHIN = 4  # lines
_NAMED = lazy(r"StragglerId\(rank=(\d{1,7}), node='([\w.-]{1,253})'\)")
_SCORE = lazy(rf"Rank=(\d{{1,7}}) Node=([\w.-]{{1,253}}) Score=({NUMBER})")


def _read_timers(document: Document, speed: Speed) -> None:
    """Read Megatron-LM's timers. Other ranks' lines may come between the rows."""
    is_open, timer = False, None
    for index, line in enumerate(document.lines):
        if line.endswith(_HEADING):
            is_open, timer = True, None
        elif "pipeline" in line and (found := _STAGES.search(line)):
            speed.stages = int(found[1]) or None
        elif is_open and (found := _NAME.match(line)):
            speed.is_pipelined |= found[1].endswith(("-send", "-recv"))
            timer = Timer(found[1]) if found[1] in _OWN_WORK else None
            speed.timers += [timer] if timer else []
        elif timer and (found := _ROW.match(line)):
            if int(found[1]) in timer.times:  # the name of the next timer was lost
                timer = None
            else:
                timer.times[int(found[1])] = float(found[2]) / 1000, document.quote(index)
    speed.timers = [each for each in speed.timers if each.times]


def _read_stragglers(document: Document, speed: Speed) -> None:
    is_relative = False
    for index, line in enumerate(document.lines):
        if "MnRtt" in line and (found := _EXTREMES.search(line)):
            fastest, slowest, rank, lowest, its_rank, highest = map(float, found.groups())
            quote = document.quote(index)
            speed.extremes.append(
                Extremes(quote, fastest / 1000, slowest / 1000, int(rank), lowest, int(its_rank), highest)
            )
        elif "Some GPUs have worse relative performance" in line:
            speed.scores = {int(rank): Score(host, None, document.quote(index)) for rank, host in _NAMED.findall(line)}
        elif line.endswith(("GPU relative performance:", "GPU individual performance:")):
            if is_relative := "relative" in line:
                # The scores show only the worst few, and the warning just above them names all.
                near = document.line_number(index) - _WARNING_WITHIN
                speed.scores = {
                    rank: each for rank, each in speed.scores.items() if each.value is None and each.quote.line >= near
                }
        elif is_relative and (found := _SCORE.search(line)):
            speed.scores[int(found[1])] = Score(found[2], float(found[3]), document.quote(index))


def parse(document: Document, node: Node) -> bool:
    speed = node.runs.speed
    before = len(speed.timers), len(speed.extremes), dict(speed.scores)
    _read_timers(document, speed)
    _read_stragglers(document, speed)
    return before != (len(speed.timers), len(speed.extremes), speed.scores)


TIMERS = Parser(
    "rank-timers",
    parse,
    marker=r"times across ranks \(ms\)|MnRtt/Rnk|relative performance|pipeline.model.parallel",
    title=translatable("Megatron-LM's timers of all ranks and its straggler report, and NVRx's straggler report"),
    words=(
        "times across ranks",
        "forward-compute:",
        "backward-compute:",
        "backward-recv:",
        START,
        "MnRtt/Rnk",
        "worse relative performance",
        "GPU relative performance",
        "GPU individual performance",
        "pipeline-model-parallel size",
        "pipeline model parallel with",
    ),
    keeps="reports",
)
