"""The files in deploy/, judged by promtool, systemd-analyze, shellcheck and a real kube-apiserver."""

import json
import os
import subprocess

import pytest
import yaml

from nodetriage.cli.check import render
from nodetriage.fixtures import fixture_names
from tests import manual
from tests.helpers import h800, wait_until
from tests.render.reports import AWKWARD, bundled, of_files, saying, two_nodes
from tests.standin.node import NODETRIAGE, PROJECT
from tests.system import api_server
from tests.system.sandbox import sandbox

pytestmark = [pytest.mark.system, pytest.mark.xdist_group("deploy")]
DEPLOY = PROJECT / "deploy"
PLUGIN = DEPLOY / "kubernetes/node-problem-detector"
PROMTOOL = PROJECT / ".cache/prometheus/usr/bin/promtool"


def complaints(*argv, given=None):
    done = subprocess.run(argv, input=given, capture_output=True, text=True)
    return done.returncode, done.stdout + done.stderr


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with api_server.running(tmp_path_factory.mktemp("kubernetes")) as running:
        yield running


@pytest.fixture
def host(tmp_path):
    with sandbox(tmp_path / "host") as made:
        yield made


def test_promtool_accepts_the_metrics():
    for result in (*map(bundled, fixture_names()), *map(saying, AWKWARD), two_nodes(), of_files(notes="hello\n")):
        assert complaints(PROMTOOL, "check", "metrics", given=render(result, "prometheus")) == (0, "")


@pytest.mark.parametrize(
    ("name", "age", "alerts"),
    [
        ("h800-healthy", 300, []),
        ("h800-healthy", 1000, ["NodetriageStale"]),
        ("h800-no-peermem", 0, ["NodetriageFault"]),
        ("h800-p2p-ns", 0, ["NodetriageDrain"]),
    ],
)
def test_the_alerts_fire_on_the_metrics(name, age, alerts, tmp_path):
    lines = render(bundled(name), "prometheus").splitlines()
    series = dict(line.rsplit(" ", 1) for line in lines if not line.startswith("#"))
    series["nodetriage_check_timestamp_seconds"] = 1200 - age
    firing = {
        "expr": 'count by (alertname) (ALERTS{alertstate="firing"})',
        "eval_time": "20m",
        "exp_samples": [{"labels": f'{{alertname="{alert}"}}', "value": 1} for alert in alerts],
    }
    given = [{"series": each, "values": f"{value}+0x20"} for each, value in series.items()]
    case = {"interval": "1m", "input_series": given, "promql_expr_test": [firing]}
    (tmp_path / "case").write_text(
        json.dumps({"rule_files": [str(DEPLOY / "prometheus/alerts.yaml")], "tests": [case]})
    )
    code, text = complaints(PROMTOOL, "test", "rules", tmp_path / "case")
    assert code == 0, text


def test_systemd_accepts_the_units():
    assert complaints("systemd-analyze", "verify", *(DEPLOY / "systemd").iterdir()) == (0, "")


def test_the_scripts_are_posix_shell():
    assert complaints("shellcheck", DEPLOY / "slurm/nodetriage-health-check", PLUGIN / "check.sh") == (0, "")


def as_the_manual_says(server, holding):
    variables = {
        "PATH": f"{api_server.PROGRAMS}:{os.defpath}",
        "HOME": server.folder,
        "KUBECONFIG": server.kubeconfig(),
    }
    subprocess.run(["sh", "-ec", manual.block("docs/automation.md", holding)], cwd=PROJECT, env=variables, check=True)


def test_the_api_server_accepts_the_daemonset_and_a_pod_of_it(server):
    as_the_manual_says(server, "daemonset.yaml")
    server.kubectl("apply", "--validate=strict", "--warnings-as-errors", "-f", DEPLOY / "kubernetes/daemonset.yaml")
    template = json.loads(server.kubectl("-n", "kube-system", "get", "ds/nodetriage", "-o", "json"))["spec"]["template"]
    server.create({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "one"}, "spec": template["spec"]})
    # The kubelet would rewrite these.
    assert not any(mark in json.dumps(template) for mark in ("$(", "$$"))


