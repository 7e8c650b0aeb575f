"""Direct routing and advice. The simulator's gateway stands in for the servers' own figures."""

from dataclasses import replace

import pytest

from infershift.policy.advice import advise
from infershift.policy.decision import Reason
from infershift.policy.memory import Memory
from infershift.policy.observation import Observation, Replicas, Traffic
from infershift.policy.speed import Speed
from infershift.routing.snapshot import Counts
from tests.policy.support import CPU, GPU, decide_for, memory_at, moves, reasons, run, spec_of

QUICK_GPU = Speed(alone=0.2, slowdown=0.1, typical_strain=0.02, tail_strain=0.03, samples=256, certainty=100)
QUICK_CPU = replace(QUICK_GPU, alone=1, slowdown=1, typical_strain=0.1, tail_strain=0.15)
LIGHT = Traffic(rate=0.2, recent=Counts(met=20))
EXISTING = replace(GPU, existing=True, max_replicas=10)
ONE_GPU = {"gpu": Replicas(live=1, ready=1)}


def test_direct_moves_both_ways_with_one_tier_serving_at_a_time():
    simulation = run(spec_of(routing="Direct"), [(600, 0.2), (900, 4), (1500, 0.2)])
    assert moves(simulation) == ["GPU", "CPU"]
    for decision in simulation.history.decisions:
        assert sorted(route.share for route in decision.routes) == [0, 1]
    assert simulation.counts.dropped == 0


@pytest.mark.parametrize(
    ("rate", "gpu_seconds", "returns"), [(0.1, 0.2, True), (3, 0.2, False), (0.1, 2, False)]
)
def test_with_no_trial_an_unmeasured_cpu_must_pass_at_ten_times_slower(rate, gpu_seconds, returns):
    spec = spec_of(routing="Direct", starts_on_gpu=True, idle_after=float("inf"))
    simulation = run(spec, [(300, 0.001), (1500, rate)], gpu={"alone": gpu_seconds, "start_seconds": 5})
    assert (Reason.CHEAPER_ON_CPU in reasons(simulation)) is returns


@pytest.mark.parametrize(
    ("spec", "traffic", "returns"),
    [
        (spec_of(routing="Direct"), LIGHT, True),
        (spec_of(routing="Direct"), replace(LIGHT, recent=Counts(met=20, unsure=10)), False),
        (spec_of(routing="Direct", unjudged="no histogram"), LIGHT, False),
    ],
)
def test_it_does_not_return_on_limits_that_it_cannot_judge(spec, traffic, returns):
    _, memory = decide_for(320, spec, traffic, ONE_GPU, memory_at("gpu", cpu=QUICK_CPU, gpu=QUICK_GPU))
    assert (memory.stored.move is not None) is returns


def test_a_server_with_no_metrics_keeps_its_replicas():
    spec = spec_of(EXISTING, routing="Direct", sees_load=False, unjudged="no metrics")
    decisions, _ = decide_for(900, spec, Traffic(counted=False), {"gpu": Replicas(8, 8)}, Memory())
    assert {decision.plans["gpu"].replicas for decision in decisions} == {8}


def test_a_deployment_that_is_not_ours_is_neither_scaled_nor_left():
    spec = spec_of(CPU, replace(EXISTING, scalable=False))
    known = memory_at("gpu", cpu=QUICK_CPU, gpu=QUICK_GPU)
    decisions, memory = decide_for(900, spec, LIGHT, {"gpu": Replicas(8, 8)}, known)
    assert not any(decision.changes for decision in decisions) and memory.stored.move is None


def test_pods_that_cannot_drain_are_released_only_once_they_are_idle():
    spec, both = spec_of(CPU, replace(EXISTING, drains=False)), {"cpu": Replicas(1, 1), "gpu": Replicas(3, 3)}
    decisions, memory = decide_for(60, spec, replace(LIGHT, in_flight={"gpu": 1}), both, memory_at("cpu"))
    assert decisions[-1].plans["gpu"].replicas == 3
    decisions, _ = decide_for(1, spec, LIGHT, both, memory, start=60)
    assert decisions[-1].plans["gpu"].replicas == 0


