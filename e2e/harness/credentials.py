"""Throwaway certificates and an administrator's kubeconfig for one API server."""

import base64
import json
from pathlib import Path

import trustme


def write_credentials(folder: Path, address: str, port: int, service_address: str) -> None:
    """Writes ca.crt, kubeconfig, and a .crt and .key for each of server, admin and tokens."""
    authority = trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca.crt")
    service_names = ["kubernetes.default", "kubernetes.default.svc", "kubernetes.default.svc.cluster.local"]
    admin = authority.issue_cert("admin", common_name="admin", organization_name="system:masters")
    certificates = {
        "admin": admin,
        "server": authority.issue_cert(address, service_address, *service_names),
        "tokens": authority.issue_cert("tokens"),
    }
    for name, certificate in certificates.items():
        certificate.cert_chain_pems[0].write_to_path(folder / f"{name}.crt")
        _write_private(folder / f"{name}.key", certificate.private_key_pem.bytes())

    cluster = {
        "server": f"https://{address}:{port}",
        "certificate-authority-data": _encode(authority.cert_pem),
    }
    user = {
        "client-certificate-data": _encode(admin.cert_chain_pems[0]),
        "client-key-data": _encode(admin.private_key_pem),
    }
    kubeconfig = {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "test", "cluster": cluster}],
        "users": [{"name": "admin", "user": user}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "admin"}}],
        "current-context": "test",
    }
    _write_private(folder / "kubeconfig", json.dumps(kubeconfig, indent=2).encode())


def _encode(pem: trustme.Blob) -> str:
    return base64.b64encode(pem.bytes()).decode()


def _write_private(file: Path, content: bytes) -> None:
    file.touch(mode=0o600)
    file.write_bytes(content)
