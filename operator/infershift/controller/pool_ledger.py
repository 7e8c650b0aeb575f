"""The GPUPools, and the grants in their status. Each write is a compare-and-swap."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from pydantic import ValidationError

from infershift.api.pool import GPUPool, PoolSpec, PoolStatus, Use
from infershift.kube.client import API_FAILURES, Kube
from infershift.kube.mirror import Mirror
from infershift.kube.objects import POOL, Object, name_of
from infershift.policy.grants import Claim, entitlements, grant

logger = logging.getLogger(__name__)

_TIDY_SECONDS = 5.0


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
        self._locks: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def settle(self, pool: str, use: Use, pods: int) -> Grant:
        """Records a workload's use, whose `gpus` are those that its pods hold, and grants what can be."""
        async with self._locks[pool]:
            if pool not in self.specs:
                return Grant(use.gpus, None, "")
            uses, cap = list(self._uses(pool)), self.specs[pool].max_gpus
            places = [(each.namespace, each.name) for each in uses]
            mine = (
                places.index((use.namespace, use.name)) if (use.namespace, use.name) in places else len(uses)
            )
            uses[mine : mine + 1] = [use]
            result = Grant(pods, None, "")
            if cap is not None and (pods or use.wanted):
                claims = [Claim(u.gpus, u.wanted, u.per_replica, u.needs_gpu, u.priority) for u in uses]
                share = entitlements(cap, claims)[mine]
                entitled = share // use.per_replica if share < use.wanted else None
                result = Grant(
                    grant(cap, claims, mine, use.gpus, pods), entitled, _shortage(pool, cap, uses, use)
                )
            uses[mine] = use.model_copy(update={"gpus": result.gpus})
            await self._write(pool, [each for each in uses if each.gpus or each.wanted])
            return result

    async def tidy(self, is_gone: Callable[[str, str], bool]) -> None:
        """For ever: frees what deleted workloads held, and keeps the summary in step with the spec."""
        while True:
            for pool in list(self.specs):
                try:
                    async with self._locks[pool]:
                        await self._write(
                            pool, [u for u in self._uses(pool) if not is_gone(u.namespace, u.name)]
                        )
                except API_FAILURES as error:
                    logger.warning("cannot write the status of GPUPool %s: %r", pool, error)
            await asyncio.sleep(_TIDY_SECONDS)

    def _uses(self, pool: str) -> Sequence[Use]:
        status = self._stored.get(pool, (0, None))[1]
        return status.workloads if status else ()

    async def _write(self, pool: str, uses: list[Use]) -> None:
        if pool not in self.specs:
            return
        (version, stored), status = self._stored[pool], _summary(self.specs[pool], uses)
        if status != stored:
            body = {
                "metadata": {"resourceVersion": str(version)},
                "status": status.model_dump(exclude_none=True),
            }
            self._on_pool(await self._kube.merge(f"{POOL.path(name=pool)}/status", body), exists=True)

    def _on_pool(self, obj: Object, exists: bool) -> None:
        name = name_of(obj)
        if not exists:
            self.specs.pop(name, None)
            self._stored.pop(name, None)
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
