"""The host's side of the namespace cluster."""

import os
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from e2e.harness import cache, debian, tools
from e2e.harness.builders import Buildah
from e2e.harness.cluster import NAME, Cluster
from e2e.harness.namespaces import image_store
from e2e.harness.namespaces.cgroups import Cgroups
from e2e.harness.processes import Argument, HarnessError, run, stopped_early, wait_until

# Short, because sockets live below it, and writable by root alone.
FOLDER = Path("/var/opt") / NAME
HUB_MODULE = "e2e.harness.namespaces.hub"


class NamespaceCluster(Cluster):
    builder: Buildah

    def __init__(self) -> None:
        super().__init__(FOLDER, Buildah())
        self._pid_file = self.folder / "hub.pid"
        self._cgroups = Cgroups(self.folder)

    def command(self, *argv: Argument) -> list[str]:
        pid = self._hub_pid()
        if pid is None:
            raise HarnessError("the cluster is not running; start one with `python -m e2e up`")
        # No proxy can be reached from the cluster's network.
        return ["nsenter", f"--net=/proc/{pid}/ns/net", *super().command("NO_PROXY=*", *argv)]

    def set_reachable(self, node: str, reachable: bool) -> None:
        # Packets vanish, where taking the link down would tell their senders.
        for chain, side in (("INPUT", "-i"), ("FORWARD", "-i"), ("FORWARD", "-o")):
            run(*self.command("iptables", "-D" if reachable else "-I", chain, side, node, "-j", "DROP"))

    def _start(self) -> None:
        debian.install_missing()
        # Nothing can be downloaded from inside.
        for program in ("etcd", "kubelet", "coredns", "kubectl", "helm"):
            tools.path(program)
        pause_image = self.builder.pause_image()
        self._cgroups.create(["hub", *self.nodes])
        self._start_hub(pause_image)
        self.load(pause_image)

    def _start_hub(self, pause_image: str) -> None:
        log = self.folder / "hub.log"
        isolation = ["unshare", "--net", "--pid", "--mount-proc", "--kill-child"]
        with log.open("wb") as output:
            hub = subprocess.Popen(
                self._cgroups.command(
                    "hub", *isolation, sys.executable, "-m", HUB_MODULE, self.folder, pause_image
                ),
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                cwd=cache.CHECKOUT,
                env={**os.environ, "NO_PROXY": "*", "INFERSHIFT_CACHE": str(cache.root())},
                start_new_session=True,
            )
        self._pid_file.write_text(str(hub.pid))

        def nodes_registered() -> bool:
            if hub.poll() is not None:
                raise stopped_early(log)
            return self.kubeconfig.exists() and bool(self.kubectl("get", "node", *self.nodes))

        wait_until(nodes_registered, "the nodes to register", timeout=180)

    def _hub_pid(self) -> int | None:
        try:
            pid = int(self._pid_file.read_text())
            # The number alone may have passed to another process.
            return pid if HUB_MODULE.encode() in Path(f"/proc/{pid}/cmdline").read_bytes() else None
        except (FileNotFoundError, ProcessLookupError, ValueError):
            return None

    def _is_running(self) -> bool:
        return self._hub_pid() is not None

    def _remove(self) -> None:
        # The cgroup names the hub even when a start was cut short before it recorded the number.
        for pid in self._cgroups.processes("hub"):
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        self._cgroups.remove()
        shutil.rmtree(self.folder)

    def _load(self, image: str) -> None:
        layout = self.folder / "images"
        self.builder.export(image, layout)
        image_store.import_image(layout, image, [self.folder / node for node in self.nodes])
