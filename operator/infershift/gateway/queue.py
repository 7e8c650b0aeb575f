"""Lets request handlers wait on the dispatcher."""

import asyncio
import time

from infershift.gateway.refusals import RefusalError
from infershift.routing.dispatcher import Dispatcher, Ticket

Waiter = asyncio.Future[bool] | None


class Queue:
    def __init__(self) -> None:
        self.dispatcher: Dispatcher[Waiter] = Dispatcher()
        self.paused = False
        self._closed = False

    async def acquire(self, ticket: Ticket[Waiter], *, retry: bool) -> bool:
        """Waits for a replica. False if the queue went to another gateway first. Always `release` after."""
        table = self.dispatcher.table
        if self._closed:
            raise RefusalError(503, "workload_deleted", "The workload has been deleted.")
        if self.dispatcher.full and not retry:
            message = f"{table.max_queue_depth} requests are waiting already (admission.maxQueueDepth)."
            raise RefusalError(503, "queue_full", message)
        ticket.caller = ticket.replica = None
        remaining = ticket.arrived + table.queue_timeout - time.monotonic()
        if remaining > 0:
            self.dispatcher.enqueue(ticket, first=retry)
            self.advance()
            if ticket.replica:
                return True
        ticket.caller = asyncio.get_running_loop().create_future()
        try:
            async with asyncio.timeout(remaining):
                return await ticket.caller
        except TimeoutError:
            message = f"No replica was free within {table.queue_timeout:g}s (admission.queueTimeout)."
            raise RefusalError(503, "queue_timeout", message) from None

    def release(self, ticket: Ticket[Waiter]) -> None:
        self.dispatcher.release(ticket, time.monotonic())
        self.advance()

    def advance(self) -> None:
        if not self.paused:
            for ticket in self.dispatcher.dispatch(time.monotonic()):
                _wake(ticket, True)

    def close(self) -> None:
        """No replica will come, so those who wait are told now."""
        self._closed = True
        self.hand_over()

    def hand_over(self) -> None:
        for ticket in list(self.dispatcher.waiting):
            self.dispatcher.release(ticket, time.monotonic())
            _wake(ticket, False)


def _wake(ticket: Ticket[Waiter], dispatched: bool) -> None:
    if ticket.caller and not ticket.caller.done():
        ticket.caller.set_result(dispatched)
