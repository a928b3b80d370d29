"""The quick exit loses nothing of another program's."""

import os
import subprocess
import sys

from tests.standin.node import NODETRIAGE, PROJECT

WRAPPER = """
import sys
from nodetriage.__main__ import main
sys.argv = ["nodetriage", "explain", "xid", "79"]
try:
    main()
except SystemExit:
    sys.exit(9)
"""
PLUGIN = """
from nodetriage import api
LOG = open("written", "w")
LOG.write("never flushed")
PLUGIN = api.Plugin()
"""


def test_a_script_that_calls_main_keeps_its_own_exit_code(tmp_path):
    (script := tmp_path / "wrapper.py").write_text(WRAPPER)
    done = subprocess.run([sys.executable, script], env=os.environ | {"PYTHONPATH": str(PROJECT)}, capture_output=True)
    assert done.returncode == 9


def test_a_file_that_a_plugin_leaves_open_is_written(tmp_path):
    (tmp_path / "own.py").write_text(PLUGIN)
    (package := tmp_path / "own-1.dist-info").mkdir()
    (package / "METADATA").write_text("Name: own\nVersion: 1\n")
    (package / "entry_points.txt").write_text("[nodetriage.plugins]\nown = own:PLUGIN\n")
    environment = os.environ | {"PYTHONPATH": f"{tmp_path}:{PROJECT}"}
    subprocess.run([NODETRIAGE, "check", "own.py"], cwd=tmp_path, env=environment, capture_output=True)
    assert (tmp_path / "written").read_text() == "never flushed"
