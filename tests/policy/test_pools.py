from dataclasses import replace

import pytest

from infershift.policy.decision import Reason
from infershift.policy.observation import Blocker, Replicas, Traffic
from infershift.routing.snapshot import Counts
from tests.policy.support import CPU, GPU, decide_for, memory_at, moves, reasons, run, simulate, spec_of

CHEAP = replace(GPU, name="cheap", cost_per_hour=0.5)
DEAR = replace(GPU, name="dear", cost_per_hour=2.0)
BUSY = [(300, 0.2), (2400, 4)]
TRAFFIC = Traffic(rate=1, demand=1, recent=Counts(met=20))


def test_the_cheapest_pool_is_used_and_no_other_is_touched():
    simulation = run(spec_of(CPU, DEAR, CHEAP), BUSY)
    assert simulation.memory.stored.home == "cheap" and max(simulation.history.replicas("dear")) == 0


def test_a_full_pool_falls_back_to_the_next_and_is_tried_again_less_and_less():
    simulation = run(spec_of(CPU, DEAR, CHEAP), [(300, 0.2), (7200, 4)], cheap={"available": 0})
    history = simulation.history
    assert simulation.memory.stored.home == "dear" and moves(simulation) == ["GPU"]
    (fell_back,) = history.times_of(Reason.POOL_UNAVAILABLE)
    assert 120 <= fell_back - history.times_of(Reason.PREPARING)[0] <= 125
    tries = history.times_of(Reason.CHEAPER_POOL)
    assert len(tries) >= 3 and tries[-1] - tries[-2] > tries[1] - tries[0]
    assert max(history.replicas("cheap")) <= CHEAP.max_replicas and simulation.counts.dropped == 0


def test_it_comes_back_to_the_cheaper_pool_make_before_break():
    simulation = simulate(spec_of(DEAR, CHEAP), [(600, 0), (3600, 4)], cheap={"available": 0})
    simulation.run(900)
    assert simulation.memory.stored.home == "dear"
    missed, simulation.hardware["cheap"] = simulation.counts.missed, simulation.hardware["dear"]
    history = simulation.run(2700)
    assert (simulation.memory.stored.home, history.replicas("dear")[-1]) == ("cheap", 0)
    assert simulation.counts.missed == missed


def test_with_every_pool_full_cpu_serves_and_pending_pods_stay_bounded():
    none = {"available": 0}
    simulation = run(spec_of(CPU, DEAR, CHEAP, starts_on_gpu=True), [(3600, 1)], cheap=none, dear=none)
    history = simulation.history
    assert history.decisions[-1].placement == "CPU" and simulation.counts.dropped == 0
    assert max(map(sum, zip(history.replicas("cheap"), history.replicas("dear"), strict=True))) <= 8


def test_a_pool_that_is_too_slow_is_left_and_not_returned_to():
    simulation = run(spec_of(DEAR, CHEAP), [(300, 0), (7200, 0.3)], cheap={"alone": 14})
    assert moves(simulation) == ["dear"] and Reason.CHEAPER_POOL not in reasons(simulation)


def test_an_untried_cheaper_pool_that_is_too_slow_costs_only_a_trial():
    simulation = simulate(spec_of(DEAR, CHEAP), [(400, 0), (5400, 2)], cheap={"alone": 14})
    simulation.memory = memory_at("dear")
    simulation.run(5800)
    assert moves(simulation) == [] and reasons(simulation).count(Reason.CHEAPER_POOL) <= 2
    assert 0 < simulation.counts.missed < 0.005 * simulation.counts.total


@pytest.mark.parametrize(
    ("found", "seconds"),
    [
        (Replicas(1, blocked=1, blocker=Blocker("Unschedulable", "none will come", hopeless=True)), 20),
        (Replicas(1, blocked=1, blocker=Blocker("Unschedulable", "no word")), 120),
        (
            Replicas(1, blocked=1, blocker=Blocker("WaitingForNode", "a node is coming", node_coming=True)),
            900,
        ),
        (Replicas(1, starting=1), None),
    ],
    ids=["none will come", "no word", "a node is coming", "still loading"],
)
def test_how_long_a_pool_is_waited_for(found, seconds):
    decisions, _ = decide_for(1000, spec_of(DEAR, CHEAP), TRAFFIC, {"cheap": found}, memory_at("cheap"))
    assert next((now for now, each in enumerate(decisions) if each.plans["dear"].replicas), None) == seconds


