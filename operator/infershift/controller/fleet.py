"""Starts and stops a loop for each workload."""

import asyncio
import time

from infershift.controller.context import Context
from infershift.controller.reconciler import Reconciler
from infershift.kube.objects import Object, is_terminating

# Every request in a pass has a timeout, so a pass this long will not end.
_STUCK_SECONDS = 300.0


class Fleet:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._loops: dict[tuple[str, str], tuple[Reconciler, asyncio.Task[None]]] = {}
        context.metrics.workloads.set_function(self._loops.__len__)

    def on_workload(self, obj: Object, exists: bool) -> None:
        place = (obj["metadata"]["namespace"], obj["metadata"]["name"])
        wanted = exists and not is_terminating(obj)
        if place in self._loops:
            reconciler, _ = self._loops[place]
            same = reconciler.uid == obj["metadata"]["uid"]
            if same and wanted:
                reconciler.update(obj)
                return
            if same or wanted:
                self._stop(place)
        if wanted:
            reconciler = Reconciler(self._context, obj, self._context.cache.watch(*place))
            task = asyncio.create_task(self._run(place, reconciler), name="/".join(place))
            self._loops[place] = reconciler, task

    def stuck(self) -> list[str]:
        overdue = time.monotonic() - _STUCK_SECONDS
        return [
            task.get_name() for reconciler, task in self._loops.values() if reconciler.last_progress < overdue
        ]

    def stop(self) -> None:
        for place in list(self._loops):
            self._stop(place)

    async def _run(self, place: tuple[str, str], reconciler: Reconciler) -> None:
        await reconciler.run()
        self._stop(place)

    def _stop(self, place: tuple[str, str]) -> None:
        _, task = self._loops.pop(place)
        task.cancel()
        self._context.cache.unwatch(*place)
        self._context.cache.pools.forget(*place)
        self._context.metrics.forget(*place)
