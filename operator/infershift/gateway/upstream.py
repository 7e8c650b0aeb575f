"""Connections to replicas and other gateways.

This uses aiohttp's protocol without its ClientSession, which takes a third of a proxy's time, and sends a
GET or a PUT again by itself when a connection breaks.
"""

import asyncio
import socket
import sys
import time
from collections import defaultdict, deque
from functools import partial

from aiohttp import ClientPayloadError, StreamReader
from aiohttp.client_proto import ResponseHandler
from aiohttp.http import RawResponseMessage
from multidict import CIMultiDict
from yarl import URL

from infershift.drain.sidecar import detect_dead_peer
from infershift.gateway.writer import ExactWriter

MAX_HEADER_BYTES = 2**16

# Servers close idle connections after as little as 2 s, and a request sent just then would be lost.
_IDLE_SECONDS = 1.0
_CONNECT_SECONDS = 2.0
# A larger body is not worth copying to save a packet.
_ONE_WRITE_BYTES = 2**18
_SILENT_SECONDS = 30
# A larger body waits for a busy server to read it, which the kernel cannot tell from silence.
_BUFFERED_BYTES = 2**16
_UNREAD_SECONDS = 240


class NotReachedError(Exception):
    """No connection was made, so the request is safe to send elsewhere."""


class Connection(ResponseHandler):
    idle_since = 0.0
    _carries_large_bodies = False

    def give_up_after(self, seconds: int) -> None:
        """Keep-alive probes notice a lost node only while nothing that was sent awaits its receipt."""
        if sys.platform == "linux" and self.transport:
            own_socket = self.transport.get_extra_info("socket")
            own_socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, 1000 * seconds)

    def connection_lost(self, exc: BaseException | None) -> None:
        """aiohttp takes a reset for the end of an answer that has no length, and misses a bad chunk."""
        payload = self._payload
        if exc is not None:
            _fail_if_unfinished(payload)
        super().connection_lost(exc)
        _fail_if_unfinished(payload)

    def expect_answers(self, *, to_head: bool) -> None:
        self.set_response_params(
            skip_payload=to_head, read_until_eof=True, auto_decompress=False, max_field_size=MAX_HEADER_BYTES
        )

    async def send(
        self, method: str, path: str, headers: CIMultiDict[str], body: bytes
    ) -> tuple[RawResponseMessage, StreamReader]:
        """Does not wait for the body to go out, since a server may answer before it has read that."""
        if method == "HEAD":
            self.expect_answers(to_head=True)
            self.force_close()
        if len(body) > _BUFFERED_BYTES and not self._carries_large_bodies:
            self._carries_large_bodies = True
            self.give_up_after(_UNREAD_SECONDS)
        writer = ExactWriter(self, self._loop)
        await writer.write_headers(f"{method} {path} HTTP/1.1", headers)
        if len(body) > _ONE_WRITE_BYTES:
            writer.send_headers()
        await writer.write(body, drain=False)
        while True:
            answer = await self.read()
            if answer[0].code >= 200:
                return answer


def _fail_if_unfinished(payload: StreamReader | None) -> None:
    if payload is not None and not payload.is_eof() and payload.exception() is None:
        payload.set_exception(ClientPayloadError("the answer broke off"))


class Connections:
    def __init__(self) -> None:
        # By origin, the longest idle first.
        self._idle: defaultdict[str, deque[Connection]] = defaultdict(deque)

    def reuse(self, origin: str) -> Connection | None:
        idle = self._idle[origin]
        while idle:
            connection = idle.pop()
            fresh = time.monotonic() - connection.idle_since < _IDLE_SECONDS
            if fresh and connection.is_connected() and not connection.should_close:
                return connection
            connection.close()
        return None

    async def open(self, origin: str) -> Connection:
        loop, url = asyncio.get_running_loop(), URL(origin)
        try:
            async with asyncio.timeout(_CONNECT_SECONDS):
                transport, connection = await loop.create_connection(
                    partial(Connection, loop), url.host or "", url.port or 80
                )
            if not connection.is_connected():
                raise NotReachedError
            detect_dead_peer(transport.get_extra_info("socket"))
            connection.give_up_after(_SILENT_SECONDS)
        except OSError as error:
            raise NotReachedError from error
        connection.expect_answers(to_head=False)
        return connection

    def give_back(self, origin: str, connection: Connection, *, reusable: bool) -> None:
        """Closing a connection is also what tells a server to drop the request on it."""
        transport = connection.transport
        if transport is None or transport.get_write_buffer_size():
            connection.abort()
        elif reusable and not connection.should_close:
            connection.idle_since = time.monotonic()
            self._idle[origin].append(connection)
        else:
            connection.close()

    def close_idle(self, seconds: float = _IDLE_SECONDS) -> None:
        for origin, idle in list(self._idle.items()):
            while idle and time.monotonic() - idle[0].idle_since >= seconds:
                idle.popleft().close()
            if not idle:
                del self._idle[origin]
