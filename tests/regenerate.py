"""Writes what is generated and committed: `make generated`. Tests hold the files to these functions."""

import os
import shutil
import tempfile
from pathlib import Path
from unittest import mock

from msgspec import structs

from nodetriage.capture import recording
from nodetriage.capture.model import Observation, Origin
from nodetriage.collect.live import LiveNode
from nodetriage.engine.plugins import installed
from nodetriage.knowledge.catalogue import error_codes
from tests import index, manual, report_schema, translations
from tests.casebook import seen_in
from tests.standin import amd_smi, bundled_jobs, efa, kubectl, machines, nvl72
from tests.standin.node import PROJECT, StandinNode, build_nvml
from tests.tui import snapshots

BASE_FIXTURES = {
    "h800-healthy": machines.h800,
    "gb200-healthy": nvl72.gb200,
    "efa-healthy": efa.instance,
    "ascend-310p-vnpu": machines.ascend_310p,
    "ascend-a2-healthy": machines.ascend_a2,
    "mi300x-healthy": amd_smi.mi300x,
}
BASE_FIXTURES["ascend-310p-kubernetes"] = lambda: kubectl.in_cluster(machines.ascend_310p())


def base_fixture(name, scratch, library, warm=None):
    """A recording of the stand-in, made by the live path."""
    node = StandinNode(scratch / name, BASE_FIXTURES[name](), library, warm)
    with mock.patch.dict(os.environ, node.environment):
        capture = LiveNode(node.root, deadline=120).collect(("holders", "schedulers"))
    # The job source reads the shell that runs this.
    kept = tuple(seen for seen in capture if not seen.key.startswith(("job ", "source:job")))
    capture = structs.replace(capture, observations=kept)
    # Sessions are read from the machine that runs this, so the bundled node is given its own.
    capture = capture.updated([Observation("source:logins"), Observation("logins", text="192.0.2.10\n")])
    return recording.members(
        structs.replace(capture, origin=Origin("synthetic", name, whole_node=True, privileged=True))
    )


def findings_reference():
    lines = [
        "# Finding codes",
        "",
        "Generated from the probes by `make generated`. `nodetriage explain CODE` prints the same text.",
        "A finding can be lighter than its code's usual severity where the evidence is weaker.",
    ]
    for probe in installed().probes:
        lines += ["", f"## {probe.id}: {probe.title}"]
        for code in (*probe.codes, *(code for code in error_codes() if code.probe == probe.id)):
            facts = [
                code.severity,
                f"owner: {code.owner}",
                *["drain"] * code.drain,
                *[f"fix: `{code.fix}`"] * bool(code.fix),
            ]
            lines += [
                "",
                f"### {code.name}",
                "",
                f"{code.summary} ({'; '.join(facts)}).",
                "",
                code.explanation,
                "",
                code.advice,
                "",
                f"Source: {code.source}.",
            ]
    return "\n".join(lines) + "\n"


def main():
    index.write()
    with tempfile.TemporaryDirectory() as scratch:
        library = build_nvml(Path(scratch, "nvml"))
        for name in BASE_FIXTURES:
            folder = PROJECT / "fixtures" / name
            shutil.rmtree(folder, ignore_errors=True)
            (folder / "data").mkdir(parents=True)
            for member, content in base_fixture(name, Path(scratch), library).items():
                (folder / member).write_bytes(content)
    bundled_jobs.write()
    (PROJECT / "docs/findings.md").write_text(findings_reference())
    report_schema.PATH.write_text(report_schema.text())
    seen_in.PATH.write_text(seen_in.text())
    index.write()  # that table is compiled too
    translations.write()
    snapshots.write()
    manual.write()


if __name__ == "__main__":
    main()
