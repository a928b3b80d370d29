"""Queries the API server through kubectl. Its output is never recorded unfiltered."""

import json
import os
import re
import subprocess
from typing import Any

from nodetriage.base.language import tr
from nodetriage.base.patterns import lazy
from nodetriage.base.process import command_environment, find_command
from nodetriage.base.text import one_line
from nodetriage.capture.model import Status
from nodetriage.collect.reader import Reader, SourceError

KUBELET_CONFIGS = ("/etc/kubernetes/kubelet.conf", "/var/lib/kubelet/kubeconfig")
_POD_TOKEN = "/var/run/secrets/kubernetes.io/serviceaccount/token"
_REQUEST_SECONDS = 4.0
# Other errors may quote a kubeconfig, or come from a credential helper.
_SAFE_ERROR = lazy(
    r"^(?:Error from server|error: You must be logged in|The connection to the server"
    r"|Unable to connect to the server: (?:dial|tls|x509|net/http|context|EOF)).*",
    re.MULTILINE,
)


def configurations(reader: Reader) -> list[list[str]]:
    """Return the options to try, the user's own configuration first. With none, kubectl would try localhost:8080."""
    own = os.environ.get("KUBECONFIG") or os.path.join(os.environ.get("HOME", "/nonexistent"), ".kube/config")
    in_pod = "KUBERNETES_SERVICE_HOST" in os.environ and os.path.exists(_POD_TOKEN)
    has_own = in_pod or any(os.access(path, os.R_OK) for path in own.split(os.pathsep))
    kubelet = [reader.path(path) for path in KUBELET_CONFIGS]
    return [[]] * has_own + [[f"--kubeconfig={path}"] for path in kubelet if os.access(path, os.R_OK)]


def get(reader: Reader, options: list[str], path: str) -> Any:
    """Get an API path with `--raw`, which needs no discovery, so it makes one request and writes no cache."""
    seconds = max(0.5, min(_REQUEST_SECONDS, reader.seconds_left - 0.5))
    argv = [find_command("kubectl") or "kubectl", *options, "get", "--raw", path]
    pipe = subprocess.PIPE
    process = subprocess.Popen(argv, stdin=subprocess.DEVNULL, stdout=pipe, stderr=pipe, env=command_environment())
    with reader.step(f"kubectl get --raw {path}", process.pid):
        try:
            output, errors = process.communicate(timeout=seconds)
        except subprocess.TimeoutExpired:
            process.kill()
            raise SourceError(
                tr("the Kubernetes API gave no answer in {seconds:.1f} s", seconds=seconds), Status.TIMED_OUT
            ) from None
    if process.returncode:
        raise _failure((errors or output).decode(errors="replace"), process.returncode, path)
    try:
        return json.loads(output)
    except ValueError:
        raise SourceError(tr("`kubectl get --raw {path}` printed no JSON", path=path)) from None


def _failure(text: str, code: int, path: str) -> SourceError:
    said = _SAFE_ERROR.search(text)
    if said is None:
        return SourceError(tr("`kubectl get --raw {path}` exited with {code}; run it to see why", path=path, code=code))
    line = one_line(re.sub(r"//[^\s/@]+@", "//", said[0]), 240)
    denied = re.search("Forbidden|Unauthorized|logged in", line)
    return SourceError(
        f"kubectl: {line}", Status.DENIED if denied else Status.ABSENT if "(NotFound)" in line else Status.FAILED
    )
