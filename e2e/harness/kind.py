"""A cluster of Docker containers, made by kind."""

import json
import shutil

from e2e.harness import cache, tools
from e2e.harness.builders import Docker
from e2e.harness.cluster import NAME, Cluster
from e2e.harness.processes import Argument, run, succeeds


class KindCluster(Cluster):
    def __init__(self) -> None:
        super().__init__(cache.root() / "kind", Docker())

    def set_reachable(self, node: str, reachable: bool) -> None:
        number = self.nodes.index(node) + 1
        run("docker", "unpause" if reachable else "pause", f"{NAME}-worker{number if number > 1 else ''}")

    def _start(self) -> None:
        # The name is fixed, and the folder that recorded an earlier cluster may have been deleted.
        self._kind("delete", "cluster")
        workers = [
            {
                "role": "worker",
                "kubeadmConfigPatches": [f"kind: JoinConfiguration\nnodeRegistration:\n  name: {node}\n"],
            }
            for node in self.nodes
        ]
        config = {
            "apiVersion": "kind.x-k8s.io/v1alpha4",
            "kind": "Cluster",
            "nodes": [{"role": "control-plane"}, *workers],
        }
        image = f"kindest/node:v{tools.KUBERNETES_VERSION}"
        self._kind("create", "cluster", "--image", image, "--config=-", stdin=json.dumps(config))

    def _is_running(self) -> bool:
        return succeeds(*self.command("kubectl", "get", "--raw", "/livez"))

    def _remove(self) -> None:
        self._kind("delete", "cluster")
        shutil.rmtree(self.folder)

    def _load(self, image: str) -> None:
        self._kind("load", "docker-image", image)

    def _kind(self, *args: Argument, stdin: str | None = None) -> None:
        # kind edits the file that KUBECONFIG names, which `command` points at the cluster's own.
        run(*self.command(tools.path("kind"), *args, "--name", NAME), stdin=stdin)
