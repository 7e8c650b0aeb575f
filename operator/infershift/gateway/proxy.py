"""The path of one request: read it, forward it to the queue's owner or wait for a replica, count it.

An arrival is counted where the caller connected, and an ending where the request was queued, so the
gateways' totals add up to each request once.
"""

import time

import aiohttp
from aiohttp import web

from infershift.gateway.bodies import Bodies
from infershift.gateway.metrics import Metrics
from infershift.gateway.peers import Peer, Peers
from infershift.gateway.queue import Queue
from infershift.gateway.refusals import RefusalError
from infershift.gateway.relay import Exchange, NotReachedError
from infershift.gateway.workers import Workers
from infershift.routing.ledger import Ending, Ledger

# "HOPS SECONDS": how often the request has been forwarded, and how long it has waited.
_FORWARDED_HEADER = "X-Infershift-Forwarded"
# Gateways can disagree about the owner for a moment. After this, a request is served where it is.
_MAX_HOPS = 3


class Proxy:
    def __init__(
        self,
        queue: Queue,
        workers: Workers,
        peers: Peers,
        ledger: Ledger,
        metrics: Metrics,
        session: aiohttp.ClientSession,
    ) -> None:
        self.bodies = Bodies()
        self.open_requests = 0
        self.last_request = 0.0
        self._queue = queue
        self._workers = workers
        self._peers = peers
        self._ledger = ledger
        self._metrics = metrics
        self._session = session

    async def from_caller(self, request: web.BaseRequest) -> web.StreamResponse:
        now = time.monotonic()
        self._ledger.arrive(now)
        exchange = Exchange(request, now)
        exchange.headers.popall(_FORWARDED_HEADER, None)
        chain = [*exchange.headers.popall("X-Forwarded-For", ()), request.remote or "unknown"]
        exchange.headers["X-Forwarded-For"] = ", ".join(chain)
        return await self._handle(exchange, hops=0)

    async def from_peer(self, request: web.BaseRequest) -> web.StreamResponse:
        exchange = Exchange(request, time.monotonic())
        try:
            hops, waited = exchange.headers.pop(_FORWARDED_HEADER).split()
            exchange.ticket.arrived -= min(
                max(0.0, float(waited)), self._queue.dispatcher.table.queue_timeout
            )
            hop_count = int(hops)
        except (KeyError, ValueError):
            return RefusalError(
                400, "not_a_gateway", "This port is for gateways. Use the Service."
            ).response()
        return await self._handle(exchange, hop_count)

    async def _handle(self, exchange: Exchange, hops: int) -> web.StreamResponse:
        self.open_requests += 1
        try:
            _refuse_other_protocols(exchange.request)
            async with self.bodies.read(exchange.request) as exchange.body:
                response = await self._route(exchange, hops)
        except RefusalError as refusal:
            # A request that the gateway cannot carry is the caller's error, and misses no limit.
            if refusal.status == 503:
                self._settle(exchange, Ending.DROPPED)
            response = refusal.response()
        finally:
            self.open_requests -= 1
            self.last_request = time.monotonic()
        # Headers that have gone out promised keep-alive, and closing would lose the caller's next request.
        if self._peers.leaving and not response.prepared:
            response.force_close()
        return response

    async def _route(self, exchange: Exchange, hops: int) -> web.StreamResponse:
        retry = False
        while True:
            owner = self._peers.owner
            if owner and hops < _MAX_HOPS:
                response = await self._forward(exchange, owner, hops)
            else:
                response = await self._serve(exchange, retry)
            if response is not None:
                return response
            retry = True

    async def _forward(self, exchange: Exchange, owner: Peer, hops: int) -> web.StreamResponse | None:
        table = self._queue.dispatcher.table
        exchange.ticket.replica = None
        exchange.headers[_FORWARDED_HEADER] = f"{hops + 1} {time.monotonic() - exchange.ticket.arrived:.4f}"
        # The owner's own timeouts come first.
        seconds = table.queue_timeout + table.request_timeout + 5
        try:
            response = await exchange.relay(self._session, owner.origin, seconds, closing=self._is_leaving)
        except NotReachedError:
            del exchange.headers[_FORWARDED_HEADER]
            self._peers.set_unreachable(owner)
            return None
        if exchange.broke_off:
            self._settle(exchange, Ending.FAILED)
        return response

    async def _serve(self, exchange: Exchange, retry: bool) -> web.StreamResponse | None:
        ticket = exchange.ticket
        ended = True
        try:
            if not await self._queue.acquire(ticket, retry=retry) or ticket.replica is None:
                ended = False
                return None
            worker = self._workers.by_replica[ticket.replica]
            seconds = self._queue.dispatcher.table.request_timeout
            try:
                response = await exchange.relay(
                    self._session, worker.origin, seconds, closing=self._is_leaving
                )
            except NotReachedError:
                worker.set_aside()
                ended = False
                return None
            return response
        except RefusalError:
            ended = False
            raise
        finally:
            self._queue.release(ticket)
            if ended:
                self._settle(exchange, exchange.ending)

    def _is_leaving(self) -> bool:
        return self._peers.leaving

    def _settle(self, exchange: Exchange, ending: Ending) -> None:
        if sample := self._ledger.settle(exchange.ticket, ending, time.monotonic(), exchange.tokens):
            self._metrics.observe(sample)


def _refuse_other_protocols(request: web.BaseRequest) -> None:
    if request.headers.get("Upgrade", "").lower() == "websocket" or not request.raw_path.startswith("/"):
        message = "The gateway carries plain HTTP/1 requests and streamed answers, and no other protocol."
        raise RefusalError(501, "protocol_not_carried", message)
