"""Lets request handlers wait on the dispatcher."""

import asyncio
import time
from enum import Enum, auto

from infershift.gateway.refusals import RefusalError
from infershift.routing.dispatcher import Dispatcher, Ticket


class Call(Enum):
    """Why a waiting request is woken."""

    DISPATCHED = auto()
    HANDED_OVER = auto()
    DISPLACED = auto()


Waiter = asyncio.Future[Call] | None


class Queue:
    def __init__(self) -> None:
        self.dispatcher: Dispatcher[Waiter] = Dispatcher()
        self.paused = False
        self._closed = False

    async def acquire(self, ticket: Ticket[Waiter], *, retry: bool) -> bool:
        """Waits for a replica. False if the queue went to another gateway first. Always `release` after."""
        table, now = self.dispatcher.table, time.monotonic()
        if self._closed:
            raise RefusalError(503, "workload_deleted", "The workload has been deleted.")
        ticket.caller = ticket.replica = None
        timeout = table.longest_wait(patient=ticket.patient)
        remaining = ticket.arrived + timeout - now
        if retry:
            if remaining > 0:
                self.dispatcher.enqueue(ticket, first=True)
        elif refused := self.dispatcher.offer(ticket, now):
            if refused is ticket:
                message = f"{table.max_queue_depth} requests are waiting already (admission.maxQueueDepth)."
                raise RefusalError(503, "queue_full", message)
            _wake(refused, Call.DISPLACED)
        self.advance()
        if ticket.replica:
            return True
        ticket.caller = asyncio.get_running_loop().create_future()
        try:
            async with asyncio.timeout(remaining):
                call = await ticket.caller
        except TimeoutError:
            field = "queueTimeout" if timeout == table.queue_timeout else "patientLimit, twice"
            message = f"No replica was free within {timeout:g}s (admission.{field})."
            raise RefusalError(503, "queue_timeout", message) from None
        if call is Call.DISPLACED:
            message = "The queue is full, and this request could no longer be answered within the limits."
            raise RefusalError(503, "queue_full", message)
        return call is Call.DISPATCHED

    def release(self, ticket: Ticket[Waiter]) -> None:
        self.dispatcher.release(ticket, time.monotonic())
        self.advance()

    def advance(self) -> None:
        dispatcher = self.dispatcher
        if not self.paused and (dispatcher.waiting or dispatcher.patient.waiting):
            for ticket in dispatcher.dispatch(time.monotonic()):
                _wake(ticket, Call.DISPATCHED)

    def make_room(self, size: int) -> None:
        """Refuses requests that are past saving, until they have given up this many bytes."""
        while size > 0 and (oldest := self.dispatcher.give_up_oldest(time.monotonic())):
            size -= oldest.size
            _wake(oldest, Call.DISPLACED)

    def close(self) -> None:
        """No replica will come, so those who wait are told now."""
        self._closed = True
        self.hand_over()

    def hand_over(self) -> None:
        for ticket in [*self.dispatcher.waiting, *self.dispatcher.patient.waiting]:
            self.dispatcher.release(ticket, time.monotonic())
            _wake(ticket, Call.HANDED_OVER)


def _wake(ticket: Ticket[Waiter], call: Call) -> None:
    if ticket.caller and not ticket.caller.done():
        ticket.caller.set_result(call)
