"""The GPUPools, and the grants in their status. Each write is a compare-and-swap."""

import asyncio
import logging
import math
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from pydantic import ValidationError

from infershift.api.pool import GPUPool, PoolSpec, PoolStatus, Use
from infershift.kube.client import API_FAILURES, Kube
from infershift.kube.mirror import Mirror
from infershift.kube.objects import POOL, Object, name_of
from infershift.policy.grants import Claim, entitlements, grant

logger = logging.getLogger(__name__)

_TIDY_SECONDS = 2.0
_SILENT_SECONDS = 120.0


@dataclass(frozen=True)
class Grant:
    gpus: int
    # Replicas that it may have once all have made way. None if that is all that it wants.
    entitled: int | None
    # Why not, in words.
    shortage: str


class PoolLedger:
    def __init__(self, kube: Kube) -> None:
        self.specs: dict[str, PoolSpec] = {}
        self.mirror = Mirror(kube, POOL.path(), self._on_pool, optional=True)
        self._kube = kube
        self._stored: dict[str, tuple[int, PoolStatus | None]] = {}
        # By pool: where each workload's entry is.
        self._places: dict[str, dict[tuple[str, str], int]] = {}
        self._heard_at: dict[tuple[str, str], float] = {}
        self._locks: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    def used_by(self, namespace: str, name: str) -> list[str]:
        return [pool for pool, places in self._places.items() if (namespace, name) in places]

    def forget(self, namespace: str, name: str) -> None:
        self._heard_at[namespace, name] = -math.inf

    async def settle(self, pool: str, use: Use, pods: int) -> Grant:
        """Records a workload's use, whose `gpus` are those that its pods hold, and grants what can be."""
        place = use.namespace, use.name
        self._heard_at[place] = time.monotonic()
        if not (pods or use.wanted or place in self._places.get(pool, ())):
            return Grant(0, None, "")
        async with self._locks[pool]:
            if pool not in self.specs:
                return Grant(use.gpus, None, "")
            uses, cap = list(self._uses(pool)), self.specs[pool].max_gpus
            mine = self._places[pool].get(place, len(uses))
            recorded = uses[mine].gpus if mine < len(uses) else 0
            # Its last GPU stays its own while the pod on it is replaced.
            if use.needs_gpu and use.wanted:
                use = use.model_copy(update={"gpus": max(use.gpus, min(recorded, use.per_replica))})
            uses[mine : mine + 1] = [use]
            result = Grant(pods, None, "") if cap is None else _within_cap(pool, cap, uses, mine, pods)
            uses[mine] = use.model_copy(update={"gpus": result.gpus})
            if await self._write(pool, uses) or cap is None:
                return result
            return replace(result, gpus=min(result.gpus, recorded))

    async def tidy(self, gpus_held: Callable[[str, str, str], int | None]) -> None:
        """For ever. A workload that is deleted, or whose loop cannot run, keeps only what its pods hold."""
        began = time.monotonic()
        while True:
            for pool in list(self.specs):
                async with self._locks[pool]:
                    uses, overdue = [], time.monotonic() - _SILENT_SECONDS
                    for use in self._uses(pool):
                        silent = self._heard_at.get((use.namespace, use.name), began) < overdue
                        held = gpus_held(pool, use.namespace, use.name) if silent else None
                        left = {"gpus": held, "wanted": held, "waiting_for": None}
                        uses.append(use if held is None else use.model_copy(update=left))
                    await self._write(pool, uses)
            self._heard_at = {place: at for place, at in self._heard_at.items() if self.used_by(*place)}
            await asyncio.sleep(_TIDY_SECONDS)

    def _uses(self, pool: str) -> Sequence[Use]:
        status = self._stored.get(pool, (0, None))[1]
        return status.workloads if status else ()

    async def _write(self, pool: str, uses: list[Use]) -> bool:
        if pool not in self.specs:
            return False
        version, stored = self._stored[pool]
        status = _summary(self.specs[pool], [use for use in uses if use.gpus or use.wanted])
        if status == stored:
            return True
        body = {"metadata": {"resourceVersion": str(version)}, "status": status.model_dump(exclude_none=True)}
        try:
            written = await self._kube.merge(f"{POOL.path(name=pool)}/status", body)
        except API_FAILURES as error:
            logger.warning("cannot write the status of GPUPool %s: %r", pool, error)
            return False
        if pool in self.specs:
            self._on_pool(written, exists=True)
        return True

    def _on_pool(self, obj: Object, exists: bool) -> None:
        name = name_of(obj)
        if not exists:
            self.specs.pop(name, None)
            self._stored.pop(name, None)
            self._places.pop(name, None)
            return
        version = int(obj["metadata"]["resourceVersion"])
        # The answer to our own write can be ahead of the watch.
        if version > self._stored.get(name, (0, None))[0]:
            try:
                pool = GPUPool.model_validate(obj)
            except ValidationError:
                logger.exception("cannot read GPUPool %s; its last good spec stands", name)
                return
            self.specs[name], self._stored[name] = pool.spec, (version, pool.status)
            self._places[name] = {(use.namespace, use.name): at for at, use in enumerate(self._uses(name))}


def _within_cap(pool: str, cap: int, uses: list[Use], mine: int, pods: int) -> Grant:
    use = uses[mine]
    claims = [Claim(each.gpus, each.wanted, each.per_replica, each.needs_gpu, each.priority) for each in uses]
    share = entitlements(cap, claims)[mine]
    entitled = share // use.per_replica if share < use.wanted else None
    return Grant(grant(cap, claims, mine, use.gpus, pods), entitled, _shortage(pool, cap, uses, use))


def _summary(spec: PoolSpec, uses: list[Use]) -> PoolStatus:
    status = PoolStatus(gpus_in_use=sum(use.gpus for use in uses), workloads=uses)
    waits = {use.waiting_for for use in uses}
    signs = (
        ("NoNode", "Unschedulable" in waits),
        ("NodeComing", "WaitingForNode" in waits),
        ("Full", spec.max_gpus is not None and status.gpus_in_use >= spec.max_gpus),
    )
    return status.model_copy(
        update={"availability": next((sign for sign, shows in signs if shows), "Available")}
    )


def _shortage(pool: str, cap: int, uses: list[Use], mine: Use) -> str:
    """Other teams' names stay out of it."""
    others = [use for use in uses if use is not mine]
    needy = [use for use in others if use.needs_gpu]
    alike = [use for use in others if use.needs_gpu == mine.needs_gpu]
    ahead = (
        ("that CPU cannot serve", [] if mine.needs_gpu else needy),
        (f"with a priority over {mine.priority}", [use for use in alike if use.priority > mine.priority]),
        ("of the same priority", [use for use in alike if use.priority == mine.priority]),
    )
    causes = [f"workloads {who} want {sum(use.wanted for use in group)}" for who, group in ahead if group]
    return ", and ".join((f"pool {pool} allows {cap} GPU{'s' * (cap != 1)}", *causes))