def test_cpu_bridges_a_lost_node_until_another_pool_serves():
    simulation = simulate(
        spec_of(CPU, DEAR, CHEAP, starts_on_gpu=True, demote_after=9000), [(300, 0), (1500, 1)]
    )
    simulation.run(600)
    simulation.lose_nodes("cheap")
    history = simulation.run(900)
    assert history.replicas("cpu")[605] >= 1 and history.replicas("cpu")[-1] == 0
    assert simulation.memory.stored.home == "dear" and simulation.counts.dropped == 0


def test_only_one_pool_keeps_the_minimum():
    simulation = run(
        spec_of(CPU, replace(DEAR, min_replicas=2), replace(CHEAP, min_replicas=2)), [(900, 0.2)]
    )
    assert (simulation.history.replicas("cheap")[-1], max(simulation.history.replicas("dear"))) == (2, 0)


def test_a_pool_that_is_taken_away_is_left_for_another_and_not_for_cpu():
    simulation = simulate(spec_of(CPU, DEAR, CHEAP), BUSY)
    simulation.run(1200)
    simulation.spec = spec_of(CPU, DEAR, replace(CHEAP, allowed=False))
    history = simulation.run(900)
    assert moves(simulation) == ["GPU", "dear"] and max(history.replicas("cpu")[1200:]) == 0


@pytest.mark.parametrize(("cpu", "kept"), [(Replicas(1, ready=1), 0), (Replicas(1, starting=1), 1)])
def test_a_gpu_is_given_up_only_once_something_else_serves(cpu, kept):
    owed = Replicas(1, ready=1, blocked=1, blocker=Blocker("PoolFull", "make way", hopeless=True), entitled=0)
    decisions, _ = decide_for(
        30, spec_of(CPU, CHEAP), TRAFFIC, {"cheap": owed, "cpu": cpu}, memory_at("cheap")
    )
    assert (decisions[-1].plans["cpu"].replicas, decisions[-1].plans["cheap"].replicas) == (1, kept)


def test_one_fast_gpu_is_better_than_a_pool_that_is_too_slow():
    spec = spec_of(DEAR, CHEAP)
    simulation = run(spec, [(300, 0), (900, 0.5), (3600, 7)], cheap={"alone": 14}, dear={"available": 1})
    assert moves(simulation) == ["dear"] and simulation.counts.dropped == 0


def test_a_pool_with_room_for_some_is_not_given_up_while_they_load():
    loading = Replicas(3, starting=1, blocked=2, blocker=Blocker("Unschedulable", "no room"))
    lost = Replicas(3, blocked=3, blocker=Blocker("NodeLost", "gone", hopeless=True))
    decisions, _ = decide_for(
        600, spec_of(DEAR, CHEAP), TRAFFIC, {"cheap": lost, "dear": loading}, memory_at("cheap")
    )
    assert min(decision.plans["dear"].replicas for decision in decisions[20:]) == 3


def test_a_rollout_in_place_is_no_reason_to_change_pool():
    swapping = Replicas(3, 3, blocked=1, outdated=3, blocker=Blocker("PoolFull", "surge", fits_in_place=True))
    _, memory = decide_for(200, spec_of(DEAR, CHEAP), TRAFFIC, {"cheap": swapping}, memory_at("cheap"))
    assert memory.stored.move is None


def test_gpus_are_not_given_up_while_the_other_pool_starts():
    owed = Replicas(4, 4, blocked=3, blocker=Blocker("PoolFull", "make way", hopeless=True), entitled=1)
    spec = spec_of(DEAR, replace(CHEAP, min_replicas=4))
    decisions, _ = decide_for(200, spec, TRAFFIC, {"cheap": owed}, memory_at("cheap"))
    assert (decisions[-1].plans["cheap"].replicas, decisions[-1].plans["dear"].replicas) == (4, 4)


def test_the_minimum_holds_through_a_move_between_pools():
    pools = (replace(pool, min_replicas=2) for pool in (DEAR, CHEAP))
    simulation = simulate(spec_of(*pools, idle_after=300), [(2000, 0)], cheap={"available": 0})
    simulation.memory = memory_at("dear")
    assert min(simulation.run(2000).replicas("dear")) == 2
