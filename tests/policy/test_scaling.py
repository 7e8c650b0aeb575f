from dataclasses import replace
from itertools import chain, pairwise

import pytest

from infershift.policy.decision import Reason
from infershift.policy.observation import Replicas, Traffic
from infershift.policy.speed import Speed
from infershift.replay.hardware import Hardware
from infershift.replay.simulation import Simulation
from infershift.routing.snapshot import Counts
from tests.policy.support import CPU, GPU, HARDWARE, decide_for, memory_at, run, simulate, spec_of

ROOMY_GPU = replace(GPU, max_replicas=40)
ROOMY_CPU = replace(CPU, max_replicas=40)


def test_a_deep_queue_is_asked_for_in_one_decision():
    spec = spec_of(replace(ROOMY_GPU, target_queue_depth=500))
    traffic = Traffic(waiting=2500, in_flight={"gpu": 8}, demand=2508)
    (decision,), _ = decide_for(1, spec, traffic, {"gpu": Replicas(live=1, ready=1)}, memory_at("gpu"))
    assert decision.plans["gpu"].replicas == 5
    assert "2508 requests" in decision.changes[0].message and "500 waiting" in decision.changes[0].message


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_a_load_step_becomes_a_replica_change_within_five_seconds(seed):
    simulation = run(spec_of(ROOMY_GPU), [(1500, 4), (60, 20)], seed)
    replicas = simulation.history.replicas("gpu")
    assert replicas[1505] > replicas[1500] == 1


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_doubled_load_with_a_five_minute_start_overshoots_by_at_most_one(seed):
    simulation = simulate(spec_of(ROOMY_GPU), [(300, 0), (2400, 14), (2400, 28)], seed)
    replicas = simulation.run(5100).replicas("gpu")
    assert replicas[2700] == 2
    assert replicas[-1] == 4
    assert max(replicas[2700:]) <= 5


@pytest.mark.parametrize("rate", [0.2, 0.27, 0.6, 0.7, 1.1])
def test_steady_load_near_a_replica_boundary_settles(rate):
    simulation = run(spec_of(ROOMY_CPU), [(60, 0), (7200, rate)])
    assert len([at for at, _ in simulation.history.changes if at > 1800]) <= 4
    assert simulation.counts.met >= 0.95 * simulation.counts.total


def test_a_ramp_is_met_before_it_arrives():
    ramp = [(60, 2 + step) for step in range(25)]
    simulation = run(spec_of(ROOMY_GPU), [(300, 0), (600, 2), *ramp])
    assert simulation.counts.met >= 0.95 * simulation.counts.total


def test_a_burst_then_silence_is_released_when_the_status_said():
    simulation = Simulation(spec_of(ROOMY_CPU), HARDWARE, chain([(70.0, 1.0)], [(100.0, 1.0)] * 40))
    history = simulation.run(600)
    replicas = history.replicas("cpu")
    assert max(replicas) > 1 and replicas[-1] == 1
    released = int(history.times_of(Reason.SPARE_CAPACITY)[0])
    assert history.decisions[released - 20].plans["cpu"].shrinks_at == released


def test_a_backlog_from_a_cold_start_does_not_call_for_the_maximum():
    simulation = run(spec_of(ROOMY_GPU), [(900, 3)])
    assert max(simulation.history.replicas("gpu")) == 1


def test_the_maximum_is_kept_and_reported():
    simulation = run(spec_of(CPU), [(300, 5)])
    assert max(simulation.history.replicas("cpu")) == 4
    holds = {hold.reason: hold.message for hold in simulation.history.decisions[-1].holds}
    assert "the spec allows no GPU" in holds[Reason.NO_FASTER_TIER]
    assert "maxReplicas is 4" in holds[Reason.AT_MAX_REPLICAS]


def test_batching_is_learned_and_used():
    batching = replace(ROOMY_CPU, concurrency=12)
    simulation = Simulation(
        spec_of(batching, limit=30), {"cpu": Hardware(2.0, 0.1, 10)}, ((0.5 * n, 1.0) for n in range(2000))
    )
    assert simulation.run(1000).replicas("cpu")[-1] == 1


