"""A workload's gateway and its identity."""

import math

from infershift import names
from infershift.api.workload import Workload
from infershift.kube.objects import ROLE_BINDING, SERVICE_ACCOUNT, Object
from infershift.manifests.common import (
    STOP_SECONDS,
    child,
    deployment,
    own_container,
    pod_metadata,
    pull_secrets,
    selector,
)
from infershift.manifests.gpus import without_resources
from infershift.manifests.install import Install
from infershift.manifests.patch import merge
from infershift.routing.table import patient_timeout

# A gateway on a GPU node would keep it from being removed. Most are tainted; these labels cover the rest.
_GPU_NODE_LABELS = (
    "nvidia.com/gpu.present",
    "nvidia.com/gpu.product",
    "cloud.google.com/gke-accelerator",
    "k8s.amazonaws.com/accelerator",
    "karpenter.k8s.aws/instance-gpu-name",
    "kubernetes.azure.com/accelerator",
)


def gateway_account(workload: Workload) -> Object:
    return child(SERVICE_ACCOUNT, workload, names.GATEWAY)


def gateway_binding(workload: Workload, install: Install) -> Object:
    account = {
        "kind": "ServiceAccount",
        "name": workload.child_name(names.GATEWAY),
        "namespace": workload.namespace,
    }
    role = {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": install.gateway_role}
    return child(ROLE_BINDING, workload, names.GATEWAY, roleRef=role, subjects=[account])


def gateway_deployment(workload: Workload, install: Install) -> Object:
    longest_wait = patient_timeout(workload.queue_timeout, workload.patient_limit)
    off_gpu_nodes = [{"key": key, "operator": "DoesNotExist"} for key in _GPU_NODE_LABELS]
    template: Object = {
        "spec": pull_secrets(install)
        | {
            "serviceAccountName": workload.child_name(names.GATEWAY),
            "enableServiceLinks": False,
            "terminationGracePeriodSeconds": math.ceil(longest_wait + workload.request_timeout)
            + STOP_SECONDS,
            "affinity": {
                "nodeAffinity": {
                    "preferredDuringSchedulingIgnoredDuringExecution": [
                        {"weight": 100, "preference": {"matchExpressions": off_gpu_nodes}}
                    ]
                }
            },
            "topologySpreadConstraints": [
                {
                    "maxSkew": 1,
                    "topologyKey": "kubernetes.io/hostname",
                    "whenUnsatisfiable": "ScheduleAnyway",
                    "labelSelector": {"matchLabels": selector(workload, names.GATEWAY)},
                    "matchLabelKeys": ["pod-template-hash"],
                }
            ],
            "containers": [_container(workload, install)],
        }
    }
    if patch := workload.spec.gateway.template:
        template = without_resources(merge(template, patch.as_written()), workload.pooled_resources)
    template["metadata"] = pod_metadata(template, workload, names.GATEWAY)
    return deployment(workload, names.GATEWAY, template, workload.spec.gateway.replicas, max_unavailable=0)


def _container(workload: Workload, install: Install) -> Object:
    return own_container(
        install,
        names.GATEWAY,
        args=["gateway", "--workload", workload.name],
        env=[
            {"name": "POD_NAME", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}},
            {"name": "POD_NAMESPACE", "valueFrom": {"fieldRef": {"fieldPath": "metadata.namespace"}}},
        ],
        ports=[
            {"name": "http", "containerPort": names.GATEWAY_PORT},
            {"name": "peers", "containerPort": names.GATEWAY_PEER_PORT},
            {"name": "metrics", "containerPort": names.GATEWAY_ADMIN_PORT},
        ],
        # It runs on one thread, and holds at most 256 MiB of request bodies.
        resources={"requests": {"cpu": "50m", "memory": "96Mi"}, "limits": {"cpu": "1", "memory": "768Mi"}},
        readinessProbe=_probe("/readyz", period=2, failures=5),
        livenessProbe=_probe("/healthz", period=10, failures=6),
    )


def _probe(path: str, period: int, failures: int) -> Object:
    return {
        "httpGet": {"path": path, "port": names.GATEWAY_ADMIN_PORT},
        "periodSeconds": period,
        "timeoutSeconds": 5,
        "failureThreshold": failures,
    }
