"""Reads request bodies into memory, so that a request can wait and be sent elsewhere."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiohttp import HttpVersion11, web

from infershift.gateway.refusals import RefusalError

_MIB = 2**20


class Bodies:
    def __init__(
        self, max_body: int = 64 * _MIB, max_total: int = 256 * _MIB, stall_seconds: float = 30
    ) -> None:
        self.held = 0
        self._max_body = max_body
        self._max_total = max_total
        self._stall_seconds = stall_seconds

    @asynccontextmanager
    async def read(self, request: web.BaseRequest) -> AsyncIterator[bytearray]:
        body = bytearray()
        try:
            self._check(request.content_length or 0, request.content_length or 0)
            if (
                request.version >= HttpVersion11
                and request.headers.get("Expect", "").lower() == "100-continue"
            ):
                await request.writer.write(b"HTTP/1.1 100 Continue\r\n\r\n")
            while not request.content.at_eof():
                chunk = request.content.read_nowait() or await self._next_chunk(request)
                self._check(len(body) + len(chunk), len(chunk))
                body += chunk
                self.held += len(chunk)
            yield body
        finally:
            self.held -= len(body)

    async def _next_chunk(self, request: web.BaseRequest) -> bytes:
        try:
            async with asyncio.timeout(self._stall_seconds):
                return await request.content.readany()
        except TimeoutError:
            message = f"No part of the request body arrived for {self._stall_seconds:g}s."
            raise RefusalError(408, "body_stalled", message) from None

    def _check(self, size: int, added: int) -> None:
        if size > self._max_body:
            raise RefusalError(
                413, "body_too_large", f"The request body is over {self._max_body / _MIB:g} MiB."
            )
        if self.held + added > self._max_total:
            message = f"The gateway already holds its limit of {self._max_total / _MIB:g} MiB of requests."
            raise RefusalError(503, "queue_full", message)
