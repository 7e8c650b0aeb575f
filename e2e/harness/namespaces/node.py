"""A node's first process: containerd, the kubelet and kube-proxy, fenced off from the host."""

import json
import os
import socket
import sys
from pathlib import Path

from e2e.harness import debian
from e2e.harness.namespaces import cgroups, network
from e2e.harness.namespaces.image_store import SOCKET
from e2e.harness.namespaces.supervisor import require_own_namespaces, supervise
from e2e.harness.processes import run, wait_until
from e2e.harness.servers import Servers

# The nodes' copies of all images take about 4 GB. Deleting them from a disk adds 10 s to every run.
MEMORY_FOR_IMAGES_IN_RAM = 15 * 2**30

# The kubelet writes these unless it finds them set, and they belong to the whole machine.
KUBELET_SYSCTLS = {
    "kernel/keys/root_maxbytes": 25_000_000,
    "kernel/keys/root_maxkeys": 1_000_000,
    "kernel/panic": 10,
    "kernel/panic_on_oops": 1,
    "vm/overcommit_memory": 1,
    "vm/panic_on_oom": 0,
}

CONTAINERD_CONFIG = """\
version = 2
# This plugin would write to the host's /opt.
disabled_plugins = ["io.containerd.internal.v1.opt"]

[grpc]
address = "{socket}"

[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{pause_image}"
# Lowering the score takes CAP_SYS_RESOURCE, which root in a sandbox may lack.
restrict_oom_score_adj = true

[plugins."io.containerd.grpc.v1.cri".cni]
bin_dir = "{cni_plugins}"
conf_dir = "{folder}"
"""


def main(folder: Path, pause_image: str) -> None:
    require_own_namespaces()
    _isolate(folder)
    kubeconfig = folder.parent / "kubeconfig"
    with Servers(folder) as servers:
        servers.start("containerd", "containerd", "--config", _containerd_config(folder, pause_image))
        wait_until((folder / SOCKET).exists, "containerd")
        address = network.of(folder.name).address
        servers.start_tool(
            "kubelet", {"config": _kubelet_config(folder), "kubeconfig": kubeconfig, "node-ip": address}
        )
        proxy_flags = {
            "kubeconfig": kubeconfig,
            "bind-address": address,
            "cluster-cidr": network.POD_NETWORK,
            # The table's size belongs to the whole machine.
            "conntrack-max-per-core": 0,
            "oom-score-adj": 0,
        }
        servers.start_tool("kube-proxy", proxy_flags)
        supervise(servers.by_log)


def _isolate(folder: Path) -> None:
    socket.sethostname(folder.name)
    network.enable_forwarding()
    cgroups.mount_own_view()
    run("mount", "-t", "tmpfs", "tmpfs", "/run")
    for name in ("lib", "log"):
        (folder / name).mkdir(parents=True)
        run("mount", "--bind", folder / name, f"/var/{name}")
    if os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") >= MEMORY_FOR_IMAGES_IN_RAM:
        run("mount", "-t", "tmpfs", "tmpfs", "/var/lib")
    for name, value in KUBELET_SYSCTLS.items():
        setting = Path("/proc/sys") / name
        if setting.exists():
            decoy = Path("/run") / setting.name
            decoy.write_text(f"{value}\n")
            run("mount", "--bind", decoy, setting)
    # Volumes must propagate to containers. unshare has already cut the ties to the host's mounts.
    run("mount", "--make-rshared", "/")


def _containerd_config(folder: Path, pause_image: str) -> Path:
    addresses = {
        "type": "host-local",
        "subnet": network.of(folder.name).pods,
        "routes": [{"dst": "0.0.0.0/0"}],
    }
    pod_network = {"cniVersion": "0.4.0", "name": "pods", "plugins": [{"type": "ptp", "ipam": addresses}]}
    (folder / "pods.conflist").write_text(json.dumps(pod_network))
    file = folder / "containerd.toml"
    file.write_text(
        CONTAINERD_CONFIG.format(
            socket=folder / SOCKET, pause_image=pause_image, cni_plugins=debian.CNI_PLUGINS, folder=folder
        )
    )
    return file


def _kubelet_config(folder: Path) -> Path:
    config = {
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        "containerRuntimeEndpoint": f"unix://{folder / SOCKET}",
        "authentication": {"x509": {"clientCAFile": str(folder.parent / "ca.crt")}},
        "clusterDNS": [network.HUB_ADDRESS],
        "clusterDomain": "cluster.local",
        "resolvConf": "",
        "volumePluginDir": str(folder / "volume-plugins"),
        "failSwapOn": False,
        "oomScoreAdj": 0,
        # The disk is the host's, however full, and a removed image could not be pulled again.
        "evictionHard": {"nodefs.available": "0%", "imagefs.available": "0%"},
        "imageGCHighThresholdPercent": 100,
    }
    file = folder / "kubelet.yaml"
    file.write_text(json.dumps(config))
    return file


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
