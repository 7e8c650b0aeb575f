"""The cluster's first process: the network, the control plane, DNS and the nodes."""

import sys
from pathlib import Path

from e2e.harness.cluster import Cluster
from e2e.harness.control_plane import control_plane
from e2e.harness.namespaces import network
from e2e.harness.namespaces.cgroups import Cgroups
from e2e.harness.namespaces.supervisor import require_own_namespaces, supervise
from e2e.harness.processes import Argument, run

COREFILE = """\
cluster.local {{
    bind {address}
    kubernetes {{
        kubeconfig {kubeconfig}
    }}
}}
"""


def main(folder: Path, pause_image: str) -> None:
    require_own_namespaces()
    # Keeps the names of the nodes' network namespaces off the host.
    run("mount", "-t", "tmpfs", "tmpfs", "/run")
    network.create()
    with control_plane(folder, network.HUB_ADDRESS) as plane:
        scheduler_flags = {"kubeconfig": plane.kubeconfig, "leader-elect": "false", "secure-port": 0}
        plane.servers.start_tool("kube-scheduler", scheduler_flags)
        corefile = folder / "Corefile"
        corefile.write_text(COREFILE.format(address=network.HUB_ADDRESS, kubeconfig=plane.kubeconfig))
        plane.servers.start_tool("coredns", {"conf": corefile})
        for node in Cluster.nodes:
            plane.servers.start(node, *_node_command(folder, node, pause_image))
        supervise(plane.servers.by_log)


def _node_command(folder: Path, node: str, pause_image: str) -> list[Argument]:
    return Cgroups(folder).command(
        node,
        *("nsenter", f"--net=/run/netns/{node}"),
        *("unshare", "--uts", "--ipc", "--cgroup", "--pid", "--mount-proc", "--kill-child"),
        *(sys.executable, "-m", "e2e.harness.namespaces.node", folder / node, pause_image),
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
