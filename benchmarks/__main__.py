"""`make benchmark` runs all benchmarks; `python -m benchmarks NAME...` runs some. A missed target fails the run."""

import compileall
import importlib
import os
import sys

from benchmarks.measure import report
from tests.standin.node import PROJECT

NAMES = ("check", "logs", "tui", "fleet", "ranks", "dumps")

if unknown := set(sys.argv[1:]) - set(NAMES):
    sys.exit(f"no benchmark is called {min(unknown)}. There are: {', '.join(NAMES)}")
# As after `pip install`, which compiles what it installs.
for folder in ("nodetriage", "tui", "probes", "fixes", "fixtures", "tests/standin"):
    compileall.compile_dir(PROJECT / folder, quiet=1)
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
held = [report(importlib.import_module(f"benchmarks.{name}").rows()) for name in sys.argv[1:] or NAMES]
sys.exit(not all(held))
