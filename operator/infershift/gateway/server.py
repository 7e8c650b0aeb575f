"""Puts a gateway together: its three ports, its watches, and its drain."""

import asyncio
import logging
import signal
import time
import uuid
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

import aiohttp
import orjson
from aiohttp import web

from infershift import names
from infershift.gateway.callers import CallerServer
from infershift.gateway.existing import ExistingWatches
from infershift.gateway.load import LoadMeter
from infershift.gateway.metrics import Metrics
from infershift.gateway.peers import Peers
from infershift.gateway.pressure_metrics import PressureMetrics
from infershift.gateway.proxy import Proxy
from infershift.gateway.queue import Queue
from infershift.gateway.workers import Workers
from infershift.kube.in_cluster import connect_gateway
from infershift.kube.mirror import Mirror
from infershift.kube.objects import POD, WORKLOAD, Object, is_terminating, label
from infershift.routing.ledger import Ledger
from infershift.routing.snapshot import Snapshot
from infershift.routing.table import RoutingTable
from infershift.web import app_runner, listening, metrics_route

logger = logging.getLogger(__name__)

# Nodes and load balancers keep sending new connections for a moment after a pod starts to terminate.
_PROPAGATION_SECONDS = 5.0
# Closing an idle connection can race with its next request, so the caller gets time to close it first.
_IDLE_CALLER_SECONDS = 30.0
_CHORE_SECONDS = 0.5


class Gateway:
    def __init__(self, pod_name: str, session: aiohttp.ClientSession, tasks: asyncio.TaskGroup) -> None:
        self.queue = Queue()
        self.workers = Workers(self.queue, tasks)
        self.peers = Peers(pod_name, self.queue, self.workers, session)
        self.ledger = Ledger(self.queue.dispatcher, uuid.uuid4().hex, time.monotonic())
        self.metrics = Metrics(self.snapshot)
        self.proxy = Proxy(self.queue, self.workers, self.peers, self.ledger, self.metrics)
        self.mirrors: list[Mirror] = []
        self.existing: ExistingWatches | None = None
        self._orphaned = False
        self.public = CallerServer(self.proxy.from_caller)
        self.from_peers = CallerServer(self.proxy.from_peer)
        self.meter = LoadMeter()
        self.metrics.registry.register(self.proxy.records.metrics)
        self.metrics.registry.register(PressureMetrics(self.ledger, self.proxy, self.workers, self.meter))

    def on_pod(self, pod: Object, exists: bool) -> None:
        is_gateway = label(pod, names.COMPONENT_LABEL) == names.GATEWAY
        (self.peers if is_gateway else self.workers).on_pod(pod, exists)

    def on_workload(self, workload: Object, exists: bool) -> None:
        self._orphaned = not exists or is_terminating(workload)
        if not exists or "routing" not in workload.get("status", {}):
            return
        try:
            table = RoutingTable.from_json(workload["status"]["routing"])
        except (KeyError, TypeError):
            logger.exception("cannot read status.routing; keeping the routes that were in use")
            return
        if table != self.queue.dispatcher.table:
            logger.info("routes changed", extra={"routing": table.to_json()})
            self.queue.dispatcher.table = table
            if self.existing:
                self.existing.follow(table.existing)
            self.queue.advance()

    async def do_chores(self) -> None:
        """What falls due with time alone. Until cancelled."""
        try:
            while True:
                await asyncio.sleep(_CHORE_SECONDS)
                self.queue.advance()
                self.public.close_stalled()
                self.proxy.connections.close_idle()
                self.meter.measure()
        finally:
            self.proxy.connections.close_idle(0)

    async def drain(self) -> None:
        """Keeps serving, and asks each caller to reconnect, until nobody is left."""
        self.peers.leave()
        began = time.monotonic()
        while True:
            if self._orphaned:
                self.queue.close()
            quiet = time.monotonic() - max(began, self.proxy.last_request)
            enough = _IDLE_CALLER_SECONDS if self.public.connections else _PROPAGATION_SECONDS
            if not self.proxy.open_requests and quiet >= enough:
                return
            await asyncio.sleep(0.2)

    def snapshot(self, seen: int = 0) -> Snapshot:
        snapshot = self.ledger.snapshot(time.monotonic(), seen)
        mirrors = [*self.mirrors, *(self.existing.mirrors if self.existing else ())]
        snapshot.watching = all(mirror.healthy for mirror in mirrors)
        snapshot.load = self.meter.load
        snapshot.unreachable = self.peers.unreachable + [
            worker.replica.name for worker in self.workers.by_replica.values() if worker.unreachable
        ]
        return snapshot

    def admin_routes(self) -> list[web.RouteDef]:
        return [
            web.get("/healthz", self._alive),
            web.get("/readyz", self._ready),
            web.get("/snapshot", self._snapshot),
            web.get("/busy", self._busy),
            metrics_route(self.metrics.registry),
        ]

    async def _alive(self, _: web.Request) -> web.Response:
        return web.Response()

    async def _ready(self, _: web.Request) -> web.Response:
        # Once it has routes it stays ready: losing the API server must not take it out of service.
        ready = self.queue.dispatcher.table.revision and all(
            mirror.synced.is_set() for mirror in self.mirrors
        )
        return web.Response(status=200 if ready else 503)

    async def _snapshot(self, request: web.Request) -> web.Response:
        seen = request.query.get("seen", "")
        return web.json_response(body=orjson.dumps(self.snapshot(int(seen) if seen.isdecimal() else 0)))

    async def _busy(self, _: web.Request) -> web.Response:
        return web.json_response(
            {replica.name: replica.in_flight for replica in self.workers.by_replica if replica.in_flight}
        )


