from dataclasses import replace

import pytest

from infershift.policy.decision import Reason
from infershift.policy.memory import Step
from infershift.policy.observation import Replicas, Traffic
from infershift.policy.speed import Speed
from infershift.replay.simulation import Simulation
from infershift.replay.traces import poisson
from infershift.routing.snapshot import Counts
from tests.policy.support import (
    CPU,
    GPU,
    HARDWARE,
    decide_for,
    memory_at,
    moves,
    reasons,
    run,
    simulate,
    spec_of,
)

RISE_AND_FALL = [(600, 0.2), (900, 4), (1500, 0.2)]
TOO_SLOW = Speed(alone=20, slowdown=1, typical_strain=2, tail_strain=3, samples=50)
ONE_CPU = {"cpu": Replicas(live=1, ready=1)}


def message(simulation, reason):
    return next(change.message for _, change in simulation.history.changes if change.reason is reason)


def test_it_goes_to_gpu_for_latency_and_back_for_cost():
    simulation = run(spec_of(), RISE_AND_FALL)
    assert moves(simulation) == ["GPU", "CPU"]
    assert "over its 10s limit" in message(simulation, Reason.LATENCY_OVER_LIMIT)
    assert "maximum of 4 CPU replicas" in message(simulation, Reason.LATENCY_OVER_LIMIT)
    assert "$0.70/h" in message(simulation, Reason.CHEAPER_ON_CPU)
    assert simulation.history.replicas("gpu")[-1] == simulation.counts.dropped == 0


@pytest.mark.parametrize(
    ("cpu", "batching", "rate"),
    [
        *((CPU, 1.0, rate) for rate in (1.4, 1.5, 1.6, 1.7, 2.0)),
        *((replace(CPU, max_replicas=10), 1.0, rate) for rate in (1.7, 2.0, 2.3)),
        *((replace(CPU, max_replicas=10, concurrency=4), 1.0, rate) for rate in (0.6, 1.6, 2.0)),
        *((replace(CPU, max_replicas=10, concurrency=12), 0.16, rate) for rate in (1.0, 4.0, 5.0)),
    ],
)
def test_two_steady_hours_at_the_boundary_give_at_most_one_move(cpu, batching, rate):
    simulation = run(spec_of(cpu, GPU), [(7200, rate)], cpu={"slowdown": batching})
    assert len(moves(simulation)) <= 1
    assert reasons(simulation).count(Reason.PREPARING) <= 3


@pytest.mark.parametrize("alone", [4.6, 5.0, 5.4])
def test_two_steady_hours_with_requests_near_the_limit_give_at_most_one_move(alone):
    assert len(moves(run(spec_of(), [(7200, 0.2)], cpu={"alone": alone}))) <= 1


def test_more_cpu_is_tried_before_a_gpu():
    simulation = run(spec_of(), [(600, 0.1), (1200, 1.0)])
    assert max(simulation.history.replicas("cpu")) > 1
    assert max(simulation.history.replicas("gpu")) == 0


def test_a_request_too_slow_even_unqueued_moves_it_and_a_good_p95_does_not_bring_it_back():
    simulation = run(spec_of(), [(60, 0), (5400, 0.1)], cpu={"alone": 15})
    assert moves(simulation) == ["GPU"]
    assert "even with no queue" in message(simulation, Reason.LATENCY_OVER_LIMIT)
    assert Reason.CHEAPER_ON_CPU not in reasons(simulation)


def test_lighter_requests_earn_cpu_another_trial():
    requests = ((at, size * (1 if at < 1500 else 0.1)) for at, size in poisson([(4000, 0.4)], 1))
    simulation = Simulation(spec_of(), HARDWARE | {"cpu": replace(HARDWARE["cpu"], alone=15)}, requests)
    simulation.run(4000)
    assert moves(simulation) == ["GPU", "CPU"]


def test_it_moves_to_gpu_when_that_costs_less():
    simulation = run(spec_of(replace(CPU, max_replicas=20), GPU, limit=600), [(1500, 4)])
    assert moves(simulation) == ["GPU"]
    assert simulation.memory.stored.reason is Reason.CHEAPER_ON_GPU
    assert simulation.counts.missed == 0


