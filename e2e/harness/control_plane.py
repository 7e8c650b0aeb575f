"""A real etcd, API server and controller manager. With no scheduler or kubelet, pods stay Pending."""

import ipaddress
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from e2e.harness import tools
from e2e.harness.credentials import write_credentials
from e2e.harness.kube import KubeAccess
from e2e.harness.processes import free_ports, termination_as_interrupt, wait_until
from e2e.harness.servers import Servers

SERVICE_NETWORK = ipaddress.IPv4Network("10.96.0.0/16")
PROGRAMS = ("etcd", "kube-apiserver", "kube-controller-manager")


class ControlPlane(KubeAccess):
    def __init__(self, folder: Path, servers: Servers) -> None:
        super().__init__(folder)
        self.servers = servers

    def wait_for(self, what: str, *kubectl_args: str) -> None:
        def answers() -> str:
            self.servers.require_running()
            return self.kubectl(*kubectl_args)

        wait_until(answers, f"{what} (logs are in {self.folder})")


@contextmanager
def control_plane(folder: Path, address: str = "127.0.0.1") -> Iterator[ControlPlane]:
    """Runs a control plane on free ports, keeping its data and logs in `folder`. Needs no root."""
    folder = folder.resolve()
    folder.mkdir(parents=True, exist_ok=True)
    # Install first: a port is only known to be free for a moment.
    for program in (*PROGRAMS, "kubectl", "helm"):
        tools.path(program)
    api_port, etcd_port, peer_port = free_ports(3)
    write_credentials(folder, address, api_port, service_address=str(SERVICE_NETWORK[1]))
    etcd_url = f"http://127.0.0.1:{etcd_port}"
    with termination_as_interrupt(), Servers(folder) as servers:
        plane = ControlPlane(folder, servers)
        servers.start_tool("etcd", _etcd_flags(folder, etcd_url, peer_url=f"http://127.0.0.1:{peer_port}"))
        servers.start_tool("kube-apiserver", _api_server_flags(folder, address, api_port, etcd_url))
        plane.wait_for("the API server", "get", "--raw", "/readyz")
        servers.start_tool("kube-controller-manager", _controller_manager_flags(plane))
        plane.wait_for("the controller manager", "get", "serviceaccount", "default")
        yield plane


def _etcd_flags(folder: Path, client_url: str, peer_url: str) -> dict[str, object]:
    return {
        "data-dir": folder / "etcd",
        "listen-client-urls": client_url,
        "advertise-client-urls": client_url,
        "listen-peer-urls": peer_url,
        "unsafe-no-fsync": "true",
    }


def _api_server_flags(folder: Path, address: str, port: int, etcd_url: str) -> dict[str, object]:
    return {
        "etcd-servers": etcd_url,
        "bind-address": address,
        "advertise-address": address,
        "secure-port": port,
        # An endpoint may not hold a loopback address.
        "endpoint-reconciler-type": "none" if ipaddress.ip_address(address).is_loopback else "lease",
        "service-cluster-ip-range": SERVICE_NETWORK,
        "authorization-mode": "RBAC",
        "enable-admission-plugins": "OwnerReferencesPermissionEnforcement",
        # conda-forge's etcd is too old for streamed lists.
        "feature-gates": "WatchList=false",
        "client-ca-file": folder / "ca.crt",
        "tls-cert-file": folder / "server.crt",
        "tls-private-key-file": folder / "server.key",
        "kubelet-client-certificate": folder / "admin.crt",
        "kubelet-client-key": folder / "admin.key",
        "kubelet-preferred-address-types": "InternalIP",
        "service-account-issuer": "https://kubernetes.default.svc.cluster.local",
        "service-account-key-file": folder / "tokens.crt",
        "service-account-signing-key-file": folder / "tokens.key",
    }


def _controller_manager_flags(plane: ControlPlane) -> dict[str, object]:
    return {
        "kubeconfig": plane.kubeconfig,
        "leader-elect": "false",
        "secure-port": 0,
        "root-ca-file": plane.folder / "ca.crt",
        "service-account-private-key-file": plane.folder / "tokens.key",
        "kube-api-qps": 500,
        "kube-api-burst": 1000,
        # The default is under /usr, which it would try to create.
        "flex-volume-plugin-dir": plane.folder / "volume-plugins",
    }