def test_a_return_is_not_made_on_a_cpu_that_open_connections_keep_every_request_from():
    pinned = replace(LIGHT, rate=0.1, finished={"gpu": Counts(met=1)})
    both, known = ONE_GPU | {"cpu": Replicas(1, 1)}, memory_at("gpu", gpu=QUICK_GPU)
    decisions, memory = decide_for(500, spec_of(routing="Direct"), pinned, both, known)
    assert memory.stored.home == "gpu"
    assert Reason.MOVE_FAILED in [change.reason for decision in decisions for change in decision.changes]


@pytest.mark.parametrize("existing", [False, True])
def test_callers_who_stay_on_a_replica_that_minreplicas_keeps(existing):
    spec = spec_of(replace(CPU, min_replicas=1, existing=existing), GPU, routing="Direct")
    pinned, both = replace(LIGHT, in_flight={"cpu": 1}), ONE_GPU | {"cpu": Replicas(1, 1)}
    decisions, _ = decide_for(61, spec, pinned, both, memory_at("gpu"))
    assert [decision.plans["cpu"].replicas for decision in decisions[-2:]] == [1, int(existing)]
    assert [each.reason for each in (*decisions[-1].holds, *decisions[-1].changes)] == [
        Reason.OPEN_CONNECTIONS
    ]


def advise_for(seconds, spec, traffic, replicas, memory):
    decisions = []
    for now in range(seconds):
        decision, memory = advise(spec, Observation(traffic, replicas), memory, now)
        decisions.append(decision)
        assert all(decision.plans[name].replicas == found.live for name, found in replicas.items())
        assert memory.stored.move is None
    return decisions


def test_advice_on_the_tier_that_runs_is_measured_and_priced():
    spec, traffic = spec_of(EXISTING, routing="Direct"), replace(LIGHT, rate=30)
    decisions = advise_for(400, spec, traffic, {"gpu": Replicas(6, 6)}, memory_at("gpu", gpu=QUICK_GPU))
    advice = decisions[-1].advice
    assert (advice.placement, advice.replicas, advice.estimate) == ("GPU", 2, False)
    assert advice.message.startswith("Would run 2 GPU replicas and save $2.80/h")
    (change,) = (change for decision in decisions for change in decision.changes)
    assert change.message.startswith("Advice only: ")


def test_advice_about_a_tier_that_has_never_run_is_an_estimate():
    spec = spec_of(CPU, EXISTING, routing="Direct")
    decisions = advise_for(400, spec, LIGHT, ONE_GPU, memory_at("gpu", gpu=QUICK_GPU))
    assert decisions[100].advice.placement == "GPU"
    advice = decisions[-1].advice
    assert (advice.placement, advice.estimate, decisions[-1].placement) == ("CPU", True, "GPU")
    assert "CPU has never run, and is taken to be 10 times as slow" in advice.message


def test_advice_can_be_to_spend_more():
    late = Traffic(rate=8, waiting=60, demand=64, recent=Counts(late=40, over_latency=40))
    spec = spec_of(replace(CPU, existing=True), GPU, routing="Direct")
    advice = advise_for(60, spec, late, {"cpu": Replicas(4, 4)}, memory_at("cpu", cpu=QUICK_CPU))[-1].advice
    assert (advice.placement, advice.estimate) == ("GPU", True)
    assert "more: p95 is over its 10s limit" in advice.message


@pytest.mark.parametrize("traffic", [None, replace(LIGHT, complete=False)])
def test_there_is_no_advice_on_bad_signals(traffic):
    decisions = advise_for(30, spec_of(EXISTING), traffic, {"gpu": Replicas(6, 6)}, Memory())
    assert not any(decision.advice for decision in decisions)
