"""What one line says about a step, in the formats of the common trainers."""

import re
from collections.abc import Callable

from msgspec import Struct

from nodetriage.base.patterns import lazy

NUMBER = r"\d{1,12}(?:\.\d{1,20})?(?:[eE][+-]?\d{1,2})?"
START = "before the start of training step"  # a log may hold several runs of Megatron-LM
LONGEST_LINE = 2000
_LONGEST_STEP = 10**5  # seconds; more is a date
_UNITS = {"ms": 1e-3, "us": 1e-6}

_MEGATRON = lazy(
    rf"iteration +(\d{{1,12}})/ *(\d{{1,12}}) \|.{{0,300}}?elapsed time per iteration \((m?s)\): ({NUMBER}) "
)
_BATCH = lazy(r"(?:global[ _]batch[ _]size|\bbatch[ _]size|\bbs)[:= ] *(\d{1,9})")
_LENGTH = lazy(rf"seq(?:uence)?[ _]?len(?:gth)?[:= ] *({NUMBER})")
_CONSUMED = lazy(r"consumed samples: +(\d{1,18}) \| consumed tokens: +(\d{1,18})")
_SKIPPED = lazy(r"number of skipped iterations: +[1-9]|overflow cond: True")
_NEMO = lazy(rf"global_step(?:: |=)({NUMBER}).{{0,300}}?train_step_timing in s(?:: |=)({NUMBER})")
_MINDFORMERS = lazy(rf"step:\[ *(\d{{1,12}})/ *(\d{{1,12}})\].{{0,200}}?per_step_time: ({NUMBER})ms")
_DEEPSPEED = lazy(rf"(?:global_step=|\d/)(\d{{1,12}}), RunningAvgSamplesPerSec=\S+ CurrSamplesPerSec=({NUMBER})")
_DEEPSPEED_PIPELINE = lazy(rf"steps: (\d{{1,12}}) loss: .{{0,300}}?iter time \(s\): ({NUMBER})")
_TORCHTITAN = lazy(r"(?<!validate )step: +(\d{1,12}) +loss: .{0,200}? tps: (\d[\d,]{0,15})")
_BAR = lazy(rf"\| *(\d{{1,12}})/(\d{{1,12}}) \[[\d:]+<[\d:]+, +({NUMBER})(s/it|it/s)")
_PERCENT = lazy(r" *\d{1,3}%\|")
RANK = lazy(r"\[(?i:rank) ?(\d{1,7})\]")
_PLAIN = lazy(r"(?<![A-Za-z])[Ss]tep[ :=]+(\d{1,12})\b")
_FIELD = lazy(rf"(?i)\b(?:([a-z]{{1,20}})[ _-])?time[ :=]+({NUMBER})(?![\d:/-]|\.\d) ?(ms|us)?")
_NOT_TRAINING = lazy(r"(?i)\b(?:eval|valid|sav(?:e|ing)|checkpoint)")
_OWN_WORK = ("compute", "forward", "fwd", "data")
# Timers that are not step times: a straggler has the shortest wait, and a total only grows.
_NO_STEP_TIME = lazy(
    r"comm|.*reduce|.*gather|nccl|wait|sync|barrier|idle|total|elapsed|train|wall|remaining|eval|val|save|ckpt|checkpoint"
    r"|backward|bwd|optim|load"
)


class StepLine(Struct):
    form: str  # lines of one form and process make a series
    number: int
    cost: float
    rate: str | None = None
    bar: str | None = None  # the title of a progress bar
    own_work: dict[str, float] = {}  # parts of the step in which a rank waits for no other


def _megatron(line: str) -> StepLine | None:
    found = _MEGATRON.search(line)
    return found and StepLine(f"Megatron {found[2]}", int(found[1]), float(found[4]) * _UNITS.get(found[3], 1))


def _nemo(line: str) -> StepLine | None:
    found = _NEMO.search(line)
    return found and StepLine("NeMo", int(float(found[1])), float(found[2]))


def _mindformers(line: str) -> StepLine | None:
    found = _MINDFORMERS.search(line)
    return found and StepLine(f"MindFormers {found[2]}", int(found[1]), float(found[3]) / 1000)


def _deepspeed_pipeline(line: str) -> StepLine | None:
    found = _DEEPSPEED_PIPELINE.search(line)
    return found and StepLine("DeepSpeed pipeline", int(found[1]), float(found[2]))


def _of_rate(found: re.Match[str] | None, form: str, unit: str) -> StepLine | None:
    rate = float(found[2].replace(",", "")) if found else 0
    return StepLine(form, int(found[1]), 1 / rate, unit) if found and rate else None


def _bar(line: str) -> StepLine | None:
    if not (found := _BAR.search(line)) or not (value := float(found[3])):
        return None
    title = _PERCENT.split(line[: found.start() + 1])[0]
    return StepLine(f"bar {found[2]}", int(found[1]), value if found[4] == "s/it" else 1 / value, bar=title)


def _plain(line: str) -> StepLine | None:
    if not (RANK.search(line, 0, 200) and (found := _PLAIN.search(line))) or _NOT_TRAINING.search(line):
        return None
    fields = [
        (name.lower(), float(value) * _UNITS.get(unit.lower(), 1))
        for name, value, unit in _FIELD.findall(line, found.end())
    ]
    own = {name: value for name, value in fields if name in _OWN_WORK}
    whole = next((value for name, value in fields if name not in own and not _NO_STEP_TIME.match(name)), None)
    if whole is None and not own:
        return None
    return StepLine("plain" if whole else "parts", int(found[1]), whole or sum(own.values()), own_work=own)


# Readers by a word that the line must hold. NeMo's figure may be inside a progress bar, and is the better one.
_READERS: dict[str, Callable[[str], StepLine | None]] = {
    "time per iteration": _megatron,
    "train_step_timing": _nemo,
    "per_step_time": _mindformers,
    "iter time (s)": _deepspeed_pipeline,
    "CurrSamplesPerSec": lambda line: _of_rate(_DEEPSPEED.search(line), "DeepSpeed", "samples/s"),
    " tps: ": lambda line: _of_rate(_TORCHTITAN.search(line), "torchtitan", "tokens/s"),
    "s/it": _bar,
    "it/s": _bar,
    **dict.fromkeys(("step ", "Step ", "step=", "step:", "Step:"), _plain),
}
# A colour code precedes torchtitan's word until the text is cleaned.
WORDS = tuple(word.lstrip() for word in _READERS)


def step_in(line: str) -> StepLine | None:
    """Read a step from a line. A step that was skipped for an overflow did less work, so it is ignored."""
    line = line[:LONGEST_LINE]
    for word, read in _READERS.items():
        if word in line and (step := read(line)):
            return step if 0 < step.cost < _LONGEST_STEP and not _SKIPPED.search(line) else None
    return None


def batch_in(line: str) -> int | None:
    return int(found[1]) if (found := _BATCH.search(line, 0, LONGEST_LINE)) else None


def length_in(line: str) -> float | None:
    return float(found[1]) if (found := _LENGTH.search(line, 0, LONGEST_LINE)) else None


def consumed_in(line: str) -> tuple[int, int] | None:
    """Return the samples and tokens consumed so far."""
    return (int(found[1]), int(found[2])) if (found := _CONSUMED.search(line, 0, LONGEST_LINE)) else None
