"""The path of one request: admit it, forward it to the queue's owner or wait for a replica, count it.

A request is admitted and its arrival counted where the caller connected. Its ending is counted and recorded
where it was queued, so the gateways' totals add up to each request once.
"""

import time

from aiohttp import hdrs, web
from multidict import istr

from infershift.gateway.admission import admit
from infershift.gateway.bodies import Bodies
from infershift.gateway.ejection import Ejector
from infershift.gateway.exchange import Exchange
from infershift.gateway.forwarding import MAX_HOPS, clear_forwarded, mark_forwarded, read_forwarded
from infershift.gateway.metrics import Metrics
from infershift.gateway.peers import Peer, Peers
from infershift.gateway.queue import Queue
from infershift.gateway.records import Records
from infershift.gateway.refusals import RefusalError
from infershift.gateway.relay import Relay
from infershift.gateway.upstream import Connections, NotReachedError
from infershift.gateway.workers import Workers
from infershift.routing.ledger import Ending, Ledger

_FORWARDED_FOR = istr("X-Forwarded-For")


class Proxy:
    def __init__(
        self, queue: Queue, workers: Workers, peers: Peers, ledger: Ledger, metrics: Metrics
    ) -> None:
        self.bodies = Bodies()
        self.connections = Connections()
        self.records = Records()
        self.open_requests = 0
        self.last_request = 0.0
        self._queue = queue
        self._workers = workers
        self._peers = peers
        self._ledger = ledger
        self._metrics = metrics
        self._ejector = Ejector(queue, workers)
        self._relay = Relay(
            self.connections, lambda: peers.leaving, lambda ticket: self.bodies.release(ticket)
        )

    async def from_caller(self, request: web.BaseRequest) -> web.StreamResponse:
        exchange = Exchange(request, time.monotonic())
        headers = exchange.headers
        clear_forwarded(headers)
        headers[_FORWARDED_FOR] = ", ".join(
            [*headers.getall(_FORWARDED_FOR, ()), request.remote or "unknown"]
        )
        return await self._handle(exchange, hops=0)

    async def from_peer(self, request: web.BaseRequest) -> web.StreamResponse:
        exchange = Exchange(request, time.monotonic())
        try:
            hops = read_forwarded(exchange, self._queue.dispatcher.table.longest_wait(patient=True))
        except RefusalError as refusal:
            return refusal.response()
        return await self._handle(exchange, hops)

    async def _handle(self, exchange: Exchange, hops: int) -> web.StreamResponse:
        self.open_requests += 1
        try:
            await self._take_in(exchange, is_new=not hops)
            response, retry = None, False
            while response is None:
                owner = self._peers.owner
                if owner and hops < MAX_HOPS:
                    response = await self._forward(exchange, owner, hops)
                else:
                    response = await self._serve(exchange, retry)
                retry = True
        except RefusalError as refusal:
            response = exchange.refuse(refusal)
            # A request that the gateway cannot carry is the caller's error, and misses no limit.
            if refusal.status == 503:
                if not exchange.taken_in:
                    self._found_no_room(exchange, is_new=not hops)
                self._settle(exchange, Ending.DROPPED)
            if not exchange.request.content.is_eof():
                response.force_close()
        finally:
            self.bodies.release(exchange.ticket)
            self.open_requests -= 1
            self.last_request = time.monotonic()
            if exchange.error or not exchange.forwarded:
                self.records.add(exchange, self.last_request)
        # Headers that have gone out promised keep-alive, and closing would lose the caller's next request.
        if self._peers.leaving and not response.prepared:
            response.force_close()
        return response

    async def _take_in(self, exchange: Exchange, *, is_new: bool) -> None:
        table, ticket, headers = self._queue.dispatcher.table, exchange.ticket, exchange.headers
        exchange.read_wishes(honors_gpu_header=table.honors_gpu_header)
        exchange.body = await self.bodies.read(exchange.request, ticket)
        if is_new:
            if table.max_input_tokens or table.max_output_tokens or table.max_items:
                self._admit(exchange)
            exchange.acknowledged = time.monotonic()
            self._ledger.arrive(exchange.acknowledged, patient=ticket.patient)
        if exchange.body or hdrs.TRANSFER_ENCODING in exchange.request.headers:
            headers[hdrs.CONTENT_LENGTH] = str(len(exchange.body))
        # HTTP/1.0 lets a caller leave it out, and we speak 1.1 to the server.
        headers.setdefault(hdrs.HOST, "")
        if self.bodies.crowded:
            self._queue.make_room(ticket.size)
        exchange.taken_in = True

    def _found_no_room(self, exchange: Exchange, *, is_new: bool) -> None:
        """It is load all the same, and the next such request must not find memory full of hopeless ones."""
        if is_new:
            self._ledger.arrive(time.monotonic(), patient=exchange.ticket.patient)
        if not exchange.ticket.patient:
            self._queue.dispatcher.overload.note_arrival()
            self._queue.make_room(max(1, exchange.ticket.size, exchange.request.content_length or 0))

    def _admit(self, exchange: Exchange) -> None:
        request, headers = exchange.request, exchange.headers
        if request.method != hdrs.METH_POST:
            return
        encoding = headers.get(hdrs.CONTENT_ENCODING, "").lower()
        admitted = admit(
            self._queue.dispatcher.table, request.path, exchange.body, encoding, self.bodies.max_body
        )
        if admitted is None:
            return
        exchange.input_estimate, exchange.output_cap = admitted.input_tokens, admitted.output_cap
        exchange.ticket.prefers_gpu |= admitted.prefers_gpu
        if admitted.body is not None:
            self.bodies.charge(exchange.ticket, len(admitted.body) - len(exchange.body), len(admitted.body))
            exchange.body = admitted.body
            headers.popall(hdrs.CONTENT_ENCODING, None)

    async def _forward(self, exchange: Exchange, owner: Peer, hops: int) -> web.StreamResponse | None:
        table, ticket = self._queue.dispatcher.table, exchange.ticket
        ticket.replica, exchange.forwarded = None, True
        mark_forwarded(exchange, hops + 1, time.monotonic())
        # The owner's own timeouts come first.
        seconds = table.longest_wait(patient=ticket.patient) + table.request_timeout + 5
        try:
            response = await self._relay.carry(exchange, owner.origin, seconds)
        except NotReachedError:
            clear_forwarded(exchange.headers)
            exchange.forwarded = False
            self._peers.set_unreachable(owner)
            return None
        # An answer that the owner began and then broke off is counted there.
        if exchange.broke_off and exchange.response is None:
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
                return await self._relay.carry(exchange, worker.origin, seconds)
            except NotReachedError:
                worker.set_aside()
                ended = False
                return None
            finally:
                # Also when cancelled, since OpenAI clients hang up at the end marker.
                if exchange.broke_off or exchange.ending is Ending.FAILED:
                    self._ejector.note_failure(worker)
                elif exchange.ending is Ending.ANSWERED:
                    worker.failures = worker.rests = 0
                    worker.answered_at = time.monotonic()
        except RefusalError:
            ended = False
            raise
        finally:
            self._queue.release(ticket)
            if ended:
                self._settle(exchange, exchange.ending)

    def _settle(self, exchange: Exchange, ending: Ending) -> None:
        sample = self._ledger.settle(exchange.ticket, ending, time.monotonic(), exchange.tokens)
        if sample and not sample.patient:
            self._metrics.observe(sample)
