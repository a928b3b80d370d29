"""The parsers of this folder, in order."""

from nodetriage.parse.parser import Parser
from nodetriage.parse.ranks import listing, plog, py_spy, ras_json, ras_text, recorder

PARSERS: tuple[Parser, ...] = (
    listing.RANK_LISTING,
    ras_text.RAS_TEXT,
    ras_json.RAS_JSON,
    plog.PLOG,
    recorder.RECORDER,
    py_spy.PY_SPY,
)
