"""What the author expects, and `placement.mixing`."""

from dataclasses import replace

from infershift.policy.decide import decide
from infershift.policy.decision import Reason
from infershift.policy.memory import Memory, Step
from infershift.policy.observation import Observation
from infershift.policy.spec import Expectation
from tests.policy.support import CPU, GPU, moves, run, simulate, spec_of

ON_GPU = Expectation(True, "the author expects a lot")


def test_the_first_decision_gives_the_expected_tier_size_and_reason():
    spec = spec_of(CPU, replace(GPU, first_replicas=6), expected=ON_GPU)
    decision, _ = decide(spec, Observation(None, {}), Memory(), 0)
    assert {name: plan.replicas for name, plan in decision.plans.items()} == {"cpu": 0, "gpu": 4}
    assert decision.changes[0].reason is Reason.FIRST_PLACEMENT
    assert decision.changes[0].message == (
        "The author expects a lot; the expected traffic takes an estimated 6 replicas."
    )


def test_measurements_overrule_an_expectation():
    simulation = run(spec_of(CPU, replace(GPU, first_replicas=3), expected=ON_GPU), [(3000, 0.1)])
    changes = [change for _, change in simulation.history.changes]
    assert changes[0].after == "GPU"
    assert any(change.reason is Reason.SPARE_CAPACITY for change in changes)
    assert moves(simulation) == ["CPU"]


def shares_over_a_round_trip(may_mix):
    simulation = simulate(spec_of(may_mix=may_mix), [(200, 0.2), (900, 5), (2400, 0.1)])
    most, steps = 0, set()
    for _ in range(3500):
        simulation.run(1)
        most = max(most, sum(route.share > 0 for route in simulation.memory.routes))
        steps.add(simulation.memory.stored.move and simulation.memory.stored.move.step)
    assert moves(simulation) == ["GPU", "CPU"]
    return most, steps


def test_without_mixing_one_tier_serves_at_a_time_and_both_moves_still_happen():
    most, steps = shares_over_a_round_trip(may_mix=False)
    assert (most, Step.TRIAL in steps) == (1, False)
    assert shares_over_a_round_trip(may_mix=True)[0] == 2
