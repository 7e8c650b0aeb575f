"""Lets a workload's pods into a capped pool, one grant at a time.

Such pods are created with a scheduling gate. So whatever makes one, be it a rollout or an eviction, it takes
no GPU until the pool's status records that it may.
"""

import time
from dataclasses import replace

from infershift import names
from infershift.api.pool import Use
from infershift.api.workload import Workload
from infershift.controller.cache import Holdings
from infershift.controller.context import Context
from infershift.kube.objects import POD, Object, is_terminating, parse_time
from infershift.policy import words
from infershift.policy.observation import Blocker, Replicas
from infershift.signals.pool_use import contenders, gpus_of, is_gated

_TOP_PRIORITY = 1000


class Gatekeeper:
    def __init__(self, context: Context) -> None:
        self._context = context
        # Pods that we have let in, and that the watch may still show as gated.
        self._admitted: set[str] = set()
        # By target: what it waited for at the last pass, and how long its latest pod stood at the gate.
        self._waiting_for: dict[str, str | None] = {}
        self._gated_seconds: dict[str, float] = {}

    async def admit_all(
        self, workload: Workload, holdings: Holdings, found: dict[str, Replicas], *, needs_gpu: bool
    ) -> dict[str, Replicas]:
        """Returns the GPU targets' replicas as the pools' caps leave them."""
        cache = self._context.cache
        self._admitted &= holdings.pods.keys()
        # A pool that it has left must get its grant back.
        left = map(names.target_of, cache.pools.used_by(workload.namespace, workload.name))
        results = {}
        for target in dict.fromkeys((*found, *left)):
            pods = contenders(holdings.pods_of(target), cache.lost_nodes)
            results[target] = await self._admit(
                workload, target, pods, found.get(target, Replicas()), needs_gpu
            )
            self._waiting_for[target] = results[target].waiting_for
        return {target: results[target] for target in found}

    async def _admit(
        self, workload: Workload, target: str, pods: list[Object], found: Replicas, needs_gpu: bool
    ) -> Replicas:
        ledger, pool = self._context.cache.pools, names.pool_of(target)
        gated = [pod for pod in pods if is_gated(pod) and pod["metadata"]["uid"] not in self._admitted]
        waiting = [pod for pod in gated if not is_terminating(pod)]
        if found.start_seconds:
            found = replace(found, start_seconds=found.start_seconds - self._gated_seconds.get(target, 0.0))
        if pool not in ledger.specs:
            for pod in waiting:
                await self._open_gate(pod)
            return found

        resource = ledger.specs[pool].resource_name
        held = gpus_of(pods, resource) - gpus_of(gated, resource)
        unit = max(1, gpus_of(pods[-1:], resource)) if pods else workload.gpus_of(target)
        # One that does not act cannot make way.
        is_fixed = workload.spec.suspend or workload.only_recommends
        use = Use(
            namespace=workload.namespace,
            name=workload.name,
            gpus=held,
            wanted=found.live * unit,
            per_replica=unit,
            needs_gpu=needs_gpu or is_fixed,
            priority=_TOP_PRIORITY if is_fixed else workload.spec.placement.priority,
            waiting_for=self._waiting_for.get(target),
        )
        grant = await ledger.settle(pool, use, held + gpus_of(waiting, resource))
        for pod in tuple(waiting):
            if held + gpus_of([pod], resource) <= grant.gpus:
                held += gpus_of([pod], resource)
                waiting.remove(pod)
                await self._open_gate(pod)
                self._gated_seconds[target] = time.time() - parse_time(pod["metadata"]["creationTimestamp"])

        running = min(found.ready + found.starting + found.blocked - len(waiting), found.live)
        excess = 0 if grant.entitled is None else max(0, running - grant.entitled)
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
