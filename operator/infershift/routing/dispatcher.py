"""One queue in front of every target's replicas: first in, first out, until it is overloaded.

Callers change the state, then call `dispatch` to learn which waiting requests may start.
"""

from collections import OrderedDict
from typing import Generic

from infershift.routing.lanes import PatientLane
from infershift.routing.overload import Overload
from infershift.routing.table import Route, RoutingTable
from infershift.routing.ticket import Caller, Replica, Ticket

__all__ = ["Dispatcher", "Replica", "Ticket"]


class Dispatcher(Generic[Caller]):
    def __init__(self) -> None:
        self.table = RoutingTable()
        # The urgent lane, oldest first.
        self.waiting: OrderedDict[Ticket[Caller], None] = OrderedDict()
        self.patient: PatientLane[Caller] = PatientLane()
        self.running: set[Ticket[Caller]] = set()
        self.overload = Overload()
        self._waiting_for_gpu: OrderedDict[Ticket[Caller], None] = OrderedDict()
        self._replicas: dict[str, list[Replica]] = {}
        self._turn = 0
        self._trial_credit = 0.0

    def add_replica(self, replica: Replica) -> None:
        self._replicas.setdefault(replica.target, []).append(replica)

    def remove_replica(self, replica: Replica) -> None:
        self._replicas[replica.target].remove(replica)

    def offer(self, ticket: Ticket[Caller], now: float) -> Ticket[Caller] | None:
        """Queues a new request. If its lane is full, returns whom to refuse: itself, or the oldest."""
        refused = None
        if ticket.patient:
            if len(self.patient.waiting) >= self.table.max_queue_depth:
                return ticket
        else:
            self.overload.note_arrival()
            if len(self.waiting) >= self.table.max_queue_depth and not (refused := self.give_up_oldest(now)):
                return ticket
        self.enqueue(ticket)
        return refused

    def give_up_oldest(self, now: float) -> Ticket[Caller] | None:
        """Takes the oldest request out of the queue, if it is giving way to newer ones."""
        oldest = next(iter(self.waiting), None)
        if oldest is None or not self._gives_way(oldest, now):
            return None
        self.release(oldest, now)
        return oldest

    def enqueue(self, ticket: Ticket[Caller], *, first: bool = False) -> None:
        """`first` keeps the place of a request that was dispatched but never reached its replica."""
        lane = self.patient.waiting if ticket.patient else self.waiting
        lane[ticket] = None
        if first:
            lane.move_to_end(ticket, last=False)
        if ticket.prefers_gpu and not ticket.patient:
            self._waiting_for_gpu[ticket] = None

    def dispatch(self, now: float) -> list[Ticket[Caller]]:
        started = []
        while self._waiting_for_gpu and (replica := self._spare_gpu()):
            started.append(self._start(next(iter(self._waiting_for_gpu)), replica, now))
        while self.patient.waiting and (replica := self._spare_for_patient()):
            started.append(self._start(next(iter(self.patient.waiting)), replica, now))
        while self.waiting:
            ticket = self._next(now)
            if not (replica := self._choose(ticket)):
                return started
            started.append(self._start(ticket, replica, now))
        while self.patient.waiting and self._has_slot_to_spare(now):
            ticket = next(iter(self.patient.waiting))
            if not (replica := self._choose(ticket)):
                break
            started.append(self._start(ticket, replica, now))
        return started

    def release(self, ticket: Ticket[Caller], now: float) -> None:
        """Frees the ticket's slot or its place in the queue, whichever it has."""
        if ticket.replica is not None and ticket in self.running:
            self.running.remove(ticket)
            self.patient.running -= ticket.patient
            request_seconds = ticket.replica.count(-1, now) - ticket.request_seconds_at_start
            if now > ticket.started:
                ticket.crowd = max(1.0, request_seconds / (now - ticket.started))
        else:
            self._dequeue(ticket)

    def _dequeue(self, ticket: Ticket[Caller]) -> None:
        (self.patient.waiting if ticket.patient else self.waiting).pop(ticket, None)
        if ticket.prefers_gpu:
            self._waiting_for_gpu.pop(ticket, None)

    def _next(self, now: float) -> Ticket[Caller]:
        if self.patient.waiting and self.patient.has_turn(self.table.patient_limit, now):
            return next(iter(self.patient.waiting))
        oldest = next(iter(self.waiting))
        return next(reversed(self.waiting)) if self._gives_way(oldest, now) else oldest

    def _gives_way(self, oldest: Ticket[Caller], now: float) -> bool:
        return self.overload.gives_way(now - oldest.arrived, self.table.limits)

    def _start(self, ticket: Ticket[Caller], replica: Replica, now: float) -> Ticket[Caller]:
        self._dequeue(ticket)
        self._turn += 1
        replica.last_turn = self._turn
        ticket.replica, ticket.started = replica, now
        ticket.request_seconds_at_start = replica.count(+1, now)
        ticket.crowd_found = replica.in_flight
        self.running.add(ticket)
        if ticket.patient:
            self.patient.note_start()
        else:
            self.overload.note_start(others_wait=bool(self.waiting))
            self.patient.note_urgent_start(len(self.running) - self.patient.running, now)
        return ticket

    def _choose(self, ticket: Ticket[Caller]) -> Replica | None:
        routes = self.table.routes
        trial = None if ticket.prefers_gpu else next((route for route in routes if 0 < route.share < 1), None)
        if trial and self._trial_credit >= 1 and (replica := self._least_busy(trial)):
            self._trial_credit += trial.share - 1
            return replica

        for route in self._serving():
            if replica := self._least_busy(route):
                if trial and self._trial_credit < 1:
                    self._trial_credit += trial.share
                return replica
        return None

    def _serving(self) -> list[Route]:
        routes = self.table.routes
        return [route for route in routes if route.share >= 1 and self._has_replica(route)] or list(routes)

    def _spare_gpu(self) -> Replica | None:
        free = (self._least_busy(route) for route in self.table.routes if route.spare and route.is_gpu)
        return next(filter(None, free), None)

    def _spare_for_patient(self) -> Replica | None:
        """A replica of a tier that stands by. If that tier is all there is, it is not spare."""
        for route in self.table.routes:
            if route.spare and route not in self._serving():
                asked_for = route.is_gpu and self.table.gpu_may_be_asked_for
                if replica := self._least_busy(route, keep=(route.concurrency + 3) // 4 if asked_for else 0):
                    return replica
        return None

    def _has_slot_to_spare(self, now: float) -> bool:
        free = sum(
            max(0, route.concurrency - replica.in_flight - replica.inherited)
            for route in self._serving()
            for replica in self._replicas.get(route.target, ())
            if replica.available
        )
        urgent = len(self.running) - self.patient.running
        return self.patient.may_take(free, urgent, self.table.patient_limit, now)

    def _has_replica(self, route: Route) -> bool:
        return any(replica.available for replica in self._replicas.get(route.target, ()))

    def _least_busy(self, route: Route, keep: int = 0) -> Replica | None:
        """`keep` is how many of each replica's slots must stay free."""
        best, least = None, (route.concurrency - keep, -1)
        for replica in self._replicas.get(route.target, ()):
            load = (replica.in_flight + replica.inherited, replica.last_turn)
            if replica.available and load < least:
                best, least = replica, load
        return best
