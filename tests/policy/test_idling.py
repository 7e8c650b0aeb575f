import math
from dataclasses import replace

from infershift.policy.decision import Reason
from tests.policy.support import CPU, GPU, moves, reasons, run, simulate, spec_of


def placements(simulation):
    return [decision.placement for decision in simulation.history.decisions]


def test_it_goes_to_zero_and_wakes_without_dropping_a_request():
    simulation = run(spec_of(idle_after=120), [(300, 0.2), (600, 0), (300, 0.2)])
    assert (placements(simulation)[800], placements(simulation)[-1]) == ("Idle", "CPU")
    assert simulation.counts.dropped == 0


def test_by_default_it_goes_to_zero_only_if_a_cold_start_fits():
    assert placements(run(spec_of(limit=300), [(300, 0.2), (600, 0)]))[-1] == "Idle"
    assert "Idle" not in placements(run(spec_of(limit=10), [(300, 0.2), (3600, 0)]))


def test_never_and_a_minimum_keep_a_replica():
    assert "Idle" not in placements(run(spec_of(limit=300, idle_after=math.inf), [(1200, 0)]))
    assert "Idle" not in placements(run(spec_of(replace(CPU, min_replicas=1), idle_after=5), [(1200, 0)]))


def test_the_first_start_completes_with_no_traffic():
    assert run(spec_of(GPU, idle_after=10), [(400, 0)]).history.times_of(Reason.NO_TRAFFIC) == [310]


def test_silence_releases_the_gpu_even_when_it_may_not_go_to_zero():
    simulation = run(spec_of(starts_on_gpu=True), [(1200, 0)])
    assert moves(simulation) == ["CPU"]
    assert simulation.history.replicas("gpu")[-1] == 0


def test_at_zero_losing_the_signals_wakes_one_replica():
    simulation = simulate(spec_of(idle_after=30), [])
    assert simulation.run(200).decisions[-1].placement == "Idle"
    simulation.blind = True
    assert simulation.run(15).replicas("cpu")[-1] == 1
    assert reasons(simulation)[-1] is Reason.SIGNALS_LOST


def test_cpu_serves_while_a_gpu_wakes():
    spec = spec_of(starts_on_gpu=True, idle_after=60, demote_after=3600)
    simulation = run(spec, [(600, 0), (600, 0.2)])
    assert Reason.BRIDGING in reasons(simulation)
    assert [placements(simulation)[at] for at in (500, 800, -1)] == ["Idle", "CPU", "GPU"]
    assert simulation.history.replicas("cpu")[-1] == 0


def test_an_edit_that_restarts_no_pod_does_not_keep_it_from_zero():
    simulation = simulate(spec_of(GPU, limit=300), [(300, 0.2)], gpu={"start_seconds": 30})
    simulation.run(200)
    simulation.spec = spec_of(replace(GPU, fingerprint="edited"), limit=400)
    assert simulation.run(500).decisions[-1].placement == "Idle"
