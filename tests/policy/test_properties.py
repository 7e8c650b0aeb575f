from copy import deepcopy
from dataclasses import replace

import orjson
from hypothesis import given, settings
from hypothesis import strategies as st

from infershift.controller.stored import dump_memory, load_memory
from tests.policy.support import CPU, GPU, simulate, spec_of


def targets(base):
    return st.builds(
        lambda low, extra, **fields: replace(
            base, min_replicas=low, max_replicas=max(1, low + extra), **fields
        ),
        low=st.sampled_from([0, 0, 0, 1, 2]),
        extra=st.integers(0, 5),
        concurrency=st.sampled_from([1, 4, 32]),
        target_queue_depth=st.sampled_from([None, 0, 10]),
        cost_per_hour=st.sampled_from([0, 0.1, 1]),
        start_timeout=st.sampled_from([20, 200]),
    )


specs = st.builds(
    lambda cpu, gpu, mode, **fields: spec_of(
        replace(cpu, allowed=mode != "GPU"),
        replace(gpu, allowed=mode != "CPU"),
        promote_after=5,
        demote_after=20,
        **fields,
    ),
    cpu=targets(CPU),
    gpu=targets(GPU),
    mode=st.sampled_from(["Auto", "Auto", "Auto", "CPU", "GPU"]),
    limit=st.sampled_from([1.0, 10.0, 100.0]),
    idle_after=st.sampled_from([None, 15.0]),
    starts_on_gpu=st.booleans(),
)
episodes = st.lists(
    st.tuples(st.sampled_from([0, 0.2, 1, 6]), st.sampled_from(["none", "restart", "blind"]) | specs),
    min_size=2,
    max_size=6,
)
EPISODE_SECONDS = 90


@settings(max_examples=60)
@given(spec=specs, episodes=episodes, gpus=st.sampled_from([0, 1, 100]), seed=st.integers(0, 9))
def test_the_promises_hold_through_any_load_edit_and_fault(spec, episodes, gpus, seed):
    phases = [(EPISODE_SECONDS, rate) for rate, _ in episodes]
    simulation = simulate(
        spec, phases, seed, cpu={"start_seconds": 5}, gpu={"start_seconds": 15, "available": gpus}
    )
    previous = simulation.run(1).decisions[-1]
    for _, event in episodes:
        simulation.blind = event == "blind"
        if event == "restart":
            simulation.restart_operator()
        elif not isinstance(event, str):
            simulation.spec = event
        for _ in range(EPISODE_SECONDS):
            memory = simulation.memory
            untouched = deepcopy(memory)
            decision = simulation.run(1).decisions[-1]
            assert memory == untouched
            for name, target in simulation.spec.targets.items():
                replicas, before = decision.plans[name].replicas, previous.plans[name].replicas
                assert target.floor <= replicas <= target.max_replicas
                assert replicas >= before or not simulation.blind
                assert replicas == before or decision.changes
            serving = [route.target for route in decision.routes if route.share == 1]
            assert simulation.memory.stored.idle or all(decision.plans[name].replicas for name in serving)
            previous = decision
        stored = orjson.loads(orjson.dumps(dump_memory(simulation.memory)))
        assert load_memory(stored).stored == simulation.memory.stored
