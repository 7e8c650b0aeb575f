"""An InferenceWorkload as its author sees it: through kubectl."""

import json
import time
from collections.abc import Callable
from typing import Any

from e2e.harness.kube import KubeAccess
from e2e.harness.processes import HarnessError

Object = dict[str, Any]


class Workload:
    def __init__(self, kube: KubeAccess, namespace: str, name: str = "model") -> None:
        self.namespace = namespace
        self.name = name
        self.url = f"http://{name}:8080/v1"
        self._kube = kube

    def kubectl(self, *args: str, stdin: str | None = None, check: bool = True) -> str:
        return self._kube.kubectl("--namespace", self.namespace, *args, stdin=stdin, check=check)

    def get(self, *args: str) -> Object:
        return dict(json.loads(self.kubectl("get", *args, "--output=json") or "{}"))

    def create(self, *objects: Object) -> None:
        """Applies other objects in the workload's namespace."""
        self.kubectl("apply", "--filename=-", stdin="\n".join(map(json.dumps, objects)))

    def apply(self, spec: Object) -> None:
        header = {"apiVersion": "infershift.dev/v1alpha1", "kind": "InferenceWorkload"}
        self.create(header | {"metadata": {"name": self.name}, "spec": spec})

    def edit(self, spec: Object) -> None:
        self.kubectl("patch", "iw", self.name, "--type=merge", "--patch", json.dumps({"spec": spec}))

    def status(self) -> Object:
        return dict(self.get("iw", self.name)["status"])

    def condition(self, kind: str) -> Object:
        return next((found for found in self.status().get("conditions", ()) if found["type"] == kind), {})

    def reasons(self) -> list[str]:
        return [decision["reason"] for decision in self.status().get("decisions", ())]

    def pods(self, component: str) -> list[Object]:
        """Oldest first, terminating ones included."""
        labels = f"infershift.dev/workload={self.name},infershift.dev/component={component}"
        pods = self.get("pods", "--selector", labels)["items"]
        return sorted(pods, key=lambda pod: (pod["metadata"]["creationTimestamp"], pod["metadata"]["name"]))

    def pod_names(self, component: str) -> list[str]:
        return [pod["metadata"]["name"] for pod in self.pods(component)]

    def deployment(self, component: str) -> Object:
        return self.get("deployment", f"{self.name}-{component}", "--ignore-not-found")

    def wait(self, what: str, holds: Callable[[], object], timeout: float = 90) -> None:
        deadline = time.monotonic() + timeout
        while not holds():
            if time.monotonic() > deadline:
                status = self.kubectl("get", "iw", "--output=yaml").rpartition("\n  status:")[2]
                raise HarnessError(
                    f"waited {timeout:g} s for {what}\n{self.kubectl('get', 'pods', '-owide')}{status}"
                )
            time.sleep(0.5)

    def wait_for(self, timeout: float = 90, **expected: str | None) -> None:
        """Waits for status fields, such as placement="GPU", gpu="2/2" or move=None."""

        def matches() -> bool:
            status = self.status()
            return all(
                (status | status.get("replicas", {})).get(key) == value for key, value in expected.items()
            )

        self.wait(str(expected), matches, timeout)

    def wait_for_condition(
        self, kind: str, status: str, reason: str | None = None, timeout: float = 90
    ) -> str:
        """Returns its message."""
        found: Object = {}

        def matches() -> bool:
            found.update(self.condition(kind))
            return found.get("status") == status and reason in (None, found["reason"])

        self.wait(f"{kind}={status} {reason or ''}", matches, timeout)
        return str(found["message"])
