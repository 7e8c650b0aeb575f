from dataclasses import replace

import pytest

from infershift.controller.precision import looks_quantized
from infershift.policy.decision import Reason
from infershift.policy.diagnosis import diagnose, upstream_is_slow
from infershift.policy.memory import Move, Step
from infershift.policy.observation import Phases, Replicas, Traffic
from infershift.policy.speed import Speed
from infershift.routing.snapshot import Counts, PatientFigures
from infershift.routing.table import Limits
from tests.policy.support import CPU, GPU, decide_for, memory_at, moves, reasons, run, simulate, spec_of

LATE = Counts(met=10, late=90, over_latency=90)


@pytest.mark.parametrize(
    ("traffic", "bottleneck"),
    [
        (Traffic(recent=Counts(met=100), slowest=Phases(9, 8)), "None"),
        (Traffic(recent=Counts(errors=100)), "None"),
        (Traffic(recent=LATE, waiting=30, slowest=Phases(2)), "Queue"),
        (Traffic(recent=Counts(met=40), overdue=60, waiting=70, slowest=Phases(2)), "Queue"),
        (Traffic(recent=LATE, waiting=30, slowest=Phases(12, 1)), "Compute"),
        (Traffic(recent=LATE, slowest=Phases(12, 7)), "Compute"),
        (Traffic(recent=LATE, waiting=30, slowest=Phases(12, 9)), "Orchestration"),
        (Traffic(recent=LATE, slowest=Phases(30, 11)), "Orchestration"),
        (Traffic(recent=Counts(met=100), slowest=Phases(0.1), gateway_load=0.97), "Gateway"),
        (Traffic(recent=LATE, waiting=500, slowest=Phases(2), gateway_load=0.97), "Queue"),
    ],
)
def test_the_bottleneck_is_named(traffic, bottleneck):
    assert diagnose(spec_of(), traffic) == bottleneck


def test_slow_tokens_are_compute_whatever_retrieval_takes():
    traffic = Traffic(recent=Counts(late=50, over_per_token=50), slowest=Phases(12, 9, 9.1))
    assert diagnose(replace(spec_of(), limits=Limits(first_token=20, per_token=0.1)), traffic) == "Compute"


@pytest.mark.parametrize(("alone", "rate"), [(12, 0.5), (5, 10)], ids=["too slow", "holds every slot"])
def test_a_workload_that_waits_on_retrieval_never_starts_a_gpu_and_says_why(alone, rate):
    slow = {"alone": alone, "slowdown": 0, "upstream_share": 0.9}
    simulation = run(spec_of(replace(CPU, concurrency=8), GPU), [(60, 0), (400, rate)], cpu=slow, gpu=slow)
    assert max(simulation.history.replicas("gpu")) == 0
    holds = {hold.reason: hold.message for hold in simulation.history.decisions[-1].holds}
    assert "on retrieval and tools" in holds[Reason.UPSTREAM_IS_SLOW]


@pytest.mark.parametrize("start_seconds", [30, 300])
def test_a_gpu_that_carries_no_more_is_given_up_and_not_tried_again(start_seconds):
    no_better = {"alone": 2.0, "slowdown": 1.0, "start_seconds": start_seconds}
    simulation = run(spec_of(), [(60, 0), (2400, 3)], gpu=no_better)
    gpus = simulation.history.replicas("gpu")
    assert max(gpus) > 0 and gpus[-1200:] == [0] * 1200
    assert any("GPU did not help" in hold.message for hold in simulation.history.decisions[-1].holds)


@pytest.mark.parametrize(
    ("in_place", "named"),
    [
        ({}, "admission limits (maxInputTokens, maxOutputTokens) or a quantized model on CPU might have"),
        ({"bounds_requests": True}, "; a quantized model on CPU might have been enough"),
        ({"bounds_requests": True, "cpu_is_quantized": True}, "promoteAfter (30s)."),
    ],
)
def test_a_move_to_gpu_names_the_cheaper_remedies_that_were_not_tried(in_place, named):
    simulation = run(spec_of(**in_place), [(60, 0), (200, 0.5)], cpu={"alone": 12})
    assert named in next(change.message for _, change in simulation.history.changes if change.after == "GPU")


