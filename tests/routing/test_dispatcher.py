from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from infershift.routing.dispatcher import Dispatcher, Replica, Ticket
from infershift.routing.table import Limits, Route, RoutingTable


def dispatcher_with(routes, *replicas):
    dispatcher = Dispatcher()
    dispatcher.table = RoutingTable(routes=tuple(Route(*route) for route in routes))
    for name in replicas:
        dispatcher.add_replica(Replica(name, name[:3]))
    return dispatcher


def offer(dispatcher, count, now=0):
    for _ in range(count):
        dispatcher.enqueue(Ticket(None, now))
    return dispatcher.dispatch(now)


def names(tickets):
    return [ticket.replica.name for ticket in tickets]


def test_the_least_busy_replica_of_the_preferred_target_goes_first():
    dispatcher = dispatcher_with([("gpu", 2, 1), ("cpu", 1, 1)], "cpu1", "gpu1", "gpu2")
    assert names(offer(dispatcher, 6)) == ["gpu1", "gpu2", "gpu1", "gpu2", "cpu1"]
    assert len(dispatcher.waiting) == 1


def test_a_standby_serves_only_when_nothing_else_has_a_replica():
    routes = [("gpu", 1, 1), ("cpu", 1, 0)]
    assert names(offer(dispatcher_with(routes, "cpu1", "gpu1"), 2)) == ["gpu1"]
    assert names(offer(dispatcher_with(routes, "cpu1"), 2)) == ["cpu1"]


def test_a_trial_gets_its_share():
    dispatcher = dispatcher_with([("gpu", 1000, 1), ("cpu", 1000, 0.25)], "cpu1", "gpu1")
    assert Counter(names(offer(dispatcher, 401))) == {"gpu1": 301, "cpu1": 100}


def test_the_crowd_is_a_mean_over_the_requests_time():
    dispatcher = dispatcher_with([("cpu", 2, 1)], "cpu1")
    (first,) = offer(dispatcher, 1, now=0)
    offer(dispatcher, 1, now=3)
    dispatcher.release(first, 4)
    assert first.crowd == pytest.approx(1.25)


def test_a_table_from_a_newer_operator_is_read():
    table = RoutingTable(3, (Route("cpu", 4, 0.5),), Limits(first_token=1))
    written = table.to_json() | {"lanes": 2}
    written["routes"][0]["zone"] = "a"
    assert RoutingTable.from_json(written) == table


@given(st.lists(st.tuples(st.sampled_from(["arrive", "arrive", "release", "toggle"]), st.integers(0, 99))))
def test_order_and_concurrency_hold_and_no_slot_is_wasted(steps):
    dispatcher = dispatcher_with([("gpu", 3, 1), ("cpu", 1, 1)])
    replicas = [Replica(name, name[:3]) for name in ("cpu1", "gpu1", "gpu2")]
    for replica in replicas:
        dispatcher.add_replica(replica)
    tickets, started = [], []
    for now, (step, pick) in enumerate(steps):
        if step == "arrive":
            tickets.append(Ticket(None, now))
            dispatcher.enqueue(tickets[-1])
        elif step == "toggle":
            replicas[pick % 3].available ^= True
        elif tickets:
            dispatcher.release(tickets[pick % len(tickets)], now)
        started += [ticket.arrived for ticket in dispatcher.dispatch(now)]
        free = [(3 if replica.target == "gpu" else 1) - replica.in_flight for replica in replicas]
        assert min(free) >= 0
        assert not dispatcher.waiting or not any(
            slots and r.available for slots, r in zip(free, replicas, strict=True)
        )
        assert sum(replica.in_flight for replica in replicas) == len(dispatcher.running)
    assert started == sorted(started)
