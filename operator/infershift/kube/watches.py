"""Watches that start when something first asks for them, are shared, and stop once nothing does."""

import asyncio
import time
from dataclasses import dataclass, field

from infershift.kube.client import Kube
from infershift.kube.mirror import Mirror
from infershift.kube.objects import Object

_LEASE_SECONDS = 60.0
_SYNC_SECONDS = 5.0


class NotWatchingError(TimeoutError):
    """What is in the cluster is not known, so nothing may be decided."""


@dataclass
class _Watch:
    objects: dict[str, Object] = field(default_factory=dict)
    wanted_at: float = 0.0

    def on_object(self, obj: Object, exists: bool) -> None:
        if exists:
            self.objects[obj["metadata"]["uid"]] = obj
        else:
            self.objects.pop(obj["metadata"]["uid"], None)


class Watches:
    def __init__(self, kube: Kube) -> None:
        self._kube = kube
        self._watches: dict[tuple[str, ...], tuple[_Watch, Mirror, asyncio.Task[None]]] = {}

    async def list(self, path: str, *, optional: bool = False, **selectors: str) -> list[Object]:
        """An optional kind need not be installed."""
        key = (path, *selectors.values())
        if key not in self._watches:
            watch = _Watch()
            mirror = Mirror(self._kube, path, watch.on_object, optional=optional, **selectors)
            self._watches[key] = watch, mirror, asyncio.create_task(mirror.run())
        watch, mirror, _ = self._watches[key]
        watch.wanted_at = time.monotonic()
        async with asyncio.timeout(_SYNC_SECONDS):
            await mirror.synced.wait()
        if not mirror.healthy:
            raise NotWatchingError(path)
        return list(watch.objects.values())

    async def run(self) -> None:
        try:
            while True:
                await asyncio.sleep(_LEASE_SECONDS / 2)
                self._stop(unwanted_since=time.monotonic() - _LEASE_SECONDS)
        finally:
            self._stop(unwanted_since=time.monotonic())

    def _stop(self, unwanted_since: float) -> None:
        for key, (watch, _, task) in tuple(self._watches.items()):
            if watch.wanted_at <= unwanted_since:
                task.cancel()
                del self._watches[key]
