"""How many of a pool's GPUs some pods hold, or wait for."""

from collections.abc import Collection, Iterable

from infershift import names
from infershift.kube.objects import Object, has_ended
from infershift.kube.quantities import requested


def contenders(pods: Iterable[Object], lost_nodes: Collection[str]) -> list[Object]:
    """Oldest first. A pod on a lost node can stay for ever, and that node's GPUs are gone anyway."""
    present = (pod for pod in pods if not has_ended(pod) and pod["spec"].get("nodeName") not in lost_nodes)
    return sorted(present, key=lambda pod: pod["metadata"]["creationTimestamp"])


def gpus_of(pods: Iterable[Object], resource: str) -> int:
    return sum(int(requested(pod["spec"], resource)) for pod in pods)


def is_gated(pod: Object) -> bool:
    return any(gate["name"] == names.POOL_GATE for gate in pod["spec"].get("schedulingGates", ()))
