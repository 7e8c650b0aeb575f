"""Keeps a listener up to date with a collection of objects.

Unlike a kopf event handler, it tells when the first list is complete, and reports deletions that
happened while the watch was broken. Whatever fails, the listener keeps the last good state.
"""

import asyncio
import logging
import random
from collections.abc import Callable

from infershift.kube.client import API_FAILURES, ApiError, Kube
from infershift.kube.objects import Object

logger = logging.getLogger(__name__)

_PAGE_SIZE = "500"
_MAX_RETRY_SECONDS = 8.0

# Called with the object and whether it still exists. A deleted object may hold only its identity.
Listener = Callable[[Object, bool], None]


class Mirror:
    def __init__(
        self, kube: Kube, path: str, listener: Listener, *, optional: bool = False, **selectors: str
    ) -> None:
        """An optional kind reads as empty while it is not installed."""
        self._optional = optional
        self.synced = asyncio.Event()
        self.healthy = False
        self._kube = kube
        self._path = path
        self._listener = listener
        self._selectors = selectors
        self._known: dict[str, Object] = {}

    async def run(self) -> None:
        delay = 0.25
        while True:
            try:
                version = await self._list()
                self.healthy, delay = True, 0.25
                self.synced.set()
                while True:
                    version = await self._follow(version)
            except (*API_FAILURES, ValueError) as error:
                status = error.status if isinstance(error, ApiError) else None
                if status == 404 and self._optional:
                    self.forget_all_but([])
                    self.healthy, delay = True, _MAX_RETRY_SECONDS
                    self.synced.set()
                elif status != 410:
                    self.healthy = False
                    logger.warning("cannot watch %s: %r", self._path, error)
                await asyncio.sleep(delay * random.uniform(0.5, 1.5))
                delay = min(2 * delay, _MAX_RETRY_SECONDS)

    async def _list(self) -> str:
        items: list[Object] = []
        query = self._selectors | {"limit": _PAGE_SIZE}
        while True:
            page = await self._kube.get(self._path, **query)
            items += page["items"]
            if not page["metadata"].get("continue"):
                break
            query["continue"] = page["metadata"]["continue"]
        self.forget_all_but(items)
        for item in items:
            self._report(item, exists=True)
        return str(page["metadata"]["resourceVersion"])

    def forget_all_but(self, items: list[Object]) -> None:
        for uid in self._known.keys() - {item["metadata"]["uid"] for item in items}:
            self._report(self._known[uid], exists=False)

    async def _follow(self, version: str) -> str:
        async for event in self._kube.watch(self._path, resourceVersion=version, **self._selectors):
            version = event["object"]["metadata"]["resourceVersion"]
            if event["type"] != "BOOKMARK":
                self._report(event["object"], exists=event["type"] != "DELETED")
        return version

    def _report(self, obj: Object, exists: bool) -> None:
        metadata = obj["metadata"]
        if exists:
            identity = {
                key: metadata[key] for key in ("uid", "name", "namespace", "labels") if key in metadata
            }
            self._known[metadata["uid"]] = {"metadata": identity}
        else:
            self._known.pop(metadata["uid"], None)
        self._listener(obj, exists)
