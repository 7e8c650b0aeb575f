"""Runs the load client as a pod, and steers it through the API server's pod proxy."""

import json
import uuid
from dataclasses import asdict
from typing import Any, Self

from e2e.harness import images
from e2e.harness.cluster import Cluster
from e2e.harness.processes import wait_until
from e2e.harness.release import RESTRICTED
from e2e.images.client import CONTROL_PORT, DEFAULT_PROMPT, Ask, Failure, Report


class LoadClient:
    """Sends nothing until told to. It runs on the first CPU node, so that a test may drain the others."""

    def __init__(
        self,
        cluster: Cluster,
        namespace: str,
        url: str,
        prompt: str = DEFAULT_PROMPT,
        *,
        keep_alive: bool = True,
    ) -> None:
        """`url` is an OpenAI base URL, or grpc://host:port for the stand-in's gRPC method on one channel."""
        self.name = f"load-client-{uuid.uuid4().hex[:6]}"
        self._cluster = cluster
        self._namespace = namespace
        self._arguments = [url, "--keep-alive" if keep_alive else "--no-keep-alive"]
        self._prompt = prompt
        self._proxy = f"/api/v1/namespaces/{namespace}/pods/{self.name}:{CONTROL_PORT}/proxy"

    def __enter__(self) -> Self:
        try:
            self._cluster.kubectl("create", "--filename=-", stdin=json.dumps(self._pod()))
            wait_until(self.report, f"pod {self._namespace}/{self.name} to answer", timeout=120)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self._cluster.kubectl(
            "delete", "pod", self.name, "--namespace", self._namespace, "--now", check=False
        )

    def set(
        self,
        rate: float = 0,
        *,
        callers: int = 0,
        max_tokens: int = 10,
        stream: bool = False,
        fail: bool = False,
    ) -> None:
        """Replaces the load with `rate` evenly spaced requests a second, plus `callers` in closed loops."""
        self._post(
            "load", rate=rate, callers=callers, ask=asdict(Ask(self._prompt, max_tokens, stream, fail))
        )

    def burst(self, count: int, *, max_tokens: int = 10, stream: bool = False, fail: bool = False) -> None:
        """Adds `count` requests at once, without waiting for their answers."""
        self._post("burst", count=count, ask=asdict(Ask(self._prompt, max_tokens, stream, fail)))

    def report(self) -> Report:
        fields = json.loads(self._cluster.kubectl("get", "--raw", f"{self._proxy}/report"))
        return Report(**{**fields, "errors": [Failure(**error) for error in fields["errors"]]})

    def finish(self, timeout: float = 300) -> Report:
        """Stops sending and waits for the answers that are still owed."""
        self.set(rate=0)
        wait_until(lambda: self.report().in_flight == 0, "the requests in flight to end", timeout)
        return self.report()

    def _post(self, action: str, **body: object) -> None:
        self._cluster.kubectl(
            "create", "--raw", f"{self._proxy}/{action}", "--filename=-", stdin=json.dumps(body)
        )

    def _pod(self) -> dict[str, Any]:
        container = {
            "name": "client",
            "image": images.testbed(self._cluster),
            "command": ["python", "-m", "e2e.images.client", *self._arguments],
            "resources": {"requests": {"cpu": "50m", "memory": "96Mi"}, "limits": {"memory": "512Mi"}},
            "securityContext": RESTRICTED | {"readOnlyRootFilesystem": True},
        }
        return {
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": {
                "name": self.name,
                "namespace": self._namespace,
                "labels": {"app.kubernetes.io/name": "load-client"},
            },
            "spec": {
                "containers": [container],
                "nodeSelector": {"kubernetes.io/hostname": self._cluster.cpu_nodes[0]},
                # A restart would reset the counts and hide failures.
                "restartPolicy": "Never",
                "automountServiceAccountToken": False,
            },
        }
