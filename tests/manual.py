"""Writes the parts of the manual that come from the program: `python -m tests.manual [PAGE...]`, or `make generated`.

In a `console` block, each line that begins with "$ " runs in bash, and the lines below it are what it printed. A page's
commands share an empty folder. A `toml` block that begins with "# NAME.toml" is saved there under that name.
"""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from nodetriage.tui.runbooks import RUNBOOKS
from tests.standin.node import NODETRIAGE, PROJECT

PAGES = [*sorted(PROJECT.glob("*.md")), *sorted((PROJECT / "docs").rglob("*.md"))]
RUNBOOKS_PAGE = PROJECT / "docs/reference/runbooks.md"
SESSION = re.compile(r"(?<=^```console\n).*?(?=^```$)", re.DOTALL | re.MULTILINE)
_FILE = re.compile(r"^```toml\n# (\S+\.toml)\n(.*?)^```$", re.DOTALL | re.MULTILINE)
_WRITTEN = re.compile(r"(?<=<!-- Written by tests/manual.py. -->\n).*?(?=<!-- End of the written part. -->)", re.DOTALL)
_VERDICTS = range(4)


def block(page, holding):
    """Return the one code block of a page that holds this text, so that a test can run what the manual says."""
    blocks = re.findall(r"^```\w*\n(.*?)^```$", (PROJECT / page).read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)
    (found,) = (each for each in blocks if holding in each)
    return found


def _printed(command, folder):
    environment = {
        "PATH": os.pathsep.join([str(Path(NODETRIAGE).parent), os.defpath]),
        "PYTHONPATH": str(PROJECT),
        "PYTHONUNBUFFERED": "1",  # keeps output and errors in their order
        "LANG": "C.UTF-8",
        "NODETRIAGE_STATE_DIR": str(folder / "state"),
    }
    done = subprocess.run(
        ["bash", "-o", "pipefail", "-c", command],
        cwd=folder,
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        timeout=120,
    )
    assert done.returncode in _VERDICTS, f"{command} exited with {done.returncode}: {done.stdout}"
    return done.stdout


def with_real_output(text):
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for name, content in _FILE.findall(text):
            (folder / name).write_text(content, encoding="utf-8")

        def replayed(session):
            commands = re.findall(r"^\$ (.*)", session[0], re.MULTILINE)
            return "".join(f"$ {command}\n{_printed(command, folder)}" for command in commands)

        return SESSION.sub(replayed, text)


def _row(number, step):
    ours, by_hand = step.by_hand, ""
    if "nodetriage" not in ours:
        ours, by_hand = "nodetriage check", f"`{step.by_hand}`"
    if step.probes:
        ours += " --only " + ",".join(probe.removesuffix(".") for probe in step.probes)
    cells = [f"{number}. {step.title}", f"`{ours}`", by_hand]
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |\n"


def with_runbook_steps(text):
    tables = [
        f"\n### {runbook.title}\n\n| Step | Command | By hand |\n|---|---|---|\n"
        + "".join(_row(number, step) for number, step in enumerate(runbook.steps, 1))
        for runbook in RUNBOOKS
    ]
    return _WRITTEN.sub(lambda _: "".join(tables) + "\n", text)


def write(pages=PAGES):
    for page in pages:
        page.write_text(with_runbook_steps(with_real_output(page.read_text(encoding="utf-8"))), encoding="utf-8")


if __name__ == "__main__":
    write([Path(name) for name in sys.argv[1:]] or PAGES)
