"""Size never changes the answer: every faulty sample gives the same faults inside any amount of noise."""

import random

import pytest

from nodetriage.engine.workbench import examine
from nodetriage.inputs import excerpts, sieve, text_files
from nodetriage.inputs.load import load_pastes
from nodetriage.knowledge.catalogue import bundled_files
from nodetriage.parse.builtin import PARSERS
from tests.helpers import faults, pasted
from tests.probes.test_every_code import CASES
from tests.samples import fabric, node

NOISES = {
    "steps": lambda n: (
        f"[2026-03-01 12:00:00] iteration {n}/9999 | lm loss: 2.{n % 997} |  ==> saved, skipped:  none |\n"
    ),
    "containers": lambda n: f"[{1 + n / 1e6:12.6f}] docker0: port 1(veth{n:x}) entered blocking state\n",
    "progress bar": lambda n: f"\rEpoch 1: {n % 100}%|####   | {n}/9999 [00:12<00:15, 3.62it/s]",
}
FIRST_LINES = ["", '{"lr": 0.0001}\n', "<frozen importlib._bootstrap>:241: size changed\n"]
SAMPLES = {
    **{name: fires for name, (fires, _) in CASES.items() if isinstance(fires, str)},
    **{kind: text for kind, (text, _) in (node.KINDS | fabric.KINDS).items()},
}


def examples(file):
    rows = (row for row in file.signature if row.role in ("cause", "symptom", "ending", "event", "other"))
    return [each for row in rows for each in ((row.example,) if isinstance(row.example, str) else row.example[:1])]


@pytest.fixture(autouse=True)
def small_sizes(monkeypatch):
    """So that some kilobytes take the path of a gigabyte."""
    monkeypatch.setattr(text_files, "_WHOLE_BYTES", 2000)
    monkeypatch.setattr(text_files, "_CHUNK_BYTES", 2**13)
    monkeypatch.setattr(sieve, "_ENDS", 300)


def buried(sample, chance, trial):
    noise, lines = chance.choice(list(NOISES.values())), chance.choice([40, 120, 300])
    before = lines // 2 if trial == 0 else chance.choice([0, chance.randrange(lines), lines])
    start, end = "".join(map(noise, range(before))), "".join(map(noise, range(before, lines)))
    return chance.choice(FIRST_LINES) + start + "\n" + sample.rstrip("\n") + "\n" + end


def differences(samples, times):
    for sample in samples:
        chance = random.Random(sample)
        for text in (buried(sample, chance, trial) for trial in range(times)):
            whole, reduced = pasted(text), examine(load_pastes([text]))
            if whole.faults and (reduced.verdict, faults(reduced)) != (whole.verdict, faults(whole)):
                yield sample[:200], faults(whole), faults(reduced)


@pytest.mark.parametrize("name", list(SAMPLES)[::20])
def test_a_sample(name):
    assert list(differences([SAMPLES[name]], 1)) == []


@pytest.mark.system
@pytest.mark.parametrize("name", SAMPLES)
def test_a_sample_at_several_sizes_and_places(name):
    assert list(differences([SAMPLES[name]], 2)) == []


@pytest.mark.system
@pytest.mark.parametrize("name", bundled_files())
def test_the_catalogues_examples(name):
    assert list(differences(examples(bundled_files()[name]), 1)) == []


def test_every_parser_of_saved_output_names_its_words():
    # Unknown warnings count only in a short paste, so large logs are not searched for them.
    assert [parser.kind for parser in PARSERS if parser.marker and not parser.words] == ["warnings"]


def test_a_flood_of_different_errors_or_outputs_never_stops_the_reading(monkeypatch):
    monkeypatch.setattr(excerpts, "_ALL_BYTES", 2**13)
    monkeypatch.setattr(excerpts, "_NEW_BYTES", 2**14)
    chance = random.Random(0)
    errors = "".join(f"ERROR {''.join(chance.choices('ghijklmnop', k=12))}\n" for _ in range(5000))
    tables = "".join(f"mlx5_0 port 1 ==> eth0 (Up)\n{NOISES['steps'](number) * 9}" for number in range(300))
    capture = load_pastes([errors + tables + node.dmesg(node.xid(79)) + errors])
    assert faults(examine(capture)) == ["gpu-fallen-off-bus"]
    assert sum(seen.text.count("\n") for seen in capture) < 1500


def test_output_with_the_prefixes_of_pdsh_is_kept_from_a_large_log():
    noise = "".join(map(NOISES["containers"], range(100)))
    table = "n0: CA 'mlx5_0'\nn0: \tPort 1:\nn0: \t\tState: Down\nn0: \t\tPhysical state: Polling\n"
    assert table in "".join(seen.text for seen in load_pastes([noise + table + noise]))
