"""Counts one Deployment's pods by what the policy can expect of them."""

from collections.abc import Mapping

from infershift.kube.objects import (
    Object,
    condition,
    has_ended,
    is_ready,
    is_terminating,
    label,
    name_of,
    parse_time,
)
from infershift.policy.observation import Blocker, Replicas
from infershift.signals.blockers import Clues, Surroundings, creation_blocker, pod_blocker

_CORDON_TAINT = "node.kubernetes.io/unschedulable"
_DRAIN_TAINTS = (
    _CORDON_TAINT,
    "karpenter.sh/disrupted",
    "karpenter.sh/disruption",
    "ToBeDeletedByClusterAutoscaler",
)
_REVISION = "pod-template-hash"


def drain_taint(node: Object) -> str | None:
    """The taint that says that a node is about to be emptied."""
    if node["spec"].get("unschedulable"):
        return _CORDON_TAINT
    return next(
        (taint["key"] for taint in node["spec"].get("taints", ()) if taint["key"] in _DRAIN_TAINTS), None
    )


def is_doomed(pod: Object, draining_nodes: Mapping[str, str]) -> bool:
    taint = draining_nodes.get(pod["spec"].get("nodeName", ""))
    # If the pod tolerates the taint, its replacement could land on the same node.
    return taint is not None and not any(
        toleration.get("key", taint) == taint and toleration.get("effect", "NoSchedule") == "NoSchedule"
        for toleration in pod["spec"].get("tolerations", ())
    )


class PodCensus:
    """Remembers which pods it saw before they were ready, to time their starts."""

    def __init__(self) -> None:
        self._starting: set[str] = set()
        self._known: set[str] = set()

    def take(
        self,
        deployment: Object | None,
        pods: list[Object],
        clues: Clues,
        start_timeout: float,
        around: Surroundings,
    ) -> Replicas:
        terminating = sum(map(is_terminating, pods))
        pods = [pod for pod in pods if not has_ended(pod)]
        live = sorted((pod for pod in pods if not is_terminating(pod)), key=_created)
        ready = [pod for pod in live if is_ready(pod)]
        wanted = deployment["spec"]["replicas"] if deployment else 0
        outdated = _outdated(deployment, live) if deployment else []

        unready = [pod for pod in live if not is_ready(pod)]
        blockers = [
            found for pod in unready if (found := pod_blocker(pod, outdated, clues, start_timeout, around))
        ]
        starting = len(unready) - len(blockers)
        if cut_off := [name_of(pod) for pod in ready if name_of(pod) in around.unreachable]:
            blockers += [
                Blocker("PodUnreachable", f"a gateway cannot connect to pod {name}") for name in cut_off
            ]
        if deployment and (refusal := creation_blocker(deployment, outdated)):
            blockers += [refusal] * max(1, wanted - len(live))
        return Replicas(
            live=wanted,
            ready=len(ready) - len(cut_off),
            starting=starting,
            blocked=len(blockers),
            terminating=terminating,
            doomed=sum(is_doomed(pod, around.draining_nodes) for pod in ready),
            scheduled=sum("nodeName" in pod["spec"] for pod in pods),
            outdated=len(outdated),
            blocker=blockers[0] if blockers else None,
            start_seconds=self._time_starts(ready, unready, start_timeout),
        )

    def _time_starts(self, ready: list[Object], unready: list[Object], start_timeout: float) -> float | None:
        started = [pod for pod in ready if name_of(pod) in self._starting]
        self._starting = {
            name for name in map(name_of, unready) if name in self._starting or name not in self._known
        }
        self._known = set(map(name_of, ready + unready))
        ready_at = ((pod, condition(pod, "Ready").get("lastTransitionTime")) for pod in started)
        times = (parse_time(at) - _created(pod) for pod, at in ready_at if at)
        return max((seconds for seconds in times if seconds <= start_timeout), default=None)


def _created(pod: Object) -> float:
    return parse_time(pod["metadata"]["creationTimestamp"])


def _outdated(deployment: Object, oldest_first: list[Object]) -> list[Object]:
    status = deployment.get("status", {})
    if status.get("updatedReplicas", 0) >= status.get("replicas", 0) or not oldest_first:
        return []
    if not status.get("updatedReplicas"):
        return oldest_first
    newest = label(oldest_first[-1], _REVISION)
    return [pod for pod in oldest_first if label(pod, _REVISION) != newest]
