"""The probes of this folder, in order."""

from nodetriage.diagnose.probe import Probe
from nodetriage.probes.runs import dcgm, errors, hccl_test, nccl, nccl_tests, perftest

PROBES: tuple[Probe, ...] = (nccl.PROBE, nccl_tests.PROBE, hccl_test.PROBE, perftest.PROBE, dcgm.PROBE, errors.PROBE)