@pytest.mark.parametrize(
    ("text", "quantized"),
    [
        ("/m/qwen3-8b-Q4_K_M.gguf", True),
        ("--quantization=awq", True),
        ("m-FP8", True),
        ("qwen3-4b-bf16", False),
    ],
)
def test_quantization_is_seen_in_the_servers_arguments(text, quantized):
    assert looks_quantized({"args": [text]}) is quantized


@pytest.mark.parametrize("home", ["cpu", "gpu"])
def test_a_saturated_gateway_adds_no_gpu_and_says_so(home):
    def gpus_and_holds(load):
        traffic = Traffic(
            rate=9000, waiting=900, demand=900, overdue=9, recent=LATE, slowest=Phases(0.1), gateway_load=load
        )
        replicas = {"cpu": Replicas(4, 4)} if home == "cpu" else {"gpu": Replicas(1, 1)}
        memory = memory_at(home, **{home: Speed(0.1, 0.1, 0.01, 0.02, 256)})
        decision = decide_for(60, spec_of(), traffic, replicas, memory)[0][-1]
        return decision.plans["gpu"].replicas, [hold.reason for hold in decision.holds]

    (gpus, holds), (otherwise, _) = gpus_and_holds(0.97), gpus_and_holds(0.5)
    assert gpus == (home == "gpu") < otherwise and Reason.GATEWAY_SATURATED in holds


def test_a_patient_backlog_wakes_the_workload_and_gets_just_enough_replicas():
    simulation = simulate(spec_of(replace(CPU, concurrency=4, max_replicas=20), idle_after=60), [(1, 0)])
    simulation.run(200)
    assert simulation.history.decisions[-1].placement == "Idle"
    simulation.add_patient_requests(150)
    simulation.run(300)
    assert simulation.patient_counts.met == 150
    assert 1 < max(simulation.history.replicas("cpu")) <= 8 and not moves(simulation)
    assert Reason.TRAFFIC_ARRIVED in reasons(simulation)


def test_a_tier_is_spare_only_at_the_minimum_that_keeps_it():
    def gpu_route(spec, gpus):
        replicas = {"cpu": Replicas(1, 1), "gpu": Replicas(gpus, gpus)}
        return decide_for(1, spec, None, replicas, memory_at("cpu"))[0][0].routes[1]

    warm = spec_of(CPU, replace(GPU, min_replicas=1))
    assert [gpu_route(*case).spare for case in ((warm, 1), (warm, 2), (spec_of(), 1))] == [True, False, False]


def test_steady_patient_traffic_keeps_the_gpu_that_it_needs():
    simulation = simulate(spec_of(), [(60, 0), (600, 6)])
    simulation.run(660)
    for _ in range(1200):
        simulation.add_patient_requests(5)
        simulation.run(1)
    assert moves(simulation) == ["GPU"] and simulation.patient_counts.missed == 0


def test_a_first_token_limit_does_not_blame_retrieval_for_whole_answers():
    spec = replace(spec_of(), limits=Limits(latency=30, first_token=2))
    assert diagnose(spec, Traffic(recent=LATE, slowest=Phases(40, 2.5))) == "Compute"


@pytest.mark.parametrize(("share", "blamed"), [(0.2, False), (0.8, True)])
def test_a_queue_is_blamed_on_retrieval_only_if_that_takes_most_of_all_the_time(share, blamed):
    traffic = Traffic(recent=LATE, waiting=500, slowest=Phases(7, 5, upstream_share=share))
    assert bool(upstream_is_slow(spec_of(), traffic)) is blamed


@pytest.mark.parametrize(("counts", "undone"), [(Counts(met=20), False), (Counts(met=2, errors=18), True)])
def test_a_move_is_undone_if_its_only_requests_are_patient_and_fail(counts, undone):
    memory = memory_at("cpu")
    memory.stored.move = Move("cpu", "gpu", Reason.CHEAPER_ON_GPU, Step.STARTING, 0, 0)
    both = {"cpu": Replicas(1, 1), "gpu": Replicas(1, 1)}
    _, memory = decide_for(1, spec_of(), Traffic(patient=PatientFigures(counts)), both, memory)
    assert (memory.stored.move is None) is undone
