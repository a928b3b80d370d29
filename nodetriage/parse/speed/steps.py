"""Sorts a log's step lines into series: one for each process, format and start."""

from nodetriage.base.language import translatable
from nodetriage.base.patterns import lazy
from nodetriage.facts.document import Document, Quote
from nodetriage.facts.node import Node
from nodetriage.facts.sections import Speed
from nodetriage.facts.speed import Series, Step, Timer
from nodetriage.parse.parser import Parser
from nodetriage.parse.speed.step_lines import RANK, START, WORDS, StepLine, batch_in, consumed_in, length_in, step_in

_ANY_WORD = lazy("|".join(word.replace("(", r"\(").replace(")", r"\)") for word in (*WORDS, START)))
_TASK = lazy(r" *\d{1,7}: |\[default\d{1,3}\]")
_TRAINS = lazy(r"(?i)train|epoch|loss")
_DOES_NOT_TRAIN = lazy(r"(?i)eval|valid|test|predict|generat|sampl|load|sav|sanity|token|map\b")
_TRAINER_LOG = "{'loss': "  # printed by Hugging Face's Trainer, whose bar has no title


def _is_training(step: StepLine, line: str, has_trainer: bool) -> bool:
    """Whether a progress bar counts training steps. Bars also count files, shards and prompts, which vary in length."""
    title = step.bar or ""
    if _DOES_NOT_TRAIN.search(title):
        return False
    return has_trainer or bool(_TRAINS.search(line))


def _add_times(speed: Speed, step: StepLine, rank: int, quote: Quote) -> None:
    named = {f"{name} time": seconds for name, seconds in step.own_work.items()}
    for name, seconds in (named | ({"step time": step.cost} if step.form == "plain" else {})).items():
        speed.step_timers.setdefault((name, step.number), Timer(name, is_one_step=True)).times[rank] = seconds, quote


def parse(document: Document, node: Node) -> bool:
    speed, whole = node.runs.speed, document.whole or document
    has_trainer = any(_TRAINER_LOG in line for line in document.lines)
    current: dict[tuple[str, str], Series] = {}
    consumed: dict[Series, tuple[int, int]] = {}
    has_steps = False
    for index, bare in enumerate(document.lines):
        if not _ANY_WORD.search(bare):
            continue
        line = whole.original(quote := document.quote(index))  # with the prefix that identifies its process
        if START in line:
            current.clear()
        if not (step := step_in(line)) or (step.bar is not None and not _is_training(step, line, has_trainer)):
            continue
        has_steps = True
        rank, task = RANK.search(line, 0, 200), _TASK.match(line)
        if rank and step.form in ("plain", "parts"):
            quote = whole.quote(whole.index_of(quote))
            _add_times(speed, step, int(rank[1]), quote)
        if step.form == "parts":
            continue
        key = step.form, rank[0] if rank else task[0] if task else ""
        series = current.get(key)
        if series and step.number == series.steps[-1].number:  # a bar is drawn again, or every rank prints the line
            continue
        if series is None or step.number < series.steps[-1].number:
            speed.series.append(series := Series(step.rate, step.bar is not None))
            current[key] = series
        length, now, before = length_in(line), consumed_in(line), consumed.get(series)
        if now:
            consumed[series] = now
            if length is None and before and now[0] > before[0]:
                length = (now[1] - before[1]) / (now[0] - before[0])
        series.steps.append(Step(step.number, step.cost, quote, batch_in(line), length))
    return has_steps


STEPS = Parser(
    "step-times",
    parse,
    marker=r"time per iteration|train_step_timing|per_step_time|iter time \(s\)|CurrSamplesPerSec| tps: |s/it|it/s"
    r"|[Ss]tep[ :=]+\d.{0,300}[Tt]ime",
    title=translatable(
        "Step times of Megatron-LM, NeMo, DeepSpeed, torchtitan, Hugging Face, MindSpeed and MindFormers"
    ),
    words=WORDS,
    keeps="steps",
)
