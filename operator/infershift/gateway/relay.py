"""Carries one request to a replica or another gateway, and its answer back, unchanged and unbuffered."""

import asyncio
import logging
import time
from collections.abc import Callable

import aiohttp
from aiohttp import hdrs, web
from aiohttp.http import HttpProcessingError, RawResponseMessage
from multidict import CIMultiDict

from infershift.gateway.exchange import CAP_HEADER, ID_HEADER, TARGET_HEADER, Exchange, end_to_end
from infershift.gateway.phases import SERVER_TIMING, upstream_timings
from infershift.gateway.queue import Waiter
from infershift.gateway.refusals import RefusalError
from infershift.gateway.tokens import STREAM_TYPES, USAGE_MARK, TokenCounter
from infershift.gateway.upstream import Connections
from infershift.routing.dispatcher import Ticket
from infershift.routing.ledger import Ending

logger = logging.getLogger(__name__)

# llama-server closes its connection after a stream without saying so, and the next request on it would be
# lost. So only these are trusted to keep one open: uvicorn (vLLM, SGLang) and aiohttp.
_KEEP_OPEN_AFTER_STREAM = ("uvicorn", "Python/")


class _Begun(web.StreamResponse):
    """An answer whose first bytes are here already, so that its headers can share their packet."""

    _send_headers_immediately = False


class Relay:
    def __init__(
        self,
        connections: Connections,
        closing: Callable[[], bool],
        on_answer: Callable[[Ticket[Waiter]], None],
    ) -> None:
        self._connections = connections
        self._closing = closing
        self._on_answer = on_answer

    async def carry(self, exchange: Exchange, origin: str, seconds: float) -> web.StreamResponse:
        """Raises NotReachedError if nothing was sent. Otherwise `exchange` says how far it got."""
        connection = self._connections.reuse(origin)
        if connection is None:
            connection = await self._connections.open(origin)
        request, reusable = exchange.request, False
        try:
            async with asyncio.timeout(seconds):
                head, content = await connection.send(
                    request.method, request.raw_path, exchange.headers, exchange.body
                )
                response = await self._answer(exchange, head, content)
            # After an unhandled error, uvicorn closes the connection without saying so.
            reusable = (
                content.at_eof()
                and head.code < 500
                and (
                    exchange.counter is None
                    or exchange.ticket.replica is None
                    or head.headers.get(hdrs.SERVER, "").startswith(_KEEP_OPEN_AFTER_STREAM)
                )
            )
            return response
        except TimeoutError:
            message = f"No complete answer came within {seconds:g}s (admission.requestTimeout)."
            return _fail(exchange, Ending.DROPPED, RefusalError(504, "request_timeout", message))
        except (aiohttp.ClientError, HttpProcessingError) as error:
            logger.warning("an answer broke off", extra={"from": origin, "error": type(error).__name__})
            message = "The server broke off. It may have run the request, so that was not sent again."
            return _fail(exchange, Ending.FAILED, RefusalError(502, "server_disconnected", message))
        finally:
            self._connections.give_back(origin, connection, reusable=reusable)

    async def _answer(
        self, exchange: Exchange, head: RawResponseMessage, content: aiohttp.StreamReader
    ) -> web.StreamResponse:
        exchange.status, headers = head.code, _answer_headers(exchange, head)
        content_type = headers.get(hdrs.CONTENT_TYPE, "").partition(";")[0].rstrip().lower()
        if content_type in STREAM_TYPES:
            exchange.counter = TokenCounter(content_type)
        elif content.is_eof():
            exchange.ending, exchange.usage = _ending_for(head.code), content.read_nowait()
            return web.Response(status=head.code, reason=head.reason, headers=headers, body=exchange.usage)

        # It can no longer be sent elsewhere, and a stream may last long.
        exchange.body = b""
        self._on_answer(exchange.ticket)
        kind = _Begun if content.total_bytes else web.StreamResponse
        response = exchange.response = kind(status=head.code, reason=head.reason, headers=headers)
        if self._closing() or exchange.request.version < aiohttp.HttpVersion11:
            response.force_close()
        await _stream(exchange, content, response)
        return response


def _answer_headers(exchange: Exchange, head: RawResponseMessage) -> CIMultiDict[str]:
    headers, ticket = end_to_end(head.headers), exchange.ticket
    if ticket.replica:
        headers[TARGET_HEADER], headers[ID_HEADER] = ticket.replica.target, exchange.id
        if SERVER_TIMING in headers:
            exchange.timings = upstream_timings(headers.getall(SERVER_TIMING))
            ticket.upstream = sum(exchange.timings.values())
    if exchange.output_cap:
        headers[CAP_HEADER] = str(exchange.output_cap)
    return headers


async def _stream(exchange: Exchange, content: aiohttp.StreamReader, response: web.StreamResponse) -> None:
    """aiohttp raises the same error for either side. Only the server's is a failure, and is let through."""
    ticket, counter, ending = exchange.ticket, exchange.counter, _ending_for(response.status)
    try:
        await response.prepare(exchange.request)
    except ConnectionError:
        return
    while chunk := await content.readany():
        if ticket.first_byte is None:
            ticket.first_byte = time.monotonic()
        if USAGE_MARK in chunk:
            exchange.usage = chunk
        if counter:
            counter.feed(chunk)
            if counter.done:
                exchange.ending = ending
        try:
            await response.write(chunk)
        except ConnectionError:
            return
    exchange.ending = ending


def _fail(exchange: Exchange, ending: Ending, refusal: RefusalError) -> web.StreamResponse:
    exchange.ending, exchange.broke_off = ending, True
    if exchange.response is None:
        return exchange.refuse(refusal)
    exchange.error = refusal.code
    # Only a broken connection can still tell the caller that the answer is incomplete.
    if exchange.request.transport:
        exchange.request.transport.close()
    return exchange.response


def _ending_for(status: int) -> Ending:
    if status >= 500:
        return Ending.FAILED
    if status == 429:
        return Ending.DROPPED
    return Ending.ANSWERED if status < 300 else Ending.DECLINED
