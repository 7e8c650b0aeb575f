"""What the administrator chose when installing the operator."""

from dataclasses import dataclass
from typing import Any

from infershift.api.fields import Model


class NetworkPeers(Model):
    """Lists of NetworkPolicy peers."""

    operator: list[dict[str, Any]]
    api_server: list[dict[str, Any]]
    api_server_ports: list[int]
    callers: list[dict[str, Any]]
    monitoring: list[dict[str, Any]]


@dataclass(frozen=True)
class Install:
    image: str
    pull_policy: str = "IfNotPresent"
    pull_secrets: tuple[str, ...] = ()
    gateway_role: str = "infershift-gateway"
    network_peers: NetworkPeers | None = None
    require_gpu_pool: bool = False
