"""Carries one request to a replica or another gateway, and its answer back, unchanged and unbuffered."""

import asyncio
import logging
import socket
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress

import aiohttp
from aiohttp import web
from aiohttp.connector import Connection
from multidict import CIMultiDict, CIMultiDictProxy
from yarl import URL

from infershift.drain.sidecar import detect_dead_peer
from infershift.gateway.queue import Waiter
from infershift.gateway.refusals import RefusalError
from infershift.gateway.tokens import STREAM_TYPES, TokenCounter
from infershift.routing.dispatcher import Ticket
from infershift.routing.ledger import Ending

logger = logging.getLogger(__name__)

TARGET_HEADER = "X-Infershift-Target"
MAX_HEADER_BYTES = 2**16

_HOP_BY_HOP = (
    "Connection",
    "Keep-Alive",
    "Proxy-Connection",
    "TE",
    "Trailer",
    "Transfer-Encoding",
    "Upgrade",
)
# Servers close idle connections after as little as 2 s, and a request sent just then would be lost.
_IDLE_CONNECTION_SECONDS = 1.0
_CONNECT_SECONDS = 2.0


class NotReachedError(Exception):
    """No connection was made, so the request is safe to send elsewhere."""


class _Upstream(aiohttp.ClientResponse):
    """Never reuses a connection after a stream: llama-server closes it then, without saying so."""

    async def start(self, connection: Connection) -> aiohttp.ClientResponse:
        protocol = connection.protocol
        await super().start(connection)
        if protocol is not None and self.content_type in STREAM_TYPES:
            # A stream that arrived in one piece has put its connection back in the pool already.
            if self.connection is None:
                protocol.close()
            protocol.force_close()
        return self


def _socket(address: aiohttp.AddrInfoType) -> socket.socket:
    connection = socket.socket(*address[:3])
    detect_dead_peer(connection)
    return connection


def upstream_session() -> aiohttp.ClientSession:
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(
            limit=0, keepalive_timeout=_IDLE_CONNECTION_SECONDS, socket_factory=_socket
        ),
        timeout=aiohttp.ClientTimeout(total=None, sock_connect=_CONNECT_SECONDS),
        cookie_jar=aiohttp.DummyCookieJar(),
        skip_auto_headers=("Accept", "Accept-Encoding", "Content-Type", "User-Agent"),
        response_class=_Upstream,
        auto_decompress=False,
        max_field_size=MAX_HEADER_BYTES,
    )


def end_to_end(headers: CIMultiDictProxy[str]) -> CIMultiDict[str]:
    kept = headers.copy()
    for name in (*_HOP_BY_HOP, *headers.get("Connection", "").replace(" ", "").split(",")):
        kept.popall(name, None)
    return kept


class Exchange:
    """A request on its way. However `relay` ends, `ending` and `tokens` say how far it got."""

    __slots__ = ("_counter", "_response", "body", "broke_off", "ending", "headers", "request", "ticket")

    def __init__(self, request: web.BaseRequest, arrived: float) -> None:
        self.request = request
        self.headers = end_to_end(request.headers)
        self.headers.popall("Expect", None)
        self.body = bytearray()
        self.ticket: Ticket[Waiter] = Ticket(None, arrived)
        self.ending = Ending.CALLER_LEFT
        # The other end never finished its answer.
        self.broke_off = False
        self._counter: TokenCounter | None = None
        self._response: web.StreamResponse | None = None

    @property
    def tokens(self) -> int:
        # A compressed stream shows no events, but it is a stream all the same.
        return max(1, self._counter.count) if self._counter else 0

    async def relay(
        self, session: aiohttp.ClientSession, origin: str, seconds: float, *, closing: Callable[[], bool]
    ) -> web.StreamResponse:
        try:
            async with (
                asyncio.timeout(seconds),
                session.request(
                    self.request.method,
                    URL(origin + self.request.raw_path, encoded=True),
                    headers=self.headers,
                    data=self.body or None,
                    allow_redirects=False,
                ) as upstream,
            ):
                return await self._answer(upstream, closing())
        except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError) as error:
            raise NotReachedError from error
        except TimeoutError:
            message = f"No complete answer came within {seconds:g}s (admission.requestTimeout)."
            return self._fail(Ending.DROPPED, RefusalError(504, "request_timeout", message))
        except aiohttp.ClientError as error:
            logger.warning("an answer broke off", extra={"from": origin, "error": type(error).__name__})
            message = "The server broke off. It may have run the request, so that was not sent again."
            return self._fail(Ending.FAILED, RefusalError(502, "server_disconnected", message))

    async def _answer(self, upstream: aiohttp.ClientResponse, closing: bool) -> web.StreamResponse:
        headers = end_to_end(upstream.headers)
        if self.ticket.replica:
            headers[TARGET_HEADER] = self.ticket.replica.target
        if upstream.content_type in STREAM_TYPES:
            self._counter = TokenCounter(upstream.content_type)
        elif upstream.content.is_eof():
            self.ending = _ending_for(upstream.status)
            body = upstream.content.read_nowait()
            return web.Response(status=upstream.status, reason=upstream.reason, headers=headers, body=body)

        response = web.StreamResponse(status=upstream.status, reason=upstream.reason, headers=headers)
        self._response = response
        if closing:
            response.force_close()
        with suppress(_CallerLeftError):
            await _to_caller(response.prepare(self.request))
            async for chunk in upstream.content.iter_any():
                if self.ticket.first_byte is None:
                    self.ticket.first_byte = time.monotonic()
                if self._counter:
                    self._counter.feed(chunk)
                    if self._counter.done:
                        self.ending = _ending_for(upstream.status)
                await _to_caller(response.write(chunk))
            self.ending = _ending_for(upstream.status)
        return response

    def _fail(self, ending: Ending, refusal: RefusalError) -> web.StreamResponse:
        self.ending, self.broke_off = ending, True
        if self._response is None:
            return refusal.response()
        # Only a broken connection can still tell the caller that the answer is incomplete.
        if self.request.transport:
            self.request.transport.close()
        return self._response


class _CallerLeftError(Exception):
    pass


async def _to_caller(write: Awaitable[object]) -> None:
    """aiohttp raises the same error for either side, and only the server's is a failure."""
    try:
        await write
    except ConnectionError:
        raise _CallerLeftError from None


def _ending_for(status: int) -> Ending:
    if status >= 500:
        return Ending.FAILED
    if status == 429:
        return Ending.DROPPED
    return Ending.ANSWERED if status < 300 else Ending.DECLINED
