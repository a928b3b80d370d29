"""Each finding code has an explanation, an input that fires it, and a near miss that does not."""

import pytest

from nodetriage.capture.model import Capture
from nodetriage.engine.plugins import installed
from nodetriage.engine.workbench import examine
from nodetriage.fixtures import load_fixture
from nodetriage.knowledge.catalogue import bundled_files
from nodetriage.knowledge.profile import Profile
from tests.helpers import codes, mostly_system, pasted
from tests.probes.cases import (
    amd,
    ascend,
    cluster_config,
    dumps,
    efa,
    hccl,
    host,
    job,
    live_ranks,
    load,
    node,
    nodes,
    nvl72,
    rank_logs,
    ras,
    rdma,
    rdma_cards,
    runs,
    speed,
    vnpu,
)
from tests.probes.contradictions import contradictions

# A text or a tuple of texts is pasted, a description is run live on the stand-in, a Capture is replayed, and a
# Profile is held against the healthy bundled node, or against the Capture before it.
CASES = (
    node.CASES
    | nodes.CASES
    | nvl72.CASES
    | live_ranks.CASES
    | ras.CASES
    | hccl.CASES
    | host.CASES
    | dumps.CASES
    | efa.CASES
    | rdma.CASES
    | rdma_cards.CASES
    | job.CASES
    | rank_logs.CASES
    | runs.CASES
    | speed.CASES
    | load.CASES
    | amd.CASES
    | ascend.CASES
    | vnpu.CASES
    | cluster_config.CASES
)


def test_no_code_lacks_a_case():
    """A code that a signature reports is fired by that signature's example, in tests/knowledge."""
    with_examples = {each.code for file in bundled_files().values() for each in file.signature if each.example}
    assert set(CASES) <= set(installed().codes) <= {*CASES, *with_examples}


LIVE = [name for name, pair in CASES.items() if any(isinstance(case, dict) for case in pair)]


@pytest.mark.parametrize("name", [*(name for name in CASES if name not in LIVE), *mostly_system(LIVE, 15)])
def test_code(name, live):
    def report_on(case):
        if isinstance(case, Profile):
            return examine(load_fixture("h800-healthy"), profile=case)
        if isinstance(case, tuple) and isinstance(case[0], Capture):
            return examine(case[0], profile=case[1])
        if isinstance(case, Capture):
            return examine(case)
        return live(case) if isinstance(case, dict) else pasted(*([case] if isinstance(case, str) else case))

    code = installed().codes[name]
    assert all((code.summary, code.explanation, code.advice, code.source))
    assert code.fix is None or code.fix in [fix.id for fix in installed().fixes]
    fires, near_miss = map(report_on, CASES[name])
    assert name in codes(fires)
    assert name not in codes(near_miss)
    assert "crashed" not in str([*fires.probes, *near_miss.probes])
    assert not fires.node.unreadable
    assert [said for each in (*fires.findings, *near_miss.findings) for said in contradictions(each)] == []
