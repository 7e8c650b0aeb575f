"""Parts that every child shares."""

import hashlib

import orjson

from infershift import names
from infershift.api.workload import Workload
from infershift.kube.objects import BUDGET, DEPLOYMENT, Kind, Object
from infershift.manifests.install import Install

# What a pod gets, beyond its longest request, to stop.
STOP_SECONDS = 60


def digest(value: object) -> str:
    return hashlib.sha256(orjson.dumps(value, option=orjson.OPT_SORT_KEYS)).hexdigest()[:16]


def selector(workload: Workload, component: str) -> dict[str, str]:
    return {names.WORKLOAD_LABEL: workload.name, names.COMPONENT_LABEL: component}


def child(kind: Kind, workload: Workload, component: str, **body: object) -> Object:
    """The workload's own labels and annotations are not copied: GitOps tools would claim the child."""
    owner = {"apiVersion": names.API_VERSION, "kind": names.KIND, "name": workload.name, "uid": workload.uid}
    return {
        "apiVersion": kind.api_version,
        "kind": kind.name,
        "metadata": {
            "name": workload.child_name(component),
            "namespace": workload.namespace,
            "labels": selector(workload, component) | {"app.kubernetes.io/managed-by": "infershift"},
            "ownerReferences": [owner | {"controller": True, "blockOwnerDeletion": True}],
        },
        **body,
    }


def deployment(
    workload: Workload, component: str, template: Object, replicas: int, max_unavailable: int
) -> Object:
    spec = {
        "replicas": replicas,
        "selector": {"matchLabels": selector(workload, component)},
        "revisionHistoryLimit": 2,
        "strategy": {
            "type": "RollingUpdate",
            "rollingUpdate": {"maxSurge": "25%", "maxUnavailable": max_unavailable},
        },
        "template": template,
    }
    return child(DEPLOYMENT, workload, component, spec=spec)


def disruption_budget(workload: Workload, component: str, disruptions: int) -> Object:
    spec = {
        "selector": {"matchLabels": selector(workload, component)},
        "maxUnavailable": disruptions,
        "unhealthyPodEvictionPolicy": "AlwaysAllow",
    }
    return child(BUDGET, workload, component, spec=spec)


def own_container(install: Install, name: str, **fields: object) -> Object:
    """A container of the infershift image, fit for the restricted Pod Security level."""
    security = {
        "runAsNonRoot": True,
        "allowPrivilegeEscalation": False,
        "readOnlyRootFilesystem": True,
        "capabilities": {"drop": ["ALL"]},
        "seccompProfile": {"type": "RuntimeDefault"},
    }
    return {
        "name": name,
        "image": install.image,
        "imagePullPolicy": install.pull_policy,
        "securityContext": security,
        **fields,
    }


def pull_secrets(install: Install) -> Object:
    return (
        {"imagePullSecrets": [{"name": name} for name in install.pull_secrets]}
        if install.pull_secrets
        else {}
    )


def pod_metadata(template: Object, workload: Workload, component: str) -> Object:
    written = template.get("metadata", {})
    metadata = {"labels": written.get("labels", {}) | selector(workload, component)}
    return metadata | ({"annotations": written["annotations"]} if written.get("annotations") else {})
