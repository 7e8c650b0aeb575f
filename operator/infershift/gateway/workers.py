"""The model pods that a gateway sends requests to, and its hold on each one's drain sidecar."""

import asyncio
import time

from infershift import names
from infershift.drain import HOLD, detect_dead_peer
from infershift.gateway.queue import Queue
from infershift.kube.objects import Object, address_of, annotation, is_ready, is_terminating, label, name_of
from infershift.routing.dispatcher import Replica
from infershift.web import origin

# How long a replica that refused a connection is left alone.
_COOL_DOWN_SECONDS = 1.0
_HOLD_RETRY_SECONDS = 0.25
# A sidecar may still be starting when its server is ready.
_HOLD_GRACE_SECONDS = 10.0


class Worker:
    def __init__(self, pod: Object, queue: Queue) -> None:
        self.replica = Replica(name_of(pod), label(pod, names.COMPONENT_LABEL))
        self.address = address_of(pod)
        self.origin = origin(self.address, int(annotation(pod, names.PORT_ANNOTATION)))
        self.refusing = False
        self._queue = queue
        self._ready = True
        self._cooling = False
        self._unheld_since: float | None = time.monotonic()

    @property
    def unreachable(self) -> bool:
        unheld = (
            self._unheld_since is not None and time.monotonic() - self._unheld_since > _HOLD_GRACE_SECONDS
        )
        return self._ready and (self.refusing or unheld)

    def set_ready(self, ready: bool) -> None:
        self._ready = ready
        self._refresh()

    def cool_down(self) -> None:
        self.refusing = True
        if not self._cooling:
            self._set_cooling(True)
            asyncio.get_running_loop().call_later(_COOL_DOWN_SECONDS, self._set_cooling, False)

    async def hold(self) -> None:
        """Keeps the pod's preStop hook from returning, until cancelled."""
        while True:
            try:
                async with asyncio.timeout(5):
                    reader, writer = await asyncio.open_connection(self.address, names.DRAIN_PORT)
                try:
                    detect_dead_peer(writer.get_extra_info("socket"))
                    writer.write(HOLD)
                    self._unheld_since = None
                    await reader.read(1)
                finally:
                    writer.close()
            except OSError:
                pass
            self._unheld_since = self._unheld_since or time.monotonic()
            await asyncio.sleep(_HOLD_RETRY_SECONDS)

    def _set_cooling(self, cooling: bool) -> None:
        self._cooling = cooling
        self._refresh()

    def _refresh(self) -> None:
        self.replica.available = self._ready and not self._cooling
        self._queue.advance()


class Workers:
    def __init__(self, queue: Queue, tasks: asyncio.TaskGroup) -> None:
        self.by_replica: dict[Replica, Worker] = {}
        self._queue = queue
        self._tasks = tasks
        self._current: dict[str, tuple[Worker, asyncio.Task[None]]] = {}

    def on_pod(self, pod: Object, exists: bool) -> None:
        uid = pod["metadata"]["uid"]
        usable = exists and not is_terminating(pod) and address_of(pod)
        if uid in self._current and self._current[uid][0].address != usable:
            self._tasks.create_task(self._retire(*self._remove(uid)))
        if uid in self._current:
            self._current[uid][0].set_ready(is_ready(pod))
        elif usable and is_ready(pod) and _has_port(pod):
            worker = Worker(pod, self._queue)
            self._current[uid] = worker, self._tasks.create_task(worker.hold())
            self.by_replica[worker.replica] = worker
            self._queue.dispatcher.add_replica(worker.replica)
            self._queue.advance()

    def _remove(self, uid: str) -> tuple[Worker, asyncio.Task[None]]:
        worker, hold = self._current.pop(uid)
        self._queue.dispatcher.remove_replica(worker.replica)
        worker.set_ready(False)
        return worker, hold

    async def _retire(self, worker: Worker, hold: asyncio.Task[None]) -> None:
        while worker.replica.in_flight:  # noqa: ASYNC110 - polling keeps this off the request path
            await asyncio.sleep(0.1)
        hold.cancel()
        del self.by_replica[worker.replica]


def _has_port(pod: Object) -> bool:
    port = annotation(pod, names.PORT_ANNOTATION)
    return port.isdecimal() and len(port) <= 5 and 0 < int(port) < 2**16
