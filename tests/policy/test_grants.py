from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from infershift.policy.grants import Claim, entitlements, grant


def claim(gpus, wanted, needs_gpu=False, priority=0, per_replica=1):
    return Claim(gpus, wanted, per_replica, needs_gpu, priority)


@pytest.mark.parametrize(
    ("cap", "claims", "shares"),
    [
        (1, [claim(1, 1, priority=9), claim(0, 1, needs_gpu=True)], [0, 1]),
        (1, [claim(1, 1), claim(0, 1, priority=1)], [0, 1]),
        (1, [claim(0, 1), claim(1, 1)], [0, 1]),
        (3, [claim(3, 3, needs_gpu=True), claim(0, 5, needs_gpu=True, priority=1)], [1, 2]),
        (3, [claim(0, 9), claim(0, 9)], [2, 1]),
        (3, [claim(0, 4, priority=1, per_replica=2), claim(0, 2)], [2, 1]),
    ],
    ids=["need", "priority", "holder", "last replica", "one each first", "whole replicas"],
)
def test_who_is_entitled(cap, claims, shares):
    assert entitlements(cap, claims) == shares


def test_surge_takes_what_is_spare_and_not_what_another_is_owed():
    assert grant(3, [claim(2, 2)], 0, held=2, pods=3) == 3
    assert grant(3, [claim(2, 2, priority=9), claim(0, 1)], 0, held=2, pods=3) == 2


def test_a_terminating_pod_still_holds_its_gpu():
    assert grant(1, [claim(1, 0), claim(0, 1, needs_gpu=True)], 1, held=0, pods=1) == 0


claims = st.builds(
    lambda replicas, unit, needs, priority: claim(0, replicas * unit, needs, priority, unit),
    st.integers(0, 4),
    st.sampled_from([1, 1, 2, 4]),
    st.booleans(),
    st.integers(0, 2),
)


@given(st.integers(0, 10), st.lists(claims, min_size=1, max_size=5), st.data())
def test_in_any_order_the_cap_holds_and_all_end_with_their_share(cap, wishes, data):
    state = [replace(wish, wanted=0) for wish in wishes]

    def settle(mine, surge=0):
        state[mine] = replace(state[mine], wanted=wishes[mine].wanted)
        # It makes way, and its pods then go.
        held = min(state[mine].gpus, entitlements(cap, state)[mine])
        state[mine] = replace(state[mine], gpus=held)
        pods = state[mine].wanted + surge * state[mine].per_replica
        state[mine] = replace(state[mine], gpus=grant(cap, state, mine, held, pods))
        assert sum(each.gpus for each in state) <= cap

    for mine, surge in data.draw(st.lists(st.tuples(st.integers(0, len(wishes) - 1), st.integers(0, 1)))):
        settle(mine, surge)
    for mine in [*range(len(wishes))] * 6:
        settle(mine)
    assert [each.gpus for each in state] == entitlements(cap, state)