@pytest.mark.parametrize(
    "traffic", [None, Traffic(complete=False, idle_seconds=9999)], ids=["unknown", "partial"]
)
def test_missing_signals_remove_nothing(traffic):
    spec = spec_of(CPU, replace(GPU, max_replicas=8), idle_after=60)
    decisions, _ = decide_for(900, spec, traffic, {"gpu": Replicas(live=8, ready=8)}, memory_at("gpu"))
    assert {(decision.placement, decision.plans["gpu"].replicas) for decision in decisions} == {("GPU", 8)}


def test_partial_signals_still_add_capacity():
    traffic = Traffic(complete=False, waiting=40, demand=48)
    (decision,), _ = decide_for(
        1, spec_of(GPU), traffic, {"gpu": Replicas(live=1, ready=1)}, memory_at("gpu")
    )
    assert decision.plans["gpu"].replicas == 3


def test_a_restart_under_load_shrinks_nothing():
    simulation = simulate(spec_of(GPU), [(300, 0), (3000, 20)])
    before = simulation.run(2000).replicas("gpu")[-1]
    simulation.restart_operator()
    assert min(simulation.run(1000).replicas("gpu")[2000:]) == before == 3


def test_long_jobs_scale_out_before_the_first_has_finished():
    simulation = Simulation(spec_of(CPU, limit=60), HARDWARE, [(1.0, 100.0)] * 100)
    assert simulation.run(90).replicas("cpu")[-1] == 4


def test_callers_who_give_up_do_not_hide_the_need():
    flattering = Speed(alone=0.5, slowdown=None, typical_strain=0.05, tail_strain=0.1, samples=20)
    traffic = Traffic(rate=3, waiting=30, demand=34, recent=Counts(late=5, dropped=85))
    replicas = {"cpu": Replicas(live=4, ready=4)}
    decisions, _ = decide_for(45, spec_of(ROOMY_CPU), traffic, replicas, memory_at("cpu", cpu=flattering))
    assert [decisions[second].plans["cpu"].replicas for second in (30, 44)] == [4, 8]


def test_the_report_of_the_maximum_does_not_flicker():
    decisions = run(spec_of(CPU), [(1500, 1.7)]).history.decisions[300:]
    capped = [any(hold.reason is Reason.AT_MAX_REPLICAS for hold in decision.holds) for decision in decisions]
    assert any(capped) and sum(before != after for before, after in pairwise(capped)) <= 10


def test_a_guessed_slowdown_adds_no_replica_while_all_is_well():
    guess = Speed(alone=0.125, slowdown=1, typical_strain=0.0125, tail_strain=0.013, samples=256)
    traffic = Traffic(rate=8, in_flight={"gpu": 16}, demand=16, recent=Counts(met=240))
    spec = spec_of(replace(GPU, concurrency=32))
    decisions, _ = decide_for(
        5, spec, traffic, {"gpu": Replicas(live=1, ready=1)}, memory_at("gpu", gpu=guess)
    )
    assert decisions[-1].plans["gpu"].replicas == 1


def test_a_surge_soon_after_a_shrink_is_not_held_against_the_shrink():
    spec = spec_of(replace(GPU, concurrency=1, target_queue_depth=8))
    memory = memory_at("gpu", gpu=Speed(0.5, None, 0.05, 0.06, 256))
    calm, queue_first, surge = (
        Traffic(rate=0.8),
        Traffic(rate=0.8, waiting=11, demand=12),
        Traffic(rate=3.4, waiting=10, demand=12),
    )
    now, counts = 0, []
    for seconds, traffic, ready in ((310, calm, 2), (2, queue_first, 1), (20, surge, 2), (310, calm, 2)):
        decisions, memory = decide_for(
            seconds, spec, traffic, {"gpu": Replicas(live=ready, ready=ready)}, memory, now
        )
        now += seconds
        counts.append(decisions[-1].plans["gpu"].replicas)
    assert counts == [1, 2, 2, 1]
