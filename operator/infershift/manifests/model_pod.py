"""A target's pod template: the author's template and tier, then what infershift adds."""

import math
from copy import deepcopy

from infershift import names
from infershift.api.tiers import GPUTier
from infershift.api.workload import InvalidSpecError, Workload
from infershift.drain import DRAIN_PATH, PROBE_SECONDS, READY_PATH
from infershift.kube.objects import Object
from infershift.manifests.common import STOP_SECONDS, own_container, pod_metadata, pull_secrets
from infershift.manifests.install import Install
from infershift.manifests.patch import merge

# A CUDA image asks for every GPU on its node by default, whatever the pod's resources say.
_HIDE_GPUS = [
    {"name": "NVIDIA_VISIBLE_DEVICES", "value": "void"},
    {"name": "CUDA_VISIBLE_DEVICES", "value": ""},
]
_GPU_TOLERATION = {"key": names.GPU_RESOURCE, "operator": "Exists", "effect": "NoSchedule"}
_NON_ROOT_USER = 65532


def authored_template(workload: Workload, target: str) -> Object:
    tier = workload.tiers[target]
    template = workload.spec.template.as_written()
    server: Object = {"name": template["spec"]["containers"][0]["name"]}
    if tier.image is not None:
        server["image"] = tier.image
    if tier.args is not None:
        server["args"] = tier.args
    if tier.env:
        server["env"] = [variable.as_written() for variable in tier.env]
    if tier.resources:
        server["resources"] = tier.resources.as_written()
    template = merge(template, {"spec": {"containers": [server]}})
    if tier.template:
        template = merge(template, tier.template.as_written())
    if isinstance(tier, GPUTier):
        gpus = {names.GPU_RESOURCE: tier.count}
        patch = {"name": server["name"], "resources": {"requests": gpus, "limits": gpus}}
        template = merge(template, {"spec": {"containers": [patch]}})
    if "preStop" in template["spec"]["containers"][0].get("lifecycle", {}):
        field = f"spec.{target.partition('-')[0]}.template"
        raise InvalidSpecError(
            f"{field}: remove the server's lifecycle.preStop: infershift sets that hook to drain it"
        )
    return dict(template)


def model_pod_template(workload: Workload, target: str, install: Install) -> Object:
    template = authored_template(workload, target)
    # A Service named vllm would otherwise set VLLM_PORT to a URL, on which vLLM fails.
    pod = deepcopy(merge({"enableServiceLinks": False} | pull_secrets(install), template["spec"]))
    server = pod["containers"][0]
    probe = {
        "httpGet": {"path": READY_PATH, "port": names.DRAIN_PORT},
        "periodSeconds": 2,
        "timeoutSeconds": PROBE_SECONDS,
    }
    server.setdefault("readinessProbe", probe)

    if isinstance(workload.tiers[target], GPUTier):
        pod["tolerations"] = [*pod.get("tolerations", ()), _GPU_TOLERATION]
    else:
        for container in (*pod["containers"], *pod.get("initContainers", ())):
            container["env"] = merge(container.get("env", []), _HIDE_GPUS, "env")

    # The server may need its sidecars for the requests that it is finishing.
    for container in pod["containers"]:
        hook = {"httpGet": {"path": DRAIN_PATH, "port": names.DRAIN_PORT}}
        container.setdefault("lifecycle", {}).setdefault("preStop", hook)
    pod["initContainers"] = [*pod.get("initContainers", ()), _drain_sidecar(pod, workload.port, install)]
    pod["terminationGracePeriodSeconds"] = max(
        pod.get("terminationGracePeriodSeconds", 0), math.ceil(workload.request_timeout) + STOP_SECONDS
    )

    annotations = {names.PORT_ANNOTATION: str(workload.port)}
    return {
        "metadata": merge(pod_metadata(template, workload, target), {"annotations": annotations}),
        "spec": pod,
    }


def _drain_sidecar(pod: Object, port: int, install: Install) -> Object:
    limits = {"cpu": "200m", "memory": "32Mi"}
    requests = {"cpu": "5m", "memory": "16Mi"}
    resources = pod["containers"][0].get("resources", {})
    # One container that is not Guaranteed would cost the server its pinned cores.
    if all(
        name in resources.get("limits", {})
        and resources.get("requests", {}).get(name) in (None, resources["limits"][name])
        for name in limits
    ):
        requests = limits = limits | {"cpu": "100m"}
    sidecar = own_container(
        install,
        names.DRAIN_CONTAINER,
        command=["python", "-m", "infershift.drain", str(port)],
        restartPolicy="Always",
        resources={"requests": requests, "limits": limits},
    )
    if pod.get("securityContext", {}).get("runAsUser") == 0:
        sidecar["securityContext"]["runAsUser"] = _NON_ROOT_USER
    return sidecar
