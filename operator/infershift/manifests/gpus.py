"""What puts a pod on a pool's GPUs."""

from copy import deepcopy

from infershift import names
from infershift.api.pod import GPU_RESOURCE_NAME
from infershift.api.pool import PoolSpec
from infershift.kube.objects import NODE_LOST_TAINTS, Object

# In place of the five minutes that Kubernetes gives a node to come back.
_SPOT_SECONDS = 15


def on_gpus(template: Object, count: int, pool: PoolSpec | None) -> Object:
    """The pool has the last word, so that an author cannot take other GPUs than those that are counted."""
    template, resource = deepcopy(template), pool.resource_name if pool else names.GPU_RESOURCE
    pod = template["spec"]
    for container in (*pod["containers"], *pod.get("initContainers", ())) if pool else ():
        for part in ("requests", "limits"):
            amounts = container.get("resources", {}).get(part, {})
            for name in [name for name in amounts if name == resource or GPU_RESOURCE_NAME.match(name)]:
                del amounts[name]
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
