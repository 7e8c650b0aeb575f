"""What a test may ask of a cluster, whichever provider runs it."""

import json
import shlex
from abc import ABC, abstractmethod
from pathlib import Path

from filelock import FileLock

from e2e.harness.builders import Builder
from e2e.harness.kube import KubeAccess
from e2e.harness.processes import uninterrupted, wait_until

NAME = "infershift-e2e"
GPU_RESOURCE = "nvidia.com/gpu"
GPU_TAINT = f"{GPU_RESOURCE}=present:NoSchedule"
GPU_LABELS = {"nvidia.com/gpu.present": "true", "nvidia.com/gpu.product": "NVIDIA-L4"}


class Cluster(KubeAccess, ABC):
    """Two CPU nodes, and a tainted node that advertises GPUs but has no device behind them."""

    cpu_nodes = ("cpu-1", "cpu-2")
    gpu_node = "gpu-1"
    nodes = (*cpu_nodes, gpu_node)
    default_gpus = 4

    def __init__(self, folder: Path, builder: Builder) -> None:
        super().__init__(folder)
        self.builder = builder
        self.launchers = folder / "bin"
        self._ready_marker = folder / "ready"
        self._lock = FileLock(folder.with_suffix(".lock"))

    def is_up(self) -> bool:
        return self._ready_marker.exists() and self._is_running()

    def up(self) -> bool:
        """Starts the cluster unless it is up, and says whether it did. A failed start leaves nothing."""
        with self._lock:
            if self.is_up():
                return False
            self.down()
            try:
                self.folder.mkdir(mode=0o700)
                self._start()
                self._prepare_nodes()
                self._write_launchers()
                self._ready_marker.touch()
            except BaseException:
                self.down()
                raise
            return True

    def down(self) -> None:
        """Removes the cluster, or what an unfinished start left of one."""
        with self._lock, uninterrupted():
            if self.folder.exists():
                self._ready_marker.unlink(missing_ok=True)
                self._remove()

    def load(self, image: str) -> None:
        """Copies one of the builder's images to every node. A reference is only ever loaded once."""
        marker = self.folder / "loaded" / image.replace("/", "_")
        with self._lock:
            if not marker.exists():
                self._load(image)
                marker.parent.mkdir(exist_ok=True)
                marker.touch()

    def set_gpus(self, count: int, resource: str = GPU_RESOURCE, node: str = gpu_node) -> None:
        """Sets how many GPUs the scheduler may hand out. Running pods keep theirs."""
        gpus = {resource: str(count)}
        patch = json.dumps({"status": {"capacity": gpus, "allocatable": gpus}})
        self.kubectl("patch", "node", node, "--subresource=status", "--patch", patch)

    def _prepare_nodes(self) -> None:
        wait_until(lambda: self.kubectl("get", "node", *self.nodes), "the nodes to register")
        labels = [f"{key}={value}" for key, value in GPU_LABELS.items()]
        self.kubectl("label", "node", self.gpu_node, *labels)
        self.kubectl("taint", "node", self.gpu_node, GPU_TAINT)
        self.set_gpus(self.default_gpus)
        self.kubectl("wait", "node", *self.nodes, "--for=condition=Ready", "--timeout=120s")
        wait_until(
            lambda: "not-ready" not in self.kubectl("get", "nodes", "--output=jsonpath={..taints}"),
            "the nodes to accept pods",
        )

    def _write_launchers(self) -> None:
        self.launchers.mkdir()
        for program in ("kubectl", "helm"):
            launcher = self.launchers / program
            launcher.write_text(f'#!/bin/sh\nexec {shlex.join(self.command(program))} "$@"\n')
            launcher.chmod(0o755)

    @abstractmethod
    def set_reachable(self, node: str, reachable: bool) -> None:
        """Cuts a node off without warning, as when a spot node is taken away, or brings it back."""

    @abstractmethod
    def _start(self) -> None:
        """Starts the nodes and writes the kubeconfig."""

    @abstractmethod
    def _is_running(self) -> bool: ...

    @abstractmethod
    def _remove(self) -> None:
        """Removes whatever `_start` made, however far it got, and then the folder."""

    @abstractmethod
    def _load(self, image: str) -> None: ...
