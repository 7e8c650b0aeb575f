"""Follows the pods of existing Deployments, which the watch on the workload's label does not see."""

import asyncio
from collections.abc import Callable, Collection

from infershift import names
from infershift.gateway.workers import NO_SIDECAR_ANNOTATION
from infershift.kube.client import Kube
from infershift.kube.mirror import Mirror
from infershift.kube.objects import POD, Object, is_pod_of
from infershift.routing.table import ExistingPods


class ExistingWatches:
    def __init__(
        self, kube: Kube, namespace: str, on_pod: Callable[[Object, bool], None], tasks: asyncio.TaskGroup
    ) -> None:
        self._kube, self._namespace, self._on_pod, self._tasks = kube, namespace, on_pod, tasks
        self._watches: dict[ExistingPods, tuple[Mirror, asyncio.Task[None]]] = {}

    @property
    def mirrors(self) -> list[Mirror]:
        return [mirror for mirror, _ in self._watches.values()]

    def follow(self, wanted: Collection[ExistingPods]) -> None:
        for pods in self._watches.keys() - set(wanted):
            mirror, task = self._watches.pop(pods)
            task.cancel()
            mirror.forget_all_but([])
        for pods in set(wanted) - self._watches.keys():
            path = POD.path(self._namespace)
            mirror = Mirror(self._kube, path, self._listener(pods), labelSelector=pods.selector)
            self._watches[pods] = mirror, self._tasks.create_task(mirror.run())

    def _listener(self, pods: ExistingPods) -> Callable[[Object, bool], None]:
        def on_pod(pod: Object, exists: bool) -> None:
            # Two watches may both see a pod, so each files it under an identity of its own.
            ours = {
                "uid": f"{pods.target}/{pod['metadata']['uid']}",
                "labels": {names.COMPONENT_LABEL: pods.target},
                "annotations": {names.PORT_ANNOTATION: str(pods.port), NO_SIDECAR_ANNOTATION: "true"},
            }
            self._on_pod(
                pod | {"metadata": pod["metadata"] | ours}, exists and is_pod_of(pod, pods.deployment)
            )

        return on_pod
