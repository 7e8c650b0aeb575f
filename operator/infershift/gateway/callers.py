"""Callers' connections: what happens on one before it has made a request, or when it stops moving."""

import asyncio
import time
from collections.abc import Awaitable, Callable

from aiohttp import StreamReader, web
from aiohttp.http import RawRequestMessage
from aiohttp.http_exceptions import HttpProcessingError, LineTooLong

from infershift.gateway.refusals import RefusalError
from infershift.gateway.upstream import MAX_HEADER_BYTES
from infershift.gateway.writer import ExactWriter

# For a request's headers to arrive, and for a caller to take any more of its answer.
STALL_SECONDS = 60.0
_HTTP2_PREFACE = b"PRI * HTTP/2.0"


class CallerConnection(web.RequestHandler):
    __slots__ = ("_answer_stalled_at", "_body", "_head_began_at", "_in_request", "_is_new")

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._is_new, self._in_request = True, False
        self._head_began_at: float | None = time.monotonic()
        self._answer_stalled_at: float | None = None
        self._body: StreamReader | None = None
        super().connection_made(transport)

    def data_received(self, data: bytes) -> None:
        if self._is_new:
            self._is_new = False
            if data.startswith(_HTTP2_PREFACE):
                self._turn_away_http2(data)
                return
        super().data_received(data)
        # aiohttp queues a parse error behind the open request, which would wait for the rest of its body.
        if self._messages and self._body is not None and not self._body.is_eof():
            self._body.set_exception(
                RefusalError(400, "invalid_http", "The request body's chunks are malformed.")
            )
        if self._messages or self._in_request:
            self._head_began_at = None
        elif data and self._head_began_at is None:
            self._head_began_at = time.monotonic()

    def begin_request(self, body: StreamReader) -> None:
        self._in_request, self._head_began_at, self._body = True, None, body

    def log_access(self, request: web.BaseRequest, response: web.StreamResponse, time: float | None) -> None:
        """aiohttp calls this as each answer ends."""
        self._in_request, self._body = False, None

    def pause_writing(self) -> None:
        self._answer_stalled_at = time.monotonic()
        super().pause_writing()

    def resume_writing(self) -> None:
        self._answer_stalled_at = None
        super().resume_writing()

    def handle_error(
        self,
        request: web.BaseRequest,
        status: int = 500,
        exc: BaseException | None = None,
        message: str | None = None,
    ) -> web.StreamResponse:
        if not isinstance(exc, HttpProcessingError):
            return super().handle_error(request, status, exc, message)
        # aiohttp would log the offending line, which may hold a credential.
        if isinstance(exc, LineTooLong):
            text = f"The URL or a header is over {MAX_HEADER_BYTES // 1024} KiB."
            response = RefusalError(431, "header_too_large", text).response()
        else:
            text = f"The request is not valid HTTP/1, or has over {self.max_headers} headers."
            response = RefusalError(400, "invalid_http", text).response()
        response.force_close()
        return response

    def close_if_stalled(self, overdue: float) -> None:
        if self.transport is None:
            return
        if self._answer_stalled_at is not None and self._answer_stalled_at < overdue:
            self.transport.abort()
        elif self._head_began_at is not None and self._head_began_at < overdue:
            if not self._is_new:
                message = f"The request's headers did not arrive within {STALL_SECONDS:g}s."
                head = b"HTTP/1.1 408 Request Timeout\r\nContent-Type: application/json\r\nConnection: close"
                self.transport.write(head + b"\r\n\r\n" + RefusalError(408, "headers_stalled", message).body)
            self.force_close()

    def _turn_away_http2(self, data: bytes) -> None:
        # Few gateways ever need the library, so they do not all hold it in memory.
        from infershift.gateway.http2 import Http2Refuser

        transport = self.transport
        assert transport is not None
        refuser = Http2Refuser(transport)
        transport.set_protocol(refuser)
        self.transport = None
        self.connection_lost(None)
        refuser.data_received(data)


class CallerServer(web.Server):
    def __init__(self, handler: Callable[[web.BaseRequest], Awaitable[web.StreamResponse]]) -> None:
        super().__init__(handler, request_factory=self._request, handler_cancellation=True)

    def _request(
        self,
        message: RawRequestMessage,
        body: StreamReader,
        connection: web.RequestHandler,
        _: object,
        task: asyncio.Task[None],
    ) -> web.BaseRequest:
        assert isinstance(connection, CallerConnection)
        connection.begin_request(body)
        return web.BaseRequest(
            message, body, connection, ExactWriter(connection, self._loop), task, self._loop
        )

    def __call__(self) -> CallerConnection:
        return CallerConnection(
            self,
            loop=self._loop,
            access_log=None,  # type: ignore[arg-type]
            auto_decompress=False,
            max_line_size=MAX_HEADER_BYTES,
            max_field_size=MAX_HEADER_BYTES,
        )

    def close_stalled(self) -> None:
        overdue = time.monotonic() - STALL_SECONDS
        for connection in self.connections:
            assert isinstance(connection, CallerConnection)
            connection.close_if_stalled(overdue)
