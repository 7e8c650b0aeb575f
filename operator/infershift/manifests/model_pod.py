"""A target's pod template: the author's template and tier, then what infershift adds."""

import math
from copy import deepcopy
from typing import Any

import orjson

from infershift import names
from infershift.api.tiers import GPUTier, Overrides
from infershift.api.workload import InvalidSpecError, Workload
from infershift.drain.direct import ModelServer
from infershift.drain.sidecar import DRAIN_PATH
from infershift.kube.objects import Object
from infershift.manifests.common import STOP_SECONDS, own_container, pod_metadata, pull_secrets
from infershift.manifests.gpus import on_gpus, without_resources
from infershift.manifests.install import Install
from infershift.manifests.patch import merge
from infershift.manifests.presets import add_preset, default_probe_path
from infershift.metering.gaps import sees_load

# A CUDA image asks for every GPU on its node by default, whatever the pod's resources say.
_HIDE_GPUS = [
    {"name": "NVIDIA_VISIBLE_DEVICES", "value": "void"},
    {"name": "CUDA_VISIBLE_DEVICES", "value": ""},
]
_NON_ROOT_USER = 65532
_NO_TEMPLATE: Object = {"spec": {"containers": [{"name": "server"}]}}


def authored_template(workload: Workload, target: str) -> Object:
    tier = workload.tiers[target]
    written = (
        workload.spec.template and target not in workload.references and workload.spec.template.as_written()
    )
    # A tier that is only advised on needs no template, though its resources set its price.
    template = written if written and written.get("spec", {}).get("containers") else _NO_TEMPLATE
    template = _overridden(template, tier)
    if isinstance(tier, GPUTier):
        for entry in tier.pools:
            if entry.name == names.pool_of(target):
                template = _overridden(template, entry)
    template = without_resources(template, workload.pooled_resources)
    if isinstance(tier, GPUTier):
        template = on_gpus(template, tier.count, workload.pool_of(target))
    if workload.spec.routing != "None" and "preStop" in template["spec"]["containers"][0].get(
        "lifecycle", {}
    ):
        field = f"spec.{target.partition('-')[0]}.template"
        raise InvalidSpecError(
            f"{field}: remove the server's lifecycle.preStop: infershift sets that hook to drain it"
        )
    return dict(template)


def pod_spec_of(workload: Workload, target: str) -> Object:
    """An existing Deployment's own, or else as the author wrote it."""
    existing = workload.existing.get(target)
    return dict((existing["template"] if existing else authored_template(workload, target))["spec"])


def _overridden(template: Object, overrides: Overrides[Any]) -> Object:
    server: Object = {"name": template["spec"]["containers"][0]["name"]}
    if overrides.image is not None:
        server["image"] = overrides.image
    if overrides.args is not None:
        server["args"] = overrides.args
    if overrides.env:
        server["env"] = [variable.as_written() for variable in overrides.env]
    if overrides.resources:
        server["resources"] = overrides.resources.as_written()
    template = merge(template, {"spec": {"containers": [server]}})
    return dict(merge(template, overrides.template.as_written())) if overrides.template else template


def pod_inputs(workload: Workload, target: str) -> list[object]:
    """All that the author has written that shapes the pods. Routing counts only where it does."""
    spec, template = workload.spec, authored_template(workload, target)
    probed = workload.runtime.ready_path or "readinessProbe" in template["spec"]["containers"][0]
    return [
        template,
        _port(workload, target),
        workload.request_timeout,
        spec.runtime,
        spec.signals.model_dump(include={"metrics", "port"}),
        None if probed else default_probe_path(workload),
    ]


def model_pod_template(workload: Workload, target: str, install: Install) -> Object:
    template = authored_template(workload, target)
    # A Service named vllm would otherwise set VLLM_PORT to a URL, on which vLLM fails.
    pod = deepcopy(merge({"enableServiceLinks": False} | pull_secrets(install), template["spec"]))
    port = _port(workload, target)
    add_preset(pod, workload, port)

    if not isinstance(workload.tiers[target], GPUTier):
        for container in (*pod["containers"], *pod.get("initContainers", ())):
            container["env"] = merge(container.get("env", []), _HIDE_GPUS, "env")

    pod["terminationGracePeriodSeconds"] = max(
        pod.get("terminationGracePeriodSeconds", 0), math.ceil(workload.request_timeout) + STOP_SECONDS
    )
    metadata = pod_metadata(template, workload, target)
    if port is None:
        return {"metadata": metadata, "spec": pod}

    # The server may need its sidecars for the requests that it is finishing.
    for container in pod["containers"]:
        hook = {"httpGet": {"path": DRAIN_PATH, "port": names.DRAIN_PORT}}
        container.setdefault("lifecycle", {}).setdefault("preStop", hook)
    model = _model_server(workload, target, pod["containers"][0], port)
    pod["initContainers"] = [*pod.get("initContainers", ()), _drain_sidecar(pod, model, install)]

    annotations = {names.PORT_ANNOTATION: str(port)}
    if sees_load(workload.runtime.metrics):
        annotations[names.METRICS_PORT_ANNOTATION] = str(model.metrics_port)
    return {"metadata": merge(metadata, {"annotations": annotations}), "spec": pod}


def _port(workload: Workload, target: str) -> int | None:
    """A queue's worker is not called, so it has no probe or sidecar of ours."""
    return None if workload.spec.routing == "None" else workload.port_of(target)


def _model_server(workload: Workload, target: str, server: Object, port: int) -> ModelServer:
    metrics = workload.runtime.metrics
    return ModelServer(
        port=port,
        longest_drain=workload.request_timeout,
        finishing_seconds=workload.runtime.finishes_for(server),
        metrics_port=workload.metrics_port_of(target) or port,
        gauges=[series.name for series in (metrics.waiting, metrics.running) if series and metrics.running],
        finished=next((f"{histogram.name}_count" for histogram in metrics.latency), ""),
    )


def _drain_sidecar(pod: Object, model: ModelServer, install: Install) -> Object:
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
        command=["python", "-m", "infershift.drain", orjson.dumps(model._asdict()).decode()],
        restartPolicy="Always",
        resources={"requests": requests, "limits": limits},
    )
    if pod.get("securityContext", {}).get("runAsUser") == 0:
        sidecar["securityContext"]["runAsUser"] = _NON_ROOT_USER
    return sidecar