def test_an_unmeasured_cpu_gets_a_small_share_first():
    simulation = run(spec_of(starts_on_gpu=True), [(300, 0), (2400, 0.3)])
    shares = [
        route.share
        for decision in simulation.history.decisions
        for route in decision.routes
        if route.target == "cpu"
    ]
    assert 0.25 in shares
    assert moves(simulation) == ["CPU"]


def test_a_failed_trial_costs_few_requests_and_keeps_the_gpu():
    simulation = run(spec_of(starts_on_gpu=True), [(300, 0), (3600, 2)], cpu={"alone": 30})
    assert moves(simulation) == []
    assert min(simulation.history.replicas("gpu")) == 1
    assert 0 < simulation.counts.missed < 0.005 * simulation.counts.total


def test_a_failed_return_goes_back_to_gpu_and_backs_off():
    simulation = simulate(spec_of(), [(600, 0.2), (900, 4), (1500, 0.4)])
    simulation.run(1500)
    # A noisy neighbour: CPU is no longer what was learned.
    simulation.hardware["cpu"] = replace(HARDWARE["cpu"], alone=9)
    history = simulation.run(1500)
    assert moves(simulation) == ["GPU"]
    assert {Reason.MOVE_FAILED, Reason.MOVE_CANCELLED} & set(reasons(simulation))
    assert min(history.replicas("gpu")[1500:]) == 1
    assert simulation.memory.stored.learned["cpu"].failures >= 1


def test_a_gpu_that_never_comes_is_retried_less_and_less_while_cpu_scales():
    simulation = run(
        spec_of(CPU, replace(GPU, start_timeout=120)), [(300, 0.2), (2400, 3)], gpu={"available": 0}
    )
    history = simulation.history
    first, second, third, *_ = history.times_of(Reason.MOVE_FAILED)
    assert third - second > second - first
    assert "no node has room" in message(simulation, Reason.MOVE_FAILED)
    assert (max(history.replicas("gpu")), history.replicas("cpu")[-1]) == (1, 4)
    assert any(hold.reason is Reason.BACKING_OFF for decision in history.decisions for hold in decision.holds)


def test_scarce_gpus_overflow_to_cpu_and_everything_is_cleaned_up():
    simulation = simulate(
        spec_of(starts_on_gpu=True, idle_after=120), [(300, 0), (300, 1), (900, 25)], gpu={"available": 2}
    )
    history = simulation.run(1500)
    assert (history.decisions[-1].placement, max(history.replicas("gpu"))) == ("Hybrid", 4)
    assert simulation.run(1500).decisions[-1].placement == "Idle"


@pytest.mark.parametrize("step", [Step.STARTING, Step.SHIFTING, Step.DRAINING])
def test_a_restarted_operator_carries_a_move_on(step):
    simulation = simulate(spec_of(), RISE_AND_FALL)
    restarted = set()
    for _ in range(3000):
        simulation.run(1)
        move = simulation.memory.stored.move
        if move and move.step is step and move.destination not in restarted:
            restarted.add(move.destination)
            simulation.restart_operator()
    assert restarted == {"cpu", "gpu"}
    assert moves(simulation) == ["GPU", "CPU"]


def test_pinning_moves_it_make_before_break():
    simulation = simulate(spec_of(), [(1200, 0.2)])
    simulation.run(300)
    simulation.spec = spec_of(replace(CPU, allowed=False), GPU)
    history = simulation.run(900)
    assert moves(simulation) == ["GPU"]
    assert min(history.replicas("cpu")[:600]) >= 1 and history.replicas("cpu")[-1] == 0


def test_server_errors_are_no_reason_to_move():
    traffic = Traffic(rate=1, recent=Counts(met=10, errors=20), finished={"cpu": Counts(errors=1)})
    decisions, memory = decide_for(120, spec_of(), traffic, ONE_CPU, memory_at("cpu", cpu=TOO_SLOW))
    assert memory.stored.move is None or memory.stored.move.reason is Reason.CHEAPER_ON_GPU
    assert decisions[0].holds[0].reason is Reason.SERVER_ERRORS


def test_too_few_requests_are_no_reason_to_move():
    traffic = Traffic(rate=0.01, recent=Counts(late=5, over_latency=5), finished={"cpu": Counts(late=1)})
    _, memory = decide_for(120, spec_of(), traffic, ONE_CPU, memory_at("cpu", cpu=TOO_SLOW))
    assert memory.stored.move is None


