"""The parsers of this folder, in order."""

from nodetriage.parse.speed import inspector, steps, timers

PARSERS = (steps.STEPS, timers.TIMERS, inspector.INSPECTOR)
