"""Kinds of object, and readers for the fields that they share."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from infershift import names

Object = dict[str, Any]

NODE_LOST_TAINTS = ("node.kubernetes.io/unreachable", "node.kubernetes.io/not-ready")


@dataclass(frozen=True)
class Kind:
    api_version: str
    name: str
    plural: str

    @property
    def root(self) -> str:
        return f"/{'apis' if '/' in self.api_version else 'api'}/{self.api_version}"

    def path(self, namespace: str | None = None, name: str | None = None) -> str:
        scope = f"/namespaces/{namespace}" if namespace else ""
        return f"{self.root}{scope}/{self.plural}" + (f"/{name}" if name else "")


WORKLOAD = Kind(names.API_VERSION, names.KIND, names.PLURAL)
POOL = Kind(names.API_VERSION, names.POOL_KIND, names.POOL_PLURAL)
POD = Kind("v1", "Pod", "pods")
NODE = Kind("v1", "Node", "nodes")
EVENT = Kind("v1", "Event", "events")
CLAIM = Kind("v1", "PersistentVolumeClaim", "persistentvolumeclaims")
SERVICE = Kind("v1", "Service", "services")
SERVICE_ACCOUNT = Kind("v1", "ServiceAccount", "serviceaccounts")
DEPLOYMENT = Kind("apps/v1", "Deployment", "deployments")
BUDGET = Kind("policy/v1", "PodDisruptionBudget", "poddisruptionbudgets")
ROLE_BINDING = Kind("rbac.authorization.k8s.io/v1", "RoleBinding", "rolebindings")
NETWORK_POLICY = Kind("networking.k8s.io/v1", "NetworkPolicy", "networkpolicies")
AUTOSCALER = Kind("autoscaling/v2", "HorizontalPodAutoscaler", "horizontalpodautoscalers")
SCALED_OBJECT = Kind("keda.sh/v1alpha1", "ScaledObject", "scaledobjects")


def name_of(obj: Object) -> str:
    return str(obj["metadata"]["name"])


def label(obj: Object, key: str) -> str:
    return str(obj["metadata"].get("labels", {}).get(key, ""))


def annotation(obj: Object, key: str) -> str:
    return str(obj["metadata"].get("annotations", {}).get(key, ""))


def condition(obj: Object, kind: str) -> Object:
    conditions = obj.get("status", {}).get("conditions") or ()
    return next((found for found in conditions if found["type"] == kind), {})


def is_terminating(obj: Object) -> bool:
    return "deletionTimestamp" in obj["metadata"]


def is_ready(pod: Object) -> bool:
    return condition(pod, "Ready").get("status") == "True" and not is_terminating(pod)


def has_ended(pod: Object) -> bool:
    return pod.get("status", {}).get("phase") in ("Succeeded", "Failed")


def address_of(pod: Object) -> str:
    """Empty if the pod has no address, or has ended and may have lost it to another."""
    return "" if has_ended(pod) else str(pod.get("status", {}).get("podIP", ""))


def pod_labels(deployment_spec: Object) -> dict[str, str]:
    """Labels that all of a Deployment's pods have."""
    return dict(
        deployment_spec["selector"].get("matchLabels")
        or deployment_spec["template"]["metadata"].get("labels", {})
    )


def label_selector(labels: dict[str, str]) -> str:
    return ",".join(f"{key}={value}" for key, value in sorted(labels.items()))


def is_pod_of(pod: Object, deployment: str) -> bool:
    """Two Deployments' selectors may overlap, so the labels alone do not tell."""
    replica_set = f"{deployment}-{label(pod, 'pod-template-hash')}"
    return any(owner["name"] == replica_set for owner in pod["metadata"].get("ownerReferences", ()))


def parse_time(text: str) -> float:
    return datetime.fromisoformat(text).timestamp()


def format_time(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
