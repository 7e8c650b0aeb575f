"""Specs, simulated hardware and single decisions for the policy's tests."""

from dataclasses import replace

from infershift.policy.decide import decide
from infershift.policy.decision import Reason
from infershift.policy.memory import Learned, Memory, Stored
from infershift.policy.observation import Observation
from infershift.policy.spec import PolicySpec, TargetSpec
from infershift.replay.hardware import Hardware
from infershift.replay.simulation import Simulation
from infershift.replay.traces import poisson
from infershift.routing.table import Limits

CPU = TargetSpec("cpu", is_gpu=False, concurrency=1, max_replicas=4, cost_per_hour=0.15)
GPU = TargetSpec("gpu", is_gpu=True, concurrency=8, max_replicas=4, cost_per_hour=0.70)
# One CPU replica finishes 0.5 requests/s, and one GPU replica 9.4.
HARDWARE = {"cpu": Hardware(2.0, 1.0, 60), "gpu": Hardware(0.5, 0.1, 300)}


def spec_of(*targets, limit=10.0, **fields):
    return PolicySpec(
        {target.name: target for target in targets or (CPU, GPU)}, Limits(latency=limit), **fields
    )


def simulate(spec, phases, seed=1, **hardware):
    """`phases` are (seconds, requests a second). Keywords change the hardware, as gpu={"available": 0}."""
    usual = HARDWARE | {name: HARDWARE["gpu"] for name in spec.targets if name not in HARDWARE}
    changed = {name: replace(each, **hardware.get(name, {})) for name, each in usual.items()}
    return Simulation(spec, changed, poisson(phases, seed))


def run(spec, phases, seed=1, **hardware):
    simulation = simulate(spec, phases, seed, **hardware)
    simulation.run(sum(seconds for seconds, _ in phases))
    return simulation


def moves(simulation):
    return [change.after for _, change in simulation.history.changes if change.reason is Reason.MOVE_FINISHED]


def reasons(simulation):
    return [change.reason for _, change in simulation.history.changes]


def memory_at(home, **speeds):
    return Memory(Stored(home=home, learned={name: Learned("", speed) for name, speed in speeds.items()}))


def decide_for(seconds, spec, traffic, replicas, memory, start=0):
    """Shows the policy the same observation each second."""
    decisions = []
    for now in range(start, start + seconds):
        decision, memory = decide(spec, Observation(traffic, replicas), memory, now)
        decisions.append(decision)
    return decisions, memory
