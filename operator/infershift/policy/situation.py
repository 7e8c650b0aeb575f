"""One decision in the making: its inputs, a private copy of the memory, and what it has changed so far."""

from dataclasses import replace
from typing import Any

from infershift.policy.capacity import Capacity
from infershift.policy.decision import Change, Reason, Why
from infershift.policy.memory import Learned, Memory, Move, Scale, Step
from infershift.policy.observation import Observation, Replicas
from infershift.policy.spec import PolicySpec, TargetSpec

# Until one has been timed.
_ASSUMED_CPU_START = 60.0
_ASSUMED_GPU_START = 300.0
_WARM_SECONDS = 8.0
_SILENCE = 30.0
_NO_REPLICAS = Replicas()


class Situation:
    def __init__(self, spec: PolicySpec, observation: Observation, memory: Memory, now: float) -> None:
        self.spec = spec
        self.observation = observation
        self.traffic = observation.traffic
        self.memory = memory.clone()
        self.stored = self.memory.stored
        self.now = now
        self.cpu = spec.allowed_target(gpu=False)
        self.gpu = spec.allowed_target(gpu=True)
        self.changes: list[Change] = []
        self.holds: list[Why] = []
        # A timer that this decision does not keep running starts again.
        self._timers, self.memory.timers = self.memory.timers, {}

        scales, learned = self.memory.scales, self.stored.learned
        self.memory.scales = {
            name: scales.get(name) or Scale(self.replicas(target).live)
            for name, target in spec.targets.items()
        }
        self.stored.learned = {
            name: _still_true(learned.get(name), target) for name, target in spec.targets.items()
        }

        for target in spec.targets.values():
            scale, found = self.scale(target), self.replicas(target)
            if not target.scalable or (found.set_by_others and found.live > scale.replicas):
                scale.replicas, scale.needs = found.live, ()

        # A window that has just begun reads as no traffic.
        settled = self.traffic is not None and self.traffic.settled
        self.rate_is_known = self.may_shrink and settled and self.lasted("signals") >= _WARM_SECONDS

    def narrow(self, spec: PolicySpec, gpu: str | None = None) -> None:
        """Replaces the spec for the rest of this decision, and may name the pool that is the GPU tier."""
        self.spec, self.cpu = spec, spec.allowed_target(gpu=False)
        self.gpu = spec.targets[gpu] if gpu else spec.allowed_target(gpu=True)

    def is_return(self, move: Move) -> bool:
        """A move by choice to something cheaper, which must not cost the limits that the source keeps."""
        targets = self.spec.targets
        cheaper = not targets[move.destination].is_gpu or move.reason is Reason.CHEAPER_POOL
        return cheaper and targets[move.source].allowed

    def least(self, target: TargetSpec) -> int:
        """For a target that serves, or is about to."""
        return max(target.floor, min(self.spec.least_replicas, target.max_replicas))

    @property
    def home(self) -> TargetSpec:
        assert self.stored.home is not None
        return self.spec.targets[self.stored.home]

    @property
    def move(self) -> Move | None:
        """The move that can still be undone, if any."""
        move = self.stored.move
        return move if move and move.step is not Step.DRAINING else None

    @property
    def may_shrink(self) -> bool:
        return self.traffic is not None and self.traffic.complete

    @property
    def is_silent(self) -> bool:
        """There is nothing to measure a destination on."""
        silence = max(_SILENCE, self.spec.demote_after)
        return self.traffic is not None and self.traffic.idle_seconds >= silence

    def replicas(self, target: TargetSpec) -> Replicas:
        return self.observation.replicas.get(target.name, _NO_REPLICAS)

    def scale(self, target: TargetSpec) -> Scale:
        return self.memory.scales[target.name]

    def learned(self, target: TargetSpec) -> Learned:
        return self.stored.learned[target.name]

    def remember(self, target: TargetSpec, **facts: Any) -> None:
        self.stored.learned[target.name] = replace(self.learned(target), **facts)

    def is_measured(self, target: TargetSpec) -> bool:
        speed = self.learned(target).speed
        return speed is not None and speed.trusted

    def start_seconds(self, target: TargetSpec) -> float:
        return self.learned(target).start_seconds or (
            _ASSUMED_GPU_START if target.is_gpu else _ASSUMED_CPU_START
        )

    def capacity(self, target: TargetSpec, *, cautious: bool = False) -> Capacity | None:
        speed = self.learned(target).speed
        other = self.cpu if target.is_gpu else self.gpu
        if speed is None and not self.spec.can_share and other and self.stored.home == other.name:
            known = self.learned(other).speed
            speed = known.assumed_on(gpu=target.is_gpu) if known and known.trusted else None
        if speed is None:
            return None
        speed = speed.cautious() if cautious else speed
        return Capacity(speed, target.concurrency, self.spec.patience, self.spec.miss_budget)

    def expected_rate(self, target: TargetSpec, errors: float) -> float:
        """The rate by the time a new replica could serve, this many standard errors off."""
        if self.traffic is None:
            return 0.0
        growth = min(self.traffic.trend * self.start_seconds(target), self.traffic.rate / 2)
        urgent = max(0.0, self.traffic.rate + growth + errors * self.traffic.rate_error)
        return urgent + self.traffic.patient.rate_needed

    def lasted(self, condition: str) -> float:
        """Notes that a condition holds now, and returns for how many seconds it has."""
        since = self.memory.timers[condition] = self._timers.get(condition, self.now)
        return self.now - since

    def record(self, before: str, after: str, reason: Reason, message: str) -> None:
        self.changes.append(Change(before, after, reason, sentence(message)))

    def record_move(self, source: TargetSpec, destination: TargetSpec, reason: Reason, message: str) -> None:
        same_tier = source.is_gpu == destination.is_gpu
        before, after = (target.name if same_tier else target.tier for target in (source, destination))
        self.record(before, after, reason, message)

    def resize(self, target: TargetSpec, replicas: int, reason: Reason, message: str) -> None:
        scale = self.scale(target)
        if replicas != scale.replicas:
            self.record(f"{target.name}={scale.replicas}", f"{target.name}={replicas}", reason, message)
            scale.replicas = replicas

    def block(self, reason: Reason, message: str) -> None:
        self.holds.append(Why(reason, sentence(message)))


def _still_true(learned: Learned | None, target: TargetSpec) -> Learned:
    if learned is None:
        return Learned(target.fingerprint)
    if learned.fingerprint == target.fingerprint:
        return learned
    # Not every edit restarts a pod, so the start time stays until another start is timed.
    return Learned(target.fingerprint, start_seconds=learned.start_seconds)


def sentence(clause: str) -> str:
    return (clause if clause.startswith("p95") else clause[0].upper() + clause[1:]) + "."