class _StopTasksError(Exception):
    """Ends a task group whose tasks run for ever."""


@asynccontextmanager
async def serving(pod_name: str, host: str | None) -> AsyncIterator[tuple[Gateway, asyncio.TaskGroup]]:
    """A gateway on its ports. If a background task crashes, so does the gateway, and its pod restarts."""
    try:
        async with (
            aiohttp.ClientSession() as session,
            asyncio.TaskGroup() as tasks,
            AsyncExitStack() as ports,
        ):
            gateway = Gateway(pod_name, session, tasks)
            tasks.create_task(gateway.peers.follow_inherited_work())
            tasks.create_task(gateway.do_chores())
            tasks.create_task(gateway.proxy.records.keep_writing())
            for runner, port in (
                (web.ServerRunner(gateway.public, shutdown_timeout=1), names.GATEWAY_PORT),
                (web.ServerRunner(gateway.from_peers, shutdown_timeout=1), names.GATEWAY_PEER_PORT),
                (app_runner(*gateway.admin_routes()), names.GATEWAY_ADMIN_PORT),
            ):
                await ports.enter_async_context(listening(runner, host, port))
            yield gateway, tasks
            raise _StopTasksError
    except* _StopTasksError:
        pass


async def run_gateway(namespace: str, workload: str, pod_name: str, host: str | None) -> None:
    stop = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, stop.set)
    async with connect_gateway() as kube, serving(pod_name, host) as (gateway, tasks):
        gateway.existing = ExistingWatches(kube, namespace, gateway.workers.on_pod, tasks)
        gateway.mirrors = [
            Mirror(
                kube, POD.path(namespace), gateway.on_pod, labelSelector=f"{names.WORKLOAD_LABEL}={workload}"
            ),
            Mirror(
                kube, WORKLOAD.path(namespace), gateway.on_workload, fieldSelector=f"metadata.name={workload}"
            ),
        ]
        for mirror in gateway.mirrors:
            tasks.create_task(mirror.run())
        await stop.wait()
        logger.info("draining", extra={"open_requests": gateway.proxy.open_requests})
        await gateway.drain()
