"""What puts a pod on a pool's GPUs."""

from collections.abc import Collection
from copy import deepcopy

from infershift import names
from infershift.api.pool import PoolSpec
from infershift.kube.objects import NODE_LOST_TAINTS, Object

# In place of the five minutes that Kubernetes gives a node to come back.
_SPOT_SECONDS = 15


def without_resources(template: Object, resources: Collection[str]) -> Object:
    template = deepcopy(template)
    for container in (*template["spec"]["containers"], *template["spec"].get("initContainers", ())):
        for part in ("requests", "limits"):
            for name in resources:
                container.get("resources", {}).get(part, {}).pop(name, None)
    return template


def on_gpus(template: Object, count: int, pool: PoolSpec | None) -> Object:
    """The pool has the last word. The tier's own nvidia.com/gpu only repeats its count."""
    resource = pool.resource_name if pool else names.GPU_RESOURCE
    template = without_resources(template, {resource, names.GPU_RESOURCE} if pool else ())
    pod = template["spec"]
    for part in ("requests", "limits"):
        pod["containers"][0].setdefault("resources", {}).setdefault(part, {})[resource] = count

    # A node of MIG slices is tainted like any other of NVIDIA's.
    taint = names.GPU_RESOURCE if resource.startswith("nvidia.com/") else resource
    tolerations = [*pod.get("tolerations", ()), {"key": taint, "operator": "Exists", "effect": "NoSchedule"}]
    if pool:
        tolerations += pool.tolerations
        if pool.spot:
            leave = {"operator": "Exists", "effect": "NoExecute", "tolerationSeconds": _SPOT_SECONDS}
            tolerations += [{"key": key} | leave for key in NODE_LOST_TAINTS]
        if pool.node_selector:
            pod["nodeSelector"] = pod.get("nodeSelector", {}) | pool.node_selector
        if pool.max_gpus is not None:
            pod["schedulingGates"] = [*pod.get("schedulingGates", ()), {"name": names.POOL_GATE}]
    pod["tolerations"] = tolerations
    return template
