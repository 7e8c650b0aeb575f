"""Looks up why a pod is stuck, where the pod itself does not say."""

from infershift import names
from infershift.kube.client import Kube
from infershift.kube.objects import (
    CLAIM,
    EVENT,
    Object,
    condition,
    has_ended,
    is_terminating,
    label,
    name_of,
    parse_time,
)
from infershift.signals.blockers import Clues, is_waiting_for_node_or_volumes

_STUCK_SECONDS = 5.0
_REFRESH_SECONDS = 5.0
_NODE_COMING = ("TriggeredScaleUp", "Nominated")
_NODE_NOT_COMING = "NotTriggerScaleUp"
_VOLUME_WARNINGS = ("FailedMount", "FailedAttachVolume")
_SHAREABLE = {"ReadWriteMany", "ReadOnlyMany"}


class ClueFinder:
    """For one Deployment. It asks about its oldest stuck pod only, to bound the requests."""

    def __init__(self, kube: Kube) -> None:
        self._kube = kube
        self._clues = Clues()
        self._found_at = 0.0

    async def find(self, pods: list[Object], siblings: list[Object], now: float) -> Clues:
        waiting = (pod for pod in pods if is_waiting_for_node_or_volumes(pod) and not is_terminating(pod))
        pod = min(waiting, key=lambda pod: (pod["metadata"]["creationTimestamp"], name_of(pod)), default=None)
        if pod is None or now - parse_time(pod["metadata"]["creationTimestamp"]) < _STUCK_SECONDS:
            return Clues()
        if self._clues.pod != name_of(pod) or now - self._found_at >= _REFRESH_SECONDS:
            self._clues, self._found_at = await self._investigate(pod, siblings), now
        return self._clues

    async def _investigate(self, pod: Object, siblings: list[Object]) -> Clues:
        metadata = pod["metadata"]
        listed = await self._kube.get(
            EVENT.path(metadata["namespace"]), fieldSelector=f"involvedObject.uid={metadata['uid']}"
        )
        events = sorted(
            listed["items"], key=lambda event: event.get("lastTimestamp") or event.get("eventTime") or ""
        )
        about_nodes = [coming for event in events if (coming := _says_node_is_coming(event)) is not None]
        warnings = [event.get("message", "") for event in events if event.get("reason") in _VOLUME_WARNINGS]
        return Clues(
            pod=name_of(pod),
            node_coming=about_nodes[-1:] == [True],
            no_node_coming=about_nodes[-1:] == [False],
            volume_warning=warnings[-1] if warnings else "",
            contested_claim=await self._contested_claim(pod, siblings),
        )

    async def _contested_claim(self, pod: Object, siblings: list[Object]) -> tuple[str, Object] | None:
        node = pod["spec"].get("nodeName")
        could_share_node = not node and "olume" not in condition(pod, "PodScheduled").get("message", "")
        for holder in siblings:
            if (
                holder["spec"].get("nodeName") in (None, node)
                or has_ended(holder)
                or is_waiting_for_node_or_volumes(holder)
            ):
                continue
            # A pod of the same tier might fit beside the holder, so the volume need not be what stops it.
            if could_share_node and label(holder, names.COMPONENT_LABEL) == label(pod, names.COMPONENT_LABEL):
                continue
            for name in sorted(_claims(pod) & _claims(holder)):
                claim = await self._kube.find(CLAIM.path(pod["metadata"]["namespace"], name))
                if claim and not _SHAREABLE.intersection(claim["spec"].get("accessModes", ())):
                    return name, holder
        return None


def _says_node_is_coming(event: Object) -> bool | None:
    """None if it is not a node autoscaler's. Karpenter refuses with the scheduler's own reason."""
    reason, source = event.get("reason"), event.get("source", {}).get("component")
    if reason == _NODE_NOT_COMING or (reason == "FailedScheduling" and source == "karpenter"):
        return False
    return True if reason in _NODE_COMING else None


def _claims(pod: Object) -> set[str]:
    volumes = pod["spec"].get("volumes", ())
    return {
        volume["persistentVolumeClaim"]["claimName"]
        for volume in volumes
        if "persistentVolumeClaim" in volume
    }
