"""Installs the chart, and makes namespaces for workloads."""

from e2e.harness.cache import CHECKOUT
from e2e.harness.kube import KubeAccess

CHART = CHECKOUT / "charts/infershift"
RELEASE = "infershift"
NAMESPACE = "infershift-system"
# The least that a container must set to pass restricted Pod Security.
RESTRICTED = {
    "allowPrivilegeEscalation": False,
    "capabilities": {"drop": ["ALL"]},
    "runAsNonRoot": True,
    "seccompProfile": {"type": "RuntimeDefault"},
}


def restricted_namespace(kube: KubeAccess, name: str) -> None:
    """Creates it if need be."""
    manifest = (
        f"{{apiVersion: v1, kind: Namespace, metadata: {{name: {name},"
        " labels: {pod-security.kubernetes.io/enforce: restricted}}}"
    )
    kube.kubectl("apply", "--filename=-", stdin=f"---\n{manifest}")


def install_chart(kube: KubeAccess, image: str, *options: str) -> None:
    """Installs or upgrades."""
    repository, _, tag = image.rpartition(":")
    restricted_namespace(kube, NAMESPACE)
    kube.helm(
        *("upgrade", "--install", RELEASE, CHART, "--namespace", NAMESPACE, "--timeout=2m"),
        *("--set", f"image.repository={repository}", "--set-string", f"image.tag={tag}"),
        *options,
    )
    kube.kubectl(
        "wait",
        "--for=condition=Established",
        "crd/inferenceworkloads.infershift.dev",
        "crd/gpupools.infershift.dev",
    )
