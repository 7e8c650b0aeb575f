"""One first-in, first-out queue in front of every target's replicas.

Callers change the state, then call `dispatch` to learn which waiting requests may start.
"""

from collections import OrderedDict
from dataclasses import dataclass
from typing import Generic, TypeVar

from infershift.routing.table import Route, RoutingTable

Caller = TypeVar("Caller")


@dataclass(slots=True, eq=False)
class Replica:
    name: str
    target: str
    available: bool = True
    in_flight: int = 0
    # Requests that the queue's previous owner still has on this replica.
    inherited: int = 0
    last_turn: int = 0
    _request_seconds: float = 0.0
    _changed_at: float = 0.0

    def count(self, change: int, now: float) -> float:
        """Adds or removes a request, and returns the integral of requests in flight over time."""
        self._request_seconds += self.in_flight * (now - self._changed_at)
        self._changed_at = now
        self.in_flight += change
        return self._request_seconds


@dataclass(slots=True, eq=False)
class Ticket(Generic[Caller]):
    caller: Caller
    arrived: float
    replica: Replica | None = None
    started: float = 0.0
    first_byte: float | None = None
    request_seconds_at_start: float = 0.0
    crowd: float = 1.0
    crowd_found: int = 1


class Dispatcher(Generic[Caller]):
    def __init__(self) -> None:
        self.table = RoutingTable()
        self.waiting: OrderedDict[Ticket[Caller], None] = OrderedDict()
        self.running: set[Ticket[Caller]] = set()
        self._replicas: dict[str, list[Replica]] = {}
        self._turn = 0
        self._trial_credit = 0.0

    def add_replica(self, replica: Replica) -> None:
        self._replicas.setdefault(replica.target, []).append(replica)

    def remove_replica(self, replica: Replica) -> None:
        self._replicas[replica.target].remove(replica)

    @property
    def full(self) -> bool:
        return len(self.waiting) >= self.table.max_queue_depth

    def enqueue(self, ticket: Ticket[Caller], *, first: bool = False) -> None:
        """`first` keeps the place of a request that was dispatched but never reached its replica."""
        self.waiting[ticket] = None
        if first:
            self.waiting.move_to_end(ticket, last=False)

    def dispatch(self, now: float) -> list[Ticket[Caller]]:
        started = []
        while self.waiting and (replica := self._choose()):
            ticket, _ = self.waiting.popitem(last=False)
            self._turn += 1
            replica.last_turn = self._turn
            ticket.replica, ticket.started = replica, now
            ticket.request_seconds_at_start = replica.count(+1, now)
            ticket.crowd_found = replica.in_flight
            self.running.add(ticket)
            started.append(ticket)
        return started

    def release(self, ticket: Ticket[Caller], now: float) -> None:
        """Frees the ticket's slot or its place in the queue, whichever it has."""
        self.waiting.pop(ticket, None)
        if ticket.replica is not None and ticket in self.running:
            self.running.remove(ticket)
            request_seconds = ticket.replica.count(-1, now) - ticket.request_seconds_at_start
            if now > ticket.started:
                ticket.crowd = max(1.0, request_seconds / (now - ticket.started))

    def _choose(self) -> Replica | None:
        routes = self.table.routes
        trial = next((route for route in routes if 0 < route.share < 1), None)
        if trial and self._trial_credit >= 1 and (replica := self._least_busy(trial)):
            self._trial_credit += trial.share - 1
            return replica

        serving = [route for route in routes if route.share >= 1 and self._has_replica(route)]
        for route in serving or routes:
            if replica := self._least_busy(route):
                if trial and self._trial_credit < 1:
                    self._trial_credit += trial.share
                return replica
        return None

    def _has_replica(self, route: Route) -> bool:
        return any(replica.available for replica in self._replicas.get(route.target, ()))

    def _least_busy(self, route: Route) -> Replica | None:
        best, least = None, (route.concurrency, -1)
        for replica in self._replicas.get(route.target, ()):
            load = (replica.in_flight + replica.inherited, replica.last_turn)
            if replica.available and load < least:
                best, least = replica, load
        return best
