"""What the policy carries from one decision to the next.

`Stored` is written to `status.memory`. The rest is timers, which start again after a restart, so that
nothing shrinks or moves until there is fresh evidence.
"""

from copy import copy
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Literal

from infershift.policy.decision import Reason, Why
from infershift.policy.speed import Speed
from infershift.routing.snapshot import Counts
from infershift.routing.table import Route


class Step(StrEnum):
    STARTING = "Starting"
    TRIAL = "Trial"
    SHIFTING = "Shifting"
    DRAINING = "Draining"


@dataclass(frozen=True, slots=True)
class Move:
    source: str
    destination: str
    reason: Reason
    step: Step
    # When the step began, and when the move did.
    since: float
    began: float
    # Callers often got client errors before the move, so those say nothing about the destination.
    declines_are_usual: bool = False


@dataclass(frozen=True, slots=True)
class Learned:
    fingerprint: str
    speed: Speed | None = None
    measured_at: float = 0.0
    start_seconds: float | None = None
    # Moves here that failed in a row, and when the next may begin.
    failures: int = 0
    retry_at: float = 0.0
    returned_at: float | None = None
    # The rate at which this target last missed the limits.
    failed_at_rate: float | None = None
    # The GPU's time for the requests that this CPU speed was measured on; it tells when requests get lighter.
    gpu_seconds_then: float | None = None


@dataclass(slots=True)
class Stored:
    version: Literal[1] = 1
    # The target that serves, or that served last.
    home: str | None = None
    reason: Reason = Reason.FIRST_PLACEMENT
    idle: bool = False
    move: Move | None = None
    learned: dict[str, Learned] = field(default_factory=dict)
    # The schedules that apply, and when each one's window opens.
    windows: dict[str, float] = field(default_factory=dict)


@dataclass(slots=True)
class Scale:
    replicas: int
    # The queue built up while replicas were starting, and is not news.
    catching_up: bool = False
    # When each number of replicas was last needed, largest first. Empty starts the wait afresh.
    needs: tuple[tuple[int, float], ...] = ()
    shrunk_at: float | None = None
    rate_at_shrink: float = 0.0
    # A shrink that had to be undone: the replicas that were too few, at what rate, and until when.
    too_few: tuple[int, float, float] | None = None
    # The last wish for more than the maximum, and until when it is reported.
    capped: tuple[str, float] | None = None
    # During a rollout without room to surge, how many replicas stay ready.
    keep_ready: int | None = None
    # Until when it is reported that callers still use this target, which they should have left.
    still_called_until: float = 0.0


@dataclass(slots=True)
class Memory:
    stored: Stored = field(default_factory=Stored)
    scales: dict[str, Scale] = field(default_factory=dict)
    routes: tuple[Route, ...] = ()
    bridging: bool = False
    # Since when each named condition has held without a break.
    timers: dict[str, float] = field(default_factory=dict)
    # Requests that a move's destination has finished in this step.
    proven: Counts = field(default_factory=Counts)
    # When only recommending: the case for the other tier, once it has held.
    advice: Why | None = None

    def clone(self) -> "Memory":
        stored = copy(self.stored)
        stored.learned = dict(stored.learned)
        scales = {name: copy(scale) for name, scale in self.scales.items()}
        return Memory(stored, scales, self.routes, self.bridging, dict(self.timers), self.proven, self.advice)
