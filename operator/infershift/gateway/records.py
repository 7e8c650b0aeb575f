"""One JSON line for each request. It holds no path, no body, and no header but the route and two ids."""

import asyncio
import logging
import re
import sys
from contextlib import suppress
from datetime import UTC, datetime

import orjson

from infershift.gateway.exchange import Exchange
from infershift.gateway.phases import PhaseMetrics
from infershift.gateway.tokens import reported_tokens
from infershift.routing.ledger import Ending

logger = logging.getLogger(__name__)

# As nginx logs a caller who left before the answer.
_CALLER_LEFT = 499
_TRACE_PARENT = re.compile(r"[0-9a-f]{2}-([0-9a-f]{32})-")
_FLUSH_SECONDS = 0.1
# A reader that has stopped costs records, and never requests or memory.
_MAX_UNWRITTEN_BYTES = 2**23
_LINE = orjson.OPT_APPEND_NEWLINE


class Records:
    """Writes past `logging`, which would take a third of the gateway's time."""

    def __init__(self) -> None:
        self.metrics = PhaseMetrics()
        self._unwritten = bytearray()
        self._lost = 0

    def add(self, exchange: Exchange, now: float) -> None:
        ticket, timings, replica = exchange.ticket, exchange.timings, exchange.ticket.replica
        acknowledged = exchange.acknowledged or now
        acknowledgement, total = acknowledged - ticket.arrived, now - ticket.arrived
        wait = max(0.0, (ticket.started if replica else now) - acknowledged)
        retrieval, tools = (timings.get("retrieval"), timings.get("tools")) if timings else (None, None)
        generation = max(0.0, now - ticket.started - ticket.upstream) if replica else None
        counted_in, counted_out = reported_tokens(exchange.usage)
        tokens_in = exchange.input_estimate if counted_in is None else counted_in
        tokens_out = exchange.counter.count if counted_out is None and exchange.counter else counted_out

        if exchange.error:
            self.metrics.refusals[exchange.error] += 1
        elif exchange.ending is Ending.ANSWERED:
            seconds = (acknowledgement, wait, retrieval, tools, generation, total)
            self.metrics.observe(exchange.route, seconds, tokens_in or 0, tokens_out or 0)
        if not logger.isEnabledFor(logging.INFO):
            return
        if len(self._unwritten) > _MAX_UNWRITTEN_BYTES:
            self._lost += 1
            return
        trace = _TRACE_PARENT.match(exchange.headers.get("traceparent", ""))
        record = {
            "level": "INFO",
            "logger": __name__,
            "message": "request",
            "time": datetime.now(UTC),
            "id": exchange.id,
            "trace": trace and trace[1],
            "route": exchange.route or None,
            "lane": "patient" if ticket.patient else "urgent",
            "tier": replica and replica.target,
            "pod": replica and replica.name,
            "status": _CALLER_LEFT
            if exchange.ending is Ending.CALLER_LEFT and not exchange.error
            else exchange.status,
            "error": exchange.error,
            "tokens_in": tokens_in,
            "tokens_out": tokens_out,
            "tokens_estimated": counted_in is None,
            "acknowledgement_ms": _milliseconds(acknowledgement),
            "queue_wait_ms": _milliseconds(wait),
            "retrieval_ms": retrieval and _milliseconds(retrieval),
            "tools_ms": tools and _milliseconds(tools),
            "generation_ms": generation and _milliseconds(generation),
            "total_ms": _milliseconds(total),
        }
        self._unwritten += orjson.dumps(record, option=_LINE)

    async def keep_writing(self) -> None:
        """Until cancelled. A thread does the writing, so that a slow disk holds up no request."""
        try:
            while True:
                await asyncio.sleep(_FLUSH_SECONDS)
                if self._unwritten:
                    await asyncio.to_thread(_write, self._take())
        finally:
            _write(self._take())

    def _take(self) -> bytearray:
        lines, self._unwritten = self._unwritten, bytearray()
        if self._lost:
            warning = {"level": "WARNING", "logger": __name__, "message": "the log is read too slowly"}
            lines += orjson.dumps(
                warning | {"time": datetime.now(UTC), "records_lost": self._lost}, option=_LINE
            )
            self._lost = 0
        return lines


def _write(lines: bytearray) -> None:
    """To standard output, since `logging` holds standard error and would have to wait its turn."""
    with suppress(OSError):
        sys.stdout.buffer.write(lines)
        sys.stdout.buffer.flush()


def _milliseconds(seconds: float) -> float:
    return int(seconds * 1e5) / 100
