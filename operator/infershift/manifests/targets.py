"""The Deployment and headless Service of a target.

A Deployment carries the template that it was rendered with, and a digest of the author's inputs. While
those inputs stand, that template is used again, so a new operator restarts no model pod and can still
undo a hand edit.
"""

import math

import orjson

from infershift import names
from infershift.api.workload import Workload
from infershift.kube.objects import SERVICE, Object, annotation
from infershift.manifests.common import child, deployment, digest, selector
from infershift.manifests.install import Install
from infershift.manifests.model_pod import authored_template, model_pod_template, pod_inputs
from infershift.policy.decision import Plan

_INPUTS = f"{names.GROUP}/inputs"
_TEMPLATE = f"{names.GROUP}/template"


def target_deployment(
    workload: Workload, target: str, plan: Plan, install: Install, live: Object | None
) -> Object:
    inputs = digest(pod_inputs(workload, target))
    # With no pods there is nothing to restart, so this is the moment to pick up a newer sidecar.
    unchanged = live and live["spec"]["replicas"] and annotation(live, _INPUTS) == inputs
    template = (unchanged and live and _rendered_before(live)) or model_pod_template(
        workload, target, install
    )
    result = _with_template(workload, target, plan, template, inputs)
    result["spec"]["progressDeadlineSeconds"] = math.ceil(workload.tiers[target].start_timeout)
    return result


def rescaled_deployment(workload: Workload, target: str, plan: Plan, live: Object) -> Object:
    """The pods that it has now, for when the spec's are refused or the tier has left the spec."""
    template = _rendered_before(live) or live["spec"]["template"]
    return _with_template(workload, target, plan, template, annotation(live, _INPUTS))


def headless_service(workload: Workload, target: str) -> Object:
    """Reaches a target's pods directly, on every port that they declare."""
    serving = workload.port_of(target)
    ports = {(serving, "TCP"): f"tcp-{serving}"} if serving else {}
    for container in authored_template(workload, target)["spec"]["containers"]:
        for port in container.get("ports", ()):
            number, protocol = port["containerPort"], port.get("protocol", "TCP")
            name = port.get("name")
            ports[number, protocol] = (
                name if name and name not in ports.values() else f"{protocol.lower()}-{number}"
            )
    spec = {
        "clusterIP": "None",
        "selector": selector(workload, target),
        "ports": [
            {"name": name, "port": number, "protocol": protocol} for (number, protocol), name in ports.items()
        ],
    }
    return child(SERVICE, workload, target, spec=spec)


def _with_template(workload: Workload, target: str, plan: Plan, template: Object, inputs: str) -> Object:
    result = deployment(workload, target, template, plan.replicas, plan.max_unavailable)
    result["metadata"]["annotations"] = {_INPUTS: inputs, _TEMPLATE: orjson.dumps(template).decode()}
    return result


def _rendered_before(live: Object) -> Object | None:
    try:
        return dict(orjson.loads(annotation(live, _TEMPLATE)))
    except (ValueError, TypeError):
        return None
