"""Lets a workload's pods into a capped pool, one grant at a time.

Such pods are created with a scheduling gate. So whatever makes one, be it a rollout or an eviction, it takes
no GPU until the pool's status records that it may.
"""

from dataclasses import replace

from infershift import names
from infershift.api.pool import Use
from infershift.api.workload import Workload
from infershift.controller.context import Context
from infershift.kube.objects import POD, Object, has_ended, is_terminating, name_of
from infershift.kube.quantities import requested
from infershift.policy import words
from infershift.policy.observation import Blocker, Replicas


class Gatekeeper:
    def __init__(self, context: Context) -> None:
        self._context = context
        # Pods that we have let in, and that the watch may still show as gated.
        self._admitted: set[str] = set()

    async def admit(
        self, workload: Workload, target: str, pods: list[Object], found: Replicas, *, needs_gpu: bool
    ) -> Replicas:
        """Returns the replicas as the pool's cap leaves them."""
        pool = names.pool_of(target)
        spec = self._context.cache.pools.specs.get(pool)
        if spec is None:
            return found
        pods = sorted(
            (pod for pod in pods if not has_ended(pod)), key=lambda pod: pod["metadata"]["creationTimestamp"]
        )
        self._admitted &= {pod["metadata"]["uid"] for pod in pods}
        gated = [pod for pod in pods if _is_gated(pod) and pod["metadata"]["uid"] not in self._admitted]
        waiting = [pod for pod in gated if not is_terminating(pod)]
        sizes = {name_of(pod): int(requested(pod["spec"], spec.resource_name)) for pod in pods}
        held = sum(sizes.values()) - sum(sizes[name_of(pod)] for pod in gated)
        unit = max(1, sizes[name_of(pods[-1])]) if pods else workload.gpus_of(target)
        use = Use(
            namespace=workload.namespace,
            name=workload.name,
            gpus=held,
            wanted=found.live * unit,
            per_replica=unit,
            needs_gpu=needs_gpu,
            priority=workload.spec.placement.priority,
            waiting_for=found.waiting_for,
        )
        grant = await self._context.cache.pools.settle(
            pool, use, held + sum(sizes[name_of(pod)] for pod in waiting)
        )

        for pod in tuple(waiting):
            if held + sizes[name_of(pod)] <= grant.gpus:
                held += sizes[name_of(pod)]
                waiting.remove(pod)
                await self._open_gate(pod)
        excess = 0
        if grant.entitled is not None:
            excess = max(
                0,
                min(found.ready + found.starting + found.blocked - len(waiting), found.live) - grant.entitled,
            )
        if not waiting and not excess:
            return found
        blocker = _blocker(grant.shortage, len(waiting), excess, found, is_owed=grant.entitled is None)
        return replace(
            found,
            starting=max(0, found.starting - len(waiting)),
            blocked=found.blocked + len(waiting) + excess,
            blocker=found.blocker or blocker,
            entitled=grant.entitled if excess else None,
        )

    async def _open_gate(self, pod: Object) -> None:
        metadata = pod["metadata"]
        others = [gate for gate in pod["spec"]["schedulingGates"] if gate["name"] != names.POOL_GATE]
        body = {"metadata": {"uid": metadata["uid"]}, "spec": {"schedulingGates": others}}
        await self._context.kube.merge(POD.path(metadata["namespace"], metadata["name"]), body)
        self._admitted.add(metadata["uid"])


def _is_gated(pod: Object) -> bool:
    return any(gate["name"] == names.POOL_GATE for gate in pod["spec"].get("schedulingGates", ()))


def _blocker(shortage: str, waiting: int, excess: int, found: Replicas, *, is_owed: bool) -> Blocker:
    if excess:
        return Blocker(
            "PoolFull", f"{words.replicas(excess, 'GPU')} must make way: {shortage}", hopeless=True
        )
    subject = f"{words.replicas(waiting, 'GPU')} {'waits' if waiting == 1 else 'wait'}"
    if found.outdated:
        return Blocker("PoolFull", f"{subject} for room to surge: {shortage}", fits_in_place=True)
    if is_owed:
        return Blocker(
            "WaitingForGPU", f"{subject} for pods that are making way: {shortage}", node_coming=True
        )
    return Blocker("PoolFull", f"{subject}: {shortage}", hopeless=True)
