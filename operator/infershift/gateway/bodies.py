"""Reads request bodies into memory, so that a request can wait and be sent elsewhere."""

import asyncio

from aiohttp import HttpVersion11, web

from infershift.gateway.queue import Waiter
from infershift.gateway.refusals import RefusalError
from infershift.routing.dispatcher import Ticket

_MIB = 2**20
# Shares of the total: what patient requests may fill, and from where hopeless requests make room.
_PATIENT_SHARE = 0.5
_CROWDED_SHARE = 0.75


class Bodies:
    def __init__(
        self, max_body: int = 64 * _MIB, max_total: int = 256 * _MIB, stall_seconds: float = 30
    ) -> None:
        self.held = self._held_for_patient = 0
        self.max_body = max_body
        self._max_total = max_total
        self._stall_seconds = stall_seconds

    @property
    def crowded(self) -> bool:
        return self.held > _CROWDED_SHARE * self._max_total

    async def read(self, request: web.BaseRequest, ticket: Ticket[Waiter]) -> bytes:
        """Charges the headers and the body to the ticket. Always `release` it after."""
        headers, content = request.headers, request.content
        # A header is in memory twice: as it came, and decoded.
        head = 2 * (len(request.raw_path) + sum(map(len, headers.values())) + sum(map(len, headers)))
        if content.is_eof():
            body = content.read_nowait()
            self.charge(ticket, head + len(body), len(body))
            return body

        declared = request.content_length or 0
        self._check(ticket, head + declared, declared)
        self.charge(ticket, head, 0)
        if request.version >= HttpVersion11 and headers.get("Expect", "").lower() == "100-continue":
            await request.writer.write(b"HTTP/1.1 100 Continue\r\n\r\n")
        # Not a list of chunks: a caller who sends a byte at a time would cost forty times as much.
        parts = bytearray()
        while not content.at_eof():
            chunk = content.read_nowait() or await self._next_chunk(request)
            self.charge(ticket, len(chunk), len(parts) + len(chunk))
            parts += chunk
        return bytes(parts)

    def charge(self, ticket: Ticket[Waiter], added: int, body_size: int) -> None:
        self._check(ticket, added, body_size)
        ticket.size += added
        self.held += added
        self._held_for_patient += added * ticket.patient

    def release(self, ticket: Ticket[Waiter]) -> None:
        self.held -= ticket.size
        self._held_for_patient -= ticket.size * ticket.patient
        ticket.size = 0

    async def _next_chunk(self, request: web.BaseRequest) -> bytes:
        try:
            async with asyncio.timeout(self._stall_seconds):
                return await request.content.readany()
        except TimeoutError:
            message = f"No part of the request body arrived for {self._stall_seconds:g}s."
            raise RefusalError(408, "body_stalled", message) from None

    def _check(self, ticket: Ticket[Waiter], added: int, body_size: int) -> None:
        if body_size > self.max_body:
            raise RefusalError(
                413, "body_too_large", f"The request body is over {self.max_body / _MIB:g} MiB."
            )
        lane_is_full = ticket.patient and self._held_for_patient + added > self._max_total * _PATIENT_SHARE
        if lane_is_full or self.held + added > self._max_total:
            most = self._max_total * (_PATIENT_SHARE if lane_is_full else 1)
            message = f"The gateway already holds its limit of {most / _MIB:g} MiB of requests."
            raise RefusalError(503, "queue_full", message)
