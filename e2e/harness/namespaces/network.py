"""The cluster's addresses. Each node has one link, to the hub, and the hub has no route out."""

from dataclasses import dataclass
from pathlib import Path

from e2e.harness.cluster import Cluster
from e2e.harness.processes import run

HUB_ADDRESS = "172.29.0.1"
POD_NETWORK = "10.245.0.0/16"


@dataclass(frozen=True)
class NodeNetwork:
    address: str
    gateway: str
    pods: str


def of(node: str) -> NodeNetwork:
    number = Cluster.nodes.index(node) + 1
    return NodeNetwork(f"172.29.{number}.2", f"172.29.{number}.1", f"10.245.{number}.0/24")


def create() -> None:
    """Run by the hub. Makes a network namespace for each node, named after it."""
    _ip("link set lo up", f"address add {HUB_ADDRESS}/32 dev lo")
    enable_forwarding()
    for node in Cluster.nodes:
        network = of(node)
        _ip(
            f"netns add {node}",
            f"link add {node} type veth peer name eth0 netns {node}",
            f"address add {network.gateway}/30 dev {node}",
            f"link set {node} up",
            f"route add {network.pods} via {network.address}",
            f"-netns {node} link set lo up",
            f"-netns {node} address add {network.address}/30 dev eth0",
            f"-netns {node} link set eth0 up",
            f"-netns {node} route add default via {network.gateway}",
        )


def enable_forwarding() -> None:
    """This setting belongs to the caller's network namespace, not to the host."""
    Path("/proc/sys/net/ipv4/ip_forward").write_text("1")


def _ip(*commands: str) -> None:
    for command in commands:
        run("ip", *command.split())