def test_low_goodput_moves_it_though_the_answered_requests_are_quick():
    traffic = Traffic(rate=0.01, recent=Counts(met=20, dropped=10), finished={"cpu": Counts(dropped=1)})
    spec = spec_of(replace(CPU, max_replicas=1), GPU)
    quick = replace(TOO_SLOW, alone=1, typical_strain=0.1, tail_strain=0.2)
    decisions, memory = decide_for(31, spec, traffic, ONE_CPU, memory_at("cpu", cpu=quick))
    assert [bool(decision.changes) for decision in decisions] == [False] * 30 + [True]
    assert memory.stored.move.reason is Reason.GOODPUT_UNDER_TARGET


def test_a_gpu_that_only_returns_errors_is_given_up():
    spec, traffic = spec_of(), Traffic(rate=0.1, recent=Counts(late=20, over_latency=20), overdue=1)
    _, memory = decide_for(31, spec, traffic, ONE_CPU, memory_at("cpu", cpu=TOO_SLOW))
    failing = replace(traffic, rate=1, finished={"gpu": Counts(errors=1)})
    decisions, memory = decide_for(
        4, spec, failing, ONE_CPU | {"gpu": Replicas(live=1, ready=1)}, memory, start=31
    )
    assert (memory.stored.home, memory.stored.move, decisions[-1].plans["gpu"].replicas) == ("cpu", None, 0)


def test_what_was_learned_goes_when_the_image_changes():
    _, memory = decide_for(
        1, spec_of(replace(CPU, fingerprint="new")), None, ONE_CPU, memory_at("cpu", cpu=TOO_SLOW)
    )
    assert memory.stored.learned["cpu"].speed is None


@pytest.mark.parametrize("rate", [0.1, 3])
def test_a_gpu_that_declines_every_request_is_given_up(rate):
    spec, traffic = spec_of(), Traffic(rate=rate, recent=Counts(late=20, over_latency=20), overdue=1)
    _, memory = decide_for(31, spec, traffic, ONE_CPU, memory_at("cpu", cpu=TOO_SLOW))
    both = {"cpu": Replicas(live=4, ready=4), "gpu": Replicas(live=1, ready=1)}
    _, memory = decide_for(10, spec, traffic, both, memory, start=31)
    declining = replace(traffic, finished={"gpu": Counts(met=1, declined=1)})
    decisions, memory = decide_for(3, spec, declining, both, memory, start=41)
    assert (memory.stored.home, memory.stored.move) == ("cpu", None)
    assert "4xx" in decisions[-1].changes[0].message


def test_sparse_traffic_still_finishes_a_trial():
    simulation = Simulation(spec_of(starts_on_gpu=True), HARDWARE, ((200.0 * n, 1.0) for n in range(2, 40)))
    simulation.run(5400)
    assert moves(simulation) == ["CPU"]
    assert Reason.MOVE_FAILED not in reasons(simulation)


def test_bursts_that_keep_coming_come_to_keep_the_gpu():
    simulation = run(spec_of(), [(600, 0.2), (180, 3)] * 10)
    assert len(moves(simulation)) <= 7
    assert simulation.history.replicas("gpu").count(0) < 0.2 * 7800


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_a_slow_upstream_call_ends_on_cpu_and_says_why(seed):
    slow = {"alone": 12, "slowdown": 0}
    simulation = run(
        spec_of(replace(CPU, concurrency=8), GPU), [(60, 0), (3600, 0.5)], seed, cpu=slow, gpu=slow
    )
    assert simulation.history.replicas("gpu")[-1500:] == [0] * 1500
    assert "hardware is not the cause" in simulation.history.decisions[-1].holds[0].message


def test_a_restart_does_not_cancel_a_move_for_cost():
    simulation = simulate(spec_of(replace(CPU, max_replicas=20), GPU, limit=600), [(1500, 4)])
    simulation.memory = memory_at("cpu", gpu=Speed(0.5, 0.1, 0.001, 0.002, 256))
    while not simulation.memory.stored.move:
        simulation.run(1)
    simulation.run(250)
    simulation.restart_operator()
    simulation.run(100)
    assert moves(simulation) == ["GPU"]
