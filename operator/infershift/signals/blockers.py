"""Names what keeps a pod from being created, scheduled or started."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

from kubernetes.utils.quantity import parse_quantity

from infershift.kube.objects import Object, condition, name_of, parse_time
from infershift.kube.quantities import requested
from infershift.names import GPU_RESOURCE
from infershift.policy import words
from infershift.policy.observation import Blocker
from infershift.signals.pool_use import is_gated

# A pod often waits this long for one that is terminating.
_SCHEDULING_SECONDS = 5.0
_PULL_FAILURES = ("ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull")
_CONFIG_FAILURES = ("CreateContainerConfigError", "CreateContainerError", "RunContainerError")


@dataclass(frozen=True)
class Surroundings:
    # By node: the taint that is emptying it, and its resources.
    draining_nodes: Mapping[str, str]
    allocatable: Mapping[str, Object]
    # Ready pods that a gateway cannot connect to.
    unreachable: Collection[str]
    now: float
    lost_nodes: Collection[str] = ()


@dataclass(frozen=True)
class Clues:
    """What the Events and volume claims of one stuck pod say."""

    pod: str = ""
    node_coming: bool = False
    no_node_coming: bool = False
    volume_warning: str = ""
    # A claim that only one node may mount, and the pod that has it elsewhere.
    contested_claim: tuple[str, Object] | None = None


def creation_blocker(deployment: Object, outdated: list[Object]) -> Blocker | None:
    failure = condition(deployment, "ReplicaFailure")
    if failure.get("status") != "True" or not deployment["spec"]["replicas"]:
        return None
    # The refused pod's name is new at each try.
    cause = re.sub(r'^pods "[^"]*" is forbidden: ', "", failure.get("message", ""))
    message = f"Deployment {name_of(deployment)} cannot create pods: {cause}"
    if asked := re.search(r"exceeded quota: .*?requested: (\S+), used", cause):
        scarce = [re.sub(r"^(requests|limits)\.", "", item.partition("=")[0]) for item in asked[1].split(",")]
        return Blocker(
            "QuotaExceeded", message, _fits_in_place(deployment["spec"]["template"], scarce, outdated)
        )
    if "failed quota" in cause:
        return Blocker("QuotaExceeded", message)
    return Blocker("PodSecurity" if "violates PodSecurity" in cause else "PodsRefused", message)


def pod_blocker(
    pod: Object, outdated: list[Object], clues: Clues, start_timeout: float, around: Surroundings
) -> Blocker | None:
    """For a pod that is not ready. None means that it is on its way."""
    name, now = name_of(pod), around.now
    scheduled = condition(pod, "PodScheduled")
    if (node := pod["spec"].get("nodeName")) in around.lost_nodes:
        return Blocker("NodeLost", f"pod {name} is on node {node}, which does not answer", hopeless=True)
    # A pod that waits for its pool's cap is reported with the pool's figures.
    if is_gated(pod):
        return None
    unschedulable = scheduled.get("status") == "False"
    cause = (
        scheduled.get("message", "")
        .partition(" preemption: ")[0]
        .removesuffix(" no new claims to deallocate,")
    )
    age = now - parse_time(pod["metadata"]["creationTimestamp"])

    if clues.pod == name and is_waiting_for_node_or_volumes(pod):
        if clues.contested_claim:
            claim, holder = clues.contested_claim
            message = (
                f"pod {name} needs the ReadWriteOnce volume {claim}, which pod {name_of(holder)} holds "
                f"on node {holder['spec']['nodeName']}; use a shareable access mode, or a volume per tier"
            )
            return Blocker("VolumeConflict", message, name_of(holder) in map(name_of, outdated))
        if clues.volume_warning:
            return Blocker("VolumeUnavailable", f"pod {name} cannot mount a volume: {clues.volume_warning}")
    if unschedulable and age > _SCHEDULING_SECONDS:
        scarce = _lacking(pod, cause, outdated, around.allocatable)
        reason = "WaitingForNode" if clues.node_coming else "Unschedulable"
        fits = bool(scarce) and _fits_in_place(pod, scarce, outdated)
        outlook = "; the node autoscaler will add no node" * clues.no_node_coming
        message = f"pod {name} cannot be scheduled: {cause.rstrip('.')}{outlook}"
        return Blocker(reason, message, fits, clues.node_coming, clues.no_node_coming)

    status = pod.get("status", {})
    for container in (*status.get("initContainerStatuses", ()), *status.get("containerStatuses", ())):
        if blocker := _container_blocker(name, container):
            return blocker
    unready_since = condition(pod, "Ready").get("lastTransitionTime")
    if (now - parse_time(unready_since) if unready_since else age) > start_timeout:
        message = f"pod {name} is not ready after {words.duration(start_timeout)}"
        return Blocker("StartTimedOut", message, hopeless=True)
    return None


def is_waiting_for_node_or_volumes(pod: Object) -> bool:
    return pod.get("status", {}).get("phase") == "Pending" and not pod["status"].get("podIP")


def _container_blocker(pod: str, container: Object) -> Blocker | None:
    waiting = container.get("state", {}).get("waiting", {})
    reason, subject = waiting.get("reason"), f"container {container['name']} of pod {pod}"
    if reason in _PULL_FAILURES:
        return Blocker(
            "ImagePullFailed", f"{subject} cannot pull {container['image']}: {waiting.get('message', reason)}"
        )
    if reason in _CONFIG_FAILURES:
        return Blocker(
            "ContainerNotCreated", f"{subject} cannot be created: {waiting.get('message', reason)}"
        )
    ended = container.get("state", {}).get("terminated") or container.get("lastState", {}).get(
        "terminated", {}
    )
    crashing = container["restartCount"] >= 2 and not container["ready"] and ended.get("exitCode") != 0
    if reason == "CrashLoopBackOff" or (crashing and "terminated" in container.get("state", {})):
        how = f"{ended.get('reason', 'Error')}, exit code {ended.get('exitCode', 'unknown')}"
        return Blocker("CrashLooping", f"{subject} keeps stopping ({how}); see its logs")
    return None


def _fits_in_place(new: Object, scarce: Iterable[str], outdated: list[Object]) -> bool:
    """A template that asks for more than its predecessor, or for other nodes, must not cost a working pod."""
    return any(
        all(new["spec"].get(key) == old["spec"].get(key) for key in ("nodeSelector", "affinity"))
        and all(requested(new["spec"], resource) <= requested(old["spec"], resource) for resource in scarce)
        for old in outdated
    )


def _lacking(pod: Object, cause: str, outdated: list[Object], allocatable: Mapping[str, Object]) -> list[str]:
    """The scheduler speaks of all nodes at once, so what only the small CPU nodes lack is left out."""
    nodes = {
        name.rstrip("."): int(count) for count, name in re.findall(r"(\d+) Insufficient ([\w./-]+)", cause)
    }
    homes = [allocatable.get(old["spec"].get("nodeName", ""), {}) for old in outdated]
    return [
        resource
        for resource, count in nodes.items()
        if count >= nodes.get(GPU_RESOURCE, 0)
        or any(requested(pod["spec"], resource) > parse_quantity(home.get(resource, 0)) for home in homes)
    ]