def test_the_plugin_is_added_to_a_detector(server):
    name, labels = "node-problem-detector", {"app": "detector"}
    container = {
        "name": name,
        "image": name,
        "command": [f"/{name}"],
        "volumeMounts": [{"name": "log", "mountPath": "/log"}],
    }
    template = {"metadata": {"labels": labels}, "spec": {"containers": [container], "volumes": [{"name": "log"}]}}
    detector = {"apiVersion": "apps/v1", "kind": "DaemonSet", "metadata": {"name": name, "namespace": "kube-system"}}
    server.create(detector | {"spec": {"selector": {"matchLabels": labels}, "template": template}})
    as_the_manual_says(server, "patch.yaml")
    pod = json.loads(server.kubectl("-n", "kube-system", "get", f"ds/{name}", "-o", "json"))["spec"]["template"]["spec"]
    source, (patched,) = pod["volumes"][-1]["configMap"], pod["containers"]
    stored = json.loads(server.kubectl("-n", "kube-system", "get", "configmap", source["name"], "-o", "json"))["data"]
    mounted = {f"{patched['volumeMounts'][-1]['mountPath']}/{file}": text for file, text in stored.items()}
    monitor = json.loads(mounted[patched["command"][-1].partition("=")[2]])
    assert mounted[monitor["rules"][0]["path"]] == (PLUGIN / "check.sh").read_text()
    assert monitor["rules"][0]["condition"] == monitor["conditions"][0]["type"]
    assert pod["hostPID"] and source["defaultMode"] == 0o755


@pytest.mark.parametrize(
    ("options", "code", "message"),
    [
        ("fixture:h800-healthy", 0, "No fault found"),
        ("fixture:h800-no-peermem", 0, "peermem"),
        ("fixture:h800-bond-member-down", 1, "bond3"),
        ("fixture:h800-p2p-ns", 1, "GPU5 and GPU6"),
        ("/etc/default/nodetriage --only gpu", 2, "No input was understood"),
        ("--no-such-option", 2, "gave no verdict (exit 64)"),
    ],
)
def test_the_plugin_speaks_the_detectors_exit_codes(host, options, code, message):
    host.settle(NODETRIAGE=NODETRIAGE, NODETRIAGE_OPTIONS=options, PYTHONPATH=PROJECT)
    done = host.run(PLUGIN / "check.sh")
    limit = json.loads((PLUGIN / "monitor.json").read_text())["pluginConfig"]["max_output_length"]
    assert (done.returncode, message in done.stdout) == (code, True) and len(done.stdout) <= limit


@pytest.mark.parametrize(("state", "ready"), [("healthy", True), ("faulty", False), ("crashing", False)])
def test_the_pods_command_writes_metrics_and_tells_readiness(host, standin, tmp_path, state, ready):
    (container,) = yaml.safe_load((DEPLOY / "kubernetes/daemonset.yaml").read_text())["spec"]["template"]["spec"][
        "containers"
    ]
    status, metrics = tmp_path / "status", tmp_path / "metrics/nodetriage.prom"
    for folder in (status, metrics.parent):
        folder.mkdir()
    metrics.write_text('nodetriage_verdict{verdict="ok"} 1\n')
    node = standin(h800(gpus__2__error=15) if state == "faulty" else h800())
    program = "/bin/false" if state == "crashing" else NODETRIAGE
    host.check_standin(node, "--deadline 60", NODETRIAGE_TEXTFILE_DIR=metrics.parent, NODETRIAGE=program)
    probe = [part.replace("/status", str(status)) for part in container["readinessProbe"]["exec"]["command"]]
    assert host.run(*probe).returncode != 0
    host.start("pod", "env", "-C", status, *container["command"])
    wait_until((status / "latest").exists)
    assert (host.run(*probe).returncode == 0) == ready
    assert ("nodetriage_drain 1" in metrics.read_text()) == (state == "faulty")
    os.utime(status / "latest", (0, 0))
    assert host.run(*probe).returncode != 0
