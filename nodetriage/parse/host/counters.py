"""The counter samples of earlier runs, one JSON object per line."""

import msgspec

from nodetriage.facts.counters import EARLIER_SAMPLES, Sample
from nodetriage.facts.document import Document
from nodetriage.facts.node import Node
from nodetriage.parse.parser import Parser


def _parse(document: Document, node: Node) -> bool:
    samples = (msgspec.json.decode(line, type=Sample) for line in document.lines if line)
    node.earlier_samples = sorted(samples, key=lambda sample: sample.time)
    return True


SAMPLES = Parser("counter-samples", _parse, (EARLIER_SAMPLES,))
