"""The model pods that a gateway sends requests to, and its hold on each one's drain sidecar."""

import asyncio
import math
import time
from contextlib import closing, suppress

from infershift import names
from infershift.drain.sidecar import HOLD, detect_dead_peer
from infershift.gateway.queue import Queue
from infershift.kube.objects import Object, address_of, annotation, is_ready, is_terminating, label, name_of
from infershift.routing.dispatcher import Replica
from infershift.web import origin

NO_SIDECAR_ANNOTATION = f"{names.GROUP}/no-sidecar"
_RETRY_SECONDS = 0.25
_CONNECT_SECONDS = 2.0
# A server that crashed is for its probes to report, and a sidecar may start after its server.
_GRACE_SECONDS = 10.0


class Worker:
    def __init__(self, pod: Object, queue: Queue) -> None:
        self.replica = Replica(name_of(pod), label(pod, names.COMPONENT_LABEL))
        self.address = address_of(pod)
        self._port = int(annotation(pod, names.PORT_ANNOTATION))
        self.origin = origin(self.address, self._port)
        self._queue = queue
        self._ready = True
        # Failures in a row, the rests that they have earned, and whether it is out of rotation for one.
        self.answered_at = -math.inf
        self.failures = self.rests = 0
        self.resting = False
        self._suspect = asyncio.Event()
        self._closed_since: float | None = None
        self._has_sidecar = not annotation(pod, NO_SIDECAR_ANNOTATION)
        self._unheld_since: float | None = time.monotonic() if self._has_sidecar else None

    @property
    def unreachable(self) -> bool:
        overdue = time.monotonic() - _GRACE_SECONDS
        return self._ready and any(
            since is not None and since < overdue for since in (self._closed_since, self._unheld_since)
        )

    def set_ready(self, ready: bool) -> None:
        self._ready = ready
        self._refresh()

    def set_resting(self, resting: bool) -> None:
        self.resting = resting
        self._refresh()

    def set_aside(self) -> None:
        """It refused a connection, and gets no request until it accepts one."""
        self._closed_since = self._closed_since or time.monotonic()
        self._suspect.set()
        self._refresh()

    async def attend(self) -> None:
        """Until cancelled."""
        await asyncio.gather(self._hold(), self._check_port())

    async def _hold(self) -> None:
        """Keeps the pod's preStop hook from returning."""
        while self._has_sidecar:
            with suppress(OSError):
                reader, writer = await self._connect(names.DRAIN_PORT)
                with closing(writer):
                    detect_dead_peer(writer.get_extra_info("socket"))
                    writer.write(HOLD)
                    self._unheld_since = None
                    await reader.read(1)
            self._unheld_since = self._unheld_since or time.monotonic()
            await asyncio.sleep(_RETRY_SECONDS)

    async def _check_port(self) -> None:
        while True:
            try:
                _, writer = await self._connect(self._port)
            except OSError:
                # If the very first check fails it gets no grace, or a move could finish onto it.
                self._closed_since = self._closed_since or -math.inf
                self._refresh()
            else:
                writer.close()
                self._closed_since = None
                self._suspect.clear()
                self._refresh()
                await self._suspect.wait()
            await asyncio.sleep(_RETRY_SECONDS)

    async def _connect(self, port: int) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        async with asyncio.timeout(_CONNECT_SECONDS):
            return await asyncio.open_connection(self.address, port)

    def _refresh(self) -> None:
        self.replica.available = self._ready and self._closed_since is None and not self.resting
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
            self._current[uid] = worker, self._tasks.create_task(worker.attend())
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
