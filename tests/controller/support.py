import json
import os
import subprocess
import sys
import urllib.error
import urllib.request
from pathlib import Path

import yaml

from e2e.harness.processes import free_ports, wait_until
from e2e.harness.release import NAMESPACE, RELEASE, RESTRICTED
from infershift.manifests.patch import merge

IMAGE = "example.com/infershift:1"
SERVER = {
    "name": "server",
    "image": "example.com/model:1",
    "ports": [{"containerPort": 8080}],
    "securityContext": RESTRICTED,
}
SPEC = {"latency": {"p95": "10s"}, "template": {"spec": {"containers": [SERVER]}}, "cpu": {}, "gpu": {}}


def spec(**changes):
    return {key: value for key, value in merge(SPEC, changes).items() if value is not None}


def server(**fields):
    return {"spec": {"containers": [{"name": "server", **fields}]}}


def run_pods(workload, component, count=1):
    """Does the kubelet's part. The pods get no address, so nothing is ever sent to them."""
    workload.wait(f"{count} {component} pods", lambda: len(workload.pods(component)) >= count)
    status = {"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}}
    for name in workload.pod_names(component):
        set_pod_status(workload, name, **status["status"])


def set_pod_status(workload, pod, **status):
    workload.kubectl("patch", "pod", pod, "--subresource=status", "--patch", json.dumps({"status": status}))


def events(workload):
    listed = workload.get("events", "--field-selector=involvedObject.kind=InferenceWorkload")["items"]
    return {event["reason"]: event["message"] for event in listed}


class Operator:
    def __init__(self, plane):
        self.log = plane.folder / "operator.log"
        self._plane = plane
        self._process = None
        self._port = None

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()

    def start(self):
        plane, (self._port,) = self._plane, free_ports(1)
        config = yaml.safe_load(plane.kubeconfig.read_text())
        config["users"][0]["user"] = {
            "token": plane.kubectl("create", "token", RELEASE, "--namespace", NAMESPACE).strip()
        }
        kubeconfig = plane.folder / "operator.kubeconfig"
        kubeconfig.write_text(yaml.safe_dump(config))
        deployment = json.loads(
            plane.kubectl("get", "deployment", RELEASE, "--namespace", NAMESPACE, "-ojson")
        )
        arguments = deployment["spec"]["template"]["spec"]["containers"][0]["args"]
        environment = {
            name: value for name, value in os.environ.items() if not name.startswith("KUBERNETES_")
        }
        with self.log.open("wb") as log:
            self._process = subprocess.Popen(
                [
                    Path(sys.executable).with_name("infershift"),
                    *arguments,
                    "--host=127.0.0.1",
                    f"--port={self._port}",
                ],
                env=environment | {"KUBECONFIG": str(kubeconfig)},
                stderr=log,
            )
        wait_until(
            lambda: self.get("/readyz") or self._process.poll() is not None, "the operator to be ready"
        )
        assert self._process.poll() is None, self.log.read_text()

    def stop(self):
        self._process.terminate()
        try:
            assert self._process.wait(30) == 0, self.log.read_text()
        finally:
            self._process.kill()

    def restart(self):
        self.stop()
        self.start()

    def get(self, path):
        try:
            with urllib.request.urlopen(f"http://127.0.0.1:{self._port}{path}", timeout=5) as response:
                return response.read().decode()
        except urllib.error.URLError:
            return None
