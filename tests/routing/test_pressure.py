"""Overload and lanes, on the real dispatcher and ledger in simulated time."""

import heapq
import itertools
import random

import pytest

from infershift.routing.dispatcher import Dispatcher, Replica, Ticket
from infershift.routing.ledger import Ending, Ledger
from infershift.routing.table import Limits, Route, RoutingTable

SLOTS = 8


class Fleet:
    """SLOTS slots, and requests that take about a second. A ticket's `caller` is its time on a replica."""

    def __init__(self, limit=5.0, spread=0.3, gives_up_after=None, **table):
        self.dispatcher = Dispatcher()
        self.dispatcher.table = RoutingTable(1, (Route("cpu", SLOTS, 1),), Limits(latency=limit), **table)
        self.dispatcher.add_replica(Replica("one", "cpu"))
        self.ledger = Ledger(self.dispatcher, "gateway", 0)
        self.answered, self.on_answer = [], lambda: None
        self.now = 0.0
        self._random, self._spread, self._gives_up_after = random.Random(1), spread, gives_up_after
        self._events, self._order, self._open = [], itertools.count(), set()

    def at(self, time, action, *args):
        heapq.heappush(self._events, (time, next(self._order), action, args))

    def arrivals(self, rate, seconds):
        time = 0.0
        while (time := time + self._random.expovariate(rate)) < seconds:
            self.at(time, self.arrive)

    def arrive(self, patient=False):
        size = self._random.lognormvariate(-(self._spread**2) / 2, self._spread)
        self._open.add(ticket := Ticket(size, self.now, patient=patient))
        self.at(self.now + self.dispatcher.table.longest_wait(patient=patient), self._time_out, ticket)
        if self._gives_up_after:
            self.at(self.now + self._gives_up_after, self._end, ticket, Ending.CALLER_LEFT)
        if refused := self.dispatcher.offer(ticket, self.now):
            self._end(refused, Ending.DROPPED)

    def run(self, seconds):
        while self._events and self._events[0][0] <= seconds:
            self.now, _, action, args = heapq.heappop(self._events)
            action(*args)
            for ticket in self.dispatcher.dispatch(self.now):
                self.at(self.now + ticket.caller, self._end, ticket, Ending.ANSWERED)
        return self.ledger.counts["cpu"]

    def _time_out(self, ticket):
        if ticket.replica is None:
            self._end(ticket, Ending.DROPPED)

    def _end(self, ticket, ending):
        if ticket in self._open:
            self._open.remove(ticket)
            self.dispatcher.release(ticket, self.now)
            self.ledger.settle(ticket, ending, self.now)
            if ending is Ending.ANSWERED:
                self.answered.append(ticket)
                self.on_answer()


@pytest.mark.parametrize(
    "setting",
    [
        {},
        {"max_queue_depth": 50},
        {"queue_timeout": 4.9},
        {"queue_timeout": 1},
        {"limit": 2},
        {"limit": 30, "spread": 1.0},
        {"gives_up_after": 5},
    ],
    ids=str,
)
@pytest.mark.parametrize("times", [2, 3, 10])
def test_overload_leaves_nine_tenths_of_capacity_served_in_time(setting, times):
    fleet = Fleet(**setting)
    fleet.arrivals(times * SLOTS, 300)
    assert fleet.run(300).met >= 0.9 * SLOTS * 300
    assert len(fleet.dispatcher.waiting) <= fleet.dispatcher.table.max_queue_depth


@pytest.mark.parametrize("times", [1.15, 1.2, 1.3, 1.5])
def test_a_mild_overload_that_lasts_is_served_in_time_too(times):
    fleet = Fleet()
    fleet.arrivals(times * SLOTS, 600)
    early = fleet.run(300).met
    assert fleet.run(600).met - early >= 0.85 * SLOTS * 300


def test_a_fixed_number_of_callers_is_served_in_order_and_none_starves():
    fleet = Fleet()
    fleet.on_answer = fleet.arrive
    for _ in range(100):
        fleet.at(0, fleet.arrive)
    fleet.run(900)
    assert max(ticket.started - ticket.arrived for ticket in fleet.answered) < 2 * 100 / SLOTS


def test_a_backlog_from_a_cold_start_loses_nobody():
    fleet = Fleet()
    (replica,) = fleet.dispatcher._replicas["cpu"]
    replica.available = False
    fleet.at(400, setattr, replica, "available", True)
    fleet.arrivals(0.9 * SLOTS, 1200)
    fleet.run(2000)
    assert fleet.ledger.counts["none"].dropped == 0 and len(fleet.answered) > 8000


def mean_urgent_wait(fleet):
    waits = [ticket.started - ticket.arrived for ticket in fleet.answered if not ticket.patient]
    return sum(waits) / len(waits)


def test_a_patient_backlog_uses_spare_slots_and_leaves_urgent_requests_theirs():
    fleet = Fleet(patient_limit=3600)
    fleet.arrivals(1, 600)
    for _ in range(1000):
        fleet.at(5, fleet.arrive, True)
    assert fleet.run(600).late == 0
    assert fleet.ledger.patient_counts.met == 1000
    assert mean_urgent_wait(fleet) < 0.02


def test_patient_requests_are_not_starved_by_overload_and_cost_it_a_tenth():
    fleet = Fleet(patient_limit=100)
    fleet.arrivals(3 * SLOTS, 120)
    for _ in range(30):
        fleet.at(10, fleet.arrive, True)
    assert fleet.run(120).met >= 0.9 * SLOTS * 120
    starts = [ticket.started for ticket in fleet.answered if ticket.patient]
    assert fleet.ledger.patient_counts.met == 30 and min(starts) >= 60


def two_tiers(**table):
    dispatcher = Dispatcher()
    dispatcher.table = RoutingTable(routes=(Route("cpu", 1, 1), Route("gpu", 4, 0, spare=True)), **table)
    for target in ("cpu", "gpu"):
        dispatcher.add_replica(Replica(target, target))
    return dispatcher


def targets(dispatcher, count, **kind):
    for _ in range(count):
        dispatcher.offer(Ticket(None, 0, **kind), 0)
    return [ticket.replica.target for ticket in dispatcher.dispatch(0)]


def test_a_tier_that_is_kept_anyway_takes_patient_and_hot_requests_past_a_waiting_queue():
    dispatcher = two_tiers(honors_gpu_header=True)
    assert targets(dispatcher, 3) == ["cpu"]
    assert targets(dispatcher, 9, patient=True) == ["gpu"] * 3
    assert targets(dispatcher, 2, prefers_gpu=True) == ["gpu"]
    assert (len(dispatcher.waiting), len(dispatcher.patient.waiting)) == (3, 6)


def test_patient_requests_take_no_place_in_the_urgent_queue():
    dispatcher = two_tiers(max_queue_depth=1)
    tickets = [Ticket(None, 0, patient=patient) for patient in (True, True, False, False)]
    assert [dispatcher.offer(ticket, 0) for ticket in tickets] == [None, tickets[1], None, tickets[3]]
