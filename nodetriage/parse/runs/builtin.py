"""The parsers of this folder, in order."""

from nodetriage.parse.parser import Parser
from nodetriage.parse.runs import (
    dcgm,
    dcgm_json,
    hccl_test,
    load,
    nccl_log,
    nccl_tests,
    nccl_tests_json,
    perftest,
    perftest_json,
)

PARSERS: tuple[Parser, ...] = (
    nccl_log.NCCL_LOG,
    nccl_tests.NCCL_TESTS,
    nccl_tests_json.NCCL_TESTS_JSON,
    hccl_test.HCCL_TEST,
    perftest.PERFTEST,
    perftest_json.PERFTEST_JSON,
    dcgm.DCGM,
    dcgm_json.DCGM_JSON,
    load.LOAD,
)
