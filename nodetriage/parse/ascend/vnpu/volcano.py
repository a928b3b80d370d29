"""volcano-scheduler.conf: in its ConfigMap, in `kubectl describe`, or by itself."""

import re

from nodetriage.base.language import translatable
from nodetriage.base.patterns import lazy
from nodetriage.facts import kubernetes
from nodetriage.facts.document import Document, Quote
from nodetriage.facts.kubernetes import Value, VolcanoConfig
from nodetriage.facts.node import Node
from nodetriage.parse.ascend.vnpu.objects import readable_objects
from nodetriage.parse.parser import Parser
from nodetriage.parse.structured import ELISION, Tree

CONFIG_KEY = "volcano-scheduler.conf"
# Ascend's build of Volcano, or Volcano's own port of it.
_NPU_PLUGIN = lazy(r"""\bname["']?:\s*["']?volcano-npu|AscendMindClusterVNPUEnable["']?:\s*["']?true""")
_PRESET = lazy(r"""presetVirtualDevice["']?\s*:\s*["']?(\w+)""")
_TIERS = lazy(r"\s*tiers:")
# These keys follow the last plugin, in a ConfigMap or in its description.
_END = lazy(r"\s*(configurations:|kind:|BinaryData|Events:)")


def _parse(document: Document, node: Node) -> bool:
    texts = [text for tree in readable_objects(document) if (text := tree["data"][CONFIG_KEY]).text]
    configs = [_read(_lines_of(text), whole=not document.pasted) for text in texts]
    if not configs and any(_TIERS.match(line) or _PRESET.search(line) for line in document.lines):
        configs = [_read([(line, document.quote(index)) for index, line in enumerate(document.lines)], whole=False)]
    for config, text in zip(configs, texts, strict=False):
        # A key after it, as kubectl prints them, shows that nothing was cut off.
        config.complete |= any(map(_END.match, document.lines[text.index :]))
        config.complete &= not (document.pasted and _is_elided(document.lines))
    node.kubernetes.volcano += configs
    return bool(configs)


def _lines_of(text: Tree) -> list[tuple[str, Quote]]:
    """Return the text's lines with quotes. A YAML block has real lines, while a quoted string is all on one."""
    lines = text.text.split("\n")
    is_block = text.quote.text == lines[0].strip()
    return [(line, text.document.quote(text.index + offset * is_block)) for offset, line in enumerate(lines)]


def _is_elided(lines: list[str]) -> bool:
    start = next((index for index, line in enumerate(lines) if _TIERS.match(line)), 0)
    end = next((index for index in range(start, len(lines)) if _END.match(lines[index])), len(lines))
    return any(ELISION.fullmatch(line) for line in lines[start:end])


def _read(lines: list[tuple[str, Quote]], whole: bool) -> VolcanoConfig:
    texts = [text for text, _ in lines]
    start = next((index for index, text in enumerate(texts) if _TIERS.match(text)), None)
    config = VolcanoConfig(lines[start or 0][1])
    config.complete = whole or (start is not None and any(map(_END.match, texts[start:])) and not _is_elided(texts))
    for text, quote in lines:
        text = re.sub(r"(^|\s)#.*", "", text)
        if _NPU_PLUGIN.search(text):
            config.npu_plugin = quote
        if preset := _PRESET.search(text):
            config.preset = Value(preset[1], quote)
    return config


VOLCANO = Parser(
    "volcano-config",
    _parse,
    (kubernetes.VOLCANO_CONFIG,),
    r"volcano-scheduler\.conf|^\s*tiers:\s*\n\s*- plugins:|name:\s*init-params",
    translatable("Volcano's scheduler configuration"),
    words=("volcano-scheduler.conf",),
)
