from dataclasses import replace

from infershift.policy.observation import Blocker, Replicas, Traffic
from tests.policy.support import CPU, GPU, decide_for, memory_at, spec_of

BUSY = Traffic(rate=1, demand=8)
NO_ROOM = Blocker("Unschedulable", "Insufficient nvidia.com/gpu", fits_in_place=True)
ROLLING = Replicas(live=1, ready=1, blocked=1, outdated=1, blocker=NO_ROOM)


def last_plan(seconds, spec, replicas):
    decisions, _ = decide_for(seconds, spec, BUSY, replicas, memory_at("gpu"))
    return decisions[-1].plans["gpu"]


def test_a_doomed_replica_is_replaced_first():
    assert last_plan(1, spec_of(GPU), {"gpu": Replicas(live=1, ready=1, doomed=1)}).replicas == 2


def test_a_rollout_with_no_room_gives_way_after_a_wait():
    assert last_plan(10, spec_of(GPU), {"gpu": ROLLING}).max_unavailable == 0
    assert last_plan(25, spec_of(GPU), {"gpu": ROLLING}).max_unavailable == 1


def test_it_waits_for_the_bridge():
    spec = spec_of(CPU, GPU)
    assert last_plan(60, spec, {"gpu": ROLLING, "cpu": Replicas(live=1, starting=1)}).max_unavailable == 0
    assert last_plan(60, spec, {"gpu": ROLLING, "cpu": Replicas(live=1, ready=1)}).max_unavailable == 1


def test_it_waits_for_a_node_that_is_coming_until_the_start_timeout():
    replicas = {"gpu": replace(ROLLING, blocker=replace(NO_ROOM, node_coming=True))}
    assert last_plan(600, spec_of(GPU), replicas).max_unavailable == 0
    assert last_plan(910, spec_of(GPU), replicas).max_unavailable == 1


def test_a_broken_template_costs_no_working_replica():
    broken = replace(ROLLING, blocker=Blocker("ImagePullFailed", "no such image"))
    assert last_plan(2000, spec_of(GPU), {"gpu": broken}).max_unavailable == 0


def test_replicas_that_cannot_start_do_not_block_a_drain_for_good():
    stuck = Replicas(live=2, ready=1, blocked=1, blocker=NO_ROOM)
    assert last_plan(25, spec_of(GPU), {"gpu": stuck}).disruptions == 2


def test_one_long_stream_keeps_only_one_replica_of_a_tier_that_was_left():
    replicas = {"cpu": Replicas(live=1, ready=1), "gpu": Replicas(live=4, ready=4)}
    decisions, _ = decide_for(
        12, spec_of(CPU, GPU), Traffic(in_flight={"gpu": 1}), replicas, memory_at("cpu")
    )
    assert [decisions[second].plans["gpu"].replicas for second in (0, 11)] == [4, 1]
