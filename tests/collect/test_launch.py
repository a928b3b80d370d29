"""How the supervisor starts, and what a check of an NVIDIA node leaves unloaded."""

import re
import subprocess
import sys

import pytest

from tests.helpers import h800

KIND = """
import threading
from nodetriage.collect import launch
{before}
print(type(launch.start_supervisor()).__name__)
"""


@pytest.mark.parametrize(
    ("before", "kind"),
    [
        ("launch.allow_fork(True)", "Fork"),
        ("", "Popen"),
        ("launch.allow_fork(True); threading.Thread(target=threading.Event().wait, daemon=True).start()", "Popen"),
    ],
)
def test_only_our_own_program_forks_and_only_while_it_has_one_thread(before, kind):
    done = subprocess.run([sys.executable, "-c", KIND.format(before=before)], capture_output=True, text=True)
    assert done.stdout.strip() == kind, done.stderr


@pytest.mark.system
@pytest.mark.cold
def test_no_process_imports_another_makers_source(standin, tmp_path):
    node, seen = standin(h800()), tmp_path / "imports"
    (tmp_path / "sitecustomize.py").write_text(
        "import sys\n"
        "class Watcher:\n"
        f"    find_spec = lambda name, *_: print(name, file=open({str(seen)!r}, 'a'))\n"
        "sys.meta_path.insert(0, Watcher)\n"
    )
    assert node.check(PYTHONPATH=f"{tmp_path}:{node.environment['PYTHONPATH']}")["verdict"] == "ok"
    sources = set(re.findall(r"collect\.sources\.(\w+)", seen.read_text()))
    assert "nvml" in sources and not sources & {"amd", "ascend", "hccn", "kubernetes", "ranks", "holders"}
